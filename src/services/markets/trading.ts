import type { Gate } from "../../platform/access/gate.ts";
import { type Grant, grantsInForce } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { Sends } from "../../platform/access/sends.ts";
import type { Call } from "../../platform/access/tool.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import { KeyedMutex } from "../../platform/mutex.ts";
import type { Store } from "../../platform/store/store.ts";
import { ExchangeClient } from "./exchange-client.ts";
import { LiveBroker } from "./live-broker.ts";
import { type Broker, type OrderDraft, Orders, type Trader } from "./orders.ts";
import { PaperBroker } from "./paper/broker.ts";
import { readPrices } from "./paper/prices.ts";
import { limitsFor, normaliseRequest, objectionTo, priceOrder, symbolObjection } from "./pricing.ts";
import { type Book, currenciesOf, type Order, type OrderRequest, type Statement, type VenueEntry } from "./schemas.ts";
import { aboutVenue, allVenues, type Venue, venueNamed } from "./venues.ts";

/** Open or unknown orders of one principal on one venue. Each is looked up whenever the account is read. */
const MAX_PENDING_ORDERS = 200;
const LATEST_SHOWN = 20;
const LEVELS_SHOWN = 10;

/** The logic of the market tools, shared by paper and live venues. */
export class Trading {
  readonly #store: Store;
  readonly #sends: Sends;
  readonly #orders: Orders;
  readonly #exchanges: ExchangeClient;
  readonly #mutexes = new KeyedMutex();
  readonly #paper: Broker;
  readonly #live: Broker;

  constructor(store: Store, gate: Gate, limits: Limits) {
    this.#store = store;
    this.#sends = new Sends(store, gate);
    this.#orders = new Orders(store);
    this.#exchanges = new ExchangeClient(store, limits);
    const shared = { sends: this.#sends, orders: this.#orders, exchanges: this.#exchanges, mutexes: this.#mutexes };
    this.#paper = new PaperBroker({ store, ...shared });
    this.#live = new LiveBroker({ store, gate, ...shared });
  }

  venues(caller: Principal): Promise<VenueEntry[]> {
    const held = grantsInForce(this.#store, caller.id);
    const entryOf = async (venue: Venue): Promise<VenueEntry> => {
      const grants = held
        .filter(({ on }) => on === `market:${venue.name}`)
        .map(({ on, verbs, limits }) => {
          const used = limits.currency && this.#sends.usedToday(caller, on, limits.currency.toUpperCase()).toFixed();
          return { verbs, ...limits, usedToday: used };
        });
      // An error in the price file is reported when a price is requested, not here.
      const books = venue.exchange ? undefined : await readPrices(venue.priceFile).catch(() => undefined);
      return { ...headingOf(venue), symbols: books && [...books.keys()], grants };
    };
    const granted = allVenues(this.#store).filter(({ name }) => held.some(({ on }) => on === `market:${name}`));
    return Promise.all(granted.map(entryOf));
  }

  async book(name: string, symbol: string): Promise<Book> {
    const venue = venueNamed(this.#store, name);
    const book = await this.#brokerOf(venue).book(venue, symbol);
    return { ...book, bids: book.bids.slice(0, LEVELS_SHOWN), asks: book.asks.slice(0, LEVELS_SHOWN) };
  }

  async order(request: OrderRequest, { caller, signal }: Call): Promise<Order> {
    const venue = venueNamed(this.#store, request.venue);
    const [trader, broker, asked, { requestId }] = [
      { caller, venue },
      this.#brokerOf(venue),
      normaliseRequest(request),
      request,
    ];
    if (!venue.paper && !requestId)
      throw new ArmatureError(
        "invalid_argument",
        `${venue.name} is LIVE, so give a requestId: with it, a repeat cannot order twice. Nothing was sent.`,
      );
    const common = { caller, need: { on: `market:${venue.name}`, verb: "order" } as const, requestId, asked };
    const draftFor = (book: Book): OrderDraft => {
      const terms = priceOrder(asked, book);
      return {
        intent: {
          ...common,
          amount: terms.value,
          unit: currenciesOf(terms.symbol).quote,
          objection: (grants) => objectionTo(terms, venue, limitsFor(terms.symbol, grants)),
          dailyLimit: (grants) => limitsFor(terms.symbol, grants).maxDailyValue,
        },
        record: (orderId, grants) =>
          this.#record(
            trader,
            { orderId, requestId, venue: venue.name, paper: venue.paper, ...terms },
            grants.filter(({ limits }) => !symbolObjection(terms.symbol, venue, limits)),
          ),
      };
    };
    const earlier = this.#sends.earlier(common);
    const repeated = earlier && this.#orders.find(trader, earlier);
    const problem = repeated ? await broker.refresh(trader, [repeated]).catch(staleness) : undefined;
    const order = this.#orders.get(earlier ?? (await broker.place(trader, asked.symbol, draftFor, signal)));
    if (order.status === "failed")
      throw new ArmatureError("wrong_state", `No order was placed. ${order.note} To try again, use a new requestId.`, {
        order,
      });
    return problem ? { ...order, note: `${problem} ${order.note ?? ""}`.trim() } : order;
  }

  async account(name: string, orderId: string | undefined, caller: Principal): Promise<Statement> {
    const trader = { caller, venue: venueNamed(this.#store, name) };
    const broker = this.#brokerOf(trader.venue);
    const shown = orderId
      ? [this.#own(trader, orderId)]
      : [...this.#orders.latest(trader, LATEST_SHOWN), ...this.#orders.pending(trader).reverse()];
    const orders = [...new Map(shown.map((order) => [order.orderId, order])).values()];
    // What is on record is shown even when the venue cannot be reached.
    let note = (await broker.refresh(trader, orders).catch(staleness)) ?? undefined;
    const balances = await broker.balances(trader).catch((error) => {
      note = staleness(error);
      return null;
    });
    return { ...headingOf(trader.venue), balances, orders: orders.map((one) => this.#orders.get(one.orderId)), note };
  }

  async cancel(name: string, orderId: string, caller: Principal): Promise<Order> {
    const trader = { caller, venue: venueNamed(this.#store, name) };
    const order = this.#own(trader, orderId);
    // Apply pending fills first. If no prices are available, the order can still be cancelled.
    if (trader.venue.paper) await this.#paper.refresh(trader, [order]).catch(() => {});
    await this.#brokerOf(trader.venue).cancel(trader, order);
    return this.#orders.get(orderId);
  }

  /** Cancels an order whose grants have ended. Throws if it may still be open. */
  async withdraw(trader: Trader, orderId: string): Promise<Order> {
    await this.#brokerOf(trader.venue).cancel(trader, this.#orders.get(orderId));
    const order = this.#orders.get(orderId);
    if (order.status === "open") throw new ArmatureError("wrong_state", `${trader.venue.name} still shows it as open.`);
    return order;
  }

  async close(): Promise<void> {
    this.#exchanges.close();
    await this.#mutexes.drain();
  }

  #brokerOf({ paper }: Venue): Broker {
    return paper ? this.#paper : this.#live;
  }

  #own(trader: Trader, orderId: string): Order {
    const order = this.#orders.find(trader, orderId);
    if (order) return order;
    const problem = `You have no order ${quoted(orderId)} on ${trader.venue.name}`;
    throw new ArmatureError("not_found", `${problem}. Name its venue, whose account lists your orders.`);
  }

  #record(
    trader: Trader,
    terms: Omit<Order, "status" | "filled" | "cost" | "fees" | "createdAt">,
    grants: Grant[],
  ): Order {
    if (this.#orders.pending(trader).length >= MAX_PENDING_ORDERS)
      throw new ArmatureError(
        "limit",
        `You have ${MAX_PENDING_ORDERS} orders open on ${trader.venue.name}, which is the limit. Nothing was sent. Cancel some, or read the account to learn of fills.`,
      );
    const createdAt = new Date().toISOString();
    const order: Order = { ...terms, status: "unknown", filled: "0", cost: "0", fees: {}, createdAt };
    this.#orders.insert(trader, order, grants);
    return order;
  }
}

function headingOf(venue: Venue): Pick<Statement, "venue" | "paper" | "about"> {
  return { venue: venue.name, paper: venue.paper, about: aboutVenue(venue) };
}

function staleness(error: unknown): string {
  if (error instanceof ArmatureError) return `This may be out of date. ${error.message}`;
  throw error;
}
