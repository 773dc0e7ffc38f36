// Deleting from the database needs disk space before it frees any. A reserve file holds that space for a full disk.
import { randomBytes } from "node:crypto";
import { existsSync, rmSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../atomic-write.ts";
import { PRIVATE_FILE } from "../file-modes.ts";
import { MIB } from "../limits.ts";

const RESERVE_FILE = "reserve";
/** Twice what SQLite lets its write-ahead log grow to. */
const RESERVE_BYTES = 8 * MIB;
/** With less free than this, the disk counts as full. */
const MIN_FREE_BYTES = 2 * RESERVE_BYTES;

/** What this account may still write on the home's disk. */
export function freeBytes(home: string): number {
  const { bavail, bsize } = statfsSync(home);
  return bavail * bsize;
}

function isDiskFull(home: string): boolean {
  return freeBytes(home) < MIN_FREE_BYTES;
}

/** A message for the owner, if the disk is full. */
export function fullDiskAdvice(home: string): string | undefined {
  if (!isDiskFull(home)) return undefined;
  return `The disk that holds ${home} is full: ${(freeBytes(home) / MIB).toFixed(1)} MiB are free. Free some space, as with \`armature recordings remove ID\`, or \`armature archive FILE\` to another disk.`;
}

/** Makes the reserve, if it is missing and there is room. Its bytes are random, since some disks compress. */
export async function keepReserve(home: string): Promise<void> {
  const path = join(home, RESERVE_FILE);
  if (!existsSync(path) && freeBytes(home) >= MIN_FREE_BYTES + RESERVE_BYTES)
    await writeAtomically(path, randomBytes(RESERVE_BYTES), PRIVATE_FILE);
}

/** Call before work that must succeed on a full disk: freeing space, the owner's changes, and saving the worlds. */
export function useReserveIfFull(home: string): void {
  if (isDiskFull(home)) rmSync(join(home, RESERVE_FILE), { force: true });
}
