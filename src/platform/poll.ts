import { setTimeout as sleep } from "node:timers/promises";
import { monotonic } from "./clock.ts";

/** Calls `isDone` until it returns true or the time is up. Resolves to its last answer. */
export async function pollUntil(isDone: () => boolean, timeoutMs: number, intervalMs: number): Promise<boolean> {
  for (const deadline = monotonic() + timeoutMs; !isDone(); await sleep(intervalMs))
    if (monotonic() >= deadline) return false;
  return true;
}
