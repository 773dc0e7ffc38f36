import { cpuSeconds } from "../isolate/isolate.ts";

/**
 * The CPU time of a trial's own code. The simulator's work is left out: it is bounded by simulated time and by counts,
 * so that a result does not depend on the machine's speed.
 */
export class ProgramCpu {
  #excludedSeconds = 0;
  /** How many `excluding` calls are in progress. `#pausedAt` is the process's CPU time when the first began. */
  #pauses = 0;
  #pausedAt = 0;

  get seconds(): number {
    return (this.#pauses ? this.#pausedAt : cpuSeconds()) - this.#excludedSeconds;
  }

  /** Leaves out the time since `began`, a reading of `cpuSeconds` from this turn of the event loop. */
  excludeSince(began: number): void {
    if (!this.#pauses) this.#excludedSeconds += cpuSeconds() - began;
  }

  /** Leaves out the time that `work` takes, and that of copying its result to the program. */
  async excluding<Result>(work: () => Result): Promise<Awaited<Result>> {
    if (this.#pauses++ === 0) this.#pausedAt = cpuSeconds();
    try {
      return await work();
    } finally {
      setImmediate(() => {
        this.#pauses--;
        this.excludeSince(this.#pausedAt);
      });
    }
  }
}
