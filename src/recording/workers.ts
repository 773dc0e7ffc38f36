import { setMaxListeners } from "node:events";
import { ArmatureError } from "../platform/errors.ts";
import type { Limits } from "../platform/limits.ts";
import { ProcessLost, ProcessPool } from "../platform/process-pool.ts";
import type { RecordingWorkerOperations } from "./worker/main.ts";

/** Processes that read, finish and replay recordings, started on first use. */
export class RecordingWorkers {
  readonly #pool: ProcessPool<RecordingWorkerOperations>;
  readonly #closing = new AbortController();

  constructor(count: number, { workerSilenceSeconds }: Limits) {
    this.#pool = new ProcessPool("recording/worker/main.js", count, workerSilenceSeconds, "interactive");
    setMaxListeners(0, this.#closing.signal);
  }

  get closed(): boolean {
    return this.#closing.signal.aborted;
  }

  call<Name extends keyof RecordingWorkerOperations>(
    name: Name,
    request: Parameters<RecordingWorkerOperations[Name]>[0],
  ): Promise<Awaited<ReturnType<RecordingWorkerOperations[Name]>>> {
    return this.#pool
      .use(this.#closing.signal, ({ rpc }) => rpc.call(name, request))
      .catch((error) => {
        if (!(error instanceof ProcessLost)) throw error;
        throw new ArmatureError("internal", `The process that works on recordings ${error.reason}. Try again.`);
      });
  }

  close(): void {
    this.#closing.abort();
    this.#pool.close();
  }
}
