import type { Decimal } from "decimal.js";
import { ArmatureError } from "../../../platform/errors.ts";
import { exact, plain } from "../decimal.ts";
import { type Balances, type Book, currenciesOf, type Level, type Order } from "../schemas.ts";

/** A share of each fill's cost, paid in the quote currency. */
const FEE_RATE = "0.001";

export interface Holdings {
  totals: Record<string, string>;
  /** By symbol, and then by level: how much these orders have already taken from it. */
  taken: Record<string, Record<string, string>>;
}

/** A level whose price or size has changed is a new one. */
const keyOf = (side: Order["side"], { price, size }: Level): string => `${side} ${size}@${price}`;

/** The funds that the unfilled part of an order reserves. */
function reserveOf({ symbol, side, amount, filled, price }: Order): [currency: string, amount: Decimal] {
  const { base, quote } = currenciesOf(symbol);
  const left = exact(amount).minus(filled);
  return side === "sell" ? [base, left] : [quote, left.times(price).times(exact(FEE_RATE).plus(1))];
}

/** One principal's paper account, with no I/O. It changes the holdings and the orders that it is given. */
export class Ledger {
  readonly #holdings: Holdings;
  readonly #orders: Order[];

  /** `orders` are the open ones, the oldest first. */
  constructor(holdings: Holdings, orders: Order[]) {
    this.#holdings = holdings;
    this.#orders = [...orders];
  }

  balances(): Balances {
    const reserves = this.#open().map(reserveOf);
    return Object.fromEntries(
      Object.entries(this.#holdings.totals).map(([currency, total]) => {
        const reserved = reserves.reduce((sum, [one, part]) => (one === currency ? sum.plus(part) : sum), exact(0));
        return [currency, { free: plain(exact(total).minus(reserved)), reserved: plain(reserved), total }];
      }),
    );
  }

  /** Fills the resting orders that the book has reached: the best price first, and each at its own limit. */
  observe(book: Book): void {
    const { taken } = this.#holdings;
    const keys = new Set([...book.asks.map((ask) => keyOf("buy", ask)), ...book.bids.map((bid) => keyOf("sell", bid))]);
    taken[book.symbol] = Object.fromEntries(Object.entries(taken[book.symbol] ?? {}).filter(([key]) => keys.has(key)));
    const rank = ({ side, price }: Order): Decimal => exact(price).times(side === "buy" ? -1 : 1);
    const resting = this.#open().filter(({ symbol }) => symbol === book.symbol);
    for (const order of resting.sort((one, other) => rank(one).cmp(rank(other)))) this.#match(order, book, order.price);
  }

  /** Only after `observe` of the same book. */
  place(order: Order, book: Book): void {
    const [currency, needed] = reserveOf(order);
    const free = this.balances()[currency]?.free ?? "0";
    if (needed.gt(free))
      throw new ArmatureError(
        "wrong_state",
        `The order needs ${plain(needed)} ${currency}, and the paper account has ${free} free. Nothing was placed. Order less, or cancel an open order.`,
      );
    order.status = "open";
    this.#orders.push(order);
    this.#match(order, book);
    if (order.type === "market" && order.status === "open") order.status = "expired";
  }

  #open(): Order[] {
    return this.#orders.filter(({ status }) => status === "open");
  }

  #match(order: Order, book: Book, restingPrice?: string): void {
    const taken = this.#holdings.taken[book.symbol];
    const buying = order.side === "buy";
    for (const level of buying ? book.asks : book.bids) {
      if (order.status !== "open" || exact(level.price).cmp(order.price) === (buying ? 1 : -1)) return;
      const key = keyOf(order.side, level);
      const offered = exact(level.size ?? Infinity).minus(taken[key] ?? 0);
      const amount = exact(order.amount).minus(order.filled).clamp(0, offered);
      if (amount.isZero()) continue;
      taken[key] = plain(amount.plus(taken[key] ?? 0));
      this.#fill(order, amount, restingPrice ?? level.price);
    }
  }

  #fill(order: Order, amount: Decimal, price: string): void {
    const { base, quote } = currenciesOf(order.symbol);
    const { totals } = this.#holdings;
    const cost = amount.times(price);
    const fee = cost.times(FEE_RATE);
    const [gained, earned] = order.side === "buy" ? [amount, cost.neg()] : [amount.neg(), cost];
    totals[base] = plain(gained.plus(totals[base] ?? 0));
    totals[quote] = plain(earned.minus(fee).plus(totals[quote] ?? 0));
    order.filled = plain(amount.plus(order.filled));
    order.cost = plain(cost.plus(order.cost));
    order.fees = { [quote]: plain(fee.plus(order.fees?.[quote] ?? 0)) };
    if (order.filled === order.amount) order.status = "filled";
  }
}
