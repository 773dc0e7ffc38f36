import { mulAdd, sub } from "../../../platform/assembly/simd";

/** One surface, at the four pixels of a quad. */
@unmanaged
export class Patch {
  /** The points, in the shape's frame. */
  x: v128;
  y: v128;
  z: v128;
  /** The unit normals, along the world's axes. */
  normalX: v128;
  normalY: v128;
  normalZ: v128;
  /** On a mesh: the weights of the triangle's second and third corners, and their gradients in the shape's frame. */
  second: v128;
  third: v128;
  secondGradient: v128;
  thirdGradient: v128;
}

export const patch = changetype<Patch>(memory.data(offsetof<Patch>(), 16));

/** Mixes an f32 that each corner of the triangle has, `step` bytes apart. */
export function betweenCorners(values: usize, step: usize, second: v128, third: v128): v128 {
  const start = v128.load32_splat(values);
  const toSecond = sub(v128.load32_splat(values + step), start);
  return mulAdd(toSecond, second, mulAdd(sub(v128.load32_splat(values + 2 * step), start), third, start));
}
