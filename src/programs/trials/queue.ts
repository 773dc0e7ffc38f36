import { setTimeout as sleep } from "node:timers/promises";
import { Queue, QueueEvents, Worker } from "bullmq";
import { Redis } from "ioredis";
import { ArmatureError, type ErrorBody, messageOf } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { ENGINE } from "../../platform/install.ts";
import { cancelled } from "../../platform/rpc.ts";
import type { Executor, LocalWorkers, PackedExperiment } from "./local-workers.ts";
import type { TrialRequest, TrialResult } from "./runner.ts";

/** Another engine would give slightly different results, so each engine has a queue of its own. */
const QUEUE = `armature-${ENGINE.replace(/[^\w.]+/g, "-")}`;
/** How long the server keeps an experiment whose submitter has gone. */
const EXPERIMENT_TTL_S = 120;
/** A worker that has been silent for this long has its trials given to others. */
const LOCK_MS = 5000;
const POLL_INTERVAL_MS = 2000;
/** A principal with fewer trials than this in the queue goes ahead of those that have more. */
const FEW_TRIALS = 16;

interface JobData extends TrialRequest {
  experiment: string;
  principal?: string;
}

type JobResult = { verdict: TrialResult } | { error: ErrorBody };

interface Waiter {
  data: JobData;
  priority: number;
  settle(result: JobResult): void;
  /** Whether its job was missing from the server at the last check. */
  missing?: boolean;
}

const keyOf = (experiment: string): string => `${QUEUE}:experiment:${experiment}`;

/** Gives undefined after a while. With the server gone, a request or a clean shutdown would wait for ever. */
function withTimeout<Answer>(asking: Promise<Answer>): Promise<Answer | undefined> {
  return Promise.race([asking, sleep(POLL_INTERVAL_MS, undefined, { ref: false })]);
}

/** Fails at once if the server is not there. Later it reconnects for as long as it takes. */
async function connect(url: string): Promise<Redis> {
  if (!/^rediss?:\/\//.test(url) || !URL.canParse(url))
    throw new ArmatureError("invalid_argument", "The queue's address is a URL such as redis://127.0.0.1:6379.");
  const redis = new Redis(url, { lazyConnect: true, maxRetriesPerRequest: null });
  const refused = new Promise<never>((_, reject) => redis.on("error", reject));
  try {
    await Promise.race([redis.connect(), refused]);
    return redis;
  } catch (error) {
    redis.disconnect();
    throw new ArmatureError(
      "wrong_state",
      `The queue at ${new URL(url).host} cannot be used (${messageOf(error)}). Start Valkey or Redis there, or correct the address.`,
    );
  }
}

/** Has `local` run the queue's trials, until the function that it returns is called. */
export async function joinQueue(
  url: string,
  local: LocalWorkers,
  onError: (error: Error) => void,
): Promise<() => Promise<void>> {
  const redis = await connect(url);
  const never = (): AbortSignal => new AbortController().signal;
  const work = async ({ data: { experiment: id, principal, ...request } }: { data: JobData }): Promise<JobResult> => {
    const gone = new ArmatureError("not_found", "The queue has lost these trials' world and program.", { gone: true });
    const bytes = async (): Promise<Buffer> => (await redis.getBuffer(keyOf(id))) ?? Promise.reject(gone);
    try {
      if (!(await redis.exists(keyOf(id)))) throw gone;
      return { verdict: await local.run({ id, principal, bytes }, request, never()) };
    } catch (error) {
      // An error that may be particular to this machine fails the job, so that the queue retries it.
      if (!(error instanceof ArmatureError) || error.code === "internal" || error.code === "wrong_state") throw error;
      return { error: error.toBody() };
    }
  };
  const options = {
    connection: redis,
    concurrency: local.concurrency,
    lockDuration: LOCK_MS,
    stalledInterval: POLL_INTERVAL_MS,
    maxStalledCount: 100,
  };
  const worker = new Worker<JobData, JobResult>(QUEUE, work, options).on("error", onError);
  await worker.waitUntilReady();
  return async () => {
    await withTimeout(worker.close(true));
    redis.disconnect();
  };
}

/** Hands trials to whichever workers have joined the queue. The world's files and the program go with them. */
export class QueueExecutor implements Executor {
  readonly concurrency = 256;
  readonly #redis: Redis;
  readonly #queue: Queue<JobData, JobResult>;
  readonly #events: QueueEvents;
  /** By job id. An id is forgotten at its first answer, so a trial that ran twice counts once. */
  readonly #waiting = new Map<string, Waiter>();
  readonly #uploads = new Map<PackedExperiment, Promise<unknown>>();
  readonly #restoreTimer: NodeJS.Timeout;

  static async open(url: string, onError: (error: Error) => void): Promise<QueueExecutor> {
    const executor = new QueueExecutor(await connect(url), onError);
    await executor.#events.waitUntilReady();
    return executor;
  }

  private constructor(redis: Redis, onError: (error: Error) => void) {
    this.#redis = redis;
    const defaultJobOptions = { removeOnComplete: true, removeOnFail: true, attempts: 5 };
    this.#queue = new Queue<JobData, JobResult>(QUEUE, { connection: redis, defaultJobOptions }).on("error", onError);
    this.#events = new QueueEvents(QUEUE, { connection: redis, lastEventId: "0" })
      .on("error", onError)
      .on("completed", ({ jobId, returnvalue }) =>
        this.#waiting.get(jobId)?.settle(returnvalue as unknown as JobResult),
      )
      .on("failed", ({ jobId, failedReason }) =>
        this.#waiting.get(jobId)?.settle({ error: { code: "internal", message: `A worker failed: ${failedReason}` } }),
      );
    this.#restoreTimer = setInterval(() => void this.#restoreLost().catch(onError), POLL_INTERVAL_MS);
  }

  run(packed: PackedExperiment, request: TrialRequest, signal: AbortSignal): Promise<TrialResult> {
    const jobId = newId("trial");
    const { id: experiment, principal } = packed;
    const data = { experiment, principal, ...request };
    // The lower number goes first.
    const priority = this.hasPriority(principal) ? 1 : 2;
    if (!this.#uploads.has(packed)) this.#uploads.set(packed, this.#upload(packed));
    return new Promise((resolve, reject) => {
      const cancel = (): void => {
        settle({ error: cancelled().toBody() });
        // One that a worker has begun cannot be removed, and its answer is ignored.
        this.#queue.remove(jobId).catch(() => {});
      };
      const settle = (result: JobResult): void => {
        // The server has restarted. #restoreLost uploads the experiment again, and resubmits the trial.
        if ("error" in result && result.error.gone) return;
        this.#waiting.delete(jobId);
        signal.removeEventListener("abort", cancel);
        if ("verdict" in result) resolve(result.verdict);
        else reject(ArmatureError.fromBody(result.error));
      };
      this.#waiting.set(jobId, { data, priority, settle });
      signal.addEventListener("abort", cancel);
      this.#uploads
        .get(packed)
        ?.then(async () => signal.aborted || this.#queue.add("trial", data, { jobId, priority }))
        .catch(reject);
    });
  }

  /** Whether the principal has few trials in the queue, and others have some. */
  hasPriority(principal: string | undefined): boolean {
    const own = [...this.#waiting.values()].filter(({ data }) => data.principal === principal).length;
    return own < FEW_TRIALS && own < this.#waiting.size;
  }

  async forget(packed: PackedExperiment): Promise<void> {
    this.#uploads.delete(packed);
    // If the server is down, the key expires by itself.
    if (this.#redis.status === "ready") await this.#redis.del(keyOf(packed.id)).catch(() => {});
  }

  async stallReason(): Promise<string | undefined> {
    const workers = this.#redis.status === "ready" ? await withTimeout(this.#queue.getWorkersCount()) : undefined;
    if (workers === undefined) return "The queue's server does not answer. The trials go on when it does.";
    if (workers) return undefined;
    return `No worker has joined the queue. Run \`armature worker\` with this same engine: ${ENGINE}.`;
  }

  async close(): Promise<void> {
    clearInterval(this.#restoreTimer);
    await withTimeout(Promise.all([this.#events.close(), this.#queue.close()]));
    this.#redis.disconnect();
  }

  async #upload({ id, bytes }: PackedExperiment): Promise<void> {
    await this.#redis.set(keyOf(id), Buffer.from(await bytes()), "EX", EXPERIMENT_TTL_S);
  }

  /** Uploads again what a restart of the server has lost, and resubmits any trial whose answer was missed. */
  async #restoreLost(): Promise<void> {
    if (this.#redis.status !== "ready") return;
    for (const packed of this.#uploads.keys())
      if (!(await this.#redis.expire(keyOf(packed.id), EXPERIMENT_TTL_S))) await this.#upload(packed);
    const check = async ([jobId, waiter]: [string, Waiter]): Promise<void> => {
      const missing = !(await this.#redis.exists(this.#queue.toKey(jobId)));
      // Only after two checks in a row, since its answer may be on the way.
      if (missing && waiter.missing && this.#waiting.has(jobId))
        await this.#queue.add("trial", waiter.data, { jobId, priority: waiter.priority });
      waiter.missing = missing;
    };
    await Promise.all([...this.#waiting].map(check));
  }
}
