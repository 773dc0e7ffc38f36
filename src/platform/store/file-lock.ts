import { DatabaseSync } from "node:sqlite";
import { isSqliteError } from "./sqlite-errors.ts";

/**
 * Locks a file, and returns the way to unlock it, or undefined if another holds it. The system frees it when its
 * process ends, however that happens, so a crash leaves no stale lock. Node has no file locks of its own, and SQLite does.
 */
export function lockFile(path: string): (() => void) | undefined {
  // Defensive mode would keep the rollback journal, a second file for which a full disk has no room.
  const lock = new DatabaseSync(path, { timeout: 500, defensive: false });
  try {
    lock.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
  } catch (error) {
    lock.close();
    if (isSqliteError(error, "SQLITE_BUSY")) return undefined;
    throw error;
  }
  return () => {
    lock.exec("ROLLBACK");
    lock.close();
  };
}
