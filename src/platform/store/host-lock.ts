import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import type { HostInfo } from "./home.ts";
import { isSqliteError } from "./sqlite-errors.ts";
import { createPrivately } from "./store.ts";

const LOCK_FILE = "host.lock";
export const HOST_FILE = "host.json";
/** The log of a host that a relay started. */
export const LOG_FILE = "host.log";

/**
 * Takes the home's lock, or returns undefined if a host holds it. The system frees it when its process ends,
 * however that happens, so a crash leaves no stale lock. Node has no file locks of its own, and SQLite does.
 */
export function lockHome(home: string): (() => void) | undefined {
  // Defensive mode would keep the rollback journal, a second file for which a full disk has no room.
  const lock = new DatabaseSync(createPrivately(join(home, LOCK_FILE)), { timeout: 500, defensive: false });
  try {
    lock.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
  } catch (error) {
    lock.close();
    if (isSqliteError(error, "SQLITE_BUSY")) return undefined;
    throw error;
  }
  rmSync(join(home, HOST_FILE), { force: true });
  return () => {
    rmSync(join(home, HOST_FILE), { force: true });
    lock.exec("ROLLBACK");
    lock.close();
  };
}

/** The host running on a home, if any. Ignores a host.json left by a crash: another program may have its ports now. */
export function runningHost(home: string): HostInfo | undefined {
  if (!existsSync(join(home, HOST_FILE)) || !existsSync(join(home, LOCK_FILE))) return undefined;
  const lock = new DatabaseSync(join(home, LOCK_FILE));
  try {
    lock.exec("SELECT count(*) FROM sqlite_master");
    return undefined;
  } catch (error) {
    if (!isSqliteError(error, "SQLITE_BUSY")) throw error;
    return JSON.parse(readFileSync(join(home, HOST_FILE), "utf8"));
  } finally {
    lock.close();
  }
}
