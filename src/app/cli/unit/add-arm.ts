import type { Calibration } from "../../../hardware/drivers/driver.ts";
import { ArmatureError, invalid, listed, messageOf } from "../../../platform/errors.ts";
import { shellQuote } from "../../../platform/text.ts";
import type { ArmProfile } from "../../../robot/profile.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";
import { readWorld } from "../../../sim/world-files.ts";
import { checkFreeForServos } from "./ports.ts";
import { lerobotFiles, readCalibrationFile } from "./profile-files.ts";
import { type AddOptions, type Registration, refuseOtherOptions } from "./registration.ts";
import { UNREHEARSED_WARNING } from "./registry.ts";
import { checkServos } from "./servo-check.ts";
import { twinFor } from "./twin-files.ts";
import { checkJoints, VERIFY_PLAN, withReversed } from "./verify.ts";

/** An arm cannot be registered without a calibration, and so cannot be armed without one. */
function calibrationFor(
  name: string,
  profile: ArmProfile,
  { calibration, device, port, baud }: AddOptions,
): Promise<Calibration> {
  if (calibration !== undefined) return readCalibrationFile(calibration, profile);
  const saved = lerobotFiles(profile).map((file) => `\n  --calibration ${shellQuote(file)}`);
  const give = saved.length
    ? `LeRobot has saved some here. Add this arm's own:${saved.join("")}\nOr`
    : "Give LeRobot's file with --calibration, or";
  const words = [name, "--device", device, "--port", port, ...(baud ? ["--baud", String(baud)] : [])];
  throw new ArmatureError(
    "invalid_argument",
    `An arm needs its calibration. ${give} make one:\n  armature unit calibrate ${words.map(shellQuote).join(" ")}`,
  );
}

export async function armRegistration(
  name: string,
  device: ArmProfile,
  options: AddOptions,
  sources: WorldSources,
): Promise<Registration> {
  const { leader, model } = device;
  if (leader && (options.world ?? options.unrehearsed) !== undefined)
    throw invalid(`${device.id} is a leader arm, which never moves by itself. Leave out --world and --unrehearsed.`);
  refuseOtherOptions(options, ["calibration", "reverse", model ? "world" : "unrehearsed"]);
  if (!model && !leader && !options.unrehearsed)
    throw invalid(
      `${device.id} has no model. ${UNREHEARSED_WARNING} To accept that, add --unrehearsed. Or give a profile that has a model.`,
    );
  const { baud = device.baud, world, skipVerify } = options;
  const profile = { ...withReversed(device, options.reverse), baud };
  const calibration = await calibrationFor(name, profile, options);
  const twin = twinFor(profile, world === undefined ? undefined : readWorld(world, sources));
  const reversed = Object.keys(profile.joints).filter((joint) => profile.joints[joint].reversed);
  const twinText = twin
    ? `${model}, ${world ? `in ${world}` : "on a bare table"}`
    : `none, so it takes joint commands only. ${UNREHEARSED_WARNING}`;
  return {
    fields: { profile, calibration, twin },
    plan: [
      ["calibration", options.calibration ?? ""],
      ["reversed", listed(reversed)],
      leader ? ["leads", listed(leader.followers)] : ["twin", twinText],
      ["verify", skipVerify ? "skipped: a reversed joint or a wrong zero goes unnoticed" : VERIFY_PLAN],
    ],
    verify: skipVerify ? undefined : (unit) => checkJoints({ ...unit, profile, calibration }, options),
    async warnings(unit, others, home) {
      try {
        await checkFreeForServos(unit.port, [unit, ...others], home);
        const findings = await checkServos(unit.port, profile, calibration);
        return findings.filter(({ status }) => status === "problem").map(({ message }) => message);
      } catch (error) {
        return [messageOf(error)];
      }
    },
  };
}
