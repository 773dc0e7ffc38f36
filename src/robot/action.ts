import type { Joints } from "./joint-space.ts";

/** Targets for one control period. A jaw is a joint like the others, and those left out keep their targets. */
export interface Action {
  /** Indices in the description's joints. The other lists are in this order. */
  joints: readonly number[];
  positions: Joints;
  /** How fast the targets move, for servos that can follow more closely when they know. Default: 0. */
  velocities?: Joints;
  /** The share of its allowed speed at which a real servo's goal may move to the target. Default 1. */
  speedShare?: number;
}
