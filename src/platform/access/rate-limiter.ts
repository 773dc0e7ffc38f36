import { type Limits, overLimit } from "../limits.ts";
import type { Principal } from "./principals.ts";

/** Each key may save up this many seconds of its rate for a burst. */
const BURST_S = 5;

/** Limits the call rate of each API key. */
export class RateLimiter {
  readonly #limits: Limits;
  /** By principal id: the time, in seconds, at which its calls so far would be within the rate. */
  readonly #paidUntil = new Map<string, number>();

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  spend({ id, name }: Principal): void {
    const rate = this.#limits.callsPerSecond;
    const now = performance.now() / 1000;
    const paidUntil = Math.max(now, this.#paidUntil.get(id) ?? now) + 1 / rate;
    if (paidUntil - now <= BURST_S) return void this.#paidUntil.set(id, paidUntil);
    const error = overLimit(
      "callsPerSecond",
      rate,
      `${name} has made too many calls a second, and this one did nothing`,
      "Wait for retryAfter seconds",
    );
    error.details.retryAfter = Math.ceil(1000 * (paidUntil - now - BURST_S)) / 1000;
    throw error;
  }
}
