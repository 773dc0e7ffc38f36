/** In metres. Shapes that overlap by more than this are inside each other, and not in a soft contact. */
export const DEEP_OVERLAP_M = 0.001;

/** What a move of one arm could hit, as plain data. A shape is named by its index in `shapes`' lists. */
export interface CollisionModel {
  shapes: Shapes;
  /** The shapes of the arm's links, and of what it holds. */
  movers: MovingShape[];
  pairs: CollisionPair[];
}

/** The bounds of every shape, each in its own frame. Lengths are in metres. */
export interface Shapes {
  /** The link or object that each is part of. */
  bodies: Int32Array;
  /** Of a sphere about the shape's origin. */
  radii: Float64Array;
  /** n×6: the centre and the half-extents of a box. */
  boxes: Float64Array;
  /** 1 for a plane, which has no bounds and faces along its Z. */
  planes: Uint8Array;
}

/** A shape that moves with the arm. */
export interface MovingShape {
  shape: number;
  /** The link that carries it: its own body, or the hand if it is held. */
  carrier: number;
  held: boolean;
  /** The arm's axes above it, from the base outwards, each with the farthest that the carrier can be from it. */
  axes: { id: number; joint: number; ratio: number; slides: boolean; reach: number }[];
}

/** Two shapes that a move of the arm could bring together. */
export interface CollisionPair {
  a: number;
  b: number;
  /** Indices of their movers. `other` is -1 if `b` stands still. */
  mover: number;
  other: number;
  /** How many axes carry both. Those cannot change the gap between them. */
  shared: number;
  held: boolean;
  /** Whether `b` is part of the fixed world, and not of the robot or a loose object. */
  fixed: boolean;
}

/** Where the shapes are, and their true distances. The physics engine gives these. */
export interface ShapePoses {
  /** n×3, in the world. */
  readonly centres: Float64Array;
  /** n×9: each shape's rotation matrix, by rows. */
  readonly axes: Float64Array;
  /** Moves the arm, and what it holds, to these joints. */
  place(joints: Float64Array): void;
  /** Negative for an overlap, and never more than `max`. */
  exactDistance(a: number, b: number, max: number): number;
}
