import { monotonic } from "../../platform/clock.ts";
import { gripperOf, type RobotDescription } from "../../robot/description.ts";
import type { Steps } from "../../robot/robot.ts";
import type { GuardModel } from "../../robot/streaming/boundary.ts";
import { SQUEEZE_RAD } from "../../robot/streaming/limits.ts";
import type { StreamRequest } from "../../robot/streaming/messages.ts";
import { StreamTracker } from "../../robot/streaming/tracker.ts";
import type { ArmEnvelope } from "../guard/trajectory-check.ts";
import type { RealRobot } from "./real-robot.ts";

/** A servo takes about this long to make up the lag that speed has given it. */
const CATCH_UP_S = 0.2;

/** The source of a real arm's actions while it follows a stream. */
export class ArmStream {
  readonly tracker: StreamTracker;
  /** Each joint's top speed of late, which is what excuses its lag. */
  readonly recentSpeeds: Float64Array;
  #isOpen = true;

  /** It goes on from `goals`, so that a loaded joint does not sink. An arm with no model has no `model`. */
  constructor(description: RobotDescription, goals: Float64Array, envelope: ArmEnvelope, model?: GuardModel) {
    const jaw = gripperOf(description)?.joint;
    const joints = description.joints.map(({ name }, index) => ({
      name,
      ...envelope.joints[name],
      isJaw: index === jaw,
      squeeze: index === jaw ? SQUEEZE_RAD : undefined,
    }));
    this.tracker = new StreamTracker(joints, envelope, goals, model);
    this.recentSpeeds = new Float64Array(joints.length);
  }

  setTargets(request: StreamRequest): void {
    if (this.#isOpen) this.tracker.setTargets(request, monotonic() / 1000);
  }

  /** The arm brakes, and then the steps end. */
  close(): void {
    this.#isOpen = false;
    this.tracker.release();
  }

  *steps(robot: RealRobot): Steps<void> {
    const { tracker, recentSpeeds } = this;
    while (this.#isOpen || !tracker.isHolding) {
      tracker.step(monotonic() / 1000, robot.periodS, robot.getObservation().positions);
      const kept = Math.exp(-robot.periodS / CATCH_UP_S);
      for (const [joint, speed] of tracker.velocities.entries())
        recentSpeeds[joint] = Math.max(Math.abs(speed), kept * recentSpeeds[joint]);
      const joints = [...recentSpeeds.keys()].filter((joint) => tracker.velocities[joint] !== 0);
      robot.sendAction({ joints, positions: Float64Array.from(joints, (joint) => tracker.positions[joint]) });
      yield;
    }
  }
}
