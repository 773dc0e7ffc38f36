import type { Gate } from "../../platform/access/gate.ts";
import { monotonic } from "../../platform/clock.ts";
import { messageOf } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Trading } from "./trading.ts";
import { type UngrantedOrder, ungrantedOrders } from "./ungranted-orders.ts";

const CHECK_INTERVAL_MS = 500;
/** After a cancellation has failed, the wait doubles from the first of these to the second. */
const RETRY_MS = [2000, 60_000];

/** Loads the trading code on first use, and cancels orders whose grants have ended. */
export class Markets {
  readonly #store: Store;
  readonly #gate: Gate;
  readonly #open: () => Promise<Trading>;
  readonly #stopWatching: () => void;
  /** By order id: when to try again. It is Infinity while a try is in progress. */
  readonly #retries = new Map<string, { at: number; failures: number }>();
  #trading?: Promise<Trading>;

  constructor(store: Store, gate: Gate, limits: Limits) {
    this.#store = store;
    this.#gate = gate;
    this.#stopWatching = gate.grantWatcher.watch(CHECK_INTERVAL_MS, () => this.#check());
    this.#open = async () => new (await import("./trading.ts")).Trading(store, gate, limits);
  }

  trading(): Promise<Trading> {
    this.#trading ??= this.#open();
    return this.#trading;
  }

  /** Tries each order whose grants have ended, unless it is being tried or is not yet due again. */
  async cancelUngranted(): Promise<void> {
    const { cached, grantsOf } = this.#gate.grantWatcher.snapshot();
    const ungranted = cached("ungranted orders", () => ungrantedOrders(this.#store, grantsOf));
    const left = new Set(ungranted.map(({ orderId }) => orderId));
    for (const orderId of this.#retries.keys()) if (!left.has(orderId)) this.#retries.delete(orderId);
    const due = ungranted.filter(({ orderId }) => (this.#retries.get(orderId)?.at ?? 0) <= monotonic());
    await Promise.all(due.map((order) => this.#cancel(order)));
  }

  async close(): Promise<void> {
    this.#stopWatching();
    await (await this.#trading)?.close();
  }

  #check(): void {
    this.cancelUngranted().catch(console.error);
  }

  async #cancel({ trader, orderId }: UngrantedOrder): Promise<void> {
    const { failures = 0 } = this.#retries.get(orderId) ?? {};
    const event = {
      type: "send",
      principal: trader.caller.name,
      on: `market:${trader.venue.name}`,
      send: orderId,
    } as const;
    this.#retries.set(orderId, { at: Infinity, failures });
    try {
      const { status } = await (await this.trading()).withdraw(trader, orderId);
      this.#gate.note({ ...event, cause: "Its grant ended.", status });
    } catch (error) {
      if (!failures) this.#gate.note({ ...event, cause: "Its grant ended.", problem: messageOf(error) });
      const wait = Math.min(RETRY_MS[0] * 2 ** failures, RETRY_MS[1]);
      this.#retries.set(orderId, { at: monotonic() + wait, failures: failures + 1 });
    }
  }
}
