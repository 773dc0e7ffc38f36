import {
  add,
  first,
  lengthOf,
  maxLane,
  mul,
  splat,
  splatY,
  splatZ,
  sub,
  vectorOf,
} from "../../../platform/assembly/simd";
import { Axes } from "./axes";
import { farthestOut, farthestVertex, Hull, newHull } from "./hull";
import { Link, links } from "./link";
import { create } from "./memory";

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
  hull: Hull;
  exceptions: Exception;

  /** The point of its core that is farthest along a direction. Both are in its own frame. */
  support(direction: v128): v128 {
    const half = this.half;
    if (this.kind === Kind.Hull) return farthestVertex(this.hull, direction);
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
    if (this.kind === Kind.Hull) return farthestOut(this.hull, across);
    const half = mul(this.half, across);
    if (this.kind === Kind.Ellipsoid) return first(maxLane(half));
    if (this.kind !== Kind.Cylinder) return lengthOf(half);
    return lengthOf(vectorOf(max(first(half), first(splatY(half))), 0, first(splatZ(half))));
  }
}

/** `axes` has its pose in the world. A hull has `count` vertices at `points`. */
export function newShape(kind: Kind, linkIndex: i32, axes: Axes, size: v128, points: usize, count: i32): Shape {
  const shape = create<Shape>();
  shape.kind = kind;
  shape.link = links.at(linkIndex);
  shape.half = size;
  if (kind <= Kind.Capsule) {
    shape.rounding = first(size);
    shape.half = kind === Kind.Sphere ? splat(0) : vectorOf(0, 0, first(splatZ(size)) - shape.rounding);
  }
  let origin = axes.origin;
  if (kind === Kind.Hull) {
    shape.hull = newHull(points, count);
    shape.half = shape.hull.half;
    origin = add(origin, axes.outward(shape.hull.centre));
  }
  const frame = shape.link.reference;
  shape.orient(frame.inward(axes.x), frame.inward(axes.z));
  shape.origin = frame.inward(sub(origin, frame.origin));
  shape.radius = shape.radiusAbout(splat(0));
  return shape;
}
