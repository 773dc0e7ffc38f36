// Goes through docs/training.md in a temporary home: demonstrations, training, trials, and the emulated arm.
// With a file of weights as its argument, it leaves out the first two.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { BIN, ROOT, Site } from "../test/support/host.ts";
import { Rig } from "../test/support/rig.ts";
import { onTerminal } from "../test/support/terminal.ts";
import { finished } from "../test/support/trials.ts";

const PYTHON = process.env.ARMATURE_LEROBOT_PYTHON;
if (!PYTHON)
  throw new Error("Set ARMATURE_LEROBOT_PYTHON to a Python that has lerobot[dataset], websockets and msgpack.");
const MIN_RATE = 0.8;
const ARM_SEEDS = [1, 2, 3, 4, 5];

const site = new Site();
const children = [];
const read = (file) => JSON.parse(readFileSync(join(site.project, file), "utf8"));

function start(program, args, output = "inherit") {
  const own = { PYTHONPATH: join(ROOT, "python/src"), HF_HUB_OFFLINE: "1", HF_HOME: join(site.folder, "cache") };
  const env = { ...process.env, ...own, ARMATURE_HOME: site.home };
  children.push(spawn(program, args, { cwd: site.project, env, stdio: ["ignore", output, "inherit"] }));
  return children.at(-1);
}

async function run(program, args) {
  const began = performance.now();
  assert.equal((await once(start(program, args), "exit"))[0], 0, `${args.join(" ")} failed.`);
  console.log(`That took ${Math.round((performance.now() - began) / 1000)} s.`);
}

async function asOwner(command) {
  const { status, output } = await onTerminal(site, command.split(" "), "yes");
  assert.equal(status, 0, output);
}

/** Judged by where the emulator's physics has the cube, which neither the host nor the policy can see. */
async function succeedsOnArm(agent, policy, seed) {
  const rig = await Rig.start(site, "so101", "--world", "cube", "--seed", String(seed));
  try {
    const channel = await rig.armed(agent, { maxSpeed: 1 });
    await channel.send({ home: true });
    await channel.send({ gripper: 0.4 });
    const { status, error } = await channel.run({ policy });
    await channel.call("close_channel");
    const { position, size } = read("worlds/cube.json").objects.find(({ id }) => id === "tray");
    const cube = (await rig.state()).objects.cube.position;
    const isInside = size.every((side, axis) => Math.abs(cube[axis] - position[axis]) < side / 2);
    console.log(
      `Emulated arm, seed ${seed}: ${error?.message ?? status}. The cube is ${isInside ? "" : "not "}in the tray.`,
    );
    return isInside;
  } finally {
    await rig.close();
  }
}

try {
  cpSync(join(ROOT, "python/examples/cube_to_tray"), site.project, { recursive: true });
  const weights = process.argv[2] ? resolve(process.argv[2]) : "weights.pt";
  if (!process.argv[2]) {
    await run(process.execPath, [
      BIN,
      ..."export demonstrations.json --out dataset --fps 15 --width 96 --height 72".split(" "),
    ]);
    await run(PYTHON, ["train.py", "dataset", weights]);
  }
  const { value: greeting } = await createInterface(start(PYTHON, ["serve.py", weights, "0"], "pipe").stdout)
    [Symbol.asyncIterator]()
    .next();
  assert.ok(greeting, "The policy's server did not start.");

  await site.startHost();
  const agent = await site.agent("learner");
  await asOwner(`policy add cube --url ${greeting.split(" ").at(-1)}`);
  await asOwner("grant add learner --on policy:cube --verbs use");
  const score = read("score.json");
  const policy = { ...score.policy, url: undefined, name: "cube" };
  const { successes, trials, rate, interval, error } = await finished(agent, { ...score, policy });
  assert.ifError(error);
  console.log(
    `sim_trials: ${successes} of ${trials}, with a 95% interval of ${interval.map((end) => end.toFixed(3)).join(" to ")}.`,
  );

  let onArm = 0;
  for (const seed of ARM_SEEDS) onArm += await succeedsOnArm(agent, policy, seed);
  console.log(`Emulated arm: ${onArm} of ${ARM_SEEDS.length}.`);
  process.exitCode = rate >= MIN_RATE && onArm > ARM_SEEDS.length / 2 ? 0 : 1;
} finally {
  for (const child of children) child.kill();
  await site.close();
}
