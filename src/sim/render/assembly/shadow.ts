// The second stage of shading: how much of the first light reaches each pixel.

import {
  add,
  along,
  clamp,
  div,
  first,
  gather,
  maxLane,
  maxOf,
  minLane,
  minOf,
  mul,
  mulAdd,
  splat,
  splatX,
  splatY,
  splatZ,
  sub,
  swapHalves,
  swapPairs,
} from "../../../platform/assembly/simd";
import { rounded } from "./colors";
import { NEAR_PLANE_M, offsetTo, RASTER_BYTES, Raster } from "./raster";
import { QUADS_PER_TILE, Quad, quadAt } from "./tile";

/** How far a point is lifted off its surface before the look-up. It hides the facets of smoothed meshes. */
const NORMAL_OFFSET_TEXELS: f32 = 0.7;
/** The steepest tangent plane that a look-up follows. */
const MAX_SLOPE: f32 = 8;
/** The width over which a fine map fades into the next. */
const BLEND_TEXELS: f32 = 32;

/** A face is not worth scanning if it lies over more texels than this. */
const MAX_SCANNED_TEXELS = 4096;

/** How much of something is in shadow. */
export enum Cover {
  None,
  Partial,
  Full,
}

/** A quad's look-ups, a lane each. */
@unmanaged
class Lookups {
  /** The point and its normal along the light's right, down and forward. */
  a: v128;
  b: v128;
  depth: v128;
  normalA: v128;
  normalB: v128;
  normalDepth: v128;
  /** The tangent plane's change of nearness over a metre of the light's plane. */
  tiltX: v128;
  tiltY: v128;
  /** In one map: where the first of 4 × 4 texels lies, and how far that is inside the map. */
  u: v128;
  v: v128;
  inset: v128;
  /** The tangent plane's nearness at (u, v), and its change from one texel to the next. */
  nearness: v128;
  slopeX: v128;
  slopeY: v128;
  /** The first texel, the plane's nearness there, and how far past it (u, v) lies. */
  address: v128;
  firstNearness: v128;
  fractionX: v128;
  fractionY: v128;
}

const lookups = changetype<Lookups>(memory.data(offsetof<Lookups>(), 16));

/** Takes a quad into the light's frame. Returns the lanes that face the light. */
function faceLight(light: Raster, origin: v128, quad: Quad): v128 {
  const x = sub(quad.x, splatX(origin));
  const y = sub(quad.y, splatY(origin));
  const z = sub(quad.z, splatZ(origin));
  const a = along(light.right, x, y, z);
  const b = along(light.down, x, y, z);
  const depth = along(light.forward, x, y, z);
  const normalA = along(light.right, quad.normalX, quad.normalY, quad.normalZ);
  const normalB = along(light.down, quad.normalX, quad.normalY, quad.normalZ);
  const normalDepth = along(light.forward, quad.normalX, quad.normalY, quad.normalZ);
  const w = mulAdd(depth, splat(light.spread), splat(1));
  const facing = mulAdd(splat(light.spread), mulAdd(a, normalA, mul(b, normalB)), mul(w, normalDepth));
  lookups.a = a;
  lookups.b = b;
  lookups.depth = depth;
  lookups.normalA = normalA;
  lookups.normalB = normalB;
  lookups.normalDepth = normalDepth;
  lookups.tiltX = clamp(div(normalA, facing), splat(-MAX_SLOPE), splat(MAX_SLOPE));
  lookups.tiltY = clamp(div(normalB, facing), splat(-MAX_SLOPE), splat(MAX_SLOPE));
  return v128.and(v128.and(f32x4.lt(facing, splat(0)), f32x4.gt(w, splat(NEAR_PLANE_M))), quad.covered);
}

/** Finds the quad of the last `faceLight` in one map. */
function placeInMap(map: Raster): void {
  const spread = splat(map.spread);
  const texel = splat(1 / map.scaleX);
  const lift = mul(mul(texel, splat(NORMAL_OFFSET_TEXELS)), mulAdd(lookups.depth, spread, splat(1)));
  const depth = mulAdd(lookups.normalDepth, lift, lookups.depth);
  const inverseW = div(splat(1), mulAdd(depth, spread, splat(1)));
  const scale = mul(inverseW, splat(map.scaleX));
  const u = mulAdd(mulAdd(lookups.normalA, lift, lookups.a), scale, splat(map.centerX - 1));
  const v = mulAdd(mulAdd(lookups.normalB, lift, lookups.b), scale, splat(map.centerY - 1));
  const slopeX = mul(texel, lookups.tiltX);
  const slopeY = mul(texel, lookups.tiltY);
  lookups.u = u;
  lookups.v = v;
  lookups.inset = minOf(minOf(u, sub(splat(<f32>(map.width - 4)), u)), minOf(v, sub(splat(<f32>(map.height - 4)), v)));
  lookups.nearness = f32x4.neg(mulAdd(depth, inverseW, add(slopeX, slopeY)));
  lookups.slopeX = slopeX;
  lookups.slopeY = slopeY;
}

function tentWeights(fraction: v128): v128 {
  return mulAdd(fraction, f32x4(-0.25, -0.25, 0.25, 0.25), f32x4(0.25, 0.5, 0.25, 0));
}

/** The share of light that is blocked. Each texel is compared with the tangent plane, so flat faces need no bias. */
function blockedShare(lane: usize, rowBytes: usize): f32 {
  const lookup = changetype<usize>(lookups) + (lane << 2);
  const address: usize = load<u32>(lookup, offsetof<Lookups>("address"));
  const slopeX = v128.load32_splat(lookup, offsetof<Lookups>("slopeX"));
  const slopeY = v128.load32_splat(lookup, offsetof<Lookups>("slopeY"));
  const plane0 = mulAdd(slopeX, f32x4(0, 1, 2, 3), v128.load32_splat(lookup, offsetof<Lookups>("firstNearness")));
  const plane1 = add(plane0, slopeY);
  const plane2 = add(plane1, slopeY);
  const row0 = f32x4.gt(v128.load(address), plane0);
  const row1 = f32x4.gt(v128.load(address + rowBytes), plane1);
  const row2 = f32x4.gt(v128.load(address + 2 * rowBytes), plane2);
  const row3 = f32x4.gt(v128.load(address + 3 * rowBytes), add(plane2, slopeY));
  if (!v128.any_true(v128.or(v128.or(row0, row1), v128.or(row2, row3)))) return 0;
  const down = tentWeights(v128.load32_splat(lookup, offsetof<Lookups>("fractionY")));
  const upper = add(v128.and(row0, splatX(down)), v128.and(row1, splatY(down)));
  const lower = add(v128.and(row2, splatZ(down)), v128.and(row3, v128.shuffle<f32>(down, down, 3, 3, 3, 3)));
  const columns = mul(add(upper, lower), tentWeights(v128.load32_splat(lookup, offsetof<Lookups>("fractionX"))));
  const pairs = add(columns, swapHalves(columns));
  return first(add(pairs, swapPairs(pairs)));
}

function blockedShares(map: Raster): v128 {
  const u = clamp(lookups.u, splat(0), splat(<f32>(map.width - 4)));
  const v = clamp(lookups.v, splat(0), splat(<f32>(map.height - 4)));
  const column = f32x4.floor(u);
  const row = f32x4.floor(v);
  const texels = rounded(mulAdd(row, splat(<f32>map.stride), column));
  lookups.address = i32x4.add(i32x4.splat(<i32>map.nearness), i32x4.shl(texels, 2));
  lookups.fractionX = sub(u, column);
  lookups.fractionY = sub(v, row);
  const toFirst = mulAdd(lookups.slopeX, lookups.fractionX, mul(lookups.slopeY, lookups.fractionY));
  lookups.firstNearness = sub(lookups.nearness, toFirst);
  const rowBytes: usize = map.stride << 2;
  return f32x4(
    inline.always(blockedShare(0, rowBytes)),
    inline.always(blockedShare(1, rowBytes)),
    inline.always(blockedShare(2, rowBytes)),
    inline.always(blockedShare(3, rowBytes)),
  );
}

/** Dims the tile by a row of shadow maps that share one light and run from fine to coarse. */
export function castShadows(camera: Raster, maps: usize, count: i32): void {
  const light = changetype<Raster>(maps);
  const origin = offsetTo(camera, light.x, light.y, light.z);
  for (let index = 0; index < QUADS_PER_TILE; index++) {
    const quad = quadAt(index);
    if (!v128.any_true(quad.covered)) continue;
    let unclaimed = v128.and(inline.always(faceLight(light, origin, quad)), splat(1));
    let blocked = splat(0);
    for (let level = 0; level < count && v128.any_true(unclaimed); level++) {
      const map = changetype<Raster>(maps + level * RASTER_BYTES);
      inline.always(placeInMap(map));
      const inside = clamp(mul(lookups.inset, splat(level + 1 < count ? 1 / BLEND_TEXELS : 1)), splat(0), splat(1));
      const claim = mul(unclaimed, inside);
      if (!v128.any_true(claim)) continue;
      blocked = mulAdd(inline.always(blockedShares(map)), claim, blocked);
      unclaimed = sub(unclaimed, claim);
    }
    // Adding, unlike multiplying, leaves no bright seam where a still shadow meets a moving one.
    quad.lit = clamp(sub(quad.lit, blocked), splat(0), splat(1));
  }
}

/** Bits of what a scan found. */
const LIT = 1;
const BLOCKED = 2;

/** Compares a face's plane with every texel that a look-up between the corners of the last `placeInMap` could read. */
function scanFace(map: Raster): i32 {
  const size = f32x4(<f32>map.width, <f32>map.height, <f32>map.width, <f32>map.height);
  const reach = gather(minLane(lookups.u), minLane(lookups.v), maxLane(lookups.u), maxLane(lookups.v));
  const bounds = rounded(clamp(f32x4.floor(add(reach, f32x4(0, 0, 4, 4))), splat(0), size));
  const left = i32x4.extract_lane(bounds, 0) & ~3;
  const top = i32x4.extract_lane(bounds, 1);
  const right = i32x4.extract_lane(bounds, 2);
  const bottom = i32x4.extract_lane(bounds, 3);
  if ((right - left) * (bottom - top) > MAX_SCANNED_TEXELS) return LIT | BLOCKED;

  const slopeX = splatX(lookups.slopeX);
  const firstColumns = sub(add(splat(<f32>left), f32x4(0, 1, 2, 3)), splatX(lookups.u));
  let lit = i32x4.splat(0);
  let blocked = i32x4.splat(0);
  for (let y = top; y < bottom; y++) {
    const row = map.nearness + ((y * map.stride) << 2);
    const start = mulAdd(splatX(lookups.slopeY), sub(splat(<f32>y), splatX(lookups.v)), splatX(lookups.nearness));
    let columns = firstColumns;
    for (let x = left; x < right; x += 4) {
      const isBlocked = f32x4.gt(v128.load(row + (x << 2)), mulAdd(slopeX, columns, start));
      blocked = v128.or(blocked, isBlocked);
      lit = v128.or(lit, v128.not(isBlocked));
      columns = add(columns, splat(4));
    }
  }
  return (v128.any_true(lit) ? LIT : 0) | (v128.any_true(blocked) ? BLOCKED : 0);
}

/** What `castShadows` would do to the flat face between four corners. `Partial` also stands for unknown. */
export function coverOfFace(camera: Raster, maps: usize, count: i32, corners: Quad): Cover {
  const light = changetype<Raster>(maps);
  const facing = faceLight(light, offsetTo(camera, light.x, light.y, light.z), corners);
  if (!v128.any_true(facing)) return Cover.None;
  const tilt = maxOf(f32x4.abs(lookups.tiltX), f32x4.abs(lookups.tiltY));
  if (!i32x4.all_true(v128.and(facing, f32x4.lt(tilt, splat(MAX_SLOPE))))) return Cover.Partial;
  let found = 0;
  let claimed = false;
  for (let level = 0; level < count && !claimed; level++) {
    const map = changetype<Raster>(maps + level * RASTER_BYTES);
    placeInMap(map);
    found |= scanFace(map);
    claimed = i32x4.all_true(f32x4.ge(lookups.inset, splat(level + 1 < count ? BLEND_TEXELS : 1)));
  }
  if (!(found & BLOCKED)) return Cover.None;
  return claimed && !(found & LIT) ? Cover.Full : Cover.Partial;
}
