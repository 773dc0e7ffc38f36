import type { Vec3 } from "../geometry/vector.ts";
import type { Joints } from "../joint-space.ts";
import type { Screw } from "../kinematics/forward-kinematics.ts";

/** In metres. Shapes that overlap by more than this are inside each other, and not in a soft contact. */
export const DEEP_OVERLAP_M = 0.001;

/** How two groups of shapes are checked. Each kind keeps its own gap. */
export const PAIR = {
  unchecked: 0,
  /** Both move with the arm. */
  links: 1,
  /** What the arm holds, and anything that stands still. */
  held: 2,
  /** A link, and a loose object or a part of a robot that stands still. */
  loose: 3,
  /** A link, and the fixed world. */
  fixed: 4,
} as const;

/**
 * An arm and all that it could hit, as plain data. Everything is in the world, in metres, as it lies when the arm is
 * at `reference`.
 */
export interface CollisionModel {
  reference: Joints;
  /** Link 0 is all that stands still. Link 1 is what the first of these carries, and so on. */
  links: Link[];
  /** Those that move come first. */
  shapes: Shape[];
  /** A row for each group that moves, which holds a `PAIR` for each group. */
  pairs: Uint8Array;
  groupCount: number;
  tool: { link: number; position: Vec3 };
}

export interface Link {
  screw: Screw;
  /** The link that carries its joint, which comes before it. */
  parent: number;
}

/** A convex shape. A capsule and a cylinder lie along their Z. */
export interface Shape {
  /** The caller's name for it, which a collision gives back. */
  id: number;
  kind: "sphere" | "capsule" | "box" | "cylinder" | "ellipsoid" | "hull";
  link: number;
  /** The shapes of a group are parts of one body, and are checked against the same others. */
  group: number;
  /** Half of its extent along each of its axes. A hull's is not read. */
  half: Vec3;
  position: Vec3;
  xAxis: Vec3;
  zAxis: Vec3;
  /** n×3, in its own frame: a hull is the smallest convex shape that holds these. See `inSpatialOrder`. */
  vertices?: Float32Array;
}
