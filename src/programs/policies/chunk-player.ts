import { setTimeout as sleep } from "node:timers/promises";
import { monotonicSeconds } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { STREAM_SILENCE_S } from "../../robot/streaming/limits.ts";

/** The next chunk is asked for while this share of the present one is left, or this many times the last one's delay. */
const LEAD = { share: 0.3, delays: 1.5 };
const MAX_LATE_IN_A_ROW = 3;

export interface ChunkPlayback {
  fps: number;
  seconds: number;
  /** How many rows of each answer to play. Default: all. */
  horizon?: number;
  /** Observes the robot, and resolves to a row for each frame from then on. */
  ask(): Promise<Float64Array[]>;
  play(row: Float64Array): Promise<void>;
}

export interface PlaybackTotals {
  frames: number;
  answers: number;
  /** Those that were dropped, because they came after the time that they were for. */
  lateAnswers: number;
}

/**
 * Plays a policy's chunks in real time, and asks for the next while one plays. With no row to play it sends nothing, so
 * that the arm holds. It throws at once if an answer is wrong, and does not play out the rows that it still has.
 */
export async function playChunks(
  { fps, seconds, horizon = Infinity, ask, play }: ChunkPlayback,
  signal: AbortSignal,
): Promise<PlaybackTotals> {
  const totals = { frames: 0, answers: 0, lateAnswers: 0 };
  const failure = new AbortController();
  const ended = AbortSignal.any([signal, failure.signal]);
  const wait = (until: number, woken?: AbortSignal): Promise<unknown> =>
    sleep(1000 * Math.max(0, until - monotonicSeconds()), undefined, { signal: woken ?? ended }).catch(() => {});
  let rows: Float64Array[] = [];
  let [leadRows, lateInARow] = [0, 0];
  let asking: AbortController | undefined;

  const refill = async (): Promise<void> => {
    const [askedAt, framesThen] = [monotonicSeconds(), totals.frames];
    const chunk = await ask();
    const delayS = monotonicSeconds() - askedAt;
    totals.answers++;
    if (delayS > chunk.length / fps + STREAM_SILENCE_S) {
      totals.lateAnswers++;
      if (++lateInARow === MAX_LATE_IN_A_ROW) throw tooSlow(delayS, chunk.length / fps);
      return;
    }
    lateInARow = 0;
    // The rows for the frames that were played meanwhile are past.
    const past = totals.frames - framesThen;
    rows = chunk.slice(past, past + horizon);
    leadRows = Math.max(Math.round(LEAD.share * rows.length), Math.floor(LEAD.delays * delayS * fps));
  };

  const endsAt = monotonicSeconds() + seconds;
  for (let due = monotonicSeconds(); monotonicSeconds() < endsAt; ) {
    ended.throwIfAborted();
    if (!asking && rows.length <= leadRows) {
      const answered = new AbortController();
      asking = answered;
      void refill()
        .catch((error) => failure.abort(error))
        .finally(() => {
          asking = undefined;
          answered.abort();
        });
    }
    const row = rows.shift();
    if (!row) {
      await wait(endsAt, AbortSignal.any([ended, (asking as AbortController).signal]));
      continue;
    }
    totals.frames++;
    await play(row);
    // After a wait it does not hurry to catch up.
    due = Math.max(due + 1 / fps, monotonicSeconds() + 0.25 / fps);
    await wait(due);
  }
  ended.throwIfAborted();
  return totals;
}

function tooSlow(delayS: number, chunkS: number): ArmatureError {
  return new ArmatureError(
    "timeout",
    `The policy's last ${MAX_LATE_IN_A_ROW} answers came too late to play: one took ${delayS.toFixed(2)} s, for ${chunkS.toFixed(2)} s of actions. Make it faster, or its chunks longer.`,
  );
}
