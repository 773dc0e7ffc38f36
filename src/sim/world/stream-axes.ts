import { gripperOf } from "../../robot/description.ts";
import { SQUEEZE_RAD } from "../../robot/streaming/limits.ts";
import type { StreamJoint } from "../../robot/streaming/messages.ts";
import { restingControl } from "../model/actuators.ts";
import type { Jaw } from "../model/gripper/jaws.ts";
import type { RobotJoint } from "../model/robot-joint.ts";
import type { RobotModel } from "../model/robots.ts";
import type { World } from "./world.ts";

/** For a gripper that has no joint of its own to give them. A stroke is its travel from closed to open. */
const JAW_LIMITS = { strokesPerS: 2, strokesPerS2: 20 };

/**
 * What a stream drives in a world: a joint that has a position servo, or else a gripper's servo, such as one that pulls
 * a tendon. That goes by its actuator's name, and its position is its control.
 */
export type StreamAxis = StreamJoint & ({ joint: RobotJoint; jaw?: Jaw } | { joint?: undefined; jaw: Jaw });

export function streamAxesOf({ envelope }: World, robot: RobotModel): StreamAxis[] {
  const joints = robot.joints
    .filter(({ servo }) => servo)
    .map((joint): StreamAxis => {
      const { name, lower, upper, maxSpeed, maxAcceleration, stream } = joint;
      const real = envelope.joints?.[name];
      const range = { lower: Math.max(lower, real?.lower ?? lower), upper: Math.min(upper, real?.upper ?? upper) };
      // A built-in device grips as its real counterpart does.
      const squeeze = robot.profile && joint.index === gripperOf(robot.description)?.joint ? SQUEEZE_RAD : undefined;
      const jaw = robot.jaws.find(({ actuator }) => actuator === joint.servo);
      return { name, ...(real ?? { maxSpeed, maxAcceleration, stream }), ...range, isJaw: !!jaw, squeeze, joint, jaw };
    });
  const jaws = robot.jaws
    .filter((jaw) => !joints.some((axis) => axis.jaw === jaw))
    .map((jaw): StreamAxis => {
      const [lower, upper] = [Math.min(jaw.open, jaw.closed), Math.max(jaw.open, jaw.closed)];
      const [maxSpeed, maxAcceleration] = [JAW_LIMITS.strokesPerS, JAW_LIMITS.strokesPerS2].map(
        (rate) => rate * (upper - lower),
      );
      return { name: jaw.actuator.name, lower, upper, maxSpeed, maxAcceleration, isJaw: true, jaw };
    });
  return [...joints, ...jaws];
}

export function measureAxes({ model, data }: World, axes: readonly StreamAxis[]): Float64Array {
  const positions: Float64Array = data.qpos;
  return Float64Array.from(axes, ({ joint, jaw }) =>
    joint ? positions[joint.qpos] : restingControl((jaw as Jaw).actuator, (id) => positions[model.jnt_qposadr[id]]),
  );
}

/** The position that a control asks of an axis. */
export function positionAtControl({ joint }: StreamAxis, control: number): number {
  if (!joint?.servo?.servo) return control;
  const { offset, scale } = joint.servo.servo;
  return (control - offset) / (scale * joint.servo.drives[0].gear);
}
