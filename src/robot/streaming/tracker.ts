import { ArmatureError, unknownName } from "../../platform/errors.ts";
import { clamp } from "../geometry/vector.ts";
import { type JointLimits, type Joints, jointDot } from "../joint-space.ts";
import { checkSpeed, type Envelope } from "../limits.ts";
import type { Boundary, GuardModel } from "./boundary.ts";
import { STREAM_SILENCE_S, streamLimits } from "./limits.ts";
import { type Constraint, project } from "./projection.ts";
import { Reference } from "./reference.ts";
import { Workspace } from "./workspace.ts";

/** How far a link keeps from what is fixed, in metres, unless the envelope says. */
const DEFAULT_MARGIN_M = 0.003;
/** A small error decays with this time constant. */
const TRACKING_S = 0.03;
/** Planned braking leaves the rest of the acceleration for the ticks' coarseness. */
const BRAKING_SHARE = 0.85;
/** If the targets stop dead, a joint passes the last of them by no more than this much time at their speed. */
const MAX_OVERSHOOT_S = 0.035;
/** A jaw may trail its goal by this much time at its speed, before it counts as squeezing. */
const JAW_LAG_S = 0.15;
const MAX_ATTEMPTS = 4;
/** Sliding along a curved boundary eats into the gap. Past this much, the arm backs off at this speed, in rad/s. */
const MAX_CREEP_M = 1e-4;
const RETREAT_SPEED = 0.01;
const TICKS_PER_TIGHTENING = 5;
/** A joint is at its target within this, and a smaller cut to its speed is not reported. In radians, and rad/s. */
const NEGLIGIBLE = { position: 1e-6, range: 2e-3, speed: 1e-3 };

export interface StreamJoint extends JointLimits {
  name: string;
  isJaw?: boolean;
  /** For a jaw: how far its goal may be from where it is held up. */
  squeeze?: number;
}

export interface StreamRequest {
  joints: Record<string, number>;
  /** A share of top speed. Default: as fast as allowed. */
  speed?: number;
}

export interface StreamReading {
  /** As measured. */
  joints: Record<string, number>;
  /** As they were last sent to the servos. A limp joint has none. */
  goals: Record<string, number>;
  /** Why the arm is held short of its targets, if it is. */
  limited?: string;
}

export interface StreamObservation extends StreamReading {
  /** When it was measured: in seconds, on the monotonic clock. */
  time: number;
}

/**
 * Follows the newest targets within speed and acceleration, and guards every tick. The arm takes a step only if the
 * straight line on which it would then brake is clear to its end. Otherwise it brakes on the last line that was.
 */
export class StreamTracker {
  readonly joints: readonly StreamJoint[];
  /** The goals, and their speeds. */
  readonly positions: Joints;
  readonly velocities: Joints;
  /** Why the arm was held short of its targets in the last tick. */
  limited?: string;
  readonly #envelope: Envelope;
  readonly #allowed: JointLimits[];
  readonly #workspace?: Workspace;
  /** The longest that braking can take. */
  readonly #maxBrakingS: number;
  /** For each joint that has been given a target since the arm last fell silent. */
  #references: (Reference | undefined)[] = [];
  #maxSpeeds: number[] = [];
  #heardAt = -Infinity;
  /** The end of the last line that was found clear. */
  #safeStop: Joints;
  readonly #measured: { positions: Joints; speeds: Joints };
  #wasBlocked = false;
  #ticks = 0;

  /** The arm is at rest at `start`. With no `model`, only the joints' limits are kept. */
  constructor(joints: readonly StreamJoint[], envelope: Envelope, start: Joints, model?: GuardModel) {
    this.joints = joints;
    this.positions = start.slice();
    this.velocities = new Float64Array(start.length);
    this.#envelope = envelope;
    this.#allowed = joints.map((joint) => streamLimits(joint, this.#share()));
    this.#maxBrakingS = Math.max(...this.#allowed.map(({ maxSpeed, maxAcceleration }) => maxSpeed / maxAcceleration));
    this.#safeStop = start.slice();
    this.#measured = { positions: start.slice(), speeds: new Float64Array(start.length) };
    this.#workspace = model && new Workspace(model, start, envelope.margin ?? DEFAULT_MARGIN_M, envelope.box);
  }

  /** Whether it has no target, and has stopped. */
  get isHolding(): boolean {
    return !this.#references.length && this.velocities.every((speed) => speed === 0);
  }

  /** Each joint's limits in this stream. */
  get limits(): readonly JointLimits[] {
    return this.#allowed;
  }

  hasTarget(joint: number): boolean {
    return this.#references[joint] !== undefined;
  }

  /** It changes nothing if it throws. `time` is in seconds, on the clock that `step` is given. */
  setTargets({ joints, speed }: StreamRequest, time: number): void {
    const share = this.#share(speed);
    const targets = checkedTargets(this.joints, joints);
    this.#maxSpeeds = this.joints.map((joint) => streamLimits(joint, share).maxSpeed);
    this.#heardAt = time;
    for (const [joint, target] of targets) {
      this.#references[joint] ??= new Reference(this.positions[joint]);
      this.#references[joint].setTarget(target, time);
    }
    this.limited ??= this.#rangeReason();
  }

  /** Forgets the targets, so that the arm brakes and holds. */
  release(): void {
    this.#references = [];
  }

  /** Moves the goals on by one tick, which ends at `time`. */
  step(time: number, periodS: number, measured: Joints): void {
    const { positions, velocities } = this;
    if (time - this.#heardAt > STREAM_SILENCE_S) this.release();
    this.#observe(measured, periodS);
    this.limited = undefined;
    const next = this.#references.length ? this.#guarded(this.#wanted(time, periodS), periodS) : undefined;
    this.#wasBlocked = this.limited !== undefined;
    this.limited ??= this.#rangeReason();
    const kept = Math.max(0, 1 - periodS / this.#brakingS(velocities));
    for (let joint = 0; joint < positions.length; joint++) {
      velocities[joint] = next ? next[joint] : kept * velocities[joint];
      positions[joint] += periodS * velocities[joint];
    }
    if (!next) this.#safeStop = this.#stopAfter(velocities, 0);
    if (++this.#ticks % TICKS_PER_TIGHTENING === 0) this.#workspace?.tighten(positions);
  }

  #share(speed?: number): number {
    const { maxSpeed, speedCap = 1 } = this.#envelope;
    return Math.min(checkSpeed(maxSpeed, speed), speedCap);
  }

  #observe(measured: Joints, periodS: number): void {
    const { positions, speeds } = this.#measured;
    for (let joint = 0; joint < positions.length; joint++)
      speeds[joint] += ((measured[joint] - positions[joint]) / periodS - speeds[joint]) / 2;
    positions.set(measured);
  }

  /** The speeds that would follow the targets best, if nothing were in the way. */
  #wanted(time: number, periodS: number): Joints {
    const timeConstantS = Math.max(TRACKING_S, periodS);
    const errors = this.positions.map((position, joint) => {
      const [reference, { lower, upper }] = [this.#references[joint], this.#allowed[joint]];
      reference?.evaluate(time - periodS, this.#maxSpeeds[joint]);
      const error =
        clamp(reference?.position ?? position, Math.min(lower, position), Math.max(upper, position)) - position;
      return Math.abs(error) < NEGLIGIBLE.position ? 0 : error;
    });
    const rates = errors.map((error, joint) => {
      const braking = BRAKING_SHARE * this.#allowed[joint].maxAcceleration;
      return error ? approachSpeed(error, timeConstantS, braking) / error : 1 / timeConstantS;
    });
    const speeds = this.#together(rates).map(
      (rate, joint) => (this.#references[joint]?.speed ?? 0) + rate * errors[joint],
    );
    const shares = this.#together(speeds.map((speed, joint) => Math.min(1, this.#maxSpeeds[joint] / Math.abs(speed))));
    return speeds.map((speed, joint) => {
      const reference = this.#references[joint];
      return reference ? this.#bounded(joint, shares[joint] * speed, reference, periodS) : 0;
    });
  }

  /**
   * Gives all of the arm's joints the least of their factors, so that they head for their targets on a straight line.
   * Against an obstacle each keeps its own, and goes as far as it can.
   */
  #together(factors: Joints): Joints {
    if (this.#wasBlocked) return factors;
    const least = Math.min(...factors.filter((_, joint) => !this.joints[joint].isJaw));
    return factors.map((factor, joint) => (this.joints[joint].isJaw ? factor : least));
  }

  /** A joint's speed, cut so that it keeps its limits, and does not run far past its target or crush a load. */
  #bounded(joint: number, wanted: number, reference: Reference, periodS: number): number {
    const [position, maxSpeed] = [this.positions[joint], this.#maxSpeeds[joint]];
    const { lower, upper, maxAcceleration } = this.#allowed[joint];
    const towards = (goal: number, timeConstantS: number): number =>
      approachSpeed(goal - position, timeConstantS, BRAKING_SHARE * maxAcceleration);
    let speed = wanted;
    if (reference.speed * speed > 0) {
      const furthest = reference.target + reference.speed * MAX_OVERSHOOT_S;
      const room = Math.max(0, Math.sign(speed) * (furthest - position));
      speed = Math.sign(speed) * Math.min(Math.abs(speed), Math.sqrt(2 * maxAcceleration * room));
    }
    const { squeeze } = this.joints[joint];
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

  /** The speeds nearest to `wanted` from which the arm can still brake, or undefined if none are found. */
  #guarded(wanted: Joints, periodS: number): Joints | undefined {
    const { positions, velocities } = this;
    const reachable = (speed: number, joint: number): number => {
      const change = periodS * this.#allowed[joint].maxAcceleration;
      return clamp(speed, velocities[joint] - change, velocities[joint] + change);
    };
    const free = wanted.map(reachable);
    let [next, stop]: Joints[] = [free, this.#stopAfter(free, periodS)];
    const workspace = this.#workspace;
    const boundaries: Boundary[] = [];
    for (let attempts = 0; ; attempts++) {
      let found = workspace?.boundariesNear(stop, this.#safeStop, boundaries) ?? [];
      if (!found.length) {
        if (!this.#isInRange(stop)) return undefined;
        if (!workspace || workspace.isClear(positions, stop)) break;
        found = workspace.lastBoundaries(positions, stop, this.#safeStop);
        this.limited = (found[0] ?? boundaries[0])?.reason ?? "The tool would leave the box that is allowed.";
      }
      if (attempts === MAX_ATTEMPTS || !found.length) {
        this.limited ??= found[0].reason;
        return undefined;
      }
      boundaries.push(...found);
      // A joint is slowed or held. It is sent away from its target only to win back a fraction of a millimetre.
      const retreat = boundaries.some(({ spare }) => spare < -MAX_CREEP_M) ? RETREAT_SPEED : 0;
      const [lower, upper] = [-1, 1].map((side) =>
        wanted.map((speed, joint) =>
          reachable(
            side *
              Math.max(side * speed, this.#mayRetreat(joint, side) ? Math.min(retreat, this.#maxSpeeds[joint]) : 0),
            joint,
          ),
        ),
      );
      const horizonS = periodS + this.#brakingS(next) / 2;
      const constraints = boundaries.map((boundary) => constraintOf(boundary, positions, horizonS));
      next = project(wanted, lower, upper, constraints);
      stop = this.#stopAfter(next, periodS);
      const isCut = next.some((speed, joint) => Math.abs(speed - free[joint]) > NEGLIGIBLE.speed);
      if (isCut) this.limited = tightest(boundaries, constraints, free).reason;
    }
    this.#safeStop = stop;
    return next;
  }

  #mayRetreat(joint: number, side: number): boolean {
    const { lower, upper, isJaw } = this.joints[joint];
    const room = side * ((side > 0 ? upper : lower) - this.positions[joint]);
    return this.hasTarget(joint) && !isJaw && room > RETREAT_SPEED * this.#maxBrakingS;
  }

  /** How long all the joints take to stop together. */
  #brakingS(speeds: Joints): number {
    let longest = 0;
    for (let joint = 0; joint < speeds.length; joint++)
      longest = Math.max(longest, Math.abs(speeds[joint]) / this.#allowed[joint].maxAcceleration);
    return longest;
  }

  /** Where the arm stops if it has these speeds for one more tick, and then brakes. */
  #stopAfter(speeds: Joints, periodS: number): Joints {
    const horizonS = periodS + this.#brakingS(speeds) / 2;
    return this.positions.map((position, joint) => position + horizonS * speeds[joint]);
  }

  /** A joint that is outside its range may stay there or come back. */
  #isInRange(stop: Joints): boolean {
    return stop.every((end, joint) => {
      const [{ lower, upper }, position] = [this.#allowed[joint], this.positions[joint]];
      return end >= Math.min(lower, position) && end <= Math.max(upper, position);
    });
  }

  #rangeReason(): string | undefined {
    for (const [joint, reference] of this.#references.entries()) {
      const { name, lower, upper } = this.joints[joint];
      if (reference && (reference.target < lower - NEGLIGIBLE.range || reference.target > upper + NEGLIGIBLE.range))
        return `${name} may go only from ${+lower.toFixed(4)} to ${+upper.toFixed(4)}.`;
    }
    return undefined;
  }
}

/** Each target with its joint's index. It throws for a name that is not a joint's, or a value that is not a number. */
export function checkedTargets(
  joints: readonly { name: string }[],
  targets: Record<string, number>,
): [number, number][] {
  return Object.entries(targets).map(([name, target]) => {
    const joint = joints.findIndex((one) => one.name === name);
    if (joint < 0)
      throw unknownName(
        "joint",
        name,
        joints.map((one) => one.name),
      );
    if (!Number.isFinite(target)) throw new ArmatureError("invalid_argument", `The target of ${name} is not a number.`);
    return [joint, target];
  });
}

/** The speed that closes a gap: in proportion to a small one, and no faster than can be braked from for a large one. */
function approachSpeed(gap: number, timeConstantS: number, braking: number): number {
  const knee = braking * timeConstantS;
  if (Math.abs(gap) <= knee * timeConstantS) return gap / timeConstantS;
  return Math.sign(gap) * Math.sqrt(2 * braking * Math.abs(gap) - knee * knee);
}

/** On the speeds: the point at which the arm would stop stays behind the boundary, or comes no further in. */
function constraintOf({ at, spare, gradient }: Boundary, positions: Joints, horizonS: number): Constraint {
  const allowed = spare < -MAX_CREEP_M ? -MAX_CREEP_M / 4 : Math.max(0, spare);
  return { gradient, least: (jointDot(gradient, at) - jointDot(gradient, positions) - allowed) / horizonS };
}

function tightest(boundaries: Boundary[], constraints: Constraint[], speeds: Joints): Boundary {
  const shortfalls = constraints.map(({ gradient, least }) => least - jointDot(gradient, speeds));
  return boundaries[shortfalls.indexOf(Math.max(...shortfalls))];
}
