// For a quick run, ARMATURE_BENCH_PLANNING takes words with commas between them: the names of the parts to run, `ours`
// to leave out OMPL, and a number n to take every nth problem. For example, spheres,meshes,ours,10.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { withHost } from "../client.js";
import { SCRATCH, startOmpl } from "../peers.js";
import { JUDGE_SPACING_RAD, Judge, lengthOf } from "../planning/judge.js";
import {
  load,
  OMPL_RESOLUTION_RAD,
  OMPL_TIMEOUT_S,
  planActionInProcess,
  planInProcess,
  plannerOverMcp,
  planWithOmpl,
} from "../planning/planners.js";
import {
  armOf,
  clutteredProblems,
  pandaProblems,
  sharedSources,
  walledOffProblem,
  withWorld,
} from "../planning/problems.js";
import { CannotRun, judged, speedup } from "../report.js";
import { median, quantile } from "../statistics.js";

const WARM_UP_SCENES = 30;
const WARM_UP_PASSES = 10;
const CLUTTERED_SCENES = 100;
/** The whole action is timed on every nth problem. */
const ACTION_STRIDE = 7;
const FAILING_RUNS = 5;
const MAX_FAILING_MS = 300;
/** The results of `plan` are rounded. */
const END_TOLERANCE_RAD = 1e-5;

const SETS = {
  spheres: {
    title: "The MotionBenchMaker problems, with the Panda as spheres",
    device: "planning/panda_spheres.urdf",
    problems: (device) => pandaProblems(device, "panda_joint"),
    targets: { median: 0.5, tail: 5, length: 4.71, speedup: 20 },
  },
  meshes: {
    title: "The MotionBenchMaker problems, with the Panda as meshes",
    device: "models/panda/panda.xml",
    problems: (device) => pandaProblems(device, "joint"),
    targets: { median: 2 },
  },
  xarm7: { title: "An xArm7 among random shapes", device: "models/xarm7/xarm7.xml" },
  so101: { title: "An SO-101 among random shapes", device: "models/so101/so101_new_calib.xml" },
};
const PARTS = [...Object.keys(SETS), "action", "walled"];

export async function* run() {
  const { parts, oursAlone, every } = chosen(process.env.ARMATURE_BENCH_PLANNING ?? "");
  const ompl = oursAlone ? undefined : startOmpl();
  try {
    for (const part of parts) {
      if (part === "action") yield await wholeAction(Math.max(every, ACTION_STRIDE));
      else if (part === "walled") yield await walledOff();
      else yield await compare(SETS[part], ompl, every);
    }
  } finally {
    ompl?.close();
  }
}

function chosen(text) {
  const words = text.split(",").filter(Boolean);
  const isCount = (word) => /^[1-9]\d*$/.test(word);
  const unknown = words.find((word) => !PARTS.includes(word) && word !== "ours" && !isCount(word));
  if (unknown)
    throw new CannotRun(`ARMATURE_BENCH_PLANNING has "${unknown}". Use ${PARTS.join(", ")}, ours, or a number.`);
  const parts = PARTS.filter((part) => words.includes(part));
  return { parts: parts.length ? parts : PARTS, oursAlone: words.includes("ours"), every: +(words.find(isCount) ?? 1) };
}

async function compare({ title, device, problems: listed, targets }, ompl, every) {
  const problems = listed
    ? listed(device).filter((_, index) => index % every === 0)
    : await clutteredProblems(device, Math.ceil(CLUTTERED_SCENES / every), 1);
  const folder = join(SCRATCH, "scenes", "planning");
  rmSync(folder, { recursive: true, force: true });
  await warmUp(device, planInProcess);
  const peer = ompl ? [(world, goal) => planWithOmpl(ompl, folder, world, goal)] : [];
  const [ours, theirs] = await measure(problems, [planInProcess, ...peer]);
  const rows = [rowOf("Armature", ours, targets)];
  if (theirs) {
    const ratio = medianMillis(theirs) / medianMillis(ours);
    rows[0]["Against OMPL"] = targets?.speedup ? speedup(ratio, targets.speedup) : speedup(ratio).text;
    const searches = theirs.map(({ searchMillis, outcome }) => ({ millis: searchMillis, outcome }));
    rows.push(rowOf("OMPL", theirs), { Planner: "OMPL, before it simplifies", ...timesOf(searches) });
  }
  const failed = ours.filter(({ outcome }) => outcome !== "solved").map(({ name, outcome }) => `${name}: ${outcome}`);
  if (failed.length) console.error(`Armature failed on ${failed.join("; ")}.`);
  const peerTerms = ` OMPL checks edges every ${OMPL_RESOLUTION_RAD.toFixed(3)} rad, and has ${OMPL_TIMEOUT_S} s to search.`;
  return {
    title: `${title}. MuJoCo finds ${ours.length} of ${problems.length} valid, and judges each path every ${JUDGE_SPACING_RAD} rad.${ompl ? peerTerms : ""}${wanted(targets)}`,
    rows,
  };
}

async function wholeAction(every) {
  const rows = [];
  await withHost({ project: sharedSources().project.root }, async (call) => {
    await call("launch", { world: "simulation/desk" });
    const planners = { "In process": planActionInProcess, "At an MCP client": plannerOverMcp(call) };
    for (const set of ["spheres", "meshes"]) {
      const { device, problems } = SETS[set];
      for (const planner of Object.values(planners)) await warmUp(device, planner);
      const results = await measure(
        problems(device).filter((_, index) => index % every === 0),
        Object.values(planners),
      );
      rows.push(...Object.keys(planners).map((name, index) => ({ Panda: set, ...rowOf(name, results[index]) })));
    }
  });
  return {
    title: `The whole action plan, with blending and timing, on one in ${every} of the MotionBenchMaker problems`,
    rows,
  };
}

/** On other scenes than those that are timed. */
async function warmUp(device, planner) {
  for (const { definition, goal } of await clutteredProblems(device, WARM_UP_SCENES, 2))
    await withWorld(definition, async (world) => {
      for (let pass = 0; pass < WARM_UP_PASSES; pass++) if (!(await planner(world, goal)).path) break;
    });
}

/** For each planner, its results on the valid problems. Each has one try, in a world that has just been compiled. */
async function measure(problems, planners) {
  const results = planners.map(() => []);
  for (const { name, definition, goal } of problems) {
    const start = definition.devices[0].joints;
    await withWorld(definition, async (world) => {
      const joints = world.robot(undefined).joints.filter(({ name }) => name in goal);
      const ends = [start, goal].map((values) => joints.map(({ name }) => values[name]));
      const judge = new Judge(world, joints);
      if (!ends.every((end) => judge.isValid(end))) return;
      for (const [index, planner] of planners.entries()) {
        const { path, ...times } = await planner(world, goal);
        results[index].push({ name, ...times, outcome: outcomeOf(path, ends, judge), length: path && lengthOf(path) });
      }
    });
  }
  return results;
}

function outcomeOf(path, [start, goal], judge) {
  if (!path) return "no path";
  const off = Math.max(lengthOf([path[0], start]), lengthOf([path.at(-1), goal]));
  assert.ok(off < END_TOLERANCE_RAD, "A path does not join the start to the goal.");
  return judge.isClear(path) ? "solved" : "collides";
}

function rowOf(planner, results, targets) {
  const count = (outcome) => results.filter((result) => result.outcome === outcome).length;
  const solved = `${count("solved")} of ${results.length}`;
  const length = median(results.filter(({ outcome }) => outcome === "solved").map((result) => result.length));
  return {
    Planner: planner,
    Solved: targets ? judged(solved, count("solved") === results.length) : solved,
    "Paths that collide": String(count("collides")),
    ...timesOf(results, targets),
    "Median length": count("solved") ? atMost(length, targets?.length, "rad") : "",
  };
}

/** Failures count too, with the time that they took. */
function timesOf(results, targets) {
  const times = results.map(({ millis }) => millis);
  return {
    Median: atMost(median(times), targets?.median, "ms"),
    "95th percentile": atMost(quantile(times, 0.95), targets?.tail, "ms"),
    Slowest: atMost(Math.max(...times), undefined, "ms"),
  };
}

function medianMillis(results) {
  return median(results.map(({ millis }) => millis));
}

function atMost(value, target, unit) {
  const text = `${value.toFixed(value < 10 ? 2 : 0)} ${unit}`;
  return target === undefined ? text : judged(text, value <= target);
}

function wanted(targets) {
  if (!targets) return "";
  const { median, tail, length, speedup } = targets;
  const rest = tail ? `, a 95th percentile of ${tail} ms, ${length} rad, and ${speedup} times OMPL's speed` : "";
  return ` Targets: all solved, a median of ${median} ms${rest}`;
}

async function walledOff() {
  const { definition, goal } = walledOffProblem();
  const { position: target } = await withWorld(definition, (world) => {
    const { joints, present, chain } = armOf(world);
    const end = present.map((value, index) => goal[joints[index].name] ?? value);
    const judge = new Judge(world, joints);
    assert.ok(judge.isValid(present) && judge.isValid(end), "The start and the goal must both be clear.");
    return chain.poseAt(end);
  });
  const rows = [];
  await withHost({}, async (call) => {
    await call("launch", { world: "simulation/desk" });
    await load(call, definition);
    for (const [name, payload] of [
      ["plan", { joints: goal }],
      ["move_joints", { joints: goal }],
      ["ik", { target }],
    ]) {
      const times = [];
      for (let run = 0; run < FAILING_RUNS; run++) {
        const began = performance.now();
        await assert.rejects(call("act", { action: name, payload }), /no path to it was found/);
        times.push(performance.now() - began);
      }
      rows.push({
        Action: `${name} {${Object.keys(payload)}}`,
        "First call": atMost(times[0], MAX_FAILING_MS, "ms"),
        Median: atMost(median(times), MAX_FAILING_MS, "ms"),
      });
    }
  });
  return {
    title: `A goal that is clear but walled off, among 200 objects, until an MCP client has the error. Target: ${MAX_FAILING_MS} ms`,
    rows,
  };
}
