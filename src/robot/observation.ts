import type { Joints } from "./joint-space.ts";

/** What a robot measures at one moment. Each list is in the order of its description's joints. */
export interface Observation {
  /** In seconds, on the robot's own clock: the simulation's, or the monotonic one. */
  time: number;
  positions: Joints;
  /** In rad/s or m/s. */
  velocities: Joints;
  /** Signed shares of each actuator's full effort. 0 where a model sets no limit to it. */
  loads: Joints;
  /** By the names in the description. */
  sensors: Record<string, number[]>;
}

/** The positions of some joints, given by index. */
export function positionsOf({ positions }: Observation, joints: readonly number[]): Joints {
  return Float64Array.from(joints, (joint) => positions[joint]);
}
