import type { Replies } from "../gcode/replies.ts";
import { disconnected } from "../port.ts";
import { isBanner, parseReport, REALTIME } from "./codec.ts";

/** In milliseconds. */
const POLL = 20;
const LONGEST_SILENCE = 400;
const LONGEST_HOLD = 2000;
const LONGEST_RESET = 1000;

const RESETS = 2;
/** GRBL misses a reset in its bootloader, as when its port has just been opened, and for half a second after an alarm. */
export const PATIENT_RESETS = 4;
/** One Idle may answer a poll from before the hold, when lines were still to start. */
const IDLE_REPORTS = 3;
const AT_REST = /^(Hold:0|Door:[01]|Alarm|Sleep|Check)$/;

/**
 * Holds, waits for rest, then resets, which alone turns the spindle off and empties the queues.
 * `deaf` is for homing and limit alarms, when GRBL heeds only a reset. It tells whether the position was kept.
 */
export async function halt(
  replies: Replies,
  deaf: boolean,
  resets: number = deaf ? PATIENT_RESETS : RESETS,
): Promise<boolean> {
  replies.say(REALTIME.hold);
  let kept = !deaf && (await comesToRest(replies));
  for (let attempt = 0; attempt < resets; attempt++) {
    replies.say(REALTIME.reset);
    const restarted = (line: string): boolean => {
      if (line.startsWith("ALARM:")) kept = false;
      return isBanner(line);
    };
    if (await replies.next(restarted, LONGEST_RESET)) return kept;
  }
  // A board with no banner shows that it was reset by having left the hold.
  replies.say(REALTIME.status);
  if (await replies.next((line) => /^<(Idle|Alarm)\|/.test(line), LONGEST_SILENCE)) return kept;
  throw disconnected("GRBL did not answer a hold or a reset, so the machine may still be running");
}

async function comesToRest(replies: Replies): Promise<boolean> {
  const start = performance.now();
  for (let idle = 0; performance.now() - start < LONGEST_HOLD; ) {
    replies.say(REALTIME.status);
    const line = await replies.next((heard) => heard.startsWith("<"), LONGEST_SILENCE);
    const state = parseReport(line ?? "")?.state ?? "";
    if (!line || state === "Home") return false;
    idle = state === "Idle" ? idle + 1 : 0;
    if (AT_REST.test(state) || idle === IDLE_REPORTS) return true;
    // The first hold may have been lost on the wire.
    if (state === "Run") replies.say(REALTIME.hold);
    await replies.pause(POLL);
  }
  return false;
}
