import { invalid } from "../../../platform/errors.ts";
import type { Travel } from "../../../robot/profile.ts";
import type { MachineLimits, SegmentListener } from "../driver.ts";
import { type Arc, offsetForRadius } from "../gcode/arc.ts";
import type { Interpreter } from "../gcode/program.ts";
import { beyondLimit, checkHoming, leavesLaserOn } from "../gcode/refusals.ts";
import { AXES, type MachinePosition, MM_PER_INCH, type Target, Toolpath } from "../gcode/toolpath.ts";
import { formatWord, rounded, type Word } from "../gcode/words.ts";
import { type Command, parseCommand } from "./commands.ts";

/** Marlin keeps 95 characters, of which the line number and checksum may take 15. */
const MAX_COMMAND_CHARS = 80;

/**
 * A program's modes and offsets are tracked here and never sent, since firmware builds treat them differently. Marlin
 * gets absolute millimetres, relative extrusion and a feed with every move.
 */
export interface MarlinState extends MachinePosition {
  /** Where G28 leaves each axis: as last measured, or else as assumed. */
  home: number[];
  /** From G92. Machine = program + shift. */
  shift: number[];
  relative: boolean;
  relativeExtrusion: boolean;
  inches: boolean;
  extruded: number;
  /** In mm/min. */
  feed?: number;
  /** Undefined while it is off. */
  spindle?: number;
  fanOn?: boolean;
}

export type Heater = "hotend" | "bed";

export type MarlinStep =
  | { kind: "send"; text: string; essential: boolean }
  | { kind: "home"; text: string; axes: number[] }
  | { kind: "dwell"; seconds: number }
  | { kind: "heat"; heater: Heater; celsius: number; wait?: "warm" | "reach" };

/** Until it has been measured: as near to zero as the machine goes. */
function assumedHome({ x, y, z }: Travel): number[] {
  return [x, y, z].map(([lower, upper]) => Math.min(upper, Math.max(lower, 0)));
}

/** Marlin's state at power-up, with nothing homed. */
export function initialState(travel?: Travel): MarlinState {
  return {
    position: [null, null, null],
    trusted: [false, false, false],
    home: travel ? assumedHome(travel) : [0, 0, 0],
    shift: [0, 0, 0],
    relative: false,
    relativeExtrusion: false,
    inches: false,
    extruded: 0,
  };
}

export class MarlinInterpreter implements Interpreter<MarlinStep> {
  readonly path: Toolpath;
  readonly state: MarlinState;
  readonly #limits: MachineLimits;

  /** It works on a copy of `state`. */
  constructor(state: MarlinState, limits: MachineLimits, onSegment?: SegmentListener) {
    this.state = structuredClone(state);
    this.path = new Toolpath(this.state, limits, onSegment);
    this.#limits = limits;
  }

  interpret(words: Word[]): MarlinStep | undefined {
    const command = parseCommand(words);
    const { code, values } = command;
    if (/^G[0-3]$/.test(code)) return this.#move(command);
    if (/^M1(04|09|40|90)$/.test(code)) return this.#heat(command);
    if (code === "G28") return this.#home(values);
    if (code === "G4") {
      const seconds = values.S ?? (values.P ?? 0) / 1000;
      this.path.seconds += seconds;
      return { kind: "dwell", seconds };
    }
    if (this.#setMode(command)) return undefined;
    this.#setTool(command);
    const spelled = code === "M18" || code === "M84" ? [code, ...Object.keys(values)] : words.map(formatWord);
    return send(spelled, /^M[34]$/.test(code));
  }

  checkEnd(): void {
    if (!this.#limits.mayLeaveOn) return;
    if (this.state.spindle)
      throw leavesLaserOn("It would leave the tool on, and Marlin does not tell a laser from a spindle");
    if (this.state.fanOn && !this.#limits.maxHotend)
      throw leavesLaserOn("It would leave the fan's output on, which may drive a laser where no hotend is");
  }

  get #scale(): number {
    return this.state.inches ? MM_PER_INCH : 1;
  }

  /** Returns true if the command is fully handled here, with nothing to send. */
  #setMode({ code, values }: Command): boolean {
    const { state } = this;
    if (code === "G20" || code === "G21") state.inches = code === "G20";
    else if (code === "G90" || code === "G91") state.relative = state.relativeExtrusion = code === "G91";
    else if (code === "M82" || code === "M83") state.relativeExtrusion = code === "M83";
    else if (code === "G92") {
      if (!Object.keys(values).length) throw invalid("G92 needs an axis word, as builds differ without. Add one.");
      if (values.E !== undefined) state.extruded = values.E * this.#scale;
      for (const axis of named(values))
        state.shift[axis] = this.path.here()[axis] - Number(values[AXES[axis]]) * this.#scale;
    } else return ["G17", "T0", "M114", "M115", "M117"].includes(code);
    return true;
  }

  #setTool({ code, values }: Command): void {
    const { state } = this;
    if (code === "M3" || code === "M4") {
      this.path.checkSpindle(values.S ?? 0, true);
      if (values.S === undefined) throw invalid(`${code} with no S means full power on Marlin. Give S.`);
      state.spindle = values.S;
    } else if (code === "M5") state.spindle = undefined;
    else if (code === "M18" || code === "M84") {
      for (const axis of Object.keys(values).length ? named(values) : [0, 1, 2]) state.trusted[axis] = false;
    } else if (code === "M220" && Number(values.S) > 100) {
      throw beyondLimit("maxFeed", "M220 over 100% would raise feeds after they are checked");
    } else if (code === "M106" || code === "M107") {
      if (values.P) throw invalid("Only the first fan is supported, since a stop turns off no other. Remove the line.");
      state.fanOn = code === "M106" && values.S !== 0;
    }
  }

  #move({ code, values }: Command): MarlinStep | undefined {
    const { state, path } = this;
    // Marlin ignores F0, and would move at its previous feed.
    if (values.F !== undefined && rounded(values.F, 5) === 0)
      throw invalid("A feed of 0 moves nothing. Give F above 0.");
    if (values.F !== undefined) state.feed = values.F * this.#scale;
    const feed = state.feed ?? this.#limits.maxFeed;
    path.checkFeed(feed);
    if (state.spindle !== undefined) path.checkSpindle(state.spindle, true);
    const target: Target = [undefined, undefined, undefined];
    for (const axis of named(values)) {
      const base = state.relative ? path.here()[axis] : state.shift[axis];
      target[axis] = rounded(base + Number(values[AXES[axis]]) * this.#scale);
    }
    const arc = code === "G2" || code === "G3" ? this.#arc(code === "G2", target, values) : undefined;
    const extrusion =
      values.E === undefined ? 0 : values.E * this.#scale - (state.relativeExtrusion ? 0 : state.extruded);
    state.extruded += extrusion;
    if (arc || named(values).length) path.move(target, feed, extrusion > 0 || !!state.spindle, arc);
    else if (extrusion) path.seconds += (60 * Math.abs(extrusion)) / feed;
    else return undefined;

    const numbers = {
      X: target[0],
      Y: target[1],
      Z: target[2],
      I: arc?.offset[0],
      J: arc?.offset[1],
      E: extrusion || undefined,
      F: feed,
    };
    const spelled = Object.entries(numbers).flatMap(([letter, value]) =>
      value === undefined ? [] : letter + rounded(value, 5),
    );
    // Some builds run G0 at a speed of their own, whatever F says.
    return send([arc ? code : "G1", ...spelled], true);
  }

  #arc(clockwise: boolean, target: Target, { I, J, R }: Command["values"]): Arc {
    const plane = [0, 1] as const;
    if (R === undefined) return { plane, clockwise, offset: [(I ?? 0) * this.#scale, (J ?? 0) * this.#scale] };
    if (I !== undefined || J !== undefined) throw invalid("An arc takes R, or I and J, not both. Keep one form.");
    const from = this.path.here();
    const to = from.map((value, axis) => target[axis] ?? value);
    return { plane, clockwise, offset: offsetForRadius(from, to, plane, clockwise, R * this.#scale) };
  }

  #home(values: Command["values"]): MarlinStep {
    const { state } = this;
    const some = named(values);
    const axes = some.length ? some : [0, 1, 2];
    if (state.spindle !== undefined) throw invalid("It homes with the spindle or laser on. Give M5 first.");
    checkHoming(this.#limits.travel, state.home, axes);
    state.position = state.position.map((value, axis) => (axes.includes(axis) ? state.home[axis] : value));
    for (const axis of axes) {
      this.path.reach(axis, state.home[axis]);
      state.trusted[axis] = true;
      state.shift[axis] = 0;
    }
    // W tells Prusa's firmware to home without probing the bed, and means nothing to Marlin.
    return { kind: "home", text: ["G28", ...Object.keys(values)].join(" "), axes };
  }

  #heat({ code, values }: Command): MarlinStep {
    const heater = code === "M104" || code === "M109" ? "hotend" : "bed";
    const name = heater === "hotend" ? "maxHotend" : "maxBed";
    const limit = this.#limits[name];
    const celsius = values.S ?? values.R;
    if (values.T) throw invalid("Only the first hotend, T0, is supported. Slice for one extruder.");
    if (celsius === undefined || ("S" in values && "R" in values))
      throw invalid(`${code} takes one temperature. Give S.`);
    if (celsius > limit) {
      const allowed = limit ? `the limit is ${limit}` : "no heating of it is allowed";
      throw beyondLimit(name, `It heats the ${heater} to ${celsius} °C, and ${allowed}`);
    }
    const waits = code === "M109" || code === "M190";
    return { kind: "heat", heater, celsius, wait: waits ? ("R" in values ? "reach" : "warm") : undefined };
  }
}

function named(values: Command["values"]): number[] {
  return [0, 1, 2].filter((axis) => AXES[axis] in values);
}

function send(words: string[], essential: boolean): MarlinStep {
  const text = words.join(" ");
  if (text.length > MAX_COMMAND_CHARS) throw invalid("It is longer than a line of Marlin's. Use fewer decimals.");
  return { kind: "send", text, essential };
}
