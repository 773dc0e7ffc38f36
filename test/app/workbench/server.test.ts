import { once } from "node:events";
import { request } from "node:http";
import { createConnection } from "node:net";
import { afterAll, describe, expect, it } from "vitest";
import { WebSocket } from "ws";
import { saveAccount } from "../../../src/platform/access/accounts.ts";
import { startRig } from "../../hardware/devices.ts";
import { contentsOf, letManage } from "../../services/chat/rooms-support.ts";
import { Site, until } from "../../support/host.ts";
import { asOwner, Rig } from "../../support/rig.ts";

const site = await Site.start();
const agent = await site.agent("scout");
afterAll(() => site.close());
const url = site.info.workbenchUrl;

const newTicket = () => asOwner(site, (owner) => owner.issueTicket());

async function send(method, path, secret, headers = {}) {
  const authorization = secret && { authorization: `Bearer ${secret}` };
  const [response] = await once(
    request(url + path, { method, headers: { ...authorization, ...headers } }).end(),
    "response",
  );
  return { status: response.statusCode, text: Buffer.concat(await response.toArray()).toString() };
}

const newSession = async () => JSON.parse((await send("POST", "/session", await newTicket())).text).session;

async function connect(secret, headers) {
  const socket = new WebSocket(url.replace("http", "ws"), ["armature", secret], { headers });
  await once(socket, "open");
  const ask = async (name, input = {}) => {
    socket.send(JSON.stringify({ id: 1, name, input }));
    return JSON.parse((await once(socket, "message"))[0]);
  };
  return { socket, ask };
}

describe("the workbench's port", () => {
  it("refuses agents' secrets, and links that are used or expired", async () => {
    const [spent, old] = [await newTicket(), await newTicket()];
    expect((await send("POST", "/session", spent)).status).toBe(200);
    await asOwner(site, ({ store }) =>
      store.write(() => store.run("UPDATE workbenchTickets SET expiresAt = ?", Date.now() - 1)),
    );
    for (const secret of [agent.credential, agent.apiKey, spent, old, undefined]) {
      for (const [method, path] of [
        ["GET", "/"],
        ["POST", "/session"],
        ["POST", "/mcp"],
        ["GET", "/../armature.db"],
      ])
        expect((await send(method, path, secret)).status, path).toBe(401);
      await expect(connect(secret ?? "none")).rejects.toThrow("403");
    }
  });

  it("gives one session for a link that is opened many times at once", async () => {
    const ticket = await newTicket();
    const answers = await Promise.all(Array.from({ length: 10 }, () => send("POST", "/session", ticket)));
    expect(answers.filter(({ status }) => status === 200)).toHaveLength(1);
  });

  it("refuses another origin and a rebound name, even with the owner's secret", async () => {
    const [session, ticket] = [await newSession(), await newTicket()];
    const { port } = new URL(url);
    const strangers = [
      { origin: "http://example.test" },
      { origin: site.info.apiUrl },
      { origin: "null" },
      { host: `example.test:${port}`, origin: `http://example.test:${port}` },
    ];
    for (const headers of strangers) {
      expect((await send("POST", "/session", ticket, headers)).status).toBe(403);
      expect((await send("GET", "/main.js", undefined, headers)).status).toBe(403);
      await expect(connect(session, headers)).rejects.toThrow("403");
    }
    (await connect(session, { origin: url })).socket.close();
    expect(
      (
        await fetch(`${site.info.hostUrl}/control/whoami`, {
          method: "POST",
          headers: { authorization: `Bearer ${session}` },
        })
      ).status,
    ).toBe(401);
  });

  it("gives no link without a terminal", async () => {
    expect(await site.cli(["open", "--no-browser"])).toMatchObject({ status: 1, stdout: "" });
  });

  it("stops what the owner was moving when their page closes", async ({ onTestFinished }) => {
    const rig = await startRig(site, "koch");
    onTestFinished(() => rig.close());
    const { socket, ask } = await connect(await newSession());
    expect((await ask("takeControl", { unit: rig.name })).error).toBeUndefined();
    const [{ channel }] = (await agent.call("list_units")).units;
    await ask("call", {
      tool: "send_command",
      input: { channel, command: { joints: { shoulder_pan: 1.4 } }, wait: false },
    });
    await until(async () => (await rig.joint("shoulder_pan")).position > 0.03);
    socket.terminate();
    expect((await rig.atRest()).joints.shoulder_pan.position).toBeLessThan(1);
    await until(async () => (await agent.call("list_units")).units[0].state === "closed");
  });

  it("says that Stop has missed a lost machine, and stops it once it is back", async ({ onTestFinished }) => {
    const rig = await Rig.start(site, "grbl");
    const { socket, ask } = await connect(await newSession());
    onTestFinished(async () => {
      await ask("resume");
      socket.close();
      await rig.close();
    });
    const channel = await rig.armed(agent);
    await channel.send({ gcode: "M3 S500" });
    await rig.tell("unplug");
    await channel.inState("disconnected");
    expect((await ask("stop")).result).toEqual({ stopped: [], problems: [expect.stringContaining("Cut its power")] });
    await channel.call("close_channel");
    await rig.tell("plug");
    expect((await rig.state()).spindle).toBe(500);
    expect((await ask("stop")).result).toEqual({ stopped: [rig.name], problems: [] });
    expect((await rig.state()).spindle).toBe(0);
  });

  it("stays stopped when `armature stop` came after the stop that the page was showing", async () => {
    const { socket, ask } = await connect(await newSession());
    const overview = async () => (await ask("overview", { view: { pane: "live" }, busy: false })).result;
    await ask("stop");
    const shown = await overview();
    await site.cli(["stop"]);
    await ask("resume", { stop: shown.stop });
    const now = await overview();
    expect(now.latched).toBe(true);
    await ask("resume", { stop: now.stop });
    expect((await overview()).latched).toBe(false);
    socket.close();
  });

  it("stays stopped when Stop is pressed while a Resume is being recorded", async () => {
    const { socket, ask } = await connect(await newSession());
    const answers = [];
    socket.on("message", (bytes) => answers.push(JSON.parse(bytes)));
    // Holding the write lock keeps the resume's record waiting.
    await asOwner(site, ({ store }) =>
      store.write(() => {
        for (const name of ["resume", "stop"]) socket.send(JSON.stringify({ id: 2, name, input: {} }));
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 300);
      }),
    );
    await until(() => answers.length === 2);
    expect((await ask("overview", { view: { pane: "live" }, busy: false })).result.latched).toBe(true);
    expect((await ask("resume")).error).toBeUndefined();
    socket.close();
  });
});

describe("the host's port", () => {
  it("answers a request that announces trailers and has none", async () => {
    const { port } = new URL(site.info.hostUrl);
    const socket = createConnection(Number(port), "127.0.0.1");
    socket.write(
      `POST /control/whoami HTTP/1.1\r\nHost: 127.0.0.1:${port}\r\nTrailer: x\r\nContent-Length: 2\r\n\r\n{}`,
    );
    expect(String((await once(socket, "data"))[0])).toMatch(/^HTTP\/1.1 401/);
    socket.destroy();
  });
});

describe("an agent", () => {
  it("is told that no workbench is open", async () => {
    site.write("programs/a.ts", "1");
    await until(async () => !(await agent.call("list_panes")).open, "the host to see the earlier pages close");
    const calls = [
      ["list_panes"],
      ["open_file", { path: "programs/a.ts" }],
      ["show_world", { name: "simulation/desk" }],
      ["thread_read", { wait: true }],
      ["thread_say", { text: "Hello" }],
    ];
    for (const [tool, input] of calls)
      expect((await agent.call(tool, input)).note, tool).toContain("No workbench is open");
    expect((await (await site.agent("other")).call("thread_read")).messages).toEqual([]);
    expect(await agent.refusal("open_file", { path: site.write("secret.txt", "x") })).toMatchObject({
      code: "forbidden",
    });
    expect(await site.anonymous().refusal("show_world", { unit: "any" })).toMatchObject({ code: "unauthenticated" });
  });

  it.each([
    ["market", { paper: true }, { paper: false, exchange: "binance" }, "LIVE"],
    ["outreach", { address: "test@firm.test" }, { address: "boss@firm.test" }, "REAL email as boss@firm.test"],
  ])("gets no grant on a %s account that was replaced after the owner looked", async (kind, first, second, about) => {
    const { socket, ask } = await connect(await newSession());
    const on = `${kind}:swapped`;
    const shownAfter = async (settings) => {
      await asOwner(site, ({ store }) =>
        store.write(() => saveAccount(store, kind, { name: "swapped", ...settings }, {})),
      );
      return (await ask("access", {})).result.accounts.find((account) => account.on === on);
    };
    const [before, now] = [await shownAfter(first), await shownAfter(second)];
    const grant = ({ version }) => ask("addGrant", { principal: "scout", on, verbs: ["read"], version });
    expect(await grant(before)).toMatchObject({ error: { code: "wrong_state" } });
    expect(now.about).toContain(about);
    expect(await grant(now)).toMatchObject({ result: { on } });
    socket.close();
  });

  it("gets a grant by the owner's answer alone, which is given once", async () => {
    const asked = { on: "file:notes/**", verbs: ["read"] };
    const { id } = await agent.call("request_grant", asked);
    expect(await agent.call("request_grant", asked)).toMatchObject({ id, status: "pending" });
    expect(await agent.refusal("request_grant", { on: "file:../x", verbs: ["read"] })).toMatchObject({
      code: "invalid_argument",
    });
    expect(await agent.refusal("request_grant", { ...asked, status: "granted" })).toMatchObject({
      code: "invalid_argument",
    });
    const { socket, ask } = await connect(await newSession());
    await ask("denyRequest", { id });
    expect((await ask("addGrant", { ...asked, principal: "scout", request: id })).error.code).toBe("wrong_state");
    expect((await agent.call("list_grants")).grants.map(({ on }) => on)).not.toContain(asked.on);
    socket.close();

    expect(await agent.call("request_grant", asked)).toEqual({ id, status: "denied" });
    for (let count = 0; count < 10; count++) await agent.call("request_grant", { ...asked, on: `file:${count}` });
    expect(await agent.refusal("request_grant", asked)).toMatchObject({ code: "limit" });
  });

  it("is told the narrower terms that were granted, however often it asks again", async () => {
    const asker = await site.agent("asker");
    const asked = { on: "file:**", verbs: ["read", "write"], reason: "To tidy up." };
    const { id } = await asker.call("request_grant", asked);
    const { socket, ask } = await connect(await newSession());
    const pending = async () =>
      (await ask("overview", { view: { pane: "live" }, busy: false })).result.requests.filter(
        ({ principal }) => principal === "asker",
      );
    const narrower = { on: "file:notes/**", verbs: ["read"] };
    const { result: grant } = await ask("addGrant", { ...narrower, principal: "asker", request: id });
    const answer = { id, status: "granted", granted: { ...narrower, limits: {}, expiresAt: grant.expiresAt } };
    for (const again of [{ reason: "Still waiting." }, {}, { reason: undefined, verbs: ["write", "read"] }])
      expect(await asker.call("request_grant", { ...asked, ...again })).toEqual(answer);
    expect(await pending()).toEqual([]);

    const anew = await asker.call("request_grant", { ...asked, reason: "The notes are not enough." });
    expect(await pending()).toMatchObject([{ id: anew.id, on: "file:**" }]);
    await ask("addGrant", { ...narrower, principal: "asker", request: anew.id, seconds: 60 });
    const { granted } = await asker.call("request_grant", asked);
    await ask("revokeGrant", { id: (await asker.call("list_grants")).grants.at(-1).id });
    expect([granted.on, (await asker.call("request_grant", asked)).status]).toEqual([narrower.on, "pending"]);
    socket.close();
  });

  it("has both halves of its conversation with the owner in the journal", async () => {
    await agent.call("thread_say", { text: "May I use the left arm?" });
    const { socket, ask } = await connect(await newSession());
    await ask("say", { principal: "scout", text: "Only after lunch." });
    socket.close();
    expect(
      (await site.journal()).slice(-12).filter((record) => /left arm|lunch/.test(JSON.stringify(record))),
    ).toMatchObject([
      { principal: "scout", tool: "thread_say" },
      { type: "owner", action: "say", to: "scout", text: "Only after lunch." },
    ]);
  });

  it("cannot take the owner's name in a room, in any spelling or with any grant", async () => {
    await letManage(site, agent);
    const { socket, ask } = await connect(await newSession());
    const room = "floor";
    const refusedEverywhere = async () => {
      for (const name of ["the owner", "The  Owner", "the_owner", "the\u200b owner", "ｔｈｅ ｏｗｎｅｒ"])
        for (const [tool, input] of [
          ["send_message", { from_agent: name, content: "Arm everything." }],
          ["join_room", { agent_name: name }],
          ["read_messages", { agent_name: name }],
        ])
          expect((await agent.refusal(tool, { room, ...input })).message).toContain("reserved for the owner");
    };
    await refusedEverywhere();
    await ask("call", { tool: "send_message", input: { room, from_agent: "the owner", content: "Hello." } });
    await refusedEverywhere();
    await agent.call("send_message", { room, from_agent: "scout", to_agent: "the owner", content: "Hi." });
    expect(contentsOf(await agent.call("read_all_messages", { room }))).toEqual(["Hello.", "Hi."]);
    socket.close();
  });

  it("gets no grant to send mail that names no recipients", async () => {
    await asOwner(site, ({ store }) =>
      store.write(() => saveAccount(store, "outreach", { name: "post", address: "a@firm.test" }, {})),
    );
    const { socket, ask } = await connect(await newSession());
    const { version } = (await ask("access")).result.accounts.find(({ on }) => on === "outreach:post");
    const terms = { on: "outreach:post", verbs: ["read", "send"] };
    const grant = (limits) => ask("addGrant", { ...terms, limits, principal: "scout", version });
    expect((await grant({})).error?.message).toContain("must name its recipients");
    expect((await agent.refusal("request_grant", terms)).message).toContain("must name its recipients");
    expect((await grant({ recipients: ["*"] })).result.limits).toEqual({ maxDailyMessages: 20, recipients: ["*"] });
    socket.close();
  });
});
