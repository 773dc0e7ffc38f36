import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { startRig, TICKS_A_RADIAN } from "../hardware/devices.ts";
import { Site } from "../support/host.ts";
import { servePolicy } from "../support/policy-server.ts";
import { HAS_FFMPEG, loadDataset } from "./lerobot/datasets.ts";
import { readMcap, whenEnded } from "./mcap.ts";

const site = await Site.start();
const agent = await site.agent("collector");
afterAll(() => site.close());

const CAMERAS = ["overview", "top", "wrist"];
const SIZE = { width: 64, height: 48 };
const SMALL = ["--width", "64", "--height", "48", "--fps", "10", "--workers", "1"];
const exported = (out, ...args) => site.cli(["export", ...args, "--out", out, ...SMALL]);
const loaded = (out) => loadDataset(join(site.folder, out));
const meanDifference = (a, b) => a.reduce((sum, level, at) => sum + Math.abs(level - b[at]), 0) / a.length;

function trialsFile(name, input) {
  writeFileSync(join(site.folder, name), JSON.stringify({ world: "simulation/desk", trials: 1, ...input }));
  return name;
}

/** wrist_roll's goals in the SYNC WRITEs that reached the servos: instruction 0x83, at the address 42. */
function rollGoalsOnWire(rig) {
  const wire = Buffer.concat(rig.heard().map(({ bytes }) => bytes));
  const goals = [];
  for (let at = 0; at < wire.length; at += 4 + wire[at + 3])
    if (wire[at + 4] === 0x83 && wire[at + 5] === 42)
      for (let part = at + 7; part < at + 3 + wire[at + 3]; part += 1 + wire[at + 6])
        if (wire[part] === 5) goals.push(wire.readUInt16LE(part + 1));
  return goals;
}

describe.skipIf(!HAS_FFMPEG)("an export", () => {
  it("of a policy's trials shows what the policy saw, with its randomised lights, cameras, colours and sizes", async () => {
    const server = await servePolicy(({ "observation.state": { data } }) => [[data[0] + 2, ...data.slice(1)]]);
    onTestFinished(server.close);
    const randomize = {
      objects: { cube_red: { scale: 0.5, color: 0.5 } },
      cameras: { top: { position: [0.1, 0.1, 0.1] } },
      lights: { intensity: 0.8, color: 0.5 },
    };
    const policy = { url: server.url, prompt: "Turn left", fps: 10, seconds: 0.5, ...SIZE };
    const file = trialsFile("policy.json", { trials: 2, policy, randomize, success: "true" });
    expect(await exported("policy", file)).toMatchObject({ status: 0, stderr: "" });
    const { frames, video } = await loaded("policy");
    const observations = server.episodes.flatMap((episode) => episode.observations);
    expect(frames.map((frame) => [frame.task, frame["observation.state"]])).toEqual(
      observations.map((seen) => ["Turn left", [...seen["observation.state"].data]]),
    );
    for (const camera of CAMERAS) {
      const pictures = [0, 1].flatMap((episode) => video(episode, camera));
      const seen = observations.map((one) => one[`observation.images.${camera}`].data);
      const worst = Math.max(...pictures.map((picture, at) => meanDifference(picture, seen[at])));
      expect([pictures.length, worst < 8]).toEqual([10, true]);
      expect(meanDifference(pictures[0], seen[5])).toBeGreaterThan(2 * worst);
    }
  });

  it("takes several files, an episode for each reset, and adds to a dataset only what fits", async () => {
    const { embodimentId } = await agent.call("launch", { world: "simulation/desk", record: true });
    const act = (action, input) => agent.call("act", { embodimentId, action, ...input });
    await act("step", { payload: { n: 100 } });
    await act("reset");
    await act("step", { payload: { n: 150 } });
    const { recordingId } = await agent.call("stop_recording");
    const waiting = trialsFile("wait.json", { code: "await sleep(0.4); true" });
    expect((await exported("mixed", recordingId, waiting)).stdout).toContain("3 episodes, 9 frames");

    const other = trialsFile("other.json", { world: "simulation/warehouse", code: "await sleep(0.1); true" });
    const { stderr } = await exported("mixed", waiting, other, "--append", "--task", "Wait again");
    expect(stderr).toMatch(/other.json: The dataset's robot is so_follower, .* 1 episodes? w.* added/);
    const { episodes, provenance, video } = await loaded("mixed");
    expect(episodes.map(({ length, tasks }) => [Number(length), ...tasks])).toEqual([
      [2, recordingId],
      [3, recordingId],
      [4, "wait"],
      [4, "Wait again"],
    ]);
    expect(video(3, "wrist")).toHaveLength(4);
    expect(provenance.episodes.map(({ source }) => source)).toEqual([recordingId, recordingId, waiting, waiting]);

    expect((await exported("none", waiting, "missing.mcap")).stderr).toContain("missing.mcap cannot be read");
    expect((await exported("none", recordingId, "--cameras", "side")).stderr).toContain('no camera "side"');
    expect(readdirSync(site.folder).filter((name) => /none|partial/.test(name))).toEqual([]);
  });

  it("of a real arm's recording has the goals that reached its servos, and each of its cameras", async () => {
    const rig = await startRig(site, "so101", "--world", "simulation/desk");
    onTestFinished(() => rig.close());
    const channel = await rig.open(agent, { joints: { wrist_roll: [-0.3, 0.3] } });
    const start = () => agent.call("start_recording", { unit: rig.name, picturesPerSecond: 3 });
    const limp = await start();
    await agent.call("stop_recording");
    expect((await exported("limp", limp.recordingId)).stderr).toContain("It gives no episode");

    await channel.call("arm");
    await channel.send({ home: true });
    const { ticks: zero } = await rig.joint("wrist_roll");
    for (const camera of CAMERAS) await agent.call("observe", { unit: rig.name, camera });
    const { recordingId } = await start();

    await channel.run({
      code: "for (let i = 0; i < 40; i++) await robot.stream({wrist_roll: i / 20}), await sleep(0.05)",
    });
    await agent.call("stop_recording");
    const { file } = await whenEnded(agent, recordingId);
    expect((await exported("real", file)).stderr).toMatch(/The camera wrist gave \d pictures a second/);

    const { frames, episodes, info, video } = await loaded("real");
    const asTicks = (degrees) => zero + ((degrees * Math.PI) / 180) * TICKS_A_RADIAN;
    const sent = rollGoalsOnWire(rig);
    const actions = frames.map(({ action }) => asTicks(action[4]));
    expect(info.robot_type).toBe("so_follower");
    expect(actions.filter((action) => !sent.some((goal) => Math.abs(goal - action) <= 1.5))).toEqual([]);
    // It asked for 2 rad, and the grant allows 0.3.
    expect(frames.at(-1).action[4]).toBeCloseTo((0.3 * 180) / Math.PI, 0);
    expect(frames.at(-1)["observation.state"][4]).toBeCloseTo((0.3 * 180) / Math.PI, -0.5);

    const { topics } = await readMcap(file);
    const cameraTopics = Object.keys(topics).filter((topic) => topic.startsWith("/camera/real"));
    expect(cameraTopics.map((topic) => topics[topic][0].frame_id).sort()).toEqual(CAMERAS);
    for (const { frame_id: camera, data } of cameraTopics.map((topic) => topics[topic].at(-1))) {
      const recorded = await sharp(Buffer.from(data, "base64")).resize(SIZE).raw().toBuffer();
      expect(meanDifference(video(episodes.length - 1, camera).at(-1), recorded)).toBeLessThan(8);
    }
  });
});

it("keeps JPEGs where ffmpeg is missing, and says so", async () => {
  const file = trialsFile("still.json", { code: "await sleep(0.1); true" });
  const { stderr } = await site.cli(["export", file, "--out", "jpegs", ...SMALL], { env: { PATH: site.folder } });
  expect(stderr).toContain("ffmpeg is not installed, or does not start, so the pictures are kept as JPEGs");
  const [frame] = (await loaded("jpegs")).frames;
  expect(await sharp(frame["observation.images.top"].bytes).metadata()).toMatchObject(SIZE);
  expect(existsSync(join(site.folder, "jpegs/videos"))).toBe(false);
});
