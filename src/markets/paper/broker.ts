import type { Sends } from "../../access/sends.ts";
import { unknownName } from "../../core/errors.ts";
import type { TurnsByKey } from "../../core/turns.ts";
import type { Store } from "../../store/store.ts";
import type { Exchanges } from "../exchanges.ts";
import type { Broker, Draft, Orders, Seat } from "../orders.ts";
import type { Balances, Book, Order } from "../shapes.ts";
import type { Venue } from "../venues.ts";
import { type Holdings, Ledger } from "./ledger.ts";
import { readPrices } from "./prices.ts";

interface Parts {
  store: Store;
  sends: Sends;
  orders: Orders;
  exchanges: Exchanges;
  turns: TurnsByKey;
}

/** Orders that fill only in the store. Prices are read when a principal calls, and not in between. */
export class PaperBroker implements Broker {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async book(venue: Venue, symbol: string): Promise<Book> {
    if (venue.exchange) return this.#parts.exchanges.ask("book", { venue, symbol });
    const books = await readPrices(venue.priceFile);
    const book = books.get(symbol);
    if (book) return book;
    throw unknownName("symbol", symbol, books.keys());
  }

  place(seat: Seat, symbol: string, draftFor: (book: Book) => Draft): Promise<string> {
    const { sends, orders } = this.#parts;
    return this.#inTurn(seat, async () => {
      const book = await this.book(seat.venue, symbol);
      await this.#observe(seat, [book]);
      const { intent, record } = draftFor(book);
      const { id, fresh } = await sends.claim(intent, (id, grants) =>
        this.#change(seat, (ledger) => {
          const order = record(id, grants);
          ledger.place(order, book);
          orders.update(order);
        }),
      );
      if (fresh) await sends.settle(id, "sent");
      return id;
    });
  }

  refresh(seat: Seat, orders: Order[]): Promise<void> {
    const symbols = new Set(orders.flatMap(({ status, symbol }) => (status === "open" ? symbol : [])));
    return this.#inTurn(seat, async () => {
      const books = await this.#booksOf(seat.venue, [...symbols]);
      if (books.length) await this.#observe(seat, books);
      // One symbol that has gone must not hold up the others, so it is told of last.
      for (const symbol of symbols)
        if (!books.some((book) => book.symbol === symbol)) await this.book(seat.venue, symbol);
    });
  }

  async cancel(_: Seat, order: Order): Promise<void> {
    const { store, orders } = this.#parts;
    await store.write(() => {
      const now = orders.get(order.orderId);
      if (now.status === "open") orders.update({ ...now, status: "cancelled" });
    });
  }

  async balances(seat: Seat): Promise<Balances> {
    return new Ledger(this.#holdingsOf(seat), this.#parts.orders.pending(seat)).balances();
  }

  async #booksOf(venue: Venue, symbols: string[]): Promise<Book[]> {
    if (!symbols.length) return [];
    if (!venue.exchange) {
      const books = await readPrices(venue.priceFile);
      return symbols.flatMap((symbol) => books.get(symbol) ?? []);
    }
    const reads = await Promise.allSettled(symbols.map((symbol) => this.book(venue, symbol)));
    return reads.flatMap((read) => (read.status === "fulfilled" ? read.value : []));
  }

  /** An older book that came after a newer one would bring back what was taken from it. */
  #inTurn<Result>({ caller, venue }: Seat, work: () => Promise<Result>): Promise<Result> {
    return this.#parts.turns.take(`${venue.id} ${caller.id}`, work);
  }

  #observe(seat: Seat, books: Book[]): Promise<void> {
    return this.#parts.store.write(() =>
      this.#change(seat, (ledger) => {
        for (const book of books) ledger.observe(book);
      }),
    );
  }

  #holdingsOf({ caller, venue }: Seat): Holdings {
    const sql = "SELECT record FROM paperHoldings WHERE account = ? AND principal = ?";
    const row = this.#parts.store.get<{ record: string }>(sql, venue.id, caller.id);
    return row ? JSON.parse(row.record) : { totals: { ...venue.balances }, taken: {} };
  }

  /** Only inside Store.write. */
  #change(seat: Seat, change: (ledger: Ledger) => void): void {
    const { store, orders } = this.#parts;
    const [holdings, open] = [this.#holdingsOf(seat), orders.pending(seat)];
    const filledBefore = open.map(({ filled }) => filled);
    change(new Ledger(holdings, open));
    for (const [at, order] of open.entries()) if (order.filled !== filledBefore[at]) orders.update(order);
    store.run("REPLACE INTO paperHoldings VALUES (?, ?, ?)", seat.venue.id, seat.caller.id, JSON.stringify(holdings));
  }
}
