import { createHash } from "node:crypto";
import type { Drawn } from "../../sim/world/drawn.ts";
import { MAX_METRICS } from "../isolate/output.ts";
import { type DrawnEffect, DrawnTally, listedValues } from "./drawn-tally.ts";
import type { TrialResult } from "./runner.ts";
import type { Schedule, Trial } from "./schedule.ts";
import { RunningStats, type Spread, wilson } from "./statistics.ts";

const MAX_FAILURES_LISTED = 100;
const MAX_CAUSES_LISTED = 12;
/** It keeps a result well under the 1 MB that MCP clients take. */
const MAX_VALUES_IN_ROWS = 12_000;
const OTHER_CAUSES = "other causes";

export interface Score {
  successes: number;
  /** Of the trials that have run. */
  rate: number;
  interval?: [low: number, high: number];
  distinctStarts: number;
  metrics: Record<string, Spread>;
}

export interface Failure {
  index: number;
  seed: number;
  reason: string;
}

export interface TrialRow {
  index: number;
  seed: number;
  success: boolean;
  drawn: Drawn;
}

/** A group of failures whose reasons differ only in their numbers. The inherited fields are those of the first. */
export interface Cause extends Failure {
  count: number;
  drawn?: Drawn;
  jpeg?: Uint8Array;
}

export interface Totals extends Score {
  completed: number;
  /** The first trials. */
  rows: TrialRow[];
  drawn: Record<string, DrawnEffect>;
  failures: Failure[];
  causes: Cause[];
  sweep?: (Score & { params: object; trials: number })[];
  simSeconds: number;
}

class Scorer {
  trials = 0;
  #successes = 0;
  readonly #starts = new Set<number>();
  readonly #metrics = new Map<string, RunningStats>();

  add({ reason, start, metrics }: TrialResult): void {
    this.trials++;
    if (reason === undefined) this.#successes++;
    if (start) this.#starts.add(Number.parseInt(start.slice(0, 12), 16));
    for (const [name, value] of metrics) {
      if (!this.#metrics.has(name) && this.#metrics.size < MAX_METRICS) this.#metrics.set(name, new RunningStats());
      this.#metrics.get(name)?.add(value);
    }
  }

  get score(): Score {
    const [successes, distinctStarts] = [this.#successes, this.#starts.size];
    return {
      successes,
      rate: successes / Math.max(1, this.trials),
      // Trials that share a start, as a sweep's do, are not independent. They count as one, with their mean score.
      interval: distinctStarts > 1 ? wilson((successes * distinctStarts) / this.trials, distinctStarts) : undefined,
      distinctStarts,
      metrics: Object.fromEntries([...this.#metrics].map(([name, { spread }]) => [name, spread])),
    };
  }
}

/** Sums up trials without keeping them. They must come in order, so that the sums do not depend on who ran them. */
export class Tally {
  /** Each cause, with the final `qpos` of its first trial. */
  readonly causes = new Map<string, Cause & { positions?: number[] }>();
  cpuSeconds = 0;
  readonly #all = new Scorer();
  readonly #combinations: { params: object; scorer: Scorer }[];
  readonly #rows: TrialRow[] = [];
  readonly #maxRows: number;
  readonly #drawn = new DrawnTally();
  readonly #failures: Failure[] = [];
  readonly #digest = createHash("sha256");
  #simSeconds = 0;

  constructor({ combinations }: Schedule, maxRows: number) {
    this.#maxRows = maxRows;
    const swept = Object.keys(combinations[0]).length > 0;
    this.#combinations = swept ? combinations.map((params) => ({ params, scorer: new Scorer() })) : [];
  }

  get completed(): number {
    return this.#all.trials;
  }

  add({ index, seed, combination }: Trial, result: TrialResult): void {
    const { reason, positions, drawn = {} } = result;
    this.#all.add(result);
    this.#combinations[combination]?.scorer.add(result);
    this.#digest.update(`${result.digest}\n`);
    this.#simSeconds += result.simSeconds;
    this.cpuSeconds += result.cpuSeconds;
    const success = reason === undefined;
    this.#drawn.add(drawn, success);
    if (this.#rows.length < this.#maxRows) {
      const listed = listedValues(drawn);
      if (this.#rows.length * Object.keys(listed).length < MAX_VALUES_IN_ROWS)
        this.#rows.push({ index, seed, success, drawn: listed });
    }
    if (success) return;
    if (this.#failures.length < MAX_FAILURES_LISTED) this.#failures.push({ index, seed, reason });
    // Mask numbers, except digits within a name, and the line and column.
    const pattern = reason.replace(/(?<![\w.]|line |column )-?\d+(\.\d+)?(e-?\d+)?/g, "#");
    const known = this.causes.has(pattern) || this.causes.size < MAX_CAUSES_LISTED;
    const key = known ? pattern : OTHER_CAUSES;
    const cause = this.causes.get(key) ?? {
      index,
      seed,
      reason: known ? reason : `Other causes, such as: ${reason}`,
      count: 0,
      drawn: listedValues(drawn),
      positions,
    };
    cause.count++;
    this.causes.set(key, cause);
  }

  digest(): string {
    return this.#digest.copy().digest("hex");
  }

  totals(): Totals {
    const causes = [...this.causes.values()]
      .map(({ positions: _, ...cause }) => cause)
      .sort((a, b) => b.count - a.count);
    const sweep = this.#combinations
      .filter(({ scorer }) => scorer.trials)
      .map(({ params, scorer }) => ({ params, trials: scorer.trials, ...scorer.score }));
    return {
      completed: this.completed,
      ...this.#all.score,
      rows: [...this.#rows],
      drawn: this.#drawn.effects(),
      failures: [...this.#failures],
      causes,
      sweep: this.#combinations.length ? sweep : undefined,
      simSeconds: Math.round(1000 * this.#simSeconds) / 1000,
    };
  }
}
