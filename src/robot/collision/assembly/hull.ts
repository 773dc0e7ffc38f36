import {
  absOf,
  add,
  choose,
  dot,
  first,
  gather,
  maxLane,
  maxOf,
  minOf,
  mul,
  splat,
  splatX,
  splatY,
  splatZ,
  sub,
  vectorOf,
} from "../../../platform/assembly/simd";
import { loadAcross, storeAcross } from "./axes";
import { allocate, create } from "./memory";

/** Four vertices: their X, then their Y, then their Z. */
const BLOCK_BYTES: usize = 48;
/** A cluster is a run of blocks. */
const CLUSTER_BYTES: usize = 6 * BLOCK_BYTES;
/** For four clusters, three blocks: the centres of their boxes, their half-extents, and a vertex of each. */
const BOUNDS_BYTES: usize = 3 * BLOCK_BYTES;
/** Up to this size, a scan of all the vertices is quicker than one of the clusters. */
const MAX_SCANNED_BYTES: usize = 64 * BLOCK_BYTES;

/** The vertices of a convex hull, about the centre of their box. */
@unmanaged
export class Hull {
  centre: v128;
  half: v128;
  start: usize;
  end: usize;
  bounds: usize;
  boundsEnd: usize;
}

/** Room for the caller to write vertices, each as X, Y and Z. */
export function allocateVertices(count: i32): usize {
  // The spare bytes let the last vertex be read as a whole vector.
  return allocate(12 * ((count + 3) & ~3) + 4);
}

let low = f32x4.splat(0);
let high = f32x4.splat(0);

/** Sets `low` and `high` to the corners of the box around some vertices, as the caller wrote them. */
function findBox(start: usize, end: usize): void {
  let least = v128.load(start);
  let most = least;
  for (let at = start; at < end; at += 12) {
    least = minOf(least, v128.load(at));
    most = maxOf(most, v128.load(at));
  }
  low = least;
  high = most;
}

/** Rewrites the vertices in place, as blocks. */
export function newHull(points: usize, count: i32): Hull {
  const hull = create<Hull>();
  for (let index = count; index & 3; index++) memory.copy(points + 12 * index, points + 12 * (count - 1), 12);
  hull.start = points;
  hull.end = points + 12 * ((count + 3) & ~3);
  findBox(points, hull.end);
  const centre = mul(add(low, high), vectorOf(0.5, 0.5, 0.5));
  hull.centre = centre;
  hull.half = mul(sub(high, centre), vectorOf(1, 1, 1));
  if (hull.end - points > MAX_SCANNED_BYTES) boundClusters(hull);
  for (let at = points; at < hull.end; at += BLOCK_BYTES) {
    const a = sub(v128.load(at), centre);
    const b = sub(v128.load(at, 12), centre);
    const c = sub(v128.load(at, 24), centre);
    const d = sub(v128.load(at, 36), centre);
    v128.store(at, gather(a, b, c, d));
    v128.store(at, gather(splatY(a), splatY(b), splatY(c), splatY(d)), 16);
    v128.store(at, gather(splatZ(a), splatZ(b), splatZ(c), splatZ(d)), 32);
  }
  return hull;
}

function boundClusters(hull: Hull): void {
  const quads = (hull.end - hull.start + 4 * CLUSTER_BYTES - 1) / (4 * CLUSTER_BYTES);
  hull.bounds = allocate(quads * BOUNDS_BYTES);
  hull.boundsEnd = hull.bounds + quads * BOUNDS_BYTES;
  for (let cluster: usize = 0; cluster < 4 * quads; cluster++) {
    // Those that fill up the last four are given the last vertex.
    const start = min(hull.start + cluster * CLUSTER_BYTES, hull.end - 12);
    findBox(start, min(start + CLUSTER_BYTES, hull.end));
    const at = hull.bounds + (cluster >> 2) * BOUNDS_BYTES + 4 * (cluster & 3);
    const centre = mul(add(low, high), splat(0.5));
    storeAcross(at, sub(centre, hull.centre));
    // Widened for rounding, so that no vertex is ever beyond its cluster's bound.
    storeAcross(
      at + BLOCK_BYTES,
      add(sub(high, centre), splat(1e-6 * first(maxLane(add(absOf(hull.centre), hull.half))))),
    );
    storeAcross(at + 2 * BLOCK_BYTES, sub(v128.load(start), hull.centre));
  }
}

function alongBlock(block: usize, x: v128, y: v128, z: v128): v128 {
  return dot(v128.load(block), v128.load(block, 16), v128.load(block, 32), x, y, z);
}

/** During a search, for each lane: the farthest that a vertex is along the direction, and that vertex's block. */
let farthest = f32x4.splat(0);
let farthestBlocks = i32x4.splat(0);

function scan(start: usize, end: usize, x: v128, y: v128, z: v128): void {
  let best = farthest;
  let blocks = farthestBlocks;
  for (let at = start; at < end; at += BLOCK_BYTES) {
    const along = alongBlock(at, x, y, z);
    // Addresses only rise, so the latest to be better is the greatest.
    blocks = i32x4.max_u(blocks, v128.and(f32x4.gt(along, best), i32x4.splat(i32(at))));
    best = maxOf(best, along);
  }
  farthest = best;
  farthestBlocks = blocks;
}

/** Scans only the clusters whose boxes reach as far as some vertex is known to. */
function scanClusters(hull: Hull, x: v128, y: v128, z: v128): void {
  let known = splat(-Infinity);
  for (let at = hull.bounds; at < hull.boundsEnd; at += BOUNDS_BYTES)
    known = maxOf(known, alongBlock(at + 2 * BLOCK_BYTES, x, y, z));
  known = maxLane(known);
  for (let at = hull.bounds, start = hull.start; at < hull.boundsEnd; at += BOUNDS_BYTES, start += 4 * CLUSTER_BYTES) {
    const reach = add(alongBlock(at, x, y, z), alongBlock(at + BLOCK_BYTES, absOf(x), absOf(y), absOf(z)));
    for (let open = i32x4.bitmask(f32x4.ge(reach, known)); open; open &= open - 1) {
      const cluster = start + ctz(open) * CLUSTER_BYTES;
      scan(cluster, min(cluster + CLUSTER_BYTES, hull.end), x, y, z);
    }
  }
}

export function farthestVertex(hull: Hull, direction: v128): v128 {
  farthest = splat(-Infinity);
  farthestBlocks = i32x4.splat(i32(hull.start));
  if (hull.bounds) scanClusters(hull, splatX(direction), splatY(direction), splatZ(direction));
  else scan(hull.start, hull.end, splatX(direction), splatY(direction), splatZ(direction));
  const isBest = f32x4.eq(farthest, maxLane(farthest));
  const addresses = choose(isBest, i32x4.add(farthestBlocks, i32x4(0, 4, 8, 12)), i32x4.splat(0));
  const pairs = i32x4.max_u(addresses, v128.shuffle<i32>(addresses, addresses, 2, 3, 0, 1));
  return loadAcross(max<u32>(i32x4.extract_lane(pairs, 0), i32x4.extract_lane(pairs, 1)));
}

/** The greatest length of a vertex, counting the parts for which `counted` is 1. */
export function farthestOut(hull: Hull, counted: v128): f32 {
  let most = splat(0);
  for (let at = hull.start; at < hull.end; at += BLOCK_BYTES) {
    const x = mul(v128.load(at), splatX(counted));
    const y = mul(v128.load(at, 16), splatY(counted));
    const z = mul(v128.load(at, 32), splatZ(counted));
    most = maxOf(most, dot(x, y, z, x, y, z));
  }
  return sqrt(first(maxLane(most)));
}
