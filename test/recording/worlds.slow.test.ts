import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import sharp from "sharp";
import { afterAll, afterEach, describe, expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { seededRandom } from "../../src/robot/random.ts";
import { Site, until } from "../support/host.ts";
import { channelOf } from "../support/rig.ts";
import { readMcap, replayed, rewrite, whenEnded } from "./mcap.ts";

const site = await Site.start();
const agent = await site.agent("filmer");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const stateOf = async (world) => {
  await world.call("save_world", { name: "state" });
  return (await agent.call("get_world", { name: "state" })).definition.state;
};

describe("a world's recording", { timeout: 120_000 }, () => {
  let made;

  it("has Foxglove's schemas, and leaves the results as they would have been", async () => {
    const work = async (record) => {
      const { embodimentId, recordingId } = await agent.call("launch", { world: "simulation/desk", seed: 4, record });
      const call = (tool, input) => agent.call(tool, { ...input, embodimentId });
      await call("pick", { object: "cube_red" });
      return { recordingId, state: await stateOf({ call }), described: await call("describe_world") };
    };
    const [plain, { recordingId, state, described }] = [await work(false), await work(true)];
    expect(state.joints).toEqual(plain.state.joints);
    made = await agent.call("stop_recording");
    expect(made).toMatchObject({ recordingId, status: "done", kind: "sim", bytes: statSync(made.file).size });
    expect(made.seconds).toBeCloseTo(described.simTime, 3);
    expect(statSync(made.file).mode & 0o077).toBe(0);

    const { topics, schemas, joints, commands } = await readMcap(made.file);
    const names = { "/commands": "Log", "/joints": "JointStates", "/tf": "FrameTransforms" };
    for (const [topic, name] of Object.entries({ ...names, "/camera/rendered": "CompressedImage" })) {
      expect(schemas[topic].name).toBe(`foxglove.${name}`);
      z.fromJSONSchema(JSON.parse(Buffer.from(schemas[topic].data))).parse(topics[topic].at(-1));
    }
    expect(commands).toEqual(["pick"]);
    expect(joints.length).toBeGreaterThan(25 * made.seconds);
    for (const [name, value] of Object.entries(described.robots[0].joints))
      expect(joints.at(-1)[name]).toBeCloseTo(value, 3);
    const cube = topics["/tf"].at(-1).transforms.find(({ child_frame_id }) => child_frame_id === "cube_red");
    expect(cube.translation.z).toBeCloseTo(described.objects.find(({ id }) => id === "cube_red").position[2], 3);
    const pictures = topics["/camera/rendered"].map(({ data }) => data);
    expect(new Set(pictures).size).toBeGreaterThan(4 * made.seconds);
    expect(await sharp(Buffer.from(pictures[0], "base64")).metadata()).toMatchObject({ width: 640, format: "jpeg" });
    const last = await agent.call("read_recording", { recordingId });
    expect(last).toMatchObject({ at: made.seconds, jpeg: pictures.at(-1), commands: [{ name: "pick", time: 0 }] });
    expect((await agent.call("read_recording", { recordingId, at: 0 })).jpeg).toBe(pictures[0]);
  });

  it("can be read again after the process that read it has died", async () => {
    const { recordingId } = made;
    const workers = site.workers().filter(({ command }) => command.includes("recording/worker/main"));
    for (const { pid } of workers) process.kill(pid, "SIGSTOP");
    const reading = agent.refusal("read_recording", { recordingId });
    await sleep(1500);
    for (const { pid } of workers) process.kill(pid, "SIGKILL");
    expect((await reading).message).toBe("The process that works on recordings died (SIGKILL). Try again.");
    expect((await agent.call("read_recording", { recordingId })).at).toBe(made.seconds);
  });

  it("is private to its principal and the owner", async () => {
    const other = await site.agent("other");
    expect((await other.call("list_recordings")).recordings).toEqual([]);
    for (const tool of ["read_recording", "stop_recording", "delete_recording"])
      expect((await other.refusal(tool, { recordingId: made.recordingId })).code).toBe("not_found");
    const { embodimentId } = await agent.launch("simulation/desk");
    expect((await other.refusal("start_recording", { embodimentId })).code).toBe("not_found");
    expect((await agent.refusal("start_recording", { camera: "nope" })).message).toMatch(/camera "nope"/);
    expect((await site.json("recordings")).recordings).toEqual([{ ...made, principal: "filmer" }]);
  });

  it("fails a replay that diverges, passes one that matches under another engine, and refuses what is not a recording", async () => {
    let blocks = 0;
    const nudge = (text) => {
      if (!text.includes('"kind":"steps"') || ++blocks !== 20) return text;
      const entry = JSON.parse(text);
      const rows = Buffer.from(entry.controls, "base64");
      rows.writeDoubleLE(rows.readDoubleLE(8) + 1e-9, 8);
      return JSON.stringify({ ...entry, controls: rows.toString("base64") });
    };
    const nudged = await replayed(site, await rewrite(made.file, join(site.folder, "nudged.mcap"), nudge));
    expect(nudged).toMatchObject({ status: 1, identical: false, diverged: { after: "pick" } });
    expect(nudged.diverged.to).toBeLessThan(0.7);
    const older = await rewrite(made.file, join(site.folder, "older.mcap"), (text) => text.replace("V8 ", "V8 0"));
    expect(await site.cli(["replay", older])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/engine differs.*\n.*repeat bit for bit/),
    });
    blocks = 0;
    const olderNudged = await rewrite(older, join(site.folder, "older-nudged.mcap"), nudge);
    expect(await site.cli(["replay", olderNudged])).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/engine differs.*\n.*diverges/),
    });
    expect(await replayed(site, "home/host.json")).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/not one of/),
    });
  });

  it.runIf(process.platform === "linux")(
    "is closed soon after a read, so that deleting it frees its disk space",
    async () => {
      const isOpen = () =>
        site.workers().some(({ pid }) => spawnSync("ls", ["-l", `/proc/${pid}/fd`]).stdout.includes(made.file));
      await agent.call("read_recording", { recordingId: made.recordingId });
      await expect.poll(isOpen, { timeout: 20_000, interval: 250 }).toBe(false);
    },
  );

  it("recovers a finished file that lost its end", async () => {
    const whole = await readMcap(made.file);
    const { chunkIndexes, statistics } = whole.reader;
    const [kept, lost] = chunkIndexes.slice(-2);
    const cut = Number(lost.chunkStartOffset + lost.chunkLength / 2n);
    writeFileSync(join(site.folder, "cut.mcap"), readFileSync(made.file).subarray(0, cut));
    await expect(readMcap(join(site.folder, "cut.mcap"))).rejects.toThrow();
    const { file, seconds, remark } = await site.json("recordings", "recover", "cut.mcap");
    expect(remark).toMatch(/cut short/);
    // All but the chunk that was cut.
    expect(seconds).toBeCloseTo(Number(kept.messageEndTime - statistics.messageStartTime) / 1e9, 2);
    const { joints } = await readMcap(file);
    expect(joints.length).toBeGreaterThan(10);
    expect(joints).toEqual(whole.joints.slice(0, joints.length));
  });

  it.each(process.env.ARMATURE_LONG ? Array.from({ length: 12 }, (_, seed) => seed) : [1])(
    "replays from mid-run, across stops, a running clock, resets and rebuilds (seed %i)",
    async (seed) => {
      const random = seededRandom(seed);
      const world = await agent.launch("simulation/desk", seed);
      const { act } = world;
      const cutOff = async () => {
        await act("run");
        const moving = act("ik", { target: [0.2, 0.2 * random() - 0.1, 0.1] }).catch(() => {});
        await sleep(40 + 60 * random());
        await act("stop");
        await Promise.all([moving, act("pause")]);
      };
      const grab = () => act("grab", { body: "cube_green", local: [0, 0, 0], target: [0.2, 0.1 * random(), 0.1] });
      const moves = [
        cutOff,
        cutOff,
        () => act("reset"),
        () => act("pose", { joints: { shoulder_pan: random() - 0.5 } }),
        () => act("ctrl", { targets: { wrist_roll: random() } }),
        () => act("params", { values: { timestep: 0.001 + 0.002 * random() } }),
        () => act("add_robot", { id: "second", device: "so101", at: [3, 3, 0] }),
        () => act("load", { world: { name: "simulation/desk", kind: "simulation" } }),
        async () => [await grab(), await act("step", { n: 50 }), await act("drag", { target: [0.2, 0, 0.2] })],
        async () => [await grab(), await act("step", { n: 50 }), await act("release")],
      ];
      const shuffled = moves.map((move) => [random(), move]).sort(([a], [b]) => a - b);
      // Some objects are asleep by now, and one is in the air.
      await act("step", { n: 1500 });
      await grab();
      await act("run");
      const { recordingId } = await world.call("start_recording", { picturesPerSecond: 1 });
      for (const [, move] of shuffled) [await move(), await act("step", { n: Math.floor(1 + 60 * random()) })];
      await act("pause");
      await world.close();
      const { file, note } = await whenEnded(agent, recordingId);
      expect(note).toBeUndefined();
      const replay = await replayed(site, recordingId);
      expect(replay).toMatchObject({ status: 0, identical: true });
      expect(replay.steps).toBeGreaterThan(200);
      expect((await readMcap(file)).commands).toEqual(expect.arrayContaining(["stop", "reset", "params", "drag"]));
    },
  );

  it("holds its model's files, and follows a world into another worker", async () => {
    site.write("m/wedge.obj", "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n");
    const body = '<body pos="0 0 .5"><joint name="j" axis="0 1 0"/><geom type="mesh" mesh="wedge"/></body>';
    const actuator = '<actuator><position joint="j" kp="1"/></actuator>';
    site.write(
      "m/a.xml",
      `<mujoco><asset><mesh file="wedge.obj"/></asset><worldbody>${body}</worldbody>${actuator}</mujoco>`,
    );
    const world = await agent.launch("simulation/desk");
    await world.call("start_recording", { picturesPerSecond: 0 });
    await world.act("step", { n: 100 });
    await world.act("add_robot", { id: "own", device: "m/a.xml", at: [-1, 0, 0] });
    await world.act("step", { n: 100 });
    const { file } = await agent.call("stop_recording");
    rmSync(join(site.project, "m"), { recursive: true });
    expect(await replayed(site, file)).toMatchObject({ status: 0, steps: 200 });
  });

  it("is kept for a program that ran, and not for one that was refused", async () => {
    const { launched } = await agent.launch("simulation/desk");
    const channel = channelOf(agent, (await agent.call("open_channel", { unit: launched.robots[0].unit })).channel);
    await channel.call("arm");
    const count = async () => (await agent.call("list_recordings")).recordings.length;
    const before = await count();
    await channel.refusal("run_program", { code: "await robot.moveTo([9, 9, 9])", record: true });
    await until(async () => (await count()) === before, "the empty recording to go");
    const code = "await robot.moveJoints({ wrist_roll: 0.3 })";
    const { recordingId } = await channel.call("run_program", { code, record: true });
    const { joints, commands } = await readMcap((await whenEnded(agent, recordingId)).file);
    expect(commands).toEqual(["robot.moveJoints"]);
    expect(joints.at(-1).wrist_roll).toBeCloseTo(0.3, 2);
  });

  it("is recovered after kill -9, by the next host or with none", async () => {
    for (const byHost of [false, true]) {
      const world = await agent.launch("simulation/desk");
      const { recordingId } = await world.call("start_recording", { picturesPerSecond: 1 });
      await world.act("ik", { target: [0.2, 0.05, 0.1] });
      const { simTime } = await world.act("run");
      await sleep(300);
      await site.stopHost("SIGKILL");
      const unhosted = !byHost && (await site.json("recordings")).recordings[0];
      await site.startHost();
      const { file, status, note, seconds } = unhosted || (await whenEnded(agent, recordingId));
      expect([status, note]).toEqual(["done", expect.stringMatching(/cut short/)]);
      expect(seconds).toBeGreaterThan(simTime);
      expect((await readMcap(file)).commands).toEqual(["ik", "run"]);
      if (byHost) expect(await replayed(site, file)).toMatchObject({ status: 0, identical: true, cutShort: true });
    }
  });

  it("keeps to its quota, and lets the world go on", async () => {
    const limits = { recordingBytes: 2 ** 20, recordingBytesPerPrincipal: 1_400_000, idleSeconds: 0.1 };
    const small = await Site.start({ limits });
    onTestFinished(() => small.close());
    const user = await small.agent("hoarder");
    const { recordingId } = await user.call("launch", { world: "simulation/desk", record: true });
    await until(async () => (await user.call("list_embodiments")).embodiments[0].status === "saved", "it to unload");
    const code = "for (let i = 0; i < 12; i++) await robot.moveJoints({ wrist_roll: i % 2 ? 1.5 : -1.5 }); true";
    expect((await user.call("evaluate_code", { code, timeoutMs: 60_000 })).value).toBe(true);
    const { file, bytes, note, seconds } = await whenEnded(user, recordingId);
    expect(note).toMatch(/reached its size limit.*fewer pictures/);
    expect(bytes).toBeLessThan(limits.recordingBytes);
    expect(seconds).toBeGreaterThan(3);
    expect(await replayed(small, file)).toMatchObject({ status: 0 });
    const refusal = await user.refusal("launch", { world: "simulation/desk", record: true });
    expect(refusal).toMatchObject({ code: "limit", limit: "recordingBytesPerPrincipal" });
    expect((await user.call("list_embodiments")).embodiments).toHaveLength(1);
    // What a killed recording worker leaves behind.
    writeFileSync(`${file}.partial`, "");
    await user.call("delete_recording", { recordingId });
    expect([existsSync(file), readdirSync(join(small.home, "recordings"))]).toEqual([false, []]);
    await user.call("start_recording");
  });
});
