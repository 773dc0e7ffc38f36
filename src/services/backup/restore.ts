import { createHash } from "node:crypto";
import {
  appendFileSync,
  chmodSync,
  closeSync,
  copyFileSync,
  fsyncSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  renameSync,
  symlinkSync,
} from "node:fs";
import { join, posix } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { ArmatureError, messageOf, quoted, systemCodeOf } from "../../platform/errors.ts";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";
import type { Home } from "../../platform/store/home.ts";
import { isSqliteError } from "../../platform/store/sqlite-errors.ts";
import { DATABASE_FILE } from "../../platform/store/store.ts";
import { type BackupEntry, contentsOf } from "./backup.ts";

/** Checks a backup, and lays it out as a home in an empty folder. */
export function unpack(file: string, folder: string): void {
  const path = join(folder, DATABASE_FILE);
  copyFileSync(file, path);
  chmodSync(path, PRIVATE_FILE);
  const database = new DatabaseSync(path);
  try {
    const integrity = database.prepare("PRAGMA integrity_check(1)").get()?.integrity_check;
    if (integrity !== "ok") throw new Error(String(integrity));
    const entries = database.prepare("SELECT * FROM backupEntries ORDER BY rowid").all() as BackupEntry[];
    const folders = new Set(["."]);
    for (const entry of entries) {
      // Write only into folders created here, so never through a link or outside the home.
      if (!folders.has(posix.dirname(entry.path)) || (process.platform === "win32" && entry.path.includes("\\")))
        throw new Error(`${quoted(entry.path)} is outside the home`);
      unpackEntry(database, entry, join(folder, entry.path));
      if (entry.kind === "folder") folders.add(entry.path);
    }
    database.exec("DROP TABLE backupChunks; DROP TABLE backupEntries; PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
  } catch (error) {
    if (/^(ENOSPC|EDQUOT)$/.test(systemCodeOf(error) ?? "") || isSqliteError(error, "SQLITE_FULL")) throw error;
    throw new ArmatureError(
      "invalid_argument",
      `${file} is damaged, or is not a file that \`armature backup\` wrote (${messageOf(error)}). Nothing was changed.`,
    );
  } finally {
    database.close();
  }
}

function unpackEntry(database: DatabaseSync, { path, kind, mode, content }: BackupEntry, target: string): void {
  if (kind === "folder") mkdirSync(target, { mode: mode | 0o700 });
  if (kind === "link") symlinkSync(content ?? "", target);
  if (kind !== "file") return;
  const [descriptor, digest] = [openSync(target, "wx", mode), createHash("sha256")];
  try {
    const chunks = database.prepare("SELECT bytes FROM backupChunks WHERE path = ? ORDER BY rowid");
    for (const { bytes } of chunks.iterate(path) as Iterable<{ bytes: Uint8Array }>) {
      digest.update(bytes);
      appendFileSync(descriptor, bytes);
    }
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
  if (digest.digest("hex") !== content) throw new Error(`${quoted(path)} does not match its hash`);
}

/**
 * Moves the contents of `folder` into the home, whose lock the caller holds. Names in `kept` stay as the home has them.
 * Returns the folder that the home's own contents were moved to.
 */
export function replaceContents(home: Home, folder: string, kept: string[]): string | undefined {
  const namesIn = (path: string): string[] => contentsOf(path).filter((name) => !kept.includes(name));
  // The database is removed first and added last, so that a crash never leaves it with the other home's files.
  const databaseFirst = (names: string[]): string[] =>
    names.toSorted((a, b) => +b.startsWith(DATABASE_FILE) - +a.startsWith(DATABASE_FILE));
  const old = databaseFirst(namesIn(home.path));
  const aside = old.length ? mkdtempSync(home.file(`replaced-${new Date().toISOString().slice(0, 10)}-`)) : undefined;
  for (const name of old) renameSync(home.file(name), join(aside as string, name));
  for (const name of databaseFirst(namesIn(folder)).reverse()) renameSync(join(folder, name), home.file(name));
  return aside;
}
