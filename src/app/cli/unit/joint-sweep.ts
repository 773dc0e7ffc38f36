import type { Calibration } from "../../../hardware/drivers/driver.ts";
import { type ServoSettings, TICKS_PER_TURN } from "../../../hardware/drivers/servos/bus.ts";

const LAST_TICK = TICKS_PER_TURN - 1;
/** What a joint reads in the calibration pose. */
const HOMED_TICKS = 2047;

const withinTurn = (ticks: number): number => ((ticks % TICKS_PER_TURN) + TICKS_PER_TURN) % TICKS_PER_TURN;

/** One joint's travel, in ticks under its new offset. The servo keeps its old offset until every joint is done. */
export class JointSweep {
  readonly #settings: ServoSettings;
  readonly #offset: number;
  #lastRead: number;
  #at: number;
  #min: number;
  #max: number;

  /** `ticks` is what it reads at the middle of its travel. */
  constructor(settings: ServoSettings, offsetSign: number, ticks: number) {
    const encoder = withinTurn(ticks - (settings.ignoresOffset ? 0 : offsetSign * settings.offset));
    this.#settings = settings;
    // A Feetech servo stores offsets only up to ±2047.
    this.#offset = offsetSign * Math.max(-HOMED_TICKS, HOMED_TICKS - encoder) || 0;
    this.#lastRead = ticks;
    this.#at = this.#min = this.#max = encoder + offsetSign * this.#offset;
  }

  /** Readings must come often enough that the joint turns less than half a turn between two. */
  note(ticks: number): void {
    this.#at += withinTurn(ticks - this.#lastRead + TICKS_PER_TURN / 2) - TICKS_PER_TURN / 2;
    this.#lastRead = ticks;
    this.#min = Math.min(this.#min, this.#at);
    this.#max = Math.max(this.#max, this.#at);
  }

  get radians(): number {
    return (2 * Math.PI * (this.#max - this.#min)) / TICKS_PER_TURN;
  }

  /** Whether it went more than half a turn from where it started. */
  get crossesSeam(): boolean {
    return this.#min < 0 || this.#max > LAST_TICK;
  }

  entry(endless: boolean): Calibration[string] {
    const { id, driveMode = 0 } = this.#settings;
    const [range_min, range_max] = endless ? [0, LAST_TICK] : [this.#min, this.#max];
    return { id, drive_mode: driveMode, homing_offset: this.#offset, range_min, range_max };
  }
}
