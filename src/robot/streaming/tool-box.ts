import { IDENTITY } from "../geometry/rotation.ts";
import type { Vec3 } from "../geometry/vector.ts";
import type { Joints } from "../joint-space.ts";
import { Chain, type Screw } from "../kinematics/forward-kinematics.ts";
import type { Box } from "../limits.ts";
import type { Boundary, GuardModel } from "./boundary.ts";

/** The tool is never let nearer than this to a face, since its goals are then rounded to the encoders' steps. */
const INSET_M = 0.0012;
/** It is steered to stay this much further in. */
const SKIN_M = 0.0008;
const FACES = [0, 1, 2].flatMap((axis) => [
  { axis, end: "min", side: 1 } as const,
  { axis, end: "max", side: -1 } as const,
]);

/** A grant's box, for a streamed arm's tool. A tool that starts outside may come in, but may go no further out. */
export class ToolBox {
  /** What the tool is kept within. */
  readonly kept: Box;
  readonly #granted: Box;
  readonly #tool: Chain;

  constructor({ links, reference, tool }: GuardModel, granted: Box, start: Joints) {
    const screws: Screw[] = [];
    for (let link = tool.link; link > 0; link = links[link - 1].parent) screws.unshift(links[link - 1].screw);
    this.#tool = new Chain(screws, reference, { position: tool.position, quat: IDENTITY });
    this.#granted = granted;
    this.kept = { min: [...granted.min] as Vec3, max: [...granted.max] as Vec3 };
    const { position } = this.#tool.poseAt(start);
    for (const { axis, end, side } of FACES) {
      const face = granted[end][axis] + side * INSET_M;
      this.kept[end][axis] = side * (position[axis] - face) < 0 ? position[axis] - side * SKIN_M : face;
    }
  }

  /** Moves each face that was left wide in behind the tool. Returns whether any moved. */
  tighten(joints: Joints): boolean {
    const { position } = this.#tool.poseAt(joints);
    let moved = false;
    for (const { axis, end, side } of FACES) {
      const face = side * Math.min(side * this.#granted[end][axis] + INSET_M, side * position[axis] - SKIN_M);
      if (side * (face - this.kept[end][axis]) <= 0) continue;
      this.kept[end][axis] = face;
      moved = true;
    }
    return moved;
  }

  /** The faces that the tool would be too near to at `end`, each measured at `at`. */
  facesNear(end: Joints, at: Joints): Boundary[] {
    const tool = this.#tool;
    const spareOf = ({ axis, end, side }: (typeof FACES)[number]): number =>
      side * (tool.position[axis] - this.kept[end][axis]) - SKIN_M;
    tool.evaluate(end);
    const faces = FACES.filter((face) => spareOf(face) < 0);
    if (faces.length) tool.evaluate(at);
    return faces.map((face) => ({
      key: -1 - FACES.indexOf(face),
      at,
      spare: spareOf(face),
      gradient: at.map((_, joint) => face.side * tool.jacobian[6 * joint + face.axis]),
      reason: `The tool would leave the box that is allowed, at ${"xyz"[face.axis]} = ${this.#granted[face.end][face.axis]}.`,
    }));
  }
}
