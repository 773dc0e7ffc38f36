import type { Pose } from "./geometry/pose.ts";
import type { Quat } from "./geometry/rotation.ts";
import { fromAxes, inverse, multiply, rotate } from "./geometry/rotation.ts";
import type { Vec3 } from "./geometry/vector.ts";
import { AXES, cross, dot, length, normalized, scale, subtract, UP } from "./geometry/vector.ts";

/** The steepest that a gripper's closing direction may be: the sine of 30°. */
const MAX_CLOSING_SINE = 0.5;

/** An object as a gripper sees it: a box about its centre, or the ball or Z cylinder inside that box. */
export interface Solid extends Pose {
  size: Vec3;
  form: "box" | "ball" | "cylinder";
}

/** A level direction in which an object can be pinched, and how wide it is that way. */
export interface GraspAxis {
  across: Vec3;
  width: number;
}

/** From end to end, along a unit direction in the world. */
export function extentOf({ quat, size, form }: Solid, direction: Vec3): number {
  const [x, y, z] = rotate(inverse(quat), direction).map((share, axis) => Math.abs(share) * size[axis]);
  return form === "box" ? x + y + z : form === "ball" ? Math.hypot(x, y, z) : Math.hypot(x, y) + z;
}

/** Each comes both ways round, since a gripper's two sides may differ, and its wrist may reach only one. */
export function graspAxesOf(solid: Solid): GraspAxis[] {
  const own = AXES.map((axis) => rotate(solid.quat, axis));
  const diagonals: Vec3[] = [...AXES.slice(0, 2), [Math.SQRT1_2, Math.SQRT1_2, 0], [Math.SQRT1_2, -Math.SQRT1_2, 0]];
  const lying = solid.form === "cylinder" && Math.abs(own[2][2]) < MAX_CLOSING_SINE;
  const directions = solid.form === "box" ? own : lying ? [normalized(cross(own[2], UP)), own[2]] : diagonals;
  return directions
    .filter(([, , rise]) => Math.abs(rise) < MAX_CLOSING_SINE)
    .flatMap((across) => [across, scale(across, -1)].map((way) => ({ across: way, width: extentOf(solid, across) })));
}

/** The orientation that aligns two of a frame's `own` axes with two in the `world`: the first exactly, the second nearly. */
export function aligning(own: [Vec3, Vec3], world: [Vec3, Vec3]): Quat | undefined {
  const frameOf = ([first, second]: [Vec3, Vec3]): Quat | undefined => {
    const rest = subtract(second, scale(first, dot(first, second)));
    return length(rest) < 1e-6 ? undefined : fromAxes(first, normalized(rest), cross(first, normalized(rest)));
  };
  const [from, to] = [frameOf(own), frameOf(world)];
  return from && to && multiply(to, inverse(from));
}
