import ccxt, { type Exchange } from "ccxt";
import { withoutSecrets } from "../../../platform/access/accounts.ts";
import { ArmatureError, messageOf, unknownName } from "../../../platform/errors.ts";
import { LIVE_EXCHANGES, type Venue } from "../venues.ts";

/** How long after its timestamp the exchange still accepts a request. */
export const RECEIVE_WINDOW_MS = 5000;
/** Binance's limit on orders gives no Retry-After, and counts over ten seconds. */
const DEFAULT_PAUSE_S = 10;
/** Binance's longest ban, three days. */
const MAX_PAUSE_S = 259_200;
/** Binance's codes that leave the outcome open, whatever the HTTP status. A duplicate means that there is an order. */
const UNKNOWN_OUTCOME = /"code": ?"?-100[0167]\b|Duplicate order/;

const BINANCE_SPOT = {
  fetchMarkets: { types: ["spot"] },
  fetchMargins: false,
  fetchCurrencies: false,
  recvWindow: RECEIVE_WINDOW_MS,
  adjustForTimeDifference: true,
};

/** By server, since exchanges count by address and not by key. */
export const pausedUntil = new Map<string, number>();

/** `until` is a Unix time, in milliseconds. */
export interface Pause {
  server: string;
  until: number;
}

function movedTo(origin: string, urls: unknown): unknown {
  if (typeof urls === "string") return urls.replace(/^\w+:\/\/[^/]+/, origin);
  return Object.fromEntries(Object.entries(urls ?? {}).map(([name, url]) => [name, movedTo(origin, url)]));
}

/** One venue's adapter, with a check in front of every request that it makes. */
export class Session {
  readonly exchange: Exchange;
  /**
   * By client order id. Called once, after the rate limiter and just before sending. It throws to hold the order back.
   */
  readonly permits = new Map<string, (signedAt: number) => Promise<void>>();
  readonly #venue: Venue;
  readonly #secrets: string[];
  readonly #server: string;
  readonly #onPause: (pause: Pause) => void;
  readonly #rejections = new WeakSet<object>();

  constructor(venue: Venue, { apiKey, secret }: Record<string, string>, onPause: (pause: Pause) => void) {
    const { exchange: id = "", url } = venue;
    const names = Object.values<string>(ccxt.exchanges as never);
    if (!names.includes(id)) throw unknownName("exchange", id, names);
    const Adapter = (ccxt as unknown as Record<string, typeof Exchange>)[id];
    const options = {
      defaultType: "spot" as const,
      maxRetriesOnFailure: 0,
      ...(LIVE_EXCHANGES.includes(id) && BINANCE_SPOT),
    };
    const exchange = new Adapter({ apiKey, secret, options });
    // ccxt's own way to keep decimals as text.
    exchange.number = String as never;
    if (url) exchange.urls.api = movedTo(url, exchange.urls.api) as never;
    this.exchange = exchange;
    this.#venue = venue;
    this.#onPause = onPause;
    this.#secrets = [apiKey, secret];
    this.#server = url ?? id;

    const [send, handleErrors] = [exchange.fetch.bind(exchange), exchange.handleErrors.bind(exchange)];
    exchange.fetch = async (address, method, headers, body) => {
      await this.#checkRequest(address, method, body);
      return send(address, method, headers, body);
    };
    exchange.handleErrors = (...answer) => {
      const [status, , , , headers, body] = answer;
      if (status === 429 || status === 418) this.#pause(Number(headers["Retry-After"]) || DEFAULT_PAUSE_S);
      try {
        return handleErrors(...answer);
      } catch (error) {
        // The clocks have drifted. Without a new offset, every later request would fail too, including cancellations.
        if (error instanceof ccxt.InvalidNonce) exchange.loadTimeDifference().catch(() => {});
        if (status >= 400 && status < 500 && status !== 408 && !UNKNOWN_OUTCOME.test(body))
          this.#rejections.add(error as Error);
        throw error;
      }
    };
  }

  /** Whether this error proves that the exchange did not act on the request. */
  isRejection(error: unknown): boolean {
    return this.#rejections.has(error as Error);
  }

  /** Redacts the error, since ccxt's messages hold signed URLs and whatever the server sent. */
  refusalFor(error: unknown): ArmatureError {
    if (error instanceof ArmatureError) return error;
    const message = withoutSecrets(messageOf(error), this.#secrets)
      .replace(/(https?:\/\/[^\s?]{1,200})\?\S*/g, "$1")
      .replace(/[\da-f]{64,}/gi, "[secret]")
      .slice(0, 400);
    const code = error instanceof ccxt.RequestTimeout ? "timeout" : "device_fault";
    return new ArmatureError(code, `The request to ${this.#venue.name} failed (${message}).`);
  }

  async #checkRequest(address: string, method = "GET", body = ""): Promise<void> {
    const { url, paper, name } = this.#venue;
    if (url && !address.startsWith(`${url}/`))
      throw new ArmatureError("invalid_argument", `The adapter of ${name} cannot be pointed at another address.`);
    this.#throwIfPaused();
    if (paper || method !== "POST") return;
    const id = new URLSearchParams(body).get("newClientOrderId") ?? "";
    const permit = this.permits.get(id);
    if (!permit)
      throw new ArmatureError("internal", "The adapter made a request that was not asked for. It was not sent.");
    this.permits.delete(id);
    // The request was signed in this same turn, so its timestamp is no later than this.
    await permit(this.exchange.nonce());
    this.#throwIfPaused();
  }

  #pause(seconds: number): void {
    const until = Math.max(
      pausedUntil.get(this.#server) ?? 0,
      Date.now() + Math.ceil(1000 * Math.min(seconds, MAX_PAUSE_S)),
    );
    pausedUntil.set(this.#server, until);
    this.#onPause({ server: this.#server, until });
    this.#throwIfPaused();
  }

  #throwIfPaused(): void {
    const retryAfterSeconds = Math.ceil(((pausedUntil.get(this.#server) ?? 0) - Date.now()) / 1000);
    if (retryAfterSeconds <= 0) return;
    const problem = `${this.#venue.name} has had too many requests. Wait ${retryAfterSeconds} s.`;
    const error = new ArmatureError("limit", problem, { retryAfterSeconds });
    this.#rejections.add(error);
    throw error;
  }
}
