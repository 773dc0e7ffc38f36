import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { isAlive, Site, until } from "../../support/host.ts";
import { addArgs, Binance, keysOf } from "./binance.ts";
import { agreed, exchangeProcess, trader } from "./support.ts";

const POST = "POST /api/v3/order";
/** It fills at once, so the exchange would take its client id a second time. */
const buy = { side: "buy", amount: "0.001" };
const never = () => new Promise(() => {});

let site, binance, ada;

beforeAll(async () => {
  [site, binance] = await Promise.all([Site.start(), Binance.start()]);
  await agreed(site, addArgs("spot", binance), keysOf(binance));
});
beforeEach(async () => {
  ada = await trader(site, "spot", "--currency USDT --max-order 100 --max-daily 10000");
  binance.requests = [];
  binance.orders = [];
  binance.trades = [];
});
afterAll(() => Promise.all([site.close(), binance.close()]));

async function crashOnceItArrives(calls, onArrival) {
  await ada.account();
  const { pid } = exchangeProcess(site);
  let killed;
  binance.next(POST, (_, accept) => {
    killed = site.stopHost("SIGKILL");
    onArrival(accept);
    return never();
  });
  await Promise.allSettled(calls.map(ada.attempt));
  await killed;
  await until(() => !isAlive(pid), "the exchange's process to end with the host");
  await site.startHost();
}

test("kill -9 after the exchange has accepted: the repeat finds the order", async () => {
  const request = { ...buy, requestId: "once" };
  await crashOnceItArrives([request], (accept) => accept());
  expect(await ada.order(request)).toMatchObject({ status: "filled", orderId: binance.orders[0].clientOrderId });
  expect(binance.posts()).toHaveLength(1);
});

test("kill -9 between the record and the send: what was recorded is never sent", async () => {
  const requests = Array.from({ length: 60 }, (_, at) => ({ ...buy, requestId: `${at}` }));
  await crashOnceItArrives(requests, (accept) => accept());
  const arrived = binance.posts().length;
  const { orders } = await ada.account();
  expect(orders.filter(({ note }) => /ended before the order left/.test(note)).length).toBeGreaterThan(0);
  await Promise.all(orders.map(({ requestId }) => ada.attempt({ ...buy, requestId })));
  expect(binance.posts()).toHaveLength(arrived);
  expect(new Set(orders.filter(({ status }) => status === "filled").map(({ orderId }) => orderId))).toEqual(
    new Set(binance.orders.map(({ clientOrderId }) => clientOrderId)),
  );
});

test("an order still on its way stays unknown, and the next order settles it once it has arrived", async () => {
  const request = { ...buy, requestId: "slow" };
  let arrive;
  await crashOnceItArrives([request], (accept) => {
    arrive = accept;
  });
  // However long the restart took, the exchange's clock says that the window is still open.
  const clock = binance.now;
  binance.now = () => Number(binance.posts()[0].parameters.timestamp) + 4000;
  const { status, orderId } = await ada.order(request);
  expect(status).toBe("unknown");
  expect(arrive().body.status).toBe("FILLED");
  binance.now = clock;
  await ada.order({ ...buy, requestId: "next" });
  const sends = (await site.journal()).filter(({ send }) => send === orderId);
  expect(sends.map(({ outcome }) => outcome)).toEqual(["sent"]);
  expect(binance.posts()).toHaveLength(2);
});

test("a time-out is unknown and counts against the daily limit, until the exchange can no longer take the order", async () => {
  const request = { ...buy, requestId: "lost" };
  let arrive;
  binance.next(POST, (_, accept) => {
    arrive = accept;
    return never();
  });
  expect(await ada.order(request)).toMatchObject({ status: "unknown", note: expect.stringContaining("timed out") });
  expect((await ada.order(request)).status).toBe("unknown");
  expect(await ada.usedToday()).toBe("50.5");
  binance.ahead += 6000;
  expect((await ada.refused(request)).order).toMatchObject({ status: "failed" });
  expect(await ada.usedToday()).toBe("0");
  expect(arrive().body.code).toBe(-1021);
  expect(binance.posts()).toHaveLength(1);
});

test("the exchange's process ends when idle, and comes back", async () => {
  await site.stopHost();
  site.configure({ limits: { idleSeconds: 0.3 } });
  await site.startHost();
  await ada.account();
  await until(() => !exchangeProcess(site));
  expect((await ada.order({ ...buy, requestId: "back" })).status).toBe("filled");
});

// Last, since the ban stands for the rest of the file.
test("a ban's Retry-After outlasts the host", async () => {
  binance.next(POST, () => binance.tooManyRequests(600, 418));
  expect((await ada.refused({ ...buy, requestId: "banned" })).order.status).toBe("failed");
  const asked = binance.requests.length;
  await site.stopHost("SIGKILL");
  await site.startHost();
  const { code, retryAfterSeconds } = await ada.refused({ ...buy, requestId: "too soon" });
  expect([code, retryAfterSeconds > 500]).toEqual(["limit", true]);
  expect(binance.requests).toHaveLength(asked);
});
