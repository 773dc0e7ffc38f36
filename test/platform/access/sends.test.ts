import { rmSync } from "node:fs";
import * as fc from "fast-check";
import { pino } from "pino";
import { afterAll, expect, test, vi } from "vitest";
import { Gate } from "../../../src/platform/access/gate.ts";
import { Owner } from "../../../src/platform/access/owner.ts";
import { findPrincipal } from "../../../src/platform/access/principals.ts";
import { Sends } from "../../../src/platform/access/sends.ts";
import { Home } from "../../../src/platform/store/home.ts";
import { temporaryFolder } from "../../support/host.ts";

const [MINUTE, DAY] = [60_000, 86_400_000];

const home = new Home(temporaryFolder());
const owner = await Owner.open(home);
const gate = new Gate(owner.store, owner.journal, home.readConfig().limits, pino({ level: "silent" }));
const sends = new Sends(owner.store, gate);
await owner.addPrincipal("trader");
const caller = findPrincipal(owner.store, "trader");
afterAll(async () => {
  vi.useRealTimers();
  await owner.store.drain();
  owner.close();
  rmSync(home.path, { recursive: true });
});

const near = (time) => fc.integer({ min: -2, max: 2 }).map((off) => time + off);
const step = fc.record({
  // The clock may also be set back.
  wait: fc.oneof(near(0), near(MINUTE), near(DAY), near(DAY - MINUTE), fc.integer({ min: -MINUTE, max: DAY / 2 })),
  cents: fc.integer({ min: 1, max: 1e9 }),
  unit: fc.constantFrom("USDT", "EUR"),
  fails: fc.option(fc.nat(), { freq: 2 }),
});

test("a day's use is the exact sum of the last 24 hours' sends that did not fail", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  let venues = 0;
  const property = fc.property(fc.array(step, { minLength: 5, maxLength: 20 }), async (steps) => {
    const [need, made] = [{ verb: "order", on: `market:v${++venues}` }, []];
    await owner.addGrant("trader", { on: need.on, verbs: ["order"], limits: {}, expiresAt: null });
    let now = 30_000 * DAY;
    for (const { wait, cents, unit, fails } of steps) {
      now += wait;
      vi.setSystemTime(now);
      const intent = { caller, need, asked: {}, amount: `${cents / 100}`, unit, objection() {}, dailyLimit() {} };
      made.push({ ...(await sends.claim(intent, () => {})), at: now, cents, unit });
      const settled = made.at(fails === null ? -1 : fails % made.length);
      settled.failed = fails !== null;
      await sends.settle(settled.id, settled.failed ? "failed" : "sent");
      const counted = made.filter((one) => one.unit === unit && one.at > now - DAY && !one.failed);
      expect(sends.usedToday(caller, need.on, unit).times(100).toNumber()).toBe(
        counted.reduce((sum, one) => sum + one.cents, 0),
      );
    }
  });
  const roundTheDay = [0, DAY - 1, 1].map((wait) => ({ wait, cents: 1, unit: "EUR", fails: null }));
  await fc.assert(property, { seed: 1, numRuns: 60, examples: [[roundTheDay]] });
});
