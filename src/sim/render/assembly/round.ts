// Ellipsoids, capsules and cylinders are not cut into triangles: each pixel's ray meets the exact surface.

import {
  add,
  choose,
  clamp,
  div,
  dot,
  gather,
  inner,
  maxOf,
  minOf,
  mul,
  mulAdd,
  splat,
  splatX,
  splatY,
  splatZ,
  sub,
} from "../../../platform/assembly/simd";
import { boxNearness } from "./bounds";
import { firstPixel, MAX_SIDE_PX, NEAR_PLANE_M, offsetTo, Raster, stepAcross, stepDown } from "./raster";
import { END_FACE, Kind, Shape } from "./shape";

/** Each pixel's ray, in a frame where the shape has radius 1. Origin and direction are both linear in x and y. */
@unmanaged
class Rays {
  origin: v128;
  originAcross: v128;
  originDown: v128;
  direction: v128;
  directionAcross: v128;
  directionDown: v128;
  /** Set where the last four rays entered a cylinder by one of its ends. */
  onEnd: v128;
  /** Half the length of the straight part. */
  reach: f32;
  kind: Kind;
}

const rays = changetype<Rays>(memory.data(offsetof<Rays>(), 16));

/** Where in a raster the shape may show. */
@unmanaged
class Outline {
  top: i32;
  bottom: i32;
  /** No part of the shape has a greater nearness. */
  nearest: f32;
}

const outline = changetype<Outline>(memory.data(offsetof<Outline>(), 4));
/** For each row, two i32: its first pixel, and the one after its last, or 0 if it has none. */
const spans = memory.data(8 * MAX_SIDE_PX, 8);

function inUnitFrame(shape: Shape, vector: v128, times: f32): v128 {
  const local = gather(inner(shape.axisX, vector), inner(shape.axisY, vector), inner(shape.axisZ, vector), splat(0));
  return div(mul(local, splat(times)), shape.kind === Kind.Capsule ? splatX(shape.half) : shape.half);
}

/** The shape must be that of the last `projectBox`. */
export function aimRaysAt(raster: Raster, shape: Shape): void {
  const corner = firstPixel(raster);
  const center = offsetTo(raster, shape.x, shape.y, shape.z);
  rays.origin = inUnitFrame(shape, sub(mul(corner, splat(raster.base)), center), 1);
  rays.originAcross = inUnitFrame(shape, stepAcross(raster), raster.base);
  rays.originDown = inUnitFrame(shape, stepDown(raster), raster.base);
  rays.direction = inUnitFrame(shape, mulAdd(corner, splat(raster.spread), raster.forward), 1);
  rays.directionAcross = inUnitFrame(shape, stepAcross(raster), raster.spread);
  rays.directionDown = inUnitFrame(shape, stepDown(raster), raster.spread);
  rays.reach = f32x4.extract_lane(shape.half, 2) / f32x4.extract_lane(shape.half, 0) - 1;
  rays.kind = shape.kind;
  rays.onEnd = i32x4.splat(0);
  outline.top = raster.height;
  outline.bottom = 0;
  outline.nearest = boxNearness();
}

// These give the depth at which a ray enters, or NaN for a miss. They work from the ray's closest approach, since the
// usual discriminant loses a small, distant shape to rounding.

function enterSphere(ox: v128, oy: v128, oz: v128, dx: v128, dy: v128, dz: v128): v128 {
  const inverse = div(splat(1), dot(dx, dy, dz, dx, dy, dz));
  const closest = f32x4.neg(mul(dot(ox, oy, oz, dx, dy, dz), inverse));
  const x = mulAdd(dx, closest, ox);
  const y = mulAdd(dy, closest, oy);
  const z = mulAdd(dz, closest, oz);
  return sub(closest, f32x4.sqrt(mul(sub(splat(1), dot(x, y, z, x, y, z)), inverse)));
}

function enterTube(ox: v128, oy: v128, oz: v128, dx: v128, dy: v128, dz: v128): v128 {
  const inverse = div(splat(1), maxOf(splat(1e-12), mulAdd(dx, dx, mul(dy, dy))));
  const closest = f32x4.neg(mul(mulAdd(ox, dx, mul(oy, dy)), inverse));
  const x = mulAdd(dx, closest, ox);
  const y = mulAdd(dy, closest, oy);
  const halfChord = f32x4.sqrt(mul(sub(splat(1), mulAdd(x, x, mul(y, y))), inverse));
  const side = sub(closest, halfChord);
  if (rays.kind === Kind.Capsule) {
    const height = mulAdd(dz, side, oz);
    const reach = splat(rays.reach);
    const onSide = f32x4.le(f32x4.abs(height), reach);
    return choose(onSide, side, enterSphere(ox, oy, sub(oz, clamp(height, f32x4.neg(reach), reach)), dx, dy, dz));
  }
  const bottom = div(sub(splat(-1), oz), dz);
  const top = div(sub(splat(1), oz), dz);
  const entry = maxOf(side, minOf(bottom, top));
  const exit = minOf(add(closest, halfChord), maxOf(bottom, top));
  rays.onEnd = f32x4.gt(entry, side);
  return choose(f32x4.le(entry, exit), entry, splat(NaN));
}

/** Draws the shape of the last `aimRaysAt` where it shows in one row, over whole quads from `left` to `right`. */
function fillSpan(raster: Raster, y: i32, left: i32, right: i32, surface: u32): void {
  const origin = mulAdd(rays.originDown, splat(<f32>y), rays.origin);
  const direction = mulAdd(rays.directionDown, splat(<f32>y), rays.direction);
  const base = splat(raster.base);
  const row: usize = (y * raster.stride) << 2;
  const nearnessRow = raster.nearness + row;
  const surfaces = raster.surfaces;
  let xs = add(splat(<f32>(left & ~3)), f32x4(0, 1, 2, 3));
  for (let at: usize = (left & ~3) << 2; at < <usize>(right << 2); at += 16, xs = add(xs, splat(4))) {
    const before = v128.load(nearnessRow + at);
    if (i32x4.all_true(f32x4.gt(before, splat(outline.nearest)))) continue;
    const ox = mulAdd(splatX(rays.originAcross), xs, splatX(origin));
    const oy = mulAdd(splatY(rays.originAcross), xs, splatY(origin));
    const oz = mulAdd(splatZ(rays.originAcross), xs, splatZ(origin));
    const dx = mulAdd(splatX(rays.directionAcross), xs, splatX(direction));
    const dy = mulAdd(splatY(rays.directionAcross), xs, splatY(direction));
    const dz = mulAdd(splatZ(rays.directionAcross), xs, splatZ(direction));
    const depth =
      rays.kind === Kind.Ellipsoid
        ? inline.always(enterSphere(ox, oy, oz, dx, dy, dz))
        : inline.always(enterTube(ox, oy, oz, dx, dy, dz));
    const w = mulAdd(depth, splat(raster.spread), base);
    const nearness = div(sub(sub(splat(1), base), mul(base, depth)), w);
    const inRow = f32x4.lt(xs, splat(<f32>raster.width));
    const wins = v128.and(v128.and(f32x4.gt(nearness, before), f32x4.ge(w, splat(NEAR_PLANE_M))), inRow);
    v128.store(nearnessRow + at, choose(wins, nearness, before));
    if (!surfaces) continue;
    const faces = choose(rays.onEnd, i32x4.splat(surface + END_FACE), i32x4.splat(surface));
    v128.store(surfaces + row + at, choose(wins, faces, v128.load(surfaces + row + at)));
  }
}

/** Adds part of a row to the area that `fillRound` traces. */
export function widenOutline(y: i32, left: i32, right: i32): void {
  const span = spans + (y << 3);
  const end = load<i32>(span, 4);
  store<i32>(span, end ? min(left, load<i32>(span)) : left);
  store<i32>(span, max(right, end), 4);
  outline.top = min(outline.top, y);
  outline.bottom = max(outline.bottom, y + 1);
}

/** Draws the shape of the last `aimRaysAt` within its outline, and empties the outline. */
export function fillRound(raster: Raster, surface: u32): void {
  for (let y = outline.top; y < outline.bottom; y++) {
    const span = spans + (y << 3);
    const left = load<i32>(span);
    const right = load<i32>(span, 4);
    if (right) inline.always(fillSpan(raster, y, left, right, surface));
    store<i32>(span, 0, 4);
  }
}
