import { ArmatureError } from "../../platform/errors.ts";
import type { CollisionChecker } from "../../robot/collision/collision-checker.ts";
import { rotate } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { distance } from "../../robot/geometry/vector.ts";
import type { Joints } from "../../robot/joint-space.ts";
import { ANGLE_TOLERANCE_RAD } from "../../robot/kinematics/inverse-kinematics.ts";
import type { Goal } from "../../robot/kinematics/levenberg-marquardt.ts";
import { type CartesianLine, traceLine } from "../../robot/planning/cartesian-line.ts";
import { isClearAlong } from "../../robot/trajectory/blending.ts";
import { type Path, splineThrough } from "../../robot/trajectory/path.ts";
import { collisionCheckerOf } from "../collision/collision-model.ts";
import type { Arm } from "../world/arm.ts";
import type { World } from "../world/world.ts";
import type { ReachGoal } from "./plan-path.ts";

/** Smaller than a planned path's margin, since straight lines are for moving close to things. */
const MARGIN_M = 0.001;

/**
 * The straight line from `start` to a goal. If the goal has no orientation, the frame keeps its own. An arm with fewer
 * than six joints seldom can. It then keeps only the direction that it points in, or failing that only the line.
 */
export function lineTo({ chain, joints, robot }: Arm, start: Joints, { goal, tolerance }: ReachGoal): CartesianLine {
  const { quat } = chain.poseAt(start);
  const aim = { axis: robot.approachAxis, along: rotate(quat, robot.approachAxis) };
  const kept: Goal[] = [{ ...goal, quat }, ...(joints.length < 6 ? [{ ...goal, aim }, goal] : [])];
  const slack = { distance: Math.min(0.001, tolerance) / 2, angle: ANGLE_TOLERANCE_RAD / 2 };
  let line: CartesianLine = { path: [start], complete: false };
  for (const each of goal.quat || goal.aim ? [goal] : kept)
    if (!line.complete) line = traceLine(chain, joints, start, each, slack);
  return line;
}

/**
 * The pieces of a line up to the first that is not clear, and the end of that one.
 * `closest` is the end of the line that is meant to be near things.
 */
export function clearPartOf(checker: CollisionChecker, line: Path, closest: Joints): { clear: Path; blocked?: Joints } {
  const space = checker.spaceTo([closest], MARGIN_M);
  const first = line.findIndex((piece) => !isClearAlong(space, piece));
  return first < 0 ? { clear: line } : { clear: line.slice(0, first), blocked: line[first].at(-1) };
}

/** A path that takes the frame in a straight line to the goal, clear of collisions. */
export function planLine(world: World, arm: Arm, reach: ReachGoal): Path {
  const { path, complete } = lineTo(arm, arm.present, reach);
  const end = path[path.length - 1];
  if (!complete) {
    const { position } = arm.chain.poseAt(end);
    const [nearest, left] = [rounded(position, 5), rounded(distance(position, reach.goal.position), 5)];
    throw new ArmatureError(
      "unreachable",
      `${arm.robot.id} can follow that line only as far as [${nearest.join(", ")}], ${left} m short: there it meets a joint limit, the end of its reach or a singularity. Nothing moved. Use ik, which may take any path.`,
      { nearest, distance: left },
    );
  }
  const checker = collisionCheckerOf(world, arm);
  const line = splineThrough(path, arm.joints);
  const blocked = checker.isClear(end) ? clearPartOf(checker, line, end).blocked : end;
  if (!blocked) return line;
  const { a, b } = checker.deepestAt(blocked);
  const between = [a, b].map((geom) => world.compiled.labelOf(geom));
  throw new ArmatureError(
    "would_collide",
    `On that line ${between[0]} would hit ${between[1]}. Nothing moved. Use ik, which goes around things, or go by way of another point.`,
    { between },
  );
}
