import { ArmatureError, quoted } from "../../platform/errors.ts";
import { compose, type Pose, toLocal } from "../../robot/geometry/pose.ts";
import { fromAxisAngle, IDENTITY, inverse, multiply, type Quat, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import {
  AXES,
  addScaled,
  angleBetween,
  cross,
  dot,
  length,
  normalized,
  ORIGIN,
  scale,
  subtract,
  UP,
  vec3At,
} from "../../robot/geometry/vector.ts";
import type { DevicePlacement } from "../definition.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { type BodyElement, bodyElementsOf, submodelAsset, submodelOf } from "./body-elements.ts";
import { intervalAlong } from "./bounds.ts";
import { compileModel } from "./compile.ts";
import { deviceModelName, endEffectorModelName } from "./compose.ts";
import type { Composition } from "./composition.ts";
import { shapesOf } from "./gripper/jaw-axes.ts";
import { framesIn } from "./linkage.ts";
import { allocated } from "./memory.ts";
import { findRobots, type RobotModel } from "./robots.ts";
import { frameNamedIn } from "./tool-frame.ts";
import { type Frame, JOINT, jointsAbove, nameOf, poseOfFrame } from "./tree.ts";
import { childrenNamed, element, type XmlNode } from "./xml.ts";

/** The prefix of an end effector's parts' names, in the robot that it becomes part of. */
const PREFIX = "gripper/";
/** A frame is on the flange if it is this near to the last joint's axis, and to the end of the last link. */
const ON_FLANGE_M = 0.01;
/** The same for a frame that is there only to mark a place, since collision shapes are often rough, or padded. */
const MARKS_FLANGE_M = 0.03;
/** A gripper whose base is further than this from its model's origin was only put there to be seen. */
const MAX_ADAPTER_M = 0.02;
const ALIGNED_COSINE = 0.99;

/** Where an end effector goes: a pose in a body's frame, with Z outwards. */
interface Flange {
  body: string;
  pose: Pose;
  /** For the notes. */
  place: string;
}

/** Attaches a device's end effector to its arm's document. Each is compiled alone, to see how it is built. */
export function mountEndEffector(composition: Composition, { id, device, endEffector }: DevicePlacement): void {
  if (!endEffector) return;
  const { files } = composition;
  const [arm, hand] = [deviceModelName(id), endEffectorModelName(id)].map(
    (name) => submodelOf(composition, name) as XmlNode,
  );
  removeFreeJoints(hand);
  const flange = inspect({ root: arm, files }, (model, posed, [robot]) => {
    if (!robot) throw new ArmatureError("invalid_argument", `${quoted(device)} holds no arm to carry an end effector.`);
    if (robot.jaws.length && endEffector.mount === undefined)
      throw new ArmatureError(
        "invalid_argument",
        `${quoted(device)} has a gripper already. Use a model of the bare arm, or name a frame as the end effector's mount.`,
      );
    return flangeOf(model, posed, robot, endEffector.mount);
  });
  const base = inspect({ root: hand, files }, (_, posed, [gripper]) => baseOf(posed, gripper));
  const turn = inverse(base.quat);
  const { position, quat } = compose(flange.pose, { position: scale(rotate(turn, base.position), -1), quat: turn });
  const { body, document } = bodyElementsOf({ root: arm, files }).get(flange.body) as BodyElement;
  const { attributes } = submodelAsset(composition, endEffectorModelName(id)) as XmlNode;
  document.children.unshift(element("asset", {}, [element("model", attributes)]));
  body.children.push(
    element("frame", { pos: position, quat }, [element("attach", { model: attributes.name, prefix: PREFIX })]),
  );
  files.notes.add(
    `${id}: ${endEffector.device} is fixed to ${flange.place}, and its parts' names begin with ${PREFIX}.`,
  );
}

/** Calls `ask` with a document's own model at its zero pose. */
function inspect<Answer>(
  alone: Composition,
  ask: (model: MjModel, posed: MjData, robots: RobotModel[]) => Answer,
): Answer {
  const model = compileModel(alone);
  let scratch: MjData | undefined;
  try {
    scratch = allocated(() => new mujoco.MjData(model));
    const robots = findRobots(model, scratch, [], new Set());
    scratch.qpos.set(model.qpos0);
    mujoco.mj_kinematics(model, scratch);
    return ask(model, scratch, robots);
  } finally {
    scratch?.delete();
    model.delete();
  }
}

/** A gripper's model may float, so that it can be tried by itself. Its keyframes then no longer fit. */
function removeFreeJoints(document: XmlNode): void {
  const isFree = ({ tag, attributes }: XmlNode): boolean =>
    tag === "freejoint" || (tag === "joint" && attributes.type === "free");
  for (const body of childrenNamed(document, "worldbody").flatMap((section) => childrenNamed(section, "body")))
    body.children = body.children.filter((child) => !isFree(child));
  document.children = document.children.filter(({ tag }) => tag !== "keyframe");
}

/** The frame `mount`, or one at the end of the last link on its joint's axis, or else that end's surface. */
function flangeOf(model: MjModel, posed: MjData, robot: RobotModel, mount: string | undefined): Flange {
  const named = mount === undefined ? undefined : frameNamedIn(model, robot, mount, "mount frame");
  const { body } = named ?? robot.tool;
  const link = [...robot.bodies].filter((other) => model.body_weldid[other] === model.body_weldid[body]);
  const { anchor, out } = outwardsOf(model, posed, body, link);
  const at = (frame: Frame, place: string, pose: Pose): Flange => {
    const own = poseOfFrame(posed, { body: frame.body });
    const local = { position: toLocal(own, pose.position), quat: multiply(inverse(own.quat), pose.quat) };
    return { body: nameOf(model, "body", frame.body), pose: local, place };
  };
  const alignment = (frame: Frame, axis: Vec3): number => dot(rotate(poseOfFrame(posed, frame).quat, axis), out);
  const turnedOut = ({ position, quat }: Pose): Pose => ({
    position,
    quat: multiply(turnBetween(rotate(quat, UP), out), quat),
  });
  if (named) {
    // ROS-Industrial's flanges have X outwards. All others have Z.
    const pose = poseOfFrame(posed, named);
    return at(named, named.name, alignment(named, AXES[0]) > ALIGNED_COSINE ? turnedOut(pose) : pose);
  }
  const shapes = shapesOf(model, link);
  const end = shapes.length ? intervalAlong(model, posed, shapes, { position: anchor, quat: IDENTITY }, out)[1] : 0;
  const [marked] = framesIn(model, robot)
    .filter((frame) => link.includes(frame.body))
    .map((frame) => ({ frame, offset: subtract(poseOfFrame(posed, frame).position, anchor) }))
    .filter(({ frame, offset }) => {
      const isMark = frame.site !== undefined || !model.body_geomnum[frame.body];
      return (
        length(cross(offset, out)) < ON_FLANGE_M &&
        Math.abs(dot(offset, out) - end) <
          (isMark ? Math.max(MARKS_FLANGE_M, dot(offset, out) < end ? end / 2 : 0) : ON_FLANGE_M)
      );
    })
    .map(({ frame }) => frame)
    .reverse()
    .sort((a, b) => +(alignment(b, UP) > ALIGNED_COSINE) - +(alignment(a, UP) > ALIGNED_COSINE));
  if (marked) return at(marked, marked.name, turnedOut(poseOfFrame(posed, marked)));
  const last = { name: nameOf(model, "body", link[0]), body: link[0] };
  const pose = { position: addScaled(anchor, out, end), quat: poseOfFrame(posed, last).quat };
  return at(last, `the end of ${last.name}`, turnedOut(pose));
}

/** The way out of an arm's last link: along its joint's axis, or for a link that swings, along the link. */
function outwardsOf(model: MjModel, posed: MjData, body: number, link: number[]): { anchor: Vec3; out: Vec3 } {
  const joints = jointsAbove(model, body).filter((joint) => model.jnt_type[joint] >= JOINT.slide);
  if (!joints.length) return { anchor: vec3At(posed.xpos, body), out: UP };
  const last = joints[joints.length - 1];
  const [anchor, axis] = [vec3At(posed.xanchor, last), vec3At(posed.xaxis, last)];
  const shapes = shapesOf(model, link);
  const frame = { position: anchor, quat: poseOfFrame(posed, { body: link[0] }).quat };
  const middle = AXES.map((own) =>
    shapes.length ? intervalAlong(model, posed, shapes, frame, own).reduce((a, b) => a + b) / 2 : 0,
  );
  const bulk = rotate(frame.quat, middle as Vec3);
  const sideways = addScaled(bulk, axis, -dot(bulk, axis));
  if (length(sideways) > Math.max(3 * ON_FLANGE_M, Math.abs(dot(bulk, axis))))
    return { anchor, out: normalized(sideways) };
  // Away from the link before, whose joint may be on the same axis.
  const before = shapesOf(model, [model.body_parentid[link[0]]]).map((geom) => vec3At(posed.geom_xpos, geom));
  const behind = [...joints.map((joint) => vec3At(posed.xanchor, joint)), ...before.slice(0, 1)];
  const ahead = behind.map((point) => dot(axis, subtract(addScaled(anchor, bulk, 1), point)));
  return { anchor, out: scale(axis, Math.sign(ahead.findLast((along) => Math.abs(along) > ON_FLANGE_M) ?? 1)) };
}

/** The pose in an end effector's model that meets the flange. Its Z is the way that the fingers point. */
function baseOf(posed: MjData, gripper: RobotModel | undefined): Pose {
  if (!gripper) return { position: ORIGIN, quat: IDENTITY };
  const root = vec3At(posed.xpos, [...gripper.bodies][0]);
  const approach = gripper.jaws.length ? rotate(poseOfFrame(posed, gripper.tool).quat, gripper.approachAxis) : UP;
  return { position: length(root) > MAX_ADAPTER_M ? root : ORIGIN, quat: turnBetween(UP, approach) };
}

/** The least rotation from one unit direction to another. */
function turnBetween(from: Vec3, to: Vec3): Quat {
  const axis = [to, ...AXES].map((other) => cross(from, other)).find((normal) => length(normal) > 1e-6) as Vec3;
  return fromAxisAngle(normalized(axis), angleBetween(from, to));
}
