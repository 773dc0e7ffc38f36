import type { Vec3 } from "../../robot/geometry/vector.ts";

export function dot(a: Vec3, b: Vec3): number {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

export function cross(a: Vec3, b: Vec3): Vec3 {
  return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
}

export function scaled(vector: Vec3, factor: number): Vec3 {
  return [vector[0] * factor, vector[1] * factor, vector[2] * factor];
}

/** `from` + `factor` × `step`. */
export function moved(from: Vec3, step: Vec3, factor: number): Vec3 {
  return [from[0] + step[0] * factor, from[1] + step[1] * factor, from[2] + step[2] * factor];
}

export function unit(vector: Vec3): Vec3 {
  return scaled(vector, 1 / Math.hypot(...vector));
}

/** The three numbers of one item in a flat array. */
export function tripleAt(values: ArrayLike<number>, item: number): Vec3 {
  return [values[3 * item], values[3 * item + 1], values[3 * item + 2]];
}
