import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { afterAll, describe, expect, it } from "vitest";
import { degreesBetween, distance } from "../../support/geometry.ts";
import { SHARED, Site } from "../../support/host.ts";

const MODELS = join(SHARED, "models");
const present = existsSync(MODELS);
const cases = present ? JSON.parse(readFileSync(join(MODELS, "poses.json"), "utf8")) : [];

const site = await Site.start({ project: present ? MODELS : undefined });
const agent = await site.agent("modeller");
afterAll(() => site.close());

describe.skipIf(!present)("the public models in ../shared", () => {
  async function expectPoses(world, { frame, poses }, metres, degrees) {
    for (const { joints, position, quat } of poses) {
      await world.act("pose", { joints });
      const pose = (await world.describe([frame])).robots[0].frames[frame];
      expect(distance(pose.position, position)).toBeLessThan(metres);
      expect(degreesBetween(pose.quat, quat)).toBeLessThan(degrees);
    }
  }

  it.each(cases)("$model launches, stands still, draws and matches native MuJoCo to 1 µm", async (entry) => {
    const world = await agent.launch(entry.model);
    const [before] = world.launched.robots;
    expect(world.launched.robots).toHaveLength(1);

    await world.act("step", { n: 2500 });
    const after = await world.describe();
    expect(distance(after.robots[0].tool.position, before.tool.position)).toBeLessThan(1e-4);
    for (const [name, value] of Object.entries(before.joints))
      expect(after.robots[0].joints[name]).toBeCloseTo(value, 3);

    const picture = await world.call("observe");
    const [left, top, right, bottom] = picture.robots[0].box;
    expect(Math.max(right - left, bottom - top)).toBeGreaterThan(120);
    const robot = await sharp(Buffer.from(picture.jpeg, "base64"))
      .extract({ left, top, width: right - left, height: bottom - top })
      .toBuffer();
    expect(Math.max(...(await sharp(robot).stats()).channels.map(({ stdev }) => stdev))).toBeGreaterThan(15);

    await expectPoses(world, entry, 1e-6, 1e-3);
    await world.close();
  });

  it("the built-in so101 matches the maker's model to 1 mm", async () => {
    const world = await agent.launch("simulation/desk");
    await expectPoses(
      world,
      cases.find(({ model }) => model === "so101/scene.xml"),
      1e-3,
      0.1,
    );
  });
});
