import type { ChildProcess } from "node:child_process";
import { availableParallelism } from "node:os";
import { forkWorker, NICENESS } from "./child-process.ts";
import { monotonic } from "./clock.ts";
import { ArmatureError } from "./errors.ts";
import { FairSemaphore } from "./fair-semaphore.ts";
import { cancelled, type Operations, RpcPeer } from "./rpc.ts";

/** In milliseconds. */
const WATCH_INTERVAL_MS = 1000;
const IDLE_TIMEOUT_MS = 30_000;
const LAST_IDLE_TIMEOUT_MS = 600_000;
/** Processes that a full pool may lend to other principals. A pool of more than this lends as many as it has. */
const MIN_SPARE_PROCESSES = 8;

export type HostOperations = { serve(call: { name: string; payload: unknown }): Promise<unknown> };
type Pingable = Operations & { ping(): void };

/** The process ended under a call. */
export class ProcessLost extends ArmatureError {
  /** What happened to it, such as "died (SIGKILL)". */
  readonly reason: string;

  constructor(fate: string) {
    super(
      "program_error",
      `The program's process ${fate}. If that happens again, the program may use too much memory.`,
      { lost: true },
    );
    this.reason = fate;
  }
}

/** A process that runs isolates, for one user at a time. */
export class PooledProcess<Remote extends Pingable> {
  readonly link: RpcPeer<Remote>;
  /** Answers the calls of the program that it runs. */
  serve?: HostOperations["serve"];
  /** Whose share it takes while it is busy. */
  principal?: string;
  alive = true;
  idleSince = monotonic();
  /** Whether a user has had it. Until then it may still be starting. */
  used = false;
  /** How many checks in a row it has left unanswered. */
  missedPings = 0;
  /** Whether it runs at the lowest priority, which cannot be undone. */
  readonly background: boolean;
  readonly #child: ChildProcess;

  constructor(entry: string, niceness: number) {
    this.background = niceness === NICENESS.idle;
    // isolated-vm cannot run in a Node that started from its snapshot. At V8's own budget, half a second goes on
    // optimising parts of the engine that run only to load a world.
    this.#child = forkWorker(entry, ["--no-node-snapshot", "--wasm-tiering-budget=10000000"], niceness);
    const serve: HostOperations["serve"] = (call) => this.serve?.(call) ?? Promise.reject(cancelled());
    this.link = new RpcPeer(this.#child, { serve }, console.error);
    this.#child.on("error", (error) => this.kill(new ProcessLost(`could not start (${error.message})`)));
    this.#child.on("exit", (status, signal) => this.kill(new ProcessLost(`died (${signal ?? `status ${status}`})`)));
  }

  /** Calls that it has not answered fail with `error`. */
  kill(error: Error = cancelled()): void {
    this.alive = false;
    this.link.disconnect(error);
    this.#child.kill("SIGKILL");
  }
}

type Work<Remote extends Pingable, Result> = (sandbox: PooledProcess<Remote>) => Promise<Result>;

/** Up to `size` processes, started on demand and kept warm. Principals share them as `FairSemaphore` does. */
export class ProcessPool<Remote extends Pingable> {
  readonly size: number;
  readonly #entry: string;
  readonly #silenceSeconds: number;
  readonly #kind: "interactive" | "batch";
  readonly #busy = new Set<PooledProcess<Remote>>();
  #idle: PooledProcess<Remote>[] = [];
  readonly #slots: FairSemaphore;
  /** Many that start at once would crowd out others' work, even at the lowest priority, and be ready no sooner. */
  readonly #backgroundStarts = new FairSemaphore(availableParallelism());
  readonly #watch = setInterval(() => this.#check(), WATCH_INTERVAL_MS).unref();

  constructor(entry: string, size: number, silenceSeconds: number, kind: "interactive" | "batch") {
    this.#entry = entry;
    this.#kind = kind;
    this.size = size;
    this.#slots = new FairSemaphore(size, Math.max(size, MIN_SPARE_PROCESSES));
    this.#silenceSeconds = silenceSeconds;
  }

  /** A principal's processes beyond one a core add nothing to its speed, so they yield the CPU to others' work. */
  use<Result>(signal: AbortSignal, work: Work<Remote, Result>, principal = ""): Promise<Result> {
    return this.#slots.use({ principal, signal }, async () => {
      const own = [...this.#busy].filter((one) => one.principal === principal && !one.background);
      if (own.length < availableParallelism()) return this.#run(this.#take(false, principal), work);
      const started = await this.#backgroundStarts.use({ principal, signal }, async () => {
        const sandbox = this.#take(true, principal);
        // If it has died, the work is told.
        if (!sandbox.used) await sandbox.link.call("ping", undefined as never).catch(() => {});
        return sandbox;
      });
      return this.#run(started, work);
    });
  }

  /** Outside every share, and beyond `size`. */
  useAtOnce<Result>(work: Work<Remote, Result>): Promise<Result> {
    return this.#run(this.#take(false), work);
  }

  warm(count: number): void {
    this.#idle = this.#idle.filter(({ alive }) => alive);
    while (this.#busy.size + this.#idle.length < Math.min(count, this.size)) this.#idle.unshift(this.#start(false));
  }

  close(): void {
    clearInterval(this.#watch);
    for (const sandbox of [...this.#busy, ...this.#idle]) sandbox.kill();
  }

  async #run<Result>(sandbox: PooledProcess<Remote>, work: Work<Remote, Result>): Promise<Result> {
    try {
      return await work(sandbox);
    } finally {
      Object.assign(sandbox, { serve: undefined, idleSince: monotonic(), used: true });
      this.#busy.delete(sandbox);
      this.#idle.push(sandbox);
    }
  }

  #take(background: boolean, principal?: string): PooledProcess<Remote> {
    this.#idle = this.#idle.filter(({ alive }) => alive);
    // While one principal fills every core, a process stands ready for the next, whose call would else wait for its start.
    const keepsOne = background && this.#kind === "interactive";
    const others = [...this.#idle, ...[...this.#busy].filter((one) => one.principal !== principal)];
    if (keepsOne && others.every((one) => one.background)) this.#idle.push(this.#start(false));
    const kept = keepsOne ? this.#idle.findLast((one) => !one.background) : undefined;
    const free = this.#idle.filter((one) => one !== kept);
    const sandbox =
      free.findLast((one) => one.background === background) ??
      (background ? free.at(-1) : undefined) ??
      this.#start(background);
    this.#idle = this.#idle.filter((one) => one !== sandbox);
    this.#busy.add(sandbox);
    return Object.assign(sandbox, { principal });
  }

  #start(background: boolean): PooledProcess<Remote> {
    return new PooledProcess<Remote>(this.#entry, NICENESS[background ? "idle" : this.#kind]);
  }

  #check(): void {
    const kept = this.#idle.findLast(({ background }) => !background);
    for (const sandbox of this.#idle)
      if (monotonic() - sandbox.idleSince > (sandbox === kept ? LAST_IDLE_TIMEOUT_MS : IDLE_TIMEOUT_MS)) sandbox.kill();
    for (const sandbox of this.#busy) {
      if (sandbox.missedPings * WATCH_INTERVAL_MS >= 1000 * this.#silenceSeconds)
        sandbox.kill(new ProcessLost(`gave no answer for ${this.#silenceSeconds} s`));
      else if (sandbox.missedPings++ === 0)
        sandbox.link.call("ping", undefined as never).then(
          () => Object.assign(sandbox, { silentFor: 0 }),
          // Its user has been told.
          () => {},
        );
    }
  }
}
