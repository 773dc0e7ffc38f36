import type { Grant } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import type { SendIntent } from "../../platform/access/sends.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Balances, Book, Order } from "./schemas.ts";
import type { Venue } from "./venues.ts";

const PENDING = "status IN ('open', 'unknown')";

/** One principal on one venue. */
export interface Trader {
  caller: Principal;
  venue: Venue;
}

/** An order that is priced and not yet on record. */
export interface OrderDraft {
  intent: SendIntent;
  /** Call only inside Sends.claim. It may throw to refuse the order. */
  record(id: string, grants: Grant[]): Order;
}

/** What paper and live venues each do in their own way. */
export interface Broker {
  book(venue: Venue, symbol: string): Promise<Book>;
  /** Gives the order's id. */
  place(trader: Trader, symbol: string, draftFor: (book: Book) => OrderDraft, signal: AbortSignal): Promise<string>;
  /** Brings these orders up to date. */
  refresh(trader: Trader, orders: Order[]): Promise<void>;
  cancel(trader: Trader, order: Order): Promise<void>;
  balances(trader: Trader): Promise<Balances>;
}

/** The orders that went through this host. No other order of an account is ever shown or cancelled. */
export class Orders {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  get(id: string): Order {
    return this.#select("id = ?", id)[0];
  }

  find({ caller, venue }: Trader, id: string): Order | undefined {
    return this.#select("id = ? AND account = ? AND principal = ?", id, venue.id, caller.id)[0];
  }

  /** The oldest first. */
  pending({ caller, venue }: Trader): Order[] {
    return this.#select(`account = ? AND principal = ? AND ${PENDING} ORDER BY rowid`, venue.id, caller.id);
  }

  /** The newest first. */
  latest({ caller, venue }: Trader, count: number): Order[] {
    return this.#select("account = ? AND principal = ? ORDER BY rowid DESC LIMIT ?", venue.id, caller.id, count);
  }

  pendingOn(venue: Venue): Order[] {
    return this.#select(`account = ? AND ${PENDING}`, venue.id);
  }

  /** When it was signed, on the exchange's clock. Null if it has not been sent. */
  signedAt(id: string): number | null {
    return this.#store.get<{ at: number }>("SELECT signedAt AS at FROM marketOrders WHERE id = ?", id)?.at ?? null;
  }

  /** This and those below are only for use inside Store.write. */
  insert({ caller, venue }: Trader, order: Order, grants: Grant[]): void {
    const row = [order.orderId, venue.id, caller.id, order.status, JSON.stringify(order)];
    this.#store.run("INSERT INTO marketOrders VALUES (?, ?, ?, ?, ?, NULL)", ...row);
    for (const { id } of grants) this.#store.run("INSERT INTO orderGrants VALUES (?, ?)", order.orderId, id);
  }

  update(order: Order): void {
    const sql = "UPDATE marketOrders SET status = ?, record = ? WHERE id = ?";
    this.#store.run(sql, order.status, JSON.stringify(order), order.orderId);
  }

  markLeaving(id: string, signedAt: number): void {
    this.#store.run("UPDATE marketOrders SET signedAt = ? WHERE id = ?", signedAt, id);
  }

  #select(where: string, ...parameters: (string | number)[]): Order[] {
    return this.#store
      .all<{ record: string }>(`SELECT record FROM marketOrders WHERE ${where}`, ...parameters)
      .map(({ record }) => JSON.parse(record));
  }
}
