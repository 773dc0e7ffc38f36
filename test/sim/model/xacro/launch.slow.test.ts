import { afterAll, afterEach, describe, expect, it } from "vitest";
import { SHARED, Site } from "../../../support/host.ts";
import { armUrdf } from "../../../support/models.ts";
import { HAS_SHARED_MODELS } from "../../../support/worlds.ts";

const site = await Site.start();
const agent = await site.agent("ada");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const ARM = site.write(
  "arm.urdf.xacro",
  armUrdf().replace('<origin xyz="0.2 0 0"/></joint>', '<origin xyz="$(arg reach) 0 0"/></joint>'),
);
const reachesIn = async (embodimentId) =>
  (await agent.call("describe_world", { embodimentId, frames: ["tip"] })).robots.map(
    ({ frames }) => frames.tip.position[0],
  );

describe("xacro arguments", () => {
  it("come from launch, and are kept by a saved world", async () => {
    expect((await agent.refusal("launch", { world: ARM })).message).toContain('Pass "args": {"reach"');
    const { embodimentId, notes } = await agent.call("launch", { world: ARM, args: { reach: 0.3 } });
    expect(await reachesIn(embodimentId)).toEqual([0.5]);
    expect(String(notes)).not.toContain("argument");
    await agent.call("save_world", { embodimentId, name: "kept" });
    expect(await reachesIn((await agent.launch("kept")).embodimentId)).toEqual([0.5]);
    const misspelt = await agent.call("launch", { world: ARM, args: { reach: 0.3, raech: 1 } });
    expect(misspelt.notes).toContainEqual(expect.stringContaining("no argument raech"));
  });

  it("come from a device and from add_robot, and launch's replace a device's", async () => {
    site.write("worlds/cell.json", JSON.stringify({ devices: [{ id: "a", device: ARM, args: { reach: "0.25" } }] }));
    const world = await agent.launch("cell");
    await world.act("add_robot", { id: "b", device: ARM, at: [0, 1, 0], args: { reach: 0.4 } });
    expect(await reachesIn(world.embodimentId)).toEqual([0.45, 0.6]);
    expect(await reachesIn((await agent.call("launch", { world: "cell", args: { reach: 0.3 } })).embodimentId)).toEqual(
      [0.5],
    );
  });

  it("are refused by a world that has no use for them", async () => {
    expect((await agent.refusal("launch", { world: "simulation/desk", args: { a: 1 } })).message).toContain(
      "no xacro file",
    );
  });
});

it.skipIf(!HAS_SHARED_MODELS)("the UR5e's xacro has the lengths of its data sheet (needs ../shared)", async () => {
  const model = `${SHARED}/models/ur_description/urdf/ur.urdf.xacro`;
  const { robots } = await site.json("check", model, "ur_type:=ur5e", "--tool", "tool0");
  const [{ arm, tool }] = robots;
  expect(arm.map(({ range }) => range[1])).toEqual(
    [2, 2, 1, 2, 2, 2].map((halves) => expect.closeTo(halves * Math.PI, 3)),
  );
  expect(arm.map(({ start }) => start)).toEqual([0, 0, 0, 0, 0, 0]);
  // a2 + a3, d4 + d6 and d1 - d5, in Denavit and Hartenberg's terms.
  expect(tool.position).toEqual(
    [0.425 + 0.3922, 0.1333 + 0.0996, 0.1625 - 0.0997].map((one) => expect.closeTo(one, 4)),
  );
});
