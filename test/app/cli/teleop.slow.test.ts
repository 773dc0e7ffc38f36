// Recording by `armature teleop`, and `armature replay` of what it recorded.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { startRig, TICKS_A_RADIAN } from "../../hardware/devices.ts";
import { HAS_FFMPEG, loadDataset, meanColor } from "../../recording/lerobot/datasets.ts";
import { giveCameras, networkCamera } from "../../support/cameras.ts";
import { Site, until } from "../../support/host.ts";
import { asOwner, grant } from "../../support/rig.ts";
import { arrives, reach, teleop } from "../../support/teleop.ts";
import { onTerminal } from "../../support/terminal.ts";

const [LEFT, RIGHT, ESCAPE] = ["\x1b[D", "\x1b[C", "\x1b"];
const DEGREES = 180 / Math.PI;
const TASK = 'Turn the wrist, "gently"';

/** No host runs yet: the first command starts one. */
const site = new Site();
const [leader, follower] = await Promise.all([startRig(site, "so101_leader"), startRig(site, "so101")]);
/** Its grey shows how far the follower's wrist has turned. */
const camera = await networkCamera(async () => 50 + 200 * (await follower.joint("wrist_roll")).position);
await giveCameras(site, follower.name, { gauge: `${camera.origin}/snapshot`, late: `${camera.origin}/mjpeg` });
afterAll(async () => {
  camera.close();
  await site.close().finally(() => Promise.all([leader.close(), follower.close()]));
});

const folder = join(site.folder, "data set");
const record = ["--record", folder, "--task", TASK, "--max-speed", "1"];

async function episodeTo(terminal, wrist_roll) {
  terminal.press(RIGHT);
  await terminal.sees(/REC/);
  await reach(leader, 0.8, { wrist_roll });
  await arrives(follower, { wrist_roll });
}

it("refuses what cannot work before it asks, and a leader to every agent", async () => {
  const refusal = async (...args) => (await site.cli(args)).stderr;
  const [l, f] = [leader.name, follower.name];
  const causes = [
    [["teleop", f, l], /not a leader arm. The leader comes first/],
    [["teleop", l, l], /is a leader arm/],
    [["teleop", l, f, "--record", folder], /needs its task/],
    [["teleop", l, f, "--fps", "10"], /--fps is for recording/],
    [["teleop", l, "simulation/desk", "--box", "0,0,0,1,1,1"], /for real units/],
    [["grant", "add", "anyone", "--on", `unit:${l}`, "--verbs", "open,arm"], /is a leader arm/],
  ];
  for (const [args, cause] of causes) expect(await refusal(...args)).toMatch(cause);
  expect(await follower.tap.orders()).toEqual([]);
});

describe.skipIf(!HAS_FFMPEG)("a dataset from teleoperation", () => {
  it("has the saved episodes alone, with joints, goals and pictures of the same moments", async () => {
    const terminal = await teleop(site, leader.name, follower.name, ...record);
    await terminal.sees(/is following/);
    await episodeTo(terminal, 0.3);
    terminal.press(LEFT);
    await terminal.sees(/Discarded/);
    await follower.tap.orders();
    await episodeTo(terminal, 0.9);
    terminal.press(ESCAPE);
    expect(await terminal.ended).toMatchObject({ status: 0, output: expect.stringContaining("Saved 1 episodes") });

    const { info, frames, video } = await loadDataset(folder);
    expect(info).toMatchObject({ robot_type: "so_follower", fps: 30, total_episodes: 1 });
    expect(frames[0].task).toBe(TASK);
    const rolls = (key) => frames.map((frame) => frame[key][4] / DEGREES);
    const [states, actions] = [rolls("observation.state"), rolls("action")];
    expect([states[0], states.at(-1)]).toEqual([expect.closeTo(0.3, 1), expect.closeTo(0.9, 1)]);
    const sent = (await follower.tap.motions()).flatMap(({ values }) => values[5] ?? []);
    for (const action of actions.filter((value) => value > 0.31))
      expect(Math.min(...sent.map((ticks) => Math.abs(ticks - 2047 - action * TICKS_A_RADIAN)))).toBeLessThan(1.1);
    // Each picture shows an angle that lies between those of the frames a third of a second before and after it.
    const shown = video(0, "gauge").map((rgb) => (meanColor(rgb)[0] - 50) / 200);
    expect([shown.length, video(0, "late").length]).toEqual([frames.length, frames.length]);
    for (const [at, angle] of shown.entries()) {
      expect(angle).toBeGreaterThan(states[Math.max(0, at - 10)] - 0.03);
      expect(angle).toBeLessThan(states[Math.min(at + 10, states.length - 1)] + 0.03);
    }
  });

  it("is resumed, loses only the open episode to a frozen camera or a kill, and refuses other settings", async () => {
    const terminal = await teleop(site, leader.name, follower.name, ...record);
    await terminal.sees(/It has 1 episodes.*is following/s);
    await episodeTo(terminal, 0.5);
    terminal.press(" ");
    await terminal.sees(/Saved episode 1/);
    terminal.press(" ");
    await terminal.sees(/REC/);
    camera.frozen = true;
    await terminal.sees(/LOST. The camera \w+ /);
    camera.frozen = false;
    terminal.press(" ");
    await terminal.sees(/did not begin|REC/);
    terminal.kill();
    await terminal.ended;
    expect((await loadDataset(folder)).info.total_episodes).toBe(2);

    await follower.atRest();
    await follower.tap.orders();
    await giveCameras(site, follower.name, { gauge: `${camera.origin}/snapshot?again` });
    const other = await teleop(site, leader.name, follower.name, ...record);
    expect(await other.ended).toMatchObject({ status: 1, output: expect.stringMatching(/dataset's cameras are/) });
    expect(await follower.tap.motions()).toEqual([]);
  });

  it("is replayed on an arm within its limits, which the report names", async () => {
    const flags = ["--on", follower.name, "--max-speed", "1", "--joint", "wrist_roll=-1:0.7"];
    const { status, output } = await onTerminal(site, ["replay", folder, "--episode", "0", ...flags], "yes");
    expect([status, output]).toEqual([
      0,
      expect.stringMatching(/Frames \d+ to \d+, .*wrist_roll may go only from -1 to 0.7/),
    ]);
    const sent = (await follower.tap.motions()).flatMap(({ values }) => values[5] ?? []);
    const angles = sent.map((ticks) => (ticks - 2047) / TICKS_A_RADIAN);
    expect([Math.min(...angles), angles.at(-1)]).toEqual([expect.closeTo(0.3, 1), expect.closeTo(0.7, 1)]);
    expect(Math.max(...angles)).toBeLessThanOrEqual(0.7);
  });

  it("is replayed in a world, and refused on another robot", async () => {
    const replay = (from, on) => onTerminal(site, ["replay", from, "--episode", "1", "--on", on], "yes");
    expect(await replay(folder, "simulation/desk")).toMatchObject({
      status: 0,
      output: expect.stringMatching(/never limited/),
    });
    expect((await replay(folder, "simulation/warehouse")).output).toMatch(/is of a "so_follower".*those of a arm6/);

    const older = join(site.folder, "older");
    cpSync(folder, older, { recursive: true });
    const info = join(older, "meta/info.json");
    writeFileSync(info, readFileSync(info, "utf8").replace("so_follower", "so101_follower"));
    expect(await replay(older, follower.name)).toMatchObject({
      status: 1,
      output: expect.stringMatching(/Nothing moved/),
    });
    expect(await follower.tap.motions()).toEqual([]);
  });

  it("from two leaders and a world of two arms is LeRobot's bimanual kind, and the world ends with the command", async () => {
    const devices = [-1, 1].map((side) => ({
      id: side > 0 ? "left" : "right",
      device: "so101",
      at: [0, 0.25 * side, 0],
    }));
    site.write("../home/project/worlds/pair.json", JSON.stringify({ devices }));
    const second = await startRig(site, "so101_leader");
    onTestFinished(() => second.close());
    await Promise.all([reach(leader, 0.1, { wrist_roll: 0.1 }), reach(second, 0.1, { wrist_roll: -0.1 })]);
    const both = join(site.folder, "both");
    const flags = ["--record", both, "--task", TASK, "--cameras", "top", "--width", "64", "--episode-seconds", "0.5"];
    const terminal = await teleop(site, `${leader.name},${second.name}`, "pair", ...flags);
    await terminal.sees(/left following \| right following/);
    terminal.press("r");
    await terminal.sees(/is slowly joining.*left following \| right following/s);
    terminal.press(" ");
    await terminal.sees(/Saved episode 0/);
    terminal.press("q");
    expect((await terminal.ended).status).toBe(0);
    const { info, frames } = await loadDataset(both);
    expect(info.robot_type).toBe("bi_so_follower");
    const last = Object.fromEntries(
      info.features.action.names.map((name, at) => [name, frames.at(-1).action[at] / DEGREES]),
    );
    expect(last).toMatchObject({
      "left_wrist_roll.pos": expect.closeTo(0.1, 2),
      "right_wrist_roll.pos": expect.closeTo(-0.1, 2),
    });
    await until(() => asOwner(site, ({ store }) => !store.get("SELECT 1 FROM embodiments")), "the world to close");
  });
});

it("opens no channel to a leader, even under a grant, and lists none", async () => {
  await site.cli(["shutdown"]);
  await site.startHost();
  const agent = await site.agent("agent");
  await grant(site, agent, leader.name);
  expect((await agent.refusal("open_channel", { unit: leader.name })).message).toMatch(/is a leader arm/);
  expect((await agent.call("list_units")).units.map(({ id }) => id)).toEqual([follower.name]);
  await agent.call("stop", { unit: leader.name });
  expect(await leader.tap.orders()).toEqual([]);
});
