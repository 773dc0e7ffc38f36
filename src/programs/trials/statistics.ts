/** The normal distribution's 97.5th percentile. */
const Z = 1.959963984540054;

/** Wilson's 95% score interval for a rate. */
export function wilson(successes: number, trials: number): [low: number, high: number] {
  const centre = (successes + (Z * Z) / 2) / (trials + Z * Z);
  const half = (Z * Math.sqrt((successes * (trials - successes)) / trials + (Z * Z) / 4)) / (trials + Z * Z);
  return [successes === 0 ? 0 : centre - half, successes === trials ? 1 : centre + half];
}

export interface Spread {
  count: number;
  mean: number;
  /** The sample standard deviation. */
  std: number;
  min: number;
  max: number;
}

/** By Welford's method, which keeps no values and loses no precision to a large mean. */
export class RunningStats {
  #count = 0;
  #mean = 0;
  #squares = 0;
  #min = Infinity;
  #max = -Infinity;

  add(value: number): void {
    const change = value - this.#mean;
    this.#mean += change / ++this.#count;
    this.#squares += change * (value - this.#mean);
    this.#min = Math.min(this.#min, value);
    this.#max = Math.max(this.#max, value);
  }

  get spread(): Spread {
    const std = Math.sqrt(this.#squares / Math.max(1, this.#count - 1));
    return { count: this.#count, mean: this.#mean, std, min: this.#min, max: this.#max };
  }
}
