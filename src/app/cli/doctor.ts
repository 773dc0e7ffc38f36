import { spawnSync } from "node:child_process";
import { isHttpUrl } from "../../hardware/cameras/source.ts";
import { driverOf } from "../../hardware/drivers/registry.ts";
import { isLatched } from "../../hardware/stop/latch.ts";
import { readStopAddresses } from "../../hardware/stop/stop-socket.ts";
import { addressOf } from "../../hardware/units/open-port.ts";
import { isAlive, isUnverified, type Unit } from "../../hardware/units/registry.ts";
import type { UnitCamera } from "../../hardware/units/unit.ts";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { MIB } from "../../platform/limits.ts";
import { freeBytes, fullDiskAdvice } from "../../platform/store/disk.ts";
import { Home } from "../../platform/store/home.ts";
import { printable } from "../../platform/text.ts";
import { isolatedVm } from "../../programs/isolate/isolated-vm.ts";
import { isArm, type MachineProfile } from "../../robot/profile.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { print, printJson } from "./terminal.ts";
import { takePicture } from "./unit/camera.ts";
import { addressFrom, checkFreeForServos, isTcp, type PortProblem, portProblemAt, unitsAt } from "./unit/ports.ts";
import { baudsAt, detectFirmware, GCODE_BAUDS } from "./unit/probe.ts";
import { readUnit, readUnits } from "./unit/registry.ts";
import { checkServos, type Finding, problem } from "./unit/servo-check.ts";

interface DoctorOptions extends CommonOptions {
  port?: string;
  openGcode?: boolean;
}

const LOW_DISK_BYTES = 1024 * MIB;

const ok = (check: string, message: string): Finding => ({ check, status: "ok", message });
const note = (check: string, message: string): Finding => ({ check, status: "note", message });

/** Turns a check's error into a finding, so that the other checks still run. */
async function attempt(check: string, work: () => Promise<Finding[]>): Promise<Finding[]> {
  return work().catch((error) => [problem(check, messageOf(error))]);
}

async function checkComputer(home: Home, units: Unit[]): Promise<Finding[]> {
  const isolate = await attempt("isolate", async () => {
    isolatedVm();
    return [ok("isolate", `Programs can run, on Node ${process.versions.node}.`)];
  });
  const needsFfmpeg = units.some(({ cameras }) => cameras?.some(({ source }) => !isHttpUrl(source)));
  const ffmpeg =
    spawnSync("ffmpeg", ["-version"], { timeout: 10_000 }).status === 0
      ? ok("ffmpeg", "ffmpeg is installed.")
      : (needsFfmpeg ? problem : note)(
          "ffmpeg",
          "ffmpeg is not installed. Install it to use a webcam, or to record video.",
        );
  const latch = isLatched(home.path)
    ? [note("stop", "The owner's stop is on. Nothing real can be armed until `armature resume`.")]
    : [];
  return [...isolate, ffmpeg, ...latch];
}

function checkDisk(home: Home): Finding {
  const [full, free] = [fullDiskAdvice(home.path), freeBytes(home.path)];
  if (full) return problem("disk", full);
  const room = `The disk that holds ${home.path} has ${Math.floor(free / MIB)} MiB free`;
  return free < LOW_DISK_BYTES ? note("disk", `${room}. \`armature archive\` makes room.`) : ok("disk", `${room}.`);
}

function checkJournal(options: CommonOptions): Promise<Finding[]> {
  return asOwner(options, async ({ journal }) => {
    const warning = journal.warning();
    return warning ? [problem("journal", warning)] : [];
  });
}

function portFinding(address: string, portProblem: PortProblem | undefined): Finding {
  if (portProblem?.kind === "channel") return note("channel", `Its machine was not checked. ${portProblem.message}`);
  if (portProblem) return problem(portProblem.kind, portProblem.message);
  return ok("port", isTcp(address) ? `No channel holds ${address}.` : `${address} is there, free, and yours to open.`);
}

async function checkFirmware(address: string, profile: MachineProfile): Promise<Finding> {
  const expected = profile.baud ?? (await driverOf(profile).loadProtocol()).baud;
  for (const baud of baudsAt(address, expected, GCODE_BAUDS)) {
    const firmware = await detectFirmware(address, baud);
    if (!firmware || firmware === "unknown") continue;
    if (firmware !== profile.protocol)
      return problem(
        "firmware",
        `${firmware} answers on ${address}, and the unit is ${profile.protocol}. Add it again with the right port or device.`,
      );
    if (baud === expected) return ok("firmware", `${firmware} answers at ${baud} baud.`);
    return problem(
      "baud",
      `Wrong baud rate: ${firmware} answered at ${baud}, and not at ${expected}. Add the unit with --baud ${baud}.`,
    );
  }
  return problem(
    "firmware",
    `No ${profile.protocol} answers on ${address}. Check its power, and the baud rate that it was built for.`,
  );
}

async function checkMachine(unit: Unit, units: Unit[], home: Home, { openGcode }: DoctorOptions): Promise<Finding[]> {
  const { profile, name, calibration = {} } = unit;
  const isAbandoned = readStopAddresses(home.path).some((left) => left.unit === name && !isAlive(left.pid));
  if (isAbandoned && !driverOf(profile).stop.holdsWhenSilent)
    return [
      problem("channel", "Its channel's process died, so the machine may still be at work. Run `armature stop`."),
    ];
  const address = await addressOf(unit);
  const portProblem = portProblemAt(address, await unitsAt(address, units), home);
  const port = portFinding(address, portProblem);
  if (portProblem) return [port];
  if (isArm(profile)) {
    await checkFreeForServos(address, units, home);
    return [port, ...(await checkServos(address, profile, calibration))];
  }
  if (openGcode) return [port, await checkFirmware(address, profile)];
  return [port, note("firmware", "Its port was not opened, since that may reset the board. --open-gcode does.")];
}

async function checkCamera(unit: string, camera: UnitCamera): Promise<Finding[]> {
  const { name, points } = camera;
  const { width, height } = await takePicture(camera);
  if (!points.length || (width === camera.width && height === camera.height))
    return [ok("camera", `The camera ${name} gives pictures of ${width} by ${height}.`)];
  const change = `The pictures of the camera ${name} were ${camera.width} by ${camera.height}, and now are ${width} by ${height}.`;
  return [problem("camera", `${change} Run \`armature unit camera ${unit} --name ${name}\` again.`)];
}

async function checkUnit(unit: Unit, units: Unit[], home: Home, options: DoctorOptions): Promise<Finding[]> {
  const { name, cameras = [] } = unit;
  const findings = await attempt("port", () => checkMachine(unit, units, home, options));
  if (isUnverified(unit))
    findings.push(
      note("verified", `Its joints' directions and zeros are not verified. Run \`armature unit verify ${name}\`.`),
    );
  for (const camera of cameras) findings.push(...(await attempt("camera", () => checkCamera(name, camera))));
  return findings;
}

export async function runDoctor(name: string | undefined, options: DoctorOptions): Promise<void> {
  if (name !== undefined && options.port !== undefined)
    throw new ArmatureError("invalid_argument", "Give a unit or --port, and not both.");
  const home = new Home(options.home);
  const units = await readUnits(options);
  const port = options.port === undefined ? undefined : addressFrom(options.port);
  const chosen = name === undefined ? (port ? [] : units) : [await readUnit(name, options)];
  const findings: (Finding & { subject: string })[] = [];
  const report = (subject: string, found: Finding[]): unknown =>
    findings.push(...found.map((finding) => ({ subject, ...finding })));

  report("computer", [...(await checkComputer(home, chosen)), checkDisk(home), ...(await checkJournal(options))]);
  if (port) report(port, [portFinding(port, portProblemAt(port, await unitsAt(port, units), home))]);
  else if (!units.length)
    report("computer", [note("units", "No unit is registered. Start with `armature unit scan`.")]);
  for (const unit of chosen) report(unit.name, await checkUnit(unit, units, home, options));

  const problems = findings.filter(({ status }) => status === "problem").length;
  if (problems) process.exitCode = 1;
  if (options.json) return printJson({ ok: !problems, findings });
  const lines = findings.map(({ subject, status, message }) => `${status.padEnd(8)} ${subject}: ${message}`);
  return print(printable([...lines, problems ? `Problems: ${problems}.` : "No problem was found."].join("\n")));
}
