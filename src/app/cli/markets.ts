import { resolve } from "node:path";
import { accountNamed, removeAccount, saveAccount } from "../../platform/access/accounts.ts";
import { allGrants } from "../../platform/access/grants.ts";
import type { Owner } from "../../platform/access/owner.ts";
import { ArmatureError, invalid, listed, quoted } from "../../platform/errors.ts";
import { DEFAULT_LIMITS } from "../../platform/limits.ts";
import { checkName } from "../../platform/parse.ts";
import type { Store } from "../../platform/store/store.ts";
import { printable } from "../../platform/text.ts";
import { plain } from "../../services/markets/decimal.ts";
import { ExchangeClient } from "../../services/markets/exchange-client.ts";
import { Orders } from "../../services/markets/orders.ts";
import { readPrices } from "../../services/markets/paper/prices.ts";
import { currenciesOf, DECIMAL } from "../../services/markets/schemas.ts";
import {
  aboutVenue,
  allVenues,
  LIVE_EXCHANGES,
  PAPER,
  STARTING_BALANCE,
  type Venue,
  type VenueSettings,
} from "../../services/markets/venues.ts";
import { isLoopback } from "../server/authentication.ts";
import type { CommonOptions } from "./options.ts";
import { asOwner } from "./owner.ts";
import { askSecret, confirm, printJson, printResult, printTable, say } from "./terminal.ts";
import { cancelUngrantedOrders } from "./ungranted-orders.ts";

type VenueOptions = CommonOptions & { paper?: boolean } & Partial<
    Record<"exchange" | "url" | "keyEnv" | "secretEnv" | "prices" | "balance", string>
  >;

/** Errors never quote the input, since it may hold a key. */
function originOf(given: string): string {
  const url = URL.canParse(given) ? new URL(given) : undefined;
  const safe = url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url.host));
  if (safe && url.href === `${url.origin}/`) return url.origin;
  throw invalid(
    "--url takes an https address with no path, such as https://testnet.binance.vision, or http on loopback.",
  );
}

function balancesIn(given: string): Record<string, string> {
  return Object.fromEntries(
    given.split(",").map((part) => {
      const [, currency, amount = ""] = /^\s*([\w.-]{1,19})\s*=\s*(\S+)\s*$/.exec(part) ?? [];
      if (!DECIMAL.test(amount))
        throw invalid(`--balance takes amounts as in USDT=5000,BTC=0.1, not ${quoted(given)}.`);
      return [currency.toUpperCase(), plain(amount)];
    }),
  );
}

async function settingsIn(options: VenueOptions): Promise<VenueSettings> {
  const { paper = false, prices, balance, keyEnv, secretEnv } = options;
  const exchange = options.exchange?.toLowerCase();
  const url = options.url === undefined ? undefined : originOf(options.url);
  if (!paper) {
    if (prices || balance) throw invalid("--prices and --balance are for a paper venue. Add --paper.");
    if (exchange && LIVE_EXCHANGES.includes(exchange)) return { paper, exchange, url };
    throw invalid(
      `Give --paper, or for a live venue --exchange with one of ${listed(LIVE_EXCHANGES)}. On others, an order whose answer was lost could not be settled by its client id.`,
    );
  }
  if (keyEnv || secretEnv) throw invalid("A paper venue takes no key.");
  if (exchange ? prices : url) throw invalid("Give either --prices, or --exchange with its --url.");
  const priceFile = prices && resolve(prices);
  const symbols = exchange ? [] : [...(await readPrices(priceFile)).keys()];
  const quotes = exchange ? ["USD", "USDT"] : symbols.map((symbol) => currenciesOf(symbol).quote);
  const balances = balance ? balancesIn(balance) : Object.fromEntries(quotes.map((one) => [one, STARTING_BALANCE]));
  return { paper, exchange, url, priceFile, balances };
}

async function secretFrom(variable: string | undefined, what: string): Promise<string> {
  const secret = variable ? process.env[variable]?.trim() : await askSecret(`Its ${what}, which is not shown: `);
  if (!secret && variable) throw invalid(`The variable named for the ${what} is not set here. Nothing was changed.`);
  if (secret && /^[!-~]+$/.test(secret)) return secret;
  throw invalid(`Give the ${what} of an HMAC key: one word, in ASCII. Nothing was changed.`);
}

async function testVenue(store: Store, venue: Venue, secrets: Record<string, string>): Promise<void> {
  const exchanges = new ExchangeClient(store, DEFAULT_LIMITS);
  try {
    if (!(await exchanges.ask("symbols", { venue, secrets })).length) throw invalid("It has no spot markets.");
    if (!venue.paper) await exchanges.ask("balances", { venue, secrets });
  } catch (error) {
    throw error instanceof ArmatureError
      ? new ArmatureError(error.code, `${error.message} Nothing was changed.`)
      : error;
  } finally {
    exchanges.close();
  }
}

function openOrdersWarning(store: Store, venue: Venue): string {
  const ids = venue.paper ? [] : new Orders(store).pendingOn(venue).map(({ orderId }) => orderId);
  return ids.length ? ` These orders may still be open, and only you can cancel them now: ${listed(ids)}.` : "";
}

/** Revokes the venue's grants, which cancels its orders. Call while its key is still stored. */
async function closeVenue(owner: Owner, { name }: Venue, options: CommonOptions): Promise<void> {
  for (const { id, on } of allGrants(owner.store)) if (on === `market:${name}`) await owner.revokeGrant(id);
  await cancelUngrantedOrders(owner, options, ({ trader }) => trader.venue.name === name);
}

export function addVenue(given: string, options: VenueOptions): Promise<void> {
  const name = checkName(given);
  if (name.toLowerCase() === PAPER.name) throw invalid("paper is built in, and is always paper. Choose another name.");
  return asOwner(options, async (owner) => {
    const { store, journal } = owner;
    const venue = { name, ...(await settingsIn(options)) };
    const old = allVenues(store).find((one) => one.name.toLowerCase() === name.toLowerCase());
    const starting = Object.entries(venue.balances ?? {}).map(([currency, amount]) => `${amount} ${currency}`);
    const terms = venue.paper
      ? `Each principal starts with ${listed(starting)}.`
      : "Its key is kept in the home. Use one that may trade spot and has NO withdrawal rights, on an account that holds only what you can lose.";
    const replacing = old ? `\nIt replaces ${old.name}, whose grants end and whose open orders are cancelled.` : "";
    await confirm(`${name} will be ${aboutVenue(venue)}.\n${terms}${replacing}`);
    const secrets: Record<string, string> = venue.paper
      ? {}
      : { apiKey: await secretFrom(options.keyEnv, "API key"), secret: await secretFrom(options.secretEnv, "secret") };
    if (venue.exchange) await testVenue(store, { ...venue, id: name }, secrets);
    if (old) await closeVenue(owner, old, options);
    await journal.recordChange(
      () => saveAccount(store, "market", venue, secrets),
      () => ({ action: "market add", ...venue }),
    );
    if (old && openOrdersWarning(store, old)) say(openOrdersWarning(store, old).trim());
    const limits = venue.paper ? "" : " --currency USDT --max-order 50 --max-daily 200";
    const grant = `armature grant add PRINCIPAL --on market:${name} --verbs read,order,cancel${limits}`;
    await printResult(options, venue, `Added ${name}. To let a principal trade there: ${grant}`);
  });
}

export function showVenues(options: CommonOptions): Promise<void> {
  return asOwner(options, ({ store }) => {
    const venues = allVenues(store);
    if (options.json) return printJson({ venues });
    return printTable(
      ["NAME", "WHAT", "PRICE FILE"],
      venues.map((venue) => [venue.name, aboutVenue(venue), printable(venue.priceFile ?? "")]),
    );
  });
}

export function removeVenue(name: string, options: CommonOptions): Promise<void> {
  if (name === PAPER.name) throw invalid("paper is built in. To keep a principal from it, revoke its grant.");
  return asOwner(options, async (owner) => {
    const { store, journal } = owner;
    const venue = accountNamed<VenueSettings>(store, "market", name);
    await closeVenue(owner, venue, options);
    await journal.recordChange(
      () => removeAccount(store, "market", name),
      () => ({ action: "market remove", name }),
    );
    const note = `Removed ${name}, with its grants.${openOrdersWarning(store, venue)}`;
    await printResult(options, { removed: name, note }, note);
  });
}
