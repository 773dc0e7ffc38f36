// LeRobot's calibration files.
import { z } from "zod";
import { ArmatureError, listed, quoted } from "../../../platform/errors.ts";
import { parseJson, validate } from "../../../platform/parse.ts";
import { type ArmProfile, servoNames } from "../../../robot/profile.ts";
import type { Calibration } from "../driver.ts";
import { type ServoProtocol, TICKS_PER_TURN } from "./bus.ts";

const RECALIBRATE = "Calibrate the arm with `armature unit calibrate`, or with a current LeRobot.";

function entrySchema({ maxOffset }: ServoProtocol): z.ZodType<Calibration[string]> {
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
export function readCalibration(
  text: string,
  fileName: string,
  profile: ArmProfile,
  servos: ServoProtocol,
): Calibration {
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
  const entry = entrySchema(servos);
  const calibration = validate(z.object(Object.fromEntries(names.map((name) => [name, entry]))), file, fileName);
  for (const [expected, name] of servoNames(profile)) {
    if (calibration[name].id !== expected)
      throw refuse(
        `gives ${name} the id ${calibration[name].id}, but in ${profile.id} it is servo ${expected}. Use this arm's own file, or a profile that gives the joint that \`servo\`.`,
      );
    const { driveMode = calibration[name].drive_mode } = profile.joints[name];
    if (calibration[name].drive_mode !== driveMode)
      throw refuse(`gives ${name} the wrong drive_mode: in ${profile.id} it is ${driveMode}. ${RECALIBRATE}`);
  }
  return calibration;
}

/** As LeRobot writes it. */
export function formatCalibration(calibration: Calibration): string {
  return `${JSON.stringify(calibration, null, 4)}\n`;
}
