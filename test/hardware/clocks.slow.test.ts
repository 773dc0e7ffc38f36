import { afterAll, expect, it, onTestFinished } from "vitest";
import { monotonic } from "../../src/platform/clock.ts";
import { Site, until } from "../support/host.ts";
import { asOwner, grant } from "../support/rig.ts";
import { startRig } from "./devices.ts";

const site = await Site.start({
  env: { NODE_OPTIONS: `--import ${new URL("../support/faults.js", import.meta.url)}` },
});
const agent = await site.agent("driver");
afterAll(() => site.close());

const SWEEP = { joints: { shoulder_pan: 1.4 } };

async function koch() {
  const rig = await startRig(site, "koch");
  onTestFinished(() => rig.close());
  return rig;
}

async function bringOn(signal, sign) {
  const from = site.log.length;
  site.child.kill(signal);
  await until(() => site.log.includes(sign, from), sign);
}

it("stops a motion whose grant is revoked while the host's main thread hangs", async () => {
  const rig = await koch();
  const channel = await rig.armed(agent);
  await channel.send(SWEEP, { wait: false });
  await until(async () => (await rig.joint("shoulder_pan")).position > 0.03, "the arm to move");
  const revokedAt = await asOwner(site, async (owner) => {
    await bringOn("SIGWINCH", "hangs");
    await owner.revokeGrant(channel.granted.id);
    return monotonic();
  });
  await until(() => site.log.includes("runs again"));
  await rig.atRest();
  // The main thread hangs for 2.5 s.
  expect((await rig.tap.motions()).at(-1).at - revokedAt).toBeLessThan(1000);
});

it("ends a grant on time, and its motion, after the wall clock is set back", async () => {
  const rig = await koch();
  const channel = await rig.armed(agent, { verbs: ["open", "arm", "read"], maxSpeed: 0.1 });
  await grant(site, agent, rig.name, { verbs: ["command"], expiresAt: new Date(Date.now() + 4000).toISOString() });
  await channel.send(SWEEP, { wait: false });
  await bringOn("SIGUSR2", "set back");
  await until(async () => (await channel.read()).state !== "running");
  expect((await rig.atRest()).joints.shoulder_pan.position).toBeLessThan(1);
});

it("ends a lease on time after the wall clock is set back", async () => {
  const rig = await koch();
  const channel = await rig.open(agent);
  await channel.call("arm", { ttl: 2 });
  await bringOn("SIGUSR2", "set back");
  await channel.inState("open");
  await rig.tap.orders();
  expect(await channel.refused(SWEEP)).toMatchObject({ code: "wrong_state" });
  expect(await rig.tap.orders()).toEqual([]);
});
