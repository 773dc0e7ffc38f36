// A rectangle is one v128: (left, top, -right, -bottom). So `minOf` joins two, and `maxOf` intersects them.

import { add, div, minOf, mul, splat, splatW, splatZ, sub, swapHalves } from "../../../platform/assembly/simd";
import { NEAR_PLANE_M, offsetTo, projectDirection, projectPoint, Raster } from "./raster";
import { rotateToWorld, Shape } from "./shape";

const FAR_AWAY: f32 = 1e30;

/** The corners of the last `projectBox`. Bits 0, 1 and 2 of a corner's number say if it is on the +x, +y, +z side. */
const boxCorners = memory.data(8 * 16, 16);

/** Four f32 through which a rectangle is handed to JavaScript. */
export const REPORTED_RECTANGLE = memory.data(16, 16);

export function emptyRectangle(): v128 {
  return splat(FAR_AWAY);
}

export function infiniteRectangle(): v128 {
  return splat(-FAR_AWAY);
}

export function hasArea(rectangle: v128): bool {
  return i32x4.all_true(f32x4.le(add(rectangle, swapHalves(rectangle)), splat(0)));
}

export function boxCorner(corner: i32): v128 {
  return v128.load(boxCorners + (corner << 4));
}

export function projectBox(raster: Raster, shape: Shape): void {
  const offset = add(offsetTo(raster, shape.x, shape.y, shape.z), rotateToWorld(shape, shape.center));
  const center = projectPoint(raster, offset);
  const x = projectDirection(raster, mul(shape.axisX, splat(f32x4.extract_lane(shape.half, 0))));
  const y = projectDirection(raster, mul(shape.axisY, splat(f32x4.extract_lane(shape.half, 1))));
  const z = projectDirection(raster, mul(shape.axisZ, splatZ(shape.half)));
  for (let corner = 0; corner < 8; corner++) {
    const alongX = corner & 1 ? add(center, x) : sub(center, x);
    const alongY = corner & 2 ? add(alongX, y) : sub(alongX, y);
    v128.store(boxCorners + (corner << 4), corner & 4 ? add(alongY, z) : sub(alongY, z));
  }
}

function asRectangle(point: v128): v128 {
  return v128.shuffle<f32>(point, f32x4.neg(point), 0, 1, 4, 5);
}

/** False if the last `projectBox` lies wholly beyond one side of the raster, or behind it. */
export function boxMayShow(raster: Raster): bool {
  const sides = f32x4(-1, -1, <f32>-raster.width, <f32>-raster.height);
  let within = i32x4.splat(0);
  let ahead = i32x4.splat(0);
  for (let corner = 0; corner < 8; corner++) {
    const point = boxCorner(corner);
    within = v128.or(within, f32x4.ge(asRectangle(point), mul(sides, splatW(point))));
    ahead = v128.or(ahead, f32x4.ge(splatW(point), splat(NEAR_PLANE_M)));
  }
  return i32x4.all_true(v128.and(within, ahead));
}

/** A rectangle of pixels that holds the last `projectBox`. */
export function boxRectangle(): v128 {
  let rectangle = emptyRectangle();
  let behind = 0;
  for (let corner = 0; corner < 8; corner++) {
    const point = boxCorner(corner);
    if (f32x4.extract_lane(point, 3) < NEAR_PLANE_M) behind++;
    rectangle = minOf(rectangle, div(asRectangle(point), splatW(point)));
  }
  return behind === 0 ? rectangle : behind === 8 ? emptyRectangle() : infiniteRectangle();
}

/** No point of the last `projectBox` has a greater nearness. */
export function boxNearness(): f32 {
  let nearest = -FAR_AWAY;
  for (let corner = 0; corner < 8; corner++) {
    const point = boxCorner(corner);
    const w = f32x4.extract_lane(point, 3);
    nearest = max(nearest, w < NEAR_PLANE_M ? FAR_AWAY : f32x4.extract_lane(point, 2) / w);
  }
  return nearest;
}
