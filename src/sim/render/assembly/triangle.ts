import { add, choose, mulAdd, splat } from "../../../platform/assembly/simd";
import { NEAR_PLANE_M, Raster } from "./raster";
import { widenOutline } from "./round";

/** The first pixel at or after a coordinate, kept within 0 to `limit`. NaN gives 0. */
function pixelFrom(coordinate: f64, limit: i32): i32 {
  const raised = f64x2.pmax(f64x2.splat(0), f64x2.ceil(f64x2.splat(coordinate)));
  const kept = f64x2.pmin(f64x2.splat(<f64>limit), raised);
  // Adding 2^52 leaves the integer in the low word.
  return i32x4.extract_lane(f64x2.add(kept, f64x2.splat(4503599627370496)), 0);
}

function fillFlatSpan(raster: Raster, y: i32, left: i32, right: i32, start: f32, slope: f32, surface: u32): void {
  const first = raster.nearness + ((y * raster.stride + (left & ~3)) << 2);
  const end = raster.nearness + ((y * raster.stride + right) << 2);
  const toSurfaces = raster.surfaces ? raster.surfaces - raster.nearness : 0;
  const length = splat(<f32>(right - left));
  const starts = splat(start);
  const slopes = splat(slope);
  const surfaces = i32x4.splat(surface);
  let steps = add(splat(<f32>-(left & 3)), f32x4(0, 1, 2, 3));
  for (let at = first; at < end; at += 16, steps = add(steps, splat(4))) {
    const nearness = mulAdd(steps, slopes, starts);
    const before = v128.load(at);
    const inside = v128.and(f32x4.ge(steps, splat(0)), f32x4.lt(steps, length));
    const wins = v128.and(inside, f32x4.gt(nearness, before));
    v128.store(at, choose(wins, nearness, before));
    if (toSurfaces) v128.store(at + toSurfaces, choose(wins, surfaces, v128.load(at + toSurfaces)));
  }
}

/**
 * Fills a triangle whose corners come as pixel x, pixel y and nearness, if it faces the raster. An edge is always
 * walked downward, so two triangles that share it agree on it exactly and leave no gap.
 *
 * With `round`, the triangle only marks where to look for the shape of the last `aimRaysAt`.
 */
export function fillTriangle(
  raster: Raster,
  ax: f64,
  ay: f64,
  aNearness: f64,
  bx: f64,
  by: f64,
  bNearness: f64,
  cx: f64,
  cy: f64,
  cNearness: f64,
  surface: u32,
  round: bool,
): void {
  const area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay);
  if (!(area < 0)) return;
  const slopeX = ((bNearness - aNearness) * (cy - ay) - (cNearness - aNearness) * (by - ay)) / area;
  const slopeY = ((cNearness - aNearness) * (bx - ax) - (bNearness - aNearness) * (cx - ax)) / area;

  // Rotate the corners until the top one is first. The winding then puts the second on the left.
  const aIsTop = ay <= by && ay <= cy;
  const bIsTop = by <= cy;
  const topX = aIsTop ? ax : bIsTop ? bx : cx;
  const topY = aIsTop ? ay : bIsTop ? by : cy;
  const leftX = aIsTop ? bx : bIsTop ? cx : ax;
  const leftY = aIsTop ? by : bIsTop ? cy : ay;
  const rightX = aIsTop ? cx : bIsTop ? ax : bx;
  const rightY = aIsTop ? cy : bIsTop ? ay : by;
  const leftSlope = (leftX - topX) / (leftY - topY);
  const rightSlope = (rightX - topX) / (rightY - topY);
  const bottomSlope = (rightX - leftX) / (rightY - leftY);

  const width = raster.width;
  const end = pixelFrom(max(leftY, rightY), raster.height);
  for (let y = pixelFrom(topY, raster.height); y < end; y++) {
    const row = <f64>y;
    const left = pixelFrom(row < leftY ? topX + (row - topY) * leftSlope : leftX + (row - leftY) * bottomSlope, width);
    const right = pixelFrom(
      row < rightY ? topX + (row - topY) * rightSlope : rightX + (row - rightY) * bottomSlope,
      width,
    );
    if (left >= right) continue;
    if (round) {
      widenOutline(y, left, right);
    } else {
      const start = aNearness + (<f64>left - ax) * slopeX + (row - ay) * slopeY;
      inline.always(fillFlatSpan(raster, y, left, right, <f32>start, <f32>slopeX, surface));
    }
  }
}

/** Up to four corners, each three f64: pixel x, pixel y, nearness. */
const polygon = memory.data(4 * 24, 8);

function wOf(point: v128): f64 {
  return f32x4.extract_lane(point, 3);
}

/** Adds the point that lies `share` of the way from one projected point to another. */
function addCorner(count: i32, from: v128, to: v128, share: f64, w: f64): i32 {
  const at = polygon + count * 24;
  const rest = 1 - share;
  store<f64>(at, (rest * f32x4.extract_lane(from, 0) + share * f32x4.extract_lane(to, 0)) / w);
  store<f64>(at, (rest * f32x4.extract_lane(from, 1) + share * f32x4.extract_lane(to, 1)) / w, 8);
  store<f64>(at, (rest * f32x4.extract_lane(from, 2) + share * f32x4.extract_lane(to, 2)) / w, 16);
  return count + 1;
}

function addEdge(count: i32, from: v128, to: v128): i32 {
  const fromIsKept = wOf(from) >= NEAR_PLANE_M;
  const added = fromIsKept ? addCorner(count, from, from, 0, wOf(from)) : count;
  if (fromIsKept === wOf(to) >= NEAR_PLANE_M) return added;
  // Always cut from the kept end, so that the triangle across this edge finds the same point.
  const kept = fromIsKept ? from : to;
  const lost = fromIsKept ? to : from;
  return addCorner(added, kept, lost, (wOf(kept) - NEAR_PLANE_M) / (wOf(kept) - wOf(lost)), NEAR_PLANE_M);
}

/** Cuts a triangle of points from `projectPoint` at the near plane, and fills what is left. */
export function clipAndFill(raster: Raster, a: v128, b: v128, c: v128, surface: u32, round: bool): void {
  const count = addEdge(addEdge(addEdge(0, a, b), b, c), c, a);
  for (let corner = 1; corner + 1 < count; corner++) {
    const at = polygon + corner * 24;
    fillTriangle(
      raster,
      load<f64>(polygon),
      load<f64>(polygon, 8),
      load<f64>(polygon, 16),
      load<f64>(at),
      load<f64>(at, 8),
      load<f64>(at, 16),
      load<f64>(at, 24),
      load<f64>(at, 32),
      load<f64>(at, 40),
      surface,
      round,
    );
  }
}
