import type { Limits } from "../../platform/limits.ts";
import { type PooledProcess, ProcessLost, ProcessPool } from "../../platform/process-pool.ts";
import type { Experiment, TrialRequest, TrialResult } from "./runner.ts";
import type { TrialOperations } from "./worker.ts";

/** A trial whose process dies this many times is taken to be the cause, and fails. */
const MAX_ATTEMPTS = 3;

/** An experiment's id, and its bytes for a worker that does not have it yet. */
export interface PackedExperiment {
  id: string;
  /** The principal that its trials count against when workers are shared. */
  principal?: string;
  bytes(): Uint8Array | Promise<Uint8Array>;
}

/** Somewhere to run trials. */
export interface Executor {
  /** How many trials to submit at once. */
  readonly concurrency: number;
  run(experiment: PackedExperiment, request: TrialRequest, signal: AbortSignal): Promise<TrialResult>;
  /** Called when no more trials of this experiment will be submitted. */
  forget?(experiment: PackedExperiment): Promise<void>;
  /** Why trials cannot make progress at the moment, if they cannot. */
  stallReason?(): Promise<string | undefined>;
}

/** This machine's trial workers. */
export class LocalWorkers implements Executor {
  readonly concurrency: number;
  readonly #pool: ProcessPool<TrialOperations>;

  constructor(count: number, { workerSilenceSeconds }: Pick<Limits, "workerSilenceSeconds">) {
    this.concurrency = count;
    this.#pool = new ProcessPool("programs/trials/worker.js", count, workerSilenceSeconds, "batch");
  }

  pack(id: string, experiment: Experiment, signal: AbortSignal): Promise<Uint8Array> {
    return this.#retried(() =>
      this.#pool.use(signal, ({ rpc }) => rpc.call("pack", { id, experiment }), experiment.sources.principal),
    );
  }

  /** Starts up to `count` workers, so that they load the engine side by side. */
  warm(count: number): void {
    this.#pool.warm(count);
  }

  /** A trial depends only on its request, so one whose worker dies is simply run again. */
  run({ id, principal, bytes }: PackedExperiment, request: TrialRequest, signal: AbortSignal): Promise<TrialResult> {
    const attempt = async (worker: PooledProcess<TrialOperations>): Promise<TrialResult> => {
      const ask = (packed?: Uint8Array): Promise<TrialResult | undefined> =>
        worker.rpc.call("trial", { id, packed, ...request }, signal);
      const result = await ask()
        .then(async (first) => first ?? ((await ask(await bytes())) as TrialResult))
        .catch((error) => {
          // The worker may be stuck in a call that cannot be interrupted, or its WebAssembly may have trapped.
          if (signal.aborted || error.code === "internal") worker.kill();
          throw error;
        });
      if (result.mustRestart) worker.kill();
      return result;
    };
    return this.#retried(() => this.#pool.use(signal, attempt, principal)).catch((error) => {
      if (!(error instanceof ProcessLost)) throw error;
      return { reason: error.message, digest: "lost", simSeconds: 0, cpuSeconds: 0, metrics: [] };
    });
  }

  picture(
    { id, principal, bytes }: PackedExperiment,
    seed: number,
    positions: number[],
    signal: AbortSignal,
  ): Promise<Uint8Array | undefined> {
    return this.#retried(() =>
      this.#pool.use(
        signal,
        async ({ rpc }) =>
          (await rpc.call("picture", { id, seed, positions })) ??
          rpc.call("picture", { id, seed, positions, packed: await bytes() }),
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
        if (!(error instanceof ProcessLost) || count === MAX_ATTEMPTS) throw error;
      }
    }
  }
}
