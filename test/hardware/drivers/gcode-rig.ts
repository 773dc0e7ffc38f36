import { expect, type onTestFinished } from "vitest";
import type { GcodeProtocol, GcodeSource, MachineLimits } from "../../../src/hardware/drivers/driver.ts";
import { ReplyLines } from "../../../src/hardware/drivers/gcode/reply-lines.ts";
import { grbl } from "../../../src/hardware/drivers/grbl/driver.ts";
import { marlin } from "../../../src/hardware/drivers/marlin/driver.ts";
import { openPort, type Port } from "../../../src/hardware/drivers/serial-port.ts";
import type { Emulator } from "../../../src/hardware/emulators/emulator.ts";
import { hashMove } from "../../../src/hardware/emulators/gcode/motion.ts";
import {
  emulateGrbl,
  type GrblEmulatorState,
  type GrblOptions,
} from "../../../src/hardware/emulators/grbl/emulator.ts";
import {
  emulateMarlin,
  type MarlinEmulatorState,
  type MarlinOptions,
} from "../../../src/hardware/emulators/marlin/emulator.ts";
import { EmulatedSerialLine } from "../../../src/hardware/emulators/serial-line.ts";
import type { MachineProfile, Travel } from "../../../src/robot/profile.ts";
import { readDevice } from "../../../src/sim/devices.ts";

export const never = new AbortController().signal;

export const refusal = (code: string, line: number, text: string) => ({
  code,
  details: { line },
  message: expect.stringContaining(text),
});

/** An emulator with no line and no driver. `say` gives what it prints at once. */
export function bare<Truth>(create: (send: (bytes: Uint8Array) => void) => Emulator, cleanup: Cleanup) {
  let printed = "";
  const device = create((bytes) => {
    printed += Buffer.from(bytes).toString("latin1");
  });
  cleanup(() => device.close());
  const say = (text: string = "") => {
    device.receive(Buffer.from(text, "latin1"));
    const answer = printed;
    printed = "";
    return answer;
  };
  return { say, greeting: say(), device, truth: () => device.state() as Truth };
}

/** The lines that a driver receives when the bytes come in these pieces. */
export function heardFrom(pieces: Uint8Array[]): string[] {
  const lines: string[] = [];
  let feed = (_: Buffer) => {};
  const port = { onData: (listener) => (feed = listener) } as unknown as Port;
  new ReplyLines(port).listen((line) => lines.push(line));
  for (const piece of pieces) feed(Buffer.from(piece));
  return lines;
}

export function cutAt(bytes: Uint8Array, cuts: number[]): Uint8Array[] {
  const ends = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return ends.slice(1).map((end, index) => bytes.subarray(ends[index], end));
}

const TRAVEL: Record<string, Travel> = {
  grbl: { x: [0, 300], y: [0, 180], z: [-45, 0] },
  marlin: { x: [0, 220], y: [0, 220], z: [0, 250] },
};
/** For a single command, where the default is a job. */
export const COMMAND = { mayLeaveOn: true };

/** Of the emulated machine. */
export function limitsOf(device: "grbl" | "marlin", changes: Partial<MachineLimits> = {}): MachineLimits {
  return { ...(readDevice(device) as MachineProfile), travel: TRAVEL[device], rapidShare: 1, ...changes };
}

export function sourceOf(program: string | Uint8Array): GcodeSource {
  return () => [Buffer.from(program)];
}

/** A job whose every line is a different move, and the hash that the emulator must end with. */
export function zigzag(count: number, origin: number[]): { text: string; hash: number } {
  const points = Array.from({ length: count }, (_, i) => [10 + ((i * 37) % 1000) / 100, 10 + (i % 997) / 100]);
  return {
    text: points.map(([x, y]) => `G1 X${x.toFixed(2)} Y${y.toFixed(2)} F3000\n`).join(""),
    hash: points.reduce((hash, [x, y]) => hashMove(hash, [x + origin[0], y + origin[1], 0]), 0),
  };
}

type Cleanup = typeof onTestFinished;

/** An emulated machine on a pty, with a record of the bytes that reached it. */
async function rig<Truth>(
  device: "grbl" | "marlin",
  protocol: GcodeProtocol,
  create: (send: (bytes: Uint8Array) => void) => Emulator,
  baud: number,
  cleanup: Cleanup,
) {
  const line = new EmulatedSerialLine(baud, create);
  const traffic: { to: string; text: string; at: number }[] = [];
  line.onTraffic = ({ to, bytes, at }) => traffic.push({ to, at, text: bytes.toString("latin1") });
  const port = await openPort(line.path, protocol.baud);
  cleanup(async () => {
    await port.close();
    line.close();
  });
  const textTo = (to: string) => traffic.flatMap((each) => (each.to === to ? each.text : [])).join("");
  return {
    line,
    port,
    traffic,
    truth: () => line.device.state() as Truth,
    sent: () => textTo("device"),
    said: () => textTo("host"),
    async connect() {
      const driver = await protocol.connect(port, readDevice(device) as MachineProfile);
      if (driver.status().state === "Idle") driver.homing?.declare();
      const faults: Error[] = [];
      driver.onFault((fault) => faults.push(fault));
      cleanup(() => driver.leave());
      traffic.length = 0;
      return {
        driver,
        faults,
        check: (program: string | Uint8Array, changes?: Partial<MachineLimits>) =>
          driver.check(sourceOf(program), limitsOf(device, changes), never),
        run: (program: string | Uint8Array, changes?: Partial<MachineLimits>, onLine = (_: number) => {}) =>
          driver.run(sourceOf(program), limitsOf(device, changes), onLine),
      };
    },
  };
}

export function grblRig(cleanup: Cleanup, options: GrblOptions = {}, baud = 115_200) {
  return rig<GrblEmulatorState>("grbl", grbl, (send) => emulateGrbl(send, { speedup: 200, ...options }), baud, cleanup);
}

export function marlinRig(cleanup: Cleanup, options: MarlinOptions = {}, baud = 250_000) {
  return rig<MarlinEmulatorState>(
    "marlin",
    marlin,
    (send) => emulateMarlin(send, { speedup: 200, ...options }),
    baud,
    cleanup,
  );
}
