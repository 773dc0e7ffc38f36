import type { ChildProcess } from "node:child_process";
import { forkWorker } from "../core/child.ts";
import { ArmatureError } from "../core/errors.ts";
import { cancelled, Link, type Operations } from "../core/link.ts";

/** In milliseconds. */
const WATCH_EVERY = 1000;
const KEEP_IDLE = 30_000;
const KEEP_LAST_IDLE = 600_000;

export type HostOperations = { serve(call: { name: string; payload: unknown }): Promise<unknown> };
type Pingable = Operations & { ping(): void };

/** The process ended under a call. */
export class ProcessLost extends ArmatureError {
  /** What happened to it, such as "died (SIGKILL)". */
  readonly fate: string;

  constructor(fate: string) {
    super(
      "program_error",
      `The program's process ${fate}. If that happens again, the program may use too much memory.`,
      { lost: true },
    );
    this.fate = fate;
  }
}

/** A process that runs isolates, for one user at a time. */
export class SandboxProcess<Remote extends Pingable> {
  readonly link: Link<Remote>;
  /** Answers the calls of the program that it runs. */
  serve?: HostOperations["serve"];
  alive = true;
  idleSince = Date.now();
  /** Whether a user has had it. Until then it may still be starting. */
  used = false;
  /** How many checks in a row it has left unanswered. */
  silentFor = 0;
  readonly #child: ChildProcess;

  constructor(entry: string) {
    // isolated-vm cannot run in a Node that started from its snapshot. At V8's own budget, half a second goes on
    // optimising parts of the engine that run only to load a world.
    this.#child = forkWorker(entry, ["--no-node-snapshot", "--wasm-tiering-budget=10000000"]);
    const serve: HostOperations["serve"] = (call) => this.serve?.(call) ?? Promise.reject(cancelled());
    this.link = new Link(this.#child, { serve }, console.error);
    this.#child.on("error", (error) => this.kill(new ProcessLost(`could not start (${error.message})`)));
    this.#child.on("exit", (status, signal) => this.kill(new ProcessLost(`died (${signal ?? `status ${status}`})`)));
  }

  /** Calls that it has not answered fail with `error`. */
  kill(error: Error = cancelled()): void {
    this.alive = false;
    this.link.break(error);
    this.#child.kill("SIGKILL");
  }
}

/** Up to `size` processes, started on demand and kept warm. Users take turns in the order that they asked. */
export class SandboxPool<Remote extends Pingable> {
  readonly size: number;
  readonly #entry: string;
  readonly #silenceSeconds: number;
  readonly #busy = new Set<SandboxProcess<Remote>>();
  #idle: SandboxProcess<Remote>[] = [];
  readonly #waiting = new Set<() => void>();
  readonly #watch = setInterval(() => this.#check(), WATCH_EVERY).unref();

  constructor(entry: string, size: number, silenceSeconds: number) {
    this.#entry = entry;
    this.size = size;
    this.#silenceSeconds = silenceSeconds;
  }

  async use<Result>(signal: AbortSignal, work: (sandbox: SandboxProcess<Remote>) => Promise<Result>): Promise<Result> {
    const sandbox = await this.#take(signal);
    try {
      return await work(sandbox);
    } finally {
      Object.assign(sandbox, { serve: undefined, idleSince: Date.now(), used: true });
      this.#busy.delete(sandbox);
      this.#idle.push(sandbox);
      const [next] = this.#waiting;
      next?.();
    }
  }

  warm(count: number): void {
    this.#idle = this.#idle.filter(({ alive }) => alive);
    while (this.#busy.size + this.#idle.length < Math.min(count, this.size))
      this.#idle.unshift(new SandboxProcess<Remote>(this.#entry));
  }

  close(): void {
    clearInterval(this.#watch);
    for (const sandbox of [...this.#busy, ...this.#idle]) sandbox.kill();
  }

  #take(signal: AbortSignal): Promise<SandboxProcess<Remote>> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.#waiting.delete(start);
        signal.removeEventListener("abort", leave);
        if (signal.aborted) reject(cancelled());
      };
      const start = (): void => {
        leave();
        this.#idle = this.#idle.filter(({ alive }) => alive);
        const sandbox = this.#idle.pop() ?? new SandboxProcess<Remote>(this.#entry);
        this.#busy.add(sandbox);
        resolve(sandbox);
      };
      if (signal.aborted) return leave();
      if (this.#busy.size < this.size) return start();
      this.#waiting.add(start);
      signal.addEventListener("abort", leave);
    });
  }

  #check(): void {
    for (const sandbox of this.#idle)
      if (Date.now() - sandbox.idleSince > (sandbox === this.#idle.at(-1) ? KEEP_LAST_IDLE : KEEP_IDLE)) sandbox.kill();
    for (const sandbox of this.#busy) {
      if (sandbox.silentFor * WATCH_EVERY >= 1000 * this.#silenceSeconds)
        sandbox.kill(new ProcessLost(`gave no answer for ${this.#silenceSeconds} s`));
      else if (sandbox.silentFor++ === 0)
        sandbox.link.call("ping", undefined as never).then(
          () => Object.assign(sandbox, { silentFor: 0 }),
          // Its user has been told.
          () => {},
        );
    }
  }
}
