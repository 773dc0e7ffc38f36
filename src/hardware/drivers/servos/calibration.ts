import type { Range } from "../../../platform/schemas.ts";
import type { ArmProfile } from "../../../robot/profile.ts";
import type { Calibration } from "../driver.ts";
import { type ServoProtocol, TICKS_PER_TURN } from "./bus.ts";

/** LeRobot divides a turn by 4095, though it has 4096 steps, and its angles are the ones that must be matched. */
const RADIANS_PER_TICK = (2 * Math.PI) / (TICKS_PER_TURN - 1);
/** Keeps an angle that came from a whole tick, and was given to six decimals, from being truncated to the tick below. */
const ROUNDING_TICKS = 2e-3;

/** Converts between a joint's angle and its servo's Present Position, which already includes the homing offset. */
export interface JointScale {
  /** In radians a tick. Negative if the servo counts against the joint. */
  slope: number;
  range: Range;
  toRadians(ticks: number): number;
  toTicks(radians: number): number;
}

/** A joint's zero is the middle of its calibrated ticks. A gripper's ticks are stretched over its whole range. */
function spanOf(
  profile: ArmProfile,
  calibration: Calibration,
  name: string,
): { step: number; centre: number; range: Range } {
  const { range_min: min, range_max: max } = calibration[name];
  const { range, middle = 0 } = profile.joints[name];
  if (name === profile.gripper?.joint)
    return { step: (range[1] - range[0]) / (max - min), centre: (range[0] + range[1]) / 2, range: [...range] };
  const reach = (RADIANS_PER_TICK * (max - min)) / 2;
  return { step: RADIANS_PER_TICK, centre: middle, range: [middle - reach, middle + reach] };
}

export function scaleOf(
  profile: ArmProfile,
  calibration: Calibration,
  name: string,
  servos: ServoProtocol,
): JointScale {
  const { range_min: min, range_max: max, drive_mode } = calibration[name];
  const { reversed = false } = profile.joints[name];
  const { step, centre, range } = spanOf(profile, calibration, name);
  const isGripper = name === profile.gripper?.joint;
  // Where the servo does not apply the drive mode, LeRobot applies it to the gripper alone, and not to joint angles.
  const flipped = reversed !== (isGripper && drive_mode === 1 && !servos.appliesDriveMode);
  const slope = flipped ? -step : step;
  const mid = (min + max) / 2;
  const angle = (ticks: number): number => centre + (ticks - mid) * slope;
  return {
    slope,
    range,
    toRadians: (ticks) => (isGripper ? Math.min(range[1], Math.max(range[0], angle(ticks))) : angle(ticks)),
    toTicks: (radians) => Math.floor((radians - centre) / slope + mid + ROUNDING_TICKS),
  };
}

/** Each joint's calibrated range, in radians. */
export function rangesOf(profile: ArmProfile, calibration: Calibration): Range[] {
  return Object.keys(profile.joints).map((name) => spanOf(profile, calibration, name).range);
}
