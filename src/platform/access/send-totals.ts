import { Decimal } from "decimal.js";
import type { Store } from "../store/store.ts";

/** A day is the last 24 hours, so that a limit cannot be used twice around midnight. */
const DAY_MS = 86_400_000;
/** Totals are stored by time bucket, so that summing a day is cheap however many sends it has. */
const BUCKET_MS = 300_000;

const KEY_CONDITION = "principal = ? AND target = ? AND unit = ?";

/** Whose sends, to which target, and in what unit. */
export type TotalKey = [principal: string, target: string, unit: string];

const startOf = (at: number): number => at - (at % BUCKET_MS);
const sumOf = (rows: { amount: string }[]): Decimal =>
  rows.reduce((sum, { amount }) => sum.plus(amount), new Decimal(0));

/** Running totals of sends that have not failed. Call `add` and `recount` only inside Store.write. */
export class SendTotals {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  lastDay(key: TotalKey): Decimal {
    const from = Date.now() - DAY_MS + 1;
    const buckets = `SELECT amount FROM sendTotals WHERE ${KEY_CONDITION} AND start > ?`;
    return this.#restOfBucket(key, from).plus(sumOf(this.#store.all(buckets, ...key, from)));
  }

  add(key: TotalKey, at: number, amount: string): void {
    const bucket = `SELECT amount FROM sendTotals WHERE ${KEY_CONDITION} AND start = ?`;
    this.#save(key, at, sumOf(this.#store.all(bucket, ...key, startOf(at))).plus(amount));
  }

  /** Recomputes the bucket that holds `at`, after a send made at that time has failed. */
  recount(key: TotalKey, at: number): void {
    this.#save(key, at, this.#restOfBucket(key, startOf(at)));
  }

  #restOfBucket(key: TotalKey, from: number): Decimal {
    const sql = `SELECT amount FROM sends WHERE ${KEY_CONDITION} AND at >= ? AND at < ? AND outcome != 'failed'`;
    return sumOf(this.#store.all(sql, ...key, from, startOf(from) + BUCKET_MS));
  }

  #save(key: TotalKey, at: number, total: Decimal): void {
    this.#store.run("REPLACE INTO sendTotals VALUES (?, ?, ?, ?, ?)", ...key, startOf(at), total.toFixed());
  }
}
