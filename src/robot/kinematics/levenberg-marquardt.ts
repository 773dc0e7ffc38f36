import type { Quat } from "../geometry/rotation.ts";
import type { Vec3 } from "../geometry/vector.ts";
import { clamp } from "../geometry/vector.ts";
import { type JointLimits, type Joints, jointDistance } from "../joint-space.ts";
import { type StepProblem, solvePoseStep, solvePositionStep } from "./damped-least-squares.ts";
import { type Chain, multiplyInPlace, rotateInto } from "./forward-kinematics.ts";

/** Where a frame should be, in the world. Quaternion and directions have unit length. */
export interface Goal {
  position: Vec3;
  quat?: Quat;
  /** `axis`, in the frame, ends up along `along`, in the world. */
  aim?: { axis: Vec3; along: Vec3 };
}

/** How many of a pose's six freedoms a goal fixes. */
export function constraintsOf({ quat, aim }: Goal): number {
  return quat ? 6 : aim ? 5 : 3;
}

interface Descent {
  /** λ, as a share of the squared error. */
  damping: number;
  /** The share of the way back to the reference joints that each step takes, where the goal leaves it free to. */
  pull: number;
  /** It is in a local minimum after this many steps running that gain too little. */
  maxStalls: number;
}

const CAREFUL: Descent = { damping: 0.5, pull: 0, maxStalls: 3 };
const QUICK: Descent = { damping: 0.1, pull: 0.3, maxStalls: 2 };
/** The least share of its squared error that a step must gain. */
const MIN_GAIN_SHARE = { careful: 0.02, quick: 0.1 };
const CONVERGED_M = 1e-7;
/** A quick descent ends at an error that counts for this angle. */
const COARSE_RAD = 0.1;
/** A descent that comes this near to a solution ends at it. */
const SAME_BASIN_RAD = 0.5;
const MAX_STEPS = 100;
/** A longer step leaves the region where the Jacobian holds. */
const MAX_STEP_RAD = 1;

// Scratch space for all solvers. Allocating it each time would take a tenth of a solve.
const residual = new Float64Array(6);
const work = new Float64Array(6);
const rotationError = new Float64Array(4);
const damping = new Float64Array(2);

/**
 * Levenberg-Marquardt descent on a frame's error, within joint limits:
 * step = pull + Jᵀ (J Jᵀ + λI)⁻¹ (error − J pull), where λ shrinks with the error, so that it is steady far away
 * and converges quadratically close by.
 */
export class LevenbergMarquardt {
  /** In metres and radians, at the joints last measured. */
  positionError = 0;
  angleError = 0;
  /** Both, as one length. */
  error = 0;
  readonly #chain: Chain;
  readonly #lower: Float64Array;
  readonly #upper: Float64Array;
  readonly #goal: Goal;
  readonly #rows: number;
  /** Metres of error that one radian counts for. */
  readonly #metresPerRadian: number;
  readonly #problem: StepProblem;

  constructor(chain: Chain, limits: readonly JointLimits[], goal: Goal) {
    this.#chain = chain;
    this.#lower = new Float64Array(limits.length);
    this.#upper = new Float64Array(limits.length);
    for (let joint = 0; joint < limits.length; joint++) {
      this.#lower[joint] = limits[joint].lower;
      this.#upper[joint] = limits[joint].upper;
    }
    this.#goal = goal;
    this.#rows = goal.quat || goal.aim ? 6 : 3;
    this.#metresPerRadian = Math.max(0.02, chain.span / 6);
    const [pull, step] = [new Float64Array(limits.length), new Float64Array(limits.length)];
    this.#problem = { jacobian: chain.jacobian, residual, damping, pull, step };
  }

  /**
   * Moves `joints` to within `enough` metres of the goal, or to a local minimum of the error.
   * A smaller `minGain` makes it try for longer.
   */
  minimize(joints: Joints, enough = CONVERGED_M, minGain = MIN_GAIN_SHARE.careful): void {
    this.#descend(joints, CAREFUL, enough, minGain);
  }

  /**
   * Moves `joints` close to the goal in a few bold steps, and says whether it got there. It gives up once they are
   * farther from the chain's reference joints than the solution `known`, or are about to find that one again.
   */
  approach(joints: Joints, known?: Joints): boolean {
    return this.#descend(joints, QUICK, COARSE_RAD * this.#metresPerRadian, MIN_GAIN_SHARE.quick, known);
  }

  /** Slides `joints` towards `preferred` along the motions that leave the frame about where it is. */
  moveInNullSpace(joints: Joints, preferred: Joints): void {
    for (let round = 0; round < 8; round++) {
      this.#measure(joints);
      for (let joint = 0; joint < joints.length; joint++)
        this.#problem.pull[joint] = 0.5 * (preferred[joint] - joints[joint]);
      if (this.#advance(joints, this.error * this.error + 1e-8) < 0.005) break;
    }
  }

  #descend(joints: Joints, descent: Descent, enough: number, minGain: number, known?: Joints): boolean {
    const { reference } = this.#chain;
    const { pull } = this.#problem;
    const pullShare = joints.length > constraintsOf(this.#goal) ? descent.pull : 0;
    const maxDistance = known ? jointDistance(known, reference) : 0;
    let best = Number.POSITIVE_INFINITY;
    let stalls = 0;
    for (let step = 0; ; step++) {
      this.#measure(joints);
      if (this.error < enough) return true;
      const squared = this.error * this.error;
      stalls = squared > best * (1 - minGain) ? stalls + 1 : 0;
      best = Math.min(best, squared);
      if (stalls === descent.maxStalls || step === MAX_STEPS) return false;
      for (let joint = 0; joint < joints.length; joint++) pull[joint] = pullShare * (reference[joint] - joints[joint]);
      this.#advance(joints, descent.damping * squared + 1e-10);
      if (known && (jointDistance(joints, reference) > maxDistance || jointDistance(joints, known) < SAME_BASIN_RAD))
        return false;
    }
  }

  #measure(joints: Joints): void {
    const chain = this.#chain;
    chain.evaluate(joints);
    for (let k = 0; k < 3; k++) residual[k] = this.#goal.position[k] - chain.position[k];
    this.positionError = norm(residual, 0);
    this.error = this.positionError;
    if (this.#rows === 3) return;
    if (this.#goal.quat) this.#measureRotation(this.#goal.quat);
    else if (this.#goal.aim) this.#measureAim(this.#goal.aim);
    const weight = this.#metresPerRadian;
    this.error = Math.sqrt(this.positionError ** 2 + (weight * this.angleError) ** 2);
  }

  #measureRotation(wanted: Quat): void {
    const { quat } = this.#chain;
    for (let k = 0; k < 4; k++) rotationError[k] = wanted[k];
    multiplyInPlace(rotationError, quat[0], -quat[1], -quat[2], -quat[3]);
    const cosine = rotationError[0];
    // Huygens' φ ≈ 3 sin φ / (2 + cos φ), for half the angle, is within 0.01% up to 40°, and faster than `Math.atan2`.
    const toAngle = 6 / (2 + Math.abs(cosine));
    for (let k = 0; k < 3; k++) residual[3 + k] = (cosine < 0 ? -toAngle : toAngle) * rotationError[1 + k];
    this.angleError = norm(residual, 3);
  }

  #measureAim({ axis: inFrame, along }: Required<Goal>["aim"]): void {
    const { quat, jacobian } = this.#chain;
    const axis = work;
    for (let k = 0; k < 3; k++) axis[k] = inFrame[k];
    rotateInto(axis, 0, quat, axis, 0);
    residual[3] = axis[1] * along[2] - axis[2] * along[1];
    residual[4] = axis[2] * along[0] - axis[0] * along[2];
    residual[5] = axis[0] * along[1] - axis[1] * along[0];
    const sine = norm(residual, 3);
    this.angleError = Math.atan2(sine, axis[0] * along[0] + axis[1] * along[1] + axis[2] * along[2]);
    for (let k = 3; k < 6; k++) residual[k] *= this.angleError / (sine || 1);
    // Spin about the axis is free, so it is no part of the Jacobian.
    for (let at = 3; at < jacobian.length; at += 6) {
      const spin = jacobian[at] * axis[0] + jacobian[at + 1] * axis[1] + jacobian[at + 2] * axis[2];
      for (let k = 0; k < 3; k++) jacobian[at + k] -= spin * axis[k];
    }
  }

  /** Takes one step, and returns the most that any joint moved. */
  #advance(joints: Joints, lambda: number): number {
    const { step } = this.#problem;
    damping[0] = lambda;
    // Damping the rows of rotation more is the same as scaling them into metres.
    damping[1] = lambda / this.#metresPerRadian ** 2;
    do this.#rows === 3 ? solvePositionStep(this.#problem) : solvePoseStep(this.#problem);
    while (this.#freezeBlocked(joints));
    let longest = 0;
    for (let joint = 0; joint < joints.length; joint++) longest = Math.max(longest, Math.abs(step[joint]));
    const share = Math.min(1, MAX_STEP_RAD / longest);
    const lower = this.#lower;
    const upper = this.#upper;
    for (let joint = 0; joint < joints.length; joint++)
      joints[joint] = clamp(joints[joint] + share * step[joint], lower[joint], upper[joint]);
    return longest;
  }

  /** Takes out of the problem each joint that the step would push through a limit, so the others make up for it. */
  #freezeBlocked(joints: Joints): boolean {
    const { jacobian, pull, step } = this.#problem;
    const lower = this.#lower;
    const upper = this.#upper;
    let froze = false;
    for (let joint = 0; joint < joints.length; joint++) {
      // The limit is tested first: a step's sign is a branch that the processor cannot predict.
      const isBlocked =
        (joints[joint] <= lower[joint] && step[joint] < 0) || (joints[joint] >= upper[joint] && step[joint] > 0);
      if (!isBlocked) continue;
      for (let k = 0; k < 6; k++) jacobian[6 * joint + k] = 0;
      pull[joint] = 0;
      froze = true;
    }
    return froze;
  }
}

function norm(values: Float64Array, at: number): number {
  return Math.sqrt(values[at] * values[at] + values[at + 1] * values[at + 1] + values[at + 2] * values[at + 2]);
}
