import { closeSync, openSync, writeFileSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { formatCalibration } from "../drivers/servos/calibration-file.ts";
import { type DeviceSetup, emulatorOf } from "./registry.ts";
import { EmulatedSerialLine } from "./serial-line.ts";
import type { ArmBody } from "./servos/body.ts";

export interface EmulatorSetup extends DeviceSetup {
  baud: number;
  /** A file to which all traffic is appended. */
  log?: string;
}

/** An emulated device on its pty, in this process or in another. */
export interface RunningEmulator {
  port: string;
  /** For an arm: its calibration as LeRobot would have saved it. */
  calibrationFile?: string;
  /** Answers `state`, or injects a fault. */
  command(words: string[]): Promise<object>;
  close(): Promise<void>;
}

export async function startEmulator(setup: EmulatorSetup, body?: ArmBody): Promise<RunningEmulator> {
  const log = setup.log === undefined ? undefined : openSync(setup.log, "a");
  const line = new EmulatedSerialLine(setup.baud, await emulatorOf(setup.profile).load(setup, body));
  if (log !== undefined)
    line.onTraffic = ({ at, to, bytes }) =>
      writeSync(log, `${JSON.stringify({ at, to, hex: bytes.toString("hex") })}\n`);
  // It is kept beside the port's symlink, and is removed with it.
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
