import { ArmatureError } from "../../platform/errors.ts";
import { add, cross, dot, length, normalized, perpendicularTo, scale, subtract, UP, type Vec3 } from "./vector.ts";

export type Quat = [w: number, x: number, y: number, z: number];

export const IDENTITY: Quat = [1, 0, 0, 0];

/** Row `index` of a flat n×4 array. */
export function quatAt(rows: ArrayLike<number>, index: number): Quat {
  return [rows[4 * index], rows[4 * index + 1], rows[4 * index + 2], rows[4 * index + 3]];
}

/** The rotation `b`, followed by `a`. */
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

/** The angle of the smallest rotation from `a` to `b`. */
export function rotationAngleBetween(a: Quat, b: Quat): number {
  const [w, ...axis] = multiply(b, inverse(a));
  return 2 * Math.atan2(length(axis), Math.abs(w));
}

/** The rotation that takes the X, Y and Z axes to these three orthonormal directions. */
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

/** The orientation of a camera that looks along its -Z with its Y up. By default `up` is Z, or X when looking along Z. */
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

/** The orientation that aligns two of a frame's `own` axes with two in the `world`: the first exactly, the second nearly. */
export function aligning(own: [Vec3, Vec3], world: [Vec3, Vec3]): Quat | undefined {
  const frameOf = ([first, second]: [Vec3, Vec3]): Quat | undefined => {
    const rest = perpendicularTo(first, second);
    return rest && fromAxes(first, rest, cross(first, rest));
  };
  const [from, to] = [frameOf(own), frameOf(world)];
  return from && to && multiply(to, inverse(from));
}

/** The smallest rotation that takes one unit direction to another, which is not its opposite. */
export function rotationBetween(from: Vec3, to: Vec3): Quat {
  return normalized<Quat>([1 + dot(from, to), ...cross(from, to)]);
}
