import { ArmatureError } from "../../../../platform/errors.ts";
import type { Clock } from "../context.ts";

/** How long each consecutive silent listen lasts. */
const LISTEN_BACKOFF_S = [30, 60, 120, 240, 480, 900];
/** After this much silence, no more check-ins are suggested. */
const CHECK_IN_WINDOW_MS = 3_600_000;

/** Paces one agent: how often it may send, and how long it listens. */
export class Pacing {
  readonly #clock: Clock;
  readonly #sendEverySeconds: number;
  #sentAt = -Infinity;
  #lastMessageAt: number;
  #silentListens = 0;

  constructor(clock: Clock, sendEverySeconds: number) {
    this.#clock = clock;
    this.#sendEverySeconds = sendEverySeconds;
    this.#lastMessageAt = clock.monotonic();
  }

  get nextListenSeconds(): number {
    return LISTEN_BACKOFF_S[Math.min(this.#silentListens, LISTEN_BACKOFF_S.length - 1)];
  }

  get secondsUntilSend(): number {
    const since = Math.max(0, this.#clock.monotonic() - this.#sentAt) / 1000;
    return Math.max(0, Math.ceil(this.#sendEverySeconds - since));
  }

  get mayCheckIn(): boolean {
    return this.#clock.monotonic() - this.#lastMessageAt < CHECK_IN_WINDOW_MS && this.secondsUntilSend === 0;
  }

  noteMessage(): void {
    this.#silentListens = 0;
    this.#lastMessageAt = this.#clock.monotonic();
  }

  noteSilence(): void {
    this.#silentListens++;
  }

  /** Reserves the send first, so that two concurrent sends cannot both pass, and releases it if nothing went out. */
  async throttle<Result>(send: () => Promise<Result>): Promise<Result> {
    const wait = this.secondsUntilSend;
    if (wait)
      throw new ArmatureError(
        "limit",
        `Sends are at least ${this.#sendEverySeconds} s apart. Wait ${wait} s, listening meanwhile, and say it all in one message.`,
        { retry_after: wait },
      );
    const before = this.#sentAt;
    this.#sentAt = this.#clock.monotonic();
    return send().catch((error) => {
      if (error.code !== "timeout") this.#sentAt = before;
      throw error;
    });
  }
}
