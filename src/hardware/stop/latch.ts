// The owner's stop, as a file of two random marks: the last stop's, and the last resumed stop's. It is latched while
// they differ. A resume never writes the first mark, so it cannot undo a stop that arrives while it is under way.
import { randomBytes } from "node:crypto";
import { closeSync, constants, existsSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { PRIVATE_FILE } from "../../platform/file-modes.ts";

const MARK_BYTES = 16;

const pathOf = (home: string): string => join(home, "stop.latch");

/**
 * A host makes the file when it starts. Marks are then written in place, so a full disk cannot keep a stop from
 * latching.
 */
export function prepareLatch(home: string): void {
  if (!existsSync(pathOf(home)))
    writeFileSync(pathOf(home), Buffer.alloc(2 * MARK_BYTES), { flag: "wx", mode: PRIVATE_FILE });
}

function writeMark(home: string, mark: Buffer, at: number): void {
  const file = openSync(pathOf(home), constants.O_RDWR | constants.O_CREAT | constants.O_DSYNC, PRIVATE_FILE);
  try {
    writeSync(file, mark, 0, MARK_BYTES, at);
  } finally {
    closeSync(file);
  }
}

/** The mark of the latched stop, if there is one. A truncated file counts as a stop. */
function activeStop(home: string): Buffer | undefined {
  if (!existsSync(pathOf(home))) return undefined;
  const marks = readFileSync(pathOf(home));
  const stop = Buffer.concat([marks], MARK_BYTES);
  return stop.equals(marks.subarray(MARK_BYTES, 2 * MARK_BYTES)) ? undefined : stop;
}

/** Returns a warning for the owner if it failed. */
export function latch(home: string): string[] {
  try {
    writeMark(home, randomBytes(MARK_BYTES), 0);
    return [];
  } catch (error) {
    return [
      `The stop could not be latched (${messageOf(error)}), so an agent can arm again. Revoke its grants, or cut the power.`,
    ];
  }
}

/** Identifies the latched stop, if there is one. */
export function stopMark(home: string): string | undefined {
  return activeStop(home)?.toString("hex");
}

/**
 * Once `approve` resolves, ends the stop that the owner was shown (by default the present one). A later stop stays on.
 */
export async function unlatch(home: string, approve: () => Promise<unknown>, shown = stopMark(home)): Promise<void> {
  if (shown !== undefined && shown === stopMark(home)) {
    await approve();
    writeMark(home, Buffer.from(shown, "hex"), MARK_BYTES);
  }
  if (isLatched(home))
    throw new ArmatureError("wrong_state", "Another stop came after this resume was asked for, and it is still on.");
}

export function isLatched(home: string): boolean {
  return activeStop(home) !== undefined;
}

export function checkLatch(home: string): void {
  if (isLatched(home))
    throw new ArmatureError(
      "forbidden",
      "The owner has stopped every real unit, here and on paired hosts, and none may move. Ask the owner, who can run `armature resume`.",
    );
}
