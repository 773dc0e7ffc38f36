// The only process that loads ccxt. These are all of its operations, and none of them withdraws funds.
import ccxt, { type Order as CcxtOrder, type Exchange, type Fee, type Num } from "ccxt";
import { exitWithParent } from "../../../platform/child-process.ts";
import { ArmatureError, unknownName } from "../../../platform/errors.ts";
import { RpcPeer } from "../../../platform/rpc.ts";
import { bestFirst, exact, plain } from "../decimal.ts";
import type { Balances, Book, Level, Order, Progress } from "../schemas.ts";
import type { Venue } from "../venues.ts";
import { type Pause, pausedUntil, RECEIVE_WINDOW_MS, Session } from "./session.ts";

const MAX_BOOK_LEVELS = 100;
/** How long an accepted order may take to show up in look-ups. */
const LOOKUP_LAG_MS = 10_000;

const STATUS: Record<string, Order["status"]> = {
  closed: "filled",
  canceled: "cancelled",
  expired: "expired",
  rejected: "expired",
  open: "open",
  canceling: "open",
};

export type HostOperations = {
  permit(request: { orderId: string; signedAt: number }): Promise<void>;
  notePause(pause: Pause): Promise<void>;
};

const sessions = new Map<string, Session>();
const booksAskedFor = new Map<string, Promise<Book>>();

const notePause = (pause: Pause): void => void host.call("notePause", pause).catch(console.error);

function operation<Request, Answer>(work: (session: Session, request: Request & { venue: Venue }) => Promise<Answer>) {
  return async (request: Request & { venue: Venue; secrets?: Record<string, string> }): Promise<Answer> => {
    const { venue, secrets = {} } = request;
    const session = sessions.get(venue.id) ?? new Session(venue, secrets, notePause);
    sessions.set(venue.id, session);
    try {
      // ccxt caches a failed load for ever, unless told to reload.
      await session.exchange.loadMarkets(!session.exchange.markets);
      return await work(session, request);
    } catch (error) {
      throw session.refusalFor(error);
    }
  };
}

function spotSymbols(exchange: Exchange): string[] {
  if (exchange.precisionMode !== ccxt.TICK_SIZE || !exchange.has.fetchOrderBook)
    throw new ArmatureError(
      "invalid_argument",
      `${exchange.id} has no order book with fixed price and amount steps. Choose another.`,
    );
  return Object.values(exchange.markets ?? {}).flatMap((one) => (one?.spot && one.active !== false ? one.symbol : []));
}

async function readBook(exchange: Exchange, symbol: string): Promise<Book> {
  const symbols = spotSymbols(exchange);
  if (!symbols.includes(symbol)) throw unknownName("spot symbol", symbol, symbols);
  const { amount = 1e-8, price = 1e-8 } = exchange.market(symbol).precision;
  const book = await exchange.fetchOrderBook(symbol);
  const [bids, asks] = (["bids", "asks"] as const).map((side): Level[] => {
    const levels = book[side].map(([price = 0, size = 0]) => ({ price: plain(price), size: plain(size) }));
    return bestFirst(levels, side).slice(0, MAX_BOOK_LEVELS);
  });
  return { symbol, amountStep: plain(amount), priceStep: plain(price), bids, asks };
}

/** Null if these are not all of the order's trades. */
function feesOf(trades: { amount: Num; fee: Fee }[], filled: string): Order["fees"] {
  if (!trades.reduce((sum, { amount }) => sum.plus(amount ?? 0), exact(0)).eq(filled)) return null;
  const fees: Record<string, string> = {};
  for (const { fee } of trades)
    if (fee?.currency) fees[fee.currency] = plain(exact(fee.cost ?? 0).plus(fees[fee.currency] ?? 0));
  return fees;
}

async function progressOf(exchange: Exchange, symbol: string, order: CcxtOrder): Promise<Progress> {
  const { id, trades } = order;
  const status = STATUS[order.status ?? ""];
  if (!id || !status) throw new Error("its answer was not an order");
  const filled = plain(order.filled ?? 0);
  // Only the response to a new order includes its trades. If they cannot be fetched, report the order without fees.
  const fees =
    feesOf(trades, filled) ??
    feesOf(await exchange.fetchOrderTrades(id, symbol, undefined, 1000).catch(() => []), filled);
  return { status, filled, cost: plain(order.cost ?? 0), fees, venueOrderId: id };
}

async function lookUp(exchange: Exchange, { orderId, venueOrderId, symbol }: Order): Promise<Progress> {
  const found = await (venueOrderId
    ? exchange.fetchOrder(venueOrderId, symbol)
    : exchange.fetchOrderWithClientOrderId(orderId, symbol));
  return progressOf(exchange, symbol, found);
}

const operations = {
  keepPauses(pauses: Pause[]): void {
    for (const { server, until } of pauses) pausedUntil.set(server, until);
  },

  symbols: operation(async ({ exchange }, _: object) => spotSymbols(exchange)),

  /** Concurrent calls share one request. */
  book: operation(({ exchange }, { venue, symbol }: { venue: Venue; symbol: string }) => {
    const key = `${venue.id} ${symbol}`;
    const book = booksAskedFor.get(key) ?? readBook(exchange, symbol).finally(() => booksAskedFor.delete(key));
    booksAskedFor.set(key, book);
    return book;
  }),

  balances: operation(async ({ exchange }, _: object): Promise<Balances> => {
    const all = await exchange.fetchBalance();
    return Object.fromEntries(
      Object.keys(all.total ?? {}).flatMap((currency) => {
        const [free, reserved] = [all[currency].free ?? 0, all[currency].used ?? 0].map(plain);
        const total = plain(exact(free).plus(reserved));
        return total === "0" ? [] : [[currency, { free, reserved, total }]];
      }),
    );
  }),

  /** It throws when it cannot tell what became of the order. */
  place: operation(async (session, { order }: { order: Order }): Promise<Progress | { rejected: string }> => {
    const { exchange, permits } = session;
    const { orderId, symbol, side, type, amount, price } = order;
    const terms = { clientOrderId: orderId, timeInForce: type === "market" ? "IOC" : "GTC" };
    permits.set(orderId, (signedAt) => host.call("permit", { orderId, signedAt }));
    try {
      const placed = await exchange.createOrder(symbol, "limit", side, amount as never, price as never, terms);
      return await progressOf(exchange, symbol, placed);
    } catch (error) {
      if (session.isRejection(error)) return { rejected: session.refusalFor(error).message };
      throw error;
    } finally {
      permits.delete(orderId);
    }
  }),

  lookUp: operation(({ exchange }, { order }: { order: Order }) => lookUp(exchange, order)),

  /** For an order whose outcome is unknown. Only the exchange's clock can show that it can no longer be accepted. */
  settle: operation(async ({ exchange }, { order, signedAt }: { order: Order; signedAt: number }) => {
    await exchange.loadTimeDifference();
    const tooLate = exchange.nonce() > signedAt + RECEIVE_WINDOW_MS + LOOKUP_LAG_MS;
    return lookUp(exchange, order).catch((error) => {
      if (error instanceof ccxt.OrderNotFound) return tooLate ? ("absent" as const) : ("not yet" as const);
      throw error;
    });
  }),

  cancel: operation(async ({ exchange }, { order }: { order: Order }) => {
    try {
      return await progressOf(
        exchange,
        order.symbol,
        await exchange.cancelOrder(`${order.venueOrderId}`, order.symbol),
      );
    } catch (error) {
      if (!(error instanceof ccxt.OrderNotFound)) throw error;
      // It has ended meanwhile.
      return lookUp(exchange, order);
    }
  }),
};

export type ExchangeOperations = typeof operations;

exitWithParent();
const host: RpcPeer<HostOperations> = new RpcPeer(process, operations, console.error);
