// Policies on an emulated arm, judged by what reached its servos.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { monotonic } from "../../../src/platform/clock.ts";
import { startRig } from "../../hardware/devices.ts";
import { Site, until } from "../../support/host.ts";
import { addPolicy, servePolicy } from "../../support/policy-server.ts";
import { asOwner, channelOf } from "../../support/rig.ts";

const site = await Site.start();
const agent = await site.agent("runner");
let answer;
const server = await servePolicy((...given) => answer(...given));
await addPolicy(site, "mine", server.url, agent);
afterAll(() => Promise.all([site.close(), server.close()]));

const stateOf = (observation) => [...observation["observation.state"].data];
/** A second of rows that turn the pan on from where it is, at 15° a second. */
const turning = (observation) => {
  const state = stateOf(observation);
  return Array.from({ length: 30 }, (_, row) => state.with(0, state[0] + (row + 1) / 2));
};

async function armed(answering, ...flags) {
  answer = answering;
  server.episodes.length = 0;
  const rig = await startRig(site, "so101", ...flags);
  onTestFinished(() => rig.close());
  const channel = await rig.armed(agent, { maxSpeed: 1 });
  await rig.tap.orders();
  return { rig, channel };
}

it("gives the policy its cameras and joints in LeRobot's units, and plays its actions", async () => {
  const { rig, channel } = await armed((seen) => [stateOf(seen).with(0, 30).with(5, 80)], "--world", "simulation/desk");
  const policy = { name: "mine", prompt: "Turn", seconds: 2, width: 96, height: 64, cameras: ["top"] };
  expect(await channel.run({ policy })).toMatchObject({ status: "done", value: { limitedBy: [] } });
  const [first] = server.episodes.at(-1).observations;
  expect(first).toMatchObject({ prompt: "Turn", "observation.images.top": { shape: [64, 96, 3] } });
  expect(new Set(first["observation.images.top"].data).size).toBeGreaterThan(30);
  expect(stateOf(first)[1]).toBeCloseTo((-1.2 * 180) / Math.PI, 0);
  const { joints } = await rig.atRest();
  expect(joints.shoulder_pan.position).toBeCloseTo(Math.PI / 6, 1);
  expect(joints.gripper.position).toBeCloseTo(-0.1745 + 0.8 * 1.92, 1);
  expect((await channel.read()).state).toBe("armed");
});

it("runs on a simulated unit too", async () => {
  answer = (seen) => [stateOf(seen).with(0, -20)];
  const world = await agent.launch("simulation/desk");
  const channel = channelOf(agent, (await agent.call("open_channel", { unit: `${world.embodimentId}/so101` })).channel);
  await channel.call("arm");
  expect((await channel.run({ policy: { name: "mine", seconds: 1.5, width: 64, height: 64 } })).status).toBe("done");
  expect((await channel.read()).joints.shoulder_pan).toBeCloseTo((-20 * Math.PI) / 180, 2);
  await world.close();
});

it("asks for the next chunk while one plays, so that a slow policy moves without a pause", async () => {
  const { rig, channel } = await armed(async (seen) => sleep(300, turning(seen)));
  const { value } = await channel.run({ policy: { name: "mine", seconds: 3 } });
  const goals = await rig.tap.motions();
  expect(value.answers).toBeGreaterThan(2);
  expect(Math.max(...goals.slice(1).map(({ at }, index) => at - goals[index].at))).toBeLessThan(250);
  // Rows that were past on arrival are skipped. Played, they would pull the pan back by 4°, or 45 ticks.
  const pans = goals.flatMap(({ values }) => values[1] ?? []);
  expect(Math.max(...pans.map((pan, at) => Math.max(...pans.slice(0, at + 1)) - pan))).toBeLessThan(30);
});

it("holds through a late answer, and never plays it", async () => {
  const late = (seen) => sleep(1000, [stateOf(seen).with(0, -60)]);
  const { rig, channel } = await armed((seen, { call }) => (call === 3 ? late(seen) : [stateOf(seen).with(0, 10)]));
  expect((await channel.run({ policy: { name: "mine", seconds: 2 } })).value.lateAnswers).toBeGreaterThanOrEqual(1);
  const pans = (await rig.tap.motions()).flatMap(({ values }) => values[1] ?? []);
  expect(pans).toEqual(pans.toSorted((a, b) => a - b));
  expect((await rig.joint("shoulder_pan")).position).toBeCloseTo(Math.PI / 18, 1);
});

it.each([
  ["of the wrong size", () => [[1, 2, 3]], /shape \[1, 3\]/],
  ["not finite", (seen) => [stateOf(seen).with(0, 90), stateOf(seen).with(2, Number.NaN)], /not a finite number/],
  ["an error", () => "Traceback: out of memory", /out of memory/],
  ["a closed connection", (_, { socket }) => socket.terminate(), /closed the connection/],
  ["always late", (seen) => sleep(400, [stateOf(seen).with(0, 90)]), /too late/],
])("holds, still armed, at an answer that is %s", async (_, bad, cause) => {
  let failedAt = Infinity;
  const { rig, channel } = await armed((seen, given) => {
    if (given.call === 0) return turning(seen);
    failedAt = Math.min(failedAt, monotonic());
    return bad(seen, given);
  });
  const { status, error } = await channel.run({ policy: { name: "mine", seconds: 20 } });
  expect([status, error.message]).toEqual(["failed", expect.stringMatching(cause)]);
  const { joints } = await rig.atRest();
  expect(joints.shoulder_pan.position).toBeLessThan((16 * Math.PI) / 180);
  expect((await rig.tap.motions()).at(-1).at - failedAt).toBeLessThan(1000);
  expect((await channel.read()).state).toBe("armed");
});

it("refuses a policy for another robot, or with no grant or an address, before anything moves", async () => {
  const { rig, channel } = await armed(() => [[1, 2, 3]]);
  const refusalOf = async (policy) => (await channel.refusal("run_program", { policy })).message;
  expect(await refusalOf({ name: "mine" })).toMatch(/rows of 6/);
  expect(await refusalOf({ name: "mine", cameras: ["top"] })).toMatch(/no camera/);
  expect(await refusalOf({ name: "theirs" })).toMatch(/holds no grant/);
  expect(await refusalOf({ name: "mine", url: server.url })).toMatch(/url/);
  answer = turning;
  const { rehearsal } = await channel.call("run_program", { policy: { name: "mine" }, dryRun: true });
  expect(rehearsal).toMatchObject({ rehearsed: false, answer: { rows: 30 } });
  expect(await rig.tap.orders()).toEqual([]);
});

it("stops when the policy's grant is revoked", async () => {
  const [granted] = await addPolicy(site, "brief", server.url, agent);
  const { rig, channel } = await armed(turning);
  await channel.call("run_program", { policy: { name: "brief" } });
  await until(async () => (await rig.joint("shoulder_pan")).position > 0.03);
  await asOwner(site, (owner) => owner.revokeGrant(granted.id));
  await channel.inState("open");
  expect((await rig.atRest()).joints.shoulder_pan.position).toBeLessThan(0.5);
  expect((await channel.read()).run).toMatchObject({ status: "stopped", error: { code: "forbidden" } });
});
