// What the emulated Marlin's commands do. It shares no code with the driver, so that they cannot share a mistake.
import { EmulatedMotion } from "../gcode/motion.ts";

const PLANNER_MOVES = 15;
const HOMING_FEED_MM_PER_MIN = 3000;
const HOMING_S = 0.5;
const ROOM_CELSIUS = 21;
const HEATING_CELSIUS_PER_S = { hotend: 4, bed: 1 };
const DOES_NOTHING_HERE = /^(G21|M(17|73|108|110|117|204|220|221|410)|T0)$/;

/** What the firmware was built with. */
export interface Build {
  emergencyParser: boolean;
  /** Its software endstops, low and high for each axis, if it has them. */
  endstops?: number[][];
}

type Words = Record<string, number | undefined>;
/** It yields for as long as the firmware would block. */
type Blocking = Generator<void, void>;

export class EmulatedPrinter {
  readonly motion: EmulatedMotion;
  readonly heaters = { hotend: { celsius: ROOM_CELSIUS, target: 0 }, bed: { celsius: ROOM_CELSIUS, target: 0 } };
  readonly homed = [false, false, false];
  spindle = 0;
  fan = 0;
  extruded = 0;
  /** Moves that the soft endstops cut short. */
  clipped = 0;
  hasArcs = true;
  waitingForHeat = false;
  card: "idle" | "printing" | "paused" = "idle";
  /** In real seconds, whatever the speed-up, since the host times them. 0 is off. */
  keepalive = 2;
  watchdog = 0;
  /** On the clock of `performance.now()`. */
  activeAt = performance.now();
  readonly #print: (line: string) => void;
  readonly #build: Build;
  #seconds = 0;
  #discardingUntil = 0;
  #feed = 1500;
  #relative = { axes: false, extruder: false };
  /** Logical minus machine, for X, Y, Z and E. */
  #shift = [0, 0, 0, 0];

  constructor(print: (line: string) => void, build: Build, motion: EmulatedMotion = new EmulatedMotion()) {
    this.#print = print;
    this.#build = build;
    this.motion = motion;
  }

  advance(seconds: number): void {
    this.#seconds += seconds;
    if (this.motion.moving || this.waitingForHeat) this.activeAt = performance.now();
    this.motion.advance(seconds);
    for (const name of ["hotend", "bed"] as const) {
      const heater = this.heaters[name];
      const gap = Math.max(ROOM_CELSIUS, heater.target) - heater.celsius;
      heater.celsius += Math.sign(gap) * Math.min(Math.abs(gap), HEATING_CELSIUS_PER_S[name] * seconds);
    }
  }

  /** The SD card's print goes to and fro, whenever no other command is running. */
  readCard(): void {
    if (this.card !== "printing" || performance.now() < this.#discardingUntil) return;
    while (this.motion.queue.length < PLANNER_MOVES)
      this.motion.addLine([(this.motion.planned[0] + 7) % 100, 0, 0], () => this.#feed);
  }

  quickStop(): void {
    this.motion.abandon();
    this.#discardingUntil = performance.now() + 1000;
  }

  powerDown(): void {
    this.motion.abandon();
    this.heaters.hotend.target = this.heaters.bed.target = this.spindle = this.fan = this.watchdog = 0;
    this.homed.fill(false);
    this.card = "idle";
  }

  /** Runs a command that has no line number or checksum, and answers it. */
  *run(command: string): Blocking {
    const [, letter, number, rest = ""] = /^([GMT]) *(\d+)(.*)/s.exec(command) ?? [];
    const code = letter + Number(number);
    const words: Words = {};
    for (const [, name, digits] of rest.matchAll(/([A-Z]) *([-+]?\.?\d[\d.]*)?/g))
      words[name] = digits === undefined ? undefined : Number.parseFloat(digits);
    if (code === "M105") return this.#print(`ok${this.#temperatures()}`);
    if (/^G[01]$/.test(code) || (/^G[23]$/.test(code) && this.hasArcs)) yield* this.#move(code, words);
    else if (code === "G28") yield* this.#home(words);
    else if (code === "G4" || code === "M400") yield* this.#rest(words.S ?? (words.P ?? 0) / 1000);
    else if (/^M1(04|09|40|90)$/.test(code)) yield* this.#heat(code, words);
    else if (/^M([345]|18|84)$/.test(code)) yield* this.#switch(code, words);
    else if (!this.#set(code, words) && !DOES_NOTHING_HERE.test(code))
      this.#print(`echo:Unknown command: "${command}"`);
    this.#print("ok");
  }

  #set(code: string, words: Words): boolean {
    const native = [...this.motion.planned, this.extruded];
    if (code === "G90" || code === "G91") this.#relative = { axes: code === "G91", extruder: code === "G91" };
    else if (code === "M82" || code === "M83") this.#relative.extruder = code === "M83";
    else if (code === "G92")
      this.#shift = this.#shift.map((old, axis) => (words["XYZE"[axis]] ?? native[axis] + old) - native[axis]);
    else if (code === "M106" || code === "M107") this.fan = code === "M106" ? (words.S ?? 255) : 0;
    else if (code === "M25") this.card = this.card === "idle" ? "idle" : "paused";
    else if (code === "M27") this.#print(this.card === "idle" ? "Not SD printing" : "SD printing byte 2048/1048576");
    else if (code === "M113") this.keepalive = words.S ?? this.keepalive;
    else if (code === "M85") [this.watchdog, this.activeAt] = [words.S ?? this.watchdog, performance.now()];
    else if (code === "M114") {
      const logical = native.map((value, axis) => `${"XYZE"[axis]}:${(value + this.#shift[axis]).toFixed(2)}`);
      const steps = this.motion.position.map(
        (value, axis) => `${"XYZ"[axis]}:${Math.round(value * [80, 80, 400][axis])}`,
      );
      this.#print(`${logical.join(" ")} Count ${steps.join(" ")}`);
    } else if (code === "M115") {
      this.#print(
        "FIRMWARE_NAME:Marlin 2.1.2 (emulated) PROTOCOL_VERSION:1.0 MACHINE_TYPE:3D Printer EXTRUDER_COUNT:1",
      );
      this.#print(`Cap:EMERGENCY_PARSER:${Number(this.#build.emergencyParser)}`);
    } else if (code === "M211" && this.#build.endstops) {
      const { endstops } = this.#build;
      const corner = (end: number): string =>
        endstops.map((range, axis) => ` ${"XYZ"[axis]}${range[end].toFixed(2)}`).join("");
      this.#print("  M211 S1 ; ON");
      this.#print(`  Min: ${corner(0)}   Max: ${corner(1)}`);
    } else return false;
    return true;
  }

  *#move(code: string, words: Words): Blocking {
    if (Number(words.F) > 0) this.#feed = Number(words.F);
    while (this.motion.queue.length >= PLANNER_MOVES) yield;
    if (performance.now() < this.#discardingUntil) return;
    const start = [...this.motion.planned, this.extruded];
    const [x, y, z, e] = start.map((value, axis) => {
      const word = words["XYZE"[axis]];
      if (word === undefined) return value;
      return (axis === 3 ? this.#relative.extruder : this.#relative.axes) ? value + word : word - this.#shift[axis];
    });
    const { endstops } = this.#build;
    const target = [x, y, z].map((value, axis) =>
      endstops && this.homed[axis] ? Math.min(endstops[axis][1], Math.max(endstops[axis][0], value)) : value,
    );
    if (target.some((value, axis) => Math.abs(value - [x, y, z][axis]) > 0.001)) this.clipped++;
    const feed = this.#feed;
    const centre = [start[0] + (words.I ?? 0), start[1] + (words.J ?? 0)];
    if (code === "G0" || code === "G1") this.motion.addLine(target, () => feed, Math.abs(e - this.extruded));
    else if (words.I || words.J)
      this.motion.addArc(target, () => feed, { axes: [0, 1], centre, clockwise: code === "G2" });
    else this.#print("Error:G2/G3 bad parameters");
    this.extruded = e;
  }

  *#home(words: Words): Blocking {
    const some = [..."XYZ"].some((name) => name in words);
    const chosen = [..."XYZ"].map((name) => !some || name in words);
    yield* this.#rest(HOMING_S);
    if (performance.now() < this.#discardingUntil) return;
    this.motion.addLine(
      this.motion.position.map((value, axis) => (chosen[axis] ? 0 : value)),
      () => HOMING_FEED_MM_PER_MIN,
    );
    yield* this.#rest(0);
    for (const axis of [0, 1, 2].filter((each) => chosen[each])) {
      this.homed[axis] = this.motion.position[axis] === 0;
      this.#shift[axis] = 0;
    }
  }

  *#heat(code: string, words: Words): Blocking {
    const heater = code === "M104" || code === "M109" ? this.heaters.hotend : this.heaters.bed;
    heater.target = words.S ?? words.R ?? heater.target;
    this.waitingForHeat = code === "M109" || code === "M190";
    for (let shownAt = performance.now(); this.waitingForHeat && heater.celsius < heater.target - 1; yield) {
      if (performance.now() - shownAt < 1000) continue;
      shownAt = performance.now();
      this.#print(`${this.#temperatures()} W:?`);
    }
    this.waitingForHeat = false;
  }

  *#switch(code: string, words: Words): Blocking {
    if (/^M(18|84)$/.test(code) && "S" in words) return;
    yield* this.#rest(0);
    if (code === "M5") this.spindle = 0;
    else if (code === "M3" || code === "M4") this.spindle = words.S ?? 255;
    else for (const axis of [0, 1, 2]) this.homed[axis] &&= Object.keys(words).length > 0 && !("XYZ"[axis] in words);
  }

  *#rest(seconds: number): Blocking {
    while (this.motion.queue.length) yield;
    for (const end = this.#seconds + seconds; this.#seconds < end; ) yield;
  }

  #temperatures(): string {
    const [hotend, bed] = Object.values(this.heaters).map(
      ({ celsius, target }) => `${celsius.toFixed(2)} /${target.toFixed(2)}`,
    );
    return ` T:${hotend} B:${bed} @:0 B@:0`;
  }
}
