import { createWriteStream } from "node:fs";
import { rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { createGzip } from "node:zlib";
import type { ChainPosition } from "../../platform/access/hash-chain.ts";
import type { Journal } from "../../platform/access/journal.ts";
import { createAtomically } from "../../platform/atomic-write.ts";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import type { Store } from "../../platform/store/store.ts";
import { headerLine, readArchive, recordLine } from "./archive-file.ts";

/** Rows read at once, and rows deleted in one transaction, during which the host cannot write. */
const PAGE_ROWS = 500;

/**
 * The tables archived besides the journal. `isOld` selects rows, given the cut-off as ?1, and `lines` serialises one
 * row.
 */
const HISTORIES = {
  threads: {
    isOld: "endedAt < ?1 AND NOT EXISTS (SELECT 1 FROM embodiments WHERE thread = threads.id)",
    *lines(store: Store, id: string): Generator<object> {
      const sql = `SELECT threads.id, name AS principal, details, threads.createdAt, endedAt, steps, usd
        FROM threads JOIN principals ON principals.id = principal LEFT JOIN threadAgents ON thread = threads.id
        WHERE threads.id = ?`;
      for (const row of store.all<{ details: string }>(sql, id))
        yield { thread: { ...row, details: JSON.parse(row.details) } };
      const parts = {
        threadEvent: "SELECT event AS text FROM threadEvents WHERE thread = ? ORDER BY id",
        threadTurn: "SELECT turn AS text FROM threadTurns WHERE thread = ? ORDER BY id",
      };
      for (const [key, select] of Object.entries(parts))
        for (const { text } of store.each<{ text: string }>(select, id))
          yield { [key]: { thread: id, value: JSON.parse(text) } };
    },
  },
  trials: {
    isOld: "savedAt < ?1",
    *lines(store: Store, id: string): Generator<object> {
      const sql = `SELECT trials.id, name AS principal, program, savedAt, summary
        FROM trials JOIN principals ON principals.id = principal WHERE trials.id = ?`;
      for (const row of store.all<{ summary: string }>(sql, id))
        yield { trials: { ...row, summary: JSON.parse(row.summary) } };
    },
  },
  runs: {
    isOld: "endedAt < ?1",
    *lines(store: Store, id: string): Generator<object> {
      for (const run of store.all("SELECT * FROM runs WHERE id = ?", id)) yield { run };
    },
  },
};

type Table = keyof typeof HISTORIES;
const TABLES = Object.keys(HISTORIES) as Table[];

export interface Archived extends Record<Table, number> {
  file: string;
  records: number;
  /** What was already wrong with the records, which are archived as they were. */
  problem?: string;
}

interface Records {
  store: Store;
  journal: Journal;
}

/**
 * Moves what is older than `before` to a new file. Nothing is deleted until the file is on the disk, has been read
 * back, and is named in the journal. Resolves to undefined, with no file, if nothing is that old.
 */
export async function archive({ store, journal }: Records, file: string, before: Date): Promise<Archived | undefined> {
  const [time, after] = [before.toISOString(), journal.start()];
  const idsIn = (table: Table): string[] =>
    store
      .all<{ id: string }>(`SELECT id FROM ${table} WHERE ${HISTORIES[table].isOld} ORDER BY rowid`, time)
      .map(({ id }) => id);
  const ids = { threads: idsIn("threads"), trials: idsIn("trials"), runs: idsIn("runs") };
  const counts = { records: 0, threads: ids.threads.length, trials: ids.trials.length, runs: ids.runs.length };
  let last: ChainPosition = after;

  function* lines(): Generator<string> {
    yield headerLine(after);
    for (const row of journal.rows()) {
      if (JSON.parse(row.entry).at >= time) break;
      counts.records++;
      last = { seq: row.seq, hash: row.hash };
      yield recordLine(row);
    }
    for (const table of TABLES)
      for (const id of ids[table])
        for (const line of HISTORIES[table].lines(store, id)) yield `${JSON.stringify(line)}\n`;
  }
  await createAtomically(file, (draft) =>
    pipeline(joined(lines()), createGzip(), createWriteStream(draft, { mode: PRIVATE_FILE })),
  );

  let archived: Archived | undefined;
  try {
    if (Object.values(counts).some(Boolean)) {
      const { sha256, unreadable, problem } = await readArchive(file, journal.gaps());
      if (unreadable)
        throw new ArmatureError("internal", `${file} did not read back (${unreadable}). Nothing was archived.`);
      await journal.recordArchive(after, { ...last, sha256, file }, { before: time, ...counts, problem });
      archived = { file, ...counts, problem };
    }
  } finally {
    if (!archived) await rm(file);
  }

  // This also deletes records left behind by an interrupted archive.
  const oldRecords = `DELETE FROM journal WHERE seq IN (SELECT seq FROM journal WHERE seq <= ? LIMIT ${PAGE_ROWS})`;
  while (await deleteThrottled(store, () => store.run(oldRecords, last.seq)));
  for (const table of TABLES) {
    // A row that has changed since it was written out is no longer old.
    const sql = `DELETE FROM ${table} WHERE id IN (SELECT value FROM json_each(?2)) AND ${HISTORIES[table].isOld}`;
    // Each may have many rows or pictures of its own.
    for (const left = ids[table]; left.length; ) {
      const some = JSON.stringify(left.splice(-PAGE_ROWS / 10));
      await deleteThrottled(store, () => store.run(sql, time, some));
    }
  }
  return archived;
}

/** The compressor is far slower with a call for each line. */
function* joined(lines: Iterable<string>): Generator<string> {
  let text = "";
  for (const line of lines) {
    text += line;
    if (text.length < 2 ** 16) continue;
    yield text;
    text = "";
  }
  yield text;
}

/** Deletes and frees the space, and then pauses for as long as that took, so that the host can write. */
async function deleteThrottled(store: Store, remove: () => number): Promise<number> {
  const began = monotonic();
  const count = await store.write(remove);
  await store.releaseFreePages();
  await sleep(monotonic() - began);
  return count;
}

/** Checks that a file is an intact archive of this home's journal. */
export async function checkArchive(journal: Journal, file: string): Promise<{ problem?: string; sha256: string }> {
  const { sha256, after, last, unreadable, problem } = await readArchive(file, journal.gaps());
  const known = journal.archives().find((one) => one.sha256 === sha256);
  if (unreadable) return { sha256, problem: `${file} cannot be read to its end: ${unreadable}.` };
  if (problem) return { sha256, problem: `In ${file}: ${problem}` };
  if (!known) return { sha256, problem: `${file} was changed, or is not one of this home's archives.` };
  const joins = after?.hash === known.after.hash && last?.hash === known.hash;
  return { sha256, problem: joins ? undefined : `${file} does not join the records before and after it.` };
}
