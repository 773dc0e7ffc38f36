import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import sharp from "sharp";
import { afterAll, afterEach, describe, expect, it } from "vitest";
import { byId, degreesBetween, distance, project, rotated } from "../support/geometry.ts";
import { Site, until } from "../support/host.ts";

const site = await Site.start();
const [agent, bob] = [await site.agent("ada"), await site.agent("bob")];
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const DOWN = [0, 0, -1];
const TABLE = { id: "table", size: [2, 2, 0.1], position: [0, 0, -0.05], fixed: true };
const BALL = { id: "ball", shape: "sphere", size: [0.1, 0.1, 0.1], position: [0, 0, 2] };
const objectIn = async (world, id) => byId((await world.describe()).objects, id);
const above = ([x, y, z], height) => [x, y, z + height];

/** Grips a parcel, with the fingers across its Y, and lifts it. */
async function lift(world, id) {
  const { position, quat } = await objectIn(world, id);
  const [w, , , z] = quat;
  for (const height of [0.15, 0.05, 0]) await world.call("ik", { target: above(position, height), quat: [0, w, z, 0] });
  const { holding } = await world.act("grip", { close: true });
  await world.call("ik", { target: above(position, 0.2), quat: [0, w, z, 0] });
  return holding;
}

describe("the warehouse", () => {
  it("has six parcels that differ, two bins, and stands still", async () => {
    const world = await agent.launch("simulation/warehouse");
    const parcels = world.launched.objects.filter(({ kind }) => kind === "parcel");
    for (const field of ["color", "size"])
      expect(new Set(parcels.map((parcel) => String(parcel[field]))).size).toBeGreaterThanOrEqual(6);
    expect(world.launched.objects.filter(({ kind }) => kind === "bin")).toHaveLength(2);
    expect(JSON.stringify(world.launched).length).toBeLessThan(4000);
    await world.act("step", { n: 5000 });
    const { objects, contacts } = await world.describe();
    for (const { id, position } of parcels) {
      expect(distance(byId(objects, id).position, position)).toBeLessThan(1e-4);
      expect(contacts).toContainEqual(["bench", id]);
    }
  });

  it("takes an agent from a pixel to a point to the tool above it", async () => {
    const world = await agent.launch("simulation/warehouse", 3);
    const { objects } = await world.call("observe", { camera: "top" });
    const [left, top, right, bottom] = byId(objects, "parcel_blue").box;
    const found = await world.call("locate", { camera: "top", pixel: [(left + right) / 2, (top + bottom) / 2] });
    const { position, size } = await objectIn(world, "parcel_blue");
    expect(found).toMatchObject({ objectId: "parcel_blue", normal: [0, 0, 1] });
    expect(distance(found.position, above(position, size[2] / 2))).toBeLessThan(0.015);
    await world.call("ik", { target: above(found.position, 0.1), along: DOWN });
    expect((await world.call("observe", { camera: "wrist" })).objects.map(({ id }) => id)).toContain("parcel_blue");
  });

  it("gives depth, segments and labels that agree with locate and the camera's pose", async () => {
    const world = await agent.launch("simulation/warehouse");
    const view = await world.call("observe", { depth: true, segmentation: true, labels: true });
    expect(view.jpeg).not.toBe((await world.call("observe")).jpeg);
    const depths = await sharp(Buffer.from(view.depthPng, "base64"))
      .toColourspace("grey16")
      .raw({ depth: "ushort" })
      .toBuffer();
    const segments = await sharp(Buffer.from(view.segmentationPng, "base64")).raw().toBuffer();
    for (const { id, position, size } of world.launched.objects.filter(({ kind }) => kind === "parcel")) {
      const [u, v] = project(view, above(position, size[2] / 2)).map(Math.round);
      const found = await world.call("locate", { pixel: [u, v] });
      expect(found.objectId).toBe(id);
      expect(distance(project(view, found.position), [u, v])).toBeLessThan(0.02);
      expect(Math.abs(depths.readUInt16LE(2 * (640 * v + u)) / 1000 - found.depth)).toBeLessThan(0.002);
      expect(`#${segments.toString("hex", 3 * (640 * v + u), 3 * (640 * v + u + 1))}`).toBe(
        byId(view.objects, id).segment,
      );
    }
  });

  it("holds a parcel by friction, through a stop, and lets it go", async () => {
    const world = await agent.launch("simulation/warehouse", 1);
    expect(await lift(world, "parcel_red")).toBe("parcel_red");
    await world.act("stop");
    await world.act("step", { n: 500 });
    expect(await objectIn(world, "parcel_red")).toMatchObject({
      heldBy: "arm",
      position: { 2: expect.closeTo(0.22, 1) },
    });
    expect((await world.refusal("ik", { target: [0.4, 0.1, 0.012], along: DOWN })).between).toEqual(
      expect.arrayContaining(["bench"]),
    );
    expect((await world.act("grip", { close: false })).holding).toBeNull();
    await world.act("step", { n: 500 });
    expect((await objectIn(world, "parcel_red")).position[2]).toBeLessThan(0.06);
  });

  it.each([
    ["gripper", ({ devices }) => devices[0]],
    ["parcel", ({ objects }) => byId(objects, "parcel_red")],
  ])("cannot lift it if the %s has no friction", async (_, partOf) => {
    const { definition } = await agent.call("get_world", { name: "simulation/warehouse" });
    partOf(definition).friction = 0.001;
    const world = await agent.launchDefinition(definition);
    await expect(lift(world, "parcel_red")).rejects.toThrow("parcel_red was dropped");
    expect((await objectIn(world, "parcel_red")).position[2]).toBeLessThan(0.06);
  });
});

describe("ik", () => {
  it("meets a pose, an axis and another frame, and with move: false only solves", async () => {
    const world = await agent.launch("simulation/warehouse");
    const target = [0.4, 0.2, 0.3];
    const solved = await world.call("ik", { target, move: false });
    expect((await world.describe()).digest).toBe(world.launched.digest);
    await world.act("pose", { joints: solved.joints });
    const tool = async () => (await world.describe()).robots[0].tool;
    expect(distance((await tool()).position, target)).toBeLessThan(1e-5);

    await world.call("ik", { target, quat: [1, 0, 1, 0] });
    expect(degreesBetween((await tool()).quat, [1, 0, 1, 0])).toBeLessThan(0.5);
    await world.call("ik", { target, axis: [0, 1, 0], along: [2, 0, 0] });
    expect(distance(rotated((await tool()).quat, [0, 1, 0]), [1, 0, 0])).toBeLessThan(0.009);
    await world.call("ik", { target, frame: "wrist_2" });
    expect(distance((await world.describe(["wrist_2"])).robots[0].frames.wrist_2.position, target)).toBeLessThan(0.001);
  });

  it("refuses a target inside something, and says what", async () => {
    const world = await agent.launch("simulation/warehouse");
    expect(await world.refusal("ik", { target: [0.4, 0, -0.03], along: DOWN })).toMatchObject({
      code: "would_collide",
      message: expect.stringContaining("bench"),
    });
    expect((await world.describe()).digest).toBe(world.launched.digest);
  });

  it("reports a move that falls short as an error", async () => {
    const world = await agent.launch("simulation/desk");
    await world.act("grab", {
      body: "so101/hand",
      local: [0, 0, 0],
      target: [0.1, 0, 0.3],
      stiffness: 500,
      max_force: 200,
    });
    const refusal = await world.refusal("ik", { target: [0.25, 0.1, 0.1] });
    expect(refusal.code).toBe("device_fault");
    expect(distance(refusal.position, (await world.describe()).robots[0].tool.position)).toBeLessThan(1e-6);
  });
});

describe("the clock", () => {
  it("is paused between commands and runs when told, and objects fall at g", async () => {
    const world = await agent.launchDefinition({ objects: [BALL], physics: { timestep: 0.001 } });
    await sleep(100);
    expect((await world.act("step")).simTime).toBe(0.001);
    await world.act("step", { n: 499 });
    expect((await objectIn(world, "ball")).position[2]).toBeCloseTo(2 - 0.5 * 9.81 * 0.25, 2);

    await world.act("reset");
    await world.act("params", { values: { gravity: [1, 0, 0] } });
    await world.act("step", { n: 1000 });
    expect(distance((await objectIn(world, "ball")).position, [0.5, 0, 2])).toBeLessThan(0.001);

    const started = Date.now();
    await world.act("speed", { x: 2 });
    await world.act("run");
    await until(async () => (await world.describe()).simTime > 1.5, "the clock to run");
    const { simTime } = await world.act("pause");
    expect(simTime - 1).toBeLessThanOrEqual((2 * (Date.now() - started)) / 1000);
    await sleep(100);
    expect((await world.describe()).simTime).toBe(simTime);
  });

  it("a stop ends the running move and those behind it", async () => {
    const world = await agent.launch("simulation/warehouse");
    await world.act("speed", { x: 0.05 });
    await world.act("run");
    const moves = [
      [0, 0.5, 0.3],
      [0, -0.5, 0.3],
    ].map((target) => world.refusal("ik", { target }));
    const start = world.launched.robots[0].tool.position;
    const travelled = async () => distance((await world.describe()).robots[0].tool.position, start);
    await until(async () => (await travelled()) > 0.002, "the arm to move");
    await world.act("stop");
    for (const { message } of await Promise.all(moves)) expect(message).toContain("stop");
    await world.act("pause");
    await world.act("step", { n: 1000 });
    expect(await travelled()).toBeLessThan(0.1);
  });
});

describe("the other actions", () => {
  it("actuator and trajectory drive a servo", async () => {
    const world = await agent.launch("simulation/desk");
    await world.act("actuator", { name: "shoulder_pan", value: 0.4 });
    await world.act("step", { n: 500 });
    expect((await world.describe()).robots[0].joints.shoulder_pan).toBeCloseTo(0.4, 3);
    const { joints, simTime } = await world.act("trajectory", {
      waypoints: [{ at: 2, targets: { shoulder_pan: -0.4 } }],
    });
    expect(simTime).toBe(3);
    expect(joints.shoulder_pan).toBeCloseTo(-0.4, 1);
  });

  it("grab, drag and release pull a body by a spring", async () => {
    const world = await agent.launchDefinition({
      objects: [TABLE, { id: "box", size: [0.1, 0.1, 0.1], position: [0, 0, 0.05] }],
    });
    const settled = async () => {
      await world.act("step", { n: 1500 });
      return (await objectIn(world, "box")).position;
    };
    await world.act("grab", { body: "box", local: [0, 0, 0], target: [0, 0, 0.5] });
    // It hangs g / 1000 below the target.
    expect(distance(await settled(), [0, 0, 0.49019])).toBeLessThan(1e-3);
    await world.act("drag", { target: [0.3, 0, 0.5] });
    expect((await settled())[0]).toBeCloseTo(0.3, 3);
    await world.act("release");
    expect((await settled())[2]).toBeCloseTo(0.05, 3);
    expect((await world.refusal("act", { action: "drag", payload: { target: [0, 0, 0] } })).code).toBe("wrong_state");
  });

  it("add_robot and remove_robot leave the rest as it is", async () => {
    const world = await agent.launch("simulation/warehouse", 5);
    await world.call("ik", { target: [0.3, 0, 0.4] });
    const before = await world.describe();
    expect(
      (await world.refusal("act", { action: "add_robot", payload: { id: "two", device: "so101", at: [0, 0, 0] } }))
        .code,
    ).toBe("would_collide");
    await world.act("add_robot", {
      id: "two",
      device: "so101",
      at: [0.8, 0.4, 0],
      yaw: Math.PI,
      joints: { shoulder_pan: 0.3 },
    });
    const after = await world.describe();
    expect(after).toMatchObject({
      objects: before.objects,
      robots: [before.robots[0], { id: "two", joints: { shoulder_pan: 0.3 } }],
    });
    await world.act("remove_robot", { robotId: "two" });
    expect((await world.describe()).digest).toBe(before.digest);
  });

  it("load replaces the world under its id, or leaves it if the new one is bad", async () => {
    const world = await agent.launch("simulation/desk");
    const load = (scene) => ({ action: "load", payload: { world: { name: "mine", kind: "simulation", scene } } });
    expect((await world.refusal("act", load({ objects: [BALL, BALL] }))).message).toContain("taken");
    expect((await world.describe()).digest).toBe(world.launched.digest);
    expect((await world.call("act", load({ objects: [BALL] }))).objects.map(({ id }) => id)).toEqual(["ball"]);
    expect((await world.act("load", { world: { name: "simulation/warehouse" } })).robots[0].device).toBe("arm6");
  });
});

describe("results repeat", () => {
  it("bit for bit for one seed, whatever is read meanwhile and whichever worker runs it", async () => {
    const worlds = await Promise.all([7, 7, 8].map((seed) => agent.launch("simulation/warehouse", seed)));
    let busy = true;
    const pestering = (async () => {
      while (busy)
        await Promise.all([
          worlds[1].call("observe", { width: 64, height: 48 }),
          worlds[1].call("ik", { target: [0.2, 0.3, 0.4], move: false }),
        ]);
    })();
    const digests = await Promise.all(
      worlds.map(async (world) => {
        await lift(world, "parcel_green");
        await world.act("grip", { close: false });
        await world.act("step", { n: 300 });
        return (await world.describe()).digest;
      }),
    );
    busy = false;
    await pestering;
    expect(digests[1]).toBe(digests[0]);
    expect(digests[2]).not.toBe(digests[0]);
    expect((await worlds[0].act("reset")).simTime).toBe(0);
    expect((await worlds[0].describe()).digest).toBe(worlds[0].launched.digest);
  });

  it("from a saved world, in mid-fall and with other objects asleep", async () => {
    const world = await agent.launch("simulation/warehouse", 2);
    await lift(world, "parcel_red");
    await world.act("ctrl", { targets: { gripper: 0.05 } });
    await world.act("step", { n: 60 });
    expect(await world.call("save_world", { name: "falling" })).toEqual({
      name: "falling",
      path: "worlds/falling.json",
    });
    const copy = await agent.launch("falling");
    expect(copy.launched).toMatchObject({
      digest: (await world.describe()).digest,
      objects: (await world.describe()).objects,
    });
    for (const each of [world, copy]) {
      await each.act("step", { n: 700 });
      await lift(each, "parcel_blue");
    }
    expect((await copy.describe()).digest).toBe((await world.describe()).digest);
  });
});

describe("world files", () => {
  const definition = { description: "A ball.", objects: [TABLE, BALL] };

  it("are hidden from a caller with no credential", async () => {
    site.write("worlds/private.json", JSON.stringify(definition));
    const stranger = site.anonymous();
    expect((await stranger.call("list_worlds")).worlds.map(({ name }) => name)).toEqual([
      "simulation/desk",
      "simulation/warehouse",
    ]);
    expect(await stranger.refusal("get_world", { name: "private" })).toMatchObject({ code: "unauthenticated" });
    expect(await stranger.call("get_world", { name: "simulation/desk" })).toMatchObject({ builtIn: true });
  });

  it("are readable JSON, which anyone may launch and only the principal that saved them may replace", async () => {
    await agent.call("save_world", { name: "drop", definition });
    const text = readFileSync(join(site.project, "worlds/drop.json"), "utf8");
    expect(text).toContain('"size": [2, 2, 0.1]');
    expect((await bob.call("list_worlds")).worlds).toContainEqual({
      name: "drop",
      builtIn: false,
      description: "A ball.",
    });
    await (await bob.launch("worlds/drop.json")).close();

    site.write("worlds/owners.json", "{}");
    for (const name of ["drop", "DROP", "worlds/drop.json", "owners", "simulation/desk"]) {
      expect((await bob.refusal("save_world", { name, definition: {} })).code, name).toBe("forbidden");
      expect((await bob.refusal("delete_world", { name })).code, name).toBe("forbidden");
    }
    for (const name of ["../escape", "a/b", "", "arm.urdf"])
      expect((await bob.refusal("save_world", { name, definition: {} })).code).toBe("invalid_argument");
    expect(
      (await agent.refusal("save_world", { name: "drop", definition: { devices: [{ id: "a", device: "ur5" }] } }))
        .message,
    ).toContain("arm6");
    expect(readFileSync(join(site.project, "worlds/drop.json"), "utf8")).toBe(text);
    site.write("worlds/drop.json", text.replace("A ball.", "The owner's ball."));
    expect((await agent.refusal("save_world", { name: "drop", definition })).message).toContain("edited since");
  });

  it("load as an editor saves them, and a broken one is named without hiding the rest", async () => {
    site.write(
      "worlds/Typed.JSON",
      `\uFEFF${JSON.stringify({ objects: [{ ...BALL, color: "Gray" }] }, null, "\t")}\n\n`.replaceAll("\n", "\r\n"),
    );
    expect((await agent.launch("Typed")).launched.objects[0].color).toBe("grey");
    site.write("worlds/comma.json", '{\n"objects": [],\n}');
    site.write("worlds/typo.json", JSON.stringify({ objects: [{ ...BALL, colour: "red" }] }));
    const { worlds } = await agent.call("list_worlds");
    expect(worlds.find(({ name }) => name === "comma").problem).toMatch(/worlds\/comma.json is not valid JSON.*line 3/);
    expect((await agent.refusal("launch", { world: "typo" })).message).toContain('objects.0: unknown "colour"');
  });

  it("draw masses and frictions with the seed, and keep them when saved", async () => {
    const box = { id: "box", size: [0.1, 0.1, 0.02], position: [-0.8, 0, 0.01], friction: 0.3, mass: 1 };
    const slope = {
      objects: [TABLE, box],
      physics: { gravity: [6, 0, -10] },
      randomize: { objects: { box: { friction: 0.2, mass: 0.5 } } },
    };
    for (const seed of [1, 2]) {
      const world = await agent.launchDefinition(slope, seed);
      await world.call("save_world", { name: "slope" });
      const { friction } = (await agent.call("get_world", { name: "slope" })).definition.state.materials.box;
      const copy = await agent.launch("slope");
      await copy.act("step", { n: 250 });
      expect(friction).not.toBe(0.3);
      expect((await objectIn(copy, "box")).position[0]).toBeCloseTo(-0.8 + 0.5 * (6 - 10 * friction) * 0.25, 1.7);
    }
  });
});
