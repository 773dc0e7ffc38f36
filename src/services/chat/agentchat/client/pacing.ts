import { ArmatureError } from "../../../../platform/errors.ts";
import type { Clock } from "../context.ts";

/** In seconds: how long each silent listen in a row lasts. */
const LISTEN_BACKOFF_S = [30, 60, 120, 240, 480, 900];
/** In milliseconds of silence. */
const CHECK_IN_WINDOW_MS = 3_600_000;

/** When one agent may speak, and how long it listens. */
export class Pacing {
  readonly #clock: Clock;
  readonly #sendEverySeconds: number;
  #sentAt = -Infinity;
  #heardAt: number;
  #silentListens = 0;

  constructor(clock: Clock, sendEverySeconds: number) {
    this.#clock = clock;
    this.#sendEverySeconds = sendEverySeconds;
    this.#heardAt = clock.monotonic();
  }

  get nextListenSeconds(): number {
    return LISTEN_BACKOFF_S[Math.min(this.#silentListens, LISTEN_BACKOFF_S.length - 1)];
  }

  get secondsUntilSend(): number {
    const since = Math.max(0, this.#clock.monotonic() - this.#sentAt) / 1000;
    return Math.max(0, Math.ceil(this.#sendEverySeconds - since));
  }

  get mayCheckIn(): boolean {
    return this.#clock.monotonic() - this.#heardAt < CHECK_IN_WINDOW_MS && this.secondsUntilSend === 0;
  }

  noteMessage(): void {
    this.#silentListens = 0;
    this.#heardAt = this.#clock.monotonic();
  }

  noteSilence(): void {
    this.#silentListens++;
  }

  /** The turn is taken first, so that two sends at once cannot share it, and given back if nothing went out. */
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
