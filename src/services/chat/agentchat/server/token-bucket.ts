import type { Clock } from "../context.ts";
import { AgentChatError } from "../protocol.ts";

/** How many seconds of unused rate are saved for a burst. */
const BURST_S = 10;

/** Limits one connection's rate of frames. */
export class TokenBucket {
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
    this.#left = Math.min(BURST_S * rate, this.#left + (rate * Math.max(0, now - this.#at)) / 1000);
    this.#at = now;
    if (this.#left < 1)
      throw new AgentChatError(
        "RATE_LIMITED",
        `Send ${rate} of these a second, in bursts of ${BURST_S * rate} at most.`,
      );
    this.#left--;
  }
}
