import { type Limits, overLimit } from "../limits.ts";
import { TokenBucket } from "../token-bucket.ts";
import type { Principal } from "./principals.ts";

/** Each key may save up this many seconds of its rate for a burst. */
const BURST_S = 5;

/** Limits the call rate of each API key. */
export class RateLimiter {
  readonly #limits: Limits;
  /** By principal id. */
  readonly #buckets = new Map<string, TokenBucket>();

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  spend({ id, name }: Principal): void {
    const rate = this.#limits.callsPerSecond;
    const bucket = this.#buckets.get(id) ?? new TokenBucket(rate, BURST_S);
    this.#buckets.set(id, bucket);
    const waitSeconds = bucket.take(performance.now());
    if (!waitSeconds) return;
    const error = overLimit(
      "callsPerSecond",
      rate,
      `${name} has made too many calls a second, and this one did nothing`,
      "Wait for retryAfter seconds",
    );
    error.details.retryAfter = Math.ceil(1000 * waitSeconds) / 1000;
    throw error;
  }
}
