import { unknownName } from "../../../platform/errors.ts";
import type { Travel } from "../../../robot/profile.ts";
import type { Emulator } from "../emulator.ts";
import { EmulatedClock, faultNumber } from "../gcode/clock.ts";
import type { MotionState } from "../gcode/motion.ts";
import { type Build, EmulatedPrinter } from "./printer.ts";

const RX_BYTES = 128;
const QUEUED_COMMANDS = 4;
const MAX_LINE_CHARS = 95;
const URGENT = /^ *(?:N[-\d ]*)?(M108|M112|M410)/;

export interface MarlinOptions {
  /** Motion and heating run this many times faster than they would. */
  speedup?: number;
  /** Default true. */
  emergencyParser?: boolean;
  /** Axes whose travel differs. */
  travel?: Partial<Travel>;
  /** Default true. Without them it knows no M211. */
  softEndstops?: boolean;
}

export interface MarlinEmulatorState extends MotionState {
  homed: boolean[];
  heaters: Record<"hotend" | "bed", { celsius: number; target: number }>;
  spindle: number;
  fan: number;
  extruded: number;
  /** M85's seconds. */
  watchdog: number;
  killed: boolean;
  clipped: number;
  /** Bytes dropped because the RX buffer was full. */
  overflows: number;
  resends: number;
  /** How often M108, M112 and M410 have acted. */
  realtime: Record<string, number>;
}

/** A Marlin 2.1 printer, cold and not homed. */
export function emulateMarlin(
  send: (bytes: Uint8Array) => void,
  { speedup, emergencyParser = true, travel = {}, softEndstops = true }: MarlinOptions = {},
): Emulator & { state(): MarlinEmulatorState } {
  const { x = [0, 220], y = [0, 220], z = [0, 250] } = travel;
  return new EmulatedMarlin(send, speedup, { emergencyParser, endstops: softEndstops ? [x, y, z] : undefined });
}

/** The serial side of the firmware: its buffers, line numbers and urgent commands. */
class EmulatedMarlin implements Emulator {
  readonly #send: (bytes: Uint8Array) => void;
  readonly #build: Build;
  readonly #clock: EmulatedClock;
  readonly #counts = { overflows: 0, resends: 0, realtime: {} as Record<string, number> };
  readonly #quirks = { silence: 0, reject: 0, "resend-bare": 0, "resend-no-ok": 0, "drop-ok": 0, "late-stop": 0 };
  #printer: EmulatedPrinter;
  #booting?: NodeJS.Timeout;
  #serial = { received: "", line: "", watched: "", lastNumber: 0, queue: [] as string[], killed: false };
  #running?: { steps: Generator<void, void>; spokeAt: number };

  constructor(send: (bytes: Uint8Array) => void, speedup: number | undefined, build: Build) {
    this.#send = send;
    this.#build = build;
    this.#printer = new EmulatedPrinter((line) => this.#print(line), build);
    this.#clock = new EmulatedClock(speedup, (seconds) => this.#advance(seconds));
    this.#print("start");
  }

  receive(bytes: Buffer): void {
    this.#clock.tick();
    const serial = this.#serial;
    for (const character of serial.killed || this.#booting ? "" : bytes.toString("latin1")) {
      const ends = character === "\n" || character === "\r";
      if (ends && this.#build.emergencyParser) this.#act(URGENT.exec(serial.watched)?.[1]);
      serial.watched = ends ? "" : (serial.watched + character).slice(0, MAX_LINE_CHARS);
      if (serial.received.length < RX_BYTES) serial.received += character;
      else this.#counts.overflows++;
      // The main loop reads far faster than the wire delivers.
      if (serial.received.length === RX_BYTES) this.#advance(0);
    }
    this.#clock.tick();
  }

  fault([name, value]: string[]): void {
    const events: Record<string, () => void> = {
      reset: () => this.#restart(faultNumber(value, 0)),
      "sd-print": () => Object.assign(this.#printer, { card: "printing" }),
      runaway: () => this.#kill("Error:Thermal Runaway, system stopped! Heater_ID: 0"),
      "no-arcs": () => Object.assign(this.#printer, { hasArcs: false }),
    };
    this.#clock.tick();
    if (Object.hasOwn(events, name)) events[name]();
    else if (Object.hasOwn(this.#quirks, name)) Object.assign(this.#quirks, { [name]: faultNumber(value, 1) });
    else throw unknownName("fault", name, Object.keys({ ...events, ...this.#quirks }));
  }

  state(): MarlinEmulatorState {
    this.#clock.tick();
    const { motion, homed, heaters, spindle, fan, extruded, watchdog, clipped } = this.#printer;
    const parts = { homed, heaters, spindle, fan, extruded, watchdog, clipped, killed: this.#serial.killed };
    return structuredClone({ ...motion.state(), ...parts, ...this.#counts });
  }

  close(): void {
    clearTimeout(this.#booting);
    this.#clock.close();
  }

  #advance(seconds: number): boolean {
    const [printer, serial] = [this.#printer, this.#serial];
    printer.advance(seconds);
    if (printer.watchdog && performance.now() - printer.activeAt > 1000 * printer.watchdog) {
      this.#kill("Error:KILL caused by too much inactive time - current command: ");
    }
    for (this.#read(); serial.queue.length && !serial.killed; this.#read()) {
      if (!this.#running && this.#quirks["late-stop"]) this.#act(URGENT.exec(serial.queue[0])?.[1]);
      if (serial.killed) break;
      this.#running ??= { steps: printer.run(serial.queue[0]), spokeAt: performance.now() };
      if (!this.#running.steps.next().done) {
        if (printer.keepalive && performance.now() - this.#running.spokeAt > 1000 * printer.keepalive) {
          this.#running.spokeAt = performance.now();
          this.#print("echo:busy: processing");
        }
        return true;
      }
      this.#running = undefined;
      serial.queue.shift();
    }
    printer.readCard();
    return printer.motion.moving;
  }

  #read(): void {
    const serial = this.#serial;
    while (serial.received && serial.queue.length < QUEUED_COMMANDS && !serial.killed) {
      const end = serial.received.search(/[\r\n]/);
      serial.line += end < 0 ? serial.received : serial.received.slice(0, end);
      serial.received = end < 0 ? "" : serial.received.slice(end + 1);
      if (end < 0) return;
      const line = serial.line.split(";")[0].slice(0, MAX_LINE_CHARS).replace(/^ +/, "");
      serial.line = "";
      if (line) this.#take(line);
    }
  }

  #take(line: string): void {
    if (line[0] !== "N") {
      if (!this.#build.emergencyParser && !this.#quirks["late-stop"]) this.#act(URGENT.exec(line)?.[1]);
      this.#serial.queue.push(line);
      return;
    }
    const renumbers = line.includes("M110");
    const number = Number.parseInt(line.slice(renumbers ? Math.max(0, line.indexOf("N", 4)) + 1 : 1), 10) || 0;
    const star = line.lastIndexOf("*");
    const sum = Buffer.from(line.slice(0, star), "latin1").reduce((all, byte) => all ^ byte, 0);
    const behind = this.#serial.lastNumber - number;
    // A repeat of either of the last two lines is dropped silently.
    if (!renumbers && (behind === 0 || behind === 1)) return;
    if (!renumbers && behind !== -1) this.#askAgain("Line Number is not Last Line Number+1");
    else if (star < 0) this.#askAgain("No Checksum with line number");
    else if (Number.parseInt(line.slice(star + 1), 10) !== sum || this.#quirks.reject-- > 0)
      this.#askAgain("checksum mismatch");
    else {
      this.#serial.lastNumber = number;
      this.#serial.queue.push(line.slice(0, star).replace(/^N[-\d]* */, ""));
    }
  }

  #askAgain(cause: string): void {
    const { lastNumber } = this.#serial;
    this.#serial.received = "";
    this.#counts.resends++;
    this.#print(`Error:${cause}, Last Line: ${lastNumber}`);
    this.#print(`Resend:${this.#quirks["resend-bare"] ? "" : " "}${lastNumber + 1}`);
    if (!this.#quirks["resend-no-ok"]) this.#print("ok");
  }

  #act(code: string | undefined): void {
    if (!code) return;
    this.#counts.realtime[code] = (this.#counts.realtime[code] ?? 0) + 1;
    if (code === "M108") this.#printer.waitingForHeat = false;
    else if (code === "M410") this.#printer.quickStop();
    else this.#kill();
  }

  #kill(cause?: string): void {
    this.#printer.powerDown();
    this.#serial.killed = true;
    if (cause) this.#print(cause);
    this.#print("Error:Printer halted. kill() called!");
  }

  /** It ignores input for `bootMs`, as its bootloader would. */
  #restart(bootMs: number): void {
    this.#printer.powerDown();
    this.#printer = new EmulatedPrinter((line) => this.#print(line), this.#build, this.#printer.motion);
    this.#serial = { received: "", line: "", watched: "", lastNumber: 0, queue: [], killed: false };
    this.#running = undefined;
    const start = (): void => {
      this.#booting = undefined;
      this.#print("start");
    };
    clearTimeout(this.#booting);
    if (bootMs) this.#booting = setTimeout(start, bootMs);
    else start();
  }

  #print(line: string): void {
    if (this.#quirks.silence || (line === "ok" && this.#quirks["drop-ok"]-- > 0)) return;
    this.#send(Buffer.from(`${line}\n`, "latin1"));
  }
}
