import { sha256 } from "../hash.ts";

/** A position in the journal's hash chain: a record's number and hash. */
export interface ChainPosition {
  seq: number;
  hash: string;
}

export interface ChainRow extends ChainPosition {
  /** The record's JSON, as it was hashed. */
  entry: string;
}

/** The journal ended at `lastKept`, which did not match its head file. The chain continues from this position. */
export interface Gap extends ChainPosition {
  lastKept: number;
}

export const CHAIN_START: ChainPosition = { seq: 0, hash: "0".repeat(64) };
export const ACCEPT_ACTION = "journal accept";

export function describeGap({ lastKept, seq }: Gap): string {
  return seq > lastKept
    ? `Records ${lastKept + 1} to ${seq} were cut off the end.`
    : `journal.head was missing, damaged or another journal's at record ${seq}, so later records may have been cut off.`;
}

/** Verifies the hash chain, one record at a time. */
export class ChainVerifier {
  last: ChainPosition;
  /** The first sign that records were changed, removed or inserted. */
  problem?: string;
  /** Gaps found so far that the owner accepted in a later record, and those not yet accepted. */
  readonly accepted: Gap[] = [];
  readonly unaccepted: Gap[] = [];
  readonly #gaps: Gap[];

  constructor(start: ChainPosition, gaps: Gap[]) {
    this.last = { seq: start.seq, hash: start.hash };
    this.#gaps = gaps;
  }

  add({ seq, hash, entry }: ChainRow): void {
    const gap = this.#gaps.find((one) => one.lastKept === this.last.seq && one.seq === seq - 1);
    if (gap) this.unaccepted.push(gap);
    const before = gap ?? this.last;
    if (seq !== before.seq + 1) this.problem ??= `Records ${before.seq + 1} to ${seq - 1} are missing.`;
    else if (hash !== sha256(before.hash + entry)) this.problem ??= `Record ${seq} does not match its hash.`;
    else if (this.unaccepted.length && JSON.parse(entry).action === ACCEPT_ACTION)
      this.accepted.push(...this.unaccepted.splice(0));
    this.last = { seq, hash };
  }
}
