import { ArmatureError } from "../../../platform/errors.ts";
import type { GcodeCheck, MachineLimits, SegmentListener } from "../driver.ts";
import { type Arc, measureArc } from "./arc.ts";
import { beyondLimit } from "./refusals.ts";
import { rounded } from "./words.ts";

export const AXES = ["X", "Y", "Z"];
export const MM_PER_INCH = 25.4;
/** It absorbs rounding, and is below one step of any machine. */
const TOLERANCE_MM = 0.0005;

/** Machine coordinates, in millimetres. */
export interface MachinePosition {
  /** null for an axis that has never been known. */
  position: (number | null)[];
  trusted: boolean[];
}

/** What a move gives for each axis. Undefined leaves that axis where it is. */
export type Target = (number | undefined)[];

export function trustedPosition({ position, trusted }: MachinePosition): (number | null)[] {
  return position.map((value, axis) => (trusted[axis] && value !== null ? rounded(value, 4) : null));
}

/** Checks moves, feeds and speeds against the limits, updates the position, and totals the time and the bounds. */
export class Toolpath {
  seconds = 0;
  readonly #state: MachinePosition;
  readonly #limits: MachineLimits;
  readonly #onSegment?: SegmentListener;
  readonly #travel: MachineLimits["travel"]["x"][];
  readonly #min = [Infinity, Infinity, Infinity];
  readonly #max = [-Infinity, -Infinity, -Infinity];

  constructor(state: MachinePosition, limits: MachineLimits, onSegment?: SegmentListener) {
    this.#state = state;
    this.#limits = limits;
    this.#onSegment = onSegment;
    this.#travel = [limits.travel.x, limits.travel.y, limits.travel.z];
  }

  /** Where the tool is. It throws unless every axis is trusted. */
  here(): number[] {
    const { position, trusted } = this.#state;
    if (!trusted.includes(false)) return position as number[];
    const lost = AXES.filter((_, axis) => !trusted[axis]).join(", ");
    throw new ArmatureError("wrong_state", `The machine needs homing: its ${lost} is not trusted. Home it first.`);
  }

  /** `feed` is in mm/min. */
  move(target: Target, feed: number, working: boolean, arc?: Arc): void {
    const from = this.here();
    const to = from.map((value, axis) => target[axis] ?? value);
    const curve = arc && measureArc(from, to, arc);
    // A machine that stands outside the travel may lift its tool there. Any other move must end inside.
    const lifts = !arc && to[0] === from[0] && to[1] === from[1] && to[2] >= from[2];
    for (const axis of [0, 1, 2]) if (!lifts || target[axis] !== undefined) this.reach(axis, to[axis]);
    for (const { axis, reach } of curve?.bulges ?? []) this.reach(axis, reach);
    this.seconds += (60 * (curve?.length ?? Math.hypot(to[0] - from[0], to[1] - from[1], to[2] - from[2]))) / feed;
    this.#state.position = to;
    if (!this.#onSegment) return;
    const points = curve ? [from, ...curve.between(), to] : [from, to];
    for (let index = 1; index < points.length; index++) this.#onSegment(points[index - 1], points[index], working);
  }

  reach(axis: number, value: number): void {
    const [lower, upper] = this.#travel[axis];
    if (!(value >= lower - TOLERANCE_MM && value <= upper + TOLERANCE_MM)) {
      const limit = rounded(value < lower ? lower : upper);
      throw beyondLimit("travel", `It reaches machine ${AXES[axis]} ${rounded(value, 4)}, and the limit is ${limit}`);
    }
    this.#min[axis] = Math.min(this.#min[axis], value);
    this.#max[axis] = Math.max(this.#max[axis], value);
  }

  checkFeed(feed: number): void {
    const maxFeed = rounded(this.#limits.maxFeed);
    if (rounded(feed) <= maxFeed) return;
    throw beyondLimit("maxFeed", `The feed is ${rounded(feed, 3)} mm/min, and the limit is ${maxFeed}`);
  }

  checkSpindle(speed: number, on: boolean): void {
    const { maxSpindle } = this.#limits;
    if (on && maxSpindle === 0) throw beyondLimit("maxSpindle", "No spindle or laser is allowed");
    if (speed > maxSpindle) throw beyondLimit("maxSpindle", `S is ${speed}, and the limit is ${maxSpindle}`);
  }

  summary(lines: number): GcodeCheck {
    const tidy = (values: (number | null)[]): (number | null)[] =>
      values.map((value) => (value !== null && Number.isFinite(value) ? rounded(value, 4) : null));
    const bounds = this.#min.some(Number.isFinite) && { bounds: { min: tidy(this.#min), max: tidy(this.#max) } };
    return { lines, seconds: rounded(this.seconds, 3), end: tidy(this.#state.position), ...bounds };
  }
}
