// A backup is a copy of the home's database, with two more tables that hold the home's other files.

import { createHash } from "node:crypto";
import { createReadStream, lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { DatabaseSync, type StatementSync } from "node:sqlite";
import { HEAD_FILE } from "../../platform/access/journal.ts";
import { createAtomically } from "../../platform/atomic-write.ts";
import { systemCodeOf } from "../../platform/errors.ts";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import { MIB } from "../../platform/limits.ts";
import { pollUntil } from "../../platform/poll.ts";
import type { Home } from "../../platform/store/home.ts";
import { runningHost } from "../../platform/store/host-lock.ts";
import { createPrivately, DATABASE_FILE, type Store } from "../../platform/store/store.ts";
import { storedWorlds } from "../../sim/host/stored-worlds.ts";

const CHUNK_BYTES = 4 * MIB;
const CHECKPOINT_TIMEOUT_MS = 20_000;
const POLL_INTERVAL_MS = 20;
/** Files of running processes, and folders that restores have set aside. Neither kind is backed up or replaced. */
const TRANSIENT = /^(host\.(json|lock|log(\.1)?|stop)|channels|holding|spool|reserve|\.restoring-.*|replaced-.*)$/;

const TABLES = `
  -- content is a file's SHA-256, or a link's target.
  CREATE TABLE backupEntries (path TEXT PRIMARY KEY, kind TEXT NOT NULL, mode INTEGER NOT NULL, content TEXT) STRICT;
  CREATE TABLE backupChunks (path TEXT NOT NULL, bytes BLOB NOT NULL) STRICT;
  CREATE INDEX backupChunksByPath ON backupChunks (path);`;

export type BackupEntry = {
  /** From the home, with forward slashes. */
  path: string;
  kind: "folder" | "file" | "link";
  mode: number;
  content: string | null;
};

export interface BackedUp {
  file: string;
  files: number;
  /** The ids of running worlds whose state is not in it. */
  unsavedWorlds: string[];
}

/** The names at the top of a home that make up its contents. */
export function contentsOf(home: string): string[] {
  return readdirSync(home).filter((name) => !TRANSIENT.test(name));
}

export async function backUp(home: Home, store: Store, file: string): Promise<BackedUp> {
  const result: BackedUp = { file, files: 0, unsavedWorlds: [] };
  await createAtomically(file, async (draft) => {
    const copy = await copyDatabase(home, store, createPrivately(draft));
    try {
      const unsaved = copy.database.prepare("SELECT id FROM embodiments WHERE snapshot IS NULL");
      result.unsavedWorlds = unsaved.all().map(({ id }) => id as string);
      copy.database.exec(`${TABLES} BEGIN`);
      const writer = new EntryWriter(copy.database, home, basename(draft));
      await writer.addFile(HEAD_FILE, PRIVATE_FILE, [copy.head]);
      await writer.addFolder("", () => contentsOf(home.path).filter((name) => !name.startsWith(DATABASE_FILE)));
      copy.database.exec("COMMIT");
      result.files = writer.files;
    } finally {
      copy.database.close();
    }
  });
  return result;
}

/** Snapshots the database with the running worlds saved in it, and reads a journal head that is not ahead of it. */
async function copyDatabase(home: Home, store: Store, path: string): Promise<{ database: DatabaseSync; head: Buffer }> {
  const loaded = storedWorlds(store, !!runningHost(home.path)).filter(({ status }) => status === "loaded");
  const ask = "REPLACE INTO worldCheckpoints SELECT id, NULL FROM embodiments WHERE snapshot IS NULL";
  // On a full disk the backup continues without the running worlds, and reports them.
  const write = (sql: string): Promise<unknown> => store.write(() => store.run(sql)).catch(() => {});
  if (loaded.length) await write(ask);
  const areSaved = (): boolean => !store.get("SELECT 1 FROM worldCheckpoints WHERE snapshot IS NULL");
  if (loaded.length) await pollUntil(areSaved, CHECKPOINT_TIMEOUT_MS, POLL_INTERVAL_MS);
  const head = readFileSync(home.file(HEAD_FILE));
  try {
    store.copyTo(path);
  } finally {
    if (loaded.length) await write("DELETE FROM worldCheckpoints");
  }
  // A draft that fails is deleted whole, so it needs no rollback journal. Defensive mode would keep one.
  const database = new DatabaseSync(path, { defensive: false });
  database.exec("PRAGMA journal_mode = OFF");
  if (loaded.length)
    database.exec(
      "UPDATE embodiments SET snapshot = (SELECT snapshot FROM worldCheckpoints WHERE embodiment = id) WHERE snapshot IS NULL",
    );
  database.exec("DELETE FROM worldCheckpoints");
  return { database, head };
}

class EntryWriter {
  files = 0;
  readonly #home: Home;
  readonly #draftName: string;
  readonly #seen = new Set<string>();
  readonly #insertEntry: StatementSync;
  readonly #insertChunk: StatementSync;

  /** The backup's own draft is left out, since it may lie in the home. */
  constructor(database: DatabaseSync, home: Home, draftName: string) {
    this.#home = home;
    this.#draftName = draftName;
    this.#insertEntry = database.prepare("INSERT INTO backupEntries VALUES (?, ?, ?, ?)");
    this.#insertChunk = database.prepare("INSERT INTO backupChunks VALUES (?, ?)");
  }

  /** Lists the folder twice, since a recording's draft may be renamed meanwhile. */
  async addFolder(prefix: string, list: () => string[]): Promise<void> {
    for (const _ of ["once", "again"])
      for (const name of list())
        await this.#add(prefix + name).catch((error) => {
          if (systemCodeOf(error) !== "ENOENT") throw error;
        });
  }

  async addFile(path: string, mode: number, chunks: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<void> {
    const digest = createHash("sha256");
    for await (const chunk of chunks) {
      digest.update(chunk);
      if (chunk.length) this.#insertChunk.run(path, chunk);
    }
    this.#insert({ path, kind: "file", mode, content: digest.digest("hex") });
    this.files++;
  }

  async #add(path: string): Promise<void> {
    const absolute = join(this.#home.path, path);
    if (this.#seen.has(path) || basename(path) === this.#draftName) return;
    const stats = lstatSync(absolute);
    const mode = stats.mode & 0o777;
    if (stats.isFile()) await this.addFile(path, mode, createReadStream(absolute, { highWaterMark: CHUNK_BYTES }));
    if (stats.isSymbolicLink()) this.#insert({ path, kind: "link", mode, content: readlinkSync(absolute) });
    if (!stats.isDirectory()) return;
    this.#insert({ path, kind: "folder", mode, content: null });
    await this.addFolder(`${path}/`, () => readdirSync(absolute));
  }

  #insert({ path, kind, mode, content }: BackupEntry): void {
    this.#seen.add(path);
    this.#insertEntry.run(path, kind, mode, content);
  }
}
