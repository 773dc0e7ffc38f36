import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { jsonOf, overRelay } from "../support/clients.ts";
import { Site, until } from "../support/host.ts";
import { ALL_VERBS, asOwner, channelOf, grant, Rig } from "../support/rig.ts";
import { onTerminal, Terminal } from "../support/terminal.ts";
import { startRig } from "./devices.ts";
import { Tap } from "./traffic-tap.ts";

const site = await Site.start();
const [agent, other] = [await site.agent("driver"), await site.agent("other")];
afterAll(() => site.close());

const FULL_SPEED = { maxSpeed: 1 };
const SWEEP = { joints: { shoulder_pan: 1.4 } };

async function rigOf(device, ...flags) {
  const rig = await startRig(site, device, ...flags);
  onTestFinished(() => rig.close());
  return rig;
}

/** Starts a slow sweep, and waits until the arm is under way. */
async function underWay(rig, channel) {
  await channel.send(SWEEP, { wait: false });
  await until(async () => (await rig.joint("shoulder_pan")).position > 0.03, "the arm to move");
}

async function expectHoldingShort(rig) {
  const { joints } = await rig.atRest();
  expect(joints.shoulder_pan.position).toBeLessThan(1);
  expect(Object.values(joints).every(({ torque }) => torque)).toBe(true);
}

describe("a channel", () => {
  it("writes nothing until it is armed, and then holds the arm where it stands", async () => {
    const rig = await rigOf("so101");
    const before = await rig.state();
    const channel = await rig.open(agent);
    expect(channel.opened).toMatchObject({ state: "open", torque: false });
    expect(await channel.refused(SWEEP)).toMatchObject({ code: "wrong_state" });
    await channel.call("stop");
    expect(await rig.tap.orders()).toEqual([]);

    await channel.call("arm");
    for (const [name, { position, torque }] of Object.entries((await rig.atRest()).joints)) {
      expect(position, name).toBeCloseTo(before.joints[name].position, 2);
      expect(torque).toBe(true);
    }
  });

  it("has one holder; others may watch it with a read grant, and stop it with no grant", async () => {
    const rig = await rigOf("koch");
    const channel = await rig.armed(agent);
    const watcher = channelOf(other, channel.id);
    expect(await watcher.refusal("read_channel")).toMatchObject({ code: "forbidden", verb: "read" });
    await grant(site, other, rig.name);
    expect((await other.refusal("open_channel", { unit: rig.name })).message).toContain("driver already holds");
    expect(await watcher.refused(SWEEP)).toMatchObject({ code: "forbidden" });
    expect(await watcher.refusal("close_channel")).toMatchObject({ code: "forbidden" });
    await underWay(rig, channel);
    expect((await watcher.read()).state).toBe("running");

    const stranger = await site.agent("stranger");
    expect(await stranger.call("stop", { unit: rig.name })).toEqual({ stopped: [rig.name] });
    await expectHoldingShort(rig);
    expect((await channel.read()).events).toContainEqual(
      expect.objectContaining({ type: "stop", message: expect.stringContaining("stranger") }),
    );
  });

  it.each([[{}], [{ unit: 7, more: true }], ["{not json"], [{ channel: "chan_none" }]])(
    "is stopped by a stop with the arguments %j",
    async (input) => {
      const rig = await rigOf("koch");
      await underWay(rig, await rig.armed(agent));
      expect((await agent.call("stop", input)).stopped).toContain(rig.name);
      await expectHoldingShort(rig);
    },
  );

  it("voids the commands that wait behind a stop, even if it is armed again at once", async () => {
    const rig = await rigOf("koch");
    const channel = await rig.armed(agent);
    await underWay(rig, channel);
    await channel.send({ joints: { wrist_roll: 1 } }, { wait: false });
    await channel.call("stop");
    await channel.call("arm");
    expect((await rig.atRest()).joints.wrist_roll.position).toBeCloseTo(0, 2);
  });

  it("moves once for a repeated requestId", async () => {
    const rig = await rigOf("koch");
    const channel = await rig.armed(agent, FULL_SPEED);
    const first = await channel.send({ joints: { wrist_roll: 0.2 } }, { requestId: "a" });
    await channel.send({ joints: { wrist_roll: 0 } });
    await rig.tap.orders();
    expect(await channel.send({ joints: { wrist_roll: 0.2 } }, { requestId: "a" })).toEqual(first);
    expect(await rig.tap.orders()).toEqual([]);
  });

  it("disarms when it has been idle for its ttl, but not during a motion", async () => {
    const rig = await rigOf("koch");
    const channel = await rig.open(agent);
    await channel.call("arm", { ttl: 0.5 });
    expect((await channel.send({ joints: { shoulder_pan: 0.15 } })).joints.shoulder_pan).toBeCloseTo(0.15, 2);
    await channel.inState("open");
    await rig.tap.orders();
    expect(await channel.refused(SWEEP)).toMatchObject({ code: "wrong_state" });
    expect(await rig.tap.orders()).toEqual([]);
    await expectHoldingShort(rig);
  });

  it.each(["revoked", "expired", "cancelled"])("stops a motion whose grant or call is %s", async (how) => {
    const rig = await rigOf("koch");
    const channel = await rig.armed(agent, { verbs: ["open", "arm", "read"] });
    const expiresAt = how === "expired" ? new Date(Date.now() + 1500).toISOString() : null;
    const { id } = await grant(site, agent, rig.name, { verbs: ["command"], expiresAt });
    const call = new AbortController();
    const sent = channel.call("send_command", { command: SWEEP }, { signal: call.signal }).catch((error) => error);
    await until(async () => (await rig.joint("shoulder_pan")).position > 0.03);
    if (how === "revoked") await asOwner(site, (owner) => owner.revokeGrant(id));
    if (how === "cancelled") call.abort();
    expect(await sent).toMatchObject(how === "cancelled" ? { name: "AbortError" } : { code: "forbidden" });
    await channel.inState("open");
    await expectHoldingShort(rig);
  });

  it.each(["end", "SIGKILL"])("stops and closes when its relay exits by %s", async (how) => {
    const rig = await rigOf("koch");
    await grant(site, agent, rig.name);
    const client = await overRelay("1.x", site, agent.credential);
    const { channel } = await jsonOf(client, "open_channel", { unit: rig.name });
    await jsonOf(client, "arm", { channel });
    await jsonOf(client, "run_program", { channel, code: "await robot.moveJoints({ shoulder_pan: 1.4 })" });
    await until(async () => (await rig.joint("shoulder_pan")).position > 0.03);
    const relay = client.transport._process;
    if (how === "end") relay.stdin.end();
    else relay.kill(how);
    await channelOf(agent, channel).inState("closed");
    await expectHoldingShort(rig);
    expect((await agent.call("open_channel", { unit: rig.name })).state).toBe("open");
  });

  it("obeys the owner's stop, which latches across a restart until the owner resumes", async () => {
    const own = await Site.start();
    const [driver, rig] = [await own.agent("driver"), await startRig(own, "koch")];
    onTestFinished(() => rig.close().then(() => own.close()));
    await underWay(rig, await rig.armed(driver));
    expect(await own.json("stop")).toMatchObject({ stopped: [rig.name], latched: true });
    await expectHoldingShort(rig);

    await own.stopHost();
    await own.startHost();
    const channel = await rig.open(driver);
    await rig.tap.orders();
    expect((await channel.refusal("arm")).message).toContain("armature resume");
    expect((await own.cli(["resume"])).status).toBe(1);
    expect(await channel.refusal("arm")).toMatchObject({ code: "forbidden" });
    expect(await rig.tap.orders()).toEqual([]);
    const overtaken = new Terminal(own, ["resume"]);
    await overtaken.sees(/Type yes/);
    await own.cli(["stop"]);
    overtaken.type("yes");
    expect(await overtaken.ended).toMatchObject({ status: 1, output: expect.stringContaining("still on") });
    expect((await channel.refusal("arm")).message).toContain("armature resume");
    expect((await onTerminal(own, ["resume"], "yes")).status).toBe(0);
    expect((await channel.call("arm")).state).toBe("armed");
  });
});

describe("a fault", () => {
  it.each([
    ["heat 3 65", "elbow_flex", "heat"],
    ["stall 1", "shoulder_pan", "following"],
    ["silent 4", "wrist_flex", "disconnected"],
  ])("`%s` stops the arm, and names %s", async (fault, joint, kind) => {
    const rig = await rigOf("so101");
    const channel = await rig.armed(agent);
    await underWay(rig, channel);
    await rig.tell(fault);
    const { events } = await until(async () => {
      const read = await channel.read();
      return read.state !== "running" && read;
    });
    expect(events).toContainEqual(
      expect.objectContaining({ type: "fault", fault: kind, message: expect.stringContaining(joint) }),
    );
    const { joints } = await rig.atRest();
    expect(joints.shoulder_pan.position).toBeLessThan(1);
    expect(joints.shoulder_pan.goal).toBeCloseTo(joints.shoulder_pan.position, 1);
    if (kind === "heat") expect(joints.elbow_flex.torqueLimit).toBeLessThan(0.5);
  });

  it("a cable that is pulled and put back resumes nothing until the arm is armed again", async () => {
    const rig = await rigOf("so101");
    const channel = await rig.armed(agent);
    await underWay(rig, channel);
    await rig.tell("unplug");
    await channel.inState("disconnected");
    expect((await channel.read()).joints).toEqual({});
    await rig.tell("plug");
    await rig.tap.orders();
    expect(await channel.refused(SWEEP)).toMatchObject({ code: "wrong_state", state: "disconnected" });
    await expectHoldingShort(rig);
    expect(await rig.tap.orders()).toEqual([]);
    await channel.call("arm");
    await expectHoldingShort(rig);
    expect((await channel.send({ joints: { shoulder_pan: 0 } })).joints.shoulder_pan).toBeCloseTo(0, 2);
  });
});

describe("an arm", () => {
  it("squeezes what blocks its jaw with capped torque, and keeps it through a stop and its lease", async () => {
    const rig = await rigOf("so101");
    const channel = await rig.armed(agent, FULL_SPEED);
    await rig.tell("block gripper 0.3");
    expect(await channel.send({ gripper: 0 })).toMatchObject({ blocked: "blocked at 25%", gripper: { holding: true } });
    const held = await rig.joint("gripper");
    expect(held.torqueLimit).toBeLessThanOrEqual(0.5);
    expect(held.position - held.goal).toBeCloseTo(0.1, 1);

    await underWay(rig, channel);
    await channel.call("stop");
    await channel.call("arm", { ttl: 0.1 });
    await channel.inState("open");
    const { events, gripper } = await channel.read();
    expect(events.filter(({ type }) => type === "fault")).toEqual([]);
    expect(gripper.holding).toBe(true);
    expect(await rig.joint("gripper")).toMatchObject({ goal: held.goal, torque: true });
  });

  it("holds when its channel closes and says so, and goes limp only when it is asked to", async () => {
    const rig = await rigOf("so101");
    const channel = await rig.armed(agent, FULL_SPEED);
    expect(await channel.refused({ relax: "now" })).toMatchObject({ code: "forbidden", verb: "drop" });
    expect((await channel.call("close_channel")).note).toContain("keeps holding");
    await expectHoldingShort(rig);

    const again = await rig.armed(agent, { ...FULL_SPEED, verbs: [...ALL_VERBS, "drop"] });
    expect(await again.send({ relax: true })).toMatchObject({
      state: "open",
      warning: expect.stringContaining("limp"),
    });
    const { joints } = await rig.state();
    expect(joints.shoulder_lift.position).toBeCloseTo(-1.72, 1);
    expect(Object.values(joints).some(({ torque }) => torque)).toBe(false);
    await again.call("arm");
    await again.send({ relax: "now" });
    expect((await rig.joint("elbow_flex")).torque).toBe(false);
  });

  it("leaves its folded pose, but goes no deeper into it", async () => {
    const rig = await Rig.start(site, "so101");
    onTestFinished(() => rig.close());
    const channel = await rig.armed(agent, FULL_SPEED);
    const tap = new Tap(rig);
    await tap.orders();
    for (const joints of [{ shoulder_lift: -1.8 }, { wrist_flex: 1.6 }])
      expect(["forbidden", "would_collide", "invalid_argument"]).toContain((await channel.refused({ joints })).code);
    expect(await tap.orders()).toEqual([]);
    await channel.send({ home: true });
    expect((await rig.joint("shoulder_lift")).position).toBeCloseTo(-1.2, 2);
  });

  it("refuses the whole of a program whose last motion would hit the table or what the twin was told of", async () => {
    const rig = await rigOf("so101");
    const channel = await rig.open(agent, FULL_SPEED);
    const code = "await robot.moveJoints({ shoulder_pan: 0.2 }); await robot.moveTo(params.to);";
    const dry = await channel.call("run_program", { code, params: { to: [0.25, 0, 0.08] }, dryRun: true });
    expect(dry.rehearsal).toMatchObject({ rehearsed: true, complete: true, motions: 2 });
    expect(dry.rehearsal.duration).toBeGreaterThan(0.5);
    expect(dry.rehearsal.clearance).toBeGreaterThan(0.003);
    expect(Buffer.from(dry.jpeg, "base64").subarray(0, 2).toString("hex")).toBe("ffd8");
    expect(await rig.tap.orders()).toEqual([]);

    await channel.call("arm");
    await channel.call("set_object", { id: "mug", position: [0.27, 0, 0.05], size: [0.08, 0.08, 0.1], fixed: true });
    expect(await channel.refusal("set_object", { id: "table", position: [0, 0, -1], size: [1, 1, 1] })).toMatchObject({
      code: "forbidden",
    });
    await rig.tap.orders();
    for (const to of [
      [0.2, 0.1, -0.02],
      [0.25, 0, 0.08],
    ])
      expect(await channel.refusal("run_program", { code, params: { to } })).toMatchObject({ code: "would_collide" });
    expect(await rig.tap.orders()).toEqual([]);
  });

  it("checks each motion again as it runs, when the program behaves differently from its rehearsal", async () => {
    const rig = await rigOf("so101");
    const channel = await rig.armed(agent, FULL_SPEED);
    // Only on the real arm does reading take time.
    const code = `
      const start = world.time();
      for (let count = 0; count < 20; count++) robot.joints();
      await robot.moveJoints({ wrist_roll: 0.1 });
      if (params.rehearsed !== undefined && world.time() - start !== params.rehearsed) await robot.moveTo([0.2, 0, -0.02]);
      world.time() - start`;
    const probe = code.replace(/world.time\(\) - start$/, "throw new Error('took ' + (world.time() - start) + ' s')");
    const rehearsed = +/took (\S+) s/.exec((await channel.refusal("run_program", { code: probe })).message)[1];
    expect(await channel.run({ code, params: { rehearsed } })).toMatchObject({
      status: "failed",
      error: { cause: "would_collide" },
    });
    const { joints } = await rig.atRest();
    expect(joints.wrist_roll.position).toBeCloseTo(0.1, 2);
    expect(joints.shoulder_lift.position).toBeCloseTo(-1.2, 2);
  });

  it("with no model follows a joint program, each motion on record, and says that it is not rehearsed", async () => {
    const rig = await rigOf("koch");
    const channel = await rig.armed(agent, FULL_SPEED);
    const code = `
      await robot.moveJoints({ shoulder_pan: 0.3, elbow_flex: -0.2 });
      await robot.moveJoints([0.1, 0.2, -0.1, 0.3, -0.2]);
      await robot.grip(true);
      robot.joints()`;
    const { rehearsal } = await channel.call("run_program", { code });
    expect(rehearsal).toMatchObject({ rehearsed: false, note: expect.stringContaining("not rehearsed") });
    const { run } = await channel.read({ wait: true });
    const { joints } = await rig.atRest();
    for (const [at, angle] of [0.1, 0.2, -0.1, 0.3, -0.2, 0].entries()) {
      expect(Object.values(joints)[at].position).toBeCloseTo(angle, 2);
      expect(Object.values(run.value)[at]).toBeCloseTo(angle, 2);
    }
    const records = (await site.journal()).filter(({ arguments: given }) => given?.unit === rig.name && given.program);
    expect(records.map(({ tool }) => tool)).toEqual(["robot.moveJoints", "robot.moveJoints", "robot.grip"]);
    expect((await channel.refused({ target: [0.2, 0, 0.1] })).message).toContain("joint commands only");
  });

  it("takes real time over a sleep, and ends it at a stop", async () => {
    const rig = await rigOf("koch");
    const channel = await rig.armed(agent);
    await channel.call("run_program", { code: "await sleep(100); await robot.moveJoints({ shoulder_pan: 1 })" });
    await sleep(200);
    expect((await channel.read()).run.status).toBe("running");
    await channel.call("stop");
    expect((await channel.read({ wait: true })).run.status).toBe("stopped");
    expect((await rig.atRest()).joints.shoulder_pan.position).toBeCloseTo(0, 2);
  });
});

describe("a simulated robot", () => {
  it("is driven by the same calls, and by its owner alone", async () => {
    const world = await agent.launch("simulation/desk");
    onTestFinished(() => agent.closeAll());
    const { id: unit } = (await agent.call("list_units")).units.find(({ kind }) => kind === "sim");
    expect(await other.refusal("open_channel", { unit })).toMatchObject({ code: "not_found" });
    const channel = channelOf(agent, (await agent.call("open_channel", { unit })).channel);
    expect(await channel.refused(SWEEP)).toMatchObject({ code: "wrong_state" });
    await channel.call("arm");
    expect((await other.call("stop", { unit })).stopped).not.toContain(unit);
    expect((await channel.send({ joints: { shoulder_pan: 0.3 } })).joints.shoulder_pan).toBeCloseTo(0.3, 2);
    const code = "await robot.pick('cube_red'); await robot.place('tray'); world.inside('cube_red', 'tray')";
    expect(await channel.run({ code })).toMatchObject({ status: "done", value: true });
    expect((await world.describe()).objects.find(({ id }) => id === "cube_red").position[1]).toBeGreaterThan(0.15);

    await channel.call("stop");
    expect(await channel.refused(SWEEP)).toMatchObject({ code: "wrong_state" });
    await world.close();
    await until(async () => (await agent.post("read_channel", { channel: channel.id })).body.state === "closed");
  });
});
