/** A rate limit that allows bursts. It starts full. */
export class TokenBucket {
  readonly perSecond: number;
  readonly capacity: number;
  #tokens: number;
  #updatedAtMs = -Infinity;

  /** The bucket holds `burstSeconds` of its rate. */
  constructor(perSecond: number, burstSeconds: number) {
    this.perSecond = perSecond;
    this.capacity = burstSeconds * perSecond;
    this.#tokens = this.capacity;
  }

  /** Takes a token and returns 0, or if there is none, returns the seconds until there will be. */
  take(nowMs: number): number {
    const refill = (this.perSecond * Math.max(0, nowMs - this.#updatedAtMs)) / 1000;
    this.#tokens = Math.min(this.capacity, this.#tokens + refill);
    this.#updatedAtMs = nowMs;
    if (this.#tokens < 1) return (1 - this.#tokens) / this.perSecond;
    this.#tokens--;
    return 0;
  }
}
