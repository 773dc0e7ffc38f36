import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { Site, until } from "../../support/host.ts";
import { asOwner } from "../../support/rig.ts";
import { onTerminal, Terminal } from "../../support/terminal.ts";
import { addArgs, Binance, keysOf, refusal } from "./binance.ts";
import { agreed, exchangeProcess, grantArgs, trader, units } from "./support.ts";

const POST = "POST /api/v3/order";
const WIDE = "--currency USDT --max-order 1000000000000 --max-daily 1000000000000";
const resting = { side: "buy", amount: "0.001", price: "40000" };

let site, binance, ada, sent;
/** The orders that have reached the exchange in this test. */
const posts = () => binance.posts().slice(sent);

beforeAll(async () => {
  [site, binance] = await Promise.all([Site.start(), Binance.start()]);
  const terminal = await new Terminal(site, addArgs("spot", binance).slice(0, -4)).agrees();
  for (const [question, answer] of [
    [/API key, which/, binance.apiKey],
    [/secret, which/, binance.secret],
  ]) {
    await terminal.sees(question);
    terminal.type(answer);
  }
  const { status, output } = await terminal.ended;
  expect(status, output).toBe(0);
  expect(output).toMatch(/LIVE.*NO withdrawal rights/s);
  expect(output).not.toMatch(/loopback(Key|Secret)/);
  ada = await trader(site, "spot", WIDE);
});
beforeEach(() => {
  binance.reset();
  sent = binance.posts().length;
});
afterAll(() => Promise.all([site.close(), binance.close()]));

test("the loopback exchange takes the published example's signature, and only within its window", async () => {
  const server = await Binance.start();
  server.secret = "NhqPtmdSJYdKjVHjA7PZj4Mge3R5YNiP1e3UZjInClVN65XAbvqqM6A7H5fATj0j";
  const example =
    "symbol=LTCBTC&side=BUY&type=LIMIT&timeInForce=GTC&quantity=1&price=0.1&recvWindow=5000&timestamp=1499827319559&signature=c8db56825ae71d6d79447849e617115f4a920fa2acdcab2b053c4b2838bd6b71";
  const codeFor = async (body, late) => {
    server.now = () => 1499827319559 + late;
    const headers = { "X-MBX-APIKEY": server.apiKey };
    return (await (await fetch(`${server.url}/api/v3/order`, { method: "POST", headers, body })).json()).code;
  };
  // Past the signature and the clock, all that is wrong is a symbol which it does not list.
  expect(await codeFor(example, 5000)).toBe(-1121);
  expect(await codeFor(example, 5001)).toBe(-1021);
  expect(await codeFor(example.replace("quantity=1", "quantity=2"), 0)).toBe(-1022);
  server.close();
});

describe("the owner", () => {
  test.each([
    ["a wrong secret", (args) => args, { SECRET: "wrong-secret" }, /Signature for this request is not valid/],
    ["an exchange that could not settle", (args) => args.with(4, "kraken"), {}, /settled by its client id/],
    [
      "http off loopback",
      (args) => [...args.with(6, "http://exchange.invalid"), "--paper"],
      {},
      /--url takes an https/,
    ],
    ["the name paper", (args) => args.with(2, "Paper"), {}, /always paper/],
  ])("cannot add a venue with %s", async (_, change, keys, message) => {
    const result = await onTerminal(site, change(addArgs("other", binance)), "yes", { ...keysOf(binance), ...keys });
    expect(result).toMatchObject({ status: 1, output: expect.stringMatching(message) });
    expect((await site.json("market", "list")).venues.map(({ name }) => name)).toEqual(["paper", "spot"]);
  });

  test("must be at a terminal, and must limit a live grant", async () => {
    expect((await site.cli(addArgs("other", binance), { env: keysOf(binance) })).stderr).toMatch(/no terminal/);
    const { stderr } = await site.cli(grantArgs(ada.name, "spot", "--currency USDT --max-order 5"));
    expect(stderr).toMatch(/LIVE.*--max-daily/);
    expect(ada.shown).toMatch(/market:spot, LIVE/);
  });

  test("is told of the orders that could not be cancelled, here on Binance.US's adapter", async () => {
    await agreed(site, addArgs("us", binance, "binanceus"), keysOf(binance));
    const bob = await trader(site, "us", WIDE);
    const { orderId } = await bob.order({ ...resting, requestId: "a" });
    binance.intercept = ({ route }, usual) => (route.startsWith("DELETE") ? refusal(-1001, "Down.", 500) : usual());
    const [{ id }] = (await bob.call("list_grants")).grants.slice(-1);
    await site.stopHost();
    const revoked = await site.cli(["grant", "revoke", id]);
    const removed = await site.json("market", "remove", "us").finally(() => site.startHost());
    expect(revoked).toMatchObject({ status: 1, stderr: expect.stringContaining(`may still fill: ${orderId}`) });
    expect(removed.note).toContain(orderId);
    expect((await bob.refused({ ...resting, requestId: "b" })).code).toBe("forbidden");
    expect(posts()).toHaveLength(1);
  });
});

test("places, reads and cancels an order, with its partial fill and fee", async () => {
  const request = { side: "buy", amount: 0.003, price: "40000.10", requestId: "life" };
  const order = await ada.order(request);
  expect(order).toMatchObject({ paper: false, status: "open", filled: "0", value: "120.0003" });
  const there = binance.orders.at(-1);
  expect(there).toMatchObject({ clientOrderId: order.orderId, origQty: "0.00300000", price: "40000.10000000" });
  binance.fill(there, units("0.001"), "40000.10");
  const progress = { filled: "0.001", cost: "40.0001", fees: { BTC: "0.000001" } };
  const { orders, balances } = await ada.account({ orderId: order.orderId });
  expect(orders).toMatchObject([{ status: "open", ...progress }]);
  expect(balances).toEqual({
    USDT: { free: "4723846123456.89208129", reserved: "0.00000001", total: "4723846123456.8920813" },
  });
  const used = await ada.usedToday();
  expect(await ada.cancel(order)).toMatchObject({ status: "cancelled", ...progress });
  expect(there.status).toBe("CANCELED");
  expect(await ada.usedToday()).toBe(used);
  expect(await ada.order({ ...request, amount: "0.0030" })).toMatchObject({
    orderId: order.orderId,
    status: "cancelled",
  });
  expect((await ada.refused({ ...request, amount: "0.004" })).message).toMatch(/used for something else/);
  expect(posts()).toHaveLength(1);
});

test("a cancel that comes after the fill says so", async () => {
  const order = await ada.order({ ...resting, requestId: "late" });
  binance.fill(binance.orders.at(-1), units("0.001"), "40000");
  expect(await ada.cancel(order)).toMatchObject({ status: "filled", cost: "40" });
});

test("a market order goes as a limit that cannot follow a thin book", async () => {
  const order = await ada.order({ side: "buy", amount: "1", requestId: "thin" });
  expect(posts()).toMatchObject([{ parameters: { type: "LIMIT", timeInForce: "IOC", price: "50500" } }]);
  expect(order).toMatchObject({ status: "expired", filled: "0.03", cost: "1502", fees: { BTC: "0.00003" } });
});

test("more digits than a float holds reach the exchange as they were given", async () => {
  await ada.order({ side: "buy", amount: "12345678901234.00001", price: "0.01", requestId: "digits" });
  expect(posts()[0].parameters.quantity).toBe("12345678901234.00001");
});

test("what a grant or a step forbids never reaches the exchange", async () => {
  const bob = await trader(site, "spot", "--currency USDT --max-order 100 --max-daily 1000");
  for (const [request, message] of [
    [{ side: "sell", amount: "0.01", price: "600" }, /100 USDT an order, and this is 499.9\./],
    [{ side: "buy", amount: "0.002" }, /this is 101\./],
    [{ ...resting, amount: "0.001001" }, /step of 0.00001. Give 0.001 or 0.00101/],
    [{ ...resting, price: "40000.001" }, /step of 0.01/],
    [{ ...resting, symbol: "ETH/USDT" }, /no spot symbol/],
    [{ ...resting, params: { type: "margin" } }, /params/],
    [{ ...resting, requestId: undefined }, /give a requestId/],
  ])
    expect((await bob.refused({ requestId: "no", ...request })).message).toMatch(message);
  expect(posts()).toEqual([]);

  const { orderId, venueOrderId } = await ada.order({ ...resting, requestId: "hers" });
  for (const id of [orderId, venueOrderId])
    expect((await bob.refusal("market_cancel", { venue: "spot", orderId: id })).code).toBe("not_found");
  expect((await bob.account()).orders).toEqual([]);
  expect(binance.orders.at(-1).status).toBe("NEW");
});

test("a hundred calls at once stay within the day's limit, and twenty of one request make one order", async () => {
  const bob = await trader(site, "spot", "--currency USDT --max-order 100 --max-daily 1000");
  const same = await Promise.all(Array.from({ length: 20 }, () => bob.order({ ...resting, requestId: "same" })));
  expect(new Set(same.map(({ orderId, status }) => `${orderId} ${status}`))).toEqual(
    new Set([`${same[0].orderId} open`]),
  );
  const all = await Promise.all(
    Array.from({ length: 100 }, (_, at) => bob.attempt({ ...resting, requestId: `${at}` })),
  );
  expect(posts()).toHaveLength(25);
  expect(all.filter(({ body }) => body.error?.code === "limit")).toHaveLength(76);
  expect(await bob.usedToday()).toBe("1000");
});

test("a rejection is failed, uses none of the daily limit, and is not sent again", async () => {
  const used = await ada.usedToday();
  for (const _ of [1, 2])
    expect(await ada.refused({ ...resting, amount: "0.00001", requestId: "small" })).toMatchObject({
      message: expect.stringContaining("MIN_NOTIONAL"),
      order: { status: "failed" },
    });
  expect(posts()).toHaveLength(1);
  expect(await ada.usedToday()).toBe(used);
});

test("after the clocks have drifted apart, a cancel works at a later try", async () => {
  const order = await ada.order({ ...resting, requestId: "clock" });
  const cancel = () => ada.post("market_cancel", { venue: "spot", orderId: order.orderId });
  binance.ahead += 60_000;
  expect((await cancel()).body.error.message).toMatch(/recvWindow.*may still be open/);
  await until(async () => (await cancel()).status === 200);
  expect(binance.orders.at(-1).status).toBe("CANCELED");
});

test.each([429, 418])("after a %i nothing is asked until its Retry-After", async (status) => {
  binance.next(POST, () => binance.tooManyRequests(1, status));
  expect((await ada.refused({ ...resting, requestId: `${status}` })).order.status).toBe("failed");
  const asked = binance.requests.length;
  const again = { ...resting, requestId: `after ${status}` };
  expect(await ada.refused(again)).toMatchObject({ code: "limit", retryAfterSeconds: 1 });
  expect(binance.requests).toHaveLength(asked);
  await sleep(1100);
  expect((await ada.order(again)).status).toBe("open");
});

test.each([
  ["a 503", { status: 503, body: "Service Unavailable" }],
  ["a 500 with a rejection's code", refusal(-1013, "Filter failure: LOT_SIZE", 500)],
  ["-1007 with a 400", refusal(-1007, "Send status unknown; execution status unknown.")],
  ["an empty 200", { body: {} }],
  ["a lost connection", "drop"],
])("%s is unknown, and is settled by client id", async (name, answer) => {
  binance.next(POST, (_, accept) => accept() && answer);
  const request = { side: "buy", amount: "0.001", requestId: name };
  const { status, orderId } = await ada.order(request);
  expect(status).toBe("unknown");
  expect(await ada.order(request)).toMatchObject({ orderId, status: "filled", fees: { BTC: "0.000001" } });
  expect(binance.requests.some(({ parameters }) => parameters.origClientOrderId === orderId)).toBe(true);
  expect(posts()).toHaveLength(1);
});

test("an order that waits in the rate limiter does not leave once its grant is revoked", async () => {
  const bob = await trader(site, "spot", WIDE);
  const { id } = (await site.json("grant", "list", bob.name)).grants.at(-1);
  const { pid } = exchangeProcess(site);
  binance.next(POST, (_, accept) => process.kill(pid, "SIGSTOP") && accept());
  const calls = Promise.all(Array.from({ length: 60 }, (_, at) => bob.attempt({ ...resting, requestId: `${at}` })));
  await until(() => posts().length);
  await asOwner(site, (owner) => owner.revokeGrant(id));
  const revokedAt = binance.now();
  process.kill(pid, "SIGCONT");
  const held = (await calls).filter(({ body }) => body.error?.order?.status === "failed");
  expect(held.length).toBeGreaterThan(0);
  expect(posts().filter(({ parameters }) => parameters.timestamp >= revokedAt)).toEqual([]);
  const arrived = posts().map(({ parameters }) => parameters.newClientOrderId);
  expect(held.filter(({ body }) => arrived.includes(body.error.order.orderId))).toEqual([]);
  const resolved = ({ clientOrderId, status }) => !arrived.includes(clientOrderId) || status === "CANCELED";
  await until(() => binance.orders.every(resolved), "those that had left to be cancelled");
});

test("a paper venue on the public book sends no key and no order", async () => {
  const asked = binance.requests.length;
  await agreed(site, ["market", "add", "shadow", "--paper", "--exchange", "binance", "--url", binance.url]);
  const bob = await trader(site, "shadow");
  expect(await bob.order({ side: "buy", amount: "1" })).toMatchObject({ paper: true, filled: "0.03", cost: "1502" });
  expect((await bob.order({ side: "buy", amount: "1" })).filled).toBe("0");
  expect(binance.requests.slice(asked).filter(({ key, route }) => key || !route.startsWith("GET"))).toEqual([]);
});

test("no key, secret or signature reaches a result, the log or the journal, though the server repeats them", async () => {
  const echo = ({ key, query, body }) =>
    `echo ${key} ${binance.secret} ${query} ${body}`.replace(/symbol.*timestamp/, "");
  const results = [];
  for (const answer of [(said) => refusal(-2010, said), (said) => ({ status: 502, body: said }), () => "drop"]) {
    binance.intercept = (request, usual) => (request.key ? answer(echo(request)) : usual());
    results.push(await ada.attempt({ ...resting, requestId: `echo ${results.length}` }), await ada.account());
    results.push(await ada.post("market_cancel", { venue: "spot", orderId: binance.orders[0].clientOrderId }));
  }
  expect(JSON.stringify(results)).toContain("echo [secret] [secret]");
  const all = JSON.stringify([results, site.log, await site.journal(), await site.json("market", "list")]);
  const signatures = binance.requests.flatMap(({ parameters }) => parameters.signature ?? []);
  expect([binance.apiKey, binance.secret, ...signatures].filter((one) => all.includes(one.slice(0, 20)))).toEqual([]);
  expect(binance.requests.filter(({ status }) => status === 404)).toEqual([]);
});
