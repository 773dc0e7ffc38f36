import { Decimal } from "decimal.js";
import type { Store } from "../store/store.ts";

/** In milliseconds. A day is the last 24 hours, so that midnight does not double a limit. */
const DAY = 86_400_000;
/** In milliseconds. Each span's total is kept, so that a day's sum costs little however many sends it holds. */
const SPAN = 300_000;

const OF_TALLY = "principal = ? AND target = ? AND unit = ?";

/** Whose sends, to where, and in what. */
export type Tally = [principal: string, target: string, unit: string];

const startOf = (at: number): number => at - (at % SPAN);
const sumOf = (rows: { amount: string }[]): Decimal =>
  rows.reduce((sum, { amount }) => sum.plus(amount), new Decimal(0));

/** What the sends that have not failed add up to. Changes are only for use inside Store.write. */
export class SendTotals {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  lastDay(tally: Tally): Decimal {
    const from = Date.now() - DAY + 1;
    const spans = `SELECT amount FROM sendTotals WHERE ${OF_TALLY} AND start > ?`;
    return this.#restOfSpan(tally, from).plus(sumOf(this.#store.all(spans, ...tally, from)));
  }

  add(tally: Tally, at: number, amount: string): void {
    const span = `SELECT amount FROM sendTotals WHERE ${OF_TALLY} AND start = ?`;
    this.#keep(tally, at, sumOf(this.#store.all(span, ...tally, startOf(at))).plus(amount));
  }

  /** After a send that was made at this time has failed. */
  recount(tally: Tally, at: number): void {
    this.#keep(tally, at, this.#restOfSpan(tally, startOf(at)));
  }

  #restOfSpan(tally: Tally, from: number): Decimal {
    const sql = `SELECT amount FROM sends WHERE ${OF_TALLY} AND at >= ? AND at < ? AND outcome != 'failed'`;
    return sumOf(this.#store.all(sql, ...tally, from, startOf(from) + SPAN));
  }

  #keep(tally: Tally, at: number, total: Decimal): void {
    this.#store.run("REPLACE INTO sendTotals VALUES (?, ?, ?, ?, ?)", ...tally, startOf(at), total.toFixed());
  }
}
