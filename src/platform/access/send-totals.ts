import { Decimal } from "decimal.js";
import type { Store } from "../store/store.ts";

/** In milliseconds. A day is the last 24 hours, so that midnight does not double a limit. */
const DAY_MS = 86_400_000;
/** In milliseconds. Each span's total is kept, so that a day's sum costs little however many sends it holds. */
const BUCKET_MS = 300_000;

const KEY_CONDITION = "principal = ? AND target = ? AND unit = ?";

/** Whose sends, to where, and in what. */
export type TotalKey = [principal: string, target: string, unit: string];

const startOf = (at: number): number => at - (at % BUCKET_MS);
const sumOf = (rows: { amount: string }[]): Decimal =>
  rows.reduce((sum, { amount }) => sum.plus(amount), new Decimal(0));

/** What the sends that have not failed add up to. Changes are only for use inside Store.write. */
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

  /** After a send that was made at this time has failed. */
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
