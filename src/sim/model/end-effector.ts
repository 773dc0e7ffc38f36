import { ArmatureError } from "../../platform/errors.ts";
import { toLocal } from "../../robot/geometry/pose.ts";
import { inverse, rotate } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { AXES, add, dot, ORIGIN, scale, type Vec3, vec3At } from "../../robot/geometry/vector.ts";
import type { GripperGeometry } from "../../robot/gripper-geometry.ts";
import type { DevicePlacement } from "../definition.ts";
import type { SimulatedDevice } from "../devices.ts";
import type { MjData, MjModel } from "../engine.ts";
import { type FoundGripper, GripperSearch } from "./gripper/find-gripper.ts";
import { maxForceOf } from "./gripper/force.ts";
import { type Jaw, showJaws } from "./gripper/jaws.ts";
import type { Linkage } from "./linkage.ts";
import { frameNamedIn, outwardAxisOf, toolAtEnd, toolOfGripper } from "./tool-frame.ts";
import { type Frame, type GeomPlace, jointsAbove, nameOf, placeOf, poseOfFrame } from "./tree.ts";

export interface EndEffector {
  tool: Frame;
  /** The way that the gripper points, in the tool's frame. */
  approachAxis: Vec3;
  /** In the tool's frame: the way that a jaw moves as it opens. */
  closingAxis: Vec3;
  /** Whether only one jaw moves. */
  oneSided: boolean;
  /** The joints and bodies that move when the gripper does. */
  fingerJoints: Set<number>;
  fingers: Set<number>;
  /** The gripper's servos. Empty if there is no gripper. */
  jaws: Jaw[];
  /** Present exactly when there are jaws. */
  gripperGeometry?: GripperGeometry;
  /** The two bodies whose pads close on each other. Empty if none were seen to. */
  padBodies: number[];
  /** Collision shapes of the palm that enclose the pads. */
  shrouds: GeomPlace[];
  /** The servos of the robot's other grippers, which commands do not work. */
  otherJaws: Jaw[];
}

type Overrides = Pick<DevicePlacement, "tool" | "gripper">;

const FINGER_NAME = /grip|finger|jaw|knuckle|claw/i;
const WRIST_NAME = /roll|pitch|yaw|rot|wrist/i;
/** For a gripper whose pads could not be measured. */
const ASSUMED_SHAPE = {
  stroke: [0, 1].map((opening) => ({ opening, width: 0.08 * opening, centre: ORIGIN, tip: 0.01 })),
  padWidth: 0.02,
  padLength: 0.02,
  depth: 0.04,
  fingerThickness: 0.01,
};

/** MJCF and URDF do not say which part is the tool or the gripper. A built-in device's profile does. */
export function findEndEffector(
  model: MjModel,
  scratch: MjData,
  linkage: Linkage,
  overrides: Overrides,
  profile?: SimulatedDevice,
): EndEffector {
  const toolName = overrides.tool ?? profile?.tool;
  const named = toolName === undefined ? undefined : frameNamedIn(model, linkage, toolName, "tool frame");
  const [gripper, ...others] = grippersOf(model, scratch, linkage, overrides.gripper, named, profile);
  const { jaws = [], opposition, measurements } = gripper ?? {};
  const fingers = new Set(
    gripper?.fingers ?? (profile || overrides.gripper === false ? [] : undrivenFingers(model, linkage)),
  );
  if (named && jaws.length && fingers.has(named.body))
    throw new ArmatureError(
      "invalid_argument",
      `The tool ${named.name} is on a finger. Name a frame that the gripper does not move.`,
    );
  if (named && gripper && overrides.tool !== undefined && isDrivenBetween(model, linkage, named.body, gripper.palm))
    throw new ArmatureError(
      "invalid_argument",
      `The tool ${named.name} does not move with the gripper. Name a frame that is fixed to ${nameOf(model, "body", gripper.palm).slice(linkage.prefix.length)}, or set gripper to false.`,
    );
  showJaws(model, scratch, jaws, 0);
  const tool =
    named ??
    (gripper && opposition && measurements
      ? toolOfGripper(model, scratch, linkage, { ...gripper, opposition, measurements })
      : toolAtEnd(model, scratch, linkage, fingers));
  const pose = poseOfFrame(scratch, tool);
  const inTool = (axis: Vec3): Vec3 => rounded(rotate(inverse(pose.quat), axis), 9);
  const centres = [...fingers].map((body) => scale(vec3At(scratch.xipos, body), 1 / fingers.size));
  const approachAxis = opposition
    ? inTool(opposition.axes[0])
    : outwardAxisOf(model, scratch, tool, centres.length ? centres.reduce(add) : undefined);
  const { padWidth, padLength, depth, fingerThickness } = measurements ?? ASSUMED_SHAPE;
  const stroke =
    measurements?.stroke.map((at) => ({ ...at, centre: rounded(toLocal(pose, at.centre), 9) })) ?? ASSUMED_SHAPE.stroke;
  const shape = { stroke, padWidth, padLength, depth, fingerThickness };
  return {
    tool,
    approachAxis: overrides.tool === undefined && profile ? profile.approachAxis : approachAxis,
    closingAxis: opposition ? inTool(opposition.axes[1]) : AXES.filter((axis) => !dot(axis, approachAxis))[0],
    oneSided: opposition?.oneSided ?? false,
    fingers,
    fingerJoints: new Set(linkage.movable.filter((joint) => fingers.has(model.jnt_bodyid[joint]))),
    jaws,
    gripperGeometry: jaws.length ? { ...shape, maxForce: maxForceOf(model, jaws, stroke) } : undefined,
    padBodies: opposition?.parts.map(({ body }) => body) ?? [],
    shrouds: measurements?.shrouds.map((geom) => placeOf(model, geom)) ?? [],
    otherJaws: others.flatMap((other) => other.jaws),
  };
}

/** The one that commands work comes first. With a `tool`, that is one on the same link. */
function grippersOf(
  model: MjModel,
  scratch: MjData,
  linkage: Linkage,
  names: Overrides["gripper"],
  tool: Frame | undefined,
  profile: SimulatedDevice | undefined,
): FoundGripper[] {
  if (names === false) return [];
  const search = new GripperSearch(model, scratch, linkage);
  if (names !== undefined) return [search.named([names].flat())];
  if (profile) return profile.gripper ? [search.fromProfile(profile.gripper)] : [];
  const found = search.byMechanics();
  const isAtTool = ({ palm }: FoundGripper): number =>
    +(!!tool && model.body_weldid[palm] === model.body_weldid[tool.body]);
  if (found.length) return found.sort((a, b) => isAtTool(b) - isAtTool(a));
  // Fingers with no shapes, or with several servos each, can still be opened and closed.
  const byName = search.namedLike(isFingerName);
  return byName ? [byName] : [];
}

function isDrivenBetween(model: MjModel, { actuators }: Linkage, first: number, second: number): boolean {
  const [a, b] = [first, second].map((body) => jointsAbove(model, body));
  return actuators.some(({ drives }) => drives.some(({ joint }) => a.includes(joint) !== b.includes(joint)));
}

function isFingerName(name: string): boolean {
  return FINGER_NAME.test(name) && !WRIST_NAME.test(name);
}

/** The bodies of fingers that are no gripper. They are still no part of the arm, and carry no tool. */
function undrivenFingers(model: MjModel, { prefix, bodies, movable, couplings, actuators }: Linkage): number[] {
  const parentOf = (joint: number): number => model.body_weldid[model.body_parentid[model.jnt_bodyid[joint]]];
  const parents = new Set(movable.map(parentOf));
  const isFinger = (joint: number): boolean => {
    const followers = [...couplings].flatMap(([follower, { leader }]) => (leader === joint ? follower : []));
    const drivers = actuators.filter(({ drives }) => drives.some((drive) => drive.joint === joint));
    const names = [joint, ...followers].map((id) => nameOf(model, "joint", id).slice(prefix.length));
    const isPair =
      !parents.has(model.jnt_bodyid[joint]) && followers.some((other) => parentOf(other) === parentOf(joint));
    return isPair || [...names, ...drivers.map(({ name }) => name)].some(isFingerName);
  };
  const joints = new Set(movable.filter(isFinger));
  return [...bodies].filter((body) =>
    jointsAbove(model, body).some((joint) => joints.has(couplings.get(joint)?.leader ?? joint)),
  );
}
