import type { JointLimits, Joints } from "../joint-space.ts";

/** Where an arm may go on its way to one goal. */
export interface FreeSpace {
  limits: readonly JointLimits[];
  /**
   * Whether the straight line in joint space is clear all along. With `deviation`, so is every curve whose joints each
   * stay that near to the line.
   */
  canTravel(from: Joints, to: Joints, deviation?: Joints): boolean;
}
