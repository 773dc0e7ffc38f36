import { createInterface } from "node:readline";
import type { Calibration } from "../../hardware/drivers/driver.ts";
import { driverOf } from "../../hardware/drivers/registry.ts";
import { emulatorOf } from "../../hardware/emulators/registry.ts";
import { emulatedCalibration } from "../../hardware/emulators/servos/arm.ts";
import { type EmulatorSetup, type RunningEmulator, startEmulator } from "../../hardware/emulators/start.ts";
import { sceneFor, withoutLooseObjects } from "../../hardware/emulators/world/scene.ts";
import { startWorldEmulator } from "../../hardware/emulators/world/start.ts";
import { writeHomingMark } from "../../hardware/units/saved-homing.ts";
import { raisePriority } from "../../platform/child-process.ts";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { DEFAULT_LIMITS } from "../../platform/limits.ts";
import { Home } from "../../platform/store/home.ts";
import { type DeviceProfile, isArm } from "../../robot/profile.ts";
import type { CommonOptions } from "./options.ts";
import { untilExitSignal } from "./terminal.ts";
import { projectFor, readCalibrationFile, readProfile } from "./unit/profile-files.ts";

interface EmulateOptions extends CommonOptions {
  as?: string;
  world?: string;
  seed?: number;
  calibration?: string;
  baud?: number;
  speedup?: number;
  emergencyParser?: boolean;
  log?: string;
}

async function calibrationFor(profile: DeviceProfile, file: string | undefined): Promise<Calibration | undefined> {
  if (!isArm(profile)) return undefined;
  return file ? readCalibrationFile(file, profile) : emulatedCalibration(profile);
}

async function setupFor(profile: DeviceProfile, options: EmulateOptions): Promise<EmulatorSetup> {
  const { speedup, emergencyParser = true, log } = options;
  const accepted = emulatorOf(profile).options;
  const misplaced = [
    options.calibration !== undefined && !accepted.includes("calibration") && "--calibration is for arms",
    speedup !== undefined && !accepted.includes("speedup") && "--speedup is for G-code machines",
    !emergencyParser && !accepted.includes("emergencyParser") && "--no-emergency-parser is for marlin",
    options.seed !== undefined && options.world === undefined && "--seed is for a --world",
  ].find(Boolean);
  if (misplaced) throw new ArmatureError("invalid_argument", `${misplaced}. Leave it out.`);
  const baud = options.baud ?? profile.baud ?? (await driverOf(profile).loadProtocol()).baud;
  const calibration = await calibrationFor(profile, options.calibration);
  return { profile: { ...profile, baud }, baud, calibration, speedup, emergencyParser, log };
}

/** Answers each line with one line, in order. JSON has no Infinity, so a cap that is off is null. */
async function answerLines(emulator: RunningEmulator): Promise<void> {
  for await (const line of createInterface({ input: process.stdin })) {
    if (!line.trim()) continue;
    const answer = await emulator.command(line.trim().split(/\s+/)).catch((error) => ({ error: messageOf(error) }));
    console.log(JSON.stringify(answer));
  }
}

export async function runEmulate(device: string, options: EmulateOptions): Promise<void> {
  const sources = { project: projectFor(device, "."), limits: DEFAULT_LIMITS };
  const setup = await setupFor(readProfile(device, sources), options);
  const scene = options.world === undefined ? undefined : sceneFor(setup.profile, options.world, options.seed, sources);
  const { promise: ended, resolve: end } = Promise.withResolvers<Error | undefined>();
  void untilExitSignal().then(() => end(undefined));

  const worldEmulator = scene && (await startWorldEmulator(setup, scene, end));
  const emulator = worldEmulator ?? (await startEmulator(setup));
  // With the cable pulled and standard input at its end, nothing else would keep the process alive.
  const keepAlive = setInterval(() => {}, 2 ** 30);
  let unregister: (() => Promise<void>) | undefined;
  try {
    if (options.as !== undefined) {
      const { readUnit, registerEmulated } = await import("./unit/registry.ts");
      unregister = await registerEmulated(
        options,
        {
          name: options.as,
          profile: setup.profile,
          port: emulator.port,
          calibration: setup.calibration,
          lateStop: !setup.emergencyParser,
          world: scene && withoutLooseObjects(scene.definition),
          cameras: worldEmulator?.cameras,
        },
        sources,
      );
      const { homingMark } = emulatorOf(setup.profile);
      if (homingMark)
        await writeHomingMark(new Home(options.home).path, await readUnit(options.as, options), homingMark);
    }
    raisePriority();
    const cameraUrl = worldEmulator?.cameras[0].source;
    const cameraUrls =
      worldEmulator && Object.fromEntries(worldEmulator.cameras.map(({ name, source }) => [name, source]));
    console.log(
      JSON.stringify({
        port: emulator.port,
        calibration: emulator.calibrationFile,
        cameraUrl,
        cameraUrls,
        unit: options.as,
      }),
    );
    if (!options.json) console.error("Type `state`, or a fault such as `unplug`. Ctrl-C ends it.");
    // A background job cannot read its terminal. The emulator runs on without commands.
    answerLines(emulator).catch(() => {});
    const failure = await ended;
    if (failure) throw failure;
  } finally {
    clearInterval(keepAlive);
    process.stdin.destroy();
    try {
      await unregister?.();
    } finally {
      await emulator.close();
    }
  }
}
