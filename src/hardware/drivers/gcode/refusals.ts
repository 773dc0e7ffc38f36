import { ArmatureError, invalid } from "../../../platform/errors.ts";
import type { MachineLimits } from "../driver.ts";

export function beyondLimit(limit: string, problem: string): ArmatureError {
  return new ArmatureError("forbidden", `${problem}. Change the program, or ask the owner for a wider limit.`, {
    limit,
  });
}

/** `home` is where the switches are, by axis. */
export function checkHoming(travel: MachineLimits["travel"], home: number[], axes = [0, 1, 2]): void {
  const ranges = [travel.x, travel.y, travel.z];
  const axis = axes.find((at) => home[at] < ranges[at][0] || home[at] > ranges[at][1]);
  if (axis !== undefined)
    throw beyondLimit("travel", `Homing takes ${"XYZ"[axis]} to ${home[axis]}, which is outside the grant's box`);
}

export function changesSettings(what: string): ArmatureError {
  return invalid(`${what} changes the firmware's settings. Remove it; the owner can set that from another sender.`);
}

export function needsButton(what: string): ArmatureError {
  return invalid(
    `${what} waits for a person at the machine. Split the program there, and have each part turn on the tool or heaters that it needs.`,
  );
}

export function leavesLaserOn(problem: string): ArmatureError {
  return invalid(`${problem}. Run it with its moves as a program, which turns it off at the end.`);
}

/** The same error, naming the physical line that it is about. */
export function atLine(line: number, error: unknown): unknown {
  if (!(error instanceof ArmatureError) || "line" in error.details) return error;
  return new ArmatureError(error.code, `Line ${line}: ${error.message}`, { ...error.details, line });
}
