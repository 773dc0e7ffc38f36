import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { jsonOf, overHttp } from "../../support/clients.ts";
import { Site } from "../../support/host.ts";
import { agreed, exchangeProcess, grantArgs, trader } from "./support.ts";

let site, loaded;

beforeAll(async () => {
  site = new Site();
  loaded = join(site.folder, "loaded.txt");
  site.write(
    "hooks.mjs",
    `import { appendFileSync } from "node:fs";
    export function load(url, context, next) { appendFileSync(${JSON.stringify(loaded)}, url + "\\n"); return next(url, context); }`,
  );
  site.write("watch.mjs", 'import { register } from "node:module"; register("./hooks.mjs", import.meta.url);');
  site.env = { NODE_OPTIONS: `--import ${join(site.project, "watch.mjs")}` };
  await site.startHost();
});
afterAll(() => site.close());

test("paper needs a grant and nothing else, on both endpoints, and loads no ccxt", async () => {
  expect(readFileSync(loaded, "utf8")).not.toMatch(/markets\/trading|decimal\.js/);
  const stranger = await site.agent("stranger");
  const buy = { symbol: "btc/usdt", side: "buy", amount: 0.6, requestId: "first" };
  expect((await stranger.refusal("market_order", buy)).message).toContain(
    "armature grant add stranger --on market:paper",
  );
  expect((await stranger.refusal("market_venues")).message).toContain("--on market:paper");

  const ada = await trader(site, "paper");
  expect(ada.shown).toMatch(/market:paper, PAPER.*made-up/);
  const host = await overHttp("2.x", site.info.hostUrl, ada.credential);
  const api = await overHttp("1.x", site.info.apiUrl, ada.apiKey);
  const order = await jsonOf(host, "market_order", buy);
  expect(order).toMatchObject({ paper: true, status: "filled", cost: "30010", fees: { USDT: "30.01" } });
  await api.listTools();
  expect(await jsonOf(api, "trade_order", buy)).toEqual(order);
  expect(await jsonOf(api, "trade_cancel", { orderId: order.orderId })).toEqual(order);
  expect(await jsonOf(api, "trade_account")).toMatchObject({
    about: expect.stringMatching(/PAPER.*made-up/),
    balances: { USDT: { total: "69959.99" }, BTC: { free: "0.6" } },
    orders: [order],
  });
  expect(await jsonOf(api, "trade_venues", { symbol: "ETH/USDT" })).toMatchObject({
    venues: [{ venue: "paper", paper: true, symbols: ["BTC/USDT", "ETH/USDT"] }],
    book: { asks: [{ price: "2501" }, { price: "2505" }] },
  });
  await Promise.all([host.close(), api.close()]);

  expect(readFileSync(loaded, "utf8")).toContain("markets/trading");
  expect(readFileSync(loaded, "utf8")).not.toContain("ccxt");
  expect(exchangeProcess(site)).toBeUndefined();
});

test("a resting order reserves funds, and fills in parts as the price file changes, across a restart", async () => {
  const quote = (ask, size) => site.write("prices.csv", `\uFEFFsymbol,bid,ask,size\r\nBTC/USDT,90,${ask},${size}\r\n`);
  const prices = join(site.project, quote(100, 1));
  await agreed(site, ["market", "add", "file", "--paper", "--prices", prices, "--balance", "usdt=1000"]);
  const [ada, bob] = [await trader(site, "file"), await trader(site, "file")];
  const order = await ada.order({ side: "buy", amount: "5", price: "101" });
  expect(order).toMatchObject({ status: "open", filled: "1", cost: "100" });
  expect((await ada.account()).balances.USDT).toEqual({ total: "899.9", reserved: "404.404", free: "495.496" });
  expect((await ada.refused({ side: "buy", amount: "5", price: "100" })).message).toMatch(/needs 500.5 USDT/);
  expect((await ada.refused({ side: "sell", amount: "2" })).message).toMatch(/needs 2 BTC/);
  expect(await bob.account()).toMatchObject({ balances: { USDT: { free: "1000" } }, orders: [] });

  await site.stopHost("SIGKILL");
  site.env = undefined;
  await site.startHost();
  expect((await ada.account()).orders).toMatchObject([{ filled: "1" }]);
  quote(99, 1.5);
  expect((await ada.account()).orders).toMatchObject([{ filled: "2.5", cost: "251.5" }]);
  quote("soon", 1);
  expect((await ada.account()).note).toMatch(/out of date.*line 2/);
  expect(await ada.cancel(order)).toMatchObject({ status: "cancelled", filled: "2.5" });
  expect((await ada.account()).balances.USDT).toEqual({ total: "748.2485", reserved: "0", free: "748.2485" });
});

test("a hundred calls at once cannot pass the day's limit, nor can cancelling", async () => {
  const ada = await trader(site, "paper", "--currency usdt --max-daily 1000 --symbols btc/usdt");
  const resting = { side: "buy", amount: "0.001", price: "30000" };
  const all = await Promise.all(Array.from({ length: 100 }, () => ada.attempt(resting)));
  expect(all.filter(({ body }) => body.error?.code === "limit")).toHaveLength(67);
  const { orders, balances } = await ada.account();
  expect([orders.length, balances.USDT.reserved]).toEqual([33, "990.99"]);
  await ada.cancel(orders[0]);
  expect((await ada.refused(resting)).code).toBe("limit");
  expect((await ada.refused({ ...resting, symbol: "ETH/USDT" })).message).toMatch(/allows only btc\/usdt/i);
});

test("what is not a clear order, or a clear grant, is refused", async () => {
  const ada = await trader(site, "paper", "--currency EUR --max-order 5");
  for (const [request, message] of [
    ...["0", -1, "1,5", "0x10", "1e400", ""].map((amount) => [{ amount }, /decimal above zero/]),
    [{ amount: 0.1 + 0.2 }, /off the venue's step/],
    [{ type: "limit" }, /needs a price/],
    [{ type: "market", price: 5 }, /has no price/],
    [{ symbol: "BTCUSDT" }, /BASE\/QUOTE/],
    [{}, /priced in EUR/],
  ])
    expect((await ada.refused({ side: "buy", amount: "1", ...request })).message).toMatch(message);
  expect((await ada.account()).orders).toEqual([]);
  expect((await site.cli(grantArgs(ada.name, "paper", "--max-order 5"))).stderr).toMatch(/needs --currency/);
});
