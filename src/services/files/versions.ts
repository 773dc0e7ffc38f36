import { createHash } from "node:crypto";
import type { Stats } from "node:fs";
import { readFile } from "node:fs/promises";

/** Hashing a longer file for each of its pages would take time that grows with the square of its size. */
const MAX_HASHED_BYTES = 2 ** 20;

/** The fields that change whenever a file does. */
export type Stamp = Pick<Stats, "ino" | "size" | "mtimeMs" | "ctimeMs">;

export function isUnchanged(before: Stamp | undefined, now: Stamp | undefined): boolean {
  return (
    before?.ino === now?.ino &&
    before?.size === now?.size &&
    before?.mtimeMs === now?.mtimeMs &&
    before?.ctimeMs === now?.ctimeMs
  );
}

/** A short file's version follows from its bytes, and a long one's from its size and times. */
export async function versionOf(
  absolute: string,
  { ino, size, mtimeMs, ctimeMs }: Stats,
  whole?: Buffer,
): Promise<string> {
  const basis = size > MAX_HASHED_BYTES ? [ino, size, mtimeMs, ctimeMs].join() : (whole ?? (await readFile(absolute)));
  return createHash("sha256").update(basis).digest("hex").slice(0, 16);
}
