// Streams through their real doors, to an emulated arm on a pty and to a simulated one.
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { openStream } from "../../src/app/sdk/index.ts";
import { readDevice } from "../../src/sim/devices.ts";
import { Site, until } from "../support/host.ts";
import { asOwner, channelOf, grant, Rig } from "../support/rig.ts";
import { atRate, isStill, streamUntil } from "../support/streams.ts";
import { startRig } from "./devices.ts";

const site = await Site.start();
const agent = await site.agent("streamer");
afterAll(() => site.close());

const HOME = Object.fromEntries(Object.entries(readDevice("so101").joints).map(([name, { home }]) => [name, home]));
const THROUGH_THE_TABLE = { ...HOME, shoulder_lift: 0.9, elbow_flex: 0, wrist_flex: 0.7 };

const isAt = (targets) => (answer) =>
  Object.entries(targets).every(([name, value]) => Math.abs(answer.joints[name] - value) < 0.01);

async function real(terms = { maxSpeed: 1 }, device = "so101", ...flags) {
  const rig = await startRig(site, device, ...flags);
  onTestFinished(() => rig.close());
  return { rig, channel: await rig.armed(agent, terms) };
}

async function simulated() {
  const world = await agent.launch("simulation/desk");
  onTestFinished(() => world.close());
  const channel = channelOf(agent, (await agent.call("open_channel", { unit: `${world.embodimentId}/so101` })).channel);
  await channel.call("arm");
  return { world, channel };
}

async function socketOf(channel, who = agent, rate = undefined) {
  const stream = await openStream(site.info.hostUrl, who.credential, channel.id, rate);
  onTestFinished(() => stream.close());
  return stream;
}

const endOf = (stream) => until(() => stream.signal.reason, "the socket to close");
const records = () => asOwner(site, (owner) => [...owner.journal.records()]);

describe.each([
  ["an emulated arm", real],
  ["a simulated arm", simulated],
])("%s", (_, start) => {
  it("stops at the table, says so, and follows again when the target comes back", async () => {
    const { channel } = await start();
    const held = await streamUntil(channel, THROUGH_THE_TABLE, isStill());
    expect(held.limited).toMatch(/\/(hand|jaw) would hit (table|desk)\./);
    // The tool is 6 mm behind the fingertip.
    expect(held.tool.position[2]).toBeGreaterThan(0.003);
    expect(held.tool.position[2]).toBeLessThan(0.02);
    const back = { ...HOME, shoulder_pan: 0.3, gripper: 1.2 };
    expect((await streamUntil(channel, back, isAt(back))).limited).toBeUndefined();
  });

  it("holds when the targets end, stays armed, and does not go back to an old target", async () => {
    const { channel } = await start();
    await channel.send({ stream: { shoulder_pan: 1.9 }, speed: 0.5 });
    await channel.inState("armed");
    await streamUntil(channel, { gripper: 1 }, isAt({ gripper: 1 }));
    const { joints } = await channel.read({ wait: true });
    expect(joints.shoulder_pan).toBeGreaterThan(0.02);
    expect(joints.shoulder_pan).toBeLessThan(0.25);
  });

  it("gives way to a planned motion, and refuses targets during one", async () => {
    const { channel } = await start();
    await streamUntil(channel, { wrist_roll: 2 }, ({ joints }) => joints.wrist_roll > 0.2);
    await channel.send({ joints: { wrist_roll: 0 }, speed: 0.5 }, { wait: false });
    expect((await channel.refused({ stream: { shoulder_pan: 1 } })).message).toMatch(/running/);
    expect(await channel.read({ wait: true })).toSatisfy(isAt({ wrist_roll: 0, shoulder_pan: 0 }));
  });

  it("refuses a whole target for one unknown joint", async () => {
    const { channel } = await start();
    expect((await channel.refused({ stream: { shoulder_pan: 1, elbow: 1 } })).message).toContain("elbow_flex");
    expect(await channel.read({ wait: true })).toSatisfy(isAt(HOME));
  });

  it("runs a program that streams and then plans", async () => {
    const { channel } = await start();
    const code = `
      let answer;
      do {
        answer = await robot.stream({ shoulder_pan: 0.4, gripper: 1 });
        await sleep(1 / 30);
      } while (answer.joints.shoulder_pan < 0.39);
      await robot.moveJoints({ wrist_roll: 0.2 });
      answer.limited ?? "free"`;
    expect(await channel.run({ code })).toMatchObject({ status: "done", value: "free" });
    expect(await channel.read()).toSatisfy(isAt({ shoulder_pan: 0.4, wrist_roll: 0.2 }));
    expect((await channel.refusal("run_program", { code: "await robot.stream({ pan: 1 })" })).message).toMatch(
      /rehearsal.*shoulder_pan/,
    );
  });

  it("takes targets and gives observations over its socket, until a stop", async () => {
    const { channel } = await start();
    const stream = await socketOf(channel);
    expect(stream.ready.layout.action.map(({ name }) => name)).toContain("shoulder_pan.pos");
    expect(stream.ready.joints[0]).toMatchObject({ name: "shoulder_pan", maxSpeed: 3 });
    await atRate(30, 30, () => stream.send({ shoulder_pan: -0.5 }) ?? !(stream.latest?.joints.shoulder_pan < -0.495));
    expect(stream.latest.goals.shoulder_pan).toBeCloseTo(-0.5, 1);
    await channel.call("stop");
    expect((await endOf(stream)).message).toMatch(/stopped/);
    expect((await channel.refused({ stream: HOME })).message).toMatch(/not armed/);
  });
});

describe("an emulated arm's stream", () => {
  it("is recorded once before its first goal, and summed up at its end", async () => {
    const { rig, channel } = await real();
    const before = (await records()).length;
    await rig.tap.orders();
    await streamUntil(channel, { wrist_roll: 3 }, isStill());
    await channel.inState("armed");
    const made = (await records()).slice(before).filter(({ tool }) => tool !== "read_channel");
    // A busy machine may leave a gap, which starts another stream.
    const [starts, ends] = [made.filter(({ tool }) => tool === "stream"), made.filter(({ of }) => of === "stream")];
    expect(made).toHaveLength(2 * starts.length);
    expect(ends.reduce((sum, { targets }) => sum + targets, 0)).toBeGreaterThan(5 * starts.length);
    expect(starts[0].arguments).toMatchObject({ unit: rig.name, joints: { wrist_roll: 3 } });
    expect(ends[0].limitedBy).toEqual([expect.stringMatching(/^wrist_roll may go only from/)]);
  });

  it("unfolds from rest, where the model overlaps itself", async () => {
    const rig = await Rig.start(site, "so101");
    onTestFinished(() => rig.close());
    await streamUntil(await rig.armed(agent, { maxSpeed: 1 }), HOME, isAt(HOME));
  });

  it("keeps a light squeeze on what the jaw meets, also through silence", async () => {
    const { rig, channel } = await real();
    await rig.tell("block gripper 0.3");
    await streamUntil(channel, { gripper: -0.17 }, isStill());
    expect((await channel.read({ wait: true })).gripper.holding).toBe(true);
    const { goal, position } = await rig.joint("gripper");
    expect(position - goal).toBeGreaterThan(0.07);
    expect(position - goal).toBeLessThan(0.13);
  });

  it("faults when a slow joint is blocked, long before it has pushed as far as a fast one may lag", async () => {
    const { rig, channel } = await real();
    await rig.tell("block shoulder_pan 0.05");
    const stream = await socketOf(channel);
    await rig.tap.orders();
    await atRate(30, 30, (seconds) => !stream.signal.aborted && stream.send({ shoulder_pan: 0.2 * seconds }));
    expect(stream.signal.reason.message).toMatch(/Following error: shoulder_pan/);
    const ticks = (await rig.tap.motions()).flatMap(({ values }) => values[1] ?? []);
    expect(Math.max(...ticks) - ticks[0]).toBeLessThan(0.35 * 652);
  });

  it("ends when its grant is revoked", async () => {
    const { rig, channel } = await real({});
    const stream = await socketOf(channel);
    const sending = atRate(30, 30, () => !stream.signal.aborted && stream.send({ shoulder_pan: 1.9 }));
    await until(() => stream.latest?.joints.shoulder_pan > 0.05);
    await asOwner(site, (owner) => owner.revokeGrant(channel.granted.id));
    await sending;
    expect(stream.signal.reason.code).toBe("forbidden");
    expect((await rig.atRest()).joints.shoulder_pan.position).toBeLessThan(0.7);
  });

  it("may be watched by anyone with read, and driven only by its holder", async () => {
    const { rig, channel } = await real();
    const other = await site.agent("watcher");
    await expect(socketOf(channel, other)).rejects.toMatchObject({ code: "forbidden" });
    await expect(socketOf(channel, {})).rejects.toMatchObject({ code: "unauthenticated" });
    await grant(site, other, rig.name);
    const stream = await socketOf(channel, other, 10);
    const [first, second] = [await stream.next(), await stream.next()];
    expect(second.time - first.time).toBeGreaterThan(0.07);
    await rig.tap.orders();
    stream.send({ shoulder_pan: 1 });
    expect((await endOf(stream)).message).toMatch(/streamer holds/);
    expect(await rig.tap.orders()).toEqual([]);
  });

  it("moves nothing for a message that is not a target, or without the verb command", async () => {
    const { rig, channel } = await real({ verbs: ["open", "arm", "read"] });
    await rig.tap.orders();
    for (const [joints, cause] of [
      [{ shoulder_pan: Number.NaN }, /shoulder_pan/],
      [[1, 2], /joints/],
      [{ shoulder_pan: 1 }, /verb "command"/],
    ]) {
      const stream = await socketOf(channel);
      stream.send(joints);
      expect((await endOf(stream)).message).toMatch(cause);
    }
    await sleep(50);
    expect(await rig.tap.orders()).toEqual([]);
  });

  it("is refused by a G-code machine", async () => {
    const { channel } = await real({}, "grbl");
    expect((await channel.refused({ stream: { x: 1 } })).message).toMatch(/G-code machine/);
  });
});
