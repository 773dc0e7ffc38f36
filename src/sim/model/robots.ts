import { ArmatureError, quoted } from "../../platform/errors.ts";
import { armJointsOf, type RobotDescription } from "../../robot/description.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { JointLimits } from "../../robot/joint-space.ts";
import type { DevicePlacement } from "../definition.ts";
import { isModelPath, type SimulatedDevice, simulatedDevice } from "../devices.ts";
import type { MjData, MjModel } from "../engine.ts";
import { type Actuator, findActuators, restingControl } from "./actuators.ts";
import { type EndEffector, findEndEffector } from "./end-effector.ts";
import { startKeyframeOf } from "./keyframes.ts";
import type { Linkage } from "./linkage.ts";
import { findCouplings } from "./mimic-joints.ts";
import { describeRobot } from "./robot-description.ts";
import type { RobotJoint } from "./robot-joint.ts";
import { idOf, JOINT, jointsAbove, jointsOf, nameOf, treesOf } from "./tree.ts";
import { SPEED_SUFFIX } from "./urdf/to-mjcf.ts";

/** For a model that states none: slow enough for most arms' own servos to follow. In radians or metres. */
const ASSUMED_LIMITS = {
  turning: { maxSpeed: 1.5, maxAcceleration: 3 },
  sliding: { maxSpeed: 0.4, maxAcceleration: 1 },
};
/** In a stream, such a joint may stop from its top speed in this time. */
const ASSUMED_STREAM_BRAKING_S = 0.12;
/** A sluggish servo's target must run ahead of its joint. Further than this, it soon meets the end of its control range. */
const MAX_LEAD_RAD = 0.4;

export interface RobotModel extends Linkage, EndEffector {
  id: string;
  description: RobotDescription;
  /** Where the values of each of the description's sensors start in `sensordata`. */
  sensorAddresses: number[];
  /** Present for a built-in device. */
  profile?: SimulatedDevice;
  /** Those that can be commanded: no follower, and no passive part of a gripper. */
  joints: RobotJoint[];
  /** The fingers, and the link that they stand on. */
  gripperBodies: Set<number>;
  /** The keyframe that it starts from. */
  keyframe?: number;
  /** Where each hinge and slide starts, by joint id. */
  home: Map<number, number>;
  /** What its actuators start at, by index in `ctrl`. */
  homeControls: Map<number, number>;
}

/**
 * A robot is a device, or a tree of the model that has actuators. If no tree has any, each jointed one is. Arms come
 * before the likes of a conveyor, since commands go to the first.
 */
export function findRobots(
  model: MjModel,
  scratch: MjData,
  devices: DevicePlacement[],
  objectIds: Set<string>,
): RobotModel[] {
  const actuators = findActuators(model);
  const driven = new Set(actuators.flatMap(({ drives }) => (drives.length === 1 ? drives[0].joint : [])));
  const couplings = findCouplings(model, driven);
  const linkageOf = (bodies: number[], prefix: string): Linkage => {
    const own = new Set(bodies);
    const movable = bodies.flatMap((body) => jointsOf(model, body)).filter((id) => model.jnt_type[id] >= JOINT.slide);
    return {
      prefix,
      bodies: own,
      movable,
      couplings: new Map([...couplings].filter(([follower]) => own.has(model.jnt_bodyid[follower]))),
      actuators: actuators
        .filter(({ body }) => own.has(body))
        .map((actuator) => ({ ...actuator, name: actuator.name.slice(prefix.length) })),
    };
  };
  const trees = treesOf(model)
    .filter(([root]) => !objectIds.has(nameOf(model, "body", root)))
    .map((bodies) => {
      const name = nameOf(model, "body", bodies[0]);
      const device = devices.find(({ id }) => name.startsWith(`${id}/`));
      return { name, device, linkage: linkageOf(bodies, device ? `${device.id}/` : "") };
    });
  const flexPoints = new Set<number>([...model.flex_vertbodyid, ...model.flex_nodebodyid]);
  const robotsOf = (device: DevicePlacement | undefined): typeof trees => {
    const jointed = trees.filter(
      ({ device: of, linkage }) =>
        of === device && linkage.movable.some((joint) => !flexPoints.has(model.jnt_bodyid[joint])),
    );
    const actuated = trees.filter((tree) => tree.device === device && tree.linkage.actuators.length > 0);
    return actuated.length || (!device && devices.length) ? actuated : jointed;
  };
  const own = robotsOf(undefined).map(({ name, linkage }, _, all) => {
    const alone = all.length === 1 && !devices.some(({ id }) => id === "robot");
    return buildRobot(model, scratch, alone ? "robot" : name, linkage, startKeyframeOf(model, devices));
  });
  const placed = devices.map((device) => {
    const found = robotsOf(device);
    if (found.length !== 1) {
      const problem = `${quoted(device.device)} holds ${found.length} robots, and a device is one`;
      throw new ArmatureError(
        "invalid_argument",
        `${problem}. Launch that file by itself, or name it as a world's model.`,
      );
    }
    const profile = isModelPath(device.device) ? undefined : simulatedDevice(device.device);
    return buildRobot(
      model,
      scratch,
      device.id,
      found[0].linkage,
      startKeyframeOf(model, devices, device),
      device,
      profile,
    );
  });
  const isArm = ({ jaws, description }: RobotModel): number =>
    +(jaws.length > 0 || armJointsOf(description).length > 1);
  return [...own, ...placed].sort((a, b) => isArm(b) - isArm(a));
}

/** Changes where some joints start, by their ids. */
export function moveHome(
  { home, homeControls, couplings, actuators, joints, description }: RobotModel,
  to: Map<number, number>,
): void {
  for (const [joint, position] of to) home.set(joint, position);
  followLeaders(couplings, home);
  for (const actuator of actuators.filter(({ servo }) => servo))
    homeControls.set(
      actuator.control,
      restingControl(actuator, (joint) => home.get(joint) ?? 0),
    );
  for (const { id, index } of joints) description.joints[index].home = home.get(id) ?? 0;
}

function followLeaders(couplings: Linkage["couplings"], positions: Map<number, number>): void {
  for (const [follower, { leader, offset, ratio }] of couplings)
    positions.set(follower, offset + ratio * (positions.get(leader) ?? 0));
}

function buildRobot(
  model: MjModel,
  scratch: MjData,
  id: string,
  linkage: Linkage,
  key: number | undefined,
  device?: DevicePlacement,
  profile?: SimulatedDevice,
): RobotModel {
  const { prefix, movable, couplings, actuators } = linkage;
  const endEffector = findEndEffector(model, scratch, linkage, device ?? {}, profile);
  const carriesTool = new Set(jointsAbove(model, endEffector.tool.body));
  const actuatorsOf = (joint: number): Actuator[] =>
    actuators.filter(({ drives }) => drives.length === 1 && drives[0].joint === joint);
  const joints = movable
    .filter((joint) => !couplings.has(joint))
    .filter((joint) => carriesTool.has(joint) || actuatorsOf(joint).length > 0 || actuators.length === 0)
    .map((joint, index) => {
      const name = nameOf(model, "joint", joint).slice(prefix.length);
      const servo = actuatorsOf(joint).find((actuator) => actuator.servo);
      const { maxSpeed, maxAcceleration, stream } =
        profile?.joints[name] ?? assumedLimits(model, joint, carriesTool.has(joint) ? servo : undefined);
      const [qpos, dof] = [model.jnt_qposadr[joint], model.jnt_dofadr[joint]];
      const { lower, upper } = travelOf(model, joint, servo);
      return { name, id: joint, index, qpos, dof, lower, upper, maxSpeed, maxAcceleration, stream, servo };
    });

  const start: Float64Array = key === undefined ? model.qpos0 : model.key_qpos.subarray(key * model.nq);
  const home = new Map(movable.map((joint) => [joint, start[model.jnt_qposadr[joint]]]));
  for (const { id, name, qpos, lower, upper } of joints)
    home.set(id, clamp(profile?.joints[name]?.home ?? start[qpos], lower, upper));
  followLeaders(couplings, home);
  const homeControls = actuators.map((actuator): [number, number] => [
    actuator.control,
    key === undefined || actuator.servo
      ? restingControl(actuator, (joint) => home.get(joint) ?? 0)
      : model.key_ctrl[key * model.nu + actuator.control],
  ]);
  const rigidWithTool = [...linkage.bodies].filter(
    (body) => model.body_weldid[body] === model.body_weldid[endEffector.tool.body],
  );
  const gripperBodies = new Set([...rigidWithTool, ...endEffector.fingers]);
  return {
    id,
    ...describeRobot(model, { id, profile, joints, home, ...linkage, ...endEffector }),
    profile,
    ...linkage,
    ...endEffector,
    gripperBodies,
    joints,
    keyframe: key,
    home,
    homeControls: new Map(homeControls),
  };
}

function assumedLimits(model: MjModel, joint: number, actuator?: Actuator): Omit<JointLimits, "lower" | "upper"> {
  const assumed = ASSUMED_LIMITS[model.jnt_type[joint] === JOINT.slide ? "sliding" : "turning"];
  const stated = idOf(model, "numeric", nameOf(model, "joint", joint) + SPEED_SUFFIX);
  const statedSpeed = stated === undefined ? Infinity : model.numeric_data[model.numeric_adr[stated]];
  const lagS =
    actuator?.servo && actuator.range.some(Number.isFinite) ? Math.abs(actuator.servo.lead / actuator.servo.scale) : 0;
  const maxSpeed = Math.min(assumed.maxSpeed, statedSpeed, MAX_LEAD_RAD / lagS);
  return { ...assumed, maxSpeed, stream: { maxSpeed, maxAcceleration: assumed.maxSpeed / ASSUMED_STREAM_BRAKING_S } };
}

/** The joint's range, less what its servo cannot be asked for. */
function travelOf(model: MjModel, joint: number, actuator?: Actuator): Pick<JointLimits, "lower" | "upper"> {
  const limited = model.jnt_limited[joint];
  const [lower, upper] = limited ? model.jnt_range.subarray(2 * joint) : [-Infinity, Infinity];
  if (!actuator?.servo) return { lower, upper };
  const { offset, scale } = actuator.servo;
  const ends = actuator.range.map((control) => (control - offset) / (scale * actuator.drives[0].gear));
  return { lower: Math.max(lower, Math.min(...ends)), upper: Math.min(upper, Math.max(...ends)) };
}
