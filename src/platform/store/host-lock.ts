import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { lockFile } from "./file-lock.ts";
import type { HostInfo } from "./home.ts";
import { isSqliteError } from "./sqlite-errors.ts";
import { createPrivately } from "./store.ts";

const LOCK_FILE = "host.lock";
export const HOST_FILE = "host.json";
/** The log of a host that a relay started. */
export const LOG_FILE = "host.log";

/** Takes the home's lock, or returns undefined if a host holds it. */
export function lockHome(home: string): (() => void) | undefined {
  const unlock = lockFile(createPrivately(join(home, LOCK_FILE)));
  if (!unlock) return undefined;
  rmSync(join(home, HOST_FILE), { force: true });
  return () => {
    rmSync(join(home, HOST_FILE), { force: true });
    unlock();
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
