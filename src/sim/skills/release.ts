import { rotate } from "../../robot/geometry/rotation.ts";
import { scale } from "../../robot/geometry/vector.ts";
import { strokeShareOf } from "../../robot/gripper-geometry.ts";
import type { Steps } from "../../robot/robot.ts";
import { endOf, type Path } from "../../robot/trajectory/path.ts";
import { collisionCheckerOf } from "../collision/collision-model.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { Arm } from "../world/arm.ts";
import type { World } from "../world/world.ts";
import { type Approach, clearWayOut, goOut, lineFrom } from "./approach.ts";
import { geometryOf, moveJaws, openingOf, withOpening, withPositions } from "./gripper.ts";
import { jawsWouldPush } from "./jaw-clearance.ts";
import { holds, motionFailed, touchesGripper } from "./outcome.ts";
import { isRehearsal } from "./servo-control.ts";

/** The share of its stroke by which a gripper opens to let go. */
const EXTRA_OPENING_SHARE = 0.2;
const WIDENINGS = [0, 0.1, 0.2, 0.4];
const MAX_RELEASES = 8;
const OUT_OF_THE_WAY_M = 1000;

/**
 * Returns the opening that the jaws end at. They may not be there yet, if they are already clear of the object.
 * A gripper whose linkage flexes, or whose load has rotated in it, may need to open more than once.
 */
export function* letGo(world: World, robot: RobotModel, object: WorldObject): Steps<number> {
  for (let tries = 0; tries < MAX_RELEASES; tries++) {
    const opening = releasingOpening(world, robot, object);
    let isFree = false;
    yield* moveJaws(world, robot, opening, () => {
      isFree = !isRehearsal(world) && !touchesGripper(world, robot, object);
      return isFree;
    });
    if (isFree) return opening;
    if (!holds(world, robot, object)) return openingOf(world, robot) ?? opening;
  }
  throw motionFailed(
    `The gripper could not open far enough to let go of ${object.id}. Place it where there is more room.`,
  );
}

/** A little wider than now, or less if a finger would then push something. */
function releasingOpening(world: World, robot: RobotModel, object: WorldObject): number {
  const present = openingOf(world, robot) ?? 1;
  const [wide, half, least] = [1, 0.5, 0.25].map((share) =>
    Math.min(1, present + share * EXTRA_OPENING_SHARE * strokeShareOf(geometryOf(robot))),
  );
  return [wide, half].find((opening) => !jawsWouldPush(world, robot, opening, object.bodies)) ?? least;
}

/**
 * Backs away from an object that has been let go: the way that the gripper came, or else straight back. If the object
 * is in the way of both, the jaws first open further.
 */
export function* retreat(
  world: World,
  arm: Arm,
  object: WorldObject,
  opening: number,
  approach?: Approach,
): Steps<void> {
  const { robot, chain } = arm;
  const now = new Arm(world, robot, robot.tool);
  const from = approach?.out[0][0] ?? now.present;
  const back = scale(rotate(chain.poseAt(from).quat, robot.approachAxis), -geometryOf(robot).depth);
  const lines = [approach?.out, lineFrom(arm, from, back)].filter((line) => line !== undefined);
  const openings = new Set(WIDENINGS.map((share) => Math.min(1, opening + share * strokeShareOf(geometryOf(robot)))));
  for (const wider of openings) {
    if (wider > opening && jawsWouldPush(world, robot, wider)) continue;
    const checker = withOpening(world, robot, wider, () => collisionCheckerOf(world, now));
    const line = lines.find((each) => clearWayOut(checker, each).length === each.length);
    if (!line) continue;
    if (wider > opening) yield* moveJaws(world, robot, wider);
    return yield* goOut(world, arm, line);
  }
  const parts = withOpening(world, robot, opening, () => lines.map((line) => brushingPast(world, now, object, line)));
  yield* goOut(world, arm, parts.sort((a, b) => b.length - a.length)[0] ?? []);
}

/**
 * As much of a line as is clear. Where the jaws had little room to open, a simulated finger may brush past the object
 * that it has let go, if it is clear of it at each waypoint. It may also slide out from under an object that has toppled
 * against it. Where the object ends up is checked afterwards.
 */
function brushingPast(world: World, arm: Arm, object: WorldObject, line: Path): Path {
  const { qpos } = object;
  const checker = collisionCheckerOf(world, arm);
  const clear = clearWayOut(checker, line);
  if (isRehearsal(world) || qpos === undefined) return clear;
  const clearOfOthers = withPositions(
    world,
    () => world.data.qpos.set([OUT_OF_THE_WAY_M], qpos + 2),
    () => clearWayOut(collisionCheckerOf(world, arm), line),
  );
  const mayPass =
    touchesGripper(world, arm.robot, object) || clearOfOthers.every((piece) => checker.isClear(endOf([piece])));
  return mayPass ? clearOfOthers : clear;
}
