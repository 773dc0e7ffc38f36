import { compose, toLocal } from "../../robot/geometry/pose.ts";
import { inverse, multiply } from "../../robot/geometry/rotation.ts";
import type { WorldState } from "../definition.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { poseOfFrame } from "../model/tree.ts";
import { heldObjects } from "../world/held-objects.ts";
import { placeJoints } from "../world/joints.ts";
import type { World } from "../world/world.ts";

/** If the real jaw is further than this from the twin's, it does not hold what the twin holds. */
const SAME_GRASP_RAD = 0.2;

/** What is known of a real arm's scene: the estimated state of the world, and the measured joints. */
export interface StateEstimate {
  robotId?: string;
  state?: WorldState;
  joints?: Record<string, number>;
}

/** Sets joints directly, even out of range, and moves what the gripper holds with them. */
export function setJointsWithLoad(
  world: World,
  robot: RobotModel,
  joints: Record<string, number>,
  load: WorldObject[],
): void {
  const posed = world.posed();
  const from = poseOfFrame(posed, robot.tool);
  const inHand = load.map(({ bodies }) => poseOfFrame(posed, { body: bodies[0] }));
  placeJoints(
    world.model,
    world.data,
    robot,
    robot.joints.flatMap((joint) => (joint.name in joints ? [[joint, joints[joint.name]] as const] : [])),
  );
  const to = poseOfFrame(world.posed(), robot.tool);
  for (const [index, { position, quat }] of inHand.entries()) {
    const carried = compose(to, { position: toLocal(from, position), quat: multiply(inverse(from.quat), quat) });
    world.data.qpos.set([...carried.position, ...carried.quat], load[index].qpos);
  }
}

/** Puts the twin in the estimated state. A twin keeps nothing between calls, so each call starts with this. */
export function applyEstimate(world: World, { robotId, state, joints = {} }: StateEstimate): RobotModel {
  world.reset(state);
  const robot = world.robot(robotId);
  const jaws = robot.joints.filter(({ id }) => robot.fingerJoints.has(id));
  const agrees = jaws.every(
    ({ name, qpos }) => Math.abs((joints[name] ?? world.data.qpos[qpos]) - world.data.qpos[qpos]) < SAME_GRASP_RAD,
  );
  const load = agrees ? heldObjects(world, world.posed(), robot) : [];
  // Jaws that hold something stay as they are, with their squeeze.
  const moved = Object.entries(joints).filter(([name]) => !load.length || !jaws.some((jaw) => jaw.name === name));
  setJointsWithLoad(world, robot, Object.fromEntries(moved), load);
  return robot;
}
