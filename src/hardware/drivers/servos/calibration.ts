import { z } from "zod";
import { ArmatureError, listed, quoted } from "../../../platform/errors.ts";
import { parseJson, validate } from "../../../platform/parse.ts";
import type { Range } from "../../../platform/schemas.ts";
import { type ArmProfile, servoNames } from "../../../robot/profile.ts";
import type { Calibration } from "../driver.ts";
import { TICKS_PER_TURN } from "./bus.ts";

/** LeRobot divides a turn by 4095, though it has 4096 steps, and its angles are the ones that must be matched. */
const RADIANS_PER_TICK = (2 * Math.PI) / (TICKS_PER_TURN - 1);
const RECALIBRATE = "Calibrate the arm with `armature unit calibrate`, or with a current LeRobot.";
/** Keeps an angle that came from a whole tick from being truncated to the tick below. */
const ROUNDING_TICKS = 1e-6;

function entrySchema(profile: ArmProfile): z.ZodType<Calibration[string]> {
  const maxOffset = profile.protocol === "feetech" ? 2047 : 1_044_479;
  const tick = z
    .int()
    .min(0)
    .max(TICKS_PER_TURN - 1);
  return z
    .object({
      id: z.int().min(0).max(253),
      drive_mode: z.literal([0, 1]),
      homing_offset: z.int().min(-maxOffset).max(maxOffset),
      range_min: tick,
      range_max: tick,
    })
    .refine((entry) => entry.range_min < entry.range_max, "range_min must be below range_max: sweep the joint again");
}

/** Reads a LeRobot calibration file as it is. The result has the profile's joints, in the profile's order. */
export function readCalibration(text: string, fileName: string, profile: ArmProfile): Calibration {
  const refuse = (problem: string): ArmatureError => new ArmatureError("invalid_argument", `${fileName} ${problem}`);
  const file = parseJson(text.replace(/^\uFEFF/, ""), fileName, 8);
  if (typeof file !== "object" || file === null || Array.isArray(file))
    throw refuse("is not a LeRobot calibration, which is an object with an entry for each joint.");
  if ("motor_names" in file || "calib_mode" in file)
    throw refuse(
      `is in LeRobot's old format, which has no servo ids or joint limits and another zero pose. ${RECALIBRATE}`,
    );
  const names = Object.keys(profile.joints);
  const missing = names.filter((name) => !Object.hasOwn(file, name));
  const extra = Object.keys(file).filter((name) => !names.includes(name));
  if (missing.length || extra.length) {
    const lacks = missing.length ? [`lacks ${listed(missing)}`] : [];
    const has = extra.length ? [`has ${listed(extra.map(quoted))}`] : [];
    throw refuse(`${[...lacks, ...has].join(", and ")}. The joints of ${profile.id} are ${listed(names)}.`);
  }
  const entry = entrySchema(profile);
  const calibration = validate(z.object(Object.fromEntries(names.map((name) => [name, entry]))), file, fileName);
  for (const [expected, name] of servoNames(profile)) {
    if (calibration[name].id !== expected)
      throw refuse(
        `gives ${name} the id ${calibration[name].id}, but in ${profile.id} it is servo ${expected}. Use this arm's own file, or a profile that gives the joint that \`servo\`.`,
      );
  }
  return calibration;
}

/** As LeRobot writes it. */
export function formatCalibration(calibration: Calibration): string {
  return `${JSON.stringify(calibration, null, 4)}\n`;
}

/** Between one joint's angle and its servo's Present Position, which already has the homing offset in it. */
export interface JointScale {
  /** In radians a tick. Negative if the servo counts against the joint. */
  slope: number;
  range: Range;
  toRadians(ticks: number): number;
  toTicks(radians: number): number;
}

export function scaleOf(profile: ArmProfile, calibration: Calibration, name: string): JointScale {
  const { range_min: min, range_max: max, drive_mode } = calibration[name];
  const { range, reversed = false, middle = 0 } = profile.joints[name];
  const isGripper = name === profile.gripper?.joint;
  // A Dynamixel applies its drive mode itself, and LeRobot's angles ignore a Feetech's.
  const flipped = reversed !== (isGripper && drive_mode === 1 && profile.protocol === "feetech");
  const slope = (flipped ? -1 : 1) * (isGripper ? (range[1] - range[0]) / (max - min) : RADIANS_PER_TICK);
  const centre = isGripper ? (range[0] + range[1]) / 2 : middle;
  const mid = (min + max) / 2;
  const reach = (Math.abs(slope) * (max - min)) / 2;
  const angle = (ticks: number): number => centre + (ticks - mid) * slope;
  return {
    slope,
    range: isGripper ? [...range] : [centre - reach, centre + reach],
    toRadians: (ticks) => (isGripper ? Math.min(range[1], Math.max(range[0], angle(ticks))) : angle(ticks)),
    toTicks: (radians) => Math.floor((radians - centre) / slope + mid + ROUNDING_TICKS),
  };
}

/** Each joint's calibrated range, in radians. */
export function rangesOf(profile: ArmProfile, calibration: Calibration): Range[] {
  return Object.keys(profile.joints).map((name) => scaleOf(profile, calibration, name).range);
}
