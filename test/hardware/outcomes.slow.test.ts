import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { locateWith } from "../../src/hardware/cameras/table-homography.ts";
import { jsonOf, overRelay } from "../support/clients.ts";
import { Site, until } from "../support/host.ts";
import { channelOf, grant, Rig } from "../support/rig.ts";
import { add, newSite, plugIn } from "../support/unit-setup.ts";
import { startRig } from "./devices.ts";
import { Tap } from "./traffic-tap.ts";

const site = await Site.start();
const agent = await site.agent("driver");
afterAll(() => site.close());

const FULL_SPEED = { maxSpeed: 1 };
const CUBE = { id: "cube", position: [0.22, 0, 0.0125], size: [0.025, 0.025, 0.025] };

async function rigOf(device) {
  const rig = await startRig(site, device);
  onTestFinished(() => rig.close());
  return rig;
}

/** The emulated jaw meets something where the twin's meets the cube. */
async function holdingCube() {
  const rig = await rigOf("so101");
  const channel = await rig.armed(agent, FULL_SPEED);
  await channel.call("set_object", CUBE);
  await rig.tell("block gripper 0.12");
  await channel.send({ pick: "cube" });
  return { rig, channel };
}

describe("a command on a real arm", () => {
  it("fails to place an object if the jaws cannot open", async () => {
    const { rig, channel } = await holdingCube();
    await rig.tell("stall gripper");
    expect((await channel.refused({ place: [0.2, 0.08, 0] })).message).toContain("may still hold");
    expect((await rig.joint("gripper")).position).toBeCloseTo(0.12, 1);
  });

  it("takes no force, with a twin or without, and leaves the jaws as they are", async () => {
    const code = "await robot.grip(true, { force: 2 })";
    for (const device of ["so101", "koch"]) {
      const rig = await rigOf(device);
      const channel = await rig.armed(agent, FULL_SPEED);
      const { position } = await rig.joint("gripper");
      // A program with no twin is not rehearsed, so it fails only as it runs.
      const outcome = await channel.call("run_program", { code }).then(
        async () => JSON.stringify((await channel.read({ wait: true })).run),
        (error) => error.message,
      );
      expect(outcome).toContain("takes no force");
      expect((await rig.joint("gripper")).position).toBeCloseTo(position, 2);
    }
  });

  it("says once that its load was dropped on the way", async () => {
    const { rig, channel } = await holdingCube();
    await channel.send({ joints: { shoulder_pan: 0.05 } }, { wait: false });
    await channel.read({ wait: true });
    const moving = channel.refused({ joints: { shoulder_pan: 0.6 }, speed: 0.1 });
    await until(async () => (await rig.joint("shoulder_pan")).position > 0.08, "the arm to move");
    await rig.tell("block gripper off");
    expect((await moving).message).toContain("cube was dropped");
    await channel.send({ joints: { shoulder_pan: 0.3 } });
  });

  it("fails if the tool stops short of its target", async () => {
    const rig = await rigOf("so101");
    const channel = await rig.armed(agent, FULL_SPEED);
    await channel.send({ target: [0.36, 0, 0.1] });
    await rig.tell("stall shoulder_pan");
    expect((await channel.refused({ target: [0.36, 0.008, 0.1] })).message).toMatch(/8 mm from its target/);
    expect((await rig.joint("shoulder_pan")).position).toBeCloseTo(0, 2);
  });
});

describe("an object added to a twin", () => {
  it("stays with the unit after its relay exits and the host restarts, until it is removed", async () => {
    const rig = await rigOf("so101");
    await grant(site, agent, rig.name, FULL_SPEED);
    const client = await overRelay("1.x", site, agent.credential);
    const { channel: first } = await jsonOf(client, "open_channel", { unit: rig.name });
    const post = { id: "post", position: [0.16, -0.16, 0.15], size: [0.1, 0.1, 0.3], fixed: true };
    await jsonOf(client, "set_object", { channel: first, ...post });
    await client.close();
    await channelOf(agent, first).inState("closed");
    await site.stopHost();
    await site.startHost();

    const channel = await rig.armed(agent, FULL_SPEED);
    const intoPost = { joints: { shoulder_pan: 0.9 } };
    await rig.tap.orders();
    expect(await channel.refused(intoPost)).toMatchObject({ code: "would_collide" });
    expect(await rig.tap.orders()).toEqual([]);
    expect(channel.opened.objects).toEqual([post]);

    expect(await channel.refusal("set_object", { id: "table", remove: true })).toMatchObject({ code: "forbidden" });
    expect((await channel.refusal("set_object", { id: "mug" })).message).toContain("position");
    await channel.call("set_object", { id: "post", remove: true });
    await channel.call("close_channel");
    await (await rig.armed(agent, FULL_SPEED)).send(intoPost);
    expect((await rig.joint("shoulder_pan")).position).toBeCloseTo(0.9, 2);
  });

  it("gives way to the owner's world when that changes", async () => {
    const [own, rig] = [newSite(), await plugIn("so101")];
    const addWith = (can) => {
      const table = { id: "table", size: [2, 2, 0.05], position: [0, 0, -0.025], fixed: true };
      own.write("worlds/cell.json", JSON.stringify({ objects: [table, { id: "can", ...can }] }));
      return add(own, rig, "so101", "--world", "cell", "--project", own.project);
    };
    const open = async () => {
      await grant(own, driver, "bench", FULL_SPEED);
      const { channel, objects } = await driver.call("open_channel", { unit: "bench" });
      return { ...channelOf(driver, channel), objects };
    };
    await addWith({ size: [0.03, 0.03, 0.03], position: [0.3, 0.2, 0.015] });
    await own.startHost();
    const driver = await own.agent("driver");
    const first = await open();
    await first.call("set_object", { id: "can", size: [0.03, 0.03, 0.03], position: [0.3, 0.25, 0.015] });
    await first.call("set_object", { ...CUBE, position: [0.2, 0.2, 0.0125] });
    await first.call("close_channel");

    await addWith({ size: [0.08, 0.08, 0.2], position: [0.3, -0.2, 0.1] });
    const second = await open();
    expect(second.objects.map(({ id }) => id)).toEqual(["cube"]);
    const code = "const { size } = world.object('can'); if (size[2] !== 0.2) throw new Error('It is ' + size)";
    await second.call("run_program", { code, dryRun: true });
  });

  it("includes what the arm holds, and where it has put it", async () => {
    const { rig, channel } = await holdingCube();
    await channel.call("close_channel");
    const second = await rig.armed(agent, FULL_SPEED);
    await second.send({ place: [0.2, 0.08, 0] });
    await second.call("close_channel");
    const [{ position }] = (await rig.open(agent, FULL_SPEED)).opened.objects;
    expect(position).toEqual([0.2, 0.08, 0.0125].map((value) => expect.closeTo(value, 2)));
  });
});

describe("a real camera", () => {
  it("refuses any other camera's name, and locates nothing without a height", async () => {
    const rig = await Rig.start(site, "so100", "--world", "simulation/desk");
    onTestFinished(() => rig.close());
    const [unit, channel, tap] = [rig.name, await rig.armed(agent, FULL_SPEED), new Tap(rig)];
    expect((await agent.refusal("observe", { unit, camera: "side" })).message).toMatch(/"side".*top, overview, twin/);
    expect((await agent.call("observe", { unit, camera: "top" })).camera).toBe("real");
    expect((await agent.refusal("locate", { unit, pixel: [320, 240] })).message).toContain("Give above");
    expect((await agent.call("locate", { unit, pixel: [320, 240], above: 0 })).position[2]).toBeCloseTo(0, 3);

    await tap.orders();
    for (const [look, cause] of [
      ["world.locate([320, 240])", "Give above"],
      ["world.observe({ camera: 'side' })", "overview, twin"],
    ])
      expect((await channel.refusal("run_program", { code: `await robot.home(); await ${look}` })).message).toContain(
        cause,
      );
    expect(await tap.orders()).toEqual([]);
    const code = "await robot.home(); (await world.locate([320, 240], { camera: 'top', above: 0.02 })).position[2]";
    expect(await channel.run({ code })).toMatchObject({ status: "done", value: expect.closeTo(0.02, 3) });
  });

  it("whose field of view was not given refuses a point that depends on it", () => {
    // It looks straight down from 0.5 m, with a focal length of 400 pixels.
    const size = { width: 640, height: 480 };
    const pixelOf = ([x, y, z]) => [319.5 + (400 * x) / (0.5 - z), 239.5 - (400 * y) / (0.5 - z)];
    const marks = [-0.2, 0, 0.2].flatMap((x) => [-0.15, 0.15].map((y) => [x, y, 0]));
    const camera = { ...size, points: marks.map((position) => ({ position, pixel: pixelOf(position) })) };
    const [low, high] = [0.005, 0.1].map((z) => [0.2, 0.1, z]);
    expect(locateWith(camera, pixelOf(low), size, low[2])).toEqual(low.map((value) => expect.closeTo(value, 2)));
    expect(() => locateWith(camera, pixelOf(high), size, high[2])).toThrow("--fov");
    expect(locateWith({ ...camera, fov: 2 * Math.atan(240 / 400) }, pixelOf(high), size, high[2])).toEqual(
      high.map((value) => expect.closeTo(value, 6)),
    );
  });
});
