import { clamp } from "../geometry/vector.ts";
import type { Joints } from "../joint-space.ts";
import { positionsOf } from "../observation.ts";
import type { Robot, Steps } from "../robot.ts";

/** How one kind of servo is brought to its target. */
export interface Settling {
  /** The farthest that a goal is moved from its target, in radians. */
  maxOffset: number;
  /** A joint that is nearer to its target than this keeps its goal, in radians. */
  deadband: number;
  maxCorrections: number;
  timeoutS: number;
  speedShare?: number;
  /** Starts a wait for rest. What it returns is asked once a control period, until it is true. */
  restTest(): () => boolean;
  isCloseEnough(positions: Joints): boolean;
}

/**
 * Waits for joints to come to rest at `target`, and returns where they are. A servo under load stops short of its
 * goal, so the goal is then moved on by the shortfall. `firstGoal` is for servos whose goals already lead like that.
 */
export function* settle(
  robot: Robot,
  joints: readonly number[],
  target: Joints,
  { maxOffset, deadband, maxCorrections, timeoutS, speedShare, restTest, isCloseEnough }: Settling,
  firstGoal = target,
): Steps<Joints> {
  let goal = firstGoal;
  for (let corrections = 0, waitedS = 0; ; corrections++) {
    const isAtRest = restTest();
    do {
      robot.sendAction({ joints, positions: goal, speedShare });
      yield;
      waitedS += robot.periodS;
    } while (!isAtRest() && waitedS < timeoutS);
    const present = positionsOf(robot.getObservation(), joints);
    if (isCloseEnough(present) || corrections === maxCorrections || waitedS >= timeoutS) return present;
    goal = goal.map((value, at) =>
      Math.abs(target[at] - present[at]) < deadband
        ? value
        : clamp(value + target[at] - present[at], target[at] - maxOffset, target[at] + maxOffset),
    );
  }
}
