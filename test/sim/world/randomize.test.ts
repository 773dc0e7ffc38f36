import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { worldDefinition } from "../../../src/sim/definition.ts";
import { runCommand } from "../../../src/sim/skills/run-command.ts";
import { locate, pixelsOf } from "../../../src/sim/world/camera.ts";
import { describeWorld } from "../../../src/sim/world/describe.ts";
import { byId, distance } from "../../support/geometry.ts";
import { temporaryFolder } from "../../support/host.ts";
import { CABINET_URDF, quadBoxObj } from "../../support/meshes.ts";
import { finish, openWorld } from "../../support/worlds.ts";

const root = temporaryFolder();
afterAll(() => rmSync(root, { recursive: true }));
writeFileSync(join(root, "box.obj"), quadBoxObj([0.1, 0.06, 0.04]));
writeFileSync(join(root, "cabinet.urdf"), CABINET_URDF);

function open(definition, seed) {
  const world = openWorld(typeof definition === "string" ? definition : worldDefinition.parse(definition), seed, root);
  onTestFinished(() => world.dispose());
  return world;
}

const desk = (randomize) => ({ ...open("simulation/desk").definition, randomize });
const objectOf = (world, id) => byId(describeWorld(world, "").objects, id);
const massOf = ({ model, compiled }, id) => model.body_subtreemass[byId(compiled.objects, id).bodies[0]];
const picture = (world, camera) => pixelsOf(world, { camera, width: 160, height: 120, segmentation: true });
const near = (values, digits) => values.map((value) => expect.closeTo(value, digits));

/** The mean red, green and blue of one object, or of the whole picture. */
function meanColor({ rgb, segmentation, ids }, id) {
  const pixels = [...segmentation.keys()].filter((pixel) => !id || ids[segmentation[pixel]] === id);
  return [0, 1, 2].map((channel) => pixels.reduce((sum, pixel) => sum + rgb[3 * pixel + channel], 0) / pixels.length);
}

describe("a scaled object", () => {
  const TABLE = { id: "table", size: [3, 3, 0.1], position: [0, 0, -0.05], fixed: true };
  const pair = (object, height) => ["a", "b"].map((id, at) => ({ id, ...object, position: [at - 0.5, 0, height / 2] }));
  const inline = (at) => `<body name="${"ab"[at]}" pos="${at - 0.5} 0 0" childclass="thing"><freejoint/><geom/>
    <geom type="box" size="0.02 0.02 0.02" pos="0.04 0 0.06"/></body>`;

  it.for([
    ["a box with a mass", { objects: pair({ size: [0.1, 0.06, 0.04], mass: 0.2 }, 0.04) }],
    [
      "a cylinder on its side",
      { objects: pair({ shape: "cylinder", size: [0.05, 0.05, 0.2], quat: [1, 1, 0, 0] }, 0.05) },
    ],
    ["a fixed bin", { objects: pair({ shape: "bin", size: [0.3, 0.2, 0.1], fixed: true }, 0.1) }],
    ["a mesh", { objects: pair({ mesh: "box.obj" }, 0.04) }],
    ["a model with joints", { objects: pair({ model: "cabinet.urdf" }, 0.24) }],
    [
      "a body of the world's MJCF, with defaults",
      {
        mjcf: `<mujoco><default><default class="thing"><geom type="box" size="0.06 0.05 0.02" pos="0 0 0.02" mass="0.3"/></default></default>
          <worldbody>${inline(0)}${inline(1)}</worldbody></mujoco>`,
      },
    ],
  ])(
    "that is %s has the size, mass and surface to match, rests where it stood, and leaves its twin alone",
    async ([, parts]) => {
      const cameras = [{ id: "above", position: [-0.5, 0, 2], lookAt: [-0.5, 0, 0] }];
      const definition = {
        ...parts,
        objects: [TABLE, ...(parts.objects ?? [])],
        cameras,
        randomize: { objects: { a: { scale: 0.5 } } },
      };
      const nominal = open(definition);
      const top = async (world) => ({
        touched: locate(world, { width: 161, height: 121 }, [80, 60]).position[2],
        seen: 2 - (await pixelsOf(world, { width: 161, height: 121, depth: true })).depth[60 * 161 + 80],
      });
      const [before, topBefore] = [objectOf(nominal, "a"), await top(nominal)];
      const scales = [];
      for (const seed of [1, 2, 3]) {
        const world = open(definition, seed);
        const { size, position } = objectOf(world, "a");
        const scale = size[0] / before.size[0];
        scales.push(scale);
        expect(size).toEqual(
          near(
            before.size.map((side) => scale * side),
            5,
          ),
        );
        expect(position).toEqual(near(before.position.with(2, scale * before.position[2]), 5));
        expect(massOf(world, "a") / massOf(nominal, "a")).toBeCloseTo(scale ** 3, 3);
        expect(Object.values(await top(world))).toEqual(
          near(
            Object.values(topBefore).map((z) => scale * z),
            3,
          ),
        );
        expect([objectOf(world, "b"), massOf(world, "b")]).toEqual([objectOf(nominal, "b"), massOf(nominal, "b")]);
        for (let step = 0; step < 150; step++) world.step();
        expect(distance(objectOf(world, "a").position, position)).toBeLessThan(0.001);
      }
      expect(Math.min(...scales)).toBeLessThan(0.95);
      expect(Math.max(...scales)).toBeGreaterThan(1.1);
    },
  );

  it("that is fixed holds others at its new height", () => {
    const objects = [
      { id: "stand", size: [0.2, 0.2, 0.2], position: [0, 0, 0.1], fixed: true },
      { id: "cube", size: [0.02, 0.02, 0.02], position: [0, 0, 0.32] },
    ];
    const world = open({ objects, randomize: { objects: { stand: { scale: 0.5 } } } }, 2);
    for (let step = 0; step < 400; step++) world.step();
    const [, , height] = objectOf(world, "stand").size;
    expect(Math.abs(height - 0.2)).toBeGreaterThan(0.01);
    expect(objectOf(world, "cube").position[2]).toBeCloseTo(height + 0.01, 3);
  });

  it("is grasped by its new size", () => {
    const openings = [1, 2].map((seed) => {
      const world = open(desk({ objects: { cube_red: { scale: 0.3 } } }), seed);
      finish(world, runCommand(world, { name: "pick", payload: { object: "cube_red" } }, DEFAULT_LIMITS));
      const { heldBy, size } = objectOf(world, "cube_red");
      expect(heldBy).toBe("so101");
      return [size[0], describeWorld(world, "").robots[0].gripper];
    });
    expect((openings[1][1] - openings[0][1]) / (openings[1][0] - openings[0][0])).toBeGreaterThan(3);
  });

  it("is refused where it would grow into another, or could be left with no mass", () => {
    const stack = [0.02, 0.06].map((z, at) => ({
      id: "ab"[at],
      size: [0.04, 0.04, 0.04],
      position: [0, 0, z],
      mass: 0.1,
    }));
    const drawn = (a, seed) => () => open({ objects: [TABLE, ...stack], randomize: { objects: { a } } }, seed);
    expect(() => [1, 2, 3].map((seed) => drawn({ scale: 0.5 }, seed)())).toThrow("a and b start inside each other");
    expect(drawn({ scale: 0.5, mass: 0.02 })).toThrow("0.0125 kg at its smallest");
  });

  it("is refused if it is one of a model's replicas, which cannot differ", () => {
    const mjcf = `<mujoco><worldbody><replicate count="2" offset="1 0 0"><body name="a"><freejoint/><geom size="0.1"/></body></replicate></worldbody></mujoco>`;
    const drawn = (id) => () => open({ mjcf, randomize: { objects: { [id]: { scale: 0.5 } } } }, 1);
    expect(drawn("a1")).toThrow("it cannot be scaled");
    expect(drawn("b")).toThrow("Choose from: a0, a1");
  });
});

describe("randomised looks", () => {
  const LOOKS = {
    lights: { intensity: 0.5, direction: 0.4, color: 0.2 },
    cameras: { top: { position: [0.05, 0.05, 0], rotation: 0.1, fov: 0.1 }, wrist: { position: [0, 0, 0.01] } },
  };

  it("leave the poses that a seed gives as they were", () => {
    const plain = open("simulation/desk", 7);
    // As the first release drew it.
    expect(objectOf(plain, "cube_red").position).toEqual([0.237217, 0.005439, 0.0125]);
    const { objects } = plain.definition.randomize;
    const varied = open(desk({ ...LOOKS, objects: { ...objects, tray: { color: 0.3 } } }), 7);
    expect(varied.data.qpos).toEqual(plain.data.qpos);
  });

  it("change the pictures as the drawn values say", async () => {
    const nominal = await picture(open("simulation/desk"), "top");
    for (const seed of [1, 2, 3]) {
      const seen = async (ranges) => {
        const world = open(desk(ranges), seed);
        return [world.rerandomize(seed, ranges), await picture(world, "top")];
      };
      const [light, lit] = await seen({ lights: { intensity: 0.5 } });
      // The picture's levels are the square root of the light.
      expect((meanColor(lit, "desk")[2] / meanColor(nominal, "desk")[2]) ** 2).toBeCloseTo(
        light["lights.intensity"],
        1,
      );

      const [tint, tinted] = await seen({ objects: { desk: { color: 0.3 } } });
      const shares = meanColor(tinted, "desk").map((level, at) => level / meanColor(nominal, "desk")[at]);
      const wood = { red: 0.66, green: 0.55, blue: 0.43 };
      expect(shares).toEqual(
        near(
          Object.entries(wood).map(([name, was]) => 1 + tint[`desk.${name}`] / was),
          1,
        ),
      );

      const [camera, moved] = await seen({ cameras: { top: { position: [0.05, 0.05, 0], fov: 0.1 } } });
      const [x, y, z] = nominal.pose.position;
      expect(moved.pose.position).toEqual(near([x + camera["cameras.top.x"], y + camera["cameras.top.y"], z], 5));
      expect(2 * Math.atan(60 / moved.intrinsics.fy)).toBeCloseTo(0.62 + camera["cameras.top.fov"], 4);

      for (const ranges of [{ lights: { direction: 0.5 } }, { cameras: { top: { rotation: 0.1 } } }])
        expect((await seen(ranges))[1].rgb).not.toEqual(nominal.rgb);
    }
  });

  it("are kept by a saved world, and by a reset", async () => {
    const world = open(desk({ ...LOOKS, objects: { cube_red: { scale: 0.3, color: 0.5, yaw: 1 } } }), 5);
    const first = await picture(world, "top");
    const saved = open(JSON.parse(JSON.stringify({ ...world.definition, state: world.save() })), 6);
    world.reset();
    for (const copy of [world, saved]) expect((await picture(copy, "top")).rgb).toEqual(first.rgb);
  });

  it("are refused for a camera that the world lacks, even with no seed", () => {
    expect(() => open(desk({ cameras: { side: { fov: 0.1 } } }))).toThrow("Choose from: overview, top, wrist");
  });
});
