import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Ledger } from "../../../src/services/markets/paper/ledger.ts";
import { parsePrices } from "../../../src/services/markets/paper/prices.ts";
import { normaliseRequest, priceOrder } from "../../../src/services/markets/pricing.ts";
import { eightPlaces, times, units } from "./support.ts";

const START = { USDT: "3000", BTC: "10" };
const SYMBOLS = ["BTC/USDT", "ETH/USDT", "ETH/BTC"];
const sum = (values) => values.reduce((total, value) => total + value, 0n);

const decimal = (least, most) => fc.integer({ min: least * 1e8 + 1, max: most * 1e8 }).map((n) => (n / 1e8).toFixed(8));
const symbol = fc.constantFrom(...SYMBOLS);
const step = fc.oneof(
  fc.record({ symbol, mid: decimal(5, 15), size: decimal(0, 3) }),
  fc.record({ cancel: fc.nat() }),
  ...[decimal(4, 16), fc.constant(undefined)].map((price) =>
    fc.record({ symbol, side: fc.constantFrom("buy", "sell"), amount: decimal(0, 5), price }),
  ),
);

function bookAt({ symbol, mid, size }) {
  const rows = ["0.01", "0.05"].map((gap) => {
    const [bid, ask] = [units(mid) - units(gap), units(mid) + units(gap)].map(eightPlaces);
    return `${symbol},${bid},${ask},${size}`;
  });
  return parsePrices(["symbol,bid,ask,size", ...rows].join("\n")).get(symbol);
}

function expectBalanced(balances, orders) {
  for (const currency of ["USDT", "BTC", "ETH"]) {
    let [total, reserved] = [units(START[currency] ?? "0"), 0n];
    for (const order of orders) {
      const [base, quote] = order.symbol.split("/");
      const [amount, price, filled, cost] = [order.amount, order.price, order.filled, order.cost].map(units);
      const [way, left] = [order.side === "buy" ? 1n : -1n, order.status === "open" ? amount - filled : 0n];
      if (base === currency) total += way * filled;
      if (quote === currency) total -= way * cost + cost / 1000n;
      if (base === currency && way < 0) reserved += left;
      if (quote === currency && way > 0) reserved += (times(left, price) * 1001n) / 1000n;
    }
    const shown = balances[currency] ?? { total: "0", reserved: "0", free: "0" };
    // `units` throws for a balance below zero.
    expect([shown.total, shown.reserved, shown.free].map(units)).toEqual([total, reserved, total - reserved]);
  }
  for (const { side, status, symbol, fees, ...order } of orders) {
    const [amount, price, filled, cost] = [order.amount, order.price, order.filled, order.cost].map(units);
    expect(status === "filled" ? filled === amount : filled < amount).toBe(true);
    expect(side === "buy" ? cost <= times(filled, price) : cost >= times(filled, price)).toBe(true);
    expect(units(fees[symbol.split("/")[1]] ?? "0")).toBe(cost / 1000n);
  }
}

test("the paper books always balance, and no quote gives more than its size", async () => {
  const seen = new Set();
  const property = fc.property(fc.array(step, { minLength: 10, maxLength: 40 }), (steps) => {
    const [holdings, orders] = [{ totals: { ...START }, taken: {} }, []];
    const quotes = Object.fromEntries(SYMBOLS.map((symbol) => [symbol, { symbol, mid: "10", size: "1" }]));
    const filledOf = (symbol, side) =>
      sum(orders.filter((one) => one.symbol === symbol && one.side === side).map(({ filled }) => units(filled)));
    for (const next of steps) {
      const ledger = new Ledger(holdings, orders);
      if (next.mid) {
        const before = { buy: filledOf(next.symbol, "buy"), sell: filledOf(next.symbol, "sell") };
        quotes[next.symbol] = { ...next, before };
        ledger.observe(bookAt(next));
        if (filledOf(next.symbol, "buy") > before.buy) seen.add("filled later");
      } else if (next.side) {
        const book = bookAt(quotes[next.symbol]);
        const order = {
          ...priceOrder(normaliseRequest(next), book),
          status: "unknown",
          filled: "0",
          cost: "0",
          fees: {},
        };
        ledger.observe(book);
        try {
          ledger.place(order, book);
          orders.push(order);
          seen.add(`${order.status}${order.filled === "0" ? "" : " with fills"}`);
        } catch (error) {
          expect(error.message).toMatch(/has .* free/);
          seen.add("too poor");
        }
      } else {
        const open = orders.filter(({ status }) => status === "open");
        if (open.length) open[next.cancel % open.length].status = "cancelled";
      }
      expectBalanced(ledger.balances(), orders);
      for (const { symbol, size, before } of Object.values(quotes))
        for (const side of ["buy", "sell"])
          expect(filledOf(symbol, side) - (before?.[side] ?? 0n)).toBeLessThanOrEqual(2n * units(size));
    }
  });
  await fc.assert(property, { seed: 8, numRuns: 200 });
  const wanted = ["open", "open with fills", "filled with fills", "expired with fills", "filled later", "too poor"];
  expect([...seen]).toEqual(expect.arrayContaining(wanted));
});

describe("a price file", () => {
  test.each([
    "symbol,bid,ask,bid size,ask size\nBTC/EUR,1234.5,1240,2,0.5",
    'Prices of today\r\n\r\n"Symbol"; Bid ;ASK;Bid_Size;askSize;Note\r\nbtc/eur;1234,50;1240;2;0,5;"a;b"\r\n;;;;;\r\n',
    "ask size\task\tsymbol\tbid\tbid size\r5E-1\t1240.00\t BTC/EUR \t1234.5\t2",
  ])("reads the same as %j", (text) => {
    expect([...parsePrices(text).values()]).toMatchObject([
      { symbol: "BTC/EUR", bids: [{ price: "1234.5", size: "2" }], asks: [{ price: "1240", size: "0.5" }] },
    ]);
  });

  test.each([
    ['symbol,price\nA/B,"1,234"', /line 2: "1,234" may be thousands/],
    ["symbol;price\nA/B;1.234", /may be thousands/],
    ["symbol,price\nA/B,1,234.5", /more cells/],
    ["symbol,price\nA/B,-1", /no plain number/],
    ["symbol,price,size\nA/B,1,", /has no size/],
    ["symbol,price,qty\nA/B,1,2", /column "qty"/],
    ["symbol,bid,ask\nA/B,3,2", /above its ask/],
    ["date,symbol,bid,ask\n1,A/B,1,3\n2,A/B,2,4", /history/],
    ["symbol,bid,ask,bid size\nA/B,1,2,3", /one side only/],
    ["symbol,bid,ask,bid size,ask size\nA/B,,2,3,4", /a size and no price/],
    ["A/B,1", /no header/],
    ["s\0y\0", /UTF-8/],
  ])("%j is refused with its cause", (text, message) => {
    expect(() => parsePrices(text)).toThrow(message);
  });
});

test("a price file of many columns and many rows is read by its known columns", () => {
  const books = parsePrices(`symbol${",".repeat(30_000)}price\n${"A/B\n".repeat(1000)}A/B${",".repeat(30_000)}2`);
  expect(books.get("A/B").bids).toEqual([{ price: "2" }]);
});
