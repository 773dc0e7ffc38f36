import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { chmod, open, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { invalid } from "./errors.ts";

/** The leading dot stops a grant's * and ** from matching it. */
const tempPathFor = (path: string): string => join(dirname(path), `.${randomUUID()}.tmp`);

/** A reader sees the old file or the new one, whole, even after a crash. If `lastCheck` throws, the old one stays. */
export async function writeAtomically(
  path: string,
  content: string | Uint8Array,
  mode?: number,
  lastCheck?: () => void,
): Promise<void> {
  const temp = tempPathFor(path);
  try {
    await writeFile(temp, content, { mode, flag: "wx", flush: true });
    // The umask may have removed bits from the mode.
    if (mode !== undefined) await chmod(temp, mode);
    lastCheck?.();
    await rename(temp, path);
  } finally {
    await rm(temp, { force: true });
  }
}

/** Creates a file that `write` fills under a temporary name. It appears complete, and is on disk when this resolves. */
export async function createAtomically(path: string, write: (temp: string) => Promise<void>): Promise<void> {
  const checkAbsent = (): void => {
    if (existsSync(path)) throw invalid(`${path} exists, and is never replaced. Name a new file.`);
  };
  checkAbsent();
  if (!existsSync(dirname(path))) throw invalid(`There is no folder ${dirname(path)}. Make it, or name another.`);
  const temp = tempPathFor(path);
  try {
    await write(temp);
    await syncFile(temp);
    checkAbsent();
    await rename(temp, path);
    await syncFolder(dirname(path));
  } finally {
    await rm(temp, { force: true });
  }
}

/** Puts a folder's list of names on the disk. */
export async function syncFolder(path: string): Promise<void> {
  // Windows cannot open a folder, and needs no such step.
  if (process.platform !== "win32") await syncFile(path, "r");
}

export async function syncFile(path: string, flags = "r+"): Promise<void> {
  const handle = await open(path, flags);
  await handle.sync().finally(() => handle.close());
}
