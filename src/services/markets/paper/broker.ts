import type { Sends } from "../../../platform/access/sends.ts";
import { unknownName } from "../../../platform/errors.ts";
import type { KeyedMutex } from "../../../platform/mutex.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { ExchangeClient } from "../exchange-client.ts";
import type { Broker, OrderDraft, Orders, Trader } from "../orders.ts";
import type { Balances, Book, Order } from "../schemas.ts";
import type { Venue } from "../venues.ts";
import { type Holdings, Ledger } from "./ledger.ts";
import { readPrices } from "./prices.ts";

interface Dependencies {
  store: Store;
  sends: Sends;
  orders: Orders;
  exchanges: ExchangeClient;
  mutexes: KeyedMutex;
}

/** Orders that fill only in the store. Prices are read when a principal calls, and not in between. */
export class PaperBroker implements Broker {
  readonly #parts: Dependencies;

  constructor(parts: Dependencies) {
    this.#parts = parts;
  }

  async book(venue: Venue, symbol: string): Promise<Book> {
    if (venue.exchange) return this.#parts.exchanges.ask("book", { venue, symbol });
    const books = await readPrices(venue.priceFile);
    const book = books.get(symbol);
    if (book) return book;
    throw unknownName("symbol", symbol, books.keys());
  }

  place(trader: Trader, symbol: string, draftFor: (book: Book) => OrderDraft): Promise<string> {
    const { sends, orders } = this.#parts;
    return this.#exclusively(trader, async () => {
      const book = await this.book(trader.venue, symbol);
      await this.#observe(trader, [book]);
      const { intent, record } = draftFor(book);
      const { id, fresh } = await sends.claim(intent, (id, grants) =>
        this.#change(trader, (ledger) => {
          const order = record(id, grants);
          ledger.place(order, book);
          orders.update(order);
        }),
      );
      if (fresh) await sends.settle(id, "sent");
      return id;
    });
  }

  refresh(trader: Trader, orders: Order[]): Promise<void> {
    const symbols = new Set(orders.flatMap(({ status, symbol }) => (status === "open" ? symbol : [])));
    return this.#exclusively(trader, async () => {
      const books = await this.#booksOf(trader.venue, [...symbols]);
      if (books.length) await this.#observe(trader, books);
      // A symbol that no longer exists must not block the others, so its error is thrown last.
      for (const symbol of symbols)
        if (!books.some((book) => book.symbol === symbol)) await this.book(trader.venue, symbol);
    });
  }

  async cancel(_: Trader, order: Order): Promise<void> {
    const { store, orders } = this.#parts;
    await store.write(() => {
      const now = orders.get(order.orderId);
      if (now.status === "open") orders.update({ ...now, status: "cancelled" });
    });
  }

  async balances(trader: Trader): Promise<Balances> {
    return new Ledger(this.#holdingsOf(trader), this.#parts.orders.pending(trader)).balances();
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

  /** Applying an older book after a newer one would restore liquidity that was already taken. */
  #exclusively<Result>({ caller, venue }: Trader, work: () => Promise<Result>): Promise<Result> {
    return this.#parts.mutexes.run(`${venue.id} ${caller.id}`, work);
  }

  #observe(trader: Trader, books: Book[]): Promise<void> {
    return this.#parts.store.write(() =>
      this.#change(trader, (ledger) => {
        for (const book of books) ledger.observe(book);
      }),
    );
  }

  #holdingsOf({ caller, venue }: Trader): Holdings {
    const sql = "SELECT record FROM paperHoldings WHERE account = ? AND principal = ?";
    const row = this.#parts.store.get<{ record: string }>(sql, venue.id, caller.id);
    return row ? JSON.parse(row.record) : { totals: { ...venue.balances }, taken: {} };
  }

  /** Only inside Store.write. */
  #change(trader: Trader, change: (ledger: Ledger) => void): void {
    const { store, orders } = this.#parts;
    const [holdings, open] = [this.#holdingsOf(trader), orders.pending(trader)];
    const filledBefore = open.map(({ filled }) => filled);
    change(new Ledger(holdings, open));
    for (const [at, order] of open.entries()) if (order.filled !== filledBefore[at]) orders.update(order);
    store.run(
      "REPLACE INTO paperHoldings VALUES (?, ?, ?)",
      trader.venue.id,
      trader.caller.id,
      JSON.stringify(holdings),
    );
  }
}
