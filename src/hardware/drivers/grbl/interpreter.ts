import { invalid } from "../../../platform/errors.ts";
import type { MachineLimits, SegmentListener } from "../driver.ts";
import { type Arc, offsetForRadius, type Plane } from "../gcode/arc.ts";
import type { Interpreter } from "../gcode/program.ts";
import { beyondLimit, leavesLaserOn } from "../gcode/refusals.ts";
import { AXES, type MachinePosition, MM_PER_INCH, type Target, Toolpath } from "../gcode/toolpath.ts";
import { formatWord, type Word } from "../gcode/words.ts";
import { type Block, parseBlock } from "./block.ts";

const MAX_LINE_CHARS = 79;
const PLANES: Record<string, Plane> = { G17: [0, 1], G18: [2, 0], G19: [1, 2] };
const MODES = ["motion", "plane", "units", "distance", "system", "spindle", "coolant"] as const;
const MODES_AFTER_END = { motion: "G1", plane: "G17", distance: "G90", system: "G54", spindle: "M5", coolant: "M9" };

/** GRBL's lowest rapid override. */
const MIN_RAPID_SHARE = 0.25;

/** What GRBL's parser holds, in millimetres and mm/min. */
export interface GrblState extends MachinePosition {
  modes: Record<(typeof MODES)[number], string>;
  /** 0 until one is given. */
  feed: number;
  speed: number;
  /** G54 to G59, G28, G30 and G92. */
  points: Record<string, number[]>;
  toolLength: number;
  /** The top speed of its fastest axis. */
  rapidFeed: number;
  hasMist: boolean;
  laserMode: boolean;
}

export type ParserState = Pick<GrblState, "modes" | "feed" | "speed" | "points" | "toolLength">;

export interface GrblStep {
  text: string;
  /** In seconds. */
  dwell: number;
}

/** Where the work coordinates have their zero, in machine coordinates. */
export function originOf({ points, modes, toolLength }: ParserState, axis: number): number {
  return points[modes.system][axis] + points.G92[axis] + (axis === 2 ? toolLength : 0);
}

/** The rapid override that keeps within a share of full speed. */
export function rapidPercent(share: number): 100 | 50 | 25 {
  return share >= 1 ? 100 : share >= 0.5 ? 50 : 25;
}

export class GrblInterpreter implements Interpreter<GrblStep> {
  readonly path: Toolpath;
  readonly state: GrblState;
  readonly #rapidShare: number;
  readonly #mayLeaveOn: boolean;
  #ended = false;

  /** It works on a copy of `state`. */
  constructor(state: GrblState, limits: MachineLimits, onSegment?: SegmentListener) {
    this.state = structuredClone(state);
    this.path = new Toolpath(this.state, limits, onSegment);
    this.#rapidShare = limits.rapidShare;
    this.#mayLeaveOn = !!limits.mayLeaveOn;
  }

  interpret(words: Word[]): GrblStep {
    const block = parseBlock(words);
    const { codes, values } = block;
    const text = words.map(formatWord).join("");
    if (text.length > MAX_LINE_CHARS)
      throw invalid(`GRBL takes ${MAX_LINE_CHARS} characters a line. Use fewer decimals.`);
    if ((codes.action === "G4") !== "P" in values)
      throw invalid("A dwell is G4 with P, in seconds. Give both or neither.");
    this.#setModes(block);
    this.#useAxes(block);
    if (codes.end) {
      Object.assign(this.state.modes, MODES_AFTER_END);
      this.#ended = true;
    }
    this.path.seconds += values.P ?? 0;
    return { text, dwell: values.P ?? 0 };
  }

  checkEnd(): void {
    const { laserMode, modes, speed } = this.state;
    // Under M4, GRBL itself turns a laser off whenever the machine rests.
    if (this.#mayLeaveOn && laserMode && modes.spindle === "M3" && speed > 0)
      throw leavesLaserOn("It would leave the laser burning in one place");
  }

  get #scale(): number {
    return this.state.modes.units === "G20" ? MM_PER_INCH : 1;
  }

  #setModes({ codes, values }: Block): void {
    const { state } = this;
    if (codes.coolant === "M7" && !state.hasMist) throw invalid("This GRBL is built without mist (M7). Use M8.");
    for (const mode of MODES) state.modes[mode] = codes[mode] ?? state.modes[mode];
    if (values.F !== undefined) {
      state.feed = values.F * this.#scale;
      this.path.checkFeed(state.feed);
    }
    state.speed = values.S ?? state.speed;
    if ("S" in values || (codes.spindle ?? "M5") !== "M5") {
      this.path.checkSpindle(state.speed, state.modes.spindle !== "M5");
    }
  }

  /** A line's axis words belong to one command: an offset, a stored point or else the motion mode. */
  #useAxes({ codes, values }: Block): void {
    const { state } = this;
    const given = AXES.map((name) => (name in values ? Number(values[name]) * this.#scale : undefined));
    const hasAxes = given.some((value) => value !== undefined);
    const action = ["G28", "G30", "G92"].find((code) => code === codes.action);
    const users = [action, codes.toolLength, codes.motion === "G80" ? undefined : codes.motion].filter(Boolean);
    if (users.length > 1) throw invalid(`${users.join(" and ")} cannot share a line. Give each its own.`);
    if (hasAxes && state.modes.motion === "G80") throw invalid("No motion mode is set. Give G0 or G1 first.");
    if (codes.action === "G53" && !["G0", "G1"].includes(state.modes.motion))
      throw invalid("G53 needs G0 or G1. Add one.");
    const moves = !action && !codes.toolLength && (hasAxes || users.length > 0);
    const curved = moves && ["G2", "G3"].includes(state.modes.motion);
    const spare = [..."IJKR"].find((letter) => letter in values && (!curved || (letter !== "R" && "R" in values)));
    if (spare) throw invalid(`${spare} has no use on this line. Remove it.`);

    if (codes.toolLength) this.#setToolLength(codes.toolLength, given);
    else if (action === "G92") this.#setOrigin(given);
    else if (action) this.#goToStored(state.points[action], given);
    else if (moves) this.#move(codes.action === "G53" ? given : this.#toMachine(given), values, curved);
    if (codes.action === "G92.1") state.points.G92 = [0, 0, 0];
  }

  #setToolLength(code: string, [x, y, z]: Target): void {
    if (x !== undefined || y !== undefined || (code === "G49") !== (z === undefined)) {
      throw invalid("G43.1 takes Z alone, and G49 takes no axis. Put the move on its own line.");
    }
    this.state.toolLength = z ?? 0;
  }

  #setOrigin(given: Target): void {
    if (given.every((value) => value === undefined)) throw invalid("G92 needs an axis word. Add X, Y or Z.");
    const here = this.path.here();
    this.state.points.G92 = this.state.points.G92.map((shift, axis) =>
      given[axis] === undefined ? shift : shift + here[axis] - originOf(this.state, axis) - given[axis],
    );
  }

  /** G28 and G30 first go to the point that the axis words give, and then to the stored point along those axes only. */
  #goToStored(stored: number[], given: Target): void {
    const all = given.every((value) => value === undefined);
    const here = this.path.here();
    const via = this.#toMachine(given).map((value, axis) => (value === here[axis] ? undefined : value));
    this.#travel(via);
    this.#travel(stored.map((value, axis) => (all || given[axis] !== undefined ? value : undefined)));
  }

  #move(target: Target, values: Block["values"], curved: boolean): void {
    const { feed, modes } = this.state;
    if (modes.motion !== "G0" && feed === 0) throw invalid(`${modes.motion} has no feed. Give F on or before it.`);
    if (!curved && target.every((value) => value === undefined)) return;
    if (modes.motion !== "G0") this.path.checkFeed(feed);
    this.#travel(target, modes.motion === "G0" ? undefined : feed, curved ? this.#arc(target, values) : undefined);
  }

  /** With no feed, it is a rapid. */
  #travel(target: Target, feed?: number, arc?: Arc): void {
    // The program's end also puts the rapid override back to 100%.
    if (this.#ended) throw invalid("It moves after the program's end (M2 or M30). Remove the move, or that end.");
    if (this.state.modes.spindle !== "M5") this.path.checkSpindle(this.state.speed, true);
    this.path.move(target, feed ?? this.#rapidFeed(), feed !== undefined, arc);
  }

  #arc(target: Target, values: Block["values"]): Arc {
    const plane = PLANES[this.state.modes.plane];
    const clockwise = this.state.modes.motion === "G2";
    if (plane.every((axis) => target[axis] === undefined)) {
      throw invalid(`The arc has no end in its plane. Give ${AXES[plane[0]]} or ${AXES[plane[1]]}.`);
    }
    const from = this.path.here();
    const to = from.map((value, axis) => target[axis] ?? value);
    const [first, second] = plane.map((axis) => (values["IJK"[axis]] ?? 0) * this.#scale);
    if (values.R === undefined) return { plane, clockwise, offset: [first, second] };
    return { plane, clockwise, offset: offsetForRadius(from, to, plane, clockwise, values.R * this.#scale) };
  }

  #rapidFeed(): number {
    if (this.#rapidShare >= MIN_RAPID_SHARE) return (this.state.rapidFeed * rapidPercent(this.#rapidShare)) / 100;
    const allowed = `${Math.floor(100 * this.#rapidShare)}% of full speed`;
    throw beyondLimit(
      "rapidShare",
      `Rapids may use ${allowed}, and GRBL cannot slow them below 25%. A G1 with F can go slower`,
    );
  }

  #toMachine(given: Target): Target {
    const relative = this.state.modes.distance === "G91";
    return given.map((value, axis) =>
      value === undefined ? undefined : value + (relative ? this.path.here()[axis] : originOf(this.state, axis)),
    );
  }
}
