import { clamp } from "../geometry/vector.ts";
import { type Joints, jointDot } from "../joint-space.ts";
import type { Boundary } from "./boundary.ts";
import { maxBrakingS } from "./limits.ts";
import type { StreamJoint } from "./messages.ts";
import { type Constraint, project } from "./projection.ts";
import type { Workspace } from "./workspace.ts";

const MAX_ATTEMPTS = 4;
/** Sliding along a curved boundary eats into the gap. Past this much, the arm backs off at this speed, in rad/s. */
const MAX_CREEP_M = 1e-4;
const RETREAT_SPEED = 0.01;
/** A smaller cut to a joint's speed is not reported, in rad/s. */
const NEGLIGIBLE_SPEED = 1e-3;
const TICKS_PER_TIGHTENING = 5;

/**
 * Moves an arm's goals. It takes a step only if the straight line on which the arm would then brake is clear to its
 * end. Otherwise it brakes on the last line that was.
 */
export class BrakingGuard {
  readonly positions: Joints;
  readonly velocities: Joints;
  /** What was in the way in the last tick. */
  blockedBy?: string;
  readonly #joints: readonly StreamJoint[];
  readonly #workspace?: Workspace;
  /** The end of the last line that was found clear. */
  #safeStop: Joints;
  #ticks = 0;

  /** `joints` have the stream's limits. With no `workspace`, only those are kept. */
  constructor(joints: readonly StreamJoint[], start: Joints, workspace?: Workspace) {
    this.positions = start.slice();
    this.velocities = new Float64Array(start.length);
    this.#joints = joints;
    this.#workspace = workspace;
    this.#safeStop = start.slice();
  }

  /** One tick, as near to the `wanted` speeds as is safe. With none, it brakes. */
  advance(wanted: Joints | undefined, periodS: number, maxSpeedOf: (joint: number) => number): void {
    const { positions, velocities } = this;
    this.blockedBy = undefined;
    const next = wanted && this.#safeSpeeds(wanted, periodS, maxSpeedOf);
    const kept = Math.max(0, 1 - periodS / this.#brakingS(velocities));
    for (let joint = 0; joint < positions.length; joint++) {
      velocities[joint] = next ? next[joint] : kept * velocities[joint];
      positions[joint] += periodS * velocities[joint];
    }
    this.#safeStop = this.#stopAfter(velocities, 0);
    if (++this.#ticks % TICKS_PER_TIGHTENING === 0) this.#workspace?.tighten(positions);
  }

  /** The speeds nearest to `wanted` from which the arm can still brake, or undefined if none are found. */
  #safeSpeeds(wanted: Joints, periodS: number, maxSpeedOf: (joint: number) => number): Joints | undefined {
    const { positions, velocities } = this;
    const workspace = this.#workspace;
    const reachable = (speed: number, joint: number): number => {
      const change = periodS * this.#joints[joint].maxAcceleration;
      return clamp(speed, velocities[joint] - change, velocities[joint] + change);
    };
    const free: Joints = wanted.map(reachable);
    const boundaries: Boundary[] = [];
    for (let attempts = 0, next = free; ; attempts++) {
      const stop = this.#stopAfter(next, periodS);
      let found = workspace?.boundariesNear(stop, this.#safeStop, boundaries) ?? [];
      if (!found.length) {
        if (!this.#isInRange(stop)) return undefined;
        if (!workspace || workspace.isClear(positions, stop)) return next;
        found = workspace.lastBoundaries(positions, stop, this.#safeStop);
        this.blockedBy = (found[0] ?? boundaries[0])?.reason ?? "The tool would leave the box that is allowed.";
      }
      if (attempts === MAX_ATTEMPTS || !found.length) {
        this.blockedBy ??= found[0].reason;
        return undefined;
      }
      boundaries.push(...found);
      // A joint is slowed or held. It is sent away from its target only to win back a fraction of a millimetre.
      const retreat = boundaries.some(({ spare }) => spare < -MAX_CREEP_M) ? RETREAT_SPEED : 0;
      const [lower, upper] = [-1, 1].map((side) =>
        wanted.map((speed, joint) => {
          const away = this.#mayRetreat(joint, side) ? Math.min(retreat, maxSpeedOf(joint)) : 0;
          return reachable(side * Math.max(side * speed, away), joint);
        }),
      );
      const horizonS = periodS + this.#brakingS(next) / 2;
      const constraints = boundaries.map((boundary) => constraintOf(boundary, positions, horizonS));
      next = project(wanted, lower, upper, constraints);
      const isCut = next.some((speed, joint) => Math.abs(speed - free[joint]) > NEGLIGIBLE_SPEED);
      if (isCut) this.blockedBy = tightest(boundaries, constraints, free).reason;
    }
  }

  #mayRetreat(joint: number, side: number): boolean {
    const { lower, upper, isJaw } = this.#joints[joint];
    const room = side * ((side > 0 ? upper : lower) - this.positions[joint]);
    return !isJaw && room > RETREAT_SPEED * maxBrakingS(this.#joints);
  }

  /** How long all the joints take to stop together. */
  #brakingS(speeds: Joints): number {
    let longest = 0;
    for (let joint = 0; joint < speeds.length; joint++)
      longest = Math.max(longest, Math.abs(speeds[joint]) / this.#joints[joint].maxAcceleration);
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
      const [{ lower, upper }, position] = [this.#joints[joint], this.positions[joint]];
      return end >= Math.min(lower, position) && end <= Math.max(upper, position);
    });
  }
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
