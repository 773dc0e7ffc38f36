import { armJointsOf, positionAtOpening } from "../../robot/description.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { isFitted } from "./fitting-mark.ts";
import { poseJaws } from "./gripper/jaws.ts";
import type { RobotModel } from "./robots.ts";
import { findContacts, isBoltedDown, jointsAbove, nameOf } from "./tree.ts";

const MIN_ARM_JOINTS = 4;

/**
 * Collision meshes are convex hulls, so in users' models the hulls of links that fit around each other overlap. These
 * are the names of those that do at the start, and of a gripper's that do while its jaws are apart.
 */
export function overlappingLinks(
  model: MjModel,
  scratch: MjData,
  robots: RobotModel[],
  start: Float64Array,
): string[][] {
  const pairs = new Map<string, string[]>();
  const gather = (counts: (first: number, second: number) => boolean, of?: Set<number>): void => {
    mujoco.mj_kinematics(model, scratch);
    for (const { bodies, distance } of findContacts(model, scratch, 0, of)) {
      const [first, second] = bodies.toSorted((a, b) => a - b);
      if (distance < 0 && counts(first, second))
        pairs.set(`${first} ${second}`, [nameOf(model, "body", first), nameOf(model, "body", second)]);
    }
  };
  if (!robots.length) return [];
  scratch.qpos.set(start);
  gather((first, second) => {
    // The robot's first link may rotate on a stand that is a geom of the world body.
    const onStand = first === 0 && model.body_parentid[second] === 0 && isBoltedDown(model, second);
    return robots.some(
      (robot) =>
        (robot.bodies.has(second) && (onStand || robot.bodies.has(first))) ||
        (isFitted(model) && (isOnTable(model, robot, first, second) || isOnTable(model, robot, second, first))),
    );
  });
  for (const robot of isFitted(model) ? robots.filter(({ padBodies }) => padBodies.length) : []) {
    const { gripperGeometry, gripperBodies } = robot;
    for (const { opening } of gripperGeometry?.stroke.slice(1) ?? []) {
      poseJaws(model, scratch, robot, (jaw) => positionAtOpening(jaw, opening));
      gather((first, second) => gripperBodies.has(first) && gripperBodies.has(second), gripperBodies);
    }
  }
  return [...pairs.values()];
}

/** Whether `link` is the one of an arm that turns on its base, and `other` is fixed. No motion would part them. */
function isOnTable(model: MjModel, { bodies, description }: RobotModel, link: number, other: number): boolean {
  const isFirst = bodies.has(link) && jointsAbove(model, link).length === 1 && isBoltedDown(model, link);
  return isFirst && model.body_weldid[other] === 0 && armJointsOf(description).length >= MIN_ARM_JOINTS;
}
