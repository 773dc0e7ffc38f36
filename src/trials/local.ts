import { ProcessLost, SandboxPool, type SandboxProcess } from "../code/processes.ts";
import type { Limits } from "../core/limits.ts";
import type { Experiment, TrialRequest, Verdict } from "./trial.ts";
import type { TrialOperations } from "./worker.ts";

/** A trial that kills its process this many times is taken to be the cause. */
const ATTEMPTS = 3;

/** An experiment by its id, and its bytes for a worker that lacks it. */
export interface Packed {
  id: string;
  /** The id of the principal whose share of the workers its trials take. */
  principal?: string;
  bytes(): Uint8Array | Promise<Uint8Array>;
}

/** Somewhere to run trials. */
export interface Executor {
  /** How many to ask for at once. */
  readonly width: number;
  run(experiment: Packed, request: TrialRequest, signal: AbortSignal): Promise<Verdict>;
  /** No more of its trials will be asked for. */
  forget?(experiment: Packed): Promise<void>;
  /** Why nothing may be happening. */
  holdUp?(): Promise<string | undefined>;
}

/** This machine's trial workers. */
export class LocalWorkers implements Executor {
  readonly width: number;
  readonly #pool: SandboxPool<TrialOperations>;

  constructor(count: number, { workerSilenceSeconds }: Pick<Limits, "workerSilenceSeconds">) {
    this.width = count;
    this.#pool = new SandboxPool("trials/worker.js", count, workerSilenceSeconds, "batch");
  }

  pack(id: string, experiment: Experiment, signal: AbortSignal): Promise<Uint8Array> {
    return this.#retried(() =>
      this.#pool.use(signal, ({ link }) => link.call("pack", { id, experiment }), experiment.sources.principal),
    );
  }

  /** Starts up to `count` workers, so that they load the engine side by side. */
  warm(count: number): void {
    this.#pool.warm(count);
  }

  /** A trial depends only on its request, so one whose worker dies is simply run again. */
  run({ id, principal, bytes }: Packed, request: TrialRequest, signal: AbortSignal): Promise<Verdict> {
    const attempt = async (worker: SandboxProcess<TrialOperations>): Promise<Verdict> => {
      const ask = (packed?: Uint8Array): Promise<Verdict | undefined> =>
        worker.link.call("trial", { id, packed, ...request }, signal);
      const verdict = await ask()
        .then(async (first) => first ?? ((await ask(await bytes())) as Verdict))
        .catch((error) => {
          // It may be in the middle of something that cannot be interrupted, or its engine may have trapped.
          if (signal.aborted || error.code === "internal") worker.kill();
          throw error;
        });
      if (verdict.spent) worker.kill();
      return verdict;
    };
    return this.#retried(() => this.#pool.use(signal, attempt, principal)).catch((error) => {
      if (!(error instanceof ProcessLost)) throw error;
      return { reason: error.message, digest: "lost", simSeconds: 0, cpuSeconds: 0, metrics: [] };
    });
  }

  picture({ id, principal, bytes }: Packed, positions: number[], signal: AbortSignal): Promise<Uint8Array | undefined> {
    return this.#retried(() =>
      this.#pool.use(
        signal,
        async ({ link }) =>
          (await link.call("picture", { id, positions })) ??
          link.call("picture", { id, positions, packed: await bytes() }),
        principal,
      ),
    );
  }

  close(): void {
    this.#pool.close();
  }

  async #retried<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (let count = 1; ; count++) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof ProcessLost) || count === ATTEMPTS) throw error;
      }
    }
  }
}
