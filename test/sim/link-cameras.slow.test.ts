import { afterAll, afterEach, describe, expect, it, onTestFinished } from "vitest";
import { nameOf } from "../../src/sim/model/tree.ts";
import { viewerSceneOf } from "../../src/sim/worker/viewer-feed.ts";
import { readMcap, replayed } from "../recording/mcap.ts";
import { byId, distance, project, rotated } from "../support/geometry.ts";
import { Site } from "../support/host.ts";
import { armUrdf } from "../support/models.ts";
import { openWorld } from "../support/worlds.ts";

const site = await Site.start();
const agent = await site.agent("ada");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const EYE = { id: "eye", on: "arm/lower", position: [0.1, 0, -0.03], lookAt: [0.1, 0, -1], fov: 1.2 };
const CELL = {
  devices: [{ id: "arm", device: site.write("arm.urdf", armUrdf()), at: [0, 0, 0] }],
  objects: [
    { id: "table", size: [2, 2, 0.1], position: [0, 0, -0.05], fixed: true },
    { id: "block", size: [0.04, 0.04, 0.04], position: [0, 0.3, 0.02] },
  ],
  cameras: [EYE],
};
const idsIn = ({ objects }) => objects.map(({ id }) => id);

describe("a camera on a link", () => {
  it("is the default, and moves with its link in observe, locate and programs", async () => {
    const world = await agent.launchDefinition(CELL);
    expect(world.launched.cameras).toEqual(["eye", "overview", "top"]);
    expect(idsIn(await world.call("observe"))).toEqual(["table"]);
    await world.act("pose", { joints: { pan: 1.5 } });
    const picture = await world.call("observe");
    const { position, quat } = (await world.describe(["lower"])).robots[0].frames.lower;
    const expected = rotated(quat, EYE.position).map((part, axis) => part + position[axis]);
    expect(distance(picture.pose.position, expected)).toBeLessThan(1e-5);
    const found = await world.call("locate", { pixel: project(picture, [0, 0.3, 0.04]) });
    expect([found.objectId, distance(found.position, [0, 0.3, 0.04]) < 0.001]).toEqual(["block", true]);
    const code = 'return world.observe({ camera: "eye", width: 64, height: 48 }).pose.position';
    expect((await world.call("evaluate_code", { code })).value).toEqual(picture.pose.position);
  });

  it("rides on its link in the workbench's scene", async () => {
    const world = openWorld(CELL, undefined, site.project);
    onTestFinished(() => world.dispose());
    const [{ id, body, position }] = (await viewerSceneOf(world)).cameras;
    expect([id, nameOf(world.model, "body", body), position]).toEqual(["eye", "arm/lower", EYE.position]);
  });

  it("is recorded", async () => {
    const world = await agent.launchDefinition(CELL);
    await world.call("start_recording", { camera: "eye" });
    await world.act("step", { n: 100 });
    const { file } = await agent.call("stop_recording");
    expect((await readMcap(file)).topics["/camera/rendered"][0].frame_id).toBe("eye");
    expect(await replayed(site, file)).toMatchObject({ status: 0, steps: 100 });
  });

  it("moves when only its place in the world file does, and goes with its robot", async () => {
    const heightOf = async (world) => (await world.call("observe", { width: 32, height: 32 })).pose.position[2];
    expect(await heightOf(await agent.launchDefinition(CELL))).toBeCloseTo(0.22, 5);
    const world = await agent.launchDefinition({ ...CELL, cameras: [{ ...EYE, position: [0.1, 0, -0.05] }] });
    expect(await heightOf(world)).toBeCloseTo(0.2, 5);
    await world.act("remove_robot", { robotId: "arm" });
    expect((await world.describe()).cameras).toEqual(["overview", "top"]);
  });

  it("is refused on a link that does not exist, with those that do", async () => {
    site.write("worlds/bad.json", JSON.stringify({ ...CELL, cameras: [{ ...EYE, on: "arm/hand" }] }));
    expect((await agent.refusal("launch", { world: "bad" })).message).toMatch(/eye.*"arm\/hand".*arm\/lower/);
  });
});

it("the SO-101's wrist camera sees the desk, the jaws, and a cube between them", async () => {
  const world = await agent.launch("simulation/desk");
  expect(world.launched.cameras).toEqual(["overview", "top", "wrist"]);
  await world.act("pick", { object: "cube_red" });
  const picture = await world.call("observe", { camera: "wrist" });
  expect(idsIn(picture)).toEqual(expect.arrayContaining(["desk", "cube_red"]));
  const [cube, jaws] = [byId(picture.objects, "cube_red").box, byId(picture.robots, "so101").box];
  expect([jaws[0] < cube[0], cube[2] < jaws[2]]).toEqual([true, true]);
});
