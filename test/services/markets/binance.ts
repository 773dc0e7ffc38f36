// A loopback server that follows rest-api.md and errors.md of binance/binance-spot-api-docs, for one symbol.
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { eightPlaces, times, units } from "./support.ts";

const [TICK, LOT, LEAST_VALUE, FEE] = ["0.01000000", "0.00001000", "5.00000000", "0.001"];
const SYMBOL = {
  symbol: "BTCUSDT",
  status: "TRADING",
  baseAsset: "BTC",
  baseAssetPrecision: 8,
  quoteAsset: "USDT",
  quotePrecision: 8,
  orderTypes: ["LIMIT", "LIMIT_MAKER", "MARKET"],
  isSpotTradingAllowed: true,
  permissions: ["SPOT"],
  filters: [
    { filterType: "PRICE_FILTER", minPrice: TICK, maxPrice: "1000000.00000000", tickSize: TICK },
    { filterType: "LOT_SIZE", minQty: LOT, maxQty: "9000000000000000.00000000", stepSize: LOT },
    { filterType: "MIN_NOTIONAL", minNotional: LEAST_VALUE },
  ],
};
const ORDER_PARAMETERS =
  "symbol side type timeInForce quantity price newClientOrderId newOrderRespType recvWindow timestamp signature".split(
    " ",
  );

export const refusal = (code, msg, status = 400, headers = {}) => ({ status, headers, body: { code, msg } });

export class Binance {
  apiKey = "loopbackKey7Hq2mXw9Lr4Tz8Vb1Nc6Pd3Sf5Gj0KyAeUiOoWnMlRtYxZaBvCdEf";
  secret = "loopbackSecret4Rk8Wn2Qx6Zt0Lm3Vb7Hc1Pj5Sd9GfYuIaEoTrNwMxKqJzBvCl";
  /** How far its clock is ahead, in milliseconds. */
  ahead = 0;
  requests = [];
  orders = [];
  trades = [];
  /** Intercepts a request: it gets the request and the normal handler, and returns an answer, or "drop". */
  intercept;
  #bannedUntil = 0;
  #server = createServer((request, response) => void this.#serve(request, response));

  static async start() {
    const binance = new Binance();
    binance.reset();
    await once(binance.#server.listen(0, "127.0.0.1"), "listening");
    binance.url = `http://127.0.0.1:${binance.#server.address().port}`;
    return binance;
  }

  reset() {
    this.intercept = undefined;
    this.bids = [["49990.00", "1"]];
    this.asks = [
      ["50000.00", "0.01"],
      ["50100.00", "0.02"],
      ["60000.00", "5"],
    ];
  }

  close() {
    this.#server.closeAllConnections();
    this.#server.close();
  }

  now = () => Date.now() + this.ahead;
  posts = () => this.requests.filter(({ route }) => route === "POST /api/v3/order");

  /** For the next request on the route only. */
  next(route, intercept) {
    this.intercept = (request, answer) => {
      if (request.route !== route) return answer();
      this.intercept = undefined;
      return intercept(request, answer);
    };
  }

  /** Any request before the time is up earns a ban. */
  tooManyRequests(seconds, status = 429) {
    this.#bannedUntil = Date.now() + 1000 * seconds;
    return refusal(-1003, "Too much request weight used.", status, { "Retry-After": seconds });
  }

  fill(order, amount, price) {
    const [qty, quoteQty] = [amount, times(amount, units(price))];
    const isBuyer = order.side === "BUY";
    const commission = eightPlaces(times(isBuyer ? qty : quoteQty, units(FEE)));
    const fill = { price, qty: eightPlaces(qty), commission, commissionAsset: isBuyer ? "BTC" : "USDT" };
    const { symbol, orderId } = order;
    const trade = {
      symbol,
      id: this.trades.length,
      orderId,
      quoteQty: eightPlaces(quoteQty),
      time: this.now(),
      isBuyer,
    };
    this.trades.push({ ...trade, ...fill });
    order.executedQty = eightPlaces(units(order.executedQty) + qty);
    order.cummulativeQuoteQty = eightPlaces(units(order.cummulativeQuoteQty) + quoteQty);
    order.status = order.executedQty === order.origQty ? "FILLED" : "PARTIALLY_FILLED";
    return fill;
  }

  async #serve(incoming, response) {
    const [path, query = ""] = incoming.url.split("?");
    const body = await text(incoming);
    const parameters = Object.fromEntries([...new URLSearchParams(body), ...new URLSearchParams(query)]);
    const request = {
      route: `${incoming.method} ${path}`,
      query,
      body,
      parameters,
      key: incoming.headers["x-mbx-apikey"],
    };
    this.requests.push(request);
    const answer = await (this.intercept?.(request, () => this.#answer(request)) ?? this.#answer(request));
    if (answer === "drop") return void response.destroy();
    request.status = answer.status ?? 200;
    response.writeHead(request.status, { "content-type": "application/json", ...answer.headers });
    response.end(JSON.stringify(answer.body));
  }

  #answer(request) {
    const { route, parameters } = request;
    if (Date.now() < this.#bannedUntil) return this.tooManyRequests(120, 418);
    const unlisted =
      (parameters.symbol ?? SYMBOL.symbol) === SYMBOL.symbol ? undefined : refusal(-1121, "Invalid symbol.");
    const open = {
      "GET /api/v3/time": { serverTime: this.now() },
      "GET /api/v3/exchangeInfo": { timezone: "UTC", serverTime: this.now(), symbols: [SYMBOL] },
      "GET /api/v3/depth": { lastUpdateId: this.trades.length, bids: this.bids, asks: this.asks },
    }[route];
    if (open) return unlisted ?? { body: open };
    const signed = {
      "GET /api/v3/account": () => ({
        body: {
          accountType: "SPOT",
          balances: [
            { asset: "USDT", free: "4723846123456.89208129", locked: "0.00000001" },
            { asset: "LTC", free: "0.00000000", locked: "0.00000000" },
          ],
        },
      }),
      "GET /api/v3/myTrades": () => ({
        body: this.trades.filter(({ orderId }) => `${orderId}` === parameters.orderId),
      }),
      "GET /api/v3/order": () => {
        const order = this.#named(parameters);
        return order ? { body: order } : refusal(-2013, "Order does not exist.");
      },
      "POST /api/v3/order": () => this.#rejection(parameters) ?? this.#place(parameters),
      "DELETE /api/v3/order": () => this.#cancel(this.#named(parameters)),
    }[route];
    return signed ? (this.#denial(request) ?? unlisted ?? signed()) : { status: 404, body: {} };
  }

  #denial({ query, body, parameters: { signature = "", timestamp, recvWindow = 5000 }, key }) {
    if (key !== this.apiKey) return refusal(-2015, "Invalid API-key, IP, or permissions for action.", 401);
    const totalParams = [query, body].map((part) => part.replace(/&?signature=\w*/, "")).join("");
    if (signature.toLowerCase() !== createHmac("sha256", this.secret).update(totalParams).digest("hex"))
      return refusal(-1022, "Signature for this request is not valid.");
    if (!(+timestamp < this.now() + 1000 && this.now() - timestamp <= +recvWindow))
      return refusal(-1021, "Timestamp for this request is outside of the recvWindow.");
  }

  #named({ orderId, origClientOrderId }) {
    return this.orders.findLast((one) =>
      orderId ? `${one.orderId}` === orderId : one.clientOrderId === origClientOrderId,
    );
  }

  #rejection(parameters) {
    const { type, timeInForce, quantity, price, newClientOrderId } = parameters;
    if (Object.keys(parameters).some((name) => !ORDER_PARAMETERS.includes(name)))
      return refusal(-1104, "Not all sent parameters were read.");
    if (type !== "LIMIT") return refusal(-1116, "Invalid orderType.");
    if (!["GTC", "IOC"].includes(timeInForce)) return refusal(-1115, "Invalid timeInForce.");
    if (
      ![quantity, price].every((one) => /^\d{1,20}(\.\d{1,20})?$/.test(one)) ||
      !/^[\w-]{1,36}$/.test(newClientOrderId)
    )
      return refusal(-1100, "Illegal characters found in a parameter.");
    if (units(price) % units(TICK)) return refusal(-1013, "Filter failure: PRICE_FILTER");
    if (units(quantity) % units(LOT)) return refusal(-1013, "Filter failure: LOT_SIZE");
    if (times(units(quantity), units(price)) < units(LEAST_VALUE))
      return refusal(-1013, "Filter failure: MIN_NOTIONAL");
    // A client id is free again once its order has ended, so the exchange is no guard against a second send.
    if (isOpen(this.#named({ origClientOrderId: newClientOrderId }))) return refusal(-2010, "Duplicate order sent.");
  }

  #place({ symbol, side, type, timeInForce, quantity, price, newClientOrderId }) {
    const order = {
      ...{ symbol, orderId: this.orders.length + 1, orderListId: -1, clientOrderId: newClientOrderId },
      ...{ price: eightPlaces(units(price)), origQty: eightPlaces(units(quantity)), status: "NEW" },
      ...{ executedQty: "0.00000000", cummulativeQuoteQty: "0.00000000", timeInForce, type, side },
    };
    this.orders.push(order);
    const fills = [];
    for (const [at, size] of side === "BUY" ? this.asks : this.bids) {
      const left = units(order.origQty) - units(order.executedQty);
      if (!left || (side === "BUY" ? units(at) > units(price) : units(at) < units(price))) break;
      const short = left - units(size);
      fills.push(this.fill(order, short > 0n ? units(size) : left, at));
    }
    if (timeInForce === "IOC" && isOpen(order)) order.status = "EXPIRED";
    return { body: { ...order, transactTime: this.now(), fills } };
  }

  #cancel(order) {
    if (!isOpen(order)) return refusal(-2011, "Unknown order sent.");
    order.status = "CANCELED";
    return { body: { ...order, origClientOrderId: order.clientOrderId, clientOrderId: `cancel${order.orderId}` } };
  }
}

const isOpen = (order) => ["NEW", "PARTIALLY_FILLED"].includes(order?.status);

export const addArgs = (name, { url }, exchange = "binance") =>
  `market add ${name} --exchange ${exchange} --url ${url} --key-env KEY --secret-env SECRET`.split(" ");
export const keysOf = ({ apiKey, secret }) => ({ KEY: apiKey, SECRET: secret });
