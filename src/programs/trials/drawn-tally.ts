import type { Drawn } from "../../sim/world/drawn.ts";

/** A result lists this many of a trial's drawn values. The CSV has them all. */
const MAX_VALUES_LISTED = 100;

/** How one drawn value went with success. A mean is absent when no trial ended that way. */
export interface DrawnEffect {
  min: number;
  max: number;
  meanOfSuccesses?: number;
  meanOfFailures?: number;
}

const shortened = (value: number): number => +value.toPrecision(6);

export function listedValues(drawn: Drawn): Drawn {
  const listed = Object.entries(drawn).slice(0, MAX_VALUES_LISTED);
  return Object.fromEntries(listed.map(([name, value]) => [name, shortened(value)]));
}

export class DrawnTally {
  /** `sums` and `counts` are of the failures, and then of the successes. */
  readonly #values = new Map<string, { min: number; max: number; sums: number[]; counts: number[] }>();

  add(drawn: Drawn, success: boolean): void {
    for (const [name, value] of Object.entries(drawn).slice(0, MAX_VALUES_LISTED)) {
      const seen = this.#values.getOrInsert(name, { min: value, max: value, sums: [0, 0], counts: [0, 0] });
      seen.min = Math.min(seen.min, value);
      seen.max = Math.max(seen.max, value);
      seen.sums[+success] += value;
      seen.counts[+success]++;
    }
  }

  effects(): Record<string, DrawnEffect> {
    const entries = [...this.#values].map(([name, { min, max, sums, counts }]) => {
      const [meanOfFailures, meanOfSuccesses] = counts.map((count, at) =>
        count ? shortened(sums[at] / count) : undefined,
      );
      return [name, { min: shortened(min), max: shortened(max), meanOfSuccesses, meanOfFailures }];
    });
    return Object.fromEntries(entries);
  }
}
