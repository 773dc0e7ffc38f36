import { ArmatureError, unknownName } from "../../platform/errors.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { MjData, MjModel } from "../engine.ts";
import { type Actuator, restingControl } from "../model/actuators.ts";
import type { RobotJoint } from "../model/robot-joint.ts";
import type { RobotModel } from "../model/robots.ts";

/** Ranges are often rounded and limits are soft, so a value that was read back may be this far outside. */
const RANGE_TOLERANCE_RAD = 2e-4;

/** Looks up each name and checks its value, so that a command can be refused whole before it changes anything. */
function checked<T extends { name: string }>(
  what: string,
  known: T[],
  values: Record<string, number>,
  rangeOf: (item: T) => number[],
): [T, number][] {
  return Object.entries(values).map(([name, value]) => {
    const item = known.find((one) => one.name === name);
    if (!item)
      throw unknownName(
        what,
        name,
        known.map((one) => one.name),
      );
    const [lower, upper] = rangeOf(item);
    if (value < lower - RANGE_TOLERANCE_RAD || value > upper + RANGE_TOLERANCE_RAD) {
      const bounds = `${+lower.toFixed(5)} to ${+upper.toFixed(5)}`;
      throw new ArmatureError(
        "invalid_argument",
        `${name} = ${value} is outside its range, ${bounds} (radians or metres). Nothing moved.`,
      );
    }
    return [item, clamp(value, lower, upper)];
  });
}

export function checkedControls(robot: RobotModel, targets: Record<string, number>): [Actuator, number][] {
  return checked("actuator", robot.actuators, targets, ({ range }) => range);
}

export function setControls(data: MjData, robot: RobotModel, targets: Record<string, number>): void {
  for (const [{ control }, value] of checkedControls(robot, targets)) data.ctrl[control] = value;
}

export function checkedJoints(joints: RobotJoint[], values: Record<string, number>): [RobotJoint, number][] {
  return checked("joint", joints, values, ({ lower, upper }) => [lower, upper]);
}

/** Sets joints directly, at rest. Their mimic joints follow, and their servos hold the new positions. */
export function setJoints(model: MjModel, data: MjData, robot: RobotModel, values: Record<string, number>): void {
  placeJoints(model, data, robot, checkedJoints(robot.joints, values));
}

/** Changes positions alone: those of the joints and of their mimic joints, which it returns by id. */
export function poseJoints(
  model: MjModel,
  data: MjData,
  robot: RobotModel,
  moved: (readonly [RobotJoint, number])[],
): Map<number, number> {
  const positions = new Map(moved.map(([{ id }, value]) => [id, value]));
  for (const [follower, { leader, offset, ratio }] of robot.couplings) {
    const position = positions.get(leader);
    if (position !== undefined) positions.set(follower, offset + ratio * position);
  }
  for (const [joint, position] of positions) data.qpos[model.jnt_qposadr[joint]] = position;
  return positions;
}

/** As `setJoints`, without the check of ranges. */
export function placeJoints(
  model: MjModel,
  data: MjData,
  robot: RobotModel,
  moved: (readonly [RobotJoint, number])[],
): void {
  const positions = poseJoints(model, data, robot, moved);
  for (const joint of positions.keys()) data.qvel[model.jnt_dofadr[joint]] = 0;
  for (const actuator of robot.actuators) {
    if (!actuator.servo || !actuator.drives.some(({ joint }) => positions.has(joint))) continue;
    holdActuator(model, data, actuator);
    if (actuator.filter !== undefined) data.act[actuator.filter] = data.ctrl[actuator.control];
  }
}

/** Makes the arm hold where it is. The gripper keeps its target, and so its load. */
export function holdStill(model: MjModel, data: MjData, robot: RobotModel): void {
  for (const actuator of robot.actuators)
    if (!actuator.drives.some(({ joint }) => robot.fingerJoints.has(joint))) holdActuator(model, data, actuator);
}

function holdActuator(model: MjModel, data: MjData, actuator: Actuator): void {
  data.ctrl[actuator.control] = restingControl(actuator, (joint) => data.qpos[model.jnt_qposadr[joint]]);
}
