import { ArmatureError, quoted } from "../../../platform/errors.ts";

const BUSY_TICK_MS = 1;
const IDLE_TICK_MS = 50;

/** The clock of an emulated machine, which runs `speedup` times faster than real time. */
export class EmulatedClock {
  readonly #speedup: number;
  readonly #advance: (seconds: number) => boolean;
  readonly #idle = setInterval(() => this.tick(), IDLE_TICK_MS).unref();
  #soon?: NodeJS.Timeout;
  #last = performance.now();
  #closed = false;

  /** `advance` tells whether the machine is busy, and so needs the next tick soon. */
  constructor(speedup: number | undefined, advance: (seconds: number) => boolean) {
    this.#speedup = speedup ?? 1;
    this.#advance = advance;
  }

  /** Brings the machine up to now. */
  tick(): void {
    if (this.#closed) return;
    const elapsed = performance.now() - this.#last;
    this.#last += elapsed;
    if (!this.#advance((elapsed / 1000) * this.#speedup)) return;
    this.#soon ??= setTimeout(() => {
      this.#soon = undefined;
      this.tick();
    }, BUSY_TICK_MS);
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#idle);
    clearTimeout(this.#soon);
  }
}

/** The number that follows a fault's name. */
export function faultNumber(word: string | undefined, otherwise: number): number {
  if (word === undefined) return otherwise;
  if (/^\d+$/.test(word)) return Number(word);
  throw new ArmatureError("invalid_argument", `This fault takes a whole number, not ${quoted(word)}.`);
}
