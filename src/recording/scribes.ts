import { setMaxListeners } from "node:events";
import { ProcessLost, SandboxPool } from "../code/processes.ts";
import { ArmatureError } from "../core/errors.ts";
import type { Limits } from "../core/limits.ts";
import type { ScribeOperations } from "./scribe/main.ts";

/** Processes that read, finish and replay recordings, started on first use. */
export class Scribes {
  readonly #pool: SandboxPool<ScribeOperations>;
  readonly #closing = new AbortController();

  constructor(count: number, { workerSilenceSeconds }: Limits) {
    this.#pool = new SandboxPool("recording/scribe/main.js", count, workerSilenceSeconds, "interactive");
    setMaxListeners(0, this.#closing.signal);
  }

  get closed(): boolean {
    return this.#closing.signal.aborted;
  }

  call<Name extends keyof ScribeOperations>(
    name: Name,
    request: Parameters<ScribeOperations[Name]>[0],
  ): Promise<Awaited<ReturnType<ScribeOperations[Name]>>> {
    return this.#pool
      .use(this.#closing.signal, ({ link }) => link.call(name, request))
      .catch((error) => {
        if (!(error instanceof ProcessLost)) throw error;
        throw new ArmatureError("internal", `The process that works on recordings ${error.fate}. Try again.`);
      });
  }

  close(): void {
    this.#closing.abort();
    this.#pool.close();
  }
}
