import { between, type Random } from "./random.ts";

/** One value a joint: radians, or metres for one that slides. */
export type Joints = Float64Array;

export interface JointLimits {
  /** Infinite for a joint that turns without end. */
  lower: number;
  upper: number;
  maxSpeed: number;
  maxAcceleration: number;
  /** For streamed targets at full speed, if they differ. */
  stream?: { maxSpeed: number; maxAcceleration: number };
}

export function jointDistance(a: Joints, b: Joints): number {
  let sum = 0;
  for (let joint = 0; joint < a.length; joint++) sum += (a[joint] - b[joint]) ** 2;
  return Math.sqrt(sum);
}

export function pathLength(path: readonly Joints[]): number {
  let sum = 0;
  for (let at = 1; at < path.length; at++) sum += jointDistance(path[at - 1], path[at]);
  return sum;
}

/** For a few joints, this is several times as fast as `slice`. */
export function copyOf(joints: Joints): Joints {
  const copy = new Float64Array(joints.length);
  for (let joint = 0; joint < joints.length; joint++) copy[joint] = joints[joint];
  return copy;
}

export function withinLimits(limits: readonly JointLimits[], joints: Joints): Joints {
  return clampInPlace(limits, copyOf(joints));
}

export function clampInPlace(limits: readonly JointLimits[], joints: Joints): Joints {
  for (let joint = 0; joint < joints.length; joint++) {
    const { lower, upper } = limits[joint];
    if (joints[joint] < lower) joints[joint] = lower;
    if (joints[joint] > upper) joints[joint] = upper;
  }
  return joints;
}

export function jointDot(a: Joints, b: Joints): number {
  let sum = 0;
  for (let joint = 0; joint < a.length; joint++) sum += a[joint] * b[joint];
  return sum;
}

export function addScaledTo(joints: Joints, step: Joints, factor: number): void {
  for (let joint = 0; joint < joints.length; joint++) joints[joint] += factor * step[joint];
}

export function interpolate(a: Joints, b: Joints, share: number): Joints {
  const mixed = new Float64Array(a.length);
  for (let joint = 0; joint < a.length; joint++) mixed[joint] = a[joint] + (b[joint] - a[joint]) * share;
  return mixed;
}

/** Within the limits. A range of more than a turn is cut to the one turn nearest to `near`: the rest repeats it. */
export function randomJoints(limits: readonly JointLimits[], near: Joints, random: Random): Joints {
  const joints = new Float64Array(limits.length);
  for (let joint = 0; joint < limits.length; joint++) {
    const { lower, upper } = limits[joint];
    const from = Math.max(lower, Math.min(near[joint] - Math.PI, upper - 2 * Math.PI));
    joints[joint] = between(random, from, Math.min(upper, from + 2 * Math.PI));
  }
  return joints;
}
