import { once } from "node:events";
import { connect, createServer } from "node:net";
import { afterAll, beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { monotonic } from "../../../src/platform/clock.ts";
import { startRig } from "../../hardware/devices.ts";
import { jsonOf, overHttp, overRelay } from "../../support/clients.ts";
import { Site, until } from "../../support/host.ts";
import { ALL_VERBS, asOwner } from "../../support/rig.ts";
import { onTerminal, Terminal } from "../../support/terminal.ts";

const [hub, lab] = await Promise.all([Site.start(), Site.start()]);
const [agent, other, rig] = await Promise.all([hub.agent("scout"), hub.agent("other"), startRig(lab, "koch")]);

/** The network between the two. Pulling its cable closes nothing. */
const wires = new Set();
const network = createServer((near) => {
  const wire = [near, connect(new URL(hub.info.apiUrl).port, "127.0.0.1")];
  wires.add(wire);
  for (const [from, to] of [wire, wire.toReversed()]) from.on("error", () => {}).pipe(to);
});
await once(network.listen(0, "127.0.0.1"), "listening");
const url = `http://127.0.0.1:${network.address().port}`;
const cut = (how) => [...wires].flat().map((end) => (how === "pulled" ? end.unpipe().pause() : end.destroy()));

afterAll(async () => {
  cut();
  network.close();
  await Promise.all([hub.close(), lab.close(), rig.close()]);
});

const remote = (tool, input, who = agent) => who.call("host_call", { host: "lab", tool, arguments: input });
const grantOn = (site, name, on, verbs, limits = {}) =>
  asOwner(site, (owner) => owner.addGrant(name, { on, verbs, limits, expiresAt: null }));
const online = () => until(async () => remote("whoami").catch(() => false), "the tunnel");

async function joinWith(code) {
  const terminal = await new Terminal(lab, ["pair", "cloud", "--to", url]).agrees();
  await terminal.sees(/code from the hub/);
  terminal.type(code);
  return terminal.ended;
}

async function underWay(call = remote) {
  const { channel } = await call("open_channel", { unit: rig.name });
  await call("arm", { channel });
  const from = (await rig.joint("shoulder_pan")).position;
  await call("run_program", { channel, code: `await robot.moveJoints({ shoulder_pan: ${from > 0 ? -1.4 : 1.4} })` });
  await until(async () => Math.abs((await rig.joint("shoulder_pan")).position - from) > 0.03, "the arm to move");
  return channel;
}

async function expectHeldSince(since, within) {
  expect(Math.abs((await rig.atRest()).joints.shoulder_pan.position)).toBeLessThan(1);
  expect((await rig.tap.motions()).at(-1).at - since).toBeLessThan(within);
  await until(
    async () => (await lab.anonymous().call("list_units")).units[0].state === "closed",
    "the channel to close",
  );
}

async function expectNoGoalAfter(time) {
  await rig.atRest();
  expect((await rig.tap.motions()).at(-1).at).toBeLessThan(time);
}

describe("pairing", () => {
  it("takes a terminal on each side, and a code that works once", async () => {
    expect((await hub.cli(["pair", "lab"])).status).toBe(1);
    expect((await lab.cli(["pair", "--to", "http://hub.example.test"])).stderr).toContain("https");
    const [code] = /(\w{4}-){5}\w{4}/.exec((await onTerminal(hub, ["pair", "lab"], "yes")).output);
    expect((await joinWith("0000")).output).toContain("wrong, used or too old");
    expect((await joinWith(` ${code.toUpperCase()} `)).output).toContain('Paired, as "lab"');
    expect(await lab.json("pair")).toEqual({ hosts: [], hubs: [{ name: "cloud", url }] });
    for (const path of [`join?secretHash=${"0".repeat(64)}`, "link"])
      for (const secret of [code.replaceAll("-", ""), agent.apiKey]) {
        const socket = new WebSocket(`${hub.info.apiUrl}/hosts/${path}`, {
          headers: { authorization: `Bearer ${secret}` },
        });
        await expect(once(socket, "open")).rejects.toThrow("401");
      }
  });

  it("needs a grant on each host, and both record the call", async () => {
    expect(await agent.call("list_hosts")).toEqual({ hosts: [] });
    await expect(remote("whoami")).rejects.toMatchObject({ code: "forbidden" });
    await grantOn(hub, "scout", "host:lab", ["call"]);
    await grantOn(hub, "other", "host:lab", ["call"], { tools: ["whoami", "open_channel"] });
    expect(await online()).toMatchObject({ name: "scout@cloud", grants: [] });
    expect((await agent.call("list_hosts")).hosts).toMatchObject([{ name: "lab", online: true }]);
    await expect(remote("open_channel", { unit: rig.name })).rejects.toThrow("armature grant add scout@cloud");
    await grantOn(lab, "scout@cloud", `unit:${rig.name}`, ALL_VERBS);
    await expect(remote("open_channel", { unit: rig.name }, other)).rejects.toThrow("other@cloud holds no grant");
    await expect(remote("list_units", {}, other)).rejects.toThrow("whoami, open_channel");
    await expect(remote("host_call", { host: "x", tool: "whoami" })).rejects.toMatchObject({ code: "forbidden" });
    expect(await rig.tap.orders()).toEqual([]);

    const { channel } = await remote("open_channel", { unit: rig.name });
    await remote("arm", { channel });
    await remote("send_command", { channel, command: { joints: { wrist_roll: 0.1 } } });
    expect((await rig.joint("wrist_roll")).position).toBeCloseTo(0.1, 2);
    await remote("close_channel", { channel });
    expect(await hub.journal()).toContainEqual(
      expect.objectContaining({ principal: "scout", arguments: expect.objectContaining({ tool: "send_command" }) }),
    );
    expect(await lab.journal()).toContainEqual(
      expect.objectContaining({ principal: "scout@cloud", tool: "send_command" }),
    );
  });

  it("gives a new principal on the hub nothing of an old one's of the same name", async () => {
    await remote("whoami", {}, other);
    await grantOn(lab, "other@cloud", `unit:${rig.name}`, ["read"]);
    expect((await remote("whoami", {}, other)).grants).toHaveLength(1);
    await hub.json("principal", "remove", "other");
    const successor = await hub.agent("other");
    await grantOn(hub, "other", "host:lab", ["call"]);
    expect((await remote("whoami", {}, successor)).grants).toEqual([]);
  });

  it("brings pictures back to the API endpoint", async () => {
    await grantOn(lab, "scout@cloud", "sim:*", ["launch", "read"]);
    await remote("launch", { world: "simulation/desk" });
    const client = await overHttp("2.x", hub.info.apiUrl, agent.apiKey);
    const { content } = await client.callTool({ name: "host_call", arguments: { host: "lab", tool: "observe" } });
    expect(content[1]).toMatchObject({ type: "image", data: expect.stringMatching(/^\/9j\//) });
    await client.close();
    await remote("close_world");
  });
});

describe("motion commanded through a hub", () => {
  beforeEach(online);

  it.each(["pulled", "reset"])(
    "holds within a second when the connection is %s, and nothing is sent again",
    async (how) => {
      const channel = await underWay();
      const waiting = remote("read_channel", { channel, wait: true }).catch((error) => error);
      await remote("whoami");
      cut(how);
      await expectHeldSince(monotonic(), 1000);
      expect((await waiting).message).toContain("not known");
      await online();
      await expect(remote("arm", { channel })).rejects.toMatchObject({ code: "wrong_state" });
      expect(await rig.tap.motions()).toEqual([]);
    },
  );

  it("holds at the stop of anyone on the hub", async () => {
    const channel = await underWay();
    expect(await remote("stop", { unit: rig.name }, await hub.agent("bystander"))).toEqual({ stopped: [rig.name] });
    const since = monotonic();
    await remote("close_channel", { channel });
    await expectHeldSince(since, 100);
  });

  it("holds at the stop of a new principal when the paired host is at its limit of principals", async () => {
    const crowd = Array.from({ length: 200 }, (_, index) => `crowd${index}@cloud`);
    const forAll = (change) => asOwner(lab, (owner) => Promise.all(crowd.map((name) => owner[change](name))));
    await forAll("addRemotePrincipal");
    onTestFinished(() => forAll("removePrincipal"));
    const [latecomer, channel] = [await hub.agent("latecomer"), await underWay()];
    expect(await remote("stop", { unit: rig.name }, latecomer)).toEqual({ stopped: [rig.name] });
    const since = monotonic();
    await remote("close_channel", { channel });
    await expectHeldSince(since, 100);
    await until(
      async () =>
        (await lab.journal()).some(({ principal, tool }) => principal === "latecomer@cloud" && tool === "stop"),
      "its record",
    );
  });

  it("holds at the stop of its agent on the hub, with no name", async () => {
    const channel = await underWay();
    onTestFinished(() => remote("close_channel", { channel }));
    const { stopped } = await agent.call("stop");
    await expectNoGoalAfter(monotonic());
    expect(stopped).toContain(`${rig.name}@lab`);
  });

  it("holds at the stop of the hub's owner, and cannot be armed from there until that is resumed", async () => {
    const channel = await underWay();
    onTestFinished(() => remote("close_channel", { channel }).finally(() => onTerminal(hub, ["resume"], "yes")));
    const outcome = await hub.json("stop");
    await expectNoGoalAfter(monotonic());
    expect(outcome).toEqual({ stopped: [`${rig.name}@lab`], latched: true, problems: [] });
    await expect(remote("arm", { channel })).rejects.toThrow("armature resume");
    expect((await remote("read_channel", { channel })).state).toBe("open");
    expect(await rig.tap.orders()).toEqual([]);
  });

  it("is named by the owner's stop if its host cannot be reached", async () => {
    lab.child.kill("SIGSTOP");
    onTestFinished(() => onTerminal(hub, ["resume"], "yes"));
    const { status, stderr } = await hub.cli(["stop"]).finally(() => lab.child.kill("SIGCONT"));
    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining("paired host lab") });
  });

  it("holds when the relay that asked for it exits", async () => {
    const client = await overRelay("1.x", hub, agent.credential);
    await underWay((tool, input) => jsonOf(client, "host_call", { host: "lab", tool, arguments: input }));
    client.transport._process.kill("SIGKILL");
    await expectHeldSince(monotonic(), 1000);
  });

  it("holds when the hub's grant is revoked", async () => {
    const { id } = await grantOn(hub, "scout", "host:lab", ["call"]);
    await underWay();
    await asOwner(hub, (owner) => owner.revokeGrant(id));
    await expectHeldSince(monotonic(), 1000);
  });

  it("takes no call between its unpairing and the closing of the tunnel", async () => {
    const stranger = await hub.agent("stranger");
    await grantOn(hub, "stranger", "host:lab", ["call"]);
    await asOwner(lab, async ({ store }) => {
      const { name, url, secret } = store.get("SELECT * FROM hubs");
      await store.write(() => store.run("DELETE FROM hubs"));
      try {
        await expect(remote("whoami", {}, stranger)).rejects.toMatchObject({ code: "wrong_state" });
        expect(store.all("SELECT * FROM principals WHERE name = 'stranger@cloud'")).toEqual([]);
      } finally {
        await store.write(() => store.run("INSERT INTO hubs (name, url, secret) VALUES (?, ?, ?)", name, url, secret));
      }
    });
    await online();
  });

  it("holds when the hosts are unpaired, which leaves no grant on either", async () => {
    await underWay();
    await lab.json("unpair", "cloud");
    await expectHeldSince(monotonic(), 1000);
    // The tunnel may close before this call, during it or after it.
    await expect(remote("whoami")).rejects.toThrow(/not connected|connection to that host broke/);
    await hub.json("unpair", "lab");
    expect((await lab.json("principal", "list")).principals).toEqual([]);
    await expect(remote("whoami")).rejects.toMatchObject({ code: "forbidden" });
  });
});
