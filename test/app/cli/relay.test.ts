import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, describe, expect, it, onTestFinished } from "vitest";
import { jsonOf, overRelay } from "../../support/clients.ts";
import { distance } from "../../support/geometry.ts";
import { BARE_ENV, BIN, Site, until } from "../../support/host.ts";

const site = await Site.start();
const agent = await site.agent("ada");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

async function relay(...parameters) {
  const client = await overRelay("1.x", ...parameters);
  onTestFinished(() => client.close());
  return client;
}

/** A world whose clock runs so slowly that a move takes many seconds. */
async function slowWorld() {
  const world = await agent.launch("simulation/warehouse");
  await world.act("speed", { x: 0.1 });
  await world.act("run");
  const tool = async () => (await world.describe()).robots[0].tool.position;
  const start = await tool();
  return {
    world,
    far: { embodimentId: world.embodimentId, target: [-0.1, 0.5, 0.4] },
    underWay: () => until(async () => distance(await tool(), start) > 0.005, "the arm to move"),
    async expectHeld() {
      // It would wait behind a move that was still running, and find the tool at that move's target.
      await sleep(300);
      await world.act("pause");
      await world.act("step", { n: 1000 });
      expect(distance(await tool(), start)).toBeLessThan(0.15);
    },
  };
}

describe("the relay", () => {
  it("remembers its own last world, when two windows share a credential", async () => {
    const [first, second] = [await relay(site, agent.credential), await relay(site, agent.credential)];
    await jsonOf(first, "launch", { world: "simulation/warehouse" });
    await jsonOf(second, "launch", { world: "simulation/desk" });
    expect((await jsonOf(first, "describe_world")).robots[0].device).toBe("arm6");
    expect((await jsonOf(second, "describe_world")).robots[0].device).toBe("so101");

    await jsonOf(first, "close_world");
    expect((await jsonOf(first, "ik", { target: [0.2, 0, 0.1] })).error.code).toBe("not_found");
    expect((await jsonOf(second, "describe_world")).simTime).toBe(0);
  });

  it("defaults only to a world that it launched, even after it has used another window's by id", async () => {
    const [first, second] = [await relay(site, agent.credential), await relay(site, agent.credential)];
    const { embodimentId } = await jsonOf(first, "launch", { world: "simulation/desk" });
    expect(await jsonOf(second, "close_world")).toEqual({
      error: { code: "not_found", message: expect.stringContaining(`give embodimentId: ${embodimentId}`) },
    });

    const own = await jsonOf(second, "launch", { world: "simulation/desk" });
    expect((await jsonOf(second, "describe_world", { embodimentId })).simTime).toBe(0);
    expect(await jsonOf(second, "close_world")).toEqual({ closed: own.embodimentId });
    expect((await jsonOf(second, "close_world")).error?.code).toBe("not_found");
    expect((await jsonOf(first, "describe_world")).simTime).toBe(0);
  });

  it("with no credential, names armature setup and changes nothing", async () => {
    const client = await relay(site, undefined);
    expect(client.getInstructions()).toContain("armature setup");
    expect((await client.listTools()).tools.map(({ name }) => name).sort()).toEqual([
      "get_device",
      "get_world",
      "list_devices",
      "list_units",
      "list_worlds",
      "project_status",
      "show_world",
    ]);
    expect((await jsonOf(client, "launch", { world: "simulation/desk" })).error).toMatchObject({
      code: "unauthenticated",
      message: expect.stringContaining("armature setup"),
    });
  });

  it("with a wrong credential, says so", async () => {
    const client = await relay(site, `cagp_${"0".repeat(64)}`);
    await expect(client.listTools()).rejects.toThrow(/wrong, or was revoked/);
    expect((await jsonOf(client, "list_worlds")).error.code).toBe("unauthenticated");
  });

  it("reads a credential file as an editor saves it, and offers only the groups asked for", async () => {
    const file = join(site.folder, "credential.txt");
    writeFileSync(file, `\uFEFF${agent.credential}\r\n\r\n`);
    const client = await relay(site, undefined, "--credential-file", file, "--tools", "account");
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual([
      "stop",
      "whoami",
      "list_grants",
      "search_tools",
    ]);
    expect((await jsonOf(client, "whoami")).name).toBe("ada");
    expect((await jsonOf(client, "launch", { world: "simulation/desk" })).error.message).toContain("--tools");
  });

  it("refuses an unknown group, and a credential given as an argument", async () => {
    expect(await site.cli(["mcp", "--tools", "wrolds"])).toMatchObject({
      status: 1,
      stdout: "",
      stderr: expect.stringContaining("worlds"),
    });
    for (const args of [
      [agent.credential],
      [`--credential=${agent.credential}`],
      ["--credential-file", agent.credential],
    ]) {
      const { status, stderr } = await site.cli(["mcp", ...args]);
      expect(status).toBe(1);
      expect(stderr).toContain("COMMANDAGI_CREDENTIAL");
      expect(stderr).not.toContain(agent.credential);
    }
  });

  it("passes an older client's cancellation on, and the arm holds", async () => {
    const client = await relay(site, agent.credential);
    const { far, underWay, expectHeld } = await slowWorld();
    const cancel = new AbortController();
    const moving = client
      .callTool({ name: "ik", arguments: far }, undefined, { signal: cancel.signal })
      .catch((error) => error);
    await underWay();
    cancel.abort();
    expect(await moving).toBeInstanceOf(Error);
    await expectHeld();
  });

  it("writes only JSON-RPC, and when its input ends it exits and the arm holds", async () => {
    const env = { ...BARE_ENV, COMMANDAGI_CREDENTIAL: agent.credential };
    const child = spawn(process.execPath, [BIN, "mcp", "--home", site.home], {
      env,
      stdio: ["pipe", "pipe", "ignore"],
    });
    onTestFinished(() => void child.kill());
    const lines = [];
    createInterface({ input: child.stdout }).on("line", (line) => lines.push(line));
    const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    const ask = (id, method, params) => {
      send({ id, method, params });
      return until(() => lines.map((line) => JSON.parse(line)).find((message) => message.id === id), `answer ${id}`);
    };
    await ask(1, "initialize", {
      protocolVersion: "2025-03-26",
      capabilities: {},
      clientInfo: { name: "raw", version: "1" },
    });
    send({ method: "notifications/initialized" });
    child.stdin.write("this is not JSON\n");
    // The engine prints a warning when this blows up.
    site.write(
      "wild.xml",
      '<mujoco><option timestep="0.1"/><worldbody><body><joint type="slide" stiffness="1e9" springref="1"/><geom size="0.1"/></body></worldbody></mujoco>',
    );
    await ask(2, "tools/call", { name: "launch", arguments: { world: "wild.xml" } });
    expect(
      (await ask(3, "tools/call", { name: "act", arguments: { action: "step", payload: { n: 100 } } })).result.isError,
    ).toBe(true);

    const { far, underWay, expectHeld } = await slowWorld();
    send({ id: 4, method: "tools/call", params: { name: "ik", arguments: far } });
    await underWay();
    child.stdin.end();
    expect(await once(child, "close")).toEqual([0, null]);
    for (const line of lines) expect(JSON.parse(line).jsonrpc).toBe("2.0");
    await expectHeld();
  });

  it("starts one host for all, on the recorded project, and another if that one ends", async () => {
    const own = new Site();
    onTestFinished(() => own.close());
    own.write("worlds/mine.json", "{}");
    const { credential } = await own.json("setup", "--project", own.project);
    const clients = await Promise.all([relay(own, credential), relay(own, credential)]);
    for (const client of clients)
      expect((await jsonOf(client, "list_worlds")).worlds.map(({ name }) => name)).toContain("mine");
    await jsonOf(clients[0], "launch", { world: "simulation/desk" });
    const { simTime } = await jsonOf(clients[0], "ik", { target: [0.2, 0, 0.1] });

    const { pid } = own.hostFile();
    await clients[1].close();
    expect(own.hostFile().pid).toBe(pid);
    expect((await own.cli(["shutdown"])).status).toBe(0);
    expect((await jsonOf(clients[0], "describe_world")).simTime).toBe(simTime);
    expect(own.hostFile().pid).not.toBe(pid);
  });
});
