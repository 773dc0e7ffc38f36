import { closeSync, openSync, writeFileSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { type DeviceProfile, isArm } from "../../robot/profile.ts";
import type { Calibration, Emulator } from "../drivers/driver.ts";
import { formatCalibration } from "../drivers/servos/calibration.ts";
import { EmulatedSerialLine } from "./serial-line.ts";
import { emulateArm } from "./servos/arm.ts";
import type { ArmBody } from "./servos/body.ts";

type Send = (bytes: Uint8Array) => void;

export interface EmulatorSetup {
  profile: DeviceProfile;
  baud: number;
  /** For an arm: what its servos hold. */
  calibration?: Calibration;
  speedup?: number;
  emergencyParser?: boolean;
  /** For GRBL: the tool number that its parser starts with. */
  tool?: number;
  /** A file to which all traffic is appended. */
  log?: string;
}

/** An emulated device on its line, in this process or in another. */
export interface RunningEmulator {
  port: string;
  /** For an arm: its calibration as LeRobot would have saved it. */
  calibrationFile?: string;
  /** Answers `state`, or brings on a fault. */
  command(words: string[]): Promise<object>;
  close(): Promise<void>;
}

async function deviceFor(setup: EmulatorSetup, body?: ArmBody): Promise<(send: Send) => Emulator> {
  const { profile, calibration, speedup, emergencyParser, tool } = setup;
  if (isArm(profile)) return (send) => emulateArm(send, { profile, calibration, body });
  if (profile.protocol === "grbl") {
    const { emulateGrbl } = await import("./grbl/emulator.ts");
    return (send) => emulateGrbl(send, { speedup, travel: profile.travel, tool });
  }
  const { emulateMarlin } = await import("./marlin/emulator.ts");
  return (send) => emulateMarlin(send, { speedup, emergencyParser, travel: profile.travel });
}

export async function startEmulator(setup: EmulatorSetup, body?: ArmBody): Promise<RunningEmulator> {
  const log = setup.log === undefined ? undefined : openSync(setup.log, "a");
  const line = new EmulatedSerialLine(setup.baud, await deviceFor(setup, body));
  if (log !== undefined)
    line.onTraffic = ({ at, to, bytes }) =>
      writeSync(log, `${JSON.stringify({ at, to, hex: bytes.toString("hex") })}\n`);
  // Beside the port's link, it goes when the line does.
  const calibrationFile = setup.calibration && join(dirname(line.path), "calibration.json");
  if (setup.calibration && calibrationFile) writeFileSync(calibrationFile, formatCalibration(setup.calibration));
  return {
    port: line.path,
    calibrationFile,
    async command(words) {
      if (words[0] === "state") return line.device.state();
      line.fault(words);
      return { ok: true };
    },
    async close() {
      line.onTraffic = undefined;
      line.close();
      if (log !== undefined) closeSync(log);
    },
  };
}
