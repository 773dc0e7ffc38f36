import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { MIB } from "../../platform/limits.ts";
import { childrenNamed, element, type XmlNode } from "./xml.ts";

/**
 * The largest world that MuJoCo's default arena suits. That arena grows with the square of the degrees of freedom, and
 * passes what MuJoCo can address at 800 loose bodies. It also leaves no room for the table of body pairs.
 */
const DEFAULT_ARENA_FITS = { freedoms: 600, bodies: 1000 };
const MAX_ARENA_BYTES = 2047 * MIB;
const SOFT_BODY_TAGS = ["flex", "flexcomp", "composite"];
const SIZE_ATTRIBUTES = ["memory", "nstack", "njmax", "nconmax"];

/** The <size> element that a large world needs, unless it has its own. `attached` are its other documents. */
export function arenaSizeFor(root: XmlNode, attached: Iterable<XmlNode>): XmlNode[] {
  if (childrenNamed(root, "size").some(({ attributes }) => SIZE_ATTRIBUTES.some((name) => name in attributes)))
    return [];
  const all = element("documents", {}, [root, ...attached]);
  // Soft bodies have joints and contacts that their elements do not show.
  if (total(all, ({ tag }) => Number(SOFT_BODY_TAGS.includes(tag)))) return [];
  const bodies = total(all, ({ tag }) => Number(tag === "body"));
  const crowded = total(all, dofsOf) > DEFAULT_ARENA_FITS.freedoms;
  if (!crowded && bodies <= DEFAULT_ARENA_FITS.bodies) return [];
  return [element("size", { memory: Math.min(MAX_ARENA_BYTES, (crowded ? 64 : 16) * MIB + 5 * bodies ** 2) })];
}

/** Runs a MuJoCo allocation, and turns running out of memory into a `limit` error. */
export function allocated<Made>(make: () => Made): Made {
  try {
    return make();
  } catch (error) {
    if (!/could not allocate memory/i.test(messageOf(error))) throw error;
    throw new ArmatureError(
      "limit",
      "This world needs more memory than MuJoCo can address. Close other worlds, or use fewer moving bodies or simpler meshes.",
    );
  }
}

function dofsOf({ tag, attributes }: XmlNode): number {
  return tag === "freejoint" || attributes.type === "free" ? 6 : Number(tag === "joint");
}

function total(node: XmlNode, countOf: (node: XmlNode) => number): number {
  const copies = (node.tag === "replicate" && Math.trunc(Number(node.attributes.count))) || 1;
  return copies * node.children.reduce((sum, child) => sum + total(child, countOf), countOf(node));
}
