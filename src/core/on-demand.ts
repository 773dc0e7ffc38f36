import type { ChildProcess } from "node:child_process";
import { forkWorker, SMALL_NURSERY } from "./child.ts";
import { ArmatureError } from "./errors.ts";
import type { Limits } from "./limits.ts";
import { Link, type Operations } from "./link.ts";

interface Program<Remote extends Operations> {
  entry: string;
  /** What a call is told if the process ends under it. */
  lost: string;
  offered?: Operations;
  /** Comes before all other calls to each new process. */
  open?(link: Link<Remote>): Promise<unknown>;
}

interface Running<Remote extends Operations> {
  child: ChildProcess;
  link: Link<Remote>;
  opened?: Promise<unknown>;
}

/** A worker that starts at its first use, ends when it is idle, and is killed if it does not answer. */
export class OnDemand<Remote extends Operations> {
  readonly #program: Program<Remote>;
  readonly #limits: Limits;
  #running?: Running<Remote>;
  #unanswered = 0;
  #idle?: NodeJS.Timeout;
  #closed = false;

  constructor(program: Program<Remote>, limits: Limits) {
    this.#program = program;
    this.#limits = limits;
  }

  async use<Result>(work: (link: Link<Remote>) => Promise<Result>): Promise<Result> {
    if (this.#closed) throw new ArmatureError("wrong_state", "The host is shutting down.");
    clearTimeout(this.#idle);
    this.#running ??= this.#start();
    const { child, link, opened } = this.#running;
    const silence = setTimeout(() => child.kill("SIGKILL"), 1000 * this.#limits.workerSilenceSeconds);
    this.#unanswered++;
    try {
      await opened;
      return await work(link);
    } finally {
      clearTimeout(silence);
      if (--this.#unanswered === 0)
        this.#idle = setTimeout(() => this.#retire(), 1000 * this.#limits.idleSeconds).unref();
    }
  }

  close(): void {
    this.#closed = true;
    this.#retire();
  }

  #retire(): void {
    this.#running?.child.kill("SIGKILL");
    this.#running = undefined;
  }

  #start(): Running<Remote> {
    const { entry, lost, offered = {}, open } = this.#program;
    const child = forkWorker(entry, [SMALL_NURSERY]);
    const link = new Link<Remote>(child, offered, console.error);
    const forget = (): void => {
      if (this.#running?.child === child) this.#retire();
    };
    const onEnd = (): void => {
      forget();
      link.break(new ArmatureError("internal", lost));
    };
    child.once("exit", onEnd).on("error", onEnd);
    const opened = open?.(link);
    opened?.catch(forget);
    return { child, link, opened };
  }
}
