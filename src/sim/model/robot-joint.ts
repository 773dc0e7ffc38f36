import { vec3At } from "../../robot/geometry/vector.ts";
import type { JointLimits } from "../../robot/joint-space.ts";
import type { Screw } from "../../robot/kinematics/forward-kinematics.ts";
import type { MjData, MjModel } from "../engine.ts";
import type { Actuator } from "./actuators.ts";
import type { EndEffector } from "./end-effector.ts";
import type { Linkage } from "./linkage.ts";
import { JOINT, jointsAbove } from "./tree.ts";

export interface RobotJoint extends JointLimits {
  name: string;
  id: number;
  /** Its index among the robot's joints. */
  index: number;
  /** Its indices in `qpos` and `qvel`. */
  qpos: number;
  dof: number;
  servo?: Actuator;
}

/**
 * Those of `joints` that carry a body, themselves or through a joint that mimics them. A gripper's are left out, and so
 * are passive joints among driven ones.
 */
export function jointsCarrying(
  model: MjModel,
  { couplings, actuators, fingerJoints }: Pick<Linkage & EndEffector, "couplings" | "actuators" | "fingerJoints">,
  joints: RobotJoint[],
  body: number,
): RobotJoint[] {
  const leaderOf = (joint: number): number => couplings.get(joint)?.leader ?? joint;
  const carrying = jointsAbove(model, body).map(leaderOf);
  const all = joints.filter(({ id }) => carrying.includes(id) && !fingerJoints.has(id));
  const driven = all.filter(({ id }) =>
    actuators.some(({ drives }) => drives.some(({ joint }) => leaderOf(joint) === id)),
  );
  return driven.length ? driven : all;
}

/** The axes of `joints` and of those that mimic them, by joint id. `posed` has up-to-date kinematics. */
export function screwsOf(
  model: MjModel,
  posed: MjData,
  { movable, couplings }: Linkage,
  joints: Pick<RobotJoint, "id">[],
): Map<number, Screw> {
  const screws = new Map<number, Screw>();
  const [anchors, axes, types] = [posed.xanchor, posed.xaxis, model.jnt_type];
  for (const id of movable) {
    const { leader = id, ratio = 1 } = couplings.get(id) ?? {};
    const joint = joints.findIndex((candidate) => candidate.id === leader);
    if (joint < 0) continue;
    const slides = types[id] === JOINT.slide;
    screws.set(id, { anchor: vec3At(anchors, id), axis: vec3At(axes, id), slides, joint, ratio });
  }
  return screws;
}
