import { add, gather, inner, mul, mulAdd, splat, splatX, splatY, splatZ } from "../../../platform/assembly/simd";

/** Whatever is closer than this to a camera is clipped. */
export const NEAR_PLANE_M: f32 = 0.001;
/** The nearness (inverse depth) of a camera's pixel that shows nothing: 10 km away. */
export const CAMERA_EMPTY: f32 = 1e-4;
const LIGHT_EMPTY: f32 = -1e30;
/** The most pixels along a side of a raster. */
export const MAX_SIDE_PX: i32 = 8192;

/**
 * A grid of pixels and the projection onto it, for a camera or a light.
 *
 * Take a point at (a, b, depth) along `right`, `down` and `forward`, and let w = base + spread * depth. It lands on
 * pixel (scaleX * a / w + centerX, scaleY * b / w + centerY). Its nearness, which is linear across a flat face, is
 * 1 / w for a camera and -depth / w for a light.
 *
 * A camera has base 0 and spread 1. A light has base 1, and spread 0 if its rays are parallel.
 */
@unmanaged
export class Raster {
  right: v128;
  down: v128;
  forward: v128;
  x: f64;
  y: f64;
  z: f64;
  base: f32;
  spread: f32;
  scaleX: f32;
  scaleY: f32;
  centerX: f32;
  centerY: f32;
  width: i32;
  height: i32;
  /** Pixels from one row to the next: a multiple of four. */
  stride: i32;
  /** One f32 per pixel. */
  nearness: usize;
  /** One u32 per pixel. A light has none. */
  surfaces: usize;
}

export const RASTER_BYTES: usize = (offsetof<Raster>() + 15) & ~15;

export function setRasterOrigin(raster: Raster, x: f64, y: f64, z: f64, base: f32, spread: f32): void {
  raster.x = x;
  raster.y = y;
  raster.z = z;
  raster.base = base;
  raster.spread = spread;
}

/** Sets `right`, `down` or `forward`, as axis 0, 1 or 2. */
export function setRasterAxis(raster: Raster, axis: i32, x: f32, y: f32, z: f32): void {
  v128.store(changetype<usize>(raster) + (axis << 4), f32x4(x, y, z, 0));
}

export function setRasterIntrinsics(raster: Raster, scaleX: f32, scaleY: f32, centerX: f32, centerY: f32): void {
  raster.scaleX = scaleX;
  raster.scaleY = scaleY;
  raster.centerX = centerX;
  raster.centerY = centerY;
}

export function setRasterBuffers(
  raster: Raster,
  width: i32,
  height: i32,
  stride: i32,
  nearness: usize,
  surfaces: usize,
): void {
  raster.width = width;
  raster.height = height;
  raster.stride = stride;
  raster.nearness = nearness;
  raster.surfaces = surfaces;
}

/** `left` and `right` are multiples of four. */
export function clearRaster(raster: Raster, left: i32, top: i32, right: i32, bottom: i32): void {
  const empty = splat(raster.surfaces ? CAMERA_EMPTY : LIGHT_EMPTY);
  const bytes: usize = (right - left) << 2;
  for (let y = top; y < bottom; y++) {
    const start: usize = (y * raster.stride + left) << 2;
    const row = raster.nearness + start;
    for (let at = row; at < row + bytes; at += 16) v128.store(at, empty);
    if (raster.surfaces) memory.fill(raster.surfaces + start, 0, bytes);
  }
}

/** A point of the world, from the raster's origin. Subtracting in f64 keeps scenes far from the world's origin exact. */
export function offsetTo(raster: Raster, x: f64, y: f64, z: f64): v128 {
  return f32x4(<f32>(x - raster.x), <f32>(y - raster.y), <f32>(z - raster.z), 0);
}

/** A direction as (pixel x, pixel y, nearness, 1) times w. */
export function projectDirection(raster: Raster, direction: v128): v128 {
  const depth = inner(raster.forward, direction);
  const w = mul(depth, splat(raster.spread));
  const x = mulAdd(inner(raster.right, direction), splat(raster.scaleX), mul(w, splat(raster.centerX)));
  const y = mulAdd(inner(raster.down, direction), splat(raster.scaleY), mul(w, splat(raster.centerY)));
  return gather(x, y, mul(depth, splat(-raster.base)), w);
}

/** A point, given from the raster's origin, as (pixel x, pixel y, nearness, 1) times w. */
export function projectPoint(raster: Raster, offset: v128): v128 {
  const base = raster.base;
  return add(projectDirection(raster, offset), f32x4(raster.centerX * base, raster.centerY * base, 1 - base, base));
}

/** The step across the plane of `right` and `down` from one pixel to the next in a row. */
export function stepAcross(raster: Raster): v128 {
  return mul(raster.right, splat(1 / raster.scaleX));
}

export function stepDown(raster: Raster): v128 {
  return mul(raster.down, splat(1 / raster.scaleY));
}

/** Where pixel (0, 0) lies in the plane of `right` and `down`. */
export function firstPixel(raster: Raster): v128 {
  return mulAdd(stepAcross(raster), splat(-raster.centerX), mul(stepDown(raster), splat(-raster.centerY)));
}

/** Applies the matrix with these columns to a point. */
export function transform(x: v128, y: v128, z: v128, origin: v128, point: v128): v128 {
  return add(mulAdd(x, splatX(point), mul(y, splatY(point))), mulAdd(z, splatZ(point), origin));
}
