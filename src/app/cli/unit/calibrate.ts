import { accessSync, constants, existsSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Calibration } from "../../../hardware/drivers/driver.ts";
import type { ServoBus, ServoProtocol, ServoSettings } from "../../../hardware/drivers/servos/bus.ts";
import { formatCalibration } from "../../../hardware/drivers/servos/calibration-file.ts";
import { addressOf } from "../../../hardware/units/open-port.ts";
import type { Unit } from "../../../hardware/units/registry.ts";
import { ArmatureError, invalid, listed } from "../../../platform/errors.ts";
import { checkName } from "../../../platform/parse.ts";
import { Home } from "../../../platform/store/home.ts";
import { shellQuote } from "../../../platform/text.ts";
import { type ArmProfile, isArm, servoNames } from "../../../robot/profile.ts";
import type { CommonOptions } from "../options.ts";
import { asOwner } from "../owner.ts";
import { ask, confirm, print, printJson, say, showProgress } from "../terminal.ts";
import { JointSweep } from "./joint-sweep.ts";
import { degrees } from "./limp-arm.ts";
import { addressFrom, checkFreeForServos } from "./ports.ts";
import { projectFor, readProfile } from "./profile-files.ts";
import { changeUnit, readUnits, refuseDuplicatePort, voidsGrants } from "./registry.ts";
import { withBus } from "./servo-check.ts";
import { hasMarks, withoutMarks } from "./table-fit.ts";
import { middlePoseOf } from "./verify-poses.ts";

const READ_INTERVAL_MS = 20;
/** A joint's zero is the middle of its sweep, so a sweep must cover at least this share of the joint's range. */
const MIN_SWEEP_SHARE = 0.75;
/** Measured at the servo, whatever unit the gripper's joint has. */
const MIN_JAW_SWEEP_RAD = 0.3;

interface CalibrateOptions extends CommonOptions {
  device?: string;
  port?: string;
  baud?: number;
  out?: string;
}

async function armFor(
  name: string,
  unit: Unit | undefined,
  options: CalibrateOptions,
): Promise<{ profile: ArmProfile; address: string }> {
  const { device, port, baud } = options;
  if (unit && (device ?? port ?? baud) !== undefined)
    throw invalid(`${name} is a unit already. Leave out --device, --port and --baud, or choose another name.`);
  const { project = ".", limits } = new Home(options.home).readConfig();
  const profile =
    unit?.profile ?? (device && port && readProfile(device, { project: projectFor(device, project), limits }));
  if (!profile) throw invalid(`There is no unit ${name}. For a new arm, give --device and --port.`);
  if (!isArm(profile)) throw invalid(`${profile.id} is a G-code machine, which has no servos to calibrate.`);
  return {
    profile: { ...profile, baud: baud ?? profile.baud },
    address: unit ? await addressOf(unit) : addressFrom(port ?? ""),
  };
}

/** Another servo model may have different registers at the addresses that calibration writes. */
function checkModels(profile: ArmProfile, settings: ServoSettings[]): void {
  for (const [at, [name, { servoModel }]] of Object.entries(profile.joints).entries())
    if (servoModel !== undefined && settings[at].model !== servoModel)
      throw new ArmatureError(
        "device_fault",
        `${name} (servo ${settings[at].id}) is model ${settings[at].model}, but ${profile.id} has model ${servoModel} there. Check the device and the servos' ids.`,
      );
}

/** Reads the servos continuously until Enter is pressed. */
async function followSweeps(bus: ServoBus, ids: number[], sweeps: JointSweep[], progress: () => string): Promise<void> {
  const over = new AbortController();
  const read = async (): Promise<void> => {
    for (const [at, { ticks }] of (await bus.states(ids, { quick: true })).entries()) sweeps[at].note(ticks);
  };
  const reading = (async () => {
    for (; !over.signal.aborted; await sleep(READ_INTERVAL_MS)) {
      await read();
      if (!over.signal.aborted) showProgress(progress());
    }
  })().catch((error) => over.abort(error));
  try {
    await ask("", over.signal);
  } finally {
    over.abort();
    await reading;
  }
  await read();
}

async function measure(
  bus: ServoBus,
  servos: ServoProtocol,
  profile: ArmProfile,
  settings: ServoSettings[],
): Promise<Calibration> {
  const ids = settings.map(({ id }) => id);
  await ask(
    `\n${middlePoseOf(profile)}${profile.gripper ? ` Open the ${profile.leader ? "trigger" : "jaws"} halfway.` : ""}\nHold it there, and press Enter: `,
  );
  const sweeps = (await bus.states(ids)).map(({ ticks }, at) => new JointSweep(settings[at], servos.offsetSign, ticks));
  const joints = Object.entries(profile.joints).map(([name, { range, endless = name === "wrist_roll" }], at) => {
    const minSweep = name === profile.gripper?.joint ? MIN_JAW_SWEEP_RAD : MIN_SWEEP_SHARE * (range[1] - range[0]);
    return { name, endless, minSweep, sweep: sweeps[at] };
  });
  const stopped = joints.filter(({ endless }) => !endless);
  const progress = (): string => `Swept: ${stopped.map(({ sweep }) => degrees(sweep.radians)).join(" ")}`;
  for (let left = stopped; left.length; ) {
    say(
      `Turn each of ${listed(left.map(({ name }) => name))} slowly from stop to stop. Lay the arm down, and press Enter.`,
    );
    await followSweeps(bus, ids, sweeps, progress);
    left = stopped.filter(({ sweep, minSweep }) => sweep.radians < minSweep);
    for (const { name, sweep, minSweep } of left)
      say(`${name} has covered ${degrees(sweep.radians)}, and needs ${degrees(minSweep)} or more.`);
  }
  const wrapped = stopped.find(({ sweep }) => sweep.crossesSeam);
  if (wrapped)
    throw new ArmatureError(
      "invalid_argument",
      `${wrapped.name} went more than half a turn from where it started. Start again with it at the middle of its travel. The servos keep their calibration.`,
    );
  return Object.fromEntries(joints.map(({ name, endless, sweep }) => [name, sweep.entry(endless)]));
}

export async function calibrate(name: string, options: CalibrateOptions): Promise<void> {
  checkName(name);
  const units = await readUnits(options);
  const unit = units.find((other) => other.name === name);
  const { profile, address } = await armFor(name, unit, options);
  if (!unit) refuseDuplicatePort(units, { name, port: address });
  const file = resolve(options.out ?? `${name}.calibration.json`);
  if (existsSync(file))
    throw new ArmatureError("wrong_state", `${file} exists. Move it, or name another file with --out.`);
  accessSync(dirname(file), constants.W_OK);
  const expected = listed([...servoNames(profile)].map(([id, joint]) => `${id} ${joint}`));
  await confirm(
    `Calibrate the ${profile.id} on ${address}. Its servos must be: ${expected}.\nYou move the limp arm by hand.\nAt the end, new offsets and ranges go to ${file} and into the servos' EEPROM. Earlier calibration files then no longer fit this arm.${unit ? `\n${voidsGrants(name)}` : ""}`,
  );
  await checkFreeForServos(address, units, new Home(options.home));
  const record = (action: string, details?: object): Promise<unknown> =>
    asOwner(options, ({ journal }) =>
      journal.append({ type: "owner", principal: null, action, name, port: address, ...details }),
    );

  const calibration = await withBus(address, profile, async (bus, servos) => {
    const ids = [...servoNames(profile).keys()];
    let settings = await bus.settings(ids);
    checkModels(profile, settings);
    if ((await bus.states(ids)).some(({ drive }) => drive?.torque)) {
      await confirm("\nThe arm's torque is on. It goes limp next, and FALLS unless you hold it.");
      await record("torque off");
      await bus.setTorque(ids, false);
    }
    // A drive mode reverses the count, so it must be set before anything is measured.
    for (const [at, { driveMode }] of Object.values(profile.joints).entries()) {
      if (driveMode === undefined || driveMode === settings[at].driveMode) continue;
      await record("store drive mode", { id: ids[at], driveMode });
      await bus.store(ids[at], { driveMode });
      settings = await bus.settings(ids);
    }
    const measured = await measure(bus, servos, profile, settings);
    writeFileSync(file, formatCalibration(measured), { flag: "wx", flush: true });
    await record("store calibration", {
      replaces: settings.map(({ id, offset, min, max, mode }) => ({ id, offset, min, max, mode })),
    });
    for (const [at, [joint, { id, homing_offset, range_min, range_max }]] of Object.entries(measured).entries()) {
      const mode = servos.modeFor(settings[at].model, joint === profile.gripper?.joint);
      await bus.store(id, { mode, offset: homing_offset, min: range_min, max: range_max });
    }
    return measured;
  });
  // The cameras' points were measured under the old calibration.
  if (unit)
    await changeUnit(options, unit, { calibration, verified: false, cameras: withoutMarks(unit) }, "unit calibrate");

  if (options.json) return printJson({ name, file, calibration });
  const baud = options.baud ? ["--baud", String(options.baud)] : [];
  const next = unit
    ? ["verify", name]
    : ["add", name, "--device", options.device ?? "", "--port", address, ...baud, "--calibration", file];
  const camera = unit && hasMarks(unit) ? `\nThen: armature unit camera ${name}` : "";
  return print(`Calibrated, and saved in ${file}.\nNext: armature unit ${next.map(shellQuote).join(" ")}${camera}`);
}
