import { closeSync, constants, fsyncSync, openSync, readSync, writeSync } from "node:fs";
import { ArmatureError } from "../errors.ts";
import { PRIVATE_FILE } from "../file-modes.ts";
import { sha256 } from "../hash.ts";
import { useReserveIfFull } from "../store/disk.ts";
import type { Home } from "../store/home.ts";
import type { Store } from "../store/store.ts";
import {
  ACCEPT_ACTION,
  CHAIN_START,
  type ChainPosition,
  type ChainRow,
  ChainVerifier,
  describeGap,
  type Gap,
} from "./hash-chain.ts";

/** What happened. `principal` is null for the owner, and for a caller with no valid secret. */
export interface Event {
  type: "call" | "send" | "summary" | "failed" | "refused" | "stopped" | "fault" | "owner";
  principal: string | null;
  [detail: string]: unknown;
}

export type JournalRecord = Event & { seq: number; at: string; hash: string };

/** A file that holds the journal up to this position. */
interface Archive extends ChainPosition {
  file: string;
  sha256: string;
}

export const HEAD_FILE = "journal.head";
const HEAD_BYTES = 81;
const PAGE_ROWS = 1000;

/**
 * The record of what was asked, allowed and refused. Each record's hash covers the previous one. The last hash is also
 * kept outside the database, so that records cut off the end are detected too.
 */
export class Journal {
  readonly #store: Store;
  readonly #home: string;
  readonly #head: number;

  constructor(store: Store, home: Home) {
    this.#store = store;
    this.#home = home.path;
    this.#head = openSync(home.file(HEAD_FILE), constants.O_RDWR | constants.O_CREAT, PRIVATE_FILE);
  }

  /** On the disk when the promise resolves. Returns the record's number. */
  append(event: Event): Promise<number> {
    return this.#commit(() => event).then(({ seq }) => seq);
  }

  /** Call before a record that must be written even on a full disk. */
  makeRoom(): void {
    useReserveIfFull(this.#home);
  }

  /** Makes one of the owner's changes and its record in one transaction. `change` is given the record's number. */
  async recordChange<Result>(change: (seq: number) => Result, describe: (result: Result) => object): Promise<Result> {
    let result: Result | undefined;
    this.makeRoom();
    await this.#commit((seq) => {
      result = change(seq);
      return { type: "owner", principal: null, ...describe(result) };
    });
    return result as Result;
  }

  /** The records that are not archived. */
  *records(): Generator<JournalRecord> {
    for (const { entry, hash } of this.rows()) yield { ...JSON.parse(entry), hash };
  }

  *rows(): Generator<ChainRow> {
    // With no archive, include rows numbered below 1, so that verification sees them.
    for (let after = this.start().seq || Number.MIN_SAFE_INTEGER; ; ) {
      const page = this.#store.all<ChainRow>(
        "SELECT * FROM journal WHERE seq > ? ORDER BY seq LIMIT ?",
        after,
        PAGE_ROWS,
      );
      yield* page;
      if (page.length < PAGE_ROWS) return;
      after = page[PAGE_ROWS - 1].seq;
    }
  }

  /** Oldest first. `after` is the position just before an archive's first record. */
  archives(): (Archive & { after: ChainPosition; recordedIn: number })[] {
    const rows = this.#store.all<Archive & { recordedIn: number }>("SELECT * FROM archives ORDER BY recordedIn");
    return rows.map((row, index) => ({ ...row, after: rows[index - 1] ?? CHAIN_START }));
  }

  /** The position just before the first record that is not archived. */
  start(): ChainPosition {
    const { seq, hash } = this.archives().at(-1) ?? CHAIN_START;
    return { seq, hash };
  }

  /** Makes the home's chain start after the archive. `after` is where it started when archiving began. */
  async recordArchive(after: ChainPosition, archive: Archive, details: object): Promise<void> {
    const { seq, hash, file } = archive;
    const add = (recordedIn: number): void => {
      if (this.start().seq !== after.seq)
        throw new ArmatureError("wrong_state", "Another archive was made meanwhile, so this one was not kept.");
      this.#store.run("INSERT INTO archives VALUES (?, ?, ?, ?, ?)", recordedIn, seq, hash, archive.sha256, file);
    };
    await this.recordChange(add, () => ({
      action: "archive",
      file,
      sha256: archive.sha256,
      through: { seq, hash },
      ...details,
    }));
  }

  /**
   * `problem` is the first sign that records were changed, removed or inserted. `accepted` lists gaps that the owner
   * has accepted.
   */
  verify(): { records: number; hash: string; problem?: string; accepted?: Gap[] } {
    // Read first: a running host writes the head after the record, so it is never ahead of what is read later.
    const head = this.#readHead();
    const archive = this.archives().at(-1);
    const chain = new ChainVerifier(archive ?? CHAIN_START, this.gaps());
    let startIsRecorded = !archive;
    for (const row of this.rows()) {
      chain.add(row);
      if (row.seq === head?.seq && row.hash !== head.hash)
        chain.problem ??= `The chain up to record ${row.seq} was rewritten.`;
      if (chain.problem) break;
      if (row.seq === archive?.recordedIn) startIsRecorded = JSON.parse(row.entry).through?.hash === archive.hash;
    }
    const gap = chain.unaccepted[0] ?? gapBetween(chain.last, head);
    const problem =
      chain.problem ??
      (gap && describeGap(gap)) ??
      (startIsRecorded
        ? undefined
        : `Records 1 to ${archive?.seq} are missing, and no record says that they were archived.`);
    const accepted = chain.accepted.length ? chain.accepted : undefined;
    return { records: chain.last.seq, hash: chain.last.hash, problem, accepted };
  }

  gaps(): Gap[] {
    return this.#store.all<Gap>("SELECT seq, hash, lastKept FROM journalGaps");
  }

  /**
   * Records lost from the journal's end, unless the owner has accepted that. Unlike `verify`, it reads no more than the
   * end.
   */
  truncation(): Gap | undefined {
    const head = this.#readHead();
    return this.#unacceptedGap() ?? gapBetween(this.#lastStored(), head);
  }

  /** Throws if the journal is cut short. The records that are gone may have revoked a grant. */
  checkNotTruncated(): void {
    const warning = this.warning();
    if (warning) throw new ArmatureError("forbidden", warning);
  }

  /** A message for the owner, if the journal is cut short. */
  warning(): string | undefined {
    const gap = this.truncation();
    return (
      gap &&
      `The journal is cut short, so no real unit can be armed. ${describeGap(gap)} What the owner has revoked since may be in force again. The owner can run \`armature restore\` with a whole backup, or check the grants and run \`armature journal accept\`.`
    );
  }

  async acceptGaps(): Promise<void> {
    const sql = "UPDATE journalGaps SET acceptedIn = ? WHERE acceptedIn IS NULL";
    await this.recordChange(
      (seq) => this.#store.run(sql, seq),
      () => ({ action: ACCEPT_ACTION }),
    );
  }

  close(): void {
    closeSync(this.#head);
  }

  async #commit(eventOf: (seq: number) => Event): Promise<ChainPosition> {
    const position = await this.#store.write(() => {
      const [stored, head] = [this.#lastStored(), this.#readHead()];
      const gap = gapBetween(stored, head);
      // A missing head stays missing until the commit. Record it as one gap, not one for each record in the batch.
      if (gap && (head || !this.#unacceptedGap()))
        this.#store.run("REPLACE INTO journalGaps VALUES (?, ?, ?, NULL)", gap.seq, gap.hash, gap.lastKept);
      if (!head && !gap) {
        this.#writeHead(CHAIN_START);
        // Otherwise a power cut could leave records with no head.
        fsyncSync(this.#head);
      }
      // Continuing from the head leaves a visible gap where records were cut off. Continuing from the table would hide
      // it.
      const last = gap ?? stored;
      const seq = last.seq + 1;
      const entry = JSON.stringify({ seq, at: new Date().toISOString(), ...eventOf(seq) });
      const hash = sha256(last.hash + entry);
      this.#store.run("INSERT INTO journal VALUES (?, ?, ?)", seq, entry, hash);
      return { seq, hash };
    });
    this.#writeHead(position);
    return position;
  }

  #unacceptedGap(): Gap | undefined {
    return this.#store.get<Gap>("SELECT seq, hash, lastKept FROM journalGaps WHERE acceptedIn IS NULL");
  }

  #lastStored(): ChainPosition {
    return this.#store.get<ChainPosition>("SELECT seq, hash FROM journal ORDER BY seq DESC LIMIT 1") ?? CHAIN_START;
  }

  #readHead(): ChainPosition | undefined {
    const bytes = Buffer.alloc(HEAD_BYTES);
    readSync(this.#head, bytes, 0, HEAD_BYTES, 0);
    const match = /^(\d{15}) ([0-9a-f]{64})\n$/.exec(bytes.toString());
    return match ? { seq: Number(match[1]), hash: match[2] } : undefined;
  }

  /** Overwrites in place with a fixed size, so that it needs no new disk space. */
  #writeHead({ seq, hash }: ChainPosition): void {
    writeSync(this.#head, `${String(seq).padStart(15, "0")} ${hash}\n`, 0);
  }
}

/** The head may be behind the last record, since it is written after it. */
function gapBetween(stored: ChainPosition, head: ChainPosition | undefined): Gap | undefined {
  if (!head) return stored.seq > 0 ? { ...stored, lastKept: stored.seq } : undefined;
  return head.seq >= stored.seq && head.hash !== stored.hash ? { ...head, lastKept: stored.seq } : undefined;
}
