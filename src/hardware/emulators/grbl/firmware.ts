// GRBL 1.1h's main loop: its states, its $ commands and its reports.
import { EmulatedMotion } from "../gcode/motion.ts";
import { type Blocking, type Board, GrblParser } from "./parser.ts";

const MAX_LINE_CHARS = 79;
const HOMING_FEED_MM_PER_MIN = 3000;
/** The least time that finding and leaving the switches takes, in seconds. */
const HOMING_S = 0.5;
/** Work offsets and overrides come in one report of this many, and in the next after a change. */
const REPORTS_BETWEEN_EXTRAS = 10;

export class GrblFirmware implements Board {
  readonly motion = new EmulatedMotion();
  readonly rapidFeed = 12_000;
  readonly stored: Record<string, number[]> = Object.fromEntries(
    ["G54", "G55", "G56", "G57", "G58", "G59", "G28", "G30"].map((name) => [
      name,
      name === "G54" ? [20, 20, -30] : [0, 0, 0],
    ]),
  );
  /** By their $ numbers. */
  readonly settings: Record<number, number> = { 10: 1, 13: 0, 20: 0, 21: 1, 22: 1, 23: 3, 27: 1, 30: 24_000, 32: 0 };
  readonly startup = ["", ""];
  readonly received: number[] = [];
  overrides = [100, 100, 100];
  parser = new GrblParser(this);
  /** `limit` is the alarm in which it responds only to a reset. */
  mode: "ready" | "alarm" | "limit" | "homing" = "ready";
  hasBanner = true;
  /** HOMING_FORCE_SET_ORIGIN. */
  forcedOrigin = true;
  /** How many lines remain until one is refused, and the error code. */
  plannedError?: { after: number; code: number };
  owesReply = false;
  lines = 0;
  resets = 0;
  readonly #print: (line: string) => void;
  #seconds = 0;
  #loop = this.#serve();
  #extras = { shown: "", age: 0 };

  constructor(print: (line: string) => void) {
    this.#print = print;
    for (const [axis, travel] of [301, 181, 46].entries()) {
      Object.assign(this.settings, { [100 + axis]: 800, [110 + axis]: this.rapidFeed, [130 + axis]: travel });
    }
  }

  get stateName(): string {
    if (this.mode !== "ready") return this.mode === "homing" ? "Home" : "Alarm";
    if (this.motion.holding) return this.motion.moving ? "Hold:1" : "Hold:0";
    return this.motion.moving ? "Run" : "Idle";
  }

  get spindle(): number {
    return this.parser.modes.spindle === "M5" ? 0 : (this.parser.speed * this.overrides[2]) / 100;
  }

  now(): number {
    return this.#seconds;
  }

  advance(seconds: number): void {
    this.#seconds += seconds;
    this.motion.advance(seconds);
    if (!this.motion.holding && this.mode !== "limit") this.#loop.next();
  }

  alarm(code: number): void {
    this.motion.abandon();
    Object.assign(this.parser.modes, { spindle: "M5", coolant: "M9" });
    this.mode = code <= 2 ? "limit" : "alarm";
    this.#print(`ALARM:${code}`);
    if (code <= 2) this.#print("[MSG:Reset to continue]");
  }

  reset(): void {
    if (this.mode === "homing") this.alarm(6);
    else if (this.motion.moving) this.alarm(3);
    this.resets++;
    this.restart(this.mode !== "ready");
  }

  restart(locked: boolean): void {
    this.motion.abandon();
    this.mode = locked ? "alarm" : "ready";
    this.received.length = 0;
    this.owesReply = false;
    this.overrides = [100, 100, 100];
    this.parser = new GrblParser(this);
    this.#extras.shown = "";
    this.#loop = this.#serve(!locked);
    if (this.hasBanner) this.#print("\r\nGrbl 1.1h ['$' for help]");
    if (locked) this.#print("[MSG:'$H'|'$X' to unlock]");
  }

  report(): void {
    if (this.mode === "homing" || this.mode === "limit") return;
    const offset = this.parser.workOffset();
    const stepped = this.motion.position.map(
      (value, axis) => Math.round(value * this.settings[100 + axis]) / this.settings[100 + axis],
    );
    const place =
      this.settings[10] & 1
        ? `MPos:${this.#lengths(stepped)}`
        : `WPos:${this.#lengths(stepped.map((value, axis) => value - offset[axis]))}`;
    const extras = `|WCO:${this.#lengths(offset)}|Ov:${this.overrides}`;
    const due = extras !== this.#extras.shown || ++this.#extras.age === REPORTS_BETWEEN_EXTRAS;
    if (due) this.#extras = { shown: extras, age: 0 };
    this.#print(`<${this.stateName}|${place}|FS:${this.#rate(this.motion.speed)},${this.spindle}${due ? extras : ""}>`);
  }

  *#serve(runStartup: boolean = false): Blocking {
    if (runStartup) yield* this.#runStartup();
    for (let text = ""; ; ) {
      while (!this.received.length || this.motion.holding) yield;
      const character = String.fromCharCode(Number(this.received.shift()));
      if (character !== "\n" && character !== "\r") {
        text += character;
        continue;
      }
      const line = text.replace(/\([^)]*\)?|;.*|[^!-~]|\//gs, "").toUpperCase();
      text = "";
      this.lines++;
      this.owesReply = true;
      const error = yield* this.#execute(line);
      this.owesReply = false;
      this.#print(error ? `error:${error}` : "ok");
    }
  }

  *#execute(line: string): Blocking<number> {
    if (line.length > MAX_LINE_CHARS) return 11;
    if (!line) return 0;
    if (line[0] === "$") return yield* this.#system(line.slice(1));
    if (this.plannedError && --this.plannedError.after === 0) return this.plannedError.code;
    return this.mode === "alarm" ? 9 : yield* this.parser.run(line);
  }

  *#system(command: string): Blocking<number> {
    const { modes, feed, speed, shift, toolLength, tool } = this.parser;
    const [, startup, number, value] = /^(N?)(\d+)=(.*)$/.exec(command) ?? [];
    const listings: Record<string, () => string[]> = {
      G: () => [`[GC:${Object.values(modes).join(" ")} T${tool} F${this.#rate(feed)} S${speed}]`],
      $: () => Object.entries(this.settings).map(([key, set]) => `$${key}=${Number(key) < 100 ? set : set.toFixed(3)}`),
      I: () => ["[VER:1.1h.20190825:]", `[OPT:V${this.forcedOrigin ? "Z" : ""},15,128]`],
      N: () => this.startup.map((line, index) => `$N${index}=${line}`),
      "#": () =>
        Object.entries({ ...this.stored, G92: shift, TLO: [toolLength] })
          .map(([name, point]) => `[${name}:${this.#lengths(point)}]`)
          .concat(`[PRB:${this.#lengths([0, 0, 0])}:0]`),
    };
    if (command !== "G" && this.motion.queue.length) return 8;
    if (command in listings) for (const line of listings[command]()) this.#print(line);
    else if (command === "H") return this.settings[22] ? yield* this.#home() : 5;
    else if (command === "X") {
      if (this.mode === "alarm") this.#print("[MSG:Caution: Unlocked]");
      this.mode = "ready";
    } else if (startup && Number(number) < 2) this.startup[Number(number)] = value;
    else if (number in this.settings && Number(value) >= 0) this.settings[Number(number)] = Number(value);
    else return 3;
    return 0;
  }

  *#home(): Blocking<number> {
    const [x, y] = this.motion.position;
    this.mode = "homing";
    const { settings } = this;
    const end = [0, 1, 2].map((axis) => {
      if (this.forcedOrigin) return 0;
      return (settings[23] >> axis) % 2 ? settings[27] - settings[130 + axis] : -settings[27];
    });
    this.motion.addLine([x, y, end[2]], () => HOMING_FEED_MM_PER_MIN);
    this.motion.addLine(end, () => HOMING_FEED_MM_PER_MIN);
    for (const until = this.#seconds + HOMING_S; this.motion.queue.length || this.#seconds < until; ) yield;
    if (this.mode !== "homing") return 0;
    this.mode = "ready";
    yield* this.#runStartup();
    return 0;
  }

  *#runStartup(): Blocking {
    for (const line of this.startup.filter(Boolean)) {
      const error = yield* this.parser.run(line);
      this.#print(`>${line}:${error ? `error:${error}` : "ok"}`);
    }
  }

  #lengths(values: number[]): string {
    return values.map((value) => (this.settings[13] ? (value / 25.4).toFixed(4) : value.toFixed(3))).join(",");
  }

  #rate(feed: number): string {
    return this.settings[13] ? (feed / 25.4).toFixed(1) : feed.toFixed(0);
  }
}
