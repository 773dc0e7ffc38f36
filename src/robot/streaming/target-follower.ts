import { clamp } from "../geometry/vector.ts";
import type { Joints } from "../joint-space.ts";
import { maxBrakingS } from "./limits.ts";
import type { StreamJoint } from "./messages.ts";
import { Reference } from "./reference.ts";

/** A small error decays with this time constant. */
const TRACKING_S = 0.03;
/** Planned braking leaves the rest of the acceleration for the ticks' coarseness. */
const BRAKING_SHARE = 0.85;
/** If the targets stop dead, a joint passes the last of them by no more than this much time at their speed. */
const MAX_OVERSHOOT_S = 0.035;
/** A jaw may trail its goal by this much time at its speed, before it counts as squeezing. */
const JAW_LAG_S = 0.15;
/** A joint is at its target within this. */
const ARRIVED_RAD = 1e-6;
/** A target that is no further than this out of range, as rounding may put it, is not reported. */
const RANGE_TOLERANCE_RAD = 2e-3;

/** Keeps the newest targets, and gives the speeds that would follow them best if nothing were in the way. */
export class TargetFollower {
  readonly #joints: readonly StreamJoint[];
  readonly #maxBrakingS: number;
  readonly #measured: { positions: Joints; speeds: Joints };
  /** For each joint that has a target. */
  #references: (Reference | undefined)[] = [];
  #maxSpeeds: number[] = [];

  /** `joints` have the stream's limits. */
  constructor(joints: readonly StreamJoint[], start: Joints) {
    this.#joints = joints;
    this.#maxBrakingS = maxBrakingS(joints);
    this.#measured = { positions: start.slice(), speeds: new Float64Array(start.length) };
  }

  get isIdle(): boolean {
    return !this.#references.length;
  }

  /** The speeds that the newest targets allow. 0 for a joint that has none. */
  maxSpeedOf(joint: number): number {
    return this.#references[joint] ? this.#maxSpeeds[joint] : 0;
  }

  /** Why a target cannot be reached, if one is out of its joint's range. */
  get outOfRange(): string | undefined {
    for (const [joint, reference] of this.#references.entries()) {
      const { name, lower, upper } = this.#joints[joint];
      if (reference && Math.abs(clamp(reference.target, lower, upper) - reference.target) > RANGE_TOLERANCE_RAD)
        return `${name} may go only from ${+lower.toFixed(4)} to ${+upper.toFixed(4)}.`;
    }
    return undefined;
  }

  setTargets(targets: [joint: number, target: number][], maxSpeeds: number[], positions: Joints, time: number): void {
    this.#maxSpeeds = maxSpeeds;
    for (const [joint, target] of targets) {
      this.#references[joint] ??= new Reference(positions[joint]);
      this.#references[joint].setTarget(target, time);
    }
  }

  forget(): void {
    this.#references = [];
  }

  observe(measured: Joints, periodS: number): void {
    const { positions, speeds } = this.#measured;
    for (let joint = 0; joint < positions.length; joint++)
      speeds[joint] += ((measured[joint] - positions[joint]) / periodS - speeds[joint]) / 2;
    positions.set(measured);
  }

  /**
   * For the tick that starts at `time`. The arm's joints head for their targets together, on a straight line. If it
   * `isBlocked`, each goes at its own pace, and so gets as far as it can.
   */
  speedsAt(positions: Joints, time: number, periodS: number, isBlocked: boolean): Joints {
    const joints = this.#joints;
    const together = (factors: Joints): Joints => {
      const least = Math.min(...factors.filter((_, joint) => !joints[joint].isJaw));
      return isBlocked ? factors : factors.map((factor, joint) => (joints[joint].isJaw ? factor : least));
    };
    const timeConstantS = Math.max(TRACKING_S, periodS);
    const errors = positions.map((position, joint) => {
      const [reference, { lower, upper }] = [this.#references[joint], joints[joint]];
      reference?.evaluate(time, this.#maxSpeeds[joint]);
      const goal = clamp(reference?.position ?? position, Math.min(lower, position), Math.max(upper, position));
      return Math.abs(goal - position) < ARRIVED_RAD ? 0 : goal - position;
    });
    const rates = errors.map((error, joint) =>
      error ? approachSpeed(error, timeConstantS, joints[joint]) / error : 1 / timeConstantS,
    );
    const speeds = together(rates).map((rate, joint) => (this.#references[joint]?.speed ?? 0) + rate * errors[joint]);
    const shares = together(speeds.map((speed, joint) => Math.min(1, this.#maxSpeeds[joint] / Math.abs(speed))));
    return speeds.map((speed, joint) => this.#bounded(joint, positions[joint], shares[joint] * speed, periodS));
  }

  /** A joint's speed, cut so that it keeps its limits, and does not run far past its target or crush a load. */
  #bounded(joint: number, position: number, wanted: number, periodS: number): number {
    const [reference, limits, maxSpeed] = [this.#references[joint], this.#joints[joint], this.#maxSpeeds[joint]];
    if (!reference) return 0;
    const { lower, upper, maxAcceleration, squeeze } = limits;
    const towards = (goal: number, timeConstantS: number): number =>
      approachSpeed(goal - position, timeConstantS, limits);
    let speed = wanted;
    if (reference.speed * speed > 0) {
      const furthest = reference.target + reference.speed * MAX_OVERSHOOT_S;
      const room = Math.max(0, Math.sign(speed) * (furthest - position));
      speed = Math.sign(speed) * Math.min(Math.abs(speed), Math.sqrt(2 * maxAcceleration * room));
    }
    if (squeeze !== undefined) {
      const at = this.#measured.positions[joint];
      const lead = squeeze + JAW_LAG_S * Math.abs(this.#measured.speeds[joint]);
      speed = clamp(speed, towards(at - lead, periodS), towards(at + lead, periodS));
    }
    // All joints brake together, so one that nears its limit must leave room for the slowest to stop.
    const horizonS = periodS + this.#maxBrakingS / 2;
    const [down, up] = [Math.min(0, towards(lower, horizonS)), Math.max(0, towards(upper, horizonS))];
    return clamp(speed, Math.max(down, -maxSpeed), Math.min(up, maxSpeed));
  }
}

/** The speed that closes a gap: in proportion to a small one, and no faster than can be braked from for a large one. */
function approachSpeed(gap: number, timeConstantS: number, { maxAcceleration }: StreamJoint): number {
  const braking = BRAKING_SHARE * maxAcceleration;
  const knee = braking * timeConstantS;
  if (Math.abs(gap) <= knee * timeConstantS) return gap / timeConstantS;
  return Math.sign(gap) * Math.sqrt(2 * braking * Math.abs(gap) - knee * knee);
}
