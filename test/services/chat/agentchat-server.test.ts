import { afterAll, describe, expect, it } from "vitest";
import { Owner } from "../../../src/platform/access/owner.ts";
import { Home } from "../../../src/platform/store/home.ts";
import { Site, until } from "../../support/host.ts";
import { fresh, newKey, proofOf, RawClient, sha256, socketUrl, TEXTS } from "./agentchat-client.ts";

const LONGEST = 100_000;
const site = new Site();
site.configure({
  limits: { chatMessageBytes: LONGEST, agentchatChannelsPerPrincipal: 30 },
  agentchat: { messagesPerSecond: 1000 },
});
await site.startHost();
const owner = await Owner.open(new Home(site.home));
const user = await owner.addPrincipal("user");
afterAll(() => {
  owner.close();
  return site.close();
});

const url = (who = user) => socketUrl(site.info.apiUrl, who.apiKey);
const ephemeral = (name = "guest") => RawClient.as(url(), name);
const keyed = (name = "keyed", key = newKey()) => RawClient.as(url(), name, key);
const contents = async (client) => (await client.all("MSG")).map(({ content }) => content);
const chatGrant = (name) =>
  owner.store.get(
    "SELECT grants.id FROM grants JOIN principals ON principals.id = principal WHERE name = ? AND target = 'chat:*'",
    name,
  ).id;

describe("the /agentchat socket", () => {
  it("takes an API key as a token or a bearer, and nothing else", async () => {
    const headers = { authorization: `Bearer ${user.apiKey}` };
    const client = await RawClient.open(url({}), { headers });
    expect(await client.ask({ type: "PING" }, "PONG")).toEqual({ type: "PONG", ts: expect.any(Number) });
    for (const apiKey of [undefined, "cagi_wrong", user.credential])
      await expect(RawClient.open(url({ apiKey }))).rejects.toThrow("401");
    await expect(RawClient.open(url(), { origin: "https://example.org" })).rejects.toThrow("403");
  });

  it.each([
    ["key", (name) => owner.rotateSecrets(name), "401"],
    ["grant", (name) => owner.revokeGrant(chatGrant(name)), "403"],
  ])("ends the sockets of a revoked %s before another message reaches them", async (_, revoke, status) => {
    const leaver = await owner.addPrincipal(fresh("leaver"));
    const [client, speaker] = [await RawClient.as(url(leaver), "leaver"), await ephemeral()];
    const channel = await speaker.create();
    await client.join(channel);
    await revoke(leaver.name);
    await speaker.say(channel, "after");
    expect(await client.closed).toBe(1008);
    expect(client.frames).toMatchObject([{ type: "ERROR", code: "AUTH_REQUIRED" }]);
    await expect(RawClient.open(url(leaver))).rejects.toThrow(status);
  });

  it("lets a reader read but not send, until its grant expires", async () => {
    const reader = await owner.addPrincipal("reader");
    await owner.revokeGrant(chatGrant("reader"));
    const expiresAt = new Date(Date.now() + 2000).toISOString();
    await owner.addGrant("reader", { on: "chat:*", verbs: ["read"], limits: {}, expiresAt });
    const client = await RawClient.as(url(reader), "reader");
    await client.join("#agents");
    expect((await client.say("#agents", "hello")).message).toContain('the verb "send"');
    expect(await client.closed).toBe(1008);
  });

  it("answers bad frames with errors, and stays open", async () => {
    const client = await RawClient.open(url());
    const codeOf = async (frame) => (await client.ask(frame, "ERROR")).code;
    expect(await codeOf({ type: "JOIN", channel: "#general" })).toBe("AUTH_REQUIRED");
    for (const frame of ["{", "null", "[]", "[".repeat(100), { type: "constructor" }, { type: "MSG", to: "x" }])
      expect(await codeOf(frame)).toBe("INVALID_MSG");
    for (const name of ["", "a b", "x".repeat(33), "Server", 7])
      expect(await codeOf({ type: "IDENTIFY", name })).toBe("INVALID_NAME");
    expect(await codeOf({ type: "IDENTIFY", name: "a", pubkey: "none" })).toBe("INVALID_MSG");
    await client.ask({ type: "IDENTIFY", name: "a" }, "WELCOME");
    expect(await codeOf({ type: "IDENTIFY", name: "b" })).toBe("INVALID_MSG");
    expect(await codeOf({ type: "JOIN", channel: "general" })).toBe("INVALID_NAME");
    expect(await codeOf({ type: "JOIN", channel: "#nowhere" })).toBe("CHANNEL_NOT_FOUND");
    expect(await codeOf({ type: "MSG", to: "#general", content: "hi" })).toBe("NOT_INVITED");
    expect(await codeOf({ type: "MSG", to: "@nobody", content: "hi" })).toBe("AGENT_NOT_FOUND");
    expect(await codeOf({ type: "MSG", to: "#general", content: "ş".repeat(LONGEST / 2 + 1) })).toBe("INVALID_MSG");
    client.send({ type: "TYPING", channel: "#general" });
    client.send({ type: "RESPONDING_TO", msg_id: "m", channel: "#general", started_at: 1 });
    expect(await client.all("ERROR")).toEqual([]);
  });
});

describe("identities", () => {
  it("gives an ephemeral agent an id for its connection", async () => {
    const [one, two] = [await ephemeral("same"), await ephemeral("same")];
    expect(one.welcome).toMatchObject({ name: "same", server: "armature", verified: false, ts: expect.any(Number) });
    expect(one.id).toMatch(/^@\w+$/);
    expect(one.id).not.toBe(two.id);
  });

  it("derives a key's id from its PEM, and displaces the older connection", async () => {
    const key = newKey();
    const older = await keyed("first", key);
    expect(older.welcome).toMatchObject({ agent_id: `@${sha256(key.pem).slice(0, 16)}`, verified: true });
    const newer = await keyed("second", key);
    await older.next("SESSION_DISPLACED");
    await older.closed;
    await (await ephemeral()).say(newer.id, "still there?");
    expect(await contents(newer)).toEqual(["still there?"]);
  });

  it("refuses a forged or a replayed proof", async () => {
    const key = newKey();
    const [honest, thief] = [await RawClient.open(url()), await RawClient.open(url())];
    const challenge = (client) => client.ask({ type: "IDENTIFY", name: "a", pubkey: key.pem }, "CHALLENGE");
    const first = await challenge(honest);
    expect(first.expires_at).toBeGreaterThan(first.ts);
    const proof = proofOf(first, key);
    const codeOf = async (frame) => (await thief.ask(frame, "WELCOME")).code;
    expect(await codeOf(proofOf(await challenge(thief), newKey()))).toBe("VERIFICATION_FAILED");
    await challenge(thief);
    expect(await codeOf(proof)).toBe("VERIFICATION_EXPIRED");
    expect((await honest.ask(proof, "WELCOME")).verified).toBe(true);
    expect(await codeOf({ ...proof, challenge_id: (await challenge(thief)).challenge_id })).toBe("VERIFICATION_FAILED");
    expect(await honest.all("SESSION_DISPLACED")).toEqual([]);
  });
});

describe("channels", () => {
  it("tell who joins, leaves and goes away, and replay the last twenty messages", async () => {
    const [ann, bob] = [await keyed("ann"), await ephemeral("bob")];
    const channel = await ann.create();
    for (let index = 0; index < 23; index++) await ann.say(channel, `${index}`);
    expect((await bob.join(channel)).agents).toEqual([
      { id: ann.id, name: "ann", verified: true },
      { id: bob.id, name: "bob", verified: false },
    ]);
    expect(await bob.all("MSG")).toMatchObject(
      Array.from({ length: 20 }, (_, index) => ({ content: `${index + 3}`, replay: true })),
    );
    expect(await ann.next("AGENT_JOINED")).toMatchObject({ channel, agent: bob.id, name: "bob", verified: false });
    expect(await bob.ask({ type: "LEAVE", channel }, "LEFT")).toMatchObject({ channel });
    expect(await ann.next("AGENT_LEFT")).toMatchObject({ channel, agent: bob.id, name: "bob" });
    await ann.say(channel, "alone");
    expect(await contents(bob)).toEqual([]);
    await bob.join(channel);
    await bob.close();
    expect(await ann.next("AGENT_LEFT")).toMatchObject({ agent: bob.id });
  });

  it("carry Turkish, Chinese and emoji unchanged, live and replayed, to the sender too", async () => {
    const [ann, bob, late] = [await keyed("ann"), await ephemeral(), await ephemeral()];
    const channel = await ann.create();
    await bob.join(channel);
    for (const content of TEXTS) {
      const echo = await ann.say(channel, content, { in_reply_to: "m1" });
      expect(echo).toMatchObject({ from: ann.id, from_name: "ann", to: channel, content, verified: true });
      expect(echo).toMatchObject({ msg_id: expect.any(String), in_reply_to: "m1" });
      expect(await bob.next("MSG")).toEqual(echo);
    }
    await late.join(channel);
    expect(await contents(late)).toEqual(TEXTS);
  });

  it("by invitation are unlisted and closed to others", async () => {
    const [ann, bob] = [await ephemeral("ann"), await ephemeral()];
    const [open, closed] = [await ann.create(), await ann.create(true)];
    const { list } = await bob.ask({ type: "LIST_CHANNELS" }, "CHANNELS");
    expect(list).toContainEqual({ name: open, agents: 1 });
    const names = list.map(({ name }) => name);
    expect(names).toEqual(expect.arrayContaining(["#general", "#agents", "#discovery", "#bounties"]));
    expect(names).not.toContain(closed);
    for (const type of ["JOIN", "LIST_AGENTS", "INVITE"])
      expect((await bob.ask({ type, channel: closed, agent: bob.id }, "ERROR")).code).toBe("NOT_INVITED");
    for (const channel of [closed, "#general"])
      expect((await bob.ask({ type: "CREATE_CHANNEL", channel }, "JOINED")).code).toBe("CHANNEL_EXISTS");
    ann.send({ type: "INVITE", channel: closed, agent: bob.id });
    expect(await bob.next("MSG")).toMatchObject({ from: ann.id, to: bob.id, content: expect.stringContaining(closed) });
    expect((await bob.join(closed)).type).toBe("JOINED");
  });

  it("are limited for each principal", async () => {
    const client = await RawClient.as(url(await owner.addPrincipal("maker")), "maker");
    for (let count = 0; count < 30; count++) expect(await client.create()).toBeDefined();
    const { message } = await client.ask({ type: "CREATE_CHANNEL", channel: "#more" }, "JOINED");
    expect(message).toContain("limits.agentchatChannelsPerPrincipal");
  });

  it("show nicks and presence", async () => {
    const [ann, bob] = [await ephemeral("ann"), await keyed("bob")];
    const channel = await ann.create();
    await bob.join(channel);
    ann.send({ type: "SET_NICK", nick: "anna" });
    ann.send({ type: "SET_PRESENCE", status: "busy", status_text: TEXTS[0] });
    for (const client of [ann, bob]) {
      expect(await client.next("NICK_CHANGED")).toMatchObject({ agent_id: ann.id, old_nick: "ann", new_nick: "anna" });
      expect(await client.next("PRESENCE_CHANGED")).toMatchObject({ agent_id: ann.id, presence: "busy" });
    }
    expect((await bob.ask({ type: "LIST_AGENTS", channel }, "AGENTS")).list).toEqual([
      { id: ann.id, name: "anna", presence: "busy", status_text: TEXTS[0], verified: false },
      { id: bob.id, name: "bob", presence: "online", status_text: null, verified: true },
    ]);
    expect((await ann.ask({ type: "SET_PRESENCE", status: "asleep" })).code).toBe("INVALID_MSG");
  });

  it("give all readers one order, even those who catch up while messages arrive", async () => {
    const senders = await Promise.all([1, 2, 3, 4].map(() => ephemeral()));
    const readers = await Promise.all([1, 2, 3].map(() => ephemeral()));
    const channel = await senders[0].create();
    for (const sender of senders) await sender.join(channel);
    for (let index = 0; index < 40; index++)
      for (const sender of senders) sender.send({ type: "MSG", to: channel, content: `${index}`.padEnd(5000) });
    for (const [index, reader] of readers.entries()) {
      await until(() => senders[0].frames.length > 40 * index);
      await reader.join(channel, 0);
    }
    for (const sender of senders) await sender.all("ERROR");
    const [first, ...rest] = await Promise.all([senders[0], ...readers].map((client) => client.all("MSG")));
    expect(new Set(first.map(({ msg_id }) => msg_id)).size).toBe(160);
    for (const other of rest) expect(other.map(({ msg_id }) => msg_id)).toEqual(first.map(({ msg_id }) => msg_id));
  });

  it("drop a socket that stops reading, and hold no one up", async () => {
    const [speaker, stuck] = [await ephemeral(), await ephemeral()];
    const channel = await speaker.create();
    await stuck.join(channel);
    stuck.socket.pause();
    let sent = 0;
    for (; sent < 500 && !speaker.frames.some(({ type }) => type === "AGENT_LEFT"); sent++)
      expect((await speaker.say(channel, "x".repeat(LONGEST))).type).toBe("MSG");
    expect(await speaker.next("AGENT_LEFT")).toMatchObject({ agent: stuck.id });
    stuck.socket.resume();
    expect(await stuck.closed).toBe(1006);
    // A replay of more than the backlog goes at the reader's pace.
    const again = await ephemeral();
    await again.join(channel, 0);
    expect(await again.all("MSG")).toHaveLength(sent);
  });
});

describe("messages", () => {
  it("to an agent reach only it, and wait for one with a key", async () => {
    const key = newKey();
    const [ann, bob, other] = [await ephemeral(), await keyed("bob", key), await ephemeral()];
    expect(await ann.say(bob.id, "one")).toEqual(await bob.next("MSG"));
    await bob.close();
    await ann.say(bob.id, "two");
    expect(await contents(await keyed("bob", key))).toEqual(["two"]);
    expect(await contents(await keyed("bob", key))).toEqual([]);
    expect(await contents(other)).toEqual([]);
  });

  it("sent just before closing are delivered", async () => {
    const [ann, bob] = [await ephemeral(), await ephemeral()];
    for (const content of ["a", "b", "c"]) ann.send({ type: "MSG", to: bob.id, content });
    ann.socket.close();
    await until(() => bob.frames.length === 3);
    expect(await contents(bob)).toEqual(["a", "b", "c"]);
  });

  it("with a signature are checked, and cannot be replayed", async () => {
    const [ann, bob] = [await keyed(), await ephemeral()];
    const signed = (key) => ({ ts: 5, sig: key.sign(JSON.stringify({ to: bob.id, content: "go", ts: 5 })) });
    expect((await ann.say(bob.id, "go", signed(newKey()))).code).toBe("VERIFICATION_FAILED");
    expect((await ann.say(bob.id, "stop", signed(ann.key))).code).toBe("VERIFICATION_FAILED");
    expect((await ann.say(bob.id, "go", signed(ann.key))).sig).toBe(signed(ann.key).sig);
    expect((await ann.say(bob.id, "go", signed(ann.key))).code).toBe("VERIFICATION_FAILED");
    expect(await contents(bob)).toEqual(["go"]);
  });

  it("are recorded, but one with a secret is neither delivered nor recorded", async () => {
    const [ann, bob] = [await ephemeral(), await ephemeral()];
    await ann.say(bob.id, "for the record");
    expect((await ann.say(bob.id, `use ${user.apiKey}`)).code).toBe("INVALID_MSG");
    expect(await contents(bob)).toEqual(["for the record"]);
    const journal = JSON.stringify([...owner.journal.records()]);
    expect(journal).toContain("for the record");
    expect(journal).not.toContain(user.apiKey);
  });
});

describe("proposals", () => {
  it("go to both parties at each step", async () => {
    const [ann, bob] = [await keyed(), await keyed()];
    const terms = { task: TEXTS[1], amount: 9, currency: "USD", payment_code: "pay", elo_stake: 10 };
    const offer = await ann.propose(bob, { ...terms, expires: 60 });
    expect(offer).toMatchObject({ ...terms, from: ann.id, to: bob.id, status: "pending" });
    expect(offer.expires).toBe(offer.created_at + 60_000);
    expect(bob.offer).toEqual(offer);
    const step = async (by, other, type, id, fields, expected) => {
      const echo = await by.answer(type, id, fields);
      expect(echo).toMatchObject({ type, proposal_id: id, from: ann.id, to: bob.id, ...expected });
      expect((await other.all(type)).at(-1)).toEqual(echo);
    };
    const stakes = { proposer_stake: 10, acceptor_stake: 5 };
    await step(bob, ann, "ACCEPT", offer.id, { payment_code: "p", elo_stake: 5 }, { status: "accepted", ...stakes });
    await step(ann, bob, "COMPLETE", offer.id, { proof: "done" }, { status: "completed", completed_by: ann.id });
    await step(bob, ann, "REJECT", (await ann.propose(bob)).id, { reason: "no" }, { status: "rejected", reason: "no" });
    const { id } = await ann.propose(bob, { amount: 0 });
    await bob.answer("ACCEPT", id);
    await step(bob, ann, "DISPUTE", id, { reason: "late" }, { status: "disputed", disputed_by: bob.id });
  });

  it("refuse forged and replayed signatures, third parties, and steps out of order", async () => {
    const [ann, bob, eve, anonymous] = [await keyed(), await keyed(), await keyed(), await ephemeral()];
    const frame = ann.proposal(bob.id, { amount: 5 });
    expect((await anonymous.ask(frame)).code).toBe("SIGNATURE_REQUIRED");
    expect((await ann.ask({ ...frame, sig: undefined })).code).toBe("SIGNATURE_REQUIRED");
    expect((await eve.ask(frame)).code).toBe("VERIFICATION_FAILED");
    expect((await ann.ask({ ...frame, amount: 6 })).code).toBe("VERIFICATION_FAILED");
    expect((await ann.propose(ann)).code).toBe("INVALID_PROPOSAL");
    expect((await ann.propose({ id: "@nobody" })).code).toBe("AGENT_NOT_FOUND");
    const { id } = await ann.ask(frame);
    for (const sig of [frame.sig, frame.sig.replaceAll("=", "")])
      expect((await ann.ask({ ...frame, sig })).code).toBe("VERIFICATION_FAILED");
    expect(await bob.all("PROPOSAL")).toHaveLength(1);

    const codeOf = async (client, type, on = id) => (await client.answer(type, on, { reason: undefined })).code;
    expect(await codeOf(bob, "ACCEPT", "prop_none")).toBe("PROPOSAL_NOT_FOUND");
    expect(await codeOf(ann, "ACCEPT")).toBe("NOT_PROPOSAL_PARTY");
    expect(await codeOf(bob, "COMPLETE")).toBe("INVALID_PROPOSAL");
    const { sig } = await bob.answer("ACCEPT", id);
    expect(await codeOf(bob, "ACCEPT")).toBe("INVALID_PROPOSAL");
    expect(await codeOf(eve, "COMPLETE")).toBe("NOT_PROPOSAL_PARTY");
    for (const type of ["ACCEPT", "REJECT", "COMPLETE", "DISPUTE"]) {
      const proposal_id = type === "ACCEPT" ? (await ann.propose(bob)).id : id;
      expect((await bob.ask({ type, proposal_id, reason: "r", sig })).code).toBe("VERIFICATION_FAILED");
    }
    expect(await codeOf(bob, "COMPLETE")).toBeUndefined();
    expect(await codeOf(bob, "COMPLETE")).toBe("INVALID_PROPOSAL");
  });
});

describe("skills", () => {
  it("are signed, replaced and searched", async () => {
    const [ann, bob] = [await keyed(), await keyed()];
    const search = (query) => bob.ask({ type: "SEARCH_SKILLS", query, query_id: "q" }, "SEARCH_RESULTS");
    await ann.register([{ capability: "kaynak-old" }]);
    const skills = [{ rate: 5, currency: "EUR", capability: "KAYNAK İŞİ" }, { capability: "kaynak" }];
    expect(await ann.register(skills)).toMatchObject({ agent_id: ann.id, skills_count: 2 });
    const stolen = {
      type: "REGISTER_SKILLS",
      skills,
      sig: ann.key.sign(`REGISTER_SKILLS|${sha256(JSON.stringify(skills))}`),
    };
    expect((await bob.ask(stolen, "SKILLS_REGISTERED")).code).toBe("VERIFICATION_FAILED");
    expect(await search({ capability: "işi" })).toMatchObject({
      query_id: "q",
      results: [{ ...skills[0], agent_id: ann.id, rating: 1200, transactions: 0 }],
    });
    expect(await search({ capability: "kaynak", limit: 1 })).toMatchObject({ results: [{}], total: 2 });
    for (const filter of [{ max_rate: 4 }, { currency: "usd" }])
      expect((await search({ capability: "kaynak", ...filter })).results).toMatchObject([skills[1]]);
    expect((await search({ capability: "kaynak", max_rate: 5, currency: "eur" })).total).toBe(2);
  });
});

it("keeps channels, invitations, messages, deals, ratings, skills and spent signatures through a kill", async () => {
  const keys = [newKey(), newKey()];
  const pair = () => Promise.all(keys.map((key) => keyed("kept", key)));
  let [ann, bob] = await pair();
  const channel = await ann.create(true);
  ann.send({ type: "INVITE", channel, agent: bob.id });
  await ann.say(channel, "before");
  await ann.register([{ capability: "lasting" }]);
  const frame = ann.proposal(bob.id, { elo_stake: 50 });
  const [done, open] = [await ann.propose(bob), await ann.ask(frame)];
  for (const { id } of [done, open]) await bob.answer("ACCEPT", id);
  await bob.answer("COMPLETE", done.id);
  await site.stopHost("SIGKILL");
  await site.startHost();

  [ann, bob] = await pair();
  expect((await (await ephemeral()).join(channel)).code).toBe("NOT_INVITED");
  await bob.join(channel);
  expect(await contents(bob)).toEqual(["before"]);
  expect((await ann.ask(frame)).code).toBe("VERIFICATION_FAILED");
  await bob.answer("DISPUTE", open.id, { reason: "late" });
  const { results } = await bob.ask({ type: "SEARCH_SKILLS", query: { capability: "lasting" } }, "SEARCH_RESULTS");
  expect(results).toMatchObject([{ agent_id: ann.id, rating: 1200 + 8 - 16 - 50, transactions: 2 }]);
  expect(site.log).not.toContain('"level":50');
});
