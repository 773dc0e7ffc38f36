import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, it } from "vitest";
import { WebSocket } from "ws";
import { TOOLS } from "../../src/app/server/tools.ts";
import { jsonOf, overHttp } from "../support/clients.ts";
import { Site, until } from "../support/host.ts";
import { onTerminal } from "../support/terminal.ts";

const site = await Site.start();
const [ada, bob] = [await site.agent("ada"), await site.agent("bob")];
const world = await ada.launch("simulation/warehouse");
afterAll(() => site.close());

async function raw(origin, path, headers, body = "{}", method = "POST") {
  const outgoing = request(origin + path, { method, headers }).end(method === "POST" ? body : undefined);
  const [response] = await once(outgoing, "response");
  return { status: response.statusCode, ...(await json(response)).error };
}

const bearer = (secret) => ({ authorization: `Bearer ${secret}` });
const socketTo = (threadId, key, options) =>
  new WebSocket(`${site.info.apiUrl.replace("http", "ws")}/rt/thread/${threadId}?token=${key}`, options);
const socketRefusal = async (socket) => (await once(socket, "error"))[0].message;

async function expectUntouched() {
  expect((await world.describe()).digest).toBe(world.launched.digest);
}

describe("a caller with no secret", () => {
  it("can only read the lists of worlds and devices", async () => {
    const open = [];
    for (const { name } of TOOLS.filter(({ endpoints }) => endpoints.includes("host"))) {
      const { status } = await site.anonymous().post(name, name === "act" ? { action: "stop" } : {});
      if (status !== 401) open.push(name);
    }
    expect(open.sort()).toEqual([
      "get_device",
      "get_world",
      "list_devices",
      "list_units",
      "list_worlds",
      "project_status",
    ]);
    expect((await site.anonymous().call("get_device", { id: "so101" })).protocol).toBe("feetech");
    await expectUntouched();
  });

  it("gets nothing from the API endpoint or the workbench's port", async () => {
    expect(await raw(site.info.apiUrl, "/mcp", {})).toMatchObject({ status: 401, code: "unauthenticated" });
    expect(await socketRefusal(socketTo(world.threadId, ""))).toContain("401");
    expect((await raw(site.info.workbenchUrl, "/", bearer(ada.credential), "", "GET")).status).toBe(401);
  });
});

describe("a secret", () => {
  it("works only at its own endpoint, and a wrong one is 401 even for an open tool", async () => {
    for (const headers of [
      bearer(ada.apiKey),
      bearer(`${ada.credential}0`),
      { authorization: "Basic YTpi" },
      { authorization: "Bearer" },
    ])
      expect((await raw(site.info.hostUrl, "/control/list_worlds", headers)).status).toBe(401);
    expect((await raw(site.info.apiUrl, "/mcp", bearer(ada.credential))).status).toBe(401);
    expect((await raw(site.info.apiUrl, "/control/whoami", bearer(ada.apiKey))).status).toBe(404);
  });

  it("is nowhere in the home, which only its owner can read", () => {
    expect(statSync(site.home).mode & 0o777).toBe(0o700);
    const files = readdirSync(site.home).map((name) => join(site.home, name));
    expect(files).toContain(join(site.home, "armature.db"));
    for (const file of files) {
      expect(statSync(file).mode & 0o077, file).toBe(0);
      for (const secret of [ada.credential, ada.apiKey])
        expect(readFileSync(file).includes(secret.slice(5))).toBe(false);
    }
  });

  it("stops working at once when it is rotated, on an open socket too", async () => {
    const eve = await site.agent("eve");
    const own = await eve.launch("simulation/desk");
    const socket = socketTo(own.threadId, eve.apiKey);
    await once(socket, "message");
    const closed = once(socket, "close");
    const { output } = await onTerminal(site, ["principal", "rotate", "eve"], "yes");
    expect(await eve.refusal("describe_world")).toMatchObject({ status: 401, code: "unauthenticated" });
    expect((await closed)[0]).toBe(1008);
    eve.credential = /cagp_\w+/.exec(output)[0];
    expect((await eve.call("describe_world")).digest).toBe(own.launched.digest);
  });

  it("ends with its principal, and a new one with that name inherits nothing", async () => {
    const first = await site.agent("temp");
    const own = await first.launch("simulation/desk");
    await own.call("save_world", { name: "temps" });
    await site.json("principal", "remove", "temp");
    expect((await first.refusal("whoami")).status).toBe(401);
    const second = await site.agent("temp");
    expect((await second.refusal("describe_world", { embodimentId: own.embodimentId })).code).toBe("not_found");
    expect((await second.refusal("save_world", { name: "temps", definition: {} })).code).toBe("forbidden");
  });
});

describe("a web page", () => {
  it.each([
    { origin: "http://localhost" },
    { origin: "null" },
    { origin: "https://example.test" },
    { host: "example.test" },
    { host: "127.0.0.1.example.test" },
    { host: "localhost@example.test" },
  ])("that sends %j is refused by the host endpoint, secret or not", async (headers) => {
    for (const path of ["/mcp", "/control/close_world"])
      expect(await raw(site.info.hostUrl, path, { ...bearer(ada.credential), ...headers })).toMatchObject({
        status: 403,
        code: "forbidden",
      });
    await expectUntouched();
  });

  it.each([{ origin: "https://example.test" }, { host: "example.test" }])(
    "that sends %j is refused by the API endpoint",
    async (headers) => {
      expect((await raw(site.info.apiUrl, "/mcp", { ...bearer(ada.apiKey), ...headers })).status).toBe(403);
      expect(await socketRefusal(socketTo(world.threadId, ada.apiKey, { headers }))).toContain("403");
    },
  );
});

describe("another principal", () => {
  it("can neither see nor drive a world, nor tell that it exists", async () => {
    const calls = [
      ["describe_world", {}],
      ["observe", {}],
      ["locate", { pixel: [1, 1] }],
      ["list_controls", {}],
      ["ik", { target: [0.3, 0, 0.4] }],
      ["act", { action: "step" }],
      ["act", { action: "stop" }],
      ["act", { action: "load", payload: { world: { name: "simulation/desk" } } }],
      ["save_world", { name: "stolen" }],
      ["close_world", {}],
    ];
    for (const [tool, input] of calls)
      for (const address of [{}, { embodimentId: world.embodimentId }, { threadId: world.threadId }])
        expect(await bob.refusal(tool, { ...input, ...address }), tool).toMatchObject({
          status: 404,
          code: "not_found",
        });
    const unknown = await bob.refusal("observe", { embodimentId: "emb_000000000000" });
    expect((await bob.refusal("observe", { embodimentId: world.embodimentId })).message).toBe(
      unknown.message.replace("emb_000000000000", world.embodimentId),
    );
    expect((await bob.call("list_embodiments")).embodiments).toEqual([]);

    const client = await overHttp("2.x", site.info.apiUrl, bob.apiKey);
    const { threadId } = world;
    const threadCalls = {
      get_thread: { threadId },
      thread_events: { threadId },
      send_message: { threadId, text: "Hi" },
      launch_embodiment: { threadId, snapshotId: "simulation/desk" },
      kill_process: { pid: `thread:${threadId}` },
    };
    for (const [tool, input] of Object.entries(threadCalls))
      expect((await jsonOf(client, tool, input)).error.code).toBe("not_found");
    expect((await jsonOf(client, "list_threads")).threads).toEqual([]);
    const recalled = await client.callTool({
      name: "act",
      arguments: { action: "step" },
      _meta: { "armature/memory": { worlds: [world.embodimentId] } },
    });
    expect(recalled.isError).toBe(true);
    await client.close();
    expect(await socketRefusal(socketTo(threadId, bob.apiKey))).toContain("404");
    await expectUntouched();
  });
});

describe("grants", () => {
  it("start as the four default ones, and the host obeys each change at once", async () => {
    const cy = await site.agent("cy");
    const { grants } = await cy.call("list_grants");
    expect(grants.map(({ on }) => on)).toEqual(["sim:*", "code:*", "chat:*", "account:self"]);
    expect(grants[2].verbs).toEqual(["read", "send"]);
    const own = await cy.launch("simulation/desk");

    await site.json("grant", "revoke", grants[0].id);
    const refusal = await own.refusal("ik", { target: [0.2, 0, 0.1] });
    expect(refusal).toMatchObject({ status: 403, code: "forbidden", verb: "command" });
    expect(refusal.message).toMatch(/"command".*Ask the owner/);
    const client = await overHttp("1.x", site.info.apiUrl, cy.apiKey);
    expect((await client.listTools()).tools.map(({ name }) => name)).not.toContain("ik");
    expect((await jsonOf(client, "create_thread", { snapshotId: "simulation/desk" })).error.verb).toBe("launch");
    await client.close();

    await onTerminal(site, ["grant", "add", "cy", "--on", "sim:*", "--verbs", "read"], "yes");
    for (const action of ["step", "reset", "run"])
      expect((await own.refusal("act", { action })).code).toBe("forbidden");
    expect((await own.act("describe")).digest).toBe(own.launched.digest);
    await own.act("stop");
    await own.close();
  });

  it("end when they expire, and bound how many worlds run", async () => {
    const di = await site.agent("di");
    await site.json("grant", "revoke", (await di.call("list_grants")).grants[0].id);
    await onTerminal(site, ["grant", "add", "di", "--on", "sim:*", "--verbs", "launch", "--max-worlds", "1"], "yes");
    await di.launch("simulation/desk");
    expect(await di.refusal("launch", { world: "simulation/desk" })).toMatchObject({
      code: "limit",
      limit: "maxWorlds",
    });

    await onTerminal(site, ["grant", "add", "di", "--on", "sim:*", "--verbs", "read", "--expires", "2s"], "yes");
    await di.call("describe_world");
    await until(async () => (await di.post("describe_world")).status === 403, "the grant to expire");
  });

  it("are made only by a typed yes on a terminal", async () => {
    const args = ["grant", "add", "bob", "--on", "chat:*", "--verbs", "manage"];
    expect(await site.cli(args, { input: "yes\n" })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("terminal"),
    });
    expect((await site.cli(["principal", "rotate", "bob"], { input: "yes\n" })).status).toBe(1);
    for (const answer of ["y", "", "no"]) expect((await onTerminal(site, args, answer)).status).toBe(1);
    expect((await bob.call("list_grants")).grants).toHaveLength(4);
    const { status, output } = await onTerminal(site, args, "yes");
    expect(status).toBe(0);
    expect(output).toMatch(/bob[\s\S]*chat:\*[\s\S]*manage[\s\S]*Type yes/);
    expect((await bob.call("list_grants")).grants).toHaveLength(5);
  });

  it.each([
    [["--on", "sim:desk", "--verbs", "read"], "not a target"],
    [["--on", "sim:*", "--verbs", "fly"], 'no verb "fly"'],
    [["--on", "chat:*", "--verbs", "read", "--max-worlds", "2"], "no limit maxWorlds"],
    [["--on", "sim:*", "--verbs", "read", "--expires", "8"], "8h"],
  ])("are refused with %j", async (args, cause) => {
    expect(await site.cli(["grant", "add", "bob", ...args])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(cause),
    });
  });
});

describe("the gate", () => {
  it("moves nothing that it cannot record, and still stops and reads", async () => {
    const database = new DatabaseSync(join(site.home, "armature.db"), { timeout: 5000 });
    database.exec("CREATE TRIGGER broken BEFORE INSERT ON journal BEGIN SELECT RAISE(FAIL, 'disk full'); END");
    expect((await world.refusal("ik", { target: [0.3, 0, 0.4] })).message).toMatch(
      /journal cannot be written.*nothing was done/,
    );
    await expectUntouched();
    await world.act("stop");
    database.exec("DROP TRIGGER broken");
    database.close();
    await world.act("reset");
  });

  it("hands over no picture before its record, nor after a revocation that the record waited for", async () => {
    const own = await (await site.agent("viewer")).launch("simulation/desk");
    await own.call("observe");
    const database = new DatabaseSync(join(site.home, "armature.db"), { timeout: 5000 });
    database.exec("BEGIN IMMEDIATE");
    const refusal = own.refusal("observe");
    expect(await Promise.race([refusal, sleep(1000, "unanswered")])).toBe("unanswered");
    database.exec("DELETE FROM grants WHERE principal = (SELECT id FROM principals WHERE name = 'viewer'); COMMIT");
    database.close();
    expect((await refusal).code).toBe("forbidden");
  });

  it("answers a stop while another process holds the store's lock", async () => {
    const database = new DatabaseSync(join(site.home, "armature.db"), { timeout: 5000 });
    database.exec("BEGIN IMMEDIATE");
    await world.act("stop");
    database.exec("ROLLBACK");
    database.close();
    await world.act("reset");
  });
});

it("answers a call on the API endpoint that offers an upgrade to HTTP/2", async () => {
  const { apiKey } = await site.agent("java");
  const headers = {
    authorization: `Bearer ${apiKey}`,
    "content-type": "application/json",
    connection: "Upgrade",
    upgrade: "h2c",
  };
  const call = request(`${site.info.apiUrl}/mcp`, { method: "POST", headers });
  call.end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "whoami" } }));
  const [response] = await once(call, "response");
  expect((await json(response)).result.structuredContent.name).toBe("java");
});
