// Checks datasets against LeRobot itself: its loader, its recorder, and its robot class on an emulated arm.
import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import { cpSync, readdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { readEpisode } from "../dist/recording/lerobot/read-dataset.js";
import { addEpisodes, colorAt, FORMAT, FRAMES, frameAt } from "../test/recording/lerobot/sample.js";
import { ROOT, Site, until } from "../test/support/host.ts";
import { asOwner, grant, Rig } from "../test/support/rig.ts";
import { Terminal } from "../test/support/terminal.ts";

const PYTHON = process.env.ARMATURE_LEROBOT_PYTHON;
if (!PYTHON) throw new Error("Set ARMATURE_LEROBOT_PYTHON to a Python that has lerobot[dataset,feetech].");

const [FPS, TASK] = [25, "Put the red cube in the tray"];
const MOTORS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"];
const LAST_POSE = Object.fromEntries([0.4, -0.6, 0.3, 0.9, -0.7, 1.1].map((angle, at) => [MOTORS[at], angle]));

const site = new Site();
after(() => site.close());
const at = (name) => join(site.folder, name);

async function python(...args) {
  const env = { ...process.env, HF_HUB_OFFLINE: "1", HF_HOME: at("cache") };
  return (await promisify(execFile)(PYTHON, args, { cwd: site.folder, env, maxBuffer: 2 ** 28 })).stdout;
}

const lerobot = async (...args) =>
  JSON.parse((await python(join(ROOT, "scripts/check-lerobot.py"), ...args)).trim().split("\n").at(-1));

const flags = (group, values) => Object.entries(values).map(([name, value]) => `--${group}.${name}=${value}`);

/** Degrees, or for the gripper the percentage of its travel from -10° to 100°. */
function asLerobot(motor, radians) {
  const degrees = (radians * 180) / Math.PI;
  return motor === "gripper" ? (degrees + 10) / 1.1 : degrees;
}

function assertNear(actual, expected, tolerance) {
  assert.equal(actual.length, expected.length);
  assert.ok(
    actual.every((value, index) => Math.abs(value - expected[index]) < tolerance),
    `${actual} is not within ${tolerance} of ${expected}.`,
  );
}

/** The statistics are those of the frames, and both decoders agree. */
function assertConsistent({ frames, means, lastColors, batch, names }) {
  const meanOf = (vectors) =>
    vectors[0].map((_, at) => vectors.reduce((sum, one) => sum + one[at] / vectors.length, 0));
  assertNear(means.action, meanOf(frames.map(({ action }) => action)), 1e-3);
  for (const [camera, colors] of Object.entries(lastColors)) {
    assertNear(means[camera], meanOf(frames.map((frame) => frame.colors[camera])), 0.02);
    assertNear(colors, frames.at(-1).colors[camera], 0.01);
  }
  assert.deepEqual(batch, [2, 4, names.length]);
}

function assertSample({ frames }, episodes) {
  assert.equal(frames.length, episodes * FRAMES);
  for (const [index, { state, action, task, colors }] of frames.entries()) {
    const [episode, frame] = [Math.floor(index / FRAMES), index % FRAMES];
    const { pictures: _, ...joints } = frameAt(episode, frame);
    assert.deepEqual({ state, action, task }, { ...joints, task: `Task ${episode}` });
    const levels = colors["observation.images.top"].map((level) => 255 * level);
    assertNear(levels, colorAt(episode, frame), 6);
  }
}

/** Runs `lerobot-replay` on an emulated SO-101, and gives where the arm then is, in radians. */
async function replayedOnArm(folder) {
  const rig = await Rig.start(site, "so101");
  try {
    const [id, calibration_dir] = [basename(rig.calibration, ".json"), dirname(rig.calibration)];
    const robot = { type: "so101_follower", port: rig.port, id, calibration_dir };
    const dataset = flags("dataset", { repo_id: "local/check", root: folder, episode: 0 });
    await python("-m", "lerobot.scripts.lerobot_replay", "--play_sounds=false", ...flags("robot", robot), ...dataset);
    const { joints } = await rig.state();
    return MOTORS.map((motor) => joints[motor].position);
  } finally {
    await rig.close();
  }
}

test("LeRobot loads exported trials with the joints that their programs read, and replays them on an arm", async () => {
  // After each motion it waits for the next frame's instant, and notes the joints there.
  const code = `
    for (const move of [() => robot.pick("cube_red"), () => robot.place("tray"), () => robot.moveJoints(params)]) {
      await move();
      const frame = Math.floor(world.time() * ${FPS}) + 2;
      await world.step(Math.round((frame / ${FPS} - world.time()) / 0.002));
      console.log(JSON.stringify({ frame, joints: robot.joints() }));
    }
    await sleep(0.5);`;
  const success = "world.inside('cube_red', 'tray')";
  const trials = { world: "simulation/desk", trials: 2, code, params: LAST_POSE, success };
  writeFileSync(at("trials.json"), JSON.stringify(trials));
  const options = ["--fps", String(FPS), "--task", TASK, "--width", "160", "--height", "120"];
  const made = await site.json("export", "trials.json", "--out", "video", ...options);
  await site.json("export", "trials.json", "--out", "images", "--images", ...options);
  const notes = [];
  for (const only of ["0", "1"])
    notes.push((await site.json("trials", "trials.json", "--only", only)).logs.map((line) => JSON.parse(line)));

  for (const loaded of await lerobot("load", "video", "images")) {
    const { names, frames } = loaded;
    assertConsistent(loaded);
    assert.equal(frames.length, made.frames);
    assert.equal(names.join(), MOTORS.map((motor) => `${motor}.pos`).join());
    for (const { task, shapes } of frames) assert.deepEqual([task, shapes], [TASK, Array(3).fill([3, 120, 160])]);
    for (const [episode, own] of notes.entries())
      for (const { frame, joints } of own) {
        const expected = MOTORS.map((motor) => asLerobot(motor, joints[motor]));
        assertNear(frames.filter((one) => one.episode === episode)[frame].state, expected, 0.01);
      }
  }
  assertNear(await replayedOnArm("video"), Object.values(LAST_POSE), 0.02);
});

test("LeRobot loads an episode of teleoperation between emulated arms, and replays it on a third", async () => {
  await site.startHost();
  const rigs = [await Rig.start(site, "so101_leader"), await Rig.start(site, "so101", "--world", "simulation/desk")];
  const [leader, follower] = rigs;
  const moveLeader = async (pose) => {
    await leader.tell(
      `move 2 ${Object.entries(pose)
        .map((pair) => pair.join("="))
        .join(" ")}`,
    );
    await until(async () => !(await leader.state()).handMoves, "the hand");
  };
  let goals;
  try {
    await moveLeader({ ...LAST_POSE, shoulder_pan: 0, wrist_roll: 0, gripper: 0 });
    const options = ["--record", "teleoperated", "--task", TASK, "--width", "160", "--max-speed", "1"];
    const terminal = await new Terminal(site, ["teleop", leader.name, follower.name, ...options]).agrees();
    await terminal.sees(/is following/);
    terminal.press(" ");
    await terminal.sees(/Recording an episode/);
    await moveLeader(LAST_POSE);
    const { joints } = await follower.atRest();
    goals = MOTORS.map((motor) => joints[motor].goal);
    terminal.press(" ");
    await terminal.sees(/Saved/);
    terminal.press("q");
    assert.equal((await terminal.ended).status, 0);
  } finally {
    await Promise.all(rigs.map((rig) => rig.close()));
  }
  const [loaded] = await lerobot("load", "teleoperated");
  assertConsistent(loaded);
  assert.deepEqual(loaded.frames[0].shapes, Array(3).fill([3, 120, 160]));
  assertNear(goals.slice(0, 5), Object.values(LAST_POSE).slice(0, 5), 0.02);
  assertNear(await replayedOnArm("teleoperated"), goals, 0.02);
});

test("LeRobot loads a dataset after a kill at each step of a save, and after it is resumed", async () => {
  await addEpisodes(at("start"), 50);
  const killed = [1, 2, 3, 4, 5, 6, 7].map((rename) => {
    const folder = at(`killed-${rename}`);
    cpSync(at("start"), folder, { recursive: true });
    const { signal } = spawnSync(process.execPath, [join(ROOT, "test/recording/lerobot/sample.js"), folder, rename]);
    assert.equal(signal, "SIGKILL");
    return folder;
  });
  for (const loaded of await lerobot("load", ...killed)) assertSample(loaded, 50);
  await addEpisodes(killed[5], 2);
  const [resumed] = await lerobot("load", killed[5]);
  assertSample(resumed, 52);
  assertConsistent(resumed);
});

test("LeRobot adds to a dataset of ours. We replay its episodes, and refuse to add to them", async () => {
  await addEpisodes(at("extended"), 2);
  await lerobot("record", "extended", "theirs");
  assertSample((await lerobot("load", "extended"))[0], 4);
  for (const [folder, episode] of Object.entries({ extended: 3, theirs: 1 })) {
    await assert.rejects(addEpisodes(at(folder), 1), /such as LeRobot, wrote or changed/);
    assert.deepEqual(await readEpisode(at(folder), episode), {
      fps: FORMAT.fps,
      robotType: "so_follower",
      actionNames: ["pan.pos", "lift.pos"],
      actions: Array.from({ length: FRAMES }, (_, frame) => frameAt(episode, frame).action),
      task: `Task ${episode}`,
    });
  }
});

test("LeRobot's own commands record from its leader and replay, through the plug-in and the guard", async () => {
  if (!site.hostFile()) await site.startHost();
  cpSync(join(ROOT, "python"), at("source"), { recursive: true });
  const install = [
    "-m",
    "pip",
    "install",
    "-q",
    "--no-index",
    "--no-deps",
    "--no-build-isolation",
    "--target",
    at("site"),
  ];
  await python(...install, at("source"), at("source/lerobot_robot_armature"));
  const agent = await site.agent("lerobot");
  Object.assign(process.env, {
    PYTHONPATH: at("site"),
    ARMATURE_HOME: site.home,
    COMMANDAGI_CREDENTIAL: agent.credential,
  });
  const rigs = [await Rig.start(site, "so101_leader"), await Rig.start(site, "so101", "--world", "simulation/desk")];
  const [leader, follower] = rigs;
  const run = (command, groups) =>
    python(
      "-m",
      `lerobot.scripts.lerobot_${command}`,
      "--play_sounds=false",
      ...Object.entries(groups).flatMap((group) => flags(...group)),
    );
  const size = { type: "armature", width: 160, height: 120 };
  const dataset = { repo_id: "local/check", root: "plugged" };
  try {
    // The leader's gripper is under its table.
    const pose = { ...LAST_POSE, shoulder_lift: 1.2, elbow_flex: 0 };
    for (const [joint, angle] of Object.entries(pose)) await leader.tell(`pose ${joint} ${angle}`);
    await grant(site, agent, follower.name, { maxSpeed: 1 });
    const [id, calibration_dir] = [basename(leader.calibration, ".json"), dirname(leader.calibration)];
    await run("record", {
      robot: { ...size, unit: follower.name },
      teleop: { type: "so101_leader", port: leader.port, id, calibration_dir },
      dataset: { ...dataset, single_task: TASK, num_episodes: 1, episode_time_s: 10, push_to_hub: false },
    });
    const { joints } = await follower.atRest();
    assertNear([joints.shoulder_pan.position, joints.wrist_roll.position], [pose.shoulder_pan, pose.wrist_roll], 0.02);
    assert.ok(joints.shoulder_lift.goal < 0.8, "The table did not hold the arm short.");
  } finally {
    await Promise.all(rigs.map((rig) => rig.close()));
  }
  const root = readdirSync(site.folder).find((name) => name.startsWith("plugged"));
  const [{ frames }] = await lerobot("load", root);
  assert.deepEqual(frames[0].shapes, Array(3).fill([3, 120, 160]));
  await run("replay", { robot: { ...size, world: "simulation/desk" }, dataset: { ...dataset, root, episode: 0 } });
  const records = await asOwner(site, (owner) => [...owner.journal.records()]);
  const limited = records.filter(({ limitedBy }) => /would hit desk/.test(limitedBy));
  assert.equal(new Set(limited.map(({ unit }) => unit)).size, 2);
  assert.deepEqual((await agent.call("list_embodiments")).embodiments, []);
});
