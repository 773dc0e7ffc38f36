import { secretsOf } from "../../platform/access/accounts.ts";
import type { Gate } from "../../platform/access/gate.ts";
import type { SendIntent, Sends } from "../../platform/access/sends.ts";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import type { KeyedMutex } from "../../platform/mutex.ts";
import type { Store } from "../../platform/store/store.ts";
import type { ExchangeClient } from "./exchange-client.ts";
import type { Broker, OrderDraft, Orders, Trader } from "./orders.ts";
import type { Balances, Book, Order, Progress } from "./schemas.ts";
import { type Venue, venueNamed } from "./venues.ts";

/** After this, the price that an order was valued at is too old for it to be sent. */
const MAX_PRICE_AGE_MS = 20_000;
const UNKNOWN = "It may have been placed. Do not order anew: repeat this requestId, or read the account, to settle it.";

interface Dependencies {
  store: Store;
  gate: Gate;
  sends: Sends;
  orders: Orders;
  exchanges: ExchangeClient;
  mutexes: KeyedMutex;
}

/** Places real orders. Each is sent at most once, and operations on one order never overlap. */
export class LiveBroker implements Broker {
  readonly #parts: Dependencies;
  /** Order ids, from their claim until the exchange answers or the request fails. */
  readonly #placing = new Set<string>();

  constructor(parts: Dependencies) {
    this.#parts = parts;
  }

  book(venue: Venue, symbol: string): Promise<Book> {
    return this.#parts.exchanges.ask("book", { ...this.#withSecrets(venue), symbol });
  }

  balances({ venue }: Trader): Promise<Balances> {
    return this.#parts.exchanges.ask("balances", this.#withSecrets(venue));
  }

  async place(
    trader: Trader,
    symbol: string,
    draftFor: (book: Book) => OrderDraft,
    signal: AbortSignal,
  ): Promise<string> {
    const { sends, orders, mutexes } = this.#parts;
    const unsettled = orders
      .pending(trader)
      .filter((one) => one.status === "unknown" && !mutexes.isLocked(one.orderId));
    // What stays unknown still counts against the day's limit.
    await this.refresh(trader, unsettled).catch(() => {});
    const { intent, record } = draftFor(await this.book(trader.venue, symbol));
    const deadline = performance.now() + MAX_PRICE_AGE_MS;
    const lastCheck = (): void => {
      if (signal.aborted) throw new ArmatureError("wrong_state", "The call was cancelled before the order left.");
      if (performance.now() > deadline)
        throw new ArmatureError("timeout", "The order waited too long to be sent, so its price is out of date.");
      this.#checkStillAllowed(trader, intent);
    };
    let claimed = "";
    try {
      const { id, fresh } = await sends.claim(intent, (id, grants) => {
        orders.update({ ...record(id, grants), note: UNKNOWN });
        claimed = id;
        this.#placing.add(id);
      });
      await mutexes.run(id, async () => fresh && this.#send(trader.venue, orders.get(id), lastCheck));
      return id;
    } finally {
      this.#placing.delete(claimed);
    }
  }

  async refresh({ venue }: Trader, orders: Order[]): Promise<void> {
    const { mutexes } = this.#parts;
    const reads = await Promise.allSettled(
      orders.map(({ orderId }) => mutexes.run(orderId, () => this.#refresh(venue, orderId))),
    );
    for (const read of reads) if (read.status === "rejected") throw read.reason;
  }

  cancel({ venue }: Trader, { orderId }: Order): Promise<void> {
    const { orders, exchanges, mutexes } = this.#parts;
    return mutexes.run(orderId, async () => {
      if (orders.get(orderId).status === "unknown") await this.#refresh(venue, orderId);
      const order = orders.get(orderId);
      if (order.status === "unknown")
        throw new ArmatureError("wrong_state", `${venue.name} does not show the order yet. Cancel it again in 15 s.`);
      if (order.status !== "open") return;
      const progress = await exchanges
        .ask("cancel", { ...this.#withSecrets(venue), order })
        .catch((error: ArmatureError) => {
          throw new ArmatureError(
            error.code,
            `${error.message} The order may still be open: cancel again.`,
            error.details,
          );
        });
      await this.#saveProgress(order, progress);
    });
  }

  #withSecrets(venue: Venue): { venue: Venue; secrets: Record<string, string> } {
    return { venue, secrets: secretsOf(this.#parts.store, venue) };
  }

  /** `used` already includes this order. */
  #checkStillAllowed({ caller, venue }: Trader, { need, unit, objection, dailyLimit }: SendIntent): void {
    const { gate, sends, store } = this.#parts;
    const used = sends.usedToday(caller, need.on, unit);
    const grants = gate.check(caller, need);
    const allowed = !objection(grants) && used.lte(dailyLimit(grants) ?? 0);
    if (!allowed || venueNamed(store, venue.name).id !== venue.id)
      throw new ArmatureError("forbidden", "The grant that allowed it ended before the order left.");
  }

  async #send(venue: Venue, order: Order, lastCheck: () => void): Promise<void> {
    const { store, orders, exchanges } = this.#parts;
    const { orderId } = order;
    exchanges.permits.set(orderId, (signedAt) =>
      store.write(() => {
        lastCheck();
        orders.markLeaving(orderId, signedAt);
      }),
    );
    const answer = await exchanges.ask("place", { ...this.#withSecrets(venue), order }).catch(messageOf);
    exchanges.permits.delete(orderId);
    if (typeof answer !== "string")
      return "rejected" in answer ? this.#fail(order, answer.rejected) : this.#saveProgress(order, answer);
    await store.drain();
    if (orders.signedAt(orderId) === null) return this.#fail(order, answer);
    await this.#parts.sends.settle(orderId, "unknown", () => orders.update({ ...order, note: `${answer} ${UNKNOWN}` }));
  }

  async #refresh(venue: Venue, orderId: string): Promise<void> {
    const { orders, exchanges } = this.#parts;
    const order = orders.get(orderId);
    const request = { ...this.#withSecrets(venue), order };
    if (order.status === "open" || !order.fees)
      return this.#saveProgress(order, await exchanges.ask("lookUp", request));
    if (order.status !== "unknown" || this.#placing.has(orderId)) return;
    const signedAt = orders.signedAt(orderId);
    if (signedAt === null) return this.#fail(order, "The host ended before the order left.");
    const found = await exchanges.ask("settle", { ...request, signedAt });
    if (found === "absent") await this.#fail(order, `It never reached ${venue.name}, and no longer can.`);
    else if (found !== "not yet") await this.#saveProgress(order, found);
  }

  async #saveProgress(order: Order, progress: Progress): Promise<void> {
    const { store, sends, orders } = this.#parts;
    const update = (): void => orders.update({ ...order, ...progress, note: undefined });
    if (order.status === "unknown") await sends.settle(order.orderId, "sent", update);
    // A look-up may lag behind an answer that is already on record.
    else if (order.status === "open" || progress.status !== "open") await store.write(update);
  }

  #fail(order: Order, note: string): Promise<void> {
    const { sends, orders } = this.#parts;
    return sends.settle(order.orderId, "failed", () => orders.update({ ...order, status: "failed", note }));
  }
}
