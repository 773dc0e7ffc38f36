import type { CollisionModel } from "../collision/collision-model.ts";
import type { Joints } from "../joint-space.ts";

/** An arm with its jaws, and all that is fixed around it. Its joints are those of the stream. */
export interface GuardModel extends CollisionModel {
  /** By a shape's id. */
  labels: Record<number, string>;
}

/** Something that the arm is near, to first order about the joints `at`. */
export interface Boundary {
  /** The same for each measurement of one pair of shapes, or of one face of the box. */
  key: number;
  at: Joints;
  /** In metres: how much nearer it may come. Negative if it is nearer than it is steered to be. */
  spare: number;
  /** The rate at which each joint adds to that. */
  gradient: Joints;
  reason: string;
}
