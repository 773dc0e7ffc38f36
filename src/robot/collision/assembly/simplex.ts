// GJK's simplex, in double precision: close to contact, the direction comes from small differences of large numbers.

import { add, first, mul, splat, splatY, splatZ, sub, vectorOf } from "../../../platform/assembly/simd";

@unmanaged
class Point {
  x: f64;
  y: f64;
  z: f64;

  set(x: f64, y: f64, z: f64): void {
    this.x = x;
    this.y = y;
    this.z = z;
  }

  dot(other: Point): f64 {
    return this.x * other.x + this.y * other.y + this.z * other.z;
  }

  setDifference(a: Point, b: Point): void {
    this.set(a.x - b.x, a.y - b.y, a.z - b.z);
  }

  setCross(a: Point, b: Point): void {
    this.set(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
  }
}

const POINTS = memory.data(24 * 10, 8);
/** The corners that are kept are points 0 to 2, and the edges to them from the newest are 3 to 5. */
const EDGES = 3;
const NEWEST = 6;
const NEAREST = 7;
const NORMAL = 8;
const SCRATCH = 9;

function point(index: i32): Point {
  return changetype<Point>(POINTS + 24 * index);
}

/** For each corner, the first of the two points whose difference it is. */
const SOURCES = memory.data(16 * 4, 16);

let corners = 0;
/** A bit for each corner that, with the newest, holds the nearest point found so far. */
let kept = 0;
/** That point's shares of the edges to those corners. */
let firstShare: f64 = 0;
let secondShare: f64 = 0;
/** From the origin to the simplex. It is 0 if the origin is inside. */
export let squaredToSimplex: f64 = 0;

export function emptySimplex(): void {
  corners = 0;
  squaredToSimplex = Infinity;
}

/** The unit vector from the origin to the simplex's nearest point. */
export function towardsSimplex(): v128 {
  const nearest = point(NEAREST);
  const scale = 1 / sqrt(squaredToSimplex);
  return vectorOf(f32(nearest.x * scale), f32(nearest.y * scale), f32(nearest.z * scale));
}

function partOf(a: v128, b: v128): f64 {
  return f64(first(a)) - f64(first(b));
}

/** Adds the corner `a` − `b`, and keeps only the corners of the feature that is nearest to the origin. */
export function addCorner(a: v128, b: v128): void {
  const newest = point(NEWEST);
  newest.set(partOf(a, b), partOf(splatY(a), splatY(b)), partOf(splatZ(a), splatZ(b)));
  squaredToSimplex = Infinity;
  consider(newest.x, newest.y, newest.z, 0, 0, 0);
  for (let corner = 0; corner < corners; corner++) {
    point(EDGES + corner).setDifference(point(corner), newest);
    considerEdge(corner);
    for (let other = 0; other < corner; other++) considerFace(other, corner);
  }
  if (corners === 3 && enclosesOrigin()) squaredToSimplex = 0;
  let count = 0;
  for (let corner = 0; corner < corners; corner++) {
    const from = point(corner);
    if (!(kept & (1 << corner))) continue;
    v128.store(SOURCES + 16 * count, v128.load(SOURCES + 16 * corner));
    point(count++).set(from.x, from.y, from.z);
  }
  v128.store(SOURCES + 16 * count, a);
  point(count).set(newest.x, newest.y, newest.z);
  corners = count + 1;
}

/** The mix of the corners' first points that gives the nearest point. */
export function nearestSource(): v128 {
  const newest = v128.load(SOURCES + 16 * (corners - 1));
  const toFirst = mul(sub(v128.load(SOURCES), newest), splat(f32(firstShare)));
  return add(add(newest, toFirst), mul(sub(v128.load(SOURCES, 16), newest), splat(f32(secondShare))));
}

function consider(x: f64, y: f64, z: f64, corners: i32, shareA: f64, shareB: f64): void {
  const squared = x * x + y * y + z * z;
  if (squared >= squaredToSimplex) return;
  squaredToSimplex = squared;
  point(NEAREST).set(x, y, z);
  kept = corners;
  firstShare = shareA;
  secondShare = shareB;
}

function considerEdge(corner: i32): void {
  const newest = point(NEWEST);
  const edge = point(EDGES + corner);
  const ahead = -newest.dot(edge);
  if (ahead <= 0) return;
  const share = min(1, ahead / edge.dot(edge));
  consider(newest.x + share * edge.x, newest.y + share * edge.y, newest.z + share * edge.z, 1 << corner, share, 0);
}

function considerFace(a: i32, b: i32): void {
  const newest = point(NEWEST);
  const normal = point(NORMAL);
  const across = point(SCRATCH);
  normal.setCross(point(EDGES + a), point(EDGES + b));
  across.setCross(normal, newest);
  // The origin's foot on the face, as shares of the two edges, each times `area`.
  const area = normal.dot(normal);
  const alongA = -across.dot(point(EDGES + b));
  const alongB = across.dot(point(EDGES + a));
  if (alongA <= 0 || alongB <= 0 || alongA + alongB > area) return;
  const height = normal.dot(newest) / area;
  consider(height * normal.x, height * normal.y, height * normal.z, (1 << a) | (1 << b), alongA / area, alongB / area);
}

function enclosesOrigin(): bool {
  const normal = point(NORMAL);
  let volume: f64 = 0;
  let sum: f64 = 0;
  for (let corner = 0; corner < 3; corner++) {
    normal.setCross(point(EDGES + ((corner + 1) % 3)), point(EDGES + ((corner + 2) % 3)));
    volume = normal.dot(point(EDGES + corner));
    const share = -normal.dot(point(NEWEST)) / volume;
    // A flat simplex gives no number here, and encloses nothing.
    if (!(share >= 0)) return false;
    sum += share;
  }
  return sum <= 1;
}
