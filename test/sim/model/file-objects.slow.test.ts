import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { runCommand } from "../../../src/sim/skills/run-command.ts";
import { World } from "../../../src/sim/world/world.ts";
import { ROOT, Site } from "../../support/host.ts";
import { asGlb, bowlObj, boxGltf, CABINET_URDF, prismObj, QUADS, quadBoxObj } from "../../support/meshes.ts";
import { boxStl } from "../../support/models.ts";
import { finished } from "../../support/trials.ts";
import { finish, openWorld } from "../../support/worlds.ts";

const site = new Site();
const cache = join(site.folder, "cache");
site.env = { ARMATURE_CACHE: cache };
process.env.ARMATURE_CACHE = cache;
await site.startHost();
const agent = await site.agent("maker");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

const TABLE = { id: "table", size: [3, 3, 0.1], position: [0, 0, -0.05], fixed: true };
const ball = (position) => ({ id: "ball", shape: "sphere", size: [0.02, 0.02, 0.02], position });
const near = (values, digits = 4) => values.map((value) => expect.closeTo(value, digits));
/** A channel along Y, 0.2 m wide and 0.06 m high, with walls and a floor of 10 mm. */
const CHANNEL = [0, 0, 0.2, 0, 0.2, 0.06, 0.19, 0.06, 0.19, 0.01, 0.01, 0.01, 0.01, 0.06, 0, 0.06];
const outline = (flat) => flat.flatMap((x, at) => (at % 2 ? [] : [[x, flat[at + 1]]]));
const channel = {
  id: "channel",
  mesh: site.write("channel.obj", prismObj(outline(CHANNEL), 0.1)),
  position: [0, 0, 0.03],
};
const block = {
  id: "block",
  mesh: site.write("block.stl", boxStl([40, 60, 80])),
  scale: 0.001,
  position: [0.4, 0, 0.04],
};
const cabinet = { id: "cabinet", model: site.write("cabinet.urdf", CABINET_URDF), position: [0, 0, 0.12] };

async function settled(objects, seconds = 1, rest = {}) {
  const world = await agent.launchDefinition({ objects: [TABLE, ...objects], ...rest });
  await world.call("evaluate_code", { code: `await sleep(${seconds})` });
  return Object.fromEntries((await world.describe()).objects.map((object) => [object.id, object]));
}

/** What no tool reports: the compiled mass and shapes of the world's last object. */
function compiled(objects, read) {
  const world = openWorld({ objects }, undefined, site.project);
  try {
    return read(world.model, world.compiled.objects.at(-1).bodies[0]);
  } finally {
    world.dispose();
  }
}
const massOf = (object) =>
  compiled([object], (model, body) => ({
    mass: model.body_subtreemass[body],
    centre: [...model.body_ipos.subarray(3 * body, 3 * body + 3)],
    inertia: [...model.body_inertia.subarray(3 * body, 3 * body + 3)].sort((a, b) => a - b),
    parts: [...model.geom_contype].filter(Boolean).length,
  }));
const refusalOf = async (object) =>
  (await agent.refusal("save_world", { name: "refused", definition: { objects: [object] } })).message;

describe("a mesh object", () => {
  it("is placed by the centre of its box, at its scale, and stands still", async () => {
    const objects = await settled([channel, { ...block, scale: [0.001, 0.002, 0.001], yaw: 0.5 }]);
    expect(objects.channel).toMatchObject({ kind: "mesh", size: near([0.2, 0.1, 0.06]), position: near([0, 0, 0.03]) });
    expect(objects.block).toMatchObject({ size: near([0.04, 0.12, 0.08]), position: near([0.4, 0, 0.04]) });
    expect(objects.block.quat).toEqual(near([Math.cos(0.25), 0, 0, Math.sin(0.25)]));
  });

  it("of flat faces collides exactly, so that a ball lies still on its floor", async () => {
    expect((await settled([channel, ball([0.07, 0.02, 0.05])])).ball.position).toEqual(near([0.07, 0.02, 0.02]));
    expect(massOf(channel).parts).toBe(3);
  });

  it("keeps a shallow recess that a few parts give exactly", () => {
    const shallow = outline(CHANNEL).map(([x, z]) => [x, z === 0.01 ? 0.055 : z]);
    expect(massOf({ id: "jig", mesh: site.write("jig.obj", prismObj(shallow, 0.1)) }).parts).toBe(3);
  });

  it("that is curved holds a ball within 2 mm of its surface", async () => {
    const bowl = { id: "bowl", mesh: site.write("bowl.obj", bowlObj(0.05)), position: [0, 0, 0.022] };
    const { position } = (await settled([bowl, ball([0.025, 0, 0.05])], 2)).ball;
    expect(Math.hypot(position[0], position[1])).toBeLessThan(0.025);
    expect(Math.abs(position[2] - 0.01 - 0.004 * Math.cos(0.5))).toBeLessThan(0.002);
  });

  it("that is an open sheet is hollow too", async () => {
    const tub = { id: "tub", mesh: site.write("tub.obj", quadBoxObj([0.2, 0.2, 0.1], QUADS.toSpliced(1, 1))) };
    const { position } = (await settled([{ ...tub, position: [0, 0, 0.25], fixed: true }, ball([0, 0, 0.27])])).ball;
    expect(position[2]).toBeCloseTo(0.21, 2);
  });

  it("has the mass and inertia of its shape", () => {
    const { mass, inertia, parts } = massOf(block);
    const moments = [40 ** 2 + 60 ** 2, 40 ** 2 + 80 ** 2, 60 ** 2 + 80 ** 2].map((sum) => (0.096 * sum) / 12e6);
    expect([mass, inertia, parts]).toEqual([expect.closeTo(0.096, 6), near(moments, 9), 1]);
    // A floor of 20 cm² whose middle is 5 mm up, and walls of 10 cm² whose middle is 35 mm up.
    expect(massOf({ ...channel, mass: 2 })).toMatchObject({ mass: 2, centre: near([0, 0, 0.015 - 0.03], 6) });
  });

  it("counts the space that two shells share only once", () => {
    const relative = (size) => quadBoxObj(size).replace(/^f .*/gm, (face) => face.replace(/\d/g, (at) => at - 9));
    const mesh = site.write(
      "cross.obj",
      relative([0.2, 0.1, 0.1]) +
        relative([0.1, 0.1, 0.2])
          .replace(/^v 0 /gm, "v 0.01 ")
          .replace(/^(v \S+ \S+) 0$/gm, "$1 0.01"),
    );
    expect(massOf({ id: "cross", mesh }).mass).toBeCloseTo(500 * (0.002 + 0.0009), 1);
  });

  it.each([
    [{ ...block, scale: undefined }, /measures 40 × 60 × 80 m.*millimetres.*`scale`: 0.001/],
    [{ ...block, size: [1, 1, 1] }, /size.*the mesh gives the shape and size/],
    [{ id: "a" }, /size.*give a size, or a mesh or a model/],
    [{ ...cabinet, scale: 2 }, /scale.*only a mesh/],
    [{ id: "a", mesh: "absent.obj" }, /object a: the mesh "absent.obj" is not in the project/],
    [{ id: "a", mesh: "../absent.obj" }, /outside the project/],
  ])("is refused with the cause: %j", async (object, cause) => {
    expect(await refusalOf(object)).toMatch(cause);
  });
});

describe("a model object", () => {
  it("is no robot, and its joints move freely and are reported", async () => {
    const world = await agent.launchDefinition({ objects: [TABLE, cabinet] });
    expect(world.launched.robots).toEqual([]);
    expect(world.launched.objects[1]).toMatchObject({
      position: near([0, 0, 0.12]),
      size: near([0.4, 0.4, 0.24]),
      joints: { slide: 0, hinge: 0 },
    });
    const tipped = await settled([{ ...cabinet, fixed: true }], 2, { physics: { gravity: [-2, 0, -9] } });
    expect(tipped.cabinet).toMatchObject({ fixed: true, joints: { slide: expect.closeTo(0.25, 2) } });
  });

  it("takes the world file's mass, and collides by the real shape of a URDF's mesh", async () => {
    expect([massOf(cabinet).mass, massOf({ ...cabinet, mass: 2 }).mass]).toEqual(near([5, 2]));
    const link = '<link name="a"><collision><geometry><mesh filename="channel.obj"/></geometry></collision></link>';
    const model = site.write("channel.urdf", `<robot name="r">${link}</robot>`);
    const objects = await settled([{ id: "channel", model, position: [0, 0, 0.03] }, ball([0, 0, 0.05])]);
    expect(objects.ball.position[2]).toBeCloseTo(0.02, 3);
  });

  it("gets the inertia of a box in place of an impossible one, with a note", async () => {
    const text = `<mujoco><worldbody><body><inertial pos="0 0 0" mass="0.12" diaginertia="1 1 1"/>
      <geom type="box" size=".05 .05 .05"/></body></worldbody></mujoco>`;
    const cube = { id: "cube", model: site.write("cube.xml", text) };
    expect(compiled([cube], (model) => [...model.body_inertia.slice(-3)])).toEqual(near([2e-4, 2e-4, 2e-4], 8));
    expect((await agent.launchDefinition({ objects: [cube] })).launched.notes).toEqual([
      expect.stringMatching(/inertia too large/),
    ]);
  });

  const scene = (bodies, rest = "") =>
    `<mujoco><asset><material name="paint" rgba="1 0 0 1"/></asset>
    <worldbody><light pos="0 0 2"/><geom type="plane" size="1 1 1"/>${bodies}</worldbody>${rest}</mujoco>`;
  const jar = `<body pos="1 2 3"><freejoint/><geom type="box" size=".05 .05 .05" material="paint"/>
    <body pos="0 0 .06"><joint name="cap"/><geom type="cylinder" size=".03 .01"/></body></body>`;

  it("leaves out an MJCF's floor and actuators, and can be used twice, among many objects", async () => {
    const model = site.write("jar.xml", scene(jar, '<actuator><position joint="cap"/></actuator>'));
    const posts = Array.from({ length: 600 }, (_, at) => ({
      id: `p${at}`,
      size: [1, 1, 1],
      position: [2 * at, 9, 0],
      fixed: true,
    }));
    const jars = [
      { id: "one", model, position: [0, 0, 0.2] },
      { id: "two", model, position: [0.3, 0, 0.2], color: "blue" },
      { id: "three", model, position: [0.6, 0, 0.2] },
    ];
    const { one, two, three, block: other } = await settled([...jars, block, ...posts]);
    expect(one).toMatchObject({ color: "red", position: near([0, 0, 0.06], 3), joints: { cap: expect.any(Number) } });
    expect([two.color, three.position, other.position]).toEqual([
      "blue",
      near([0.6, 0, 0.06], 3),
      near(block.position),
    ]);
  });

  it.each([
    [scene(jar + jar.replace("cap", "lid")), /holds 2 separate things/],
    [scene('<body><joint/><geom size="1"/></body>'), /cannot be loose. Give `fixed`: true/],
    [scene('<geom size="1" contype="0" conaffinity="0"/>'), /has no shape that collides/],
    [scene(""), /has no shapes/],
  ])("is refused with the cause: %#", async (text, cause) => {
    expect(await refusalOf({ id: "a", model: site.write("odd.xml", text) })).toMatch(cause);
  });
});

describe("a world with both", () => {
  const definition = {
    objects: [TABLE, { ...block, position: [0.5, 0, 0.3] }, cabinet],
    randomize: {
      objects: { block: { position: [0.05, 0.05, 0], yaw: 3, mass: 0.01 }, cabinet: { yaw: 1, friction: 0.1 } },
    },
  };
  const digestAfter = async (world) => {
    await world.call("evaluate_code", { code: "await sleep(0.5)" });
    return (await world.describe()).digest;
  };

  it("is saved in mid-fall, and goes on bit for bit", async () => {
    const world = await agent.launchDefinition(definition, 3);
    await world.call("evaluate_code", { code: "await sleep(0.1)" });
    await world.call("save_world", { name: "falling" });
    expect(await digestAfter(await agent.launch("falling"))).toBe(await digestAfter(world));
  });

  it("is recorded, and replays bit for bit", async () => {
    await agent.call("save_world", { name: "recorded", definition });
    const { embodimentId } = await agent.call("launch", { world: "recorded", seed: 1, record: true });
    await agent.call("evaluate_code", { embodimentId, code: "await sleep(0.5)" });
    const { file } = await agent.call("stop_recording");
    expect(await site.json("replay", file)).toMatchObject({ identical: true });
  });

  it("lets a twin's arm into a mesh's hollow, and not through its floor", () => {
    const sources = { project: { root: site.project }, limits: DEFAULT_LIMITS, twin: true };
    const world = new World(
      {
        devices: [{ id: "arm", device: "arm6", at: [-0.6, 0, 0] }],
        objects: [TABLE, { ...channel, position: [0, 0, 0.2], fixed: true }],
      },
      undefined,
      sources,
    );
    onTestFinished(() => world.dispose());
    const reach = (target) => () =>
      finish(world, runCommand(world, { name: "ik", payload: { target, along: [0, 0, -1] } }, DEFAULT_LIMITS));
    expect(reach([0, 0, 0.21])().error).toBeLessThan(0.001);
    expect(reach([0, 0, 0.172])).toThrow(/channel/);
  });

  it("runs in trials", async () => {
    await agent.call("save_world", { name: "both", definition });
    const code = 'await sleep(1); world.object("block").atRest && "slide" in world.object("cabinet").joints';
    expect(await finished(agent, { world: "both", trials: 3, code })).toMatchObject({ successes: 3 });
  });

  it("gives the same bits with a full, a damaged and an empty cache", async () => {
    const inNewHost = async () => {
      await agent.closeAll();
      await site.stopHost();
      await site.startHost();
      return digestAfter(
        await agent.launchDefinition({ objects: [TABLE, { ...channel, quat: [1, 1, 2, 0], position: [0, 0, 0.2] }] }),
      );
    };
    const first = await inNewHost();
    const entries = readdirSync(join(cache, "meshes")).map((name) => join(cache, "meshes", name));
    expect(entries.length).toBeGreaterThan(0);
    for (const path of entries)
      writeFileSync(path, readFileSync(path).fill(7, 200, Math.min(300, readFileSync(path).length)));
    expect(await inNewHost()).toBe(first);
    rmSync(cache, { recursive: true });
    expect(await inNewHost()).toBe(first);
  });
});

it("launches the example in the docs", async () => {
  site.write("scans/mug/textured.obj", quadBoxObj([0.08, 0.08, 0.08]));
  site.write("parts/bracket.stl", boxStl([40, 60, 20]));
  site.write("parts/tray.glb", asGlb(boxGltf([0.2, 0.2, 0.04])));
  site.write("furniture/cabinet.urdf", CABINET_URDF);
  const [, example] = /^```json\n(.*?)^```/ms.exec(readFileSync(join(ROOT, "docs/meshes.md"), "utf8"));
  const { objects, notes } = (await agent.launchDefinition(JSON.parse(example))).launched;
  expect([objects.length, notes]).toEqual([5, [expect.stringMatching(/tray.glb has Y up/)]]);
});
