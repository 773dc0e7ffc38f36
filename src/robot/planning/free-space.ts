import type { JointLimits, Joints } from "../joint-space.ts";

/** Where an arm may go on its way to one goal. */
export interface FreeSpace {
  limits: readonly JointLimits[];
  /**
   * Whether the straight line in joint space is clear all along. With `deviation`, so is every curve whose joints each
   * stay that near to the line.
   */
  canTravel(from: Joints, to: Joints, deviation?: Joints): boolean;
  /** Just after `canTravel` has refused a line: the two shapes that blocked it, if that was the cause. */
  lastBlocker(): Blocker | undefined;
}

export interface Blocker {
  /** How far along the line they were found too close, from 0 to 1. */
  share: number;
  /**
   * How many metres more than their clearance they have at these joints. It sets `gradient` to the rate at which each
   * joint widens their gap.
   */
  spareAt(joints: Joints, gradient: Joints): number;
}
