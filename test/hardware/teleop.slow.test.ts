// `armature teleop` on a real pty, between two emulated arms. Each test is judged by what reached the follower's wire.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { emulatedCalibration } from "../../src/hardware/emulators/servos/arm.ts";
import { allGrants } from "../../src/platform/access/grants.ts";
import { monotonic } from "../../src/platform/clock.ts";
import { readDevice } from "../../src/sim/devices.ts";
import { Site, until } from "../support/host.ts";
import { asOwner } from "../support/rig.ts";
import { arrives, reach, teleop } from "../support/teleop.ts";
import { onTerminal } from "../support/terminal.ts";
import { pose, writesHeard } from "../support/unit-setup.ts";
import { startRig, TICKS_A_RADIAN } from "./devices.ts";

const SO101 = readDevice("so101").joints;
const HOME = Object.fromEntries(Object.entries(SO101).map(([name, { home }]) => [name, home]));
/** A stream's silence, the time to brake, and room for a busy machine. In milliseconds. */
const HOLDS_WITHIN = 1500;

const site = await Site.start();
const [leader, follower] = await Promise.all([startRig(site, "so101_leader"), startRig(site, "so101")]);
afterAll(() => site.close().finally(() => Promise.all([leader.close(), follower.close()])));

const unitGrants = () => asOwner(site, ({ store }) => allGrants(store).filter(({ on }) => on.startsWith("unit:")));
const anglesOf = async (rig) =>
  Object.fromEntries(Object.entries((await rig.state()).joints).map(([name, { position }]) => [name, position]));

/** A write may leave out a servo whose goal has not changed. */
const ticksOf = (goals, id) => goals.flatMap(({ values }) => values[id] ?? []);

/** The most ticks by which one servo's goal changed from one write to the next. */
function longestStride(goals, id) {
  const ticks = ticksOf(goals, id);
  return Math.max(0, ...ticks.slice(1).map((value, at) => Math.abs(value - ticks[at])));
}

/** Starts with the leader where the follower is, so that there is nothing to join. */
async function following(...flags) {
  await until(async () => !(await unitGrants()).length, "the last test's grant to end");
  await leader.tell("release");
  await pose(leader, await anglesOf(follower));
  const terminal = await teleop(site, leader.name, follower.name, ...flags);
  await terminal.sees(/is following/);
  await follower.tap.orders();
  return terminal;
}

async function ends(terminal) {
  terminal.press("q");
  expect((await terminal.ended).status).toBe(0);
}

describe("a follower", () => {
  it("moves only after a yes, joins slowly, follows at the grant's speed, and holds when the command ends", async () => {
    await pose(leader, { wrist_roll: 0.4 });
    const args = ["teleop", leader.name, follower.name];
    expect((await site.cli(args)).stderr).toMatch(/no terminal/);
    expect((await onTerminal(site, args, "no")).status).toBe(1);
    expect(await follower.tap.orders()).toEqual([]);

    const terminal = await teleop(site, leader.name, follower.name, "--max-speed", "1");
    await terminal.sees(/is following/);
    const joining = (await follower.tap.motions()).filter(({ values }) => values[5] < 2047 + 0.34 * TICKS_A_RADIAN);
    const slowest = (1000 * 0.33) / (0.2 * SO101.wrist_roll.maxSpeed);
    expect(joining.at(-1).at - joining[0].at).toBeGreaterThan(slowest);
    expect(await unitGrants()).toMatchObject([{ principal: "the owner", limits: { maxSpeed: 1 } }]);

    const there = { shoulder_pan: 0.3, shoulder_lift: -1, wrist_roll: -0.5, gripper: 1.2 };
    await reach(leader, 0.6, there);
    await arrives(follower, there);
    expect(longestStride(await follower.tap.motions(), 5)).toBeGreaterThan(0.01 * TICKS_A_RADIAN);
    await reach(leader, 0.5, HOME);
    await arrives(follower, HOME);
    await ends(terminal);
    expect(await unitGrants()).toEqual([]);
    expect(Object.values((await follower.state()).joints).every(({ torque }) => torque)).toBe(true);
    expect(writesHeard(leader)).toEqual([]);
  });

  it("holds for a leader that crosses its seam, goes silent or is unplugged, and never leaps", async () => {
    const terminal = await following("--max-speed", "1");
    const staysPut = async () => {
      await follower.atRest();
      await arrives(follower, HOME);
    };
    await leader.tell("jump wrist_roll 2100");
    await terminal.sees(/holds. The leader's wrist_roll jumped/);
    await staysPut();
    await leader.tell("jump wrist_roll -2100");
    await terminal.sees(/is following/);

    await leader.tell("silent 2");
    await terminal.sees(/holds.*cannot be read.*shoulder_lift/);
    await leader.tell("unplug");
    await Promise.all([leader.tell("silent 2 off"), pose(leader, { wrist_roll: 0.5 }), sleep(2100)]);
    await leader.tell("plug");
    await terminal.sees(/holds. The leader moved.*press j/);
    await staysPut();
    expect(longestStride(await follower.tap.motions(), 5)).toBeLessThanOrEqual(1);

    terminal.press("j");
    await arrives(follower, { wrist_roll: 0.4 }, 0.04);
    const slow = (await follower.tap.motions()).filter(({ values }) => values[5] < 2047 + 0.44 * TICKS_A_RADIAN);
    expect(longestStride(slow, 5)).toBeLessThanOrEqual(1 + 0.03 * 0.2 * SO101.wrist_roll.maxSpeed * TICKS_A_RADIAN);
    await reach(leader, 0.3, HOME);
    await arrives(follower, HOME);
    await ends(terminal);
  });

  it("keeps within every joint's limit and the owner's other grant, wherever the leader goes, and says why", async () => {
    const room = 0.05;
    const flags = Object.entries(HOME).flatMap(([name, at]) => ["--joint", `${name}=${at - room}:${at + room}`]);
    const terms = { on: `unit:${follower.name}`, verbs: ["read"], limits: { maxSpeed: 0.3 }, expiresAt: null };
    const older = await asOwner(site, (owner) => owner.addGrant("the owner", terms));
    onTestFinished(() => asOwner(site, (owner) => owner.revokeGrant(older.id)));
    const terminal = await teleop(site, leader.name, follower.name, "--max-speed", "1", ...flags);
    expect(terminal.output).toMatch(new RegExp(`maxSpeed=0.3 .*${older.id}`, "s"));
    await terminal.sees(/is following/);
    const start = Object.values((await follower.state()).joints);
    await follower.tap.orders();

    const shifted = (by) => Object.fromEntries(Object.entries(HOME).map(([name, at]) => [name, at + by]));
    for (const side of [-1, 1]) {
      await reach(leader, 0.4, shifted(0.4 * side));
      await arrives(follower, shifted(room * side));
      await terminal.sees(/limited: \w+ may go only from/);
    }
    const goals = await follower.tap.motions();
    for (const [at, { maxSpeed }] of Object.values(SO101).entries()) {
      const furthest = Math.max(...ticksOf(goals, at + 1).map((ticks) => Math.abs(ticks - start[at].goalTicks)));
      expect(furthest).toBeLessThanOrEqual(room * TICKS_A_RADIAN + 2);
      expect(longestStride(goals, at + 1)).toBeLessThanOrEqual(1 + 0.03 * 0.3 * maxSpeed * TICKS_A_RADIAN);
    }
    await reach(leader, 0.3, HOME);
    await arrives(follower, HOME);
    await ends(terminal);
    expect(await unitGrants()).toMatchObject([{ id: older.id }]);
  });

  it("keeps its tool in the box", async () => {
    const terminal = await following("--max-speed", "1", "--box", "0.1,-0.03,0.05,0.3,0.03,0.2");
    await reach(leader, 0.5, { shoulder_pan: 0.9 });
    await terminal.sees(/limited: .*box/);
    await reach(leader, 0.3, HOME);
    await arrives(follower, HOME);
    // At home the tool is about 0.124 m from the axis of shoulder_pan, which is servo 1.
    const pans = ticksOf(await follower.tap.motions(), 1).map((ticks) => (ticks - 2031) / TICKS_A_RADIAN);
    expect(0.124 * Math.sin(Math.max(...pans))).toBeGreaterThan(0.02);
    expect(0.124 * Math.sin(Math.max(...pans))).toBeLessThan(0.031);
    await ends(terminal);
  });

  it("joins by a planned way round, when a post stands between it and its leader's pose", async () => {
    const rig = await startRig(site, "so101");
    onTestFinished(() => rig.close());
    await pose(rig, { shoulder_pan: -0.5 });
    const channel = await rig.open(await site.agent("surveyor"));
    await channel.call("set_object", { id: "post", position: [0.16, 0, 0.07], size: [0.01, 0.01, 0.14], fixed: true });
    await channel.call("close_channel");
    await asOwner(site, (owner) => owner.revokeGrant(channel.granted.id));
    await pose(leader, { ...HOME, shoulder_pan: 0.5 });
    const terminal = await teleop(site, leader.name, rig.name);
    await terminal.sees(/takes a planned way/);
    await terminal.sees(/is following/);
    await arrives(rig, { ...HOME, shoulder_pan: 0.5 });
    // The straight way turns the pan alone.
    const goals = await rig.tap.motions();
    const travels = [2, 3, 4].map((id) => Math.max(...ticksOf(goals, id)) - Math.min(...ticksOf(goals, id)));
    expect(Math.max(...travels)).toBeGreaterThan(0.1 * TICKS_A_RADIAN);
    await ends(terminal);
    await pose(leader, HOME);
  });

  it("takes the same share of its travel as a Koch leader's, as in LeRobot", async () => {
    const calibration = emulatedCalibration(readDevice("koch_leader"));
    Object.assign(calibration.elbow_flex, { range_min: 1500, range_max: 2500 });
    const file = join(site.folder, "short.json");
    writeFileSync(file, JSON.stringify(calibration));
    const rigs = await Promise.all([startRig(site, "koch_leader", "--calibration", file), startRig(site, "koch")]);
    onTestFinished(() => Promise.all(rigs.map((rig) => rig.close())));
    const wrongKind = await site.cli(["teleop", rigs[0].name, follower.name]);
    expect(wrongKind.stderr).toMatch(/leads only: koch/);

    const terminal = await teleop(site, rigs[0].name, rigs[1].name, "--max-speed", "1");
    await terminal.sees(/is following/);
    await reach(rigs[0], 0.4, { elbow_flex: 0.3, gripper: 0.9 });
    const shares = (rig) => async (joint) => {
      const { range_min: min, range_max: max } = JSON.parse(readFileSync(rig.calibration, "utf8"))[joint];
      return ((await rig.joint(joint)).ticks - min) / (max - min);
    };
    const [led, followed] = rigs.map(shares);
    for (const joint of ["elbow_flex", "gripper"])
      await expect
        .poll(async () => (await followed(joint)) - (await led(joint)), { timeout: 20_000 })
        .toBeCloseTo(0, 2);
    expect((await rigs[1].joint("elbow_flex")).position).toBeGreaterThan(0.4);
    await ends(terminal);
    expect(writesHeard(rigs[0], "dynamixel")).toEqual([]);
  });
});

describe("a follower in mid-motion", () => {
  const revoke = async () => {
    const [{ id }] = await unitGrants();
    await asOwner(site, (owner) => owner.revokeGrant(id));
  };
  const endings = {
    "Ctrl-C": (terminal) => terminal.interrupt(),
    "SIGKILL of teleop": (terminal) => terminal.kill(),
    "SIGSTOP of teleop": (terminal) => terminal.kill("SIGSTOP"),
    "a revocation": revoke,
    "SIGKILL of the port's process": () => process.kill(follower.channelPid(), "SIGKILL"),
    "SIGSTOP of the port's process": () => process.kill(follower.channelPid(), "SIGSTOP"),
    "SIGSTOP of the host": () => site.child.kill("SIGSTOP"),
    "SIGKILL of the host": () => site.stopHost("SIGKILL"),
    "armature stop": async () => {
      expect(await site.json("stop")).toMatchObject({ stopped: [follower.name], problems: [] });
    },
  };

  it.each(Object.keys(endings))("holds after %s, and the grant ends", async (ending) => {
    if (site.child.signalCode) await site.startHost();
    onTestFinished(() => void site.child.kill("SIGCONT"));
    const terminal = await following();
    // The leader goes on for longer than the follower may.
    const from = (await follower.joint("wrist_roll")).position;
    await leader.tell(`move 0.5 wrist_roll=${from > 0 ? -2.5 : 2.5}`);
    await until(async () => Math.abs((await follower.joint("wrist_roll")).position - from) > 0.03, "the arm to move");
    await endings[ending](terminal);
    const since = monotonic();

    const { joints } = await follower.atRest();
    expect((await follower.tap.motions()).at(-1).at - since).toBeLessThan(HOLDS_WITHIN);
    expect(Math.abs(joints.wrist_roll.position)).toBeLessThan(2.4);
    expect(Object.values(joints).every(({ torque }) => torque)).toBe(true);

    site.child.kill("SIGCONT");
    if (ending === "SIGSTOP of teleop") terminal.kill();
    const { status } = await terminal.ended;
    if (!ending.endsWith("teleop")) expect(status).toBe(1);
    await until(async () => !(await unitGrants()).length, "the grant to end");
    expect(await follower.tap.motions()).toEqual([]);
  });
});
