import { type Account, accountsOf } from "../../platform/access/accounts.ts";
import type { GrantLimits, Terms } from "../../platform/access/grants.ts";
import { ArmatureError, findNamed, quoted } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import { currenciesOf, SYMBOL } from "./schemas.ts";

/** A paper venue with neither a file nor an exchange has the built-in prices. */
export interface VenueSettings {
  paper: boolean;
  /** As ccxt names it. */
  exchange?: string;
  /** An origin that replaces all of the exchange's own. */
  url?: string;
  priceFile?: string;
  /** What each principal starts with, on paper. */
  balances?: Record<string, string>;
}

export type Venue = Account<VenueSettings>;

/**
 * Exchanges whose adapters can look an order up by client id, and which drop late requests. Without both, an unknown
 * outcome could not be settled.
 */
export const LIVE_EXCHANGES = ["binance", "binanceus"];

export const STARTING_BALANCE = "100000";
export const PAPER: Venue = { id: "paper", name: "paper", paper: true, balances: { USDT: STARTING_BALANCE } };

export function allVenues(store: Store): Venue[] {
  return [PAPER, ...accountsOf<VenueSettings>(store, "market")];
}

export function venueNamed(store: Store, name: string): Venue {
  return findNamed("market venue", name, allVenues(store));
}

export function aboutVenue({ paper, exchange, url, priceFile }: VenueSettings): string {
  const place = `${exchange}${url ? ` at ${url}` : ""}`;
  if (!paper) return `LIVE: real orders on ${place}`;
  const prices = exchange ? `the public book of ${place}` : priceFile ? "the owner's price file" : "made-up prices";
  return `PAPER: no real money, filled against ${prices}`;
}

/** Which limits a grant still needs before it can place orders on the venue, as a message. */
export function missingLimits(
  { currency, maxOrderValue, maxDailyValue }: GrantLimits,
  venue: Venue,
): string | undefined {
  if (!venue.paper && !(currency && maxOrderValue && maxDailyValue))
    return `${venue.name} is LIVE, so a grant to order there needs --currency, --max-order and --max-daily.`;
  if (!currency && (maxOrderValue || maxDailyValue)) return "A limit on value needs --currency, such as USDT.";
  return undefined;
}

export function checkGrantOnVenue(venue: Venue, { verbs, limits }: Terms): void {
  const gap = missingLimits(limits, verbs.includes("order") ? venue : PAPER);
  if (gap) throw new ArmatureError("invalid_argument", gap);
  for (const symbol of limits.symbols ?? []) {
    if (!SYMBOL.test(symbol))
      throw new ArmatureError("invalid_argument", `${quoted(symbol)} is no symbol. Give BASE/QUOTE, such as BTC/USDT.`);
    if (limits.currency && currenciesOf(symbol.toUpperCase()).quote !== limits.currency.toUpperCase())
      throw new ArmatureError(
        "invalid_argument",
        `${symbol} is not priced in ${limits.currency}. Make a grant for each currency.`,
      );
  }
}
