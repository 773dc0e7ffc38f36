import { cancelled } from "./rpc.ts";

interface Waiter {
  cost: number;
  start(): void;
}

interface Usage {
  held: number;
  waiting: Set<Waiter>;
}

export interface SlotRequest {
  principal: string;
  signal?: AbortSignal;
  /** How many slots it takes. Default 1. A request for more slots than exist runs alone. */
  cost?: number;
}

/**
 * A semaphore shared between principals. A lone principal may take all `size` slots, and a freed slot goes to the one
 * that holds the fewest. Work cannot be interrupted, so up to `spare` extra slots are lent to principals whose share is
 * in use by another.
 */
export class FairSemaphore {
  readonly #size: number;
  readonly #spare: number;
  /** By principal that holds or waits for a slot, least recently served first. */
  readonly #usage = new Map<string, Usage>();
  #used = 0;

  constructor(size: number, spare = 0) {
    this.#size = size;
    this.#spare = spare;
  }

  async use<Result>(request: SlotRequest, work: () => Promise<Result>): Promise<Result> {
    const { principal, signal, cost = 1 } = request;
    if (signal?.aborted) throw cancelled();
    const usage = this.#usage.get(principal) ?? { held: 0, waiting: new Set() };
    this.#usage.set(principal, usage);
    await new Promise<void>((resolve, reject) => {
      const leave = (): void => {
        usage.waiting.delete(waiter);
        this.#requeue(principal, usage);
        reject(cancelled());
      };
      const start = (): void => {
        signal?.removeEventListener("abort", leave);
        usage.waiting.delete(waiter);
        resolve();
        usage.held += cost;
        this.#used += cost;
      };
      const waiter = { cost, start };
      usage.waiting.add(waiter);
      signal?.addEventListener("abort", leave);
      this.#admit();
    });
    try {
      return await work();
    } finally {
      usage.held -= cost;
      this.#used -= cost;
      this.#requeue(principal, usage);
    }
  }

  #requeue(principal: string, usage: Usage): void {
    this.#usage.delete(principal);
    if (usage.held || usage.waiting.size) this.#usage.set(principal, usage);
    this.#admit();
  }

  #admit(): void {
    for (;;) {
      const [next] = [...this.#usage.values()].filter(({ waiting }) => waiting.size).sort((a, b) => a.held - b.held);
      if (!next) return;
      const [waiter] = next.waiting;
      if (this.#used > 0 && this.#used + waiter.cost > this.#ceilingFor(next)) return;
      waiter.start();
    }
  }

  /** Half of the spare slots are kept for principals that hold none. */
  #ceilingFor({ held }: Usage): number {
    if (held === 0) return this.#size + this.#spare;
    return held + 1 <= this.#size / this.#usage.size ? this.#size + this.#spare / 2 : this.#size;
  }
}
