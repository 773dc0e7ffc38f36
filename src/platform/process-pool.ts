import type { ChildProcess } from "node:child_process";
import { availableParallelism } from "node:os";
import { forkWorker, NICENESS, SMALL_YOUNG_HEAP_FLAG } from "./child-process.ts";
import { monotonic } from "./clock.ts";
import { ArmatureError } from "./errors.ts";
import { FairSemaphore } from "./fair-semaphore.ts";
import { cancelled, type Operations, RpcPeer } from "./rpc.ts";

const WATCH_INTERVAL_MS = 1000;
const IDLE_TIMEOUT_MS = 30_000;
const LAST_IDLE_TIMEOUT_MS = 600_000;
/** Processes that a full pool may lend to other principals. A pool of more than this lends as many as it has. */
const MIN_SPARE_PROCESSES = 8;

export type HostOperations = { serve(call: { name: string; payload: unknown }): Promise<unknown> };
type Pingable = Operations & { ping(): void };

/** The process ended during a call. */
export class ProcessLost extends ArmatureError {
  /** What happened to it, such as "died (SIGKILL)". */
  readonly reason: string;

  constructor(reason: string) {
    super(
      "program_error",
      `The program's process ${reason}. If that happens again, the program may use too much memory.`,
      { lost: true },
    );
    this.reason = reason;
  }
}

/** A child process that serves one caller at a time. */
export class PooledProcess<Remote extends Pingable> {
  readonly rpc: RpcPeer<Remote>;
  /** Answers the calls of the program that it runs. */
  serve?: HostOperations["serve"];
  /** The principal that it counts against while it is busy. */
  principal?: string;
  alive = true;
  idleSince = monotonic();
  /** Whether it has served a caller. Until then it may still be starting. */
  used = false;
  /** How many checks in a row found its last ping unanswered. */
  missedPings = 0;
  /** Whether it runs at the lowest priority, which cannot be undone. */
  readonly background: boolean;
  readonly #child: ChildProcess;

  constructor(entry: string, niceness: number) {
    this.background = niceness === NICENESS.idle;
    // isolated-vm cannot run in a Node that started from its snapshot. With V8's default tiering budget, half a
    // second goes to optimising parts of MuJoCo that run only while a world loads.
    const flags = ["--no-node-snapshot", "--wasm-tiering-budget=10000000", SMALL_YOUNG_HEAP_FLAG];
    this.#child = forkWorker(entry, flags, niceness);
    const serve: HostOperations["serve"] = (call) => this.serve?.(call) ?? Promise.reject(cancelled());
    this.rpc = new RpcPeer(this.#child, { serve }, console.error);
    this.#child.on("error", (error) => this.kill(new ProcessLost(`could not start (${error.message})`)));
    this.#child.on("exit", (status, signal) => this.kill(new ProcessLost(`died (${signal ?? `status ${status}`})`)));
  }

  /** Calls that it has not answered fail with `error`. */
  kill(error: Error = cancelled()): void {
    this.alive = false;
    this.rpc.disconnect(error);
    this.#child.kill("SIGKILL");
  }
}

type Work<Remote extends Pingable, Result> = (child: PooledProcess<Remote>) => Promise<Result>;

const isForeground = ({ background }: { background: boolean }): boolean => !background;

/** Up to `size` processes, started on demand and kept warm. Principals share them as `FairSemaphore` does. */
export class ProcessPool<Remote extends Pingable> {
  readonly size: number;
  readonly #entry: string;
  readonly #silenceSeconds: number;
  readonly #kind: "interactive" | "batch";
  readonly #busy = new Set<PooledProcess<Remote>>();
  #idle: PooledProcess<Remote>[] = [];
  readonly #slots: FairSemaphore;
  /** Starting many at once would slow other principals' work, even at the lowest priority, and would be no faster. */
  readonly #backgroundStarts = new FairSemaphore(availableParallelism());
  readonly #watch = setInterval(() => this.#check(), WATCH_INTERVAL_MS).unref();

  constructor(entry: string, size: number, silenceSeconds: number, kind: "interactive" | "batch") {
    this.#entry = entry;
    this.#kind = kind;
    this.size = size;
    this.#slots = new FairSemaphore(size, Math.max(size, MIN_SPARE_PROCESSES));
    this.#silenceSeconds = silenceSeconds;
  }

  /** More than one process per core makes a principal no faster, so its further processes run at the lowest priority. */
  use<Result>(signal: AbortSignal, work: Work<Remote, Result>, principal = ""): Promise<Result> {
    return this.#slots.use({ principal, signal }, async () => {
      const own = [...this.#busy].filter((one) => one.principal === principal && !one.background);
      if (own.length < availableParallelism()) return this.#run(this.#takeForeground(principal), work);
      const started = await this.#backgroundStarts.use({ principal, signal }, async () => {
        const child = this.#takeBackground(principal);
        // If it has died, `work` gets the error from its own first call.
        if (!child.used) await child.rpc.call("ping", undefined as never).catch(() => {});
        return child;
      });
      return this.#run(started, work);
    });
  }

  /** Never waits: it counts against no principal, and may take the pool beyond `size`. */
  useAtOnce<Result>(work: Work<Remote, Result>): Promise<Result> {
    return this.#run(this.#takeForeground(), work);
  }

  warm(count: number): void {
    this.#dropDead();
    while (this.#busy.size + this.#idle.length < Math.min(count, this.size)) this.#idle.unshift(this.#start(false));
  }

  close(): void {
    clearInterval(this.#watch);
    for (const child of [...this.#busy, ...this.#idle]) child.kill();
  }

  async #run<Result>(child: PooledProcess<Remote>, work: Work<Remote, Result>): Promise<Result> {
    try {
      return await work(child);
    } finally {
      child.serve = undefined;
      child.idleSince = monotonic();
      child.used = true;
      this.#busy.delete(child);
      this.#idle.push(child);
    }
  }

  /** An idle process at normal priority, or else a new one. A background process cannot be raised to that priority. */
  #takeForeground(principal?: string): PooledProcess<Remote> {
    this.#dropDead();
    return this.#markBusy(this.#idle.findLast(isForeground) ?? this.#start(false), principal);
  }

  /** An idle background process, or else any idle one but the standby, or else a new one. */
  #takeBackground(principal: string): PooledProcess<Remote> {
    this.#dropDead();
    const standby = this.#kind === "interactive" ? this.#ensureStandby(principal) : undefined;
    const free = this.#idle.filter((one) => one !== standby);
    return this.#markBusy(free.findLast((one) => one.background) ?? free.at(-1) ?? this.#start(true), principal);
  }

  /**
   * While `principal` fills every core, one foreground process is kept for the others, so that their next call does
   * not wait for a process to start. Returns that process, unless another principal is using it.
   */
  #ensureStandby(principal: string): PooledProcess<Remote> | undefined {
    const usedByOthers = [...this.#busy].filter((one) => one.principal !== principal);
    if (![...this.#idle, ...usedByOthers].some(isForeground)) this.#idle.push(this.#start(false));
    return this.#idle.findLast(isForeground);
  }

  #markBusy(child: PooledProcess<Remote>, principal: string | undefined): PooledProcess<Remote> {
    this.#idle = this.#idle.filter((one) => one !== child);
    this.#busy.add(child);
    child.principal = principal;
    return child;
  }

  #dropDead(): void {
    this.#idle = this.#idle.filter(({ alive }) => alive);
  }

  #start(background: boolean): PooledProcess<Remote> {
    return new PooledProcess<Remote>(this.#entry, NICENESS[background ? "idle" : this.#kind]);
  }

  #check(): void {
    const kept = this.#idle.findLast(isForeground);
    for (const child of this.#idle)
      if (monotonic() - child.idleSince > (child === kept ? LAST_IDLE_TIMEOUT_MS : IDLE_TIMEOUT_MS)) child.kill();
    for (const child of this.#busy) {
      if (child.missedPings * WATCH_INTERVAL_MS >= 1000 * this.#silenceSeconds)
        child.kill(new ProcessLost(`gave no answer for ${this.#silenceSeconds} s`));
      else if (child.missedPings++ === 0)
        child.rpc.call("ping", undefined as never).then(
          () => {
            child.missedPings = 0;
          },
          // It has died, and its caller has the error.
          () => {},
        );
    }
  }
}
