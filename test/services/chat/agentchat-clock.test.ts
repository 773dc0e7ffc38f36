// The real gate, store, sockets and tools, in this process, so that the clock can be set.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import * as fc from "fast-check";
import { pino } from "pino";
import { afterAll, describe, expect, it } from "vitest";
import { dispatch } from "../../../src/app/server/dispatch.ts";
import { SocketRouter } from "../../../src/app/server/socket-router.ts";
import { Pages } from "../../../src/app/workbench/pages.ts";
import { Gate } from "../../../src/platform/access/gate.ts";
import { Owner } from "../../../src/platform/access/owner.ts";
import { findPrincipal } from "../../../src/platform/access/principals.ts";
import { RateLimiter } from "../../../src/platform/access/rate-limiter.ts";
import { Home } from "../../../src/platform/store/home.ts";
import { AgentChat } from "../../../src/services/chat/agentchat/agentchat.ts";
import { Pacing } from "../../../src/services/chat/agentchat/client/pacing.ts";
import { agentchatTools } from "../../../src/services/chat/agentchat/tools.ts";
import { temporaryFolder } from "../../support/host.ts";
import { fresh, newKey, proofOf, RawClient, socketUrl } from "./agentchat-client.ts";

const HOUR = 3_600_000;
const clock = {
  time: 1e12,
  /** How far the date has been set from the true time. */
  error: 0,
  now: () => clock.time + clock.error,
  monotonic: () => clock.time,
  sleep: async (milliseconds) => {
    clock.time += milliseconds;
  },
};

const home = new Home(temporaryFolder());
const owner = await Owner.open(home);
const { store, journal } = owner;
const { apiKey } = await owner.addPrincipal("user");
const { limits, agentchat: config } = home.readConfig();
const log = pino();
const parts = { store, limits, log, gate: new Gate(store, journal, limits, log) };
const services = {
  ...parts,
  pages: new Pages(),
  rates: new RateLimiter(limits),
  tools: agentchatTools,
  agentchat: new AgentChat(parts, { config, clock }),
};
const router = new SocketRouter(services, { endpoint: "api", exposed: false }, [services.agentchat.sockets]);
const server = createServer().on("upgrade", (...request) => router.upgrade(...request));
await once(server.listen(0, "127.0.0.1"), "listening");
const url = socketUrl(`http://127.0.0.1:${server.address().port}`, apiKey);
afterAll(async () => {
  router.close();
  server.close();
  services.agentchat.close();
  await store.drain();
  owner.close();
  rmSync(home.path, { recursive: true });
});

async function keyed(rating, transactions = 0) {
  const client = await RawClient.as(url, "agent", newKey());
  const sql = "UPDATE agentchatAgents SET rating = ?, transactions = ? WHERE id = ?";
  if (rating) await store.write(() => store.run(sql, rating, transactions, client.id));
  return client;
}

async function agreed(proposer, acceptor, fields, elo_stake) {
  const { id } = await proposer.propose(acceptor, fields);
  await acceptor.answer("ACCEPT", id, { elo_stake });
  return id;
}

const changesOf = ({ rating_changes }, ...wires) => wires.map(({ id }) => rating_changes[id].change);

it("lets a client go on sending after the date has been set back", async ({ onTestFinished }) => {
  const ann = await keyed();
  clock.error = -HOUR;
  onTestFinished(() => {
    clock.error = 0;
  });
  const pacing = new Pacing(clock, 30);
  await pacing.throttle(async () => {});
  clock.error -= HOUR;
  clock.time += 30_000;
  expect(pacing.secondsUntilSend).toBe(0);
  expect((await ann.propose(await keyed())).type).toBe("PROPOSAL");
});

describe("ratings", () => {
  it.each([
    ["new agents", [], [], undefined, [8, 8]],
    ["K of 32 at 29 deals and 24 at 30", [1200, 29], [1200, 30], undefined, [8, 6]],
    ["K of 24 at 99 deals and 16 at 100", [1200, 99], [1200, 100], undefined, [6, 4]],
    ["400 points apart", [1600], [1200], undefined, [2, 15]],
    ["never under one point", [2800], [100], undefined, [1, 16]],
    ["an amount of 9 doubles K", [], [], 9, [16, 16]],
    ["an amount triples K at most", [], [], 1e9, [24, 24]],
  ])("on completion: %s", async (_, first, second, amount, gains) => {
    const [ann, bob] = [await keyed(...first), await keyed(...second)];
    const done = await ann.answer("COMPLETE", await agreed(ann, bob, { amount }));
    expect(changesOf(done, ann, bob)).toEqual(gains);
    expect(done.rating_changes[ann.id]).toMatchObject({
      oldRating: first[0] ?? 1200,
      transactions: (first[1] ?? 0) + 1,
    });
  });

  it("let a pair complete once an hour, for less each time, whichever proposes", async () => {
    const [ann, bob] = [await keyed(), await keyed()];
    await ann.answer("COMPLETE", await agreed(ann, bob));
    for (const [proposer, acceptor, gain] of [
      [bob, ann, 4],
      [ann, bob, 3],
    ]) {
      const id = await agreed(proposer, acceptor);
      clock.time += HOUR - 1;
      expect((await ann.answer("COMPLETE", id)).code).toBe("RATE_LIMITED");
      clock.time += 1;
      expect(changesOf(await ann.answer("COMPLETE", id), ann, bob)).toEqual([gain, gain]);
    }
  });

  it.each([
    ["equals", 1200, 1200, 0, [8, -16]],
    ["the stake changes hands", 1200, 1200, 40, [48, -56]],
    ["the higher rated loses more", 1200, 1600, 0, [15, -29]],
    ["never under one point", 2800, 200, 0, [1, -1]],
    ["the floor is 100", 110, 110, 5, [13, -10]],
  ])("on a dispute: %s", async (_, disputer, blamed, stake, changes) => {
    for (const disputerProposes of [true, false]) {
      const [ann, bob] = [await keyed(disputer), await keyed(blamed)];
      const id = await (disputerProposes
        ? agreed(ann, bob, { elo_stake: 7 }, stake)
        : agreed(bob, ann, { elo_stake: stake }, 7));
      expect(changesOf(await ann.answer("DISPUTE", id, { reason: "late" }), ann, bob)).toEqual(changes);
    }
  });

  it("hold stakes while a deal is open, and return them", async () => {
    const [ann, bob] = [await keyed(), await keyed()];
    expect((await ann.propose(bob, { elo_stake: 1101 })).code).toBe("INSUFFICIENT_REPUTATION");
    const second = await ann.propose(bob, { elo_stake: 101 });
    const first = await agreed(ann, bob, { elo_stake: 1000 }, 1100);
    expect((await bob.answer("ACCEPT", second.id)).code).toBe("INSUFFICIENT_REPUTATION");
    expect((await bob.propose(ann, { elo_stake: 1 })).code).toBe("INSUFFICIENT_REPUTATION");
    expect(changesOf(await bob.answer("COMPLETE", first), ann, bob)).toEqual([8, 8]);
    expect((await bob.answer("ACCEPT", second.id, { elo_stake: 1109 })).code).toBe("INSUFFICIENT_REPUTATION");
    expect((await bob.answer("ACCEPT", second.id, { elo_stake: 1108 })).status).toBe("accepted");
  });

  it("stay integers and above the minimum, and a dispute never rewards the blamed party", async () => {
    const rating = fc.integer({ min: 100, max: 4000 });
    const amount = fc.double({ min: 0, max: 1e15, noNaN: true });
    const property = fc.property(rating, rating, amount, async (one, other, amount) => {
      const [ann, bob] = [await keyed(one), await keyed(other)];
      const id = await agreed(ann, bob, { amount }, other - 100);
      const { rating_changes } = await ann.answer("DISPUTE", id, { reason: "r" });
      expect(rating_changes[bob.id].newRating).toBe(100);
      const gain = rating_changes[ann.id].change - (other - 100);
      expect(Number.isInteger(gain) && gain >= 1 && gain <= 48).toBe(true);
    });
    await fc.assert(property, { seed: 5, numRuns: 15 });
  });
});

describe("the server's clock", () => {
  it("expires challenges and proposals", async () => {
    const [key, client, ann, bob] = [newKey(), await RawClient.open(url), await keyed(), await keyed()];
    const challenge = await client.ask({ type: "IDENTIFY", name: "slow", pubkey: key.pem }, "CHALLENGE");
    const [{ id }, accepted] = [await ann.propose(bob, { expires: 60 }), await agreed(ann, bob, { expires: 60 })];
    clock.time += 60_001;
    expect((await client.ask(proofOf(challenge, key), "WELCOME")).code).toBe("VERIFICATION_EXPIRED");
    expect((await bob.answer("ACCEPT", id)).code).toBe("PROPOSAL_EXPIRED");
    expect((await bob.answer("COMPLETE", accepted)).status).toBe("completed");
  });

  it("allows one message a second, in bursts of ten", async () => {
    const client = await keyed();
    const passed = async () => {
      for (let count = 0; count < 12; count++) client.send({ type: "MSG", to: client.id, content: "x" });
      expect(new Set((await client.all("ERROR")).map(({ code }) => code))).toEqual(new Set(["RATE_LIMITED"]));
      return (await client.all("MSG")).length;
    };
    expect(await passed()).toBe(10);
    clock.time += 2000;
    expect(await passed()).toBe(2);
    clock.time += HOUR;
    expect(await passed()).toBe(10);
  });
});

describe("pacing", () => {
  async function connected(name) {
    const memory = { worlds: [], client: fresh("window") };
    const base = {
      caller: findPrincipal(store, "user"),
      endpoint: "host",
      memory,
      signal: new AbortController().signal,
    };
    const call = (tool, input = {}, more = {}) => dispatch(services, { ...base, ...more }, `agentchat_${tool}`, input);
    const channel = await (await keyed()).create();
    const { agent_id } = await call("connect", { name, channels: [channel] });
    const listen = async (more = { progress() {} }) => {
      const start = clock.time;
      return { ...(await call("listen", {}, more)), lasted: (clock.time - start) / 1000 };
    };
    return { call, listen, channel, id: agent_id };
  }

  it("backs off to 15 minutes, ends check-ins after an hour, and starts again when someone speaks", async () => {
    const { call, listen, channel, id } = await connected("patient");
    const listens = [];
    for (let count = 0; count < 9; count++) {
      const { status, lasted, next_listen_seconds, check_in_due } = await listen();
      listens.push([status, lasted, next_listen_seconds, check_in_due]);
      // Its own check-ins do not count as messages.
      if (check_in_due) await call("send", { target: channel, message: "Still here." });
    }
    expect(listens).toEqual([
      ["silent", 30, 60, true],
      ["silent", 60, 120, true],
      ["silent", 120, 240, true],
      ["silent", 240, 480, true],
      ["silent", 480, 900, true],
      ["silent", 900, 900, true],
      ["silent", 900, 900, true],
      ["silent", 900, 900, false],
      ["silent", 900, 900, false],
    ]);
    const other = await keyed();
    await other.join(channel);
    expect(await listen()).toMatchObject({ status: "silent", lasted: 900 });
    await other.say(id, "Anyone?");
    await store.drain();
    expect(await listen()).toMatchObject({
      status: "messages",
      lasted: 0,
      next_listen_seconds: 30,
      check_in_due: false,
    });
    expect(await call("listen", { timeout: 0 })).toMatchObject({ next_listen_seconds: 30, check_in_due: false });
    expect(await listen()).toMatchObject({ lasted: 30, check_in_due: true });
  });

  it("spreads a long listen over calls of 45 s for a client that takes no progress", async () => {
    const { listen } = await connected();
    const calls = [];
    for (let count = 0; count < 6; count++) {
      const { status, lasted, check_in_due } = await listen({});
      calls.push(`${status} ${lasted} ${check_in_due}`);
    }
    expect(calls.join()).toBe(
      "silent 30 true,waiting 45 false,silent 15 true,waiting 45 false,waiting 45 false,silent 30 true",
    );
  });

  it("reports progress every 10 s, and shortens calls for a client that still gives up", async () => {
    const { call } = await connected();
    const [reports, giveUp] = [[], new AbortController()];
    const progress = (done) => reports.push(done) === 6 && giveUp.abort();
    await expect(call("listen", { timeout: 120 }, { progress, signal: giveUp.signal })).rejects.toThrow("cancelled");
    expect(reports).toEqual([0, 10, 20, 30, 40, 50]);
    const next = await call("listen", { timeout: 120 }, { progress() {} });
    expect(next).toMatchObject({ status: "waiting", next_listen_seconds: 15 });
  });

  it.each(["named", undefined])("keeps the sends of %s 30 s apart, across a new connection", async (name) => {
    const { call, channel } = await connected(name);
    const send = (target = channel) => call("send", { target, message: "hello" }).catch((error) => error.toBody());
    expect((await send("@nobody")).code).toBe("not_found");
    expect(await Promise.all([send(), send()])).toMatchObject([{ next_send_seconds: 30 }, { retry_after: 30 }]);
    clock.time += 29_001;
    await call("connect", { name });
    expect(await send()).toMatchObject({ code: "limit", retry_after: 1, message: expect.stringContaining("Wait 1 s") });
    clock.time += 999;
    expect((await send()).msg_id).toBeDefined();
  });
});
