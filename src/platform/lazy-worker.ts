import type { ChildProcess } from "node:child_process";
import { forkWorker, killGroup, SMALL_YOUNG_HEAP_FLAG } from "./child-process.ts";
import { ArmatureError } from "./errors.ts";
import type { Limits } from "./limits.ts";
import { type Operations, RpcPeer } from "./rpc.ts";

interface WorkerSpec<Remote extends Operations> {
  entry: string;
  /** The error message for calls that are in progress when the process exits. */
  exitMessage: string;
  local?: Operations;
  niceness?: number;
  /** It starts programs of its own, which must end with it. */
  hasChildren?: boolean;
  /** Runs on each new process before any other call. */
  open?(rpc: RpcPeer<Remote>): Promise<unknown>;
}

interface Running<Remote extends Operations> {
  child: ChildProcess;
  rpc: RpcPeer<Remote>;
  opened?: Promise<unknown>;
}

/** A worker that starts at its first use, ends when it is idle, and is killed if it does not answer. */
export class LazyWorker<Remote extends Operations> {
  readonly #spec: WorkerSpec<Remote>;
  readonly #limits: Limits;
  #running?: Running<Remote>;
  #pendingCalls = 0;
  #idleTimer?: NodeJS.Timeout;
  #closed = false;

  constructor(spec: WorkerSpec<Remote>, limits: Limits) {
    this.#spec = spec;
    this.#limits = limits;
  }

  async use<Result>(work: (rpc: RpcPeer<Remote>) => Promise<Result>): Promise<Result> {
    if (this.#closed) throw new ArmatureError("wrong_state", "The host is shutting down.");
    clearTimeout(this.#idleTimer);
    this.#running ??= this.#start();
    const { child, rpc, opened } = this.#running;
    const timeout = setTimeout(() => child.kill("SIGKILL"), 1000 * this.#limits.workerSilenceSeconds);
    this.#pendingCalls++;
    try {
      await opened;
      return await work(rpc);
    } finally {
      clearTimeout(timeout);
      if (--this.#pendingCalls === 0)
        this.#idleTimer = setTimeout(() => this.#kill(), 1000 * this.#limits.idleSeconds).unref();
    }
  }

  close(): void {
    this.#closed = true;
    this.#kill();
  }

  #kill(): void {
    if (this.#running && this.#spec.hasChildren) killGroup(this.#running.child);
    this.#running?.child.kill("SIGKILL");
    this.#running = undefined;
  }

  #start(): Running<Remote> {
    const { entry, exitMessage, local = {}, open, niceness, hasChildren } = this.#spec;
    const child = forkWorker(entry, [SMALL_YOUNG_HEAP_FLAG], niceness, hasChildren);
    if (hasChildren) child.once("exit", () => killGroup(child));
    const rpc = new RpcPeer<Remote>(child, local, console.error);
    const forget = (): void => {
      if (this.#running?.child === child) this.#kill();
    };
    const onEnd = (): void => {
      forget();
      rpc.disconnect(new ArmatureError("internal", exitMessage));
    };
    child.once("exit", onEnd).on("error", onEnd);
    const opened = open?.(rpc);
    opened?.catch(forget);
    return { child, rpc, opened };
  }
}
