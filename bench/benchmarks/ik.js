import assert from "node:assert/strict";
import { join } from "node:path";
import { ArmatureError } from "../../src/platform/errors.ts";
import { rotate } from "../../src/robot/geometry/rotation.ts";
import { angleBetween } from "../../src/robot/geometry/vector.ts";
import { jointDistance } from "../../src/robot/joint-space.ts";
import { solveIk } from "../../src/robot/kinematics/inverse-kinematics.ts";
import { reach } from "../../src/sim/skills/move-to.ts";
import { Arm, frameNamed } from "../../src/sim/world/arm.ts";
import { degreesBetween, distance } from "../../test/support/geometry.ts";
import { poseAt, reachableTargets } from "../../test/support/reachable.ts";
import { finish, openWorld } from "../../test/support/worlds.ts";
import { exportChain } from "../export-scene.js";
import { sharedModels } from "../models.js";
import { runPeer, SCRATCH } from "../peers.js";
import { judged, speedup } from "../report.js";
import { mean, median, quantile } from "../statistics.js";

const TARGETS = 1000;
const PASSES = 3;
const TOLERANCE_M = 0.001;
const ANGLE_TOLERANCE_DEG = 0.5;
/** The result of `ik` is rounded. */
const LIMIT_SLACK_RAD = 1e-6;
const MIN_SOLVED_SHARE = 0.999;
const MIN_SPEEDUP = 10;
const MAX_POSE_MICROS = 60;

const ARMS = [
  { name: "so101/so101_new_calib.urdf", frame: "gripper_link" },
  { name: "so100/so100.urdf", frame: "gripper" },
  { name: "so101/scene.xml", frame: "gripperframe" },
  { name: "xarm7/xarm7.xml", frame: "link_tcp" },
  { name: "iiwa14/scene.xml", frame: "attachment_site" },
  { name: "simulation/warehouse", builtIn: true },
  { name: "panda/panda.xml", posesOnly: true },
];

export async function* run() {
  sharedModels();
  const trials = ARMS.map(prepare);
  const wanted = `Targets: ${100 * MIN_SOLVED_SHARE}% solved`;
  yield {
    title: `${TARGETS} reachable points, to 1 mm. ${wanted}, and a solver ${MIN_SPEEDUP} times as fast as PyBullet's on each shared arm`,
    rows: await inTurn(
      trials.filter(({ posesOnly }) => !posesOnly),
      againstPeer,
    ),
  };
  yield {
    title: `${TARGETS} reachable poses, to 1 mm and ${ANGLE_TOLERANCE_DEG}°. An arm with five joints is given axis and along, and the others quat. ${wanted}, and a median of ${MAX_POSE_MICROS} µs for the solver`,
    rows: await inTurn(trials, wholePoses),
  };
  for (const { world } of trials) world.dispose();
}

async function inTurn(items, work) {
  const results = [];
  for (const item of items) results.push(await work(item));
  return results;
}

async function againstPeer(trial) {
  const { name, frame, world, arm } = trial;
  const positions = (poses) => poses.map(({ position }) => position);
  const request = {
    // PyBullet cannot read the MJCF models.
    ...(name.endsWith(".urdf") ? { urdf: join(sharedModels(), name), frame } : exportChain(arm, SCRATCH)),
    tolerance: TOLERANCE_M,
    warmUp: positions(trial.warmUp),
    targets: positions(trial.targets),
  };
  const ourStart = poseAt(world, {}, frame).position;
  const measurePeer = async () => {
    const { start, solves } = await runPeer("pybullet_ik.py", request);
    assert.ok(distance(start, ourStart) < 1e-5, `PyBullet and Armature start from different poses of ${name}.`);
    return summarize(solves);
  };
  const [theirs, solver, whole] = await quietestOf([
    measurePeer,
    () => measure(trial, solverAlone, false),
    () => measure(trial, wholeIk, false),
  ]);
  const speed = speedup(theirs.micros / solver.micros, MIN_SPEEDUP);
  return {
    Model: name,
    "PyBullet solves": percent(theirs),
    "Its median": microseconds(theirs),
    "We solve": judgedRate(solver.rate < whole.rate ? solver : whole),
    "Our solver": microseconds(solver),
    Speed: trial.builtIn ? speed.text : speed,
    "Whole ik": microseconds(whole),
  };
}

async function wholePoses(trial) {
  const [solver, whole] = await quietestOf([solverAlone, wholeIk].map((solve) => () => measure(trial, solve, true)));
  return {
    Model: trial.name,
    "We solve": judgedRate(solver.rate < whole.rate ? solver : whole),
    "Our solver": judged(microseconds(solver), solver.micros <= MAX_POSE_MICROS),
    "Its mean": microseconds({ micros: solver.mean }),
    "Its 99th percentile": microseconds({ micros: solver.tail }),
    "Mean distance": `${solver.travel.toFixed(2)} rad`,
    "Whole ik": microseconds(whole),
  };
}

/** Other work on the machine can double a pass's time. So the contenders take turns, and each keeps its best pass. */
async function quietestOf(contenders) {
  const passes = await inTurn(Array(PASSES), () => inTurn(contenders, (contender) => contender()));
  return contenders.map((_, index) => passes.map((pass) => pass[index]).sort((a, b) => a.micros - b.micros)[0]);
}

function prepare(entry) {
  const { name, frame } = entry;
  const world = openWorld(name);
  const robot = world.robot(undefined);
  const arm = new Arm(world, robot, frameNamed(world.model, robot, frame));
  const [targets, warmUp] = [1, 2].map((seed) => reachableTargets(world, TARGETS, seed, frame));
  return { ...entry, world, arm, targets, warmUp };
}

/** The first solution, with no collision check: the work that PyBullet does. */
function solverAlone({ arm }, goal) {
  const began = performance.now();
  const { value } = solveIk({ chain: arm.chain, limits: arm.joints, goal, tolerance: TOLERANCE_M }).next();
  const millis = performance.now() - began;
  return { millis, joints: Object.fromEntries(arm.joints.map(({ name }, index) => [name, value[index]])) };
}

function wholeIk({ world, frame }, { position, quat, aim }) {
  const began = performance.now();
  try {
    const { joints } = finish(world, reach(world, { target: position, quat, ...aim, frame, move: false }));
    return { millis: performance.now() - began, joints };
  } catch (error) {
    if (!(error instanceof ArmatureError)) throw error;
    return { millis: performance.now() - began };
  }
}

function measure(trial, solve, fullPose) {
  const { joints: limits, present, robot } = trial.arm;
  const axis = robot.approachAxis;
  const goalOf = ({ position, quat }) => {
    if (!fullPose) return { position };
    return limits.length >= 6 ? { position, quat } : { position, aim: { axis, along: rotate(quat, axis) } };
  };
  for (const pose of trial.warmUp) solve(trial, goalOf(pose));
  const solves = trial.targets.map(goalOf).map((goal) => {
    const { millis, joints } = solve(trial, goal);
    const travel =
      joints &&
      jointDistance(
        present,
        limits.map(({ name }) => joints[name]),
      );
    return { micros: 1000 * millis, solved: joints !== undefined && meets(trial, joints, goal), travel };
  });
  const times = solves.map(({ micros }) => micros);
  const travel = mean(solves.flatMap((one) => one.travel ?? []));
  return { ...summarize(solves), mean: mean(times), tail: quantile(times, 0.99), travel };
}

/** Judged by MuJoCo's kinematics, which the solver does not use. */
function meets({ world, arm, frame }, joints, { position, quat, aim }) {
  const within = ({ name, lower, upper }) =>
    joints[name] >= lower - LIMIT_SLACK_RAD && joints[name] <= upper + LIMIT_SLACK_RAD;
  if (!arm.joints.every(within)) return false;
  const pose = poseAt(world, joints, frame);
  return (
    distance(pose.position, position) <= TOLERANCE_M &&
    (!quat || degreesBetween(pose.quat, quat) <= ANGLE_TOLERANCE_DEG) &&
    (!aim || angleBetween(rotate(pose.quat, aim.axis), aim.along) <= (ANGLE_TOLERANCE_DEG * Math.PI) / 180)
  );
}

function summarize(solves) {
  const rate = solves.filter(({ solved }) => solved).length / solves.length;
  return { rate, micros: median(solves.map(({ micros }) => micros)) };
}

function judgedRate(summary) {
  return judged(percent(summary), summary.rate >= MIN_SOLVED_SHARE);
}

function percent({ rate }) {
  return `${(100 * rate).toFixed(1)}%`;
}

function microseconds({ micros }) {
  return `${micros.toFixed(0)} µs`;
}
