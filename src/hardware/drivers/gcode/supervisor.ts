import { ArmatureError } from "../../../platform/errors.ts";

/** Lets one call at a time drive a machine, and makes every failure of it end in the stop sequence. */
export class Supervisor {
  listener: (fault: Error) => void = () => {};
  readonly #halt: (interrupted: boolean) => Promise<void>;
  #call?: { control: AbortController; committed: boolean };
  #stopping?: Promise<void>;

  /**
   * `halt` is the stop sequence. It is told whether the current call has sent anything, and must write before it
   * awaits.
   */
  constructor(halt: (interrupted: boolean) => Promise<void>) {
    this.#halt = halt;
  }

  get busy(): boolean {
    return this.#call !== undefined || this.#stopping !== undefined;
  }

  /** `work` calls `commit` before each thing that it sends. A failure before the first leaves the machine alone. */
  async drive(work: (signal: AbortSignal, commit: () => void) => Promise<void>): Promise<void> {
    if (this.busy) throw new ArmatureError("wrong_state", "The machine is running or stopping. Wait until it is done.");
    const call = { control: new AbortController(), committed: false };
    const { signal } = call.control;
    this.#call = call;
    // A source that stalls must not keep the call from ending.
    const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    const commit = (): void => {
      signal.throwIfAborted();
      call.committed = true;
    };
    try {
      await Promise.race([aborted, work(signal, commit)]);
    } catch (error) {
      if (call.committed && !signal.aborted) this.fail(error as Error);
      // Report the first cause. A failed stop shows in the status, and to the next caller of `stop`.
      await this.#stopping?.catch(() => {});
      throw error;
    } finally {
      this.#call = undefined;
    }
  }

  stop(): Promise<void> {
    this.#call?.control.abort(new ArmatureError("wrong_state", "The machine was stopped before it had finished."));
    this.#stopping ??= this.#halt(this.#call?.committed ?? false).finally(() => {
      this.#stopping = undefined;
    });
    return this.#stopping;
  }

  /** Fails the call under way, stops the machine, and tells the listener. */
  fail(fault: Error): void {
    if (this.#stopping) return;
    this.#call?.control.abort(fault);
    this.stop().catch(() => {});
    this.listener(fault);
  }
}

export function machineFault(fault: string, message: string): ArmatureError {
  return new ArmatureError("device_fault", message, { fault });
}
