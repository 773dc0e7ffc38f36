import { cancelled } from "./link.ts";

interface Waiter {
  cost: number;
  start(): void;
}

interface Account {
  held: number;
  waiting: Set<Waiter>;
}

export interface SlotRequest {
  principal: string;
  signal?: AbortSignal;
  /** How many slots it takes. Default 1. What takes more than there are runs alone. */
  cost?: number;
}

/**
 * A semaphore that principals share. One alone may take all `size` slots. A freed slot goes to the principal that holds
 * least. Work cannot be interrupted, so up to `spare` more are lent to those who find their share taken by another.
 */
export class FairSlots {
  readonly #size: number;
  readonly #spare: number;
  /** Those that hold or wait. The one that was served longest ago comes first. */
  readonly #accounts = new Map<string, Account>();
  #used = 0;

  constructor(size: number, spare = 0) {
    this.#size = size;
    this.#spare = spare;
  }

  async use<Result>(request: SlotRequest, work: () => Promise<Result>): Promise<Result> {
    const { principal, signal, cost = 1 } = request;
    if (signal?.aborted) throw cancelled();
    const account = this.#accounts.get(principal) ?? { held: 0, waiting: new Set() };
    this.#accounts.set(principal, account);
    await new Promise<void>((resolve, reject) => {
      const leave = (): void => {
        account.waiting.delete(waiter);
        this.#requeue(principal, account);
        reject(cancelled());
      };
      const start = (): void => {
        signal?.removeEventListener("abort", leave);
        account.waiting.delete(waiter);
        resolve();
        account.held += cost;
        this.#used += cost;
      };
      const waiter = { cost, start };
      account.waiting.add(waiter);
      signal?.addEventListener("abort", leave);
      this.#admit();
    });
    try {
      return await work();
    } finally {
      account.held -= cost;
      this.#used -= cost;
      this.#requeue(principal, account);
    }
  }

  #requeue(principal: string, account: Account): void {
    this.#accounts.delete(principal);
    if (account.held || account.waiting.size) this.#accounts.set(principal, account);
    this.#admit();
  }

  #admit(): void {
    for (;;) {
      const [next] = [...this.#accounts.values()].filter(({ waiting }) => waiting.size).sort((a, b) => a.held - b.held);
      if (!next) return;
      const [waiter] = next.waiting;
      if (this.#used > 0 && this.#used + waiter.cost > this.#ceilingFor(next)) return;
      waiter.start();
    }
  }

  /** Half of the spare slots are kept for principals that hold none. */
  #ceilingFor({ held }: Account): number {
    if (held === 0) return this.#size + this.#spare;
    return held + 1 <= this.#size / this.#accounts.size ? this.#size + this.#spare / 2 : this.#size;
  }
}
