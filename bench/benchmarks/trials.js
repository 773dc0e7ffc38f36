import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_LIMITS } from "../../src/platform/limits.ts";
import { Schedule } from "../../src/programs/trials/schedule.ts";
import { programCall } from "../../src/robot/program-calls.ts";
import { programSteps } from "../../src/sim/skills/run-command.ts";
import { answerQuery } from "../../src/sim/world/queries.ts";
import { distance } from "../../test/support/geometry.ts";
import { ROOT } from "../../test/support/host.ts";
import { example } from "../../test/support/trials.ts";
import { finish, openWorld } from "../../test/support/worlds.ts";
import { exportScene } from "../export-scene.js";
import { runPeer } from "../peers.js";
import { judged } from "../report.js";
import { FOLDER, requireCores, timeTrials } from "../timed-trials.js";
import { run as besideRelease } from "./sorting.js";

const TRIALS = 100;
const PASSES = 2;
const MIN_SHARE = 1;
const MIN_SCALING = 1.9;

export async function* run() {
  requireCores("0,1");
  yield* besideRelease();
  const input = { ...example("sort-parcels"), trials: TRIALS, seed: 0 };
  const { request, ends, simSeconds } = await record(input);

  const best = { peer: Infinity, peers: Infinity, one: Infinity, two: Infinity };
  let version;
  for (let pass = 0; pass < PASSES; pass++) {
    const peer = await runPeer("mujoco_replay.py", request);
    // What a second core is worth on this machine, to a program with nothing to share or start.
    const halves = [0, 1].map((half) => request.trials.filter((_, index) => index % 2 === half));
    const both = await Promise.all(halves.map((trials) => runPeer("mujoco_replay.py", { ...request, trials })));
    const peers = { seconds: Math.max(...both.map(({ seconds }) => seconds)) };
    const alike = peer.ends.filter((end, trial) =>
      ends[trial].every(({ qpos, position }) => distance(end.slice(qpos, qpos + 3), position) < 0.02),
    );
    assert.ok(
      alike.length >= 0.9 * TRIALS,
      `Only ${alike.length} of MuJoCo's replays left the parcels where ours did.`,
    );
    const [one, two] = [timeTrials(ROOT, input, "0"), timeTrials(ROOT, input, "0,1")];
    assert.ok(Math.abs(one.simSeconds - simSeconds) < 0.01, "The recorded controls are not those of the timed trials.");
    assert.equal(one.digest, two.digest);
    version = peer.version;
    for (const [side, { seconds }] of Object.entries({ peer, peers, one, two }))
      best[side] = Math.min(best[side], seconds);
  }
  const row = (name, seconds, least, single) => {
    const share = best.peer / seconds;
    return {
      "Run by": name,
      "Trials a second": (TRIALS / seconds).toFixed(2),
      "Times real time": (simSeconds / seconds).toFixed(0),
      "Of MuJoCo on one core": least ? judged(share.toFixed(2), share >= least) : share.toFixed(2),
      "Of its own on one": single && (least ? scaling(single / seconds) : (single / seconds).toFixed(2)),
    };
  };
  const scaling = (ratio) => judged(ratio.toFixed(2), ratio >= MIN_SCALING);
  yield {
    title: `${TRIALS} trials of sorting six parcels. Targets: level with MuJoCo on one core, and ${MIN_SCALING} times that on two`,
    rows: [
      row(`MuJoCo ${version} replaying, one core`, best.peer),
      row("The same, two cores", best.peers, undefined, best.peer),
      row("Armature, one core", best.one, MIN_SHARE),
      row("Armature, two cores", best.two, MIN_SCALING, best.one),
    ],
  };
}

/** Runs the program in this process, and writes down the controls of each step. */
async function record(input) {
  const world = openWorld(input.world);
  const { model } = exportScene(world, "overview", FOLDER);
  const schedule = new Schedule(input, DEFAULT_LIMITS);
  const program = new (async () => {}).constructor("robot", "world", "metric", input.code);
  const [trials, ends] = [[], []];
  let simSeconds = 0;
  for (let index = 0; index < schedule.count; index++) {
    world.rerandomize(schedule.at(index).seed, world.definition.randomize);
    const trial = { start: [...world.data.qpos], controls: join(FOLDER, `controls-${index}`) };
    const controls = [];
    const command = (name, payload) =>
      finish(world, programSteps(world, programCall(name, payload), DEFAULT_LIMITS), () =>
        controls.push(...world.controls),
      );
    const ask = (name) => answerQuery(world, programCall(name, {}), DEFAULT_LIMITS);
    const robot = {
      pick: (object) => command("robot.pick", { object }),
      place: (at) => command("robot.place", { at }),
      home: () => command("robot.home", {}),
    };
    await program(robot, { objects: () => ask("world.objects"), time: () => ask("world.time") }, () => {});
    writeFileSync(trial.controls, Float64Array.from(controls));
    trials.push(trial);
    ends.push(
      world.compiled.objects.flatMap(({ qpos }) =>
        qpos === undefined ? [] : { qpos, position: [...world.data.qpos.subarray(qpos, qpos + 3)] },
      ),
    );
    simSeconds += world.data.time;
  }
  world.dispose();
  return { request: { model, trials }, ends, simSeconds };
}
