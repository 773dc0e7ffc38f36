import { ArmatureError } from "../../platform/errors.ts";
import { LazyWorker } from "../../platform/lazy-worker.ts";
import type { Limits } from "../../platform/limits.ts";
import type { Store } from "../../platform/store/store.ts";
import type { ExchangeOperations, HostOperations } from "./exchange/main.ts";
import type { Pause } from "./exchange/session.ts";

/** Talks to the ccxt process. ccxt is too slow to load on the thread that answers stops. */
export class ExchangeClient {
  /** By order id: the final check before an order is sent. It throws to hold the order back. */
  readonly permits = new Map<string, (signedAt: number) => Promise<void>>();
  readonly #worker: LazyWorker<ExchangeOperations>;

  constructor(store: Store, limits: Limits) {
    const offered: HostOperations = {
      permit: async ({ orderId, signedAt }) => {
        const permit = this.permits.get(orderId);
        if (!permit) throw new ArmatureError("wrong_state", "The order was abandoned before it was sent.");
        await permit(signedAt);
      },
      // Binance bans an address that asks again too soon, so a pause outlasts the process and the host.
      notePause: async ({ server, until }) => {
        await store.write(() => store.run("INSERT OR REPLACE INTO marketPauses VALUES (?, ?)", server, until));
      },
    };
    this.#worker = new LazyWorker<ExchangeOperations>(
      {
        entry: "services/markets/exchange/main.js",
        exitMessage: "The process that talks to exchanges ended before it answered.",
        local: offered,
        open: (rpc) => rpc.call("keepPauses", store.all<Pause>("SELECT server, until FROM marketPauses")),
      },
      limits,
    );
  }

  ask<Name extends keyof ExchangeOperations>(
    operation: Name,
    request: Parameters<ExchangeOperations[Name]>[0],
  ): Promise<Awaited<ReturnType<ExchangeOperations[Name]>>> {
    return this.#worker.use((rpc) => rpc.call(operation, request));
  }

  close(): void {
    this.#worker.close();
  }
}
