import type { ChildProcess } from "node:child_process";
import { forkWorker } from "../core/child.ts";
import { ArmatureError } from "../core/errors.ts";
import type { Limits } from "../core/limits.ts";
import { Link } from "../core/link.ts";
import type { ExchangeOperations, HostOperations } from "./exchange/main.ts";

interface Running {
  child: ChildProcess;
  link: Link<ExchangeOperations>;
}

/** The host's side of ccxt, which is too slow to load on the thread that answers stops. Its process ends when idle. */
export class Exchanges {
  /** By order id, for each that is being placed: the last word before it leaves. It throws to hold the order. */
  readonly permits = new Map<string, (signedAt: number) => Promise<void>>();
  readonly #limits: Limits;
  #running?: Running;
  #unanswered = 0;
  #idle?: NodeJS.Timeout;
  /** The process knows of an exchange's Retry-After, so it stays for that long. */
  #neededUntil = 0;
  #closed = false;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  async ask<Name extends keyof ExchangeOperations>(
    operation: Name,
    request: Parameters<ExchangeOperations[Name]>[0],
  ): Promise<Awaited<ReturnType<ExchangeOperations[Name]>>> {
    if (this.#closed) throw new ArmatureError("wrong_state", "The host is shutting down.");
    clearTimeout(this.#idle);
    this.#running ??= this.#start();
    const { child, link } = this.#running;
    const silence = setTimeout(() => child.kill("SIGKILL"), 1000 * this.#limits.workerSilenceSeconds);
    this.#unanswered++;
    try {
      return await link.call(operation, request);
    } finally {
      clearTimeout(silence);
      const stay = Math.max(1000 * this.#limits.idleSeconds, this.#neededUntil - Date.now());
      if (--this.#unanswered === 0) this.#idle = setTimeout(() => this.#retire(), Math.min(stay, 2 ** 31 - 1)).unref();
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

  #start(): Running {
    const child = forkWorker("markets/exchange/main.js");
    const offered: HostOperations = {
      permit: async ({ orderId, signedAt }) => {
        const permit = this.permits.get(orderId);
        if (!permit) throw new ArmatureError("wrong_state", "The order was given up.");
        await permit(signedAt);
      },
      stayUntil: (time) => {
        this.#neededUntil = Math.max(this.#neededUntil, time);
      },
    };
    const link = new Link<ExchangeOperations>(child, offered, console.error);
    const onEnd = (): void => {
      if (this.#running?.child === child) this.#retire();
      link.break(new ArmatureError("internal", "The process that talks to exchanges ended before it answered."));
    };
    child.once("exit", onEnd).on("error", onEnd);
    return { child, link };
  }
}
