import type { Calibration } from "../../../hardware/drivers/driver.ts";
import type { Unit } from "../../../hardware/units/registry.ts";
import { ArmatureError, listed, messageOf } from "../../../platform/errors.ts";
import { newId } from "../../../platform/ids.ts";
import { checkName } from "../../../platform/parse.ts";
import { openProject } from "../../../platform/project/project.ts";
import type { Range } from "../../../platform/schemas.ts";
import { Home } from "../../../platform/store/home.ts";
import { shellQuote } from "../../../platform/text.ts";
import { type ArmProfile, type DeviceProfile, isArm } from "../../../robot/profile.ts";
import type { WorldSources } from "../../../sim/model/compose.ts";
import { readWorld } from "../../../sim/world-files.ts";
import type { CommonOptions } from "../options.ts";
import { confirm, print, printJson } from "../terminal.ts";
import { isArmUnit } from "./limp-arm.ts";
import { addressFrom, checkFreeForServos, portProblemAt, serialNumberAt } from "./ports.ts";
import { lerobotFiles, projectFor, readCalibrationFile, readProfile } from "./profile-files.ts";
import { readUnits, refuseDuplicatePort, sameName, saveUnit, UNREHEARSED_WARNING, voidsGrants } from "./registry.ts";
import { checkServos } from "./servo-check.ts";
import { travelPlan } from "./travel.ts";
import { copyTwinFiles, removeUnitFolder, twinFor } from "./twin-files.ts";
import { checkJoints, VERIFY_PLAN, withReversed } from "./verify.ts";

interface AddOptions extends CommonOptions {
  device: string;
  port: string;
  calibration?: string;
  skipVerify?: boolean;
  reverse?: string[];
  world?: string;
  project?: string;
  baud?: number;
  acceptLateStop?: boolean;
  unrehearsed?: boolean;
  travel?: Record<string, Range>;
  maxFeed?: number;
  maxSpindle?: number;
  maxHotend?: number;
  maxBed?: number;
}

function refuseMisplaced(profile: DeviceProfile, options: AddOptions): void {
  const arm = isArm(profile);
  const kinds: [(keyof AddOptions)[], fits: boolean, string][] = [
    [["calibration", "reverse"], arm, "arms"],
    [["world"], arm && !!profile.model, "arms with a model"],
    [["unrehearsed"], arm && !profile.model, "arms with no model"],
    [["travel", "maxFeed", "maxSpindle", "maxHotend", "maxBed"], !arm, "G-code machines"],
    [["acceptLateStop"], profile.protocol === "marlin", "marlin"],
  ];
  for (const [keys, fits, purpose] of kinds) {
    const given = keys
      .find((key) => options[key] !== undefined)
      ?.replace(/[A-Z]/g, "-$&")
      .toLowerCase();
    if (given && !fits) throw new ArmatureError("invalid_argument", `--${given} is for ${purpose}. Leave it out.`);
  }
}

function adjusted(profile: DeviceProfile, options: AddOptions): DeviceProfile {
  const { baud = profile.baud } = options;
  if (isArm(profile)) return { ...withReversed(profile, options.reverse), baud };
  const {
    maxFeed = profile.maxFeed,
    maxSpindle = profile.maxSpindle,
    maxHotend = profile.maxHotend,
    maxBed = profile.maxBed,
  } = options;
  return { ...profile, baud, travel: { ...profile.travel, ...options.travel }, maxFeed, maxSpindle, maxHotend, maxBed };
}

/** An arm is never registered without one, so none can be armed without one. */
function calibrationFor(
  name: string,
  profile: ArmProfile,
  { calibration, device, port, baud }: AddOptions,
): Calibration {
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

function planFor({ name, profile, port, serialNumber, twin, lateStop }: Unit, options: AddOptions): string {
  const rows = [
    ["Register", `${name}, a REAL ${profile.id}`],
    ["port", `${port}${profile.baud ? `, at ${profile.baud} baud` : ""}`],
    ["found by", serialNumber ? `its USB serial number, ${serialNumber}` : "that address alone"],
  ];
  if (isArm(profile)) {
    const reversed = Object.keys(profile.joints).filter((joint) => profile.joints[joint].reversed);
    rows.push(
      ["calibration", options.calibration ?? ""],
      ["reversed", listed(reversed)],
      [
        "twin",
        twin
          ? `${profile.model}, ${options.world ? `in ${options.world}` : "on a bare table"}`
          : `none, so it takes joint commands only. ${UNREHEARSED_WARNING}`,
      ],
      ["verify", options.skipVerify ? "skipped: a reversed joint or a wrong zero goes unnoticed" : VERIFY_PLAN],
    );
  } else {
    rows.push(
      ["travel", travelPlan(profile)],
      [
        "at most",
        `feed ${profile.maxFeed} mm/min, spindle S${profile.maxSpindle}, hotend ${profile.maxHotend} °C, bed ${profile.maxBed} °C`,
      ],
    );
    if (lateStop)
      rows.push(["late stop", "accepted: with no emergency parser, a stop may wait for a move or a heater"]);
  }
  return rows.map(([label, text]) => label.padEnd(13) + text).join("\n");
}

/** What would keep an agent from using it now. A G-code machine's port is not opened, since that may reset its board. */
async function warningsFor(unit: Unit, others: Unit[], home: Home): Promise<string[]> {
  if (!isArmUnit(unit)) return [portProblemAt(unit.port, [unit], home)?.message ?? []].flat();
  try {
    await checkFreeForServos(unit.port, [unit, ...others], home);
    const findings = await checkServos(unit.port, unit.profile, unit.calibration);
    return findings.filter(({ status }) => status === "problem").map(({ message }) => message);
  } catch (error) {
    return [messageOf(error)];
  }
}

export async function addUnit(name: string, options: AddOptions): Promise<void> {
  checkName(name);
  const home = new Home(options.home);
  const { project = ".", limits } = home.readConfig();
  const sources: WorldSources = {
    project: options.project ? openProject(options.project) : projectFor(options.device, project),
    limits,
  };
  const device = readProfile(options.device, sources);
  refuseMisplaced(device, options);
  if (isArm(device) && !device.model && !options.unrehearsed)
    throw new ArmatureError(
      "invalid_argument",
      `${device.id} has no model. ${UNREHEARSED_WARNING} To accept that, add --unrehearsed. Or give a profile that has a model.`,
    );
  const profile = adjusted(device, options);
  const port = addressFrom(options.port);
  const unit: Unit = {
    id: newId("unit"),
    name,
    profile,
    port,
    calibration: isArm(profile) ? calibrationFor(name, profile, options) : undefined,
    twin: twinFor(profile, options.world === undefined ? undefined : readWorld(options.world, sources)),
    lateStop: options.acceptLateStop,
    unrehearsed: options.unrehearsed,
    serialNumber: await serialNumberAt(port),
  };
  const units = await readUnits(options);
  refuseDuplicatePort(units, unit);
  const old = units.find((other) => sameName(other.name, name));
  const replacing = old ? `\n${voidsGrants(old.name)}${old.camera ? " Its camera must be added again." : ""}` : "";

  const notes = (await copyTwinFiles(home, unit, sources)).map((note) => `\n${"model".padEnd(13)}${note}`).join("");
  try {
    await confirm(`${planFor(unit, options)}${notes}${replacing}\nNo agent can use it until you grant it.`);
    if (isArmUnit(unit) && !options.skipVerify) {
      const problems = await checkJoints(unit, options);
      if (problems.length) throw new ArmatureError("device_fault", `${problems.join("\n")}\n${name} was not added.`);
      unit.verified = true;
    }
  } catch (error) {
    removeUnitFolder(home, unit.id);
    throw error;
  }
  await saveUnit(options, unit, "unit add");

  const { verified = false, serialNumber } = unit;
  const warnings = verified
    ? []
    : await warningsFor(
        unit,
        units.filter((other) => other !== old),
        home,
      );
  if (options.json) return printJson({ name, device: profile.id, port, serialNumber, verified, warnings });
  await print(`Added ${name}${verified ? ", verified" : ""}.`);
  if (warnings.length) await print(`It is not reachable or not ready yet:\n${warnings.join("\n")}`);
  return print(`Next: armature grant add PRINCIPAL --on unit:${name} --verbs open,arm,command,run,read`);
}
