// Exports trials, loads them with conda-forge's lerobot, and compares its joints with those that the programs read.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
/** The rest are its `dataset` extra. */
const PACKAGES = ["python=3.12", "lerobot=0.6", "datasets", "pandas", "pyarrow", "av", "jsonlines"];
const [FPS, TASK] = [25, "Put the red cube in the tray"];
/** In LeRobot's units: a program reads joints rounded. */
const TOLERANCE = 0.01;
const MOTORS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"];

/** Degrees, or for the gripper the percentage of its travel from -10° to 100°. */
function asLerobot(motor, radians) {
  const degrees = (radians * 180) / Math.PI;
  return motor === "gripper" ? (degrees + 10) / 1.1 : degrees;
}

/** After each motion it waits for the next frame's instant, and notes the joints there. */
const code = `
  for (const move of [() => robot.pick("cube_red"), () => robot.place("tray"), () => robot.home()]) {
    await move();
    const frame = Math.floor(world.time() * ${FPS}) + 2;
    await world.step(Math.round((frame / ${FPS} - world.time()) / 0.002));
    console.log(JSON.stringify({ frame, joints: robot.joints() }));
  }
  await sleep(0.1);`;

function python() {
  if (process.env.ARMATURE_LEROBOT_PYTHON) return process.env.ARMATURE_LEROBOT_PYTHON;
  const prefix = join(ROOT, ".bench/lerobot");
  const flags = ["--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  if (!existsSync(join(prefix, "bin/lerobot-train")))
    execFileSync("micromamba", ["create", ...flags, ...PACKAGES], { stdio: "inherit" });
  return join(prefix, "bin/python");
}

const interpreter = python();
const folder = mkdtempSync(join(tmpdir(), "armature-lerobot-"));
const read = (file) => JSON.parse(readFileSync(join(folder, file), "utf8"));
const armature = (...args) =>
  JSON.parse(execFileSync(process.execPath, [join(ROOT, "bin/armature.js"), ...args, "--json"], { cwd: folder }));
try {
  const trials = { world: "simulation/desk", trials: 2, code, success: "world.inside('cube_red', 'tray')" };
  writeFileSync(join(folder, "trials.json"), JSON.stringify(trials));
  const options = ["--fps", String(FPS), "--task", TASK, "--width", "160", "--height", "120"];
  const made = armature("export", "trials.json", "--out", "set", ...options);
  execFileSync(interpreter, [join(ROOT, "scripts/check-lerobot.py"), "set", "loaded.json"], {
    cwd: folder,
    env: { ...process.env, HF_HUB_OFFLINE: "1", HF_HOME: join(folder, "cache") },
    stdio: "inherit",
  });
  const { version, names, frames, red, batch } = read("loaded.json");
  assert.equal(frames.length, made.frames);
  assert.deepEqual(
    names,
    MOTORS.map((motor) => `${motor}.pos`),
  );
  assert.deepEqual(batch, [2, 4, names.length]);
  for (const { task, picture } of frames) assert.deepEqual([task, picture], [TASK, [3, 120, 160]]);
  assert.ok(Math.abs(frames.reduce((sum, frame) => sum + frame.red, 0) / frames.length - red) < 0.01);
  const errors = read("set/meta/armature.json").episodes.flatMap(({ trial }, episode) => {
    const own = frames.filter((frame) => frame.episode === episode);
    const notes = armature("trials", "trials.json", "--only", String(trial)).logs.map((line) => JSON.parse(line));
    return notes.flatMap(({ frame, joints }) =>
      MOTORS.map((motor, at) => Math.abs(own[frame].state[at] - asLerobot(motor, joints[motor]))),
    );
  });
  assert.equal(errors.length, 2 * 3 * 6);
  assert.ok(Math.max(...errors) < TOLERANCE, `A joint differs by ${Math.max(...errors)}.`);
  console.log(`lerobot ${version} loaded ${frames.length} frames. Joints differ by at most ${Math.max(...errors)}.`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
