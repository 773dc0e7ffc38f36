import { copyFile, stat, truncate } from "node:fs/promises";
import type { Logger } from "pino";
import { MIB } from "../../platform/limits.ts";
import { Mutex } from "../../platform/mutex.ts";
import { keepReserve } from "../../platform/store/disk.ts";
import type { Home } from "../../platform/store/home.ts";
import { LOG_FILE } from "../../platform/store/host-lock.ts";

const CHECK_INTERVAL_MS = 10_000;
const MAX_LOG_BYTES = 8 * MIB;

/** Maintains the disk reserve and rotates the log. Returns a function that stops it. */
export function startHousekeeping(home: Home, log: Logger): () => Promise<unknown> {
  const mutex = new Mutex();
  const check = (): void => {
    for (const task of [() => rotateLog(home.file(LOG_FILE)), () => keepReserve(home.path)])
      mutex.run(task).catch((error) => log.error(error));
  };
  const timer = setInterval(check, CHECK_INTERVAL_MS);
  check();
  return () => {
    clearInterval(timer);
    return mutex.drain();
  };
}

/** The host and its workers have the file open for appending, so it is copied and emptied, and not renamed. */
async function rotateLog(path: string): Promise<void> {
  const { size } = await stat(path).catch(() => ({ size: 0 }));
  if (size > MAX_LOG_BYTES) await copyFile(path, `${path}.1`).finally(() => truncate(path));
}
