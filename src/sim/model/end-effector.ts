import { inverse, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, cross, dot, length, normalized, scale, subtract, UP, vec3At } from "../../robot/geometry/vector.ts";
import type { SimulatedDevice } from "../devices.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { type Actuator, restingControl } from "./actuators.ts";
import type { Coupling } from "./mimic-joints.ts";
import { ancestorsOf, type Frame, idOf, JOINT, jointsAbove, nameOf, poseOfFrame, range } from "./tree.ts";

/** A robot's parts, before anything is known of what they are for. */
export interface Linkage {
  /** The prefix of its parts' names in the model. Callers use the names without it. */
  prefix: string;
  bodies: Set<number>;
  /** Its hinges and slides. */
  movable: number[];
  couplings: Map<number, Coupling>;
  actuators: Actuator[];
}

export interface EndEffector {
  tool: Frame;
  /** The way that the gripper points, in the tool's frame. */
  approachAxis: Vec3;
  /** The joints and bodies that move when the gripper does. */
  fingerJoints: Set<number>;
  fingers: Set<number>;
  /** The gripper's servos, each with its controls for open and closed. Empty if there is no gripper. */
  jaws: { actuator: Actuator; open: number; closed: number }[];
}

const FINGER_NAME = /grip|finger|jaw|knuckle|claw/i;
const WRIST_NAME = /roll|pitch|yaw|rot|wrist/i;
const TOOL_NAME = /tcp|tool|grip|grasp|pinch|attach|flange|tip|effector|(^|[^a-z])eef?([^a-z]|$)/i;

/** From a device's profile. */
export function endEffectorOf(
  model: MjModel,
  linkage: Linkage,
  { tool, approachAxis, gripper }: SimulatedDevice,
): EndEffector {
  const site = idOf(model, "site", linkage.prefix + tool);
  if (site === undefined) throw new Error(`The device's model has no site ${tool}.`);
  const joint = gripper && idOf(model, "joint", linkage.prefix + gripper.joint);
  const actuator = linkage.actuators.find(({ drives }) => drives[0]?.joint === joint);
  const at = (position: number): number => (actuator ? restingControl(actuator, () => position) : 0);
  return {
    tool: { name: tool, body: model.site_bodyid[site], site },
    approachAxis,
    ...fingersOf(model, linkage, (id) => id === joint),
    jaws: gripper && actuator ? [{ actuator, open: at(gripper.open), closed: at(gripper.closed) }] : [],
  };
}

/** From a model's names and shape, since MJCF and URDF do not say which part is the tool or the gripper. */
export function guessEndEffector(model: MjModel, scratch: MjData, linkage: Linkage): EndEffector {
  const { fingerJoints, fingers } = fingersOf(model, linkage, (joint) => isFinger(model, linkage, joint));
  const tool = guessTool(model, linkage, fingers);
  const wrist = jointsAbove(model, tool.body).at(-1);
  const poseWith = (positions: [joint: number, position: number][]): void => {
    scratch.qpos.set(model.qpos0);
    for (const [joint, position] of positions) scratch.qpos[model.jnt_qposadr[joint]] = position;
    mujoco.mj_kinematics(model, scratch);
  };

  poseWith([]);
  const { position, quat } = poseOfFrame(scratch, tool);
  const centres = [...fingers].map((body) => vec3At(scratch.xipos, body));
  const tip = centres.length ? scale(centres.reduce(add), 1 / centres.length) : position;
  const anchor = wrist === undefined ? position : vec3At(scratch.xanchor, wrist);
  const outwards = subtract(tip, anchor);
  // A tool on the last joint's own origin points along that joint's axis, away from the joints before it.
  const axis = wrist === undefined ? UP : vec3At(scratch.xaxis, wrist);
  const behind = jointsAbove(model, tool.body).map((joint) => dot(axis, subtract(tip, vec3At(scratch.xanchor, joint))));
  const fallback = scale(axis, Math.sign(behind.findLast((along) => Math.abs(along) > 0.001) ?? 1));
  const approachAxis = nearestAxis(rotate(inverse(quat), length(outwards) > 0.001 ? outwards : fallback));

  // The fingers are closed at the end of their travel that brings them nearer to the line of approach.
  const line = rotate(quat, approachAxis);
  const spreadAt = (actuator: Actuator, control: number): number => {
    const { offset = 0, scale = 1 } = actuator.servo ?? {};
    const each = (control - offset) / scale / actuator.drives.reduce((sum, { gear }) => sum + gear, 0);
    poseWith(actuator.drives.map(({ joint }) => [joint, each]));
    return [...fingers].reduce(
      (sum, body) => sum + length(cross(subtract(vec3At(scratch.xipos, body), position), line)),
      0,
    );
  };
  const jaws = linkage.actuators
    .filter(({ servo, drives, range }) => servo && fingerJoints.has(drives[0].joint) && range.every(Number.isFinite))
    .map((actuator) => {
      const [closed, open] = actuator.range.toSorted((a, b) => spreadAt(actuator, a) - spreadAt(actuator, b));
      return { actuator, open, closed };
    });
  return { tool, approachAxis, fingerJoints, fingers, jaws };
}

function isFinger(model: MjModel, { prefix, couplings, actuators }: Linkage, joint: number): boolean {
  const drivers = actuators.filter(({ drives }) => drives.some((drive) => drive.joint === joint));
  const followers = [...couplings].flatMap(([follower, { leader }]) => (leader === joint ? [follower] : []));
  const names = [joint, ...followers].map((id) => nameOf(model, "joint", id).slice(prefix.length));
  names.push(...drivers.map(({ name }) => name));
  if (names.some((name) => FINGER_NAME.test(name) && !WRIST_NAME.test(name))) return true;
  // Whatever they are called, two coupled joints side by side at the end of an arm are fingers.
  const parent = (id: number): number => model.body_weldid[model.body_parentid[model.jnt_bodyid[id]]];
  const isLast = !range(model.njnt).some((other) => parent(other) === model.jnt_bodyid[joint]);
  return isLast && followers.some((follower) => parent(follower) === parent(joint));
}

function fingersOf(
  model: MjModel,
  linkage: Linkage,
  test: (joint: number) => boolean,
): Pick<EndEffector, "fingerJoints" | "fingers"> {
  const named = new Set(linkage.movable.filter(test));
  for (const [follower, { leader }] of linkage.couplings) if (named.has(leader)) named.add(follower);
  const fingers = new Set(
    [...linkage.bodies].filter((body) => jointsAbove(model, body).some((joint) => named.has(joint))),
  );
  return { fingers, fingerJoints: new Set(linkage.movable.filter((joint) => fingers.has(model.jnt_bodyid[joint]))) };
}

/** On the link with the most joints behind it: a site or body named like a tool, or any site, or the last body. */
function guessTool(model: MjModel, { prefix, bodies }: Linkage, fingers: Set<number>): Frame {
  const links = [...bodies].filter((body) => !fingers.has(body));
  const frames: Frame[] = [
    ...(links.length ? links : [...bodies]).map((body) => ({ name: nameOf(model, "body", body), body })),
    ...range(model.nsite)
      .map((site) => ({ name: nameOf(model, "site", site), body: model.site_bodyid[site], site }))
      .filter(({ body }) => links.includes(body)),
  ].map((frame) => ({ ...frame, name: frame.name.replace(prefix, "") }));
  const rank = ({ name, body, site }: Frame): number[] => {
    const joints = jointsAbove(model, body).filter((joint) => model.jnt_type[joint] !== JOINT.free).length;
    return [joints, +TOOL_NAME.test(name), +(site !== undefined), ancestorsOf(model, body).length];
  };
  const ranked = frames.map((frame) => ({ frame, rank: rank(frame) }));
  return ranked.sort((a, b) => b.rank.map((value, index) => value - a.rank[index]).find(Boolean) ?? 0)[0].frame;
}

function nearestAxis(direction: Vec3): Vec3 {
  const sizes = direction.map(Math.abs);
  const largest = sizes.indexOf(Math.max(...sizes));
  return normalized(direction.map((value, axis) => (axis === largest ? value : 0)) as Vec3);
}
