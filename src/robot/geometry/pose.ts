import { ArmatureError } from "../../core/errors.ts";
import type { Quat, Vec3 } from "../../core/shapes.ts";

export interface Pose {
  position: Vec3;
  quat: Quat;
}

export const ORIGIN: Vec3 = [0, 0, 0];
export const IDENTITY: Quat = [1, 0, 0, 0];
export const UP: Vec3 = [0, 0, 1];
export const DOWN: Vec3 = [0, 0, -1];

/** Row `index` of a flat n×3 array. */
export function vec3At(rows: ArrayLike<number>, index: number): Vec3 {
  return [rows[3 * index], rows[3 * index + 1], rows[3 * index + 2]];
}

/** Row `index` of a flat n×4 array. */
export function quatAt(rows: ArrayLike<number>, index: number): Quat {
  return [rows[4 * index], rows[4 * index + 1], rows[4 * index + 2], rows[4 * index + 3]];
}

export const add = (a: Vec3, b: Vec3): Vec3 => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
export const subtract = (a: Vec3, b: Vec3): Vec3 => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
export const scale = (a: Vec3, by: number): Vec3 => [a[0] * by, a[1] * by, a[2] * by];
export const dot = (a: Vec3, b: Vec3): number => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const length = (a: Vec3): number => Math.sqrt(dot(a, a));
export const distance = (a: Vec3, b: Vec3): number => length(subtract(a, b));
export const clamp = (value: number, low: number, high: number): number => Math.min(high, Math.max(low, value));

export function cross(a: Vec3, b: Vec3): Vec3 {
  return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
}

export function normalized<T extends number[]>(values: T): T {
  const norm = Math.hypot(...values);
  return values.map((value) => value / norm) as T;
}

/** The same vector, shortened to `limit` if it is longer. */
export function capped(a: Vec3, limit: number): Vec3 {
  return length(a) > limit ? scale(a, limit / length(a)) : a;
}

export function angleBetween(a: Vec3, b: Vec3): number {
  return Math.atan2(length(cross(a, b)), dot(a, b));
}

/** The turn `b`, then the turn `a`. */
export function multiply(a: Quat, b: Quat): Quat {
  return [
    a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
    a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
    a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
    a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
  ];
}

export const inverse = (q: Quat): Quat => [q[0], -q[1], -q[2], -q[3]];

export function rotate(q: Quat, v: Vec3): Vec3 {
  const axis: Vec3 = [q[1], q[2], q[3]];
  const twice = scale(cross(axis, v), 2);
  return add(add(v, scale(twice, q[0])), cross(axis, twice));
}

export function fromAxisAngle(unitAxis: Vec3, angle: number): Quat {
  return [Math.cos(angle / 2), ...scale(unitAxis, Math.sin(angle / 2))];
}

/** The angle of the smallest turn from `a` to `b`. */
export function rotationAngleBetween(a: Quat, b: Quat): number {
  const [w, ...axis] = multiply(b, inverse(a));
  return 2 * Math.atan2(length(axis), Math.abs(w));
}

/** `local`, given in the frame of `parent`, in the frame that `parent` is given in. */
export function compose(parent: Pose, local: Pose): Pose {
  return {
    position: add(parent.position, rotate(parent.quat, local.position)),
    quat: multiply(parent.quat, local.quat),
  };
}

export function toLocal(frame: Pose, point: Vec3): Vec3 {
  return rotate(inverse(frame.quat), subtract(point, frame.position));
}

/** The turn that takes the X, Y and Z axes to these three orthonormal directions. */
export function fromAxes(x: Vec3, y: Vec3, z: Vec3): Quat {
  // Each row is the answer times one of its own components. The longest loses the least precision.
  const rows: Quat[] = [
    [1 + x[0] + y[1] + z[2], y[2] - z[1], z[0] - x[2], x[1] - y[0]],
    [y[2] - z[1], 1 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2]],
    [z[0] - x[2], x[1] + y[0], 1 - x[0] + y[1] - z[2], y[2] + z[1]],
    [x[1] - y[0], z[0] + x[2], y[2] + z[1], 1 - x[0] - y[1] + z[2]],
  ];
  const diagonal = rows.map((row, index) => row[index]);
  return normalized(rows[diagonal.indexOf(Math.max(...diagonal))]);
}

/** The turn of a camera that looks along its -Z with its Y up. By default `up` is Z, or X when looking along Z. */
export function lookingAt(position: Vec3, target: Vec3, up?: Vec3): Quat {
  const back = subtract(position, target);
  const ups: Vec3[] = up ? [up] : [UP, [1, 0, 0]];
  const right = ups.map((one) => cross(one, back)).find((side) => length(side) > 1e-6 * length(back));
  if (!right)
    throw new ArmatureError(
      "invalid_argument",
      "A camera's lookAt must differ from its position, and not lie along its up.",
    );
  return fromAxes(normalized(right), normalized(cross(back, right)), normalized(back));
}
