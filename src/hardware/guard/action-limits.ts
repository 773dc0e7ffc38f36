import { ArmatureError } from "../../platform/errors.ts";
import type { Action } from "../../robot/action.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { JointLimits } from "../../robot/joint-space.ts";

/** The joints that one motion may drive, by index, each with the limits that hold for it. */
export type DrivenJoints = ReadonlyMap<number, JointLimits>;

/**
 * Every action for a real arm passes through here. Whatever is wanted, each goal stays in range and moves no faster
 * than its joint may. One that lies outside its range may stay there or come back. `goals` are the last that were sent.
 */
export function limitAction(
  { joints, positions, speedShare = 1 }: Action,
  driven: DrivenJoints,
  goals: readonly (number | undefined)[],
  periodS: number,
): Action {
  const limited = Float64Array.from(joints, (joint, at) => {
    const [limits, goal] = [driven.get(joint), goals[joint]];
    if (!limits || goal === undefined)
      throw new ArmatureError("wrong_state", "A motion was stopped: it drove a joint that is limp, or is not its own.");
    const reach = limits.maxSpeed * periodS * clamp(speedShare, 0, 1);
    const allowed = clamp(positions[at], Math.min(limits.lower, goal), Math.max(limits.upper, goal));
    return clamp(allowed, goal - reach, goal + reach);
  });
  if (limited.some(Number.isNaN))
    throw new ArmatureError("invalid_argument", "A motion was stopped: one of its targets is not a number.");
  return { joints, positions: limited };
}
