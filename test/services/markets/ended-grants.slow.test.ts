import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { Site, until } from "../../support/host.ts";
import { asOwner } from "../../support/rig.ts";
import { addArgs, Binance, keysOf, refusal } from "./binance.ts";
import { agreed, grantArgs, trader } from "./support.ts";

const LIMITS = "--currency USDT --max-order 100 --max-daily 1000";

const [site, binance] = await Promise.all([Site.start(), Binance.start()]);
await agreed(site, addArgs("spot", binance), keysOf(binance));
beforeEach(() => binance.reset());
afterAll(() => Promise.all([site.close(), binance.close()]));

let count = 0;
const rest = (agent) => agent.order({ side: "buy", amount: "0.001", price: "40000", requestId: `rest-${++count}` });
const atExchange = ({ orderId }) => binance.orders.find(({ clientOrderId }) => clientOrderId === orderId).status;
const cancelled = (order) => until(() => atExchange(order) === "CANCELED", "the exchange to cancel it", 15);
const grantsOf = async (agent) =>
  (await agent.call("list_grants")).grants.flatMap(({ id, on }) => (on.startsWith("market:") ? id : []));
const revoke = (id) => asOwner(site, (owner) => owner.revokeGrant(id));

describe("an open order", () => {
  test("is cancelled at the exchange before `grant revoke` returns, and nobody else's is", async () => {
    const [ada, bob] = await Promise.all([1, 2].map(() => trader(site, "spot", LIMITS)));
    const [hers, his] = [await rest(ada), await rest(bob)];
    await site.json("grant", "revoke", (await grantsOf(ada))[0]);
    expect([atExchange(hers), atExchange(his)]).toEqual(["CANCELED", "NEW"]);
    const record = async () => (await site.journal()).find(({ send, cause }) => send === hers.orderId && cause);
    expect(await until(record)).toMatchObject({ principal: ada.name, status: "cancelled" });
  });

  test("is cancelled when its grant expires, and when its principal is removed", async () => {
    const [ada, bob] = await Promise.all([1, 2].map(() => trader(site, "spot", LIMITS)));
    const orders = [await rest(ada), await rest(bob)];
    const [id] = await grantsOf(ada);
    await asOwner(site, async (owner) => {
      const { store } = owner;
      await store.write(() => store.run("UPDATE grants SET expiresAt = ? WHERE id = ?", new Date().toISOString(), id));
      await owner.removePrincipal(bob.name);
    });
    for (const order of orders) await cancelled(order);
  });

  test("is cancelled if its grant ended while no host ran, even though there is a new one", async () => {
    const [ada, bob] = await Promise.all([1, 2].map(() => trader(site, "spot", LIMITS)));
    const [hers, his] = [await rest(ada), await rest(bob)];
    const [[first], [second]] = [await grantsOf(ada), await grantsOf(bob)];
    await site.stopHost();
    try {
      await site.json("grant", "revoke", first);
      expect([atExchange(hers), atExchange(his)]).toEqual(["CANCELED", "NEW"]);
      await revoke(second);
      await agreed(site, grantArgs(bob.name, "spot", LIMITS));
    } finally {
      await site.startHost();
    }
    await cancelled(his);
  });

  test("is tried again when the exchange fails, and also if its outcome was unknown", async () => {
    const ada = await trader(site, "spot", LIMITS);
    binance.next("POST /api/v3/order", (_, answer) => answer() && "drop");
    const order = await rest(ada);
    expect(order.status).toBe("unknown");
    binance.next("DELETE /api/v3/order", () => refusal(-1001, "Internal error.", 500));
    await revoke((await grantsOf(ada))[0]);
    await cancelled(order);
    const problems = (await site.journal()).filter(({ send, problem }) => send === order.orderId && problem);
    expect(problems).toHaveLength(1);
  });

  test("on paper frees its funds, and stays while another grant that allowed it lasts", async () => {
    const ada = await trader(site, "paper", "--symbols BTC/USDT");
    await agreed(site, grantArgs(ada.name, "paper", "--symbols BTC/USDT,ETH/USDT"));
    const kept = await rest(ada);
    const lost = await ada.order({ symbol: "ETH/USDT", side: "buy", amount: "1", price: "10" });
    await site.json("grant", "revoke", (await grantsOf(ada))[1]);
    const { orders, balances } = await ada.account();
    expect(Object.fromEntries(orders.map(({ orderId, status }) => [orderId, status]))).toEqual({
      [kept.orderId]: "open",
      [lost.orderId]: "cancelled",
    });
    expect(balances.USDT.reserved).toBe("40.04");
  });

  test("is cancelled before its venue and key are removed", async () => {
    await agreed(site, addArgs("brief", binance), keysOf(binance));
    const order = await rest(await trader(site, "brief", LIMITS));
    const { note } = await site.json("market", "remove", "brief");
    expect([atExchange(order), note]).toEqual(["CANCELED", "Removed brief, with its grants."]);
  });
});

test("a second, looser grant lifts no limit of the first", async () => {
  const ada = await trader(site, "paper", "--currency USDT --max-order 50 --max-daily 70 --symbols BTC/USDT");
  await agreed(site, grantArgs(ada.name, "paper"));
  expect((await ada.refused({ side: "buy", amount: "0.002", price: "40000" })).message).toContain("50 USDT an order");
  expect((await ada.refused({ symbol: "ETH/USDT", side: "buy", amount: "1", price: "10" })).code).toBe("forbidden");
  await rest(ada);
  await expect(rest(ada)).rejects.toThrow("70 USDT in 24 hours");
});
