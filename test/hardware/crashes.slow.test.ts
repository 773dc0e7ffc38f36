import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { openStream } from "../../src/app/sdk/index.ts";
import { monotonic } from "../../src/platform/clock.ts";
import { isAlive, Site, until } from "../support/host.ts";
import { addPolicy, servePolicy } from "../support/policy-server.ts";
import { atRate } from "../support/streams.ts";
import { followPrompt, startRig } from "./devices.ts";

/** In milliseconds. */
const HOLDS_WITHIN = 250;

const VICTIMS = {
  host: (site) => [site.info.pid],
  channel: (_, rig) => [rig.channelPid()],
  program: (site) => site.workers().flatMap(({ pid, command }) => (command.includes("isolate/sandbox") ? pid : [])),
};

/** Each sets the pan turning. A source that feeds the arm from outside resolves to a way to kill that feed. */
const SOURCES = {
  async program({ channel }) {
    await channel.call("run_program", { code: "await robot.moveJoints({ shoulder_pan: 1.4 })" });
  },
  async stream({ site, agent, channel }) {
    const stream = await openStream(site.info.hostUrl, agent.credential, channel.id);
    let isAlive = true;
    const kill = () => (isAlive = false);
    onTestFinished(kill);
    // It goes on sending through the crash, so old targets are waiting when the host wakes.
    void atRate(30, 60, () => isAlive && !stream.signal.aborted && stream.send({ shoulder_pan: 1.4 }));
    return kill;
  },
  async policy({ site, agent, channel }) {
    let isAlive = true;
    const server = await servePolicy((seen) => (isAlive ? followPrompt(seen).slice(0, 1) : undefined));
    onTestFinished(() => server.close());
    await addPolicy(site, "turning", server.url, agent);
    await channel.call("run_program", { policy: { name: "turning", units: "si", prompt: "[0, 1.4]" } });
    return () => (isAlive = false);
  },
};

async function inMidMotion(device, source) {
  const site = await Site.start();
  const [agent, rig] = await Promise.all([site.agent("driver"), startRig(site, device)]);
  onTestFinished(async () => {
    site.child.kill("SIGCONT");
    await site.close().finally(() => rig.close());
  });
  const channel = await rig.armed(agent);
  const freezeSource = await SOURCES[source]({ site, agent, channel });
  await until(async () => (await rig.joint("shoulder_pan")).position > 0.05, "the arm to move");
  return { site, agent, rig, channel, freezeSource };
}

async function expectHeld(rig, since) {
  const { joints } = await rig.atRest();
  const goals = await rig.tap.motions();
  expect(goals.at(-1).at - since).toBeLessThan(HOLDS_WITHIN);
  expect(joints.shoulder_pan.position).toBeLessThan(0.7);
  expect(Object.values(joints).every(({ torque }) => torque)).toBe(true);
  return joints.shoulder_pan.position;
}

describe.each([
  ["so101", "program"],
  ["koch", "program"],
  ["so101", "stream"],
  ["koch", "policy"],
])("%s in the middle of a %s", (device, source) => {
  const cases = [
    ["SIGKILL", "host"],
    ["SIGKILL", "channel"],
    ...(source === "program" ? [["SIGKILL", "program"]] : []),
    ["SIGSTOP", "host"],
    ["SIGSTOP", "channel"],
  ];
  it.each(cases)("holds after %s of the %s, and nothing is armed afterwards", async (signal, victim) => {
    const { site, agent, rig, channel } = await inMidMotion(device, source);
    const [pids, holder] = [VICTIMS[victim](site, rig), rig.channelPid()];
    expect(pids.length).toBeGreaterThan(0);
    for (const pid of pids) process.kill(pid, signal);
    const heldAt = await expectHeld(rig, monotonic());

    if (victim === "host" && signal === "SIGKILL") {
      await until(() => !isAlive(holder), "the channel's process to leave");
      await site.startHost();
    } else {
      site.child.kill("SIGCONT");
      await until(async () => (await channel.read()).state !== "running");
    }
    await sleep(100);
    expect((await agent.call("list_units")).units[0].state).toMatch(/^(closed|open|disconnected)$/);
    expect(await rig.tap.motions()).toEqual([]);
    expect((await rig.joint("shoulder_pan")).position).toBeCloseTo(heldAt, 2);
    expect((await site.cli(["journal", "verify"])).status).toBe(0);
  });
});

it.each(["stream", "policy"])("holds, still armed, when the sender of a %s freezes", async (source) => {
  const { rig, channel, freezeSource } = await inMidMotion("so101", source);
  freezeSource();
  // It follows its last target through 250 ms of silence, and then brakes.
  await expectHeld(rig, monotonic() + 250);
  expect((await channel.read()).state).toBe(source === "stream" ? "armed" : "running");
});
