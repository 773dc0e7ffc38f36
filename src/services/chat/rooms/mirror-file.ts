import { constants, copyFile, lstat, open, rename, rm, writeFile } from "node:fs/promises";
import { PRIVATE_FILE } from "../../../platform/file-modes.ts";

const [START, END] = ["[", "\n]\n"];
/** A file up to this size is replaced whole, so that no reader ever sees it half written. */
const MAX_COPY_BYTES = 2 ** 20;

/** A value that changes whenever the file is written. Undefined if there is no file. */
export async function stampOf(path: string): Promise<string | undefined> {
  const stats = await lstat(path).catch(() => undefined);
  return stats && `${stats.ino} ${stats.size} ${stats.mtimeMs}`;
}

/** Sets aside a file that another program, or another home's host, has written. */
export async function renameToBackup(path: string): Promise<void> {
  if (await stampOf(path)) await rename(path, `${path}.${Date.now()}.bak`);
}

/** Appends to a JSON array with one item on each line, or starts a new one. The cost does not grow with the file. */
export async function addToArray(path: string, pages: Iterable<object[]>, startNew: boolean): Promise<void> {
  if (!startNew && (await lstat(path)).size > MAX_COPY_BYTES) return append(path, pages);
  const draft = `${path}.tmp`;
  await rm(draft, { force: true });
  if (startNew) await writeFile(draft, START + END, { mode: PRIVATE_FILE, flag: "wx" });
  else await copyFile(path, draft, constants.COPYFILE_EXCL);
  await append(draft, pages);
  await rename(draft, path);
}

async function append(path: string, pages: Iterable<object[]>): Promise<void> {
  const file = await open(path, constants.O_WRONLY | constants.O_NOFOLLOW);
  try {
    let at = (await file.stat()).size - END.length;
    for (const items of pages) {
      const lines = items.map((item, index) => `${at === START.length && !index ? "" : ","}\n${JSON.stringify(item)}`);
      const bytes = Buffer.from(lines.join("") + END);
      const { bytesWritten } = await file.write(bytes, 0, bytes.length, at);
      if (bytesWritten < bytes.length) throw new Error(`The disk that holds ${path} is full.`);
      at += bytes.length - END.length;
    }
    await file.datasync();
  } finally {
    await file.close();
  }
}
