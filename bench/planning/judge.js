import { mujoco } from "../../src/sim/engine.ts";
import { findContacts } from "../../src/sim/model/tree.ts";

/** The length of a step along a path, over all joints. */
export const JUDGE_SPACING_RAD = 0.004;
/** MuJoCo finds the depth between convex shapes to this tolerance. */
const DEPTH_TOLERANCE_M = 1e-6;

/** Judges an arm's poses and paths by MuJoCo's own collision pass, with none of the planner's code. */
export class Judge {
  #world;
  #joints;

  constructor(world, joints) {
    this.#world = world;
    this.#joints = joints;
  }

  /** Whether it is within the limits, and clear of all but the contact of one finger with another. */
  isValid(values) {
    const { model, data, compiled } = this.#world;
    const { scratch } = compiled;
    if (this.#joints.some(({ lower, upper }, index) => values[index] < lower || values[index] > upper)) return false;
    const positions = scratch.qpos;
    positions.set(data.qpos);
    for (const [index, { qpos }] of this.#joints.entries()) positions[qpos] = values[index];
    mujoco.mj_kinematics(model, scratch);
    mujoco.mj_collision(model, scratch);
    if (scratch.ncon === 0) return true;
    const { bodies: links, fingers } = this.#world.robot(undefined);
    return !findContacts(model, scratch).some(
      ({ bodies, distance }) =>
        distance < -DEPTH_TOLERANCE_M &&
        bodies.some((body) => links.has(body)) &&
        !bodies.every((body) => fingers.has(body)),
    );
  }

  isClear(path) {
    return path.slice(1).every((to, index) => {
      const from = path[index];
      const steps = Math.ceil(lengthOf([from, to]) / JUDGE_SPACING_RAD);
      for (let step = 1; step < steps; step++)
        if (!this.isValid(from.map((value, joint) => value + ((to[joint] - value) * step) / steps))) return false;
      return this.isValid(to);
    });
  }
}

/** Euclidean, in joint space. */
export function lengthOf(path) {
  const stepTo = (to, index) => Math.hypot(...to.map((value, joint) => value - path[index][joint]));
  return path.slice(1).reduce((sum, to, index) => sum + stepTo(to, index), 0);
}
