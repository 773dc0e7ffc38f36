import { STREAM_SILENCE_S } from "../../robot/streaming/limits.ts";
import type { LeaderReading } from "./leader.ts";

/** No hand turns a joint faster than 15 rad/s. In ticks/s. */
const MAX_HAND_TICKS_PER_S = 10_000;
/** 20°. A leader is back where it was lost if each joint is within this. */
const NEAR_TICKS = 230;
/** Under half a turn, so that a step across the encoder's seam always counts as a jump. */
const MAX_STEP_TICKS = 2000;
/** After a gap no longer than this, the leader is surely still in its operator's hand. */
const BRIEF_GAP_S = 2;

/** `rejoin` is for a reading that may be approached, but only slowly. */
export type Verdict = "follow" | "rejoin" | { hold: string };

/** Decides whether each of a leader's readings can be the next pose of a hand that held it all along. */
export class Continuity {
  #trusted?: LeaderReading;
  #hold?: string;

  judge(reading: LeaderReading): Verdict {
    const trusted = this.#trusted;
    if (!trusted) return this.#trust(reading, "rejoin");
    const gap = reading.time - trusted.time;
    const beyond = (ticks: number): string | undefined =>
      Object.keys(reading.ticks).find((name) => Math.abs(reading.ticks[name] - trusted.ticks[name]) > ticks);
    if (!this.#hold) {
      const jumped = beyond(Math.min(MAX_STEP_TICKS, NEAR_TICKS + MAX_HAND_TICKS_PER_S * gap));
      if (gap > BRIEF_GAP_S) this.#hold = "The leader moved while it was not being read. Move it back";
      else if (jumped) this.#hold = `The leader's ${jumped} jumped, as across its encoder's seam. Turn it back`;
      else return this.#trust(reading, gap > STREAM_SILENCE_S ? "rejoin" : "follow");
    }
    return beyond(NEAR_TICKS) ? { hold: this.#hold } : this.#trust(reading, "rejoin");
  }

  /** The operator accepts the leader's pose, wherever it is. */
  accept(): void {
    if (this.#hold) this.#trusted = undefined;
  }

  #trust(reading: LeaderReading, verdict: Verdict): Verdict {
    this.#trusted = reading;
    this.#hold = undefined;
    return verdict;
  }
}
