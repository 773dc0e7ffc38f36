import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished } from "vitest";
import { monotonic } from "../../src/platform/clock.ts";
import { isAlive, Site, until } from "../support/host.ts";
import { startRig } from "./devices.ts";

/** In milliseconds. */
const HOLDS_WITHIN = 250;

const VICTIMS = {
  host: (site) => [site.info.pid],
  channel: (_, rig) => [rig.channelPid()],
  program: (site) => site.workers().flatMap(({ pid, command }) => (command.includes("isolate/sandbox") ? pid : [])),
};

async function inMidMotion(device) {
  const site = await Site.start();
  const [agent, rig] = await Promise.all([site.agent("driver"), startRig(site, device)]);
  onTestFinished(async () => {
    site.child.kill("SIGCONT");
    await site.close().finally(() => rig.close());
  });
  const channel = await rig.armed(agent);
  await channel.call("run_program", { code: "await robot.moveJoints({ shoulder_pan: 1.4 })" });
  await until(async () => (await rig.joint("shoulder_pan")).position > 0.05, "the arm to move");
  return { site, agent, rig, channel };
}

async function expectHeld(rig, since) {
  const { joints } = await rig.atRest();
  const goals = await rig.tap.motions();
  expect(goals.at(-1).at - since).toBeLessThan(HOLDS_WITHIN);
  expect(joints.shoulder_pan.position).toBeLessThan(0.7);
  expect(Object.values(joints).every(({ torque }) => torque)).toBe(true);
  return joints.shoulder_pan.position;
}

describe.each(["so101", "koch"])("%s in mid-motion", (device) => {
  const cases = [
    ["SIGKILL", "host"],
    ["SIGKILL", "channel"],
    ["SIGKILL", "program"],
    ["SIGSTOP", "host"],
    ["SIGSTOP", "channel"],
  ];
  it.each(cases)("holds after %s of the %s, and nothing is armed afterwards", async (signal, victim) => {
    const { site, agent, rig, channel } = await inMidMotion(device);
    const [pids, holder] = [VICTIMS[victim](site, rig), rig.channelPid()];
    expect(pids.length).toBeGreaterThan(0);
    for (const pid of pids) process.kill(pid, signal);
    const heldAt = await expectHeld(rig, monotonic());

    if (victim === "host" && signal === "SIGKILL") {
      await until(() => !isAlive(holder), "the channel's process to leave");
      await site.startHost();
    } else {
      site.child.kill("SIGCONT");
      await until(async () => (await channel.read()).run.status !== "running");
    }
    await sleep(100);
    expect((await agent.call("list_units")).units[0].state).toMatch(/^(closed|open|disconnected)$/);
    expect(await rig.tap.motions()).toEqual([]);
    expect((await rig.joint("shoulder_pan")).position).toBeCloseTo(heldAt, 2);
    expect((await site.cli(["journal", "verify"])).status).toBe(0);
  });
});
