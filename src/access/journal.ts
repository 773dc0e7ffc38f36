import { createHash } from "node:crypto";
import { closeSync, constants, openSync, readSync, writeSync } from "node:fs";
import { type Home, PRIVATE_FILE } from "../store/home.ts";
import type { Store } from "../store/store.ts";

/** What happened. `principal` is null for the owner, and for a caller with no valid secret. */
export interface Event {
  type: "call" | "send" | "failed" | "refused" | "stopped" | "fault" | "owner";
  principal: string | null;
  [detail: string]: unknown;
}

export type JournalRecord = Event & { seq: number; at: string; hash: string };

interface Link {
  seq: number;
  hash: string;
}

interface Row extends Link {
  entry: string;
}

const START: Link = { seq: 0, hash: "0".repeat(64) };
const HEAD_BYTES = 81;
const PAGE = 1000;

export function sha256(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

/**
 * The record of what was asked, allowed and refused. Each record's hash covers the one before it, and the last hash is
 * also kept outside the database, so that records cut off the end are missed too.
 */
export class Journal {
  readonly #store: Store;
  readonly #head: number;

  constructor(store: Store, home: Home) {
    this.#store = store;
    this.#head = openSync(home.file("journal.head"), constants.O_RDWR | constants.O_CREAT, PRIVATE_FILE);
  }

  /** On the disk when the promise resolves. Returns the record's number. */
  append(event: Event): Promise<number> {
    return this.#commit(() => event).then(({ seq }) => seq);
  }

  /** Makes one of the owner's changes and its record in one transaction. */
  async recordChange<Result>(change: () => Result, describe: (result: Result) => object): Promise<Result> {
    let result: Result | undefined;
    await this.#commit(() => {
      result = change();
      return { type: "owner", principal: null, ...describe(result) };
    });
    return result as Result;
  }

  *records(): Generator<JournalRecord> {
    for (const { entry, hash } of this.#rows()) yield { ...JSON.parse(entry), hash };
  }

  /** `problem` is the first sign that records were changed, removed or put in. */
  verify(): { records: number; hash: string; problem?: string } {
    // Read first: a running host writes the head after the record, so it is never ahead of what is read later.
    const head = this.#readHead();
    let last = START;
    const verdict = (problem?: string): ReturnType<Journal["verify"]> => ({
      records: last.seq,
      hash: last.hash,
      problem,
    });
    for (const row of this.#rows()) {
      if (row.seq !== last.seq + 1) return verdict(`Records ${last.seq + 1} to ${row.seq - 1} are missing.`);
      if (row.hash !== sha256(last.hash + row.entry)) return verdict(`Record ${row.seq} does not match its hash.`);
      if (row.seq === head?.seq && row.hash !== head.hash)
        return verdict(`The chain up to record ${row.seq} was rewritten.`);
      last = row;
    }
    if (!head && last.seq > 0) return verdict("journal.head is missing or damaged, so the end cannot be checked.");
    return verdict(
      head && head.seq > last.seq ? `Records ${last.seq + 1} to ${head.seq} were cut off the end.` : undefined,
    );
  }

  close(): void {
    closeSync(this.#head);
  }

  async #commit(eventOf: () => Event): Promise<Link> {
    const link = await this.#store.write(() => {
      const stored = this.#store.get<Link>("SELECT seq, hash FROM journal ORDER BY seq DESC LIMIT 1") ?? START;
      const head = this.#readHead();
      if (!head) this.#writeHead(START);
      // Going on from the head leaves a gap where records were cut off. Going on from the table would hide it.
      const last = head && head.seq >= stored.seq ? head : stored;
      const seq = last.seq + 1;
      const entry = JSON.stringify({ seq, at: new Date().toISOString(), ...eventOf() });
      const hash = sha256(last.hash + entry);
      this.#store.run("INSERT INTO journal VALUES (?, ?, ?)", seq, entry, hash);
      return { seq, hash };
    });
    this.#writeHead(link);
    return link;
  }

  *#rows(): Generator<Row> {
    for (let after = Number.MIN_SAFE_INTEGER; ; ) {
      const page = this.#store.all<Row>("SELECT * FROM journal WHERE seq > ? ORDER BY seq LIMIT ?", after, PAGE);
      yield* page;
      if (page.length < PAGE) return;
      after = page[PAGE - 1].seq;
    }
  }

  #readHead(): Link | undefined {
    const bytes = Buffer.alloc(HEAD_BYTES);
    readSync(this.#head, bytes, 0, HEAD_BYTES, 0);
    const match = /^(\d{15}) ([0-9a-f]{64})\n$/.exec(bytes.toString());
    return match ? { seq: Number(match[1]), hash: match[2] } : undefined;
  }

  /** In place and at one size, so that it needs no new space on the disk. */
  #writeHead({ seq, hash }: Link): void {
    writeSync(this.#head, `${String(seq).padStart(15, "0")} ${hash}\n`, 0);
  }
}
