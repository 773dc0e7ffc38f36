// Streams in worlds, judged by the physics: where the links really go.
import { describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { between, seededRandom } from "../../../src/robot/random.ts";
import { StreamTracker } from "../../../src/robot/streaming/tracker.ts";
import { guardModelOf } from "../../../src/sim/collision/guard-model.ts";
import { findContacts } from "../../../src/sim/model/tree.ts";
import { runCommand } from "../../../src/sim/skills/run-command.ts";
import { heldObjects } from "../../../src/sim/world/held-objects.ts";
import { digestOf } from "../../../src/sim/world/state.ts";
import { measureAxes, streamAxesOf } from "../../../src/sim/world/stream-axes.ts";
import { CUBE_IN_BIN } from "../../support/public-robots.ts";
import { finish, HAS_SHARED_MODELS, openWorld } from "../../support/worlds.ts";

function open(definition) {
  const world = openWorld(definition);
  onTestFinished(() => world.dispose());
  const run = (name, payload, afterStep) =>
    finish(world, runCommand(world, { name, payload }, DEFAULT_LIMITS), afterStep);
  /** At 30 Hz. Gives the last answer. */
  const stream = (payload, seconds, afterFrame = () => {}) => {
    let answer;
    for (let frame = 0; frame < 30 * seconds; frame++) {
      answer = run("stream", payload);
      run("sleep", { seconds: 1 / 30 });
      afterFrame();
    }
    return answer;
  };
  return { world, run, stream };
}

/** How deep any moving link is in something fixed. */
function depthInScenery(world, { bodies: own }) {
  const isFixed = (body) => world.model.body_weldid[body] === 0;
  const contacts = findContacts(world.model, world.posed(), 0, own).filter(
    ({ bodies }) =>
      bodies.some((body) => !own.has(body) && isFixed(body)) && bodies.some((body) => own.has(body) && !isFixed(body)),
  );
  return Math.max(0, ...contacts.map(({ distance }) => -distance));
}

function attack({ definition, robotId }) {
  const { world, stream } = open(definition);
  const robot = world.robot(robotId);
  const axes = streamAxesOf(world, robot);
  const [random, start] = [seededRandom(3), measureAxes(world, axes)];
  const byName = (positionOf) => Object.fromEntries(axes.map((axis, at) => [axis.name, positionOf(axis, at)]));
  let [deepest, blocked] = [0, 0];
  const watch = () => (deepest = Math.max(deepest, depthInScenery(world, robot)));

  // The jaws first, in the open.
  const jaws = axes.filter(({ isJaw }) => isJaw);
  expect(jaws.length).toBeGreaterThan(0);
  const ajar = byName((axis, at) => (axis.isJaw ? (axis.lower + axis.upper) / 2 : start[at] + (at ? 0 : 0.1)));
  expect(stream({ joints: ajar, robotId }, 2, watch).limited).toBeUndefined();
  for (const [at, { name, lower, upper, isJaw }] of axes.entries())
    expect(Math.abs(measureAxes(world, axes)[at] - ajar[name]), name).toBeLessThan(
      isJaw ? 0.1 * (upper - lower) : 0.03,
    );

  for (let round = 0; round < 12; round++) {
    const joints = byName(({ lower, upper }, at) =>
      between(random, Math.max(lower, start[at] - 2), Math.min(upper, start[at] + 2)),
    );
    blocked += /would hit/.test(stream({ joints, robotId }, 2, watch).limited);
  }
  expect(world.instability()).toBeUndefined();
  expect(blocked).toBeGreaterThan(0);
  return deepest;
}

describe.skipIf(!HAS_SHARED_MODELS)("public robots, with the shared models", () => {
  it.each(Object.entries(CUBE_IN_BIN))(
    "%s follows a stream, and hostile targets take it into nothing fixed",
    (name, setup) => {
      // ALOHA's model has nothing to bear its weight, so it sags by more than the margin, and touches.
      expect(attack(setup)).toBeLessThanOrEqual(name.startsWith("ALOHA") ? 5e-4 : 0);
    },
  );
});

describe("a stream in a world", () => {
  it.each(["simulation/desk", "simulation/warehouse"])("takes the arm of %s into nothing fixed", (definition) => {
    expect(attack({ definition })).toBe(0);
  });

  it("never leaves the arm caught where it was pressed against itself", () => {
    const { world } = open("simulation/warehouse");
    const axes = streamAxesOf(world, world.robot());
    const model = guardModelOf(world, world.robot(), axes);
    const tracker = new StreamTracker(axes, { maxSpeed: 1 }, measureAxes(world, axes), model);
    const random = seededRandom(1);
    let [tick, caughtFor] = [0, 0];
    for (let round = 0; round < 200; round++) {
      const joints = Object.fromEntries(axes.map(({ name, lower, upper }) => [name, between(random, lower, upper)]));
      const before = tracker.positions.slice();
      for (const end = tick + 150; tick < end; tick++) {
        if (tick % 3 === 0) tracker.setTargets({ joints }, tick / 100);
        tracker.step((tick + 1) / 100, 0.01, tracker.positions);
      }
      caughtFor = before.some((from, at) => !axes[at].isJaw && Math.abs(tracker.positions[at] - from) > 0.02)
        ? 0
        : caughtFor + 1;
      expect(caughtFor, tracker.limited).toBeLessThan(8);
    }
  });

  it("keeps the grip of a pick while only the arm is streamed, and may push what is loose", () => {
    const { world, run, stream } = open("simulation/desk");
    const cube = () =>
      world.data.qpos.slice(world.compiled.objects.find(({ id }) => id === "cube_green").qpos).subarray(0, 2);
    const before = cube();
    run("pick", { object: "cube_red" });
    stream({ joints: { shoulder_pan: 0.1 } }, 1);
    expect(heldObjects(world, world.posed(), world.robot()).map(({ id }) => id)).toEqual(["cube_red"]);
    stream({ joints: { shoulder_lift: 1 } }, 1);
    stream({ joints: { shoulder_pan: 0.9 }, speed: 0.3 }, 2);
    expect(Math.hypot(...cube().map((value, axis) => value - before[axis]))).toBeGreaterThan(0.02);
  });

  it("gives the same bits each time, and does not outlive a reset", () => {
    const { world, run, stream } = open("simulation/desk");
    const digests = [0, 1].map(() => {
      world.reset();
      stream({ joints: { shoulder_lift: 1, gripper: 1 } }, 1);
      return digestOf(world.data);
    });
    expect(digests[0]).toBe(digests[1]);
    world.reset();
    run("sleep", { seconds: 0.2 });
    expect(run("stream", { joints: {} }).joints.shoulder_lift).toBeCloseTo(-1.2, 3);
  });
});
