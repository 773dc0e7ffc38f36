// Finds which tiles a moving shape or its shadow can touch. Rectangles here are in the light's plane.

import {
  add,
  choose,
  div,
  first,
  gather,
  inner,
  maxLane,
  maxOf,
  minLane,
  minOf,
  mulAdd,
  splat,
  sub,
} from "../../../platform/assembly/simd";
import { boxRectangle, emptyRectangle, hasArea, infiniteRectangle, projectBox, REPORTED_RECTANGLE } from "./bounds";
import { firstPixel, NEAR_PLANE_M, offsetTo, Raster, stepAcross, stepDown } from "./raster";
import { shapeAt } from "./shape";
import { QUADS_PER_TILE, quadOffset, TILE_PX } from "./tile";

/** Something that a shadow may fall on: a tile of the picture, or a translucent shape. */
@unmanaged
export class Receiver {
  rectangle: v128;
  /** The nearness of its nearest and farthest pixels that show a shape; 0 if none does. */
  nearest: f32;
  farthest: f32;
  showsMoving: bool;
  underMoving: bool;
}

export const RECEIVER_BYTES: usize = (offsetof<Receiver>() + 15) & ~15;

export function receiverAt(receivers: usize, index: i32): Receiver {
  return changetype<Receiver>(receivers + index * RECEIVER_BYTES);
}

function classifyTile(camera: Raster, receiver: Receiver, start: usize, firstMovingSurface: u32): void {
  let nearest = splat(0);
  let farthest = splat(Infinity);
  let highest = i32x4.splat(0);
  for (let index = 0; index < QUADS_PER_TILE; index++) {
    const at = start + quadOffset(index, camera.stride);
    const surfaces = v128.load(camera.surfaces + at);
    const nearness = v128.load(camera.nearness + at);
    const empty = i32x4.eq(surfaces, i32x4.splat(0));
    nearest = maxOf(nearest, v128.andnot(nearness, empty));
    farthest = minOf(farthest, choose(empty, farthest, nearness));
    highest = i32x4.max_u(highest, surfaces);
  }
  receiver.nearest = first(maxLane(nearest));
  receiver.farthest = first(minLane(farthest));
  receiver.showsMoving = v128.any_true(i32x4.ge_u(highest, i32x4.splat(firstMovingSurface)));
  receiver.underMoving = false;
}

export function classifyTiles(camera: Raster, receivers: usize, firstMovingSurface: u32): void {
  let tile = 0;
  for (let top = 0; top < camera.height; top += TILE_PX) {
    for (let left = 0; left < camera.width; left += TILE_PX) {
      classifyTile(camera, receiverAt(receivers, tile++), (top * camera.stride + left) << 2, firstMovingSurface);
    }
  }
}

/** How far along one of the light's axes the camera's rays through four pixels lie, at a depth. */
function reachAlong(axis: v128, camera: Raster, eye: v128, xs: v128, ys: v128, depth: f32): v128 {
  const corner = inner(axis, add(firstPixel(camera), camera.forward));
  const rays = mulAdd(inner(axis, stepAcross(camera)), xs, mulAdd(inner(axis, stepDown(camera)), ys, corner));
  return mulAdd(rays, splat(depth), inner(axis, eye));
}

function sliceRectangle(camera: Raster, light: Raster, xs: v128, ys: v128, depth: f32): v128 {
  const eye = offsetTo(light, camera.x, camera.y, camera.z);
  const w = mulAdd(reachAlong(light.forward, camera, eye, xs, ys, depth), splat(light.spread), splat(1));
  if (v128.any_true(f32x4.lt(w, splat(NEAR_PLANE_M)))) return infiniteRectangle();
  const u = div(reachAlong(light.right, camera, eye, xs, ys, depth), w);
  const v = div(reachAlong(light.down, camera, eye, xs, ys, depth), w);
  return gather(minLane(u), minLane(v), minLane(f32x4.neg(u)), minLane(f32x4.neg(v)));
}

/** Gives each tile from `classifyTiles` its rectangle. */
export function boundTiles(camera: Raster, light: Raster, receivers: usize): void {
  let tile = 0;
  for (let top = 0; top < camera.height; top += TILE_PX) {
    for (let left = 0; left < camera.width; left += TILE_PX) {
      const receiver = receiverAt(receivers, tile++);
      receiver.rectangle = emptyRectangle();
      if (receiver.nearest === 0) continue;
      const xs = mulAdd(f32x4(0, 1, 0, 1), splat(<f32>(TILE_PX - 1)), splat(<f32>left));
      const ys = mulAdd(f32x4(0, 0, 1, 1), splat(<f32>(TILE_PX - 1)), splat(<f32>top));
      const front = sliceRectangle(camera, light, xs, ys, 1 / receiver.nearest);
      receiver.rectangle = minOf(front, sliceRectangle(camera, light, xs, ys, 1 / receiver.farthest));
    }
  }
}

/** Makes a receiver of each shape. */
export function boundShapes(light: Raster, shapes: usize, count: i32, receivers: usize): void {
  for (let index = 0; index < count; index++) {
    const receiver = receiverAt(receivers, index);
    projectBox(light, shapeAt(shapes, index));
    receiver.rectangle = boxRectangle();
    receiver.nearest = 0;
  }
}

/** Lists the rectangle of each shape, or an empty one if it casts no shadow, and reports the one that holds them all. */
export function boundCasters(light: Raster, shapes: usize, count: i32, casters: usize): void {
  let whole = emptyRectangle();
  for (let index = 0; index < count; index++) {
    const shape = shapeAt(shapes, index);
    projectBox(light, shape);
    const rectangle = shape.castsShadow ? boxRectangle() : emptyRectangle();
    v128.store(casters + (index << 4), rectangle);
    whole = minOf(whole, rectangle);
  }
  v128.store(REPORTED_RECTANGLE, whole);
}

/**
 * Marks the receivers that come within `margin` of a caster, and reports the rectangle in which they do.
 * Returns the greatest nearness among them.
 */
export function markShadowed(receivers: usize, count: i32, casters: usize, casterCount: i32, margin: f32): f32 {
  let whole = emptyRectangle();
  for (let caster = 0; caster < casterCount; caster++) whole = minOf(whole, v128.load(casters + (caster << 4)));
  let shared = emptyRectangle();
  let nearest: f32 = 0;
  for (let index = 0; index < count; index++) {
    const receiver = receiverAt(receivers, index);
    const rectangle = sub(receiver.rectangle, splat(margin));
    if (!hasArea(maxOf(rectangle, whole))) continue;
    for (let caster = 0; caster < casterCount; caster++) {
      const overlap = maxOf(rectangle, v128.load(casters + (caster << 4)));
      if (!hasArea(overlap)) continue;
      receiver.underMoving = true;
      shared = minOf(shared, overlap);
      if (receiver.nearest > nearest) nearest = receiver.nearest;
    }
  }
  v128.store(REPORTED_RECTANGLE, shared);
  return nearest;
}
