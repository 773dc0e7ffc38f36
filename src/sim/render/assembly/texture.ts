import { add, choose, clamp, div, maxOf, mul, mulAdd, splat, sub } from "../../../platform/assembly/simd";
import { mixColors, rounded, weightOf } from "./colors";

/** One mipmap level. A texture is an array of these, each half the size of the last, down to a single texel. */
@unmanaged
class Level {
  /** RGBA. Each face has a border of one texel, so that a sample's four texels are always neighbours. */
  texels: usize;
  width: f32;
  height: f32;
  rowBytes: i32;
  /** From one face of a cube to the next; 0 if all are the same. */
  faceBytes: i32;
  levelsAfter: i32;
}

export const LEVEL_BYTES: usize = offsetof<Level>();

export function defineLevel(level: Level, texels: usize, width: i32, height: i32, faces: i32, levelsAfter: i32): void {
  level.texels = texels;
  level.width = <f32>width;
  level.height = <f32>height;
  level.rowBytes = (width + 2) << 2;
  level.faceBytes = faces > 1 ? level.rowBytes * (height + 2) : 0;
  level.levelsAfter = levelsAfter;
}

function pairsAt(one: usize, other: usize): v128 {
  return v128.load64_lane(other, v128.load64_zero(one), 1);
}

function mixAcross(addresses: v128, weight: v128): v128 {
  const front = pairsAt(i32x4.extract_lane(addresses, 0), i32x4.extract_lane(addresses, 1));
  const back = pairsAt(i32x4.extract_lane(addresses, 2), i32x4.extract_lane(addresses, 3));
  const left = v128.shuffle<u32>(front, back, 0, 2, 4, 6);
  return inline.always(mixColors(left, v128.shuffle<u32>(front, back, 1, 3, 5, 7), weight));
}

function sampleLevel(level: Level, u: v128, v: v128, face: v128): v128 {
  const x = mulAdd(clamp(sub(u, f32x4.floor(u)), splat(0), splat(1)), splat(level.width), splat(0.5));
  const y = mulAdd(clamp(sub(v, f32x4.floor(v)), splat(0), splat(1)), splat(level.height), splat(0.5));
  const column = f32x4.floor(x);
  const row = f32x4.floor(y);
  const rowBytes = i32x4.splat(level.rowBytes);
  const start = i32x4.add(i32x4.splat(<i32>level.texels), i32x4.mul(face, i32x4.splat(level.faceBytes)));
  const upper = i32x4.add(start, i32x4.add(i32x4.mul(rounded(row), rowBytes), i32x4.shl(rounded(column), 2)));
  const across = weightOf(sub(x, column));
  const above = inline.always(mixAcross(upper, across));
  const below = inline.always(mixAcross(i32x4.add(upper, rowBytes), across));
  return inline.always(mixColors(above, below, weightOf(sub(y, row))));
}

/** Averages over about `texels` of the largest level. */
function sampleBlurred(texture: Level, u: v128, v: v128, face: v128, texels: f32): v128 {
  if (!(texels > 1)) return sampleLevel(texture, u, v, face);
  // A float's exponent and mantissa are a close enough logarithm.
  const bits = reinterpret<i32>(texels);
  const index = min((bits >> 23) - 127, texture.levelsAfter);
  const level = changetype<usize>(texture) + index * LEVEL_BYTES;
  // Two levels are mixed only in the middle half of the way from one to the next, which halves the work.
  const share = <f32>(bits & 0x7fffff) / 0x400000 - 0.5;
  if (share <= 0 || index === texture.levelsAfter) return sampleLevel(changetype<Level>(level), u, v, face);
  const coarse = sampleLevel(changetype<Level>(level + LEVEL_BYTES), u, v, face);
  if (share >= 1) return coarse;
  return mixColors(sampleLevel(changetype<Level>(level), u, v, face), coarse, weightOf(splat(share)));
}

/** Samples a flat texture. Lanes 1 and 2 of `stepU` and `stepV` are the change for one pixel across and one down. */
export function sampleFlat(address: usize, u: v128, v: v128, stepU: v128, stepV: v128): v128 {
  const texture = changetype<Level>(address);
  const texelsU = mul(stepU, splat(texture.width));
  const texelsV = mul(stepV, splat(texture.height));
  const lengths = f32x4.sqrt(mulAdd(texelsU, texelsU, mul(texelsV, texelsV)));
  const across = f32x4.extract_lane(lengths, 1);
  const down = f32x4.extract_lane(lengths, 2);
  const long = max(across, down);
  const short = min(across, down);
  const face = i32x4.splat(0);
  if (!(long > 1 && long > 1.25 * short)) return sampleBlurred(texture, u, v, face, long);

  // A slanted surface stretches the pixel. Two samples along the stretch keep it twice as sharp.
  const texels = max(short, long / 2);
  const reach: f32 = (1 - texels / long) / 2;
  const du = splat(reach * (across > down ? f32x4.extract_lane(stepU, 1) : f32x4.extract_lane(stepU, 2)));
  const dv = splat(reach * (across > down ? f32x4.extract_lane(stepV, 1) : f32x4.extract_lane(stepV, 2)));
  const before = sampleBlurred(texture, sub(u, du), sub(v, dv), face, texels);
  return i8x16.avgr_u(before, sampleBlurred(texture, add(u, du), add(v, dv), face, texels));
}

function withinFace(coordinate: v128, major: v128): v128 {
  return clamp(mulAdd(div(coordinate, major), splat(0.5), splat(0.5)), splat(0), splat(0.9999));
}

/** Samples a cube in a direction, with OpenGL's order and orientation of faces. `blur` is a share of a face's width. */
export function sampleCube(address: usize, x: v128, y: v128, z: v128, blur: f32): v128 {
  const texture = changetype<Level>(address);
  const major = maxOf(f32x4.abs(x), maxOf(f32x4.abs(y), f32x4.abs(z)));
  const onX = f32x4.eq(f32x4.abs(x), major);
  const onY = v128.andnot(f32x4.eq(f32x4.abs(y), major), onX);
  const negative = f32x4.lt(choose(onX, x, choose(onY, y, z)), splat(0));
  const sign = choose(negative, splat(-1), splat(1));
  const s = choose(onX, f32x4.neg(mul(z, sign)), choose(onY, x, mul(x, sign)));
  const t = choose(onY, mul(z, sign), f32x4.neg(y));
  const face = i32x4.sub(choose(onX, i32x4.splat(0), choose(onY, i32x4.splat(2), i32x4.splat(4))), negative);
  return sampleBlurred(texture, withinFace(s, major), withinFace(t, major), face, blur * texture.width);
}

/** Multiplies packed colours. */
export function tinted(colors: v128, tint: v128): v128 {
  const low = i16x8.splat(255);
  const even = i16x8.add(i16x8.mul(v128.and(colors, low), v128.and(tint, low)), low);
  const odd = i16x8.add(i16x8.mul(i16x8.shr_u(colors, 8), i16x8.shr_u(tint, 8)), low);
  return v128.or(i16x8.shr_u(even, 8), v128.andnot(odd, low));
}
