import type { Range } from "../../../platform/schemas.ts";
import type { Travel } from "../../../robot/profile.ts";
import type { MachinePosition } from "../gcode/toolpath.ts";
import { type ResolvedTravel, resolveTravel, TRAVEL_AXES } from "../gcode/travel.ts";
import { RAPID_OVERRIDE, REALTIME, type Report } from "./codec.ts";
import { type GrblState, originOf, type ParserState, rapidPercent } from "./interpreter.ts";
import type { Settings } from "./queries.ts";

/** What is known of a GRBL machine, from its reports and from the programs that it has run. */
export class GrblMachineState {
  readonly settings: Settings;
  parser: ParserState;
  state = "Unknown";
  spindle = 0;
  /** Being out of Alarm proves nothing: any sender can unlock GRBL with $X, wherever it stands. */
  trusted = false;
  /** Many lasers home only X and Y. Their Z then says nothing of where its travel ends, and must stay as it is. */
  fixedZ?: number;
  readonly #resolvedTravel: ResolvedTravel;
  #reported?: number[];
  /** Where the last program ended. GRBL goes on from there, not from the nearest step. */
  #programmed?: number[];
  #workOffset?: number[];
  #overrides = [100, 100, 100];

  constructor(settings: Settings, parser: ParserState, travel: Partial<Travel>) {
    this.settings = settings;
    this.parser = parser;
    this.#resolvedTravel = resolveTravel(travel, settings.space);
  }

  get travel(): ResolvedTravel {
    const { travel } = this.#resolvedTravel;
    return travel && this.fixedZ !== undefined
      ? { travel: { ...travel, z: [this.fixedZ, this.fixedZ] } }
      : this.#resolvedTravel;
  }

  /** As last reported, trusted or not. */
  get reported(): number[] | undefined {
    return this.#reported;
  }

  get place(): MachinePosition {
    const known = this.trusted && this.#reported !== undefined;
    return { position: this.#reported ?? [null, null, null], trusted: [known, known, known] };
  }

  get atRest(): boolean {
    return this.state === "Idle" || this.state === "Alarm";
  }

  get toolOn(): boolean {
    return this.parser.modes.spindle !== "M5" || this.spindle > 0;
  }

  get allOff(): boolean {
    return !this.toolOn && this.parser.modes.coolant === "M9";
  }

  note({ state, machine, work, workOffset, spindle, overrides }: Report): void {
    const inMillimetres = (values?: number[]): number[] | undefined =>
      values?.map((value) => value * this.settings.reportScale);
    this.state = state;
    this.spindle = spindle ?? this.spindle;
    this.#overrides = overrides ?? this.#overrides;
    this.#workOffset = inMillimetres(workOffset) ?? this.#workOffset;
    this.#reported =
      inMillimetres(machine) ??
      inMillimetres(work)?.map((value, axis) => value + (this.#workOffset?.[axis] ?? originOf(this.parser, axis)));
    if (state === "Alarm") this.trusted = false;
  }

  /** Call it after $H. Returns whether the machine is where its settings say that homing ends. */
  noteHomed(): boolean {
    return this.#trustIf((axis) => [this.settings.space.home[axis], this.settings.space.home[axis]]);
  }

  /** For the owner's declaration. Returns whether a homed machine could be at the reported position. */
  noteDeclared(): boolean {
    return this.#trustIf((axis) => this.settings.space.usable[TRAVEL_AXES[axis]]);
  }

  noteReset(): void {
    this.#overrides = [100, 100, 100];
    this.#programmed = this.#workOffset = undefined;
    this.spindle = 0;
    Object.assign(this.parser.modes, { spindle: "M5", coolant: "M9" });
  }

  /** The state from which the next program starts. */
  start(): GrblState {
    const { position, trusted } = this.place;
    const { rapidFeed, hasMist, laserMode } = this.settings;
    const exact = this.#programmed && this.isAt(this.#programmed) ? this.#programmed : position;
    const start = this.trusted ? exact : [null, null, null];
    return { ...this.parser, position: start, trusted, rapidFeed, hasMist, laserMode };
  }

  /** Adopts the state in which a program ended. Returns whether the machine is at that position. */
  finish({ modes, feed, speed, points, toolLength, position }: GrblState): boolean {
    this.parser = { modes, feed, speed, points, toolLength };
    if (!this.trusted) return true;
    this.#programmed = position as number[];
    this.trusted = this.isAt(this.#programmed);
    return this.trusted;
  }

  /** The real-time bytes that keep rapids to their share, and undo any override that raises feed or spindle. */
  overridesFor(rapidShare: number): string {
    const [feed, rapid, spindle] = this.#overrides;
    const wanted = rapidPercent(rapidShare);
    this.#overrides = [Math.min(feed, 100), wanted, Math.min(spindle, 100)];
    return [
      feed > 100 ? REALTIME.fullFeed : "",
      wanted < 100 || rapid < 100 ? RAPID_OVERRIDE[wanted] : "",
      spindle > 100 ? REALTIME.fullSpindle : "",
    ].join("");
  }

  isAt(position: number[]): boolean {
    return position.every((value, axis) => this.#isWithin(axis, [value, value]));
  }

  #trustIf(expected: (axis: number) => Range): boolean {
    const [x, y, z] = [0, 1, 2].map((axis) => this.#isWithin(axis, expected(axis)));
    this.trusted = this.state === "Idle" && x && y;
    this.fixedZ = this.trusted && !z ? this.#reported?.[2] : undefined;
    return this.trusted;
  }

  #isWithin(axis: number, [lower, upper]: Range): boolean {
    const [value, slack] = [this.#reported?.[axis] ?? Number.NaN, this.settings.resolution[axis]];
    return value >= lower - slack && value <= upper + slack;
  }
}
