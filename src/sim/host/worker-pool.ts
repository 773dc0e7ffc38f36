import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { availableParallelism, totalmem } from "node:os";
import { forkWorker, SMALL_YOUNG_HEAP_FLAG } from "../../platform/child-process.ts";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { FairSemaphore } from "../../platform/fair-semaphore.ts";
import { type Limits, MIB, overLimit } from "../../platform/limits.ts";
import { RpcPeer } from "../../platform/rpc.ts";
import type { WorldSources } from "../model/compose.ts";
import type { WorkerOperations } from "../worker/operations.ts";
import type { PictureHost, pictureOperations } from "../worker/picture-queue.ts";

/** The memory that a worker is assumed to use, until it reports its own. */
const NEW_WORKER_BYTES = 200 * MIB;
/** WebAssembly memory never shrinks, so an empty worker that holds more than this is not kept for the next world. */
const MAX_SPARE_WORKER_BYTES = 350 * MIB;
const WATCH_INTERVAL_MS = 1000;
const WARM_UP_DELAY_MS = 1000;
const IDLE_TIMEOUT_MS = 10_000;
/**
 * For workers that compile users' worlds. By default V8 queues much of MuJoCo's XML reader for optimisation, and the
 * hot loops of MuJoCo's compiler run unoptimised while they wait behind it.
 */
const LATE_TIER_UP_FLAG = "--wasm-tiering-budget=30000000";

/** The group of the workers that run built-in worlds, whoever launched them. */
export const SHARED_GROUP = "";

/** A process that runs worlds. */
export class WorldWorker {
  readonly group: string;
  readonly rpc: RpcPeer<WorkerOperations & typeof pictureOperations>;
  /** A callback for each of its worlds, called if the worker dies. */
  readonly worlds = new Set<(cause: string) => void>();
  bytes = NEW_WORKER_BYTES;
  usedAt = monotonic();
  /** Whether it has ever had a world. */
  used = false;
  /** How many checks in a row found its last ping unanswered. */
  missedPings = 0;
  readonly #child: ChildProcess;

  constructor(entry: string, group: string, pictureMemory: FairSemaphore, onExit: () => void) {
    this.group = group;
    this.#child = forkWorker(entry, [SMALL_YOUNG_HEAP_FLAG, ...(group === SHARED_GROUP ? [] : [LATE_TIER_UP_FLAG])]);
    const offered: PictureHost = {
      awaitPicture: ({ id, ...request }, signal) =>
        pictureMemory.use({ ...request, signal }, () => this.rpc.call("draw", { id })),
    };
    this.rpc = new RpcPeer(this.#child, offered, () => {});
    const lose = (cause: string): void => {
      onExit();
      this.kill(cause);
    };
    this.#child.on("error", (error) => lose(`could not start (${error.message})`));
    this.#child.on("exit", (status, signal) => lose(`died (${signal ?? `status ${status}`})`));
  }

  kill(cause: string): void {
    const problem = `The process that ran this world ${cause}`;
    for (const tell of [...this.worlds]) tell(problem);
    this.worlds.clear();
    this.rpc.disconnect(worldLost(problem));
    this.#child.kill("SIGKILL");
  }

  async end(): Promise<void> {
    const exited = once(this.#child, "exit");
    this.kill("was stopped with its host");
    await exited;
  }
}

export function worldLost(problem: string): ArmatureError {
  return new ArmatureError(
    "device_fault",
    `${problem}, and the world's state is lost. Launch it again. If that fails in the same way, the model may be too large.`,
  );
}

/**
 * Worlds of one group share workers, and so their compiled models. A user's own models get groups of their own:
 * one that crashes or hangs its worker then takes no one else's world with it.
 */
export class WorkerPool {
  /** The memory budget, in bytes, that the large pictures of all workers share. */
  readonly pictureMemory: FairSemaphore;
  readonly #workers = new Set<WorldWorker>();
  readonly #entry: string;
  readonly #limits: Limits;
  readonly #watch = setInterval(() => this.#check(), WATCH_INTERVAL_MS);

  /** `entry` is the workers' program, under dist/. Any other than the default must call `serveWorlds` too. */
  constructor(limits: Limits, entry = "sim/worker/main.js") {
    this.#entry = entry;
    this.#limits = limits;
    this.pictureMemory = new FairSemaphore(limits.pictureMemoryBytes);
  }

  /** Starts a worker now, and lets it warm up if nobody needs it at once, so that the first launch waits for neither. */
  warm(sources: WorldSources): void {
    const worker = this.#spawn(SHARED_GROUP);
    const warmUp = (): void => {
      // Whatever fails here fails the first launch too, which tells its caller.
      if (!worker.used) worker.rpc.call("warmUp", sources).catch(() => {});
    };
    setTimeout(warmUp, WARM_UP_DELAY_MS).unref();
  }

  /** Chooses or starts a worker for one world. Call `leave` when the world closes. */
  take(group: string, onLoss: (cause: string) => void): { worker: WorldWorker; leave(): void } {
    const own = [...this.#workers].filter((worker) => worker.group === group);
    const [idlest] = own.sort((a, b) => a.worlds.size - b.worlds.size);
    const spreads =
      group === SHARED_GROUP && own.length < availableParallelism() && this.#spareBytes() > NEW_WORKER_BYTES;
    const reuses = idlest && !(spreads && idlest.worlds.size > 0);
    this.#makeRoom(reuses ? 0 : NEW_WORKER_BYTES, reuses ? idlest : undefined);
    const worker = reuses ? idlest : this.#spawn(group);
    worker.worlds.add(onLoss);
    worker.used = true;
    const leave = (): void => {
      worker.worlds.delete(onLoss);
      worker.usedAt = monotonic();
    };
    return { worker, leave };
  }

  async close(): Promise<void> {
    clearInterval(this.#watch);
    await Promise.all([...this.#workers].map((worker) => worker.end()));
  }

  get #budget(): number {
    return this.#limits.workerBytes ?? Math.floor(totalmem() / 2);
  }

  #spareBytes(): number {
    return [...this.#workers].reduce((left, { bytes }) => left - bytes, this.#budget);
  }

  #makeRoom(bytes: number, spared: WorldWorker | undefined): void {
    for (const worker of this.#workers)
      if (this.#spareBytes() < bytes && worker !== spared && !worker.worlds.size) this.#retire(worker, "was retired");
    if (this.#spareBytes() >= bytes) return;
    const problem = `With this world, the simulator would hold ${this.#budget - this.#spareBytes() + bytes} bytes`;
    throw overLimit("workerBytes", this.#budget, problem, "Close a world");
  }

  #spawn(group: string): WorldWorker {
    const worker: WorldWorker = new WorldWorker(this.#entry, group, this.pictureMemory, () =>
      this.#workers.delete(worker),
    );
    this.#workers.add(worker);
    return worker;
  }

  #retire(worker: WorldWorker, cause: string): void {
    this.#workers.delete(worker);
    worker.kill(cause);
  }

  /** Counts missed pings, not elapsed time, so that no world is lost when the computer has been asleep. */
  #check(): void {
    const { workerSilenceSeconds } = this.#limits;
    const spare = [...this.#workers].find(
      ({ group, bytes }) => group === SHARED_GROUP && bytes < MAX_SPARE_WORKER_BYTES,
    );
    for (const worker of this.#workers) {
      if (!worker.worlds.size && worker !== spare && monotonic() - worker.usedAt > IDLE_TIMEOUT_MS)
        this.#retire(worker, "was retired");
      else if (worker.missedPings * WATCH_INTERVAL_MS >= 1000 * workerSilenceSeconds)
        this.#retire(worker, `gave no answer for ${workerSilenceSeconds} s (limits.workerSilenceSeconds)`);
      else if (worker.missedPings++ === 0)
        worker.rpc.call("memory", undefined).then(
          (bytes) => {
            worker.bytes = bytes;
            worker.missedPings = 0;
          },
          // It has died, which the exit handler deals with.
          () => {},
        );
    }
  }
}
