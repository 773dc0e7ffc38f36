import { fromAxisAngle, inverse, multiply, rotate, rotationAngleBetween } from "../geometry/rotation.ts";
import type { Vec3 } from "../geometry/vector.ts";
import { add, angleBetween, cross, distance, length, normalized, scale, subtract } from "../geometry/vector.ts";
import { type JointLimits, type Joints, jointDistance } from "../joint-space.ts";
import type { Chain } from "../kinematics/forward-kinematics.ts";
import { type Goal, LevenbergMarquardt } from "../kinematics/levenberg-marquardt.ts";

/** The most between two waypoints: a distance, as a share of the chain's span, and a rotation. */
const SPACING = { spanShare: 1 / 50, rotationRad: 0.08 };
/** Joints that move further than this between two waypoints have met a singularity. */
const MAX_JUMP_RAD = 0.3;
const MAX_SUBDIVISION = 8;

export interface CartesianLine {
  /** Evenly spaced along the line, the start included. */
  path: Joints[];
  /** Whether it gets to the goal. If not, the path ends at the last point that could be reached. */
  complete: boolean;
}

/**
 * Joints that carry a frame along a straight line from where `start` has it to the goal, turning it evenly.
 * `slack` is how far from the line the frame may be, in metres and radians.
 */
export function traceLine(
  chain: Chain,
  limits: readonly JointLimits[],
  start: Joints,
  goal: Goal,
  slack: { distance: number; angle: number },
): CartesianLine {
  const from = chain.poseAt(start);
  const { axis, angle } = rotationTo(from.quat, goal);
  const goalAt = (share: number): Goal => {
    const quat = multiply(fromAxisAngle(axis, share * angle), from.quat);
    const position = add(from.position, scale(subtract(goal.position, from.position), share));
    if (goal.aim) return { position, aim: { axis: goal.aim.axis, along: rotate(quat, goal.aim.axis) } };
    return { position, quat: goal.quat && quat };
  };
  const spacing = Math.max(0.002, chain.span * SPACING.spanShare);
  const fewest = Math.max(
    2,
    Math.ceil(distance(from.position, goal.position) / spacing),
    Math.ceil(angle / SPACING.rotationRad),
  );

  for (let legs = fewest; ; legs *= 2) {
    const path = [start];
    let jumped = false;
    while (path.length <= legs && !jumped) {
      const last = path[path.length - 1];
      const joints = last.slice();
      const solver = new LevenbergMarquardt(chain, limits, goalAt(path.length / legs));
      solver.minimize(joints);
      if (solver.positionError > slack.distance || solver.angleError > slack.angle) return { path, complete: false };
      jumped = jointDistance(last, joints) > MAX_JUMP_RAD;
      if (!jumped) path.push(joints);
    }
    if (!jumped || legs >= MAX_SUBDIVISION * fewest) return { path, complete: !jumped };
  }
}

/** The shortest rotation, in the world, that meets the goal's orientation. */
function rotationTo(from: NonNullable<Goal["quat"]>, { quat, aim }: Goal): { axis: Vec3; angle: number } {
  const about = (axis: Vec3, angle: number): { axis: Vec3; angle: number } => ({
    axis: length(axis) > 1e-12 ? normalized(axis) : [1, 0, 0],
    angle,
  });
  if (quat) {
    const [w, ...axis] = multiply(quat, inverse(from));
    return about(scale(axis, w < 0 ? -1 : 1), rotationAngleBetween(from, quat));
  }
  if (!aim) return about([0, 0, 0], 0);
  const now = rotate(from, aim.axis);
  // For a half turn any axis across the direction will do.
  const across = [aim.along, [1, 0, 0], [0, 1, 0]]
    .map((other) => cross(now, other as Vec3))
    .find((axis) => length(axis) > 1e-9);
  return about(across ?? [0, 0, 0], angleBetween(now, aim.along));
}
