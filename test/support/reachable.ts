import { between, seededRandom } from "../../src/robot/random.ts";
import { mujoco } from "../../src/sim/engine.ts";
import { findContacts, poseOfFrame } from "../../src/sim/model/tree.ts";
import { frameNamed } from "../../src/sim/world/arm.ts";
import { setJoints } from "../../src/sim/world/joints.ts";

/** A frame's pose by MuJoCo's own kinematics, and whether MuJoCo finds the robot in collision there. */
export function poseAt(world, joints, frameName) {
  const { model, compiled } = world;
  const { scratch } = compiled;
  const robot = world.robot(undefined);
  scratch.qpos.set(world.data.qpos);
  setJoints(model, scratch, robot, joints);
  mujoco.mj_kinematics(model, scratch);
  const between = ({ bodies }) => bodies.every((body) => robot.fingers.has(body));
  const depths = findContacts(model, scratch)
    .filter((contact) => contact.bodies.some((body) => robot.bodies.has(body)) && !between(contact))
    .map(({ distance }) => -distance);
  return { ...poseOfFrame(scratch, frameNamed(model, robot, frameName)), depth: Math.max(0, ...depths) };
}

/** Poses of a frame at random joints within the limits, with no collision. */
export function reachableTargets(world, count, seed, frameName) {
  const random = seededRandom(seed);
  const robot = world.robot(undefined);
  const arm = robot.joints.filter(({ id }) => !robot.fingerJoints.has(id));
  const targets = [];
  while (targets.length < count) {
    const draw = ({ name, lower, upper }) => [name, between(random, Math.max(lower, -7), Math.min(upper, 7))];
    const pose = poseAt(world, Object.fromEntries(arm.map(draw)), frameName);
    if (pose.depth === 0) targets.push(pose);
  }
  return targets;
}
