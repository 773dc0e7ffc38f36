import { clamp } from "../geometry/vector.ts";
import { STREAM_PERIOD_S, STREAM_SILENCE_S } from "./limits.ts";

/** The reference passes each target this long before the next is due, and runs on for no longer than the second. */
const LEAD_S = { usual: 0.018, most: 0.03 };
/** The weight of each new interval in the estimate of the sender's period. */
const INTERVAL_GAIN = 0.2;

/** Turns one joint's targets, which come in steps, into a position and a speed at any time. */
export class Reference {
  /** The newest. */
  target: number;
  /** Set by `evaluate`. */
  position: number;
  speed = 0;
  #arrivedAt = -Infinity;
  #intervalS?: number;
  #lastStep = 0;
  #slope = 0;

  constructor(position: number) {
    this.target = this.position = position;
  }

  /** `time` is in seconds. */
  setTarget(target: number, time: number): void {
    const [step, gap] = [target - this.target, time - this.#arrivedAt];
    const follows = gap < STREAM_SILENCE_S;
    const known = this.#intervalS ?? gap;
    this.#intervalS = follows ? Math.max(STREAM_PERIOD_S / 4, known + INTERVAL_GAIN * (gap - known)) : undefined;
    // The smaller of two steps in one direction, so that a leap or noise is not taken for a speed.
    const steady = step * this.#lastStep > 0 ? Math.sign(step) * Math.min(Math.abs(step), Math.abs(this.#lastStep)) : 0;
    this.#slope = this.#intervalS ? steady / this.#intervalS : 0;
    this.#lastStep = follows ? step : 0;
    this.#arrivedAt = time;
    this.target = target;
  }

  /** If the next target is overdue, it falls back to the newest. */
  evaluate(time: number, maxSpeed: number): void {
    const lead = time - this.#arrivedAt - Math.max(0, (this.#intervalS ?? 0) - LEAD_S.usual);
    const isDue = lead <= LEAD_S.most;
    this.speed = isDue ? clamp(this.#slope, -maxSpeed, maxSpeed) : 0;
    this.position = isDue ? this.target + this.speed * lead : this.target;
  }
}
