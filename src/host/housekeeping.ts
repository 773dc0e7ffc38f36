import { copyFile, stat, truncate } from "node:fs/promises";
import type { Logger } from "pino";
import { MIB } from "../core/limits.ts";
import { Turns } from "../core/turns.ts";
import { keepReserve } from "../store/disk.ts";
import type { Home } from "../store/home.ts";
import { LOG_FILE } from "../store/host-lock.ts";

const CHECK_EVERY_MS = 10_000;
const MAX_LOG_BYTES = 8 * MIB;

/** Keeps the disk's reserve in place, and the log short. Returns what ends that. */
export function startHousekeeping(home: Home, log: Logger): () => Promise<unknown> {
  const turns = new Turns();
  const check = (): void => {
    for (const chore of [() => rotateLog(home.file(LOG_FILE)), () => keepReserve(home.path)])
      turns.take(chore).catch((error) => log.error(error));
  };
  const timer = setInterval(check, CHECK_EVERY_MS);
  check();
  return () => {
    clearInterval(timer);
    return turns.drain();
  };
}

/** The host and its workers have the file open for appending, so it is copied and emptied, and not renamed. */
async function rotateLog(path: string): Promise<void> {
  const { size } = await stat(path).catch(() => ({ size: 0 }));
  if (size > MAX_LOG_BYTES) await copyFile(path, `${path}.1`).finally(() => truncate(path));
}
