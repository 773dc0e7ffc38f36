export type Vec3 = [x: number, y: number, z: number];

export interface Ball {
  centre: Vec3;
  radius: number;
}

export const ORIGIN: Vec3 = [0, 0, 0];
export const UP: Vec3 = [0, 0, 1];
export const DOWN: Vec3 = [0, 0, -1];
export const AXES: Vec3[] = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];

/** Row `index` of a flat n×3 array. */
export function vec3At(rows: ArrayLike<number>, index: number): Vec3 {
  return [rows[3 * index], rows[3 * index + 1], rows[3 * index + 2]];
}

export const add = (a: Vec3, b: Vec3): Vec3 => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
export const subtract = (a: Vec3, b: Vec3): Vec3 => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
export const scale = (a: Vec3, by: number): Vec3 => [a[0] * by, a[1] * by, a[2] * by];
export const dot = (a: Vec3, b: Vec3): number => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const length = (a: Vec3): number => Math.sqrt(dot(a, a));
export const distance = (a: Vec3, b: Vec3): number => length(subtract(a, b));
export const clamp = (value: number, low: number, high: number): number => Math.min(high, Math.max(low, value));

/** `from` + `factor` × `step`. */
export function addScaled(from: Vec3, step: Vec3, factor: number): Vec3 {
  return [from[0] + step[0] * factor, from[1] + step[1] * factor, from[2] + step[2] * factor];
}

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

/** The unit direction nearest to `near` that is square to the unit `axis`, unless `near` lies along it. */
export function perpendicularTo(axis: Vec3, near: Vec3): Vec3 | undefined {
  const rest = addScaled(near, axis, -dot(axis, near));
  const size = length(rest);
  return size < 1e-6 ? undefined : scale(rest, 1 / size);
}

/** Unit directions spread evenly over a sphere, on a Fibonacci spiral. */
export function evenDirections(count: number): Vec3[] {
  return Array.from({ length: count }, (_, index) => {
    const z = 1 - (2 * index + 1) / count;
    const [radius, angle] = [Math.sqrt(1 - z * z), index * Math.PI * (3 - Math.sqrt(5))];
    return [radius * Math.cos(angle), radius * Math.sin(angle), z];
  });
}
