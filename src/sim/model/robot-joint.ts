import type { JointLimits } from "../../robot/joint-space.ts";
import type { Actuator } from "./actuators.ts";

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
