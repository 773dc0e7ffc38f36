import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import sharp from "sharp";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { publishStopAddress } from "../../../src/hardware/stop/stop-socket.ts";
import { jsonOf } from "../../support/clients.ts";
import { Site } from "../../support/host.ts";

const site = await Site.start();
const agent = await site.agent("ada");
afterAll(() => site.close());

function bareSite() {
  const own = new Site();
  onTestFinished(() => own.close());
  return own;
}

describe("armature demo", () => {
  it("needs no set-up, and leaves only its picture", async () => {
    const own = bareSite();
    const { status, stdout, stderr } = await own.cli(["demo"], { cwd: own.project, env: { TMPDIR: own.home } });
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    expect(Number(/([\d.]+) mm from the target/.exec(stdout)[1])).toBeLessThan(1);
    expect(readdirSync(own.home)).toEqual([]);
    expect((await sharp(join(own.project, "armature-demo.jpg")).stats()).entropy).toBeGreaterThan(5);
  });
});

describe("armature stop", () => {
  it("does not promise a latch that it could not write", async () => {
    const own = bareSite();
    symlinkSync(join(own.folder, "missing/latch"), join(own.home, "stop.latch"));
    const { status, stdout, stderr } = await own.cli(["stop"]);
    expect({ status, stdout }).toEqual({ status: 1, stdout: "No unit was open.\n" });
    expect(stderr).toContain("could not be latched");
  });

  it("does not say that no unit was open when one failed to stop", async () => {
    const own = bareSite();
    const channel = createSocket("udp4").on("message", (_, from) =>
      channel.send("It is deaf.", from.port, from.address),
    );
    onTestFinished(() => channel.close());
    await once(channel.bind(0, "127.0.0.1"), "listening");
    publishStopAddress(own.home, { unit: "router", pid: process.pid, port: channel.address().port, token: "token" });
    const { status, stdout, stderr } = await own.cli(["stop"]);
    expect({ status, stdout }).toEqual({ status: 1, stdout: "Nothing real can be armed until `armature resume`.\n" });
    expect(stderr).toContain("router may still be at work. Cut its power.");
  });
});

describe("armature setup", () => {
  it("prints for each client a server entry that works as it is", async () => {
    const own = bareSite();
    own.write("worlds/mine.json", "{}");
    const { stdout } = await own.cli(["setup"], { cwd: own.project });
    const blocks = [...stdout.matchAll(/^\{$[\s\S]*?^\}$/gm)].map(([text]) => JSON.parse(text));
    const [desktop, cursor, code] = blocks.map((block) => (block.mcpServers ?? block.servers).armature);
    expect(cursor).toEqual(desktop);
    expect(code).toEqual({ type: "stdio", ...desktop });
    expect(JSON.parse(/^claude mcp add-json .*?'(.*)'$/m.exec(stdout)[1])).toEqual(code);
    expect(stdout).toContain(`Read(/${own.home}/**)`);

    const client = new Client({ name: "desktop", version: "1" });
    await client.connect(new StdioClientTransport({ ...desktop, cwd: "/", stderr: "ignore" }));
    expect((await jsonOf(client, "launch", { world: "mine" })).simTime).toBe(0);
    await client.close();
    expect(await own.json("setup")).toMatchObject({ name: "agent-2", project: own.project });
  });

  it("never takes the user's whole home folder for the project", async () => {
    const own = bareSite();
    const { stdout } = await own.cli(["setup", "--json"], { env: { HOME: own.folder } });
    expect(JSON.parse(stdout).project).toBeNull();
  });
});

describe("armature call", () => {
  it.each([
    ["COMMANDAGI_API_KEY", "apiKey"],
    ["COMMANDAGI_CREDENTIAL", "credential"],
  ])("prints JSON, and exits with 1 on an error, given %s", async (variable, secret) => {
    const run = async (args, input) => {
      const { status, stdout } = await site.cli(args, { env: { [variable]: agent[secret] }, input });
      return { status, ...JSON.parse(stdout) };
    };
    expect(await run(["whoami"])).toMatchObject({ status: 0, name: "ada" });
    expect(await run(["call", "launch", "--json", "-"], '{"world": "simulation/desk"}')).toMatchObject({
      status: 0,
      simTime: 0,
    });
    expect(await run(["call", "ik", "--json", '{"target": [5, 0, 0]}'])).toMatchObject({
      status: 1,
      error: { code: "unreachable" },
    });
    expect(await run(["call", "ik", "--json", "{target: 1}"])).toMatchObject({
      status: 1,
      error: { code: "invalid_argument" },
    });
    expect(await run(["call", "observe", "--out", "view.jpg"])).not.toHaveProperty("jpeg");
    expect(readFileSync(join(site.folder, "view.jpg"), "base64")).toBe((await agent.call("observe")).jpeg);
    await agent.closeAll();
  });

  it("makes a thread, and with no secret says how to get one", async () => {
    const env = {
      COMMANDAGI_API_KEY: agent.apiKey,
      COMMANDAGI_BASE_URL: site.info.apiUrl,
      ARMATURE_HOME: join(site.folder, "none"),
    };
    expect(JSON.parse((await site.cli(["threads", "create", "--intent", "Sort"], { env })).stdout).threadId).toMatch(
      /^thread_/,
    );
    expect(await site.cli(["whoami"])).toMatchObject({ status: 1, stdout: expect.stringContaining("armature setup") });
  });
});

describe("armature principal", () => {
  it("refuses a name that is taken in any case, or is not a name, and lists no secret", async () => {
    for (const name of ["ADA", "a b", "a\u001b[2J"])
      expect((await site.cli(["principal", "add", name])).status).toBe(1);
    const { stdout } = await site.cli(["principal", "list"]);
    expect(stdout).toMatch(/^NAME +CREATED\nada +20/);
    expect(stdout).not.toContain("cag");
  });

  it("can be run many times at once on a new home", async () => {
    const own = bareSite();
    await Promise.all(["a", "b", "c", "d"].map((name) => own.agent(name)));
    expect(await own.json("journal", "verify")).toMatchObject({ ok: true, records: 4 });
  });
});

describe("armature journal", () => {
  it("shows each call, failure, refusal and change of the owner's, and no secret", async () => {
    const own = await Site.start();
    onTestFinished(() => own.close());
    const bob = await own.agent("bob");
    const world = await bob.launch("simulation/desk");
    await world.refusal("ik", { target: [5, 0, 0] });
    await bob.refusal("launch", { world: "\u009b2J\u0000\ud800" });
    for (let round = 0; round < 50; round++) await own.anonymous().refusal(`nonsense${round}`);
    await own.stopHost();

    const { stdout } = await own.cli(["journal", "--json"]);
    expect(stdout).not.toMatch(/cag[pi]_|\u009b/);
    expect(await own.journal()).toMatchObject([
      { seq: 1, type: "owner", action: "principal add", name: "bob" },
      {
        type: "call",
        principal: "bob",
        tool: "launch",
        arguments: { world: "simulation/desk" },
        grant: expect.stringMatching(/^grant_/),
      },
      { seq: 3, type: "call", tool: "ik" },
      { type: "failed", call: 3, code: "unreachable" },
      { type: "call", arguments: { world: "\u009b2J\u0000\ud800" } },
      { type: "failed" },
      { type: "refused", principal: null, count: 1 },
      { type: "refused", count: 49 },
    ]);
    expect((await own.cli(["journal", "verify"])).stdout).toContain("whole: 8 records");
  });
});

it("names the variable to set for a tool that only the API endpoint has", async () => {
  const { status, stdout } = await site.cli(["threads", "create", "--intent", "Sort"]);
  expect(status).toBe(1);
  expect(JSON.parse(stdout).error.message).toContain("COMMANDAGI_API_KEY");
});
