import { availableParallelism } from "node:os";
import { ArmatureError } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import { KeyedMutex } from "../../platform/mutex.ts";
import { type Executor, LocalWorkers } from "./local-workers.ts";
import type { QueueExecutor } from "./queue.ts";

export interface ExecutorOptions {
  /** How many on this machine. Default: one per core. With a queue it may be 0. */
  workers?: number;
  queue?: string;
}

/** Who runs trials: this machine's cores, and with a queue, every other machine that has joined it. */
export interface Executors {
  local: LocalWorkers;
  executor: Executor;
  close(): Promise<void>;
}

export async function openExecutors(
  { workers = availableParallelism(), queue }: ExecutorOptions,
  limits: Limits,
  onError: (error: Error) => void,
): Promise<Executors> {
  if (workers === 0 && !queue)
    throw new ArmatureError("invalid_argument", "--workers 0 needs --queue, or nothing would run the trials.");
  // One local worker is always needed, to pack the world and to render the failures.
  const local = new LocalWorkers(Math.max(1, workers), limits);
  if (!queue) return { local, executor: local, close: async () => local.close() };
  const { joinQueue, QueueExecutor } = await import("./queue.ts");
  const executor = await QueueExecutor.open(queue, onError);
  const leave = workers > 0 ? await joinQueue(queue, local, onError) : undefined;
  const close = async (): Promise<void> => {
    await leave?.();
    local.close();
    await executor.close();
  };
  return { local, executor: workers > 0 ? withLocalFallback(executor, local) : executor, close };
}

/**
 * The queue's workers may all be busy with one principal's long trials. Another principal's first few trials then also
 * run locally, one at a time. A trial gives the same result anywhere, so the first answer counts.
 */
function withLocalFallback(queue: QueueExecutor, local: LocalWorkers): Executor {
  const localQueues = new KeyedMutex();
  return {
    concurrency: queue.concurrency,
    run(packed, request, signal) {
      if (!queue.hasPriority(packed.principal)) return queue.run(packed, request, signal);
      const answered = new AbortController();
      const queued = queue.run(packed, request, AbortSignal.any([signal, answered.signal]));
      const here = localQueues.run(packed.principal ?? "", () =>
        answered.signal.aborted ? queued : local.run(packed, request, signal),
      );
      return Promise.race([queued, here]).finally(() => answered.abort());
    },
    forget: (packed) => queue.forget(packed),
    stallReason: () => queue.stallReason(),
  };
}
