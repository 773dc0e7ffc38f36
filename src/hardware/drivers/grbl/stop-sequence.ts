import type { ReplyLines } from "../gcode/reply-lines.ts";
import { disconnected } from "../serial-port.ts";
import { isBanner, parseReport, REALTIME } from "./codec.ts";

const POLL_MS = 20;
const REPORT_TIMEOUT_MS = 400;
const HOLD_TIMEOUT_MS = 2000;
const RESET_TIMEOUT_MS = 1000;

const RESET_TRIES = 2;
/**
 * GRBL misses a reset in its bootloader, as when its port has just been opened, and for half a second after an alarm.
 */
export const MAX_RESET_TRIES = 4;
/** A single Idle may answer a poll from before the hold, while lines were still waiting to start. */
const IDLE_REPORTS = 3;
const AT_REST = /^(Hold:0|Door:[01]|Alarm|Sleep|Check)$/;

/**
 * Sends a feed hold, waits for rest, and then resets, since only a reset turns the spindle off and empties the queues.
 * `resetOnly` is for homing and limit alarms, when GRBL ignores a hold. Resolves to whether the position was kept.
 */
export async function halt(
  replies: ReplyLines,
  resetOnly: boolean,
  resets: number = resetOnly ? MAX_RESET_TRIES : RESET_TRIES,
): Promise<boolean> {
  replies.write(REALTIME.hold);
  let kept = !resetOnly && (await comesToRest(replies));
  for (let attempt = 0; attempt < resets; attempt++) {
    replies.write(REALTIME.reset);
    const restarted = (line: string): boolean => {
      if (line.startsWith("ALARM:")) kept = false;
      return isBanner(line);
    };
    if (await replies.next(restarted, RESET_TIMEOUT_MS)) return kept;
  }
  // A board with no banner shows that it was reset by having left the hold.
  replies.write(REALTIME.status);
  if (await replies.next((line) => /^<(Idle|Alarm)\|/.test(line), REPORT_TIMEOUT_MS)) return kept;
  throw disconnected("GRBL did not answer a hold or a reset, so the machine may still be running");
}

async function comesToRest(replies: ReplyLines): Promise<boolean> {
  const start = performance.now();
  for (let idle = 0; performance.now() - start < HOLD_TIMEOUT_MS; ) {
    replies.write(REALTIME.status);
    const line = await replies.next((reply) => reply.startsWith("<"), REPORT_TIMEOUT_MS);
    const state = parseReport(line ?? "")?.state ?? "";
    if (!line || state === "Home") return false;
    idle = state === "Idle" ? idle + 1 : 0;
    if (AT_REST.test(state) || idle === IDLE_REPORTS) return true;
    // The first hold may have been lost on the wire.
    if (state === "Run") replies.write(REALTIME.hold);
    await replies.pause(POLL_MS);
  }
  return false;
}
