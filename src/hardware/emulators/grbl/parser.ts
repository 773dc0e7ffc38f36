// The emulator's G-code parser. It shares no code with the driver, so that they cannot share a mistake.
import type { Curve, EmulatedMotion } from "../gcode/motion.ts";

const PLANNER_MOVES = 15;
const MODAL: Record<string, RegExp> = {
  motion: /^G([0-3]|80)$/,
  system: /^G5[4-9]$/,
  plane: /^G1[789]$/,
  units: /^G2[01]$/,
  distance: /^G9[01]$/,
  feedMode: /^G94$/,
  spindle: /^M[345]$/,
  coolant: /^M[89]$/,
};
const NOT_MODAL = /^(G(4|28|30|40|43\.1|49|53|61|91\.1|92|92\.1)|M(0|1|2|30))$/;

/** What the parser needs of the rest of the firmware. */
export interface Board {
  motion: EmulatedMotion;
  /** G54 to G59, G28 and G30. */
  stored: Record<string, number[]>;
  /** Feed, rapid and spindle, in percent. */
  overrides: number[];
  rapidFeed: number;
  /** In the machine's seconds. */
  now(): number;
}

/** It yields for as long as the firmware would block. */
export type Blocking<Result = void> = Generator<void, Result>;

export class GrblParser {
  modes: Record<string, string> = {
    motion: "G0",
    system: "G54",
    plane: "G17",
    units: "G21",
    distance: "G90",
    feedMode: "G94",
    spindle: "M5",
    coolant: "M9",
  };
  feed = 0;
  speed = 0;
  shift = [0, 0, 0];
  toolLength = 0;
  tool = 0;
  readonly #board: Board;

  constructor(board: Board) {
    this.#board = board;
  }

  workOffset(system: string = this.modes.system): number[] {
    return this.#board.stored[system].map(
      (value, axis) => value + this.shift[axis] + (axis === 2 ? this.toolLength : 0),
    );
  }

  /** Runs a line that has no spaces or comments, and gives its error number, or 0. */
  *run(line: string): Blocking<number> {
    const modes = { ...this.modes };
    const codes = new Set<string>();
    const words: Record<string, number> = {};
    for (const [, letter, digits] of line.matchAll(/(.)([-+]?\d*\.?\d*)/gs)) {
      if (!/[A-Z]/.test(letter)) return 1;
      if (!/\d/.test(digits)) return 2;
      const code = letter + Number(digits);
      const group = Object.keys(MODAL).find((name) => MODAL[name].test(code));
      if (group && codes.has(group)) return 21;
      if (group) modes[group] = code;
      if (group || NOT_MODAL.test(code)) codes.add(group ?? code);
      else if (!"FIJKNPRSTXYZ".includes(letter)) return 20;
      else if (letter in words) return 25;
      else words[letter] = Number(digits);
    }
    const unit = modes.units === "G20" ? 25.4 : 1;
    for (const letter of "FIJKRXYZ") if (letter in words) words[letter] *= unit;
    const feed = words.F ?? this.feed;
    const start = this.#board.motion.planned;
    const origin = this.workOffset(modes.system);
    const base = codes.has("G53") ? [0, 0, 0] : modes.distance === "G91" ? start : origin;
    const named = [..."XYZ"].map((letter) => letter in words);
    const target = [..."XYZ"].map((letter, axis) => (named[axis] ? base[axis] + words[letter] : start[axis]));
    const axesTaken = ["G28", "G30", "G92", "G43.1", "G49"].some((code) => codes.has(code));
    const moves = !axesTaken && (named.includes(true) || (codes.has("motion") && modes.motion !== "G80"));
    if (axesTaken && codes.has("motion") && modes.motion !== "G80") return 24;
    if (modes.motion === "G80" && named.includes(true)) return 31;
    if (codes.has("G4") && !("P" in words)) return 28;
    if (moves && modes.motion !== "G0" && !feed) return 22;
    const curve = moves && /G[23]/.test(modes.motion) ? curveOf(modes, words, start, target) : undefined;
    if (typeof curve === "number") return curve;

    const speed = words.S ?? this.speed;
    const changes = (group: string): boolean => modes[group] !== this.modes[group];
    if (changes("spindle") || changes("coolant") || (speed !== this.speed && modes.spindle === "M3"))
      yield* this.#rest();
    Object.assign(this, { modes, feed, speed, tool: words.T ?? this.tool });
    if (codes.has("G4")) yield* this.#rest(words.P);
    if (codes.has("G43.1") || codes.has("G49")) this.toolLength = words.Z ?? 0;
    if (codes.has("G92.1")) this.shift = [0, 0, 0];
    if (codes.has("G92")) {
      this.shift = this.shift.map((old, axis) =>
        named[axis] ? old + start[axis] - origin[axis] - words["XYZ"[axis]] : old,
      );
    }
    for (const code of ["G28", "G30"].filter((each) => codes.has(each))) {
      yield* this.#plan(target);
      yield* this.#plan(
        this.#board.stored[code].map((value, axis) => (named[axis] || !named.includes(true) ? value : start[axis])),
      );
    }
    if (moves) yield* this.#plan(target, modes.motion === "G0" ? undefined : feed, curve);
    if (codes.has("M0") || codes.has("M2") || codes.has("M30")) yield* this.#finish(codes.has("M0"));
    return 0;
  }

  *#finish(pause: boolean): Blocking {
    yield* this.#rest();
    if (pause) {
      this.#board.motion.holding = true;
      return;
    }
    Object.assign(this.modes, {
      motion: "G1",
      plane: "G17",
      distance: "G90",
      system: "G54",
      spindle: "M5",
      coolant: "M9",
    });
    this.#board.overrides = [100, 100, 100];
  }

  /** With no feed, it is a rapid. */
  *#plan(target: number[], feed?: number, curve?: Curve): Blocking {
    const board = this.#board;
    const rate = (): number =>
      feed
        ? Math.min(board.rapidFeed, (feed * board.overrides[0]) / 100)
        : (board.rapidFeed * board.overrides[1]) / 100;
    while (board.motion.queue.length >= PLANNER_MOVES) yield;
    if (curve) board.motion.addArc(target, rate, curve);
    else board.motion.addLine(target, rate);
  }

  *#rest(seconds: number = 0): Blocking {
    while (this.#board.motion.queue.length) yield;
    for (const end = this.#board.now() + seconds; this.#board.now() < end; ) yield;
  }
}

/** An arc's curve, or its error number. */
function curveOf(
  modes: Record<string, string>,
  words: Record<string, number>,
  start: number[],
  end: number[],
): Curve | number {
  const axes = modes.plane === "G17" ? [0, 1] : modes.plane === "G18" ? [2, 0] : [1, 2];
  const clockwise = modes.motion === "G2";
  if (!axes.some((axis) => "XYZ"[axis] in words)) return 32;
  const [du, dv] = axes.map((axis) => end[axis] - start[axis]);
  if ("R" in words) {
    const cosine = Math.hypot(du, dv) / 2 / Math.abs(words.R);
    if (cosine === 0) return 33;
    if (cosine > 1 + 1e-9) return 34;
    const bearing = Math.atan2(dv, du) + (clockwise ? -1 : 1) * Math.sign(words.R) * Math.acos(Math.min(1, cosine));
    const centre = [Math.cos(bearing), Math.sin(bearing)].map((part, i) => start[axes[i]] + Math.abs(words.R) * part);
    return { axes, clockwise, centre };
  }
  if (!axes.some((axis) => "IJK"[axis] in words)) return 35;
  const [ou, ov] = axes.map((axis) => words["IJK"[axis]] ?? 0);
  const gap = Math.abs(Math.hypot(du - ou, dv - ov) - Math.hypot(ou, ov));
  if (gap > 0.5 || (gap > 0.005 && gap > 0.001 * Math.hypot(ou, ov))) return 33;
  return { axes, clockwise, centre: [start[axes[0]] + ou, start[axes[1]] + ov] };
}
