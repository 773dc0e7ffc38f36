import {
  add,
  choose,
  dot,
  first,
  gather,
  lengthOf,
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
import { Axes } from "./axes";
import { Link, links } from "./link";
import { allocate, create } from "./memory";

/** In the order of `KINDS` in ../kernel.ts. */
export enum Kind {
  Sphere,
  Capsule,
  Box,
  Cylinder,
  Ellipsoid,
  Hull,
}

/** One of a list of shapes whose gap from another may be less than that of their kind of pair. */
@unmanaged
export class Exception {
  other: Shape;
  clearance: f32;
  next: Exception;
}

/**
 * A convex core, grown by `rounding`, and posed in its link's frame. A sphere's core is a point, and a capsule's is a
 * line along Z.
 */
@unmanaged
export class Shape extends Axes {
  /** Half of the box around its core, whose centre is the origin. */
  half: v128;
  rounding: f32;
  /** The farthest that its core is from the origin. */
  radius: f32;
  kind: Kind;
  id: i32;
  group: i32;
  link: Link;
  /** A hull's vertices, in blocks: the X of four, then their Y, then their Z. */
  vertices: usize;
  verticesEnd: usize;
  exceptions: Exception;

  /** The point of its core that is farthest along a direction. Both are in its own frame. */
  support(direction: v128): v128 {
    const half = this.half;
    if (this.kind === Kind.Hull) return farthestVertex(this, direction);
    const corner = v128.xor(half, v128.and(direction, splat(-0.0)));
    if (this.kind < Kind.Cylinder) return corner;
    const isCylinder = this.kind === Kind.Cylinder;
    const stretched = mul(direction, isCylinder ? vectorOf(1, 1, 0) : half);
    const round = mul(mul(stretched, splat(1 / max(lengthOf(stretched), 1e-18))), half);
    return isCylinder ? add(round, mul(corner, vectorOf(0, 0, 1))) : round;
  }

  /** The farthest that its core is from the line through its origin along one of its axes. */
  radiusAbout(axis: v128): f32 {
    const across = sub(vectorOf(1, 1, 1), axis);
    if (this.kind === Kind.Hull) return farthestOut(this, across);
    const half = mul(this.half, across);
    if (this.kind === Kind.Ellipsoid) return first(maxLane(half));
    if (this.kind !== Kind.Cylinder) return lengthOf(half);
    return lengthOf(vectorOf(max(first(half), first(splatY(half))), 0, first(splatZ(half))));
  }
}

/** `axes` has its pose in the world. A hull has `count` vertices at `points`, which has room for whole blocks. */
export function newShape(kind: Kind, linkIndex: i32, axes: Axes, size: v128, points: usize, count: i32): Shape {
  const shape = create<Shape>();
  shape.kind = kind;
  shape.link = links.at(linkIndex);
  shape.half = size;
  if (kind <= Kind.Capsule) {
    shape.rounding = first(size);
    shape.half = kind === Kind.Sphere ? splat(0) : vectorOf(0, 0, first(splatZ(size)) - shape.rounding);
  }
  const origin = kind === Kind.Hull ? add(axes.origin, axes.outward(takeVertices(shape, points, count))) : axes.origin;
  const frame = shape.link.reference;
  shape.orient(frame.inward(axes.x), frame.inward(axes.z));
  shape.origin = frame.inward(sub(origin, frame.origin));
  shape.radius = shape.radiusAbout(splat(0));
  return shape;
}

export function allocateVertices(count: i32): usize {
  // The spare bytes let the last vertex be read as a whole vector.
  return allocate(12 * ((count + 3) & ~3) + 4);
}

/** Rewrites the vertices as blocks, about the centre of their box, and returns that centre. */
function takeVertices(shape: Shape, points: usize, count: i32): v128 {
  const mask = vectorOf(1, 1, 1);
  let low = v128.load(points);
  let high = low;
  for (let index = 1; index < count; index++) {
    const point = v128.load(points + 12 * index);
    low = minOf(low, point);
    high = maxOf(high, point);
  }
  for (let index = count; index & 3; index++) memory.copy(points + 12 * index, points, 12);
  const centre = mul(mul(add(low, high), splat(0.5)), mask);
  shape.half = mul(sub(high, centre), mask);
  shape.vertices = points;
  shape.verticesEnd = points + 12 * ((count + 3) & ~3);
  for (let at = points; at < shape.verticesEnd; at += 48) {
    const a = sub(v128.load(at), centre);
    const b = sub(v128.load(at, 12), centre);
    const c = sub(v128.load(at, 24), centre);
    const d = sub(v128.load(at, 36), centre);
    v128.store(at, gather(a, b, c, d));
    v128.store(at, gather(splatY(a), splatY(b), splatY(c), splatY(d)), 16);
    v128.store(at, gather(splatZ(a), splatZ(b), splatZ(c), splatZ(d)), 32);
  }
  return centre;
}

function farthestVertex(shape: Shape, direction: v128): v128 {
  const x = splatX(direction);
  const y = splatY(direction);
  const z = splatZ(direction);
  let best = splat(-Infinity);
  let blocks = i32x4.splat(i32(shape.vertices));
  for (let at = shape.vertices, end = shape.verticesEnd; at < end; at += 48) {
    const along = dot(v128.load(at), v128.load(at, 16), v128.load(at, 32), x, y, z);
    // Addresses only rise, so the latest to be better is the greatest.
    blocks = i32x4.max_u(blocks, v128.and(f32x4.gt(along, best), i32x4.splat(i32(at))));
    best = maxOf(best, along);
  }
  const addresses = choose(f32x4.eq(best, maxLane(best)), i32x4.add(blocks, i32x4(0, 4, 8, 12)), i32x4.splat(0));
  const pairs = i32x4.max_u(addresses, v128.shuffle<i32>(addresses, addresses, 2, 3, 0, 1));
  const at = usize(max<u32>(i32x4.extract_lane(pairs, 0), i32x4.extract_lane(pairs, 1)));
  return vectorOf(load<f32>(at), load<f32>(at, 16), load<f32>(at, 32));
}

/** The greatest length of a vertex, counting the parts for which `counted` is 1. */
function farthestOut(shape: Shape, counted: v128): f32 {
  let most = splat(0);
  for (let at = shape.vertices; at < shape.verticesEnd; at += 48) {
    const x = mul(v128.load(at), splatX(counted));
    const y = mul(v128.load(at, 16), splatY(counted));
    const z = mul(v128.load(at, 32), splatZ(counted));
    most = maxOf(most, dot(x, y, z, x, y, z));
  }
  return sqrt(first(maxLane(most)));
}
