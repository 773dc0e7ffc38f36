import { Decimal } from "decimal.js";
import { combinedLimits, type Grant, type GrantLimits } from "../../platform/access/grants.ts";
import { ArmatureError, listed } from "../../platform/errors.ts";
import { exact, plain } from "./decimal.ts";
import { type Book, currenciesOf, type Order, type OrderRequest } from "./schemas.ts";
import { missingLimits, type Venue } from "./venues.ts";

const DEFAULT_SLIPPAGE_SHARE = 0.01;
/** Values are rounded up to this many decimals, so that a day's sum fits the 20 digits in which sends are counted. */
const VALUE_DECIMALS = 8;

/** An order in canonical form, so that a repeat with 0.5 for "0.50" is the same request. */
export type NormalisedRequest = Pick<Order, "symbol" | "side" | "type" | "amount"> & {
  price?: string;
  slippage?: number;
};
export type PricedOrder = Pick<Order, "symbol" | "side" | "type" | "amount" | "price" | "value">;

const invalid = (problem: string): ArmatureError =>
  new ArmatureError("invalid_argument", `${problem} Nothing was sent.`);

export function normaliseRequest({
  symbol,
  side,
  amount,
  price,
  slippage,
  ...request
}: OrderRequest): NormalisedRequest {
  const { type = price ? "limit" : "market" } = request;
  const common = { symbol, side, type, amount: plain(amount) };
  if (type === "market") {
    if (price) throw invalid("A market order has no price. Leave it out, or make the type limit.");
    return { ...common, slippage: slippage ?? DEFAULT_SLIPPAGE_SHARE };
  }
  if (!price) throw invalid("A limit order needs a price.");
  if (slippage !== undefined) throw invalid("Only a market order has slippage. Leave it out.");
  return { ...common, price: plain(price) };
}

function checkStep(what: string, value: string, step: string): void {
  if (exact(value).mod(step).isZero()) return;
  const near = [Decimal.ROUND_DOWN, Decimal.ROUND_UP].map((way) => plain(exact(value).toNearest(step, way)));
  throw invalid(`The ${what} ${value} is off the venue's step of ${step}. Give ${near.filter(Number).join(" or ")}.`);
}

function bestPrice({ symbol, bids, asks }: Book, side: Order["side"]): string {
  const [best] = side === "buy" ? asks : bids;
  if (best) return best.price;
  const problem = `Nobody offers to ${side === "buy" ? "sell" : "buy"} ${symbol}, so the order cannot be valued`;
  throw new ArmatureError("wrong_state", `${problem}. Nothing was sent. Try again later.`);
}

function worstPrice({ side, slippage = 0 }: NormalisedRequest, book: Book): string {
  const best = exact(bestPrice(book, side));
  const room = best.times(slippage);
  return plain(
    side === "buy"
      ? best.plus(room).toNearest(book.priceStep, Decimal.ROUND_DOWN)
      : best.minus(room).toNearest(book.priceStep, Decimal.ROUND_UP),
  );
}

/** Every order gets a limit price, a market order too, since only that bounds what it can cost. */
export function priceOrder(asked: NormalisedRequest, book: Book): PricedOrder {
  const { symbol, side, type, amount, price = worstPrice(asked, book) } = asked;
  checkStep("amount", amount, book.amountStep);
  checkStep("price", price, book.priceStep);
  // A sell fills at the market's price however low its limit is.
  const each = side === "sell" ? exact(price).clamp(bestPrice(book, side), Infinity) : exact(price);
  const value = plain(each.times(amount).toDecimalPlaces(VALUE_DECIMALS, Decimal.ROUND_UP));
  return { symbol, side, type, amount, price, value };
}

/**
 * Values compare only within one currency, so if any grant is for the symbol's currency, those for others are ignored.
 */
export function limitsFor(symbol: string, grants: Grant[]): GrantLimits {
  const { quote } = currenciesOf(symbol);
  const own = grants.filter(({ limits }) => (limits.currency?.toUpperCase() ?? quote) === quote);
  return combinedLimits(own.some(({ limits }) => limits.currency) ? own : grants);
}

function refusal(code: "forbidden" | "limit", problem: string): ArmatureError {
  return new ArmatureError(code, `${problem} Nothing was sent. Only the owner can allow more.`);
}

/** Why the limits allow no order at all for the symbol. */
export function symbolObjection(symbol: string, venue: Venue, limits: GrantLimits): ArmatureError | undefined {
  const { currency, symbols } = limits;
  const grant = `The grant on market:${venue.name}`;
  const gap = missingLimits(limits, venue);
  if (gap) return refusal("forbidden", gap);
  if (symbols && !symbols.some((one) => one.toUpperCase() === symbol))
    return refusal("forbidden", `${grant} allows only ${listed(symbols)}.`);
  if (currency && currency.toUpperCase() !== currenciesOf(symbol).quote)
    return refusal("forbidden", `${grant} allows only symbols that are priced in ${currency}.`);
  return undefined;
}

/** Why the limits do not allow the order, ignoring the daily limit. */
export function objectionTo(
  { symbol, value }: PricedOrder,
  venue: Venue,
  limits: GrantLimits,
): ArmatureError | undefined {
  const { currency, maxOrderValue } = limits;
  const objection = symbolObjection(symbol, venue, limits);
  if (objection || !maxOrderValue || exact(value).lte(maxOrderValue)) return objection;
  return refusal(
    "limit",
    `The grant on market:${venue.name} allows ${maxOrderValue} ${currency} an order, and this is ${value}.`,
  );
}
