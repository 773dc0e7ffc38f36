import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, describe, expect, it } from "vitest";
import { distance } from "../../support/geometry.ts";
import { SHARED, Site } from "../../support/host.ts";
import { HAS_SHARED_MODELS } from "../../support/worlds.ts";

const site = await Site.start();
const agent = await site.agent("handler");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const TABLE = { id: "table", size: [2, 2, 0.1], position: [0, 0, -0.05], fixed: true };
const CUBE = { id: "cube", size: [0.04, 0.04, 0.04], position: [0.45, -0.1, 0.02] };
const PEG = { id: "peg", size: [0.02, 0.02, 0.1], position: [0.45, -0.15, 0.05], mass: 0.05 };
const HOLE = {
  id: "hole",
  shape: "bin",
  wall: 0.02,
  size: [0.061, 0.061, 0.06],
  position: [0.45, 0.15, 0.03],
  fixed: true,
};
const DOWN = [0, 0, -1];

async function cell(objects, mjcf) {
  const world = await agent.launchDefinition({
    devices: [{ id: "arm", device: "arm6" }],
    objects: [TABLE, ...objects],
    mjcf,
  });
  return {
    ...world,
    object: async (id) => (await world.describe()).objects.find((one) => one.id === id),
    refused: (action, payload) => world.refusal("act", { action, payload }),
  };
}

/** Checks that the error describes the object as the world has it. */
async function expectObjectReported(world, error, id, heldBy) {
  const object = await world.object(id);
  expect(error).toMatchObject({ code: "device_fault", object: id, heldBy });
  expect(object.heldBy).toBe(heldBy);
  expect(distance(error.objectPosition, object.position)).toBeLessThan(0.001);
  expect(error.message).toContain(`${id} is at [${error.objectPosition.join(", ")}]`);
  expect(error.message).not.toContain("Nothing moved");
}

describe("place", () => {
  /** A peg that is let go in a shallow dish falls out of it, since gravity leans. */
  async function holdingPegOverDish() {
    const world = await cell([
      PEG,
      { ...HOLE, id: "dish", wall: 0.002, size: [0.04, 0.04, 0.006], position: [0.45, 0.15, 0.003] },
    ]);
    await world.call("pick", { object: "peg" });
    await world.act("params", { values: { gravity: [4, 0, -9.81] } });
    return world;
  }

  it("puts a peg in a hole that is 1 mm wider", async () => {
    const world = await cell([PEG, HOLE]);
    await world.call("pick", { object: "peg" });
    await world.call("place", { at: "hole" });
    expect(distance((await world.object("peg")).position, [0.45, 0.15, 0.07])).toBeLessThan(0.001);
  });

  it("fails, and says where the object lies, when it does not stay in", async () => {
    const world = await holdingPegOverDish();
    const error = await world.refusal("place", { at: "dish" });
    await expectObjectReported(world, error, "peg", null);
    expect(error.message).toMatch(/did not end up in dish.*rests against table/);
  });

  it("rejects in a program too", async () => {
    const world = await holdingPegOverDish();
    const code = `await robot.place("dish").catch((error) => error.code)`;
    expect((await world.call("evaluate_code", { code })).value).toBe("device_fault");
  });

  it("fails when the object topples, at a point or on another", async () => {
    const post = { id: "post", size: [0.02, 0.02, 0.12], position: [0.45, -0.1, 0.06] };
    const pad = { id: "pad", size: [0.05, 0.05, 0.02], position: [0.5, 0.3, 0.01], fixed: true };
    for (const at of [[0.4, 0.2, 0], "pad"]) {
      const world = await cell([post, pad]);
      await world.call("pick", { object: "post" });
      await world.act("params", { values: { gravity: [2.5, 0, -9.81] } });
      await expectObjectReported(world, await world.refusal("act", { action: "place", payload: { at } }), "post", null);
    }
  });

  it("succeeds on a moving conveyor, where the object rests on the belt", async () => {
    const belt = '<geom type="box" size=".4 .1 .01" pos=".45 .3 .01" euler="0 0 90" surfacevel=".02 0 0 0 0 0"/>';
    const world = await cell(
      [{ ...CUBE, position: [0.45, -0.3, 0.02] }],
      `<mujoco><worldbody>${belt}</worldbody></mujoco>`,
    );
    await world.call("pick", { object: "cube" });
    const { position } = await world.call("place", { at: [0.45, 0.2, 0.02] });
    expect(position).toEqual([expect.closeTo(0.45, 2), expect.any(Number), expect.closeTo(0.04, 2)]);
    await world.act("step", { n: 500 });
    expect((await world.object("cube")).position[1]).toBeCloseTo(position[1] + 0.02, 2);
  });

  it.skipIf(!HAS_SHARED_MODELS)("opens the public xArm's gripper until the cube is free", async () => {
    cpSync(join(SHARED, "models/xarm7"), join(site.project, "xarm7"), { recursive: true });
    const bin = { id: "bin", shape: "bin", size: [0.25, 0.25, 0.06], position: [0.4, 0.3, 0.03], fixed: true };
    const world = await agent.launchDefinition({
      devices: [{ id: "arm", device: "xarm7/xarm7.xml" }],
      objects: [TABLE, CUBE, bin],
    });
    const code = `await robot.pick("cube", { speed: 0.2 }); await robot.place("bin", { speed: 0.2 });
      ({ ...world.object("cube"), inside: world.inside("cube", "bin") })`;
    expect((await world.call("evaluate_code", { code })).value).toMatchObject({
      heldBy: null,
      atRest: true,
      inside: true,
    });
  });
});

describe("pick", () => {
  it("fails with too little force for the load, and says where it still is", async () => {
    const world = await cell([{ ...CUBE, mass: 3 }]);
    const error = await world.refusal("pick", { object: "cube", force: 4 });
    await expectObjectReported(world, error, "cube", null);
    expect(error.objectPosition[2]).toBeCloseTo(0.02, 3);
  });
});

describe("a motion that loses its load", () => {
  it.each([
    ["ik", { target: [0.45, 0.2, 0.3], along: DOWN }],
    ["move_line", { target: [0.45, 0.2, 0.3] }],
    ["move_joints", { joints: { JOINT: 0.5 } }],
    ["home", {}],
    ["trajectory", { waypoints: [{ at: 1.5, targets: { JOINT: 0.5 } }] }],
  ])("fails, and says where the load fell: %s", async (action, payload) => {
    const world = await cell([CUBE]);
    const [first] = Object.keys(world.launched.robots[0].joints);
    const { position } = await world.call("pick", { object: "cube" });
    await world.act("grab", {
      body: "cube",
      local: [0, 0, 0],
      target: [position[0], position[1], 0.02],
      stiffness: 3000,
      max_force: 500,
      damping: 10,
    });
    const error = await world.refused(action, JSON.parse(JSON.stringify(payload).replace("JOINT", first)));
    await expectObjectReported(world, error, "cube", null);
    expect(error.message).toContain("dropped on the way");
  });
});

describe("a trajectory", () => {
  const slider = (wall) => `<mujoco><worldbody>${wall}<body pos="0 0 .2"><joint name="turn" axis="0 0 1" damping="1"/>
    <geom type="capsule" size=".01" fromto="0 0 0 .3 0 0"/></body></worldbody>
    <actuator><position name="turn" joint="turn" kp="50" forcerange="-2 2"/></actuator></mujoco>`;
  const play = (at) => ({ action: "trajectory", payload: { waypoints: [{ at, targets: { turn: 1.5 } }] } });

  it("fails when something stops the arm, and names it", async () => {
    const world = await agent.launchDefinition({ mjcf: slider('<geom name="post" size=".02" pos=".15 .15 .2"/>') });
    expect(await world.refusal("act", play(1))).toMatchObject({
      code: "device_fault",
      message: expect.stringMatching(/turn 0\.\d+ from the target.*touches post/),
    });
  });

  it("takes its stated time, or longer if the servos cannot keep up", async () => {
    const world = await agent.launchDefinition({ mjcf: slider("") });
    expect((await world.call("act", play(1))).simTime).toBe(1);
    await world.act("reset");
    expect((await world.call("act", play(0.01))).joints.turn).toBeGreaterThan(1.3);
  });
});

describe("the gripper", () => {
  const post = (id, y, width) => ({ id, size: [0.04, width, 0.06], position: [0.45, y, 0.03], fixed: true });
  async function between(posts, opening) {
    const world = await cell(posts);
    await world.act("grip", { close: false, opening });
    await world.call("ik", { target: [0.45, 0, 0.045], quat: [0, 1, 0, 0] });
    return world;
  }

  it("fails to open between two posts, and names them", async () => {
    const world = await between([post("left", 0.045, 0.01), post("right", -0.045, 0.01)], 0);
    expect(await world.refused("grip", { close: false })).toMatchObject({
      code: "device_fault",
      message: expect.stringMatching(/stopped at \d+% open, not 100%.*(left|right)/),
    });
  });

  it("closes on a fixed handle, and says so", async () => {
    const world = await between([post("handle", 0, 0.03)], 1);
    expect(await world.act("grip", { close: true })).toMatchObject({
      holding: null,
      blocked: "blocked at 30% by handle",
    });
  });
});

describe("the spring", () => {
  it("says how far its point is from the target, and is halted by a stop", async () => {
    const world = await cell([CUBE]);
    expect(
      await world.act("grab", { body: "cube", local: [0, 0, 0], target: [0.45, -0.1, 0.52], max_speed: 0.1 }),
    ).toMatchObject({ position: CUBE.position, distance: 0.5 });
    await world.act("step", { n: 500 });
    await world.act("stop");
    await world.act("step", { n: 1000 });
    expect((await world.act("release")).position[2]).toBeLessThan(0.13);
  });

  it("is not mistaken for the gripper", async () => {
    const world = await cell([CUBE]);
    await world.act("release");
    await world.call("pick", { object: "cube" });
    expect(await world.refused("release")).toMatchObject({
      code: "wrong_state",
      message: expect.stringContaining("arm still holds cube"),
    });
  });

  it("cannot be dragged once its robot is gone", async () => {
    const world = await cell([]);
    await world.act("grab", { body: "arm/hand", local: [0, 0, 0], target: [0.4, 0, 0.4] });
    await world.act("remove_robot", {});
    expect(await world.refused("drag", { target: [0, 0, 1] })).toMatchObject({ code: "wrong_state" });
  });
});
