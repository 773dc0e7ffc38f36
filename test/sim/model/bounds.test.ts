import { realpathSync } from "node:fs";
import { describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { programCall } from "../../../src/robot/program-calls.ts";
import { programSteps } from "../../../src/sim/skills/run-command.ts";
import { answerQuery } from "../../../src/sim/world/queries.ts";
import { World } from "../../../src/sim/world/world.ts";
import { SHARED } from "../../support/host.ts";
import { finish, HAS_SHARED_MODELS, openWorld } from "../../support/worlds.ts";

const mjcfOf = (bodies, assets = "") => `<mujoco><asset>${assets}</asset><worldbody>${bodies}</worldbody></mujoco>`;
const near = (values, digits = 5) => values.map((value) => expect.closeTo(value, digits));
const OFF_CENTRE =
  '<body name="thing" pos=".4 0 .02"><freejoint/><geom type="box" size=".02 .02 .02" pos=".1 0 0"/></body>';

function driven(world) {
  onTestFinished(() => world.dispose());
  return {
    world,
    thing: () => answerQuery(world, programCall("world.object", { id: "thing" }), DEFAULT_LIMITS),
    run: (name, payload) => finish(world, programSteps(world, programCall(name, payload), DEFAULT_LIMITS)),
  };
}

describe("a body's size", () => {
  const { SQRT1_2, SQRT2 } = Math;
  it.each([
    ['type="sphere" size=".1" euler="30 20 10"', [0.2, 0.2, 0.2]],
    ['type="capsule" size=".01" fromto="0 0 0 .1 .2 0"', [0.12, 0.22, 0.02]],
    ['type="cylinder" size=".1 .02" euler="0 0 45"', [0.2, 0.2, 0.04]],
    ['type="cylinder" size=".1 .02" euler="45 0 0"', [0.2, 0.24 * SQRT1_2, 0.24 * SQRT1_2]],
    ['type="ellipsoid" size=".3 .4 .1" euler="0 0 45"', [SQRT1_2, SQRT1_2, 0.2]],
    ['type="box" size=".1 .1 .1" euler="0 0 45"', [0.2 * SQRT2, 0.2 * SQRT2, 0.2]],
    ['type="mesh" mesh="wedge"', [0.1, 0.2, 0.3]],
  ])("is that of its shape: %s", (geom, size) => {
    const wedge = '<mesh name="wedge" vertex="0 0 0 .1 0 0 0 .2 0 0 0 .3"/>';
    const { thing } = driven(openWorld({ mjcf: mjcfOf(`<body name="thing"><geom ${geom}/></body>`, wedge) }));
    expect(thing().size).toEqual(near(size));
  });

  it("leaves out a marker that is invisible and does not collide", () => {
    const geoms = '<geom size=".1"/><geom size="1" group="4" contype="0" conaffinity="0"/>';
    expect(driven(openWorld({ mjcf: mjcfOf(`<body name="thing">${geoms}</body>`) })).thing().size).toEqual([
      0.2, 0.2, 0.2,
    ]);
  });

  it("follows its moving parts, as does atRest", () => {
    const drawer = '<body><joint type="slide" axis="1 0 0"/><geom type="box" size=".1 .1 .1"/></body>';
    const { world, thing } = driven(
      openWorld({
        mjcf: mjcfOf(`<body name="thing" pos="2 0 0"><geom type="box" size=".1 .1 .1"/>${drawer}</body>`),
        devices: [{ id: "arm", device: "so101" }],
      }),
    );
    world.data.qpos[0] = 0.1;
    world.data.qvel[0] = 0.5;
    expect(thing()).toMatchObject({ size: near([0.3, 0.2, 0.2]), position: near([2.05, 0, 0]), atRest: false });
  });

  it.skipIf(!HAS_SHARED_MODELS).each([
    ["banana", [109, 178, 37]],
    ["hammer", [182, 333, 33]],
    ["mug", [117, 93, 81]],
  ])("is the published one for the scanned %s", (name, millimetres) => {
    const mjcf = mjcfOf(
      '<body name="thing"><freejoint/><geom type="mesh" mesh="scan"/></body>',
      `<mesh name="scan" file="objects/${name}/textured.obj"/>`,
    );
    const { thing } = driven(
      new World({ mjcf }, undefined, { project: { root: realpathSync(SHARED) }, limits: DEFAULT_LIMITS }),
    );
    expect(thing().size.map((side) => Math.round(1000 * side))).toEqual(millimetres);
  });
});

describe("a body whose shape is away from its origin", () => {
  it("has the position and velocity of the shape's centre", () => {
    const { world, thing } = driven(openWorld({ mjcf: mjcfOf(OFF_CENTRE) }));
    world.data.qvel[5] = 2;
    expect(thing()).toMatchObject({ position: near([0.5, 0, 0.02]), velocity: near([0, 0.2, 0]) });
  });

  it("is rotated about that centre by randomize", () => {
    const { world } = driven(openWorld({ mjcf: mjcfOf(OFF_CENTRE), randomize: { objects: { thing: { yaw: 3 } } } }, 1));
    expect([...world.posed().geom_xpos]).toEqual(near([0.5, 0, 0.02]));
    expect(world.data.qpos[3]).toBeLessThan(0.99);
  });

  it("is reported at the point where it was placed", () => {
    const table = { id: "table", size: [2, 2, 0.1], position: [0, 0, -0.05], fixed: true };
    const { run } = driven(
      openWorld({ mjcf: mjcfOf(OFF_CENTRE), devices: [{ id: "arm", device: "arm6" }], objects: [table] }),
    );
    expect(run("robot.pick", { object: "thing" }).position.slice(0, 2)).toEqual(near([0.5, 0], 2));
    expect(run("robot.place", { at: [0.4, 0.3, 0] }).position).toEqual(near([0.4, 0.3, 0.02], 2));
  });
});
