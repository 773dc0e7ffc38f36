import type { JointLimits } from "../../robot/joint-space.ts";
import type { MjModel } from "../engine.ts";
import type { Actuator } from "./actuators.ts";
import type { EndEffector } from "./end-effector.ts";
import type { Linkage } from "./linkage.ts";
import { jointsAbove } from "./tree.ts";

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

/** Those of `joints` that carry a body, themselves or through a joint that mimics them. A gripper's are left out. */
export function jointsCarrying(
  model: MjModel,
  { couplings, fingerJoints }: Pick<Linkage & EndEffector, "couplings" | "fingerJoints">,
  joints: RobotJoint[],
  body: number,
): RobotJoint[] {
  const carrying = jointsAbove(model, body).map((joint) => couplings.get(joint)?.leader ?? joint);
  return joints.filter(({ id }) => carrying.includes(id) && !fingerJoints.has(id));
}
