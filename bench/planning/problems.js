// A problem is a world's definition, with the arm at the start, and the `goal` joints by name.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_LIMITS } from "../../src/platform/limits.ts";
import { randomJoints } from "../../src/robot/joint-space.ts";
import { between, seededRandom } from "../../src/robot/random.ts";
import { Arm } from "../../src/sim/world/arm.ts";
import { World } from "../../src/sim/world/world.ts";
import { SHARED } from "../../test/support/host.ts";
import { CannotRun } from "../report.js";
import { Judge } from "./judge.js";

const OBSTACLES = 20;
/** A scene in which this many pairs of poses give no problem is dropped. */
const MAX_DRAWS = 500;

/** Devices are named by their paths in the shared folder. */
export function sharedSources() {
  if (!existsSync(join(SHARED, "planning")))
    throw new CannotRun(`This benchmark reads the public planning problems and robot models, from ${SHARED}.`);
  return { project: { root: realpathSync(SHARED) }, limits: DEFAULT_LIMITS };
}

export async function withWorld(definition, work) {
  const world = new World(definition, undefined, sharedSources());
  try {
    return await work(world);
  } finally {
    world.dispose();
  }
}

export function armOf(world) {
  const robot = world.robot(undefined);
  return new Arm(world, robot, robot.tool);
}

function sceneOf(device, joints, shapes) {
  return { devices: [{ id: "arm", device, joints }], scenery: [{ name: "obstacles", shapes }] };
}

/** The MotionBenchMaker problems, for a Panda whose joints are named `prefix` and a number. */
export function pandaProblems(device, prefix) {
  const renamed = (joints) =>
    Object.fromEntries(Object.entries(joints).map(([name, value]) => [name.replace("panda_joint", prefix), value]));
  const file = join(sharedSources().project.root, "planning/problems.jsonl");
  return readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .map(({ scenario, index, start, goal, obstacles }) => ({
      name: `${scenario} ${index}`,
      definition: sceneOf(device, renamed(start), obstacles),
      goal: renamed(goal),
    }));
}

/** Random shapes on every side of an arm, and two clear poses with a blocked line between them. A path may not exist. */
export async function clutteredProblems(device, count, seed) {
  const random = seededRandom(seed);
  const reach = await withWorld({ devices: [{ id: "arm", device }] }, (world) => armOf(world).chain.span);
  const problems = [];
  while (problems.length < count) {
    const shapes = Array.from({ length: OBSTACLES }, () => randomShape(reach, random));
    const ends = await withWorld(sceneOf(device, undefined, shapes), (world) => blockedEnds(world, random));
    if (ends)
      problems.push({ name: `scene ${problems.length}`, definition: sceneOf(device, ends[0], shapes), goal: ends[1] });
  }
  return problems;
}

function randomShape(reach, random) {
  const shape = ["box", "cylinder", "sphere"][Math.floor(3 * random())];
  const [x, y, z] = [0, 1, 2].map(() => reach * between(random, 0.02, 0.25));
  const [radius, bearing] = [reach * between(random, 0.3, 0.7), between(random, -Math.PI, Math.PI)];
  return {
    shape,
    size: { box: [x, y, z], cylinder: [x / 2, x / 2, 2 * z], sphere: [x, x, x] }[shape],
    position: [radius * Math.cos(bearing), radius * Math.sin(bearing), reach * between(random, 0, 0.8)],
    quat: [0, 1, 2, 3].map(() => between(random, -1, 1)),
  };
}

function blockedEnds(world, random) {
  const arm = armOf(world);
  const judge = new Judge(world, arm.joints);
  for (let draw = 0; draw < MAX_DRAWS; draw++) {
    const ends = [0, 1].map(() => randomJoints(arm.joints, arm.present, random));
    if (ends.every((end) => judge.isValid(end)) && !judge.isClear(ends))
      return ends.map((end) => Object.fromEntries(arm.joints.map(({ name }, index) => [name, end[index]])));
  }
  return undefined;
}

/**
 * An arm among 200 loose blocks, and a clear goal in the other half of its cell. Each half has room to move in, but the
 * ceiling is too low for the elbow to pass over the base, and a wall on each side keeps it from going round.
 */
export function walledOffProblem() {
  const start = { shoulder_pan: Math.PI / 2, shoulder_lift: -0.55, elbow: 0.55, wrist_1: -Math.PI / 2 };
  const blocks = Array.from({ length: 200 }, (_, index) => {
    const [side, row, column] = [index < 100 ? 1 : -1, Math.floor(index / 20) % 5, index % 20];
    const position = [0.06 * (column - 9.5), side * (0.3 + 0.1 * row), 0.015];
    return { id: `block_${index}`, size: [0.03, 0.03, 0.03], position };
  });
  const shapes = [
    { size: [3, 3, 0.1], position: [0, 0, -0.05] },
    { size: [3, 3, 0.1], position: [0, 0, 0.57] },
    ...[1, -1].map((side) => ({ size: [1.2, 0.02, 0.52], position: [0.88 * side, 0, 0.26] })),
  ];
  return {
    definition: { ...sceneOf("arm6", start, shapes), objects: blocks },
    goal: { ...start, shoulder_pan: -Math.PI / 2 },
  };
}
