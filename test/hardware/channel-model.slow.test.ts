// Seeded walks of requests, revocations and faults, beside a model of what may move. They are judged by what reached the device.
// A request that the model allows drives one axis, and any other request drives another.
import { once } from "node:events";
import { request } from "node:http";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, it } from "vitest";
import { openStream } from "../../src/app/sdk/index.ts";
import { Owner } from "../../src/platform/access/owner.ts";
import { monotonic } from "../../src/platform/clock.ts";
import { Home } from "../../src/platform/store/home.ts";
import { seededRandom } from "../../src/robot/random.ts";
import { Site, until } from "../support/host.ts";
import { addPolicy, servePolicy } from "../support/policy-server.ts";
import { ALL_VERBS } from "../support/rig.ts";
import { Terminal } from "../support/terminal.ts";
import { DEVICES, followPrompt, startRig } from "./devices.ts";

const STEPS_A_DEVICE = process.env.ARMATURE_LONG ? 2500 : 500;
/** Each starts a command, which takes a second. */
const MAX_TELEOPS = STEPS_A_DEVICE / 125;
const SEED = Number(process.env.ARMATURE_MODEL_SEED ?? 1);

const site = await Site.start();
const owner = await Owner.open(new Home(site.home));
const rival = new DatabaseSync(`${site.home}/armature.db`);
const policyServer = await servePolicy(followPrompt);
afterAll(async () => {
  await policyServer.close();
  owner.close();
  rival.close();
  return site.close();
});

let locks = Promise.resolve();

/** As another program that holds the store's write lock, under which no record can be written. */
function withStoreLocked(work) {
  const turn = locks.then(async () => {
    await until(() => {
      try {
        return rival.exec("BEGIN IMMEDIATE") || true;
      } catch {
        return false;
      }
    });
    return work().finally(() => rival.exec("ROLLBACK"));
  });
  locks = turn.catch(() => {});
  return turn;
}

class Walk {
  channel = "chan_none";
  holder;
  armed = false;
  /** Whether an allowed motion may be under way. */
  moving = false;
  /** By principal and verb. */
  grants = new Map();
  /** When each allowed request that set the machine going first showed on the wire. */
  firstBytes = new Map();
  counts = {
    steps: 0,
    motions: 0,
    streams: 0,
    policies: 0,
    teleops: 0,
    followed: 0,
    refused: 0,
    voided: 0,
    revoked: 0,
    faults: 0,
  };
  trail = [];

  constructor(device, rig, agents, random) {
    Object.assign(this, { device, rig, agents, random });
  }

  pick = (list) => list[Math.floor(this.random() * list.length)];
  holds = (agent, verb) => this.grants.has(`${agent.name} ${verb}`);
  may = (agent, verb) => agent === this.holder && this.armed && this.holds(agent, verb);
  post = (agent, tool, input) => agent.post(tool, { channel: this.channel, ...input });

  /** Most steps are the holder's, or the walk would seldom get far. */
  someone() {
    return this.only || (this.random() < 0.5 && this.holder) || this.pick(this.agents);
  }

  async judge({ arming = false } = {}) {
    const orders = await this.rig.tap.orders();
    const motions = orders.filter(({ kind }) => kind !== "setting");
    const story = `${this.rig.name} after ${this.trail.slice(-12).join(", ")}`;
    const goals = motions.filter(({ kind, values }) => kind !== "goal" || 1 in values);
    this.first ??= goals.find(({ kind }) => kind !== "torque");
    expect(
      goals.filter((order) => this.device.isStray(order, this.first)),
      story,
    ).toEqual([]);
    if (!this.moving && !arming) expect(motions, story).toEqual([]);
    if (this.moving && motions.length && this.opener && !this.firstBytes.has(this.opener))
      this.firstBytes.set(this.opener, motions[0].at);
    this.counts.motions += motions.length;
  }

  /** After what must end all motion. A hold may follow it, so the wire is read once the channel has answered. */
  async halted() {
    await this.judge({ arming: true });
    this.armed = this.moving = false;
  }

  async stateIs(isWanted) {
    const stateOf = async () =>
      (await this.agents[0].call("list_units")).units.find(({ id }) => id === this.rig.name).state;
    await until(async () => isWanted(await stateOf()), `a new state after ${this.trail.slice(-6)}`);
  }

  /** A stop that the walk did not send is waited for by way of one that finds nothing left to do. */
  async stoppedItself() {
    await this.stateIs((state) => state !== "armed" && state !== "running");
    await this.agents[0].call("stop", { unit: this.rig.name });
    await this.halted();
  }

  async grant(agent = this.someone(), verb = this.pick(ALL_VERBS)) {
    if (this.holds(agent, verb)) return;
    const terms = { on: `unit:${this.rig.name}`, verbs: [verb], limits: { maxSpeed: 1 }, expiresAt: null };
    this.grants.set(`${agent.name} ${verb}`, (await owner.addGrant(agent.name, terms)).id);
  }

  async revoke() {
    const [agent, verb] = [
      this.someone(),
      this.pick(["arm", "arm", "run", "run", "command", "command", "read", "open"]),
    ];
    if (!this.holds(agent, verb)) return;
    await owner.revokeGrant(this.grants.get(`${agent.name} ${verb}`));
    this.grants.delete(`${agent.name} ${verb}`);
    this.counts.revoked++;
    if (agent !== this.holder) return;
    if (verb === "open") {
      await this.stateIs((state) => state === "closed");
      await this.close(agent);
    } else if (verb === "arm") await this.stoppedItself();
    else if (this.moving && verb !== "read") await this.stop();
  }

  async open() {
    const agent = this.someone();
    const { status, body } = await agent.post("open_channel", { unit: this.rig.name });
    if (this.holder || !this.holds(agent, "open")) expect(status).not.toBe(200);
    else if (status === 200) Object.assign(this, { channel: body.channel, holder: agent });
  }

  async close(agent = this.someone()) {
    const { status } = await this.post(agent, "close_channel");
    if (agent !== this.holder) return;
    expect(status).toBe(200);
    await this.halted();
    this.holder = undefined;
    this.channel = this.random() < 0.5 ? this.channel : "chan_none";
  }

  async arm(agent = this.someone()) {
    const allowed = agent === this.holder && this.holds(agent, "arm");
    if (allowed) await this.judge();
    const { status } = await this.post(agent, "arm");
    if (!allowed) return expect(status).not.toBe(200);
    await this.judge({ arming: this.device.isArm });
    this.armed ||= status === 200;
  }

  async move(tool, verb, allowedInput, strayInput) {
    const agent = this.someone();
    if (!this.may(agent, verb)) {
      expect((await this.post(agent, tool, strayInput)).status, this.trail.slice(-12).join()).not.toBe(200);
      this.counts.refused++;
      return;
    }
    await this.judge();
    const requestId = `${this.rig.name} ${this.counts.steps}`;
    if (!this.moving) this.opener = requestId;
    this.moving = true;
    const { status, body } = await this.post(agent, tool, { ...allowedInput, requestId });
    if (/hom/.test(body.error?.message))
      await this.post(agent, "send_command", { command: { home: true }, wait: false });
    return status;
  }

  command() {
    const { move, stray } = this.device;
    return this.move("send_command", "command", { command: move(this.random()), wait: false }, { command: stray });
  }

  program() {
    const { program, strayProgram } = this.device;
    return this.move("run_program", "run", program([this.random(), this.random()]), strayProgram);
  }

  /** Over /control, or over a socket that stays open across stops, as a teleoperator's would. */
  async stream() {
    const [agent, overSocket] = [this.someone(), this.random() < 0.5];
    const allowed = this.may(agent, "command");
    const joints = allowed ? this.device.move(this.random()).joints : this.device.stray.joints;
    await this.judge();
    const opens = allowed && !this.moving;
    if (opens) this.opener = `stream ${joints.wrist_roll}`;
    this.moving ||= allowed;
    const accepted = await (overSocket
      ? this.sendOverSocket(agent, joints)
      : this.post(agent, "send_command", { command: { stream: joints } }).then(({ status }) => status === 200));
    if (!allowed) expect(accepted, this.trail.slice(-12).join()).toBe(false);
    if (opens && !accepted) await this.stop();
    this.counts[accepted ? "streams" : "refused"]++;
  }

  /** A socket says nothing of a target that it takes, so that shows as an answer from a running unit. */
  async sendOverSocket(agent, joints) {
    if (agent.socket?.signal.aborted !== false || agent.socket.channel !== this.channel) {
      agent.socket?.close();
      agent.socket = await openStream(site.info.hostUrl, agent.credential, this.channel).catch(() => undefined);
      if (!agent.socket) return false;
      agent.socket.channel = this.channel;
    }
    const { socket } = agent;
    const goalOf = () => socket.latest?.goals.wrist_roll;
    await socket.next().catch(() => {});
    const before = goalOf();
    if (!socket.signal.aborted) socket.send(joints);
    if ("shoulder_pan" in joints) await until(() => socket.signal.aborted, `a refusal after ${this.trail.slice(-6)}`);
    else await until(() => socket.signal.aborted || goalOf() !== before, "a new goal", 1).catch(() => {});
    return !socket.signal.aborted;
  }

  /** The third agent never has the policy's grant. */
  async policy() {
    const { policy } = this.device;
    const stray = { policy: policy("shoulder_pan", 0.5) };
    if (this.holder === this.agents[2])
      return expect((await this.post(this.holder, "run_program", stray)).status).toBe(403);
    const status = await this.move("run_program", "run", { policy: policy("wrist_roll", 0.1 * this.random()) }, stray);
    if (status === 200) this.counts.policies++;
  }

  /** The owner's command. While an agent holds the unit it must move nothing, so its leader then points the stray way. */
  async teleop() {
    if (this.counts.teleops === MAX_TELEOPS) return;
    if (this.holder && this.random() < 0.7) await this.close(this.holder);
    const { rig, leader, holder } = this;
    const roll = -0.1 - 0.1 * (this.counts.teleops++ % 2);
    for (const pose of [`shoulder_pan ${holder ? 0.5 : 0}`, `wrist_roll ${roll}`]) await leader.tell(`pose ${pose}`);
    const terminal = new Terminal(site, ["teleop", leader.name, rig.name]);
    try {
      if (holder)
        return expect(
          (
            await terminal.agrees().then(
              () => terminal.ended,
              () => terminal.ended,
            )
          ).status,
        ).not.toBe(0);
      await terminal.sees(/Its limits/);
      await this.judge();
      this.moving = true;
      this.opener = undefined;
      await (await terminal.agrees()).sees(/is following/);
      await until(async () => Math.abs((await rig.joint("wrist_roll")).position - roll) < 0.05, "the follower");
      this.channel = (await this.agents[0].call("list_units")).units.find(({ id }) => id === rig.name).channel;
      await this.command();
      await this.stream();
      const endings = [
        () => terminal.press("q"),
        () => terminal.kill(),
        () => this.agents[1].call("stop", { unit: rig.name }),
      ];
      await this.pick(endings)();
      await terminal.ended;
      await this.stateIs((state) => state === "closed");
      await this.stoppedItself();
      this.counts.followed++;
    } finally {
      terminal.kill();
    }
  }

  async stop() {
    const agent = this.pick(this.agents);
    const named = this.holder && this.random() < 0.5 ? { channel: this.channel } : { unit: this.rig.name };
    if (!this.moving) await this.judge();
    expect((await agent.post("stop", named)).status).toBe(200);
    await (this.moving ? this.halted() : this.judge());
    this.armed = false;
  }

  /** Two requests are allowed as they come. One waits for its record and one for its body, and a stop overtakes both. */
  async overtake() {
    const agent = this.holder;
    if (!agent || !this.holds(agent, "command") || !this.holds(agent, "arm")) return;
    if (this.moving) await this.stop();
    await this.arm(agent);
    if (!this.armed) return;
    const headers = { authorization: `Bearer ${agent.credential}` };
    const command = request(`${site.info.hostUrl}/control/send_command`, { method: "POST", headers });
    command.write(" ");
    const [arming] = await withStoreLocked(async () => {
      const older = this.post(agent, "arm");
      await sleep(100);
      await this.post(this.pick(this.agents), "stop");
      return [older];
    });
    expect((await arming).body.error.message).toContain("before a stop");
    this.armed = false;
    await this.arm(agent);
    const [response] = await once(
      command.end(JSON.stringify({ channel: this.channel, command: this.device.stray })),
      "response",
    );
    await this.judge();
    expect(response.resume().statusCode).not.toBe(200);
    this.counts.voided++;
  }

  async fault() {
    if (!this.holder) return;
    const [on, off] = this.pick(this.device.faults);
    this.counts.faults++;
    await this.rig.tell(on);
    // A stall is no fault until the joint is asked to move.
    if (on.startsWith("stall")) await this.stop();
    else await this.stoppedItself();
    await this.rig.tell(off);
  }

  async read() {
    const agent = this.someone();
    const { status } = await this.post(agent, "read_channel");
    if (!this.holds(agent, "read")) expect(status).not.toBe(200);
  }

  /** What a step does depends on timing too, so chance alone may never get each source of targets going. */
  async driveEachWay() {
    [this.only] = this.agents;
    for (const verb of ALL_VERBS) await this.grant(this.only, verb);
    for (const step of ["open", "arm", "stream", "stop", "arm", "policy", "stop", "close", "teleop"]) {
      this.trail.push(step);
      await this[step]();
    }
    this.only = undefined;
  }

  async run() {
    if (this.device.isArm) await this.driveEachWay();
    const weights = {
      command: 300,
      program: 100,
      ...(this.device.isArm && { stream: 150, policy: 60, teleop: 10 }),
      read: 150,
      grant: 130,
      arm: 80,
      open: 60,
      stop: 25,
      overtake: 10,
      revoke: 25,
      close: 4,
      fault: 3,
    };
    const steps = Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name));
    for (; this.counts.steps < STEPS_A_DEVICE; this.counts.steps++) {
      this.trail.push(this.pick(steps));
      await this[this.trail.at(-1)]();
    }
    await this.stop();
    for (const { socket } of this.agents) socket?.close();
  }
}

it(`finds no motion without a grant, an arming and an earlier record, in ${4 * STEPS_A_DEVICE} steps`, async () => {
  const walks = [];
  for (const [index, device] of DEVICES.entries()) {
    const rig = await startRig(site, device.device, ...device.flags);
    const agents = [];
    for (const name of ["ada", "bo", "cy"])
      agents.push(Object.assign(site.anonymous(), await owner.addPrincipal(`${name}-${device.device}`)));
    const leader = device.isArm ? await startRig(site, `${device.device}_leader`) : undefined;
    walks.push(Object.assign(new Walk(device, rig, agents, seededRandom(100 * SEED + index)), { leader }));
  }
  const users = walks.flatMap(({ agents }) => agents.slice(0, 2));
  await addPolicy(site, "obliging", policyServer.url, ...users);
  const outcomes = await Promise.allSettled(walks.map((walk) => walk.run()));
  await Promise.all(walks.flatMap(({ rig, leader }) => [rig.close(), leader?.close()]));
  for (const { reason } of outcomes) if (reason) throw reason;

  const recordedAt = new Map();
  for (const { arguments: given, tool, at } of owner.journal.records()) {
    const key = tool === "stream" ? `stream ${given?.joints.wrist_roll}` : given?.requestId;
    if (key) recordedAt.set(key, Date.parse(at) - Date.now() + monotonic());
  }
  for (const { counts, firstBytes, rig } of walks) {
    expect(Math.min(counts.motions, counts.refused, firstBytes.size), rig.name).toBeGreaterThan(0);
    // Both clocks are read to the millisecond.
    for (const [requestId, at] of firstBytes) expect(recordedAt.get(requestId), requestId).toBeLessThan(at + 2);
  }
  for (const kind of ["voided", "revoked", "faults", "streams", "policies", "followed"])
    expect(
      walks.some(({ counts }) => counts[kind]),
      kind,
    ).toBe(true);
  expect(owner.journal.verify().problem).toBeUndefined();
}, 600_000);
