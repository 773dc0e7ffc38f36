import type { MjModel } from "../engine.ts";
import { idOf } from "./tree.ts";
import { element, type XmlNode } from "./xml.ts";

/**
 * A <numeric> of this name lets Armature fit users' robots for grasping: their start, their fingers' shapes and their
 * contacts. It is part of the documents, so that a recording without it replays with the physics that it was made with.
 */
const MARK = "armature:fits_robots";

export function fittingMark(): XmlNode {
  return element("custom", {}, [element("numeric", { name: MARK, data: 1 })]);
}

export function isFitted(model: MjModel): boolean {
  return idOf(model, "numeric", MARK) !== undefined;
}
