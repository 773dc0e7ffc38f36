import type { Quat } from "../geometry/rotation.ts";
import type { Vec3 } from "../geometry/vector.ts";
import { clamp } from "../geometry/vector.ts";
import type { JointLimits, Joints } from "../joint-space.ts";
import { type Chain, multiplyInPlace, rotateInto } from "./forward-kinematics.ts";

/** Where a frame should be, in the world. Quaternion and directions have unit length. */
export interface Goal {
  position: Vec3;
  quat?: Quat;
  /** `axis`, in the frame, ends up along `along`, in the world. */
  aim?: { axis: Vec3; along: Vec3 };
}

const CONVERGED_M = 1e-7;
const MAX_STEPS = 100;
/** A descent that gains less than this share of its squared error three steps running is in a local minimum. */
const MIN_GAIN_SHARE = 0.02;
/** A longer step leaves the region where the Jacobian holds. */
const MAX_STEP_RAD = 1;

// Scratch space for all solvers. Allocating it each time would take a tenth of a solve.
const residual = new Float64Array(6);
const work = new Float64Array(6);
const rotationError = new Float64Array(4);
const normal = new Float64Array(36);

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
  readonly #limits: readonly JointLimits[];
  readonly #goal: Goal;
  readonly #rows: number;
  /** Metres of error that one radian counts for. */
  readonly #metresPerRadian: number;
  readonly #step: Float64Array;
  readonly #pull: Float64Array;

  constructor(chain: Chain, limits: readonly JointLimits[], goal: Goal) {
    this.#chain = chain;
    this.#limits = limits;
    this.#goal = goal;
    this.#rows = goal.quat || goal.aim ? 6 : 3;
    this.#metresPerRadian = Math.max(0.02, chain.span / 6);
    this.#step = new Float64Array(limits.length);
    this.#pull = new Float64Array(limits.length);
  }

  /**
   * Moves `joints` to within `enough` metres of the goal, or to a local minimum of the error.
   * A smaller `minGain` makes it try for longer.
   */
  minimize(joints: Joints, enough = CONVERGED_M, minGain = MIN_GAIN_SHARE): void {
    let best = Number.POSITIVE_INFINITY;
    let stalls = 0;
    for (let joint = 0; joint < joints.length; joint++) this.#pull[joint] = 0;
    for (let step = 0; ; step++) {
      this.#measure(joints);
      const squared = this.error * this.error;
      stalls = squared > best * (1 - minGain) ? stalls + 1 : 0;
      best = Math.min(best, squared);
      if (this.error < enough || stalls === 3 || step === MAX_STEPS) return;
      this.#advance(joints, 0.5 * squared + 1e-10);
    }
  }

  /** Slides `joints` towards `preferred` along the motions that leave the frame about where it is. */
  moveInNullSpace(joints: Joints, preferred: Joints): void {
    for (let round = 0; round < 8; round++) {
      this.#measure(joints);
      for (let joint = 0; joint < joints.length; joint++) this.#pull[joint] = 0.5 * (preferred[joint] - joints[joint]);
      if (this.#advance(joints, this.error * this.error + 1e-8) < 0.005) break;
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
    const toLength = (weight * this.angleError) / (norm(residual, 3) || 1);
    for (let k = 3; k < 6; k++) {
      residual[k] *= toLength;
      for (let at = k; at < chain.jacobian.length; at += 6) chain.jacobian[at] *= weight;
    }
    this.error = Math.sqrt(this.positionError ** 2 + (weight * this.angleError) ** 2);
  }

  /** Leaves the angle in `angleError`, and the axis, at any length, in the residual. */
  #measureRotation(wanted: Quat): void {
    const { quat } = this.#chain;
    for (let k = 0; k < 4; k++) rotationError[k] = wanted[k];
    multiplyInPlace(rotationError, quat[0], -quat[1], -quat[2], -quat[3]);
    for (let k = 0; k < 3; k++) residual[3 + k] = rotationError[0] < 0 ? -rotationError[1 + k] : rotationError[1 + k];
    this.angleError = 2 * Math.atan2(norm(rotationError, 1), Math.abs(rotationError[0]));
  }

  #measureAim({ axis: inFrame, along }: Required<Goal>["aim"]): void {
    const { quat, jacobian } = this.#chain;
    const axis = work;
    axis.set(inFrame);
    rotateInto(axis, 0, quat, axis, 0);
    residual[3] = axis[1] * along[2] - axis[2] * along[1];
    residual[4] = axis[2] * along[0] - axis[0] * along[2];
    residual[5] = axis[0] * along[1] - axis[1] * along[0];
    this.angleError = Math.atan2(norm(residual, 3), axis[0] * along[0] + axis[1] * along[1] + axis[2] * along[2]);
    // Spin about the axis is free, so it is no part of the Jacobian.
    for (let at = 3; at < jacobian.length; at += 6) {
      const spin = jacobian[at] * axis[0] + jacobian[at + 1] * axis[1] + jacobian[at + 2] * axis[2];
      for (let k = 0; k < 3; k++) jacobian[at + k] -= spin * axis[k];
    }
  }

  /** Takes one step, and returns the most that any joint moved. */
  #advance(joints: Joints, damping: number): number {
    const step = this.#step;
    do this.#rows === 3 ? this.#solvePositionStep(damping) : this.#solveStep(damping);
    while (this.#freezeBlocked(joints));
    let longest = 0;
    for (let joint = 0; joint < joints.length; joint++) longest = Math.max(longest, Math.abs(step[joint]));
    const share = Math.min(1, MAX_STEP_RAD / longest);
    for (let joint = 0; joint < joints.length; joint++) {
      const { lower, upper } = this.#limits[joint];
      joints[joint] = clamp(joints[joint] + share * step[joint], lower, upper);
    }
    return longest;
  }

  /** Takes out of the problem each joint that the step would push through a limit, so the others make up for it. */
  #freezeBlocked(joints: Joints): boolean {
    let froze = false;
    for (let joint = 0; joint < joints.length; joint++) {
      const { lower, upper } = this.#limits[joint];
      const step = this.#step[joint];
      if (!((step < 0 && joints[joint] <= lower) || (step > 0 && joints[joint] >= upper))) continue;
      for (let k = 0; k < 6; k++) this.#chain.jacobian[6 * joint + k] = 0;
      this.#pull[joint] = 0;
      froze = true;
    }
    return froze;
  }

  /** `#solveStep` for three rows, whose inverse is short enough to write out. */
  #solvePositionStep(damping: number): void {
    const { jacobian } = this.#chain;
    const pull = this.#pull;
    let x = residual[0];
    let y = residual[1];
    let z = residual[2];
    let xx = damping;
    let yy = damping;
    let zz = damping;
    let xy = 0;
    let xz = 0;
    let yz = 0;
    for (let joint = 0; joint < pull.length; joint++) {
      const jx = jacobian[6 * joint];
      const jy = jacobian[6 * joint + 1];
      const jz = jacobian[6 * joint + 2];
      x -= jx * pull[joint];
      y -= jy * pull[joint];
      z -= jz * pull[joint];
      xx += jx * jx;
      yy += jy * jy;
      zz += jz * jz;
      xy += jx * jy;
      xz += jx * jz;
      yz += jy * jz;
    }
    // Elimination, which is stable without pivots for a positive definite matrix.
    const yByX = xy / xx;
    const zByX = xz / xx;
    yy -= yByX * xy;
    yz -= yByX * xz;
    y -= yByX * x;
    const zByY = yz / yy;
    z = (z - zByX * x - zByY * y) / (zz - zByX * xz - zByY * yz);
    y = y / yy - zByY * z;
    x = x / xx - yByX * y - zByX * z;
    const step = this.#step;
    for (let joint = 0; joint < pull.length; joint++)
      step[joint] = pull[joint] + jacobian[6 * joint] * x + jacobian[6 * joint + 1] * y + jacobian[6 * joint + 2] * z;
  }

  #solveStep(damping: number): void {
    const { jacobian } = this.#chain;
    const rows = this.#rows;
    const pull = this.#pull;
    const force = work;
    for (let row = 0; row < rows; row++) {
      let wanted = residual[row];
      for (let joint = 0; joint < pull.length; joint++) wanted -= jacobian[6 * joint + row] * pull[joint];
      force[row] = wanted;
      for (let column = 0; column <= row; column++) {
        let sum = column === row ? damping : 0;
        for (let at = 0; at < jacobian.length; at += 6) sum += jacobian[at + row] * jacobian[at + column];
        normal[6 * row + column] = sum;
      }
    }
    solveCholesky(normal, force, rows);
    for (let joint = 0; joint < pull.length; joint++) {
      let sum = pull[joint];
      for (let row = 0; row < rows; row++) sum += jacobian[6 * joint + row] * force[row];
      this.#step[joint] = sum;
    }
  }
}

function norm(values: Float64Array, at: number): number {
  return Math.sqrt(values[at] * values[at] + values[at + 1] * values[at + 1] + values[at + 2] * values[at + 2]);
}

/** Solves A x = b in place. `lower` holds A's lower triangle in rows of six. */
function solveCholesky(lower: Float64Array, b: Float64Array, size: number): void {
  for (let row = 0; row < size; row++) {
    for (let column = 0; column <= row; column++) {
      let sum = lower[6 * row + column];
      for (let k = 0; k < column; k++) sum -= lower[6 * row + k] * lower[6 * column + k];
      lower[6 * row + column] = column === row ? Math.sqrt(Math.max(sum, 1e-14)) : sum / lower[7 * column];
    }
    for (let k = 0; k < row; k++) b[row] -= lower[6 * row + k] * b[k];
    b[row] /= lower[7 * row];
  }
  for (let row = size - 1; row >= 0; row--) {
    for (let k = row + 1; k < size; k++) b[row] -= lower[6 * k + row] * b[k];
    b[row] /= lower[7 * row];
  }
}
