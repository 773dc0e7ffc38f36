import type { Action } from "./action.ts";
import type { RobotDescription } from "./description.ts";
import type { Observation } from "./observation.ts";

/** A robot as its control loop sees it, simulated or real. Neither method waits. */
export interface Robot {
  readonly description: RobotDescription;
  /** The time that the present control period covers, in seconds. A real robot's varies a little. */
  readonly periodS: number;
  getObservation(): Observation;
  /** Returns the action as it was really sent, which limits may have cut short. */
  sendAction(action: Action): Action;
}

/**
 * Work that takes time, such as a motion. Each `yield` lets one control period pass: a step of the physics, or a tick
 * of a real arm's loop. Whoever runs it can stop it between any two.
 */
export type Steps<Result> = Generator<void, Result, void>;
