import type { Clock } from "../context.ts";
import { WireError } from "../protocol.ts";

/** In seconds: how much unused allowance is kept for a burst. */
const SAVED = 10;

/** A token bucket. */
export class Allowance {
  readonly #clock: Clock;
  readonly #perSecond: number;
  #left = Infinity;
  #at: number;

  constructor(clock: Clock, perSecond: number) {
    this.#clock = clock;
    this.#perSecond = perSecond;
    this.#at = clock.monotonic();
  }

  spend(): void {
    const [now, rate] = [this.#clock.monotonic(), this.#perSecond];
    this.#left = Math.min(SAVED * rate, this.#left + (rate * Math.max(0, now - this.#at)) / 1000);
    this.#at = now;
    if (this.#left < 1)
      throw new WireError("RATE_LIMITED", `Send ${rate} of these a second, in bursts of ${SAVED * rate} at most.`);
    this.#left--;
  }
}
