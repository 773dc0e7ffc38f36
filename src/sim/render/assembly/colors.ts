import { add, mul, splat } from "../../../platform/assembly/simd";

/**
 * Rounds values from 0 to 2^22 to integers. Adding 2^23 leaves them in the mantissa, which is faster than converting.
 */
export function rounded(lanes: v128): v128 {
  return v128.and(add(lanes, splat(8388608)), i32x4.splat(0x7fffff));
}

/** One byte of each lane, from 0 to 255. */
export function channel(packed: v128, shift: i32): v128 {
  return f32x4.convert_i32x4_s(v128.and(i32x4.shr_u(packed, shift), i32x4.splat(255)));
}

/** A share from 0 to 1 as a weight for `mixColors`. */
export function weightOf(share: v128): v128 {
  const weight = rounded(mul(share, splat(256)));
  return v128.or(weight, i32x4.shl(weight, 16));
}

/** Moves four packed RGBA colours toward four others. */
export function mixColors(from: v128, to: v128, weight: v128): v128 {
  const low = i16x8.splat(255);
  const half = i16x8.splat(128);
  const fromEven = v128.and(from, low);
  const fromOdd = i16x8.shr_u(from, 8);
  const even = i16x8.add(i16x8.mul(i16x8.sub(v128.and(to, low), fromEven), weight), half);
  const odd = i16x8.add(i16x8.mul(i16x8.sub(i16x8.shr_u(to, 8), fromOdd), weight), half);
  return i8x16.add(from, v128.or(i16x8.shr_u(even, 8), v128.andnot(odd, low)));
}
