import { ArmatureError, unknownName } from "../../../platform/errors.ts";
import type { Travel } from "../../../robot/profile.ts";
import type { Emulator } from "../emulator.ts";
import { EmulatedClock, faultNumber } from "../gcode/clock.ts";
import type { MotionState } from "../gcode/motion.ts";
import { GrblFirmware } from "./firmware.ts";

const RX_BYTES = 128;

export interface GrblOptions {
  /** Motion runs this many times faster than it would. */
  speedup?: number;
  /** false starts it in Alarm, as a board with homing does at power-up. */
  homed?: boolean;
  /** false is a stock build, whose machine coordinates are all negative. */
  forcedOrigin?: boolean;
  /** Axes whose travel differs. Each runs from zero, where it homes, to the end that is further from there. */
  travel?: Partial<Travel>;
  /** The tool number that its parser starts with. */
  tool?: number;
  /** Settings that differ, by their $ numbers. */
  settings?: Record<number, number>;
  /** G54 to G59, G28 or G30, where they differ. */
  points?: Record<string, number[]>;
  startup?: string;
}

export interface GrblEmulatorState extends MotionState {
  state: string;
  /** Its speed, or 0 when it is off. */
  spindle: number;
  coolant: boolean;
  rapidOverride: number;
  lines: number;
  resets: number;
  /** Bytes dropped because the RX buffer was full. */
  overflows: number;
  /** How often each real-time byte has come, by its two hex digits. */
  realtime: Record<string, number>;
}

/** A GRBL 1.1h router, homed and at machine zero. */
export function emulateGrbl(
  send: (bytes: Uint8Array) => void,
  options: GrblOptions = {},
): Emulator & { state(): GrblEmulatorState } {
  let silent = false;
  let bootedAt = 0;
  let overflows = 0;
  const realtime: Record<string, number> = {};
  const firmware = new GrblFirmware((line) => silent || send(Buffer.from(`${line}\r\n`, "latin1")));
  const { motion } = firmware;
  firmware.forcedOrigin = options.forcedOrigin ?? true;
  for (const [axis, range] of [options.travel?.x, options.travel?.y, options.travel?.z].entries()) {
    if (!range) continue;
    firmware.settings[130 + axis] = Math.max(-range[0], range[1]) + firmware.settings[27];
    firmware.settings[23] = (firmware.settings[23] & ~(1 << axis)) | (Number(range[1] > -range[0]) << axis);
  }
  Object.assign(firmware.settings, options.settings);
  Object.assign(firmware.stored, options.points);
  firmware.restart(options.homed === false);
  firmware.advance(0);
  firmware.parser.tool = options.tool ?? 0;
  firmware.startup[0] = options.startup ?? "";

  const clock = new EmulatedClock(options.speedup, (seconds) => {
    if (bootedAt && performance.now() >= bootedAt) {
      bootedAt = 0;
      firmware.restart(firmware.settings[22] !== 0);
    }
    if (!bootedAt) firmware.advance(seconds);
    return motion.queue.length > 0 || firmware.owesReply;
  });

  const hold = (on: boolean): void => {
    if (firmware.mode === "ready" && (on || !motion.moving)) motion.holding = on;
  };
  const actAtOnce = (byte: number): void => {
    const name = byte.toString(16);
    realtime[name] = (realtime[name] ?? 0) + 1;
    if (byte === 0x3f) firmware.report();
    else if (byte === 0x18) firmware.reset();
    else if (byte === 0x21 || byte === 0x84 || byte === 0x7e) hold(byte !== 0x7e);
    else firmware.overrides = overridden(firmware.overrides, byte);
  };
  const faults: Record<string, (...values: string[]) => void> = {
    alarm: (code) => firmware.alarm(faultNumber(code, 1)),
    reset: () => firmware.reset(),
    /** A power cycle or DTR reset. It ignores input for `ms`, in its bootloader, and is then locked if it can home. */
    reboot(ms) {
      motion.abandon();
      motion.position = [0, 0, 0];
      Object.assign(firmware.parser.modes, { spindle: "M5", coolant: "M9" });
      bootedAt = performance.now() + faultNumber(ms, 0);
    },
    error(after, code) {
      firmware.plannedError = { after: faultNumber(after, 1), code: faultNumber(code, 20) };
    },
    silence(on) {
      silent = faultNumber(on, 1) > 0;
    },
    "no-banner"() {
      firmware.hasBanner = false;
    },
    hold: () => hold(true),
    resume: () => hold(false),
    startup(...words) {
      if (!words.length) throw new ArmatureError("invalid_argument", "startup takes a line of G-code.");
      firmware.startup[0] = words.join("").toUpperCase();
    },
  };

  return {
    receive(bytes) {
      clock.tick();
      for (const byte of bootedAt ? [] : bytes) {
        if (byte > 0x7f || [0x18, 0x21, 0x3f, 0x7e].includes(byte)) actAtOnce(byte);
        else if (firmware.received.length < RX_BYTES) firmware.received.push(byte);
        else overflows++;
        // The main loop reads far faster than the wire delivers.
        if (byte === 0x0a || firmware.received.length === RX_BYTES) firmware.advance(0);
      }
      clock.tick();
    },
    fault([name, ...values]) {
      if (!Object.hasOwn(faults, name)) throw unknownName("fault", name, Object.keys(faults));
      clock.tick();
      faults[name](...values);
      clock.tick();
    },
    state(): GrblEmulatorState {
      clock.tick();
      const { stateName: state, spindle, lines, resets } = firmware;
      const [coolant, rapidOverride] = [firmware.parser.modes.coolant !== "M9", firmware.overrides[1]];
      return {
        ...motion.state(),
        state,
        spindle,
        coolant,
        rapidOverride,
        lines,
        resets,
        overflows,
        realtime: { ...realtime },
      };
    },
    close: () => clock.close(),
  };
}

function overridden([feed, rapid, spindle]: number[], byte: number): number[] {
  const stepped = (percent: number, code: number): number =>
    code === 0 ? 100 : Math.min(200, Math.max(10, percent + ([0, 10, -10, 1, -1][code] ?? 0)));
  return [stepped(feed, byte - 0x90), [100, 50, 25][byte - 0x95] ?? rapid, stepped(spindle, byte - 0x99)];
}
