import { createInterface } from "node:readline";
import { writeHomingMark } from "../control/homing.ts";
import { hurry } from "../core/child.ts";
import { ArmatureError, messageOf } from "../core/errors.ts";
import { DEFAULT_LIMITS } from "../core/limits.ts";
import type { Calibration, HomingMark } from "../drivers/contracts.ts";
import { emulatedCalibration } from "../drivers/servos/emulated.ts";
import { type Bench, type BenchSetup, openBench } from "../emulation/bench.ts";
import { stageFor, withoutLooseObjects } from "../emulation/stage.ts";
import { openWorldBench } from "../emulation/world-bench.ts";
import { type DeviceProfile, isArm } from "../robot/profile.ts";
import { Home } from "../store/home.ts";
import type { Common } from "./options.ts";
import { untilAskedToEnd } from "./terminal.ts";
import { projectFor, readCalibrationFile, readProfile } from "./unit/files.ts";

const USUAL_BAUD = { arm: 1_000_000, machine: 115_200 };
/** An emulated GRBL starts as a channel would leave it after homing. */
const HOMED: HomingMark = { position: [0, 0, 0], tool: 255 };

interface EmulateOptions extends Common {
  as?: string;
  world?: string;
  seed?: number;
  calibration?: string;
  baud?: number;
  speedup?: number;
  emergencyParser?: boolean;
  log?: string;
}

function calibrationFor(profile: DeviceProfile, file: string | undefined): Calibration | undefined {
  if (!isArm(profile)) return undefined;
  return file ? readCalibrationFile(file, profile) : emulatedCalibration(profile);
}

function setupFor(profile: DeviceProfile, options: EmulateOptions): BenchSetup {
  const { speedup, emergencyParser = true, log } = options;
  const misplaced = [
    options.calibration !== undefined && !isArm(profile) && "--calibration is for arms",
    speedup !== undefined && isArm(profile) && "--speedup is for G-code machines",
    !emergencyParser && profile.protocol !== "marlin" && "--no-emergency-parser is for marlin",
    options.seed !== undefined && options.world === undefined && "--seed is for a --world",
  ].find(Boolean);
  if (misplaced) throw new ArmatureError("invalid_argument", `${misplaced}. Leave it out.`);
  const baud = options.baud ?? profile.baud ?? USUAL_BAUD[isArm(profile) ? "arm" : "machine"];
  const calibration = calibrationFor(profile, options.calibration);
  return { profile: { ...profile, baud }, baud, calibration, speedup, emergencyParser, log, tool: HOMED.tool };
}

/** Answers each line with one line, in order. JSON has no Infinity, so a cap that is off is null. */
async function answerLines(bench: Bench): Promise<void> {
  for await (const line of createInterface({ input: process.stdin })) {
    if (!line.trim()) continue;
    const answer = await bench.command(line.trim().split(/\s+/)).catch((error) => ({ error: messageOf(error) }));
    console.log(JSON.stringify(answer));
  }
}

export async function runEmulate(device: string, options: EmulateOptions): Promise<void> {
  const sources = { project: projectFor(device, "."), limits: DEFAULT_LIMITS };
  const setup = setupFor(readProfile(device, sources), options);
  const stage = options.world === undefined ? undefined : stageFor(setup.profile, options.world, options.seed, sources);
  let end = (_?: Error): void => {};
  const ended = new Promise<Error | undefined>((resolve) => {
    end = resolve;
  });
  void untilAskedToEnd().then(() => end());

  const worldBench = stage && (await openWorldBench(setup, stage, end));
  const bench = worldBench ?? (await openBench(setup));
  // With the cable pulled and standard input at its end, nothing else would keep the process alive.
  const keepAlive = setInterval(() => {}, 2 ** 30);
  let unregister: (() => Promise<void>) | undefined;
  try {
    if (options.as !== undefined) {
      const { readUnit, registerEmulated } = await import("./units.ts");
      unregister = await registerEmulated(
        options,
        {
          name: options.as,
          profile: setup.profile,
          port: bench.port,
          calibration: setup.calibration,
          lateStop: !setup.emergencyParser,
          world: stage && withoutLooseObjects(stage.definition),
          camera: worldBench && worldBench.camera.points.length >= 4 ? worldBench.camera : undefined,
        },
        sources,
      );
      if (setup.profile.protocol === "grbl")
        await writeHomingMark(new Home(options.home).path, await readUnit(options.as, options), HOMED);
    }
    hurry();
    const cameraUrl = worldBench?.camera.source;
    console.log(JSON.stringify({ port: bench.port, calibration: bench.calibrationFile, cameraUrl, unit: options.as }));
    if (!options.json) console.error("Type `state`, or a fault such as `unplug`. Ctrl-C ends it.");
    // A job in the background of a terminal cannot read it, and runs on all the same.
    answerLines(bench).catch(() => {});
    const failure = await ended;
    if (failure) throw failure;
  } finally {
    clearInterval(keepAlive);
    process.stdin.destroy();
    try {
      await unregister?.();
    } finally {
      await bench.close();
    }
  }
}
