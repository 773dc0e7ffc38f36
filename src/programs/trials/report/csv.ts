import { stringify } from "csv-stringify/sync";
import type { TrialResult } from "../runner.ts";
import type { Trial } from "../schedule.ts";

/** What is kept of a trial for the reports. */
export type Row = Pick<Trial, "index" | "seed" | "swept"> &
  Pick<TrialResult, "reason" | "simSeconds" | "metrics" | "layout" | "drawn">;

/** One line per trial. Text that a spreadsheet would take for a formula gets a leading apostrophe. */
export function* csvOf(rows: Iterable<Row>, params: string[], metrics: string[], drawn: string[]): Generator<string> {
  const line = (cells: unknown[]): string =>
    stringify([cells.map((cell) => (typeof cell === "string" && /^[=+\-@\t\r]/.test(cell) ? `'${cell}` : cell))], {
      cast: { boolean: String },
    });
  yield line([
    "index",
    "seed",
    "success",
    "reason",
    "simSeconds",
    ...params.map((name) => `param.${name}`),
    ...metrics.map((name) => `metric.${name}`),
    ...drawn.map((name) => `drawn.${name}`),
  ]);
  for (const { index, seed, swept, reason, simSeconds, metrics: measured, drawn: given } of rows) {
    const values = new Map(measured);
    yield line([
      index,
      seed,
      reason === undefined,
      reason,
      +simSeconds.toFixed(6),
      ...params.map((name) => swept[name]),
      ...metrics.map((name) => values.get(name)),
      ...drawn.map((name) => given?.[name]),
    ]);
  }
}
