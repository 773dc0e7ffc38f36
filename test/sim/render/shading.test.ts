import { describe, expect, it } from "vitest";
import type { Vec3 } from "../../../src/robot/geometry/vector.ts";
import type { Frame, View } from "../../../src/sim/render/scene.ts";
import { colorAt, lookAt, rayThrough, TestScene } from "./test-scene.ts";

const GLOWING = `emission="1" specular="0"`;
const ABOVE = lookAt([0, 0, 1], [0, 0, 0]);

const greenAt = (frame: Frame, u: number, v: number): number => colorAt(frame, u, v)[1];
const greens = ({ rgb }: Frame): number[] => [...rgb].filter((_, at) => at % 3 === 1);

function pointAt(view: View, frame: Frame, u: number, v: number): Vec3 {
  const depth = frame.depth[v * view.width + u];
  return rayThrough(view, u, v).map((step, axis) => view.position[axis] + depth * step) as Vec3;
}

describe("shadows", () => {
  const casters = (moving: boolean): string => `<body mocap="${moving}">
    <geom type="box" size=".08 .08 .08" pos="-.2 0 .08" euler="0 0 25"/>
    <geom size=".07" pos=".1 .1 .25"/>
    <geom type="capsule" size=".03" fromto=".1 -.2 .05 .3 -.1 .2"/>
    <geom type="mesh" mesh="ring" pos="-.1 -.25 .1"/></body>`;
  const ring = `<mesh name="ring" builtin="supertorus" params="16 .35 1 1" scale=".07 .07 .07"/>`;
  const table = `<geom type="box" size="2 2 .02" pos="0 0 -.02"/>`;
  const lights = {
    sun: { xml: `directional="true" dir="-.5 .4 -1"`, toward: (): Vec3 => [0.5, -0.4, 1] },
    lamp: {
      xml: `pos=".4 -.3 1.2" dir="-.3 .2 -1" cutoff="60" exponent="0"`,
      toward: ([x, y, z]: Vec3): Vec3 => [0.4 - x, -0.3 - y, 1.2 - z],
    },
  };

  it.each([
    ["sun", false],
    ["sun", true],
    ["lamp", false],
    ["lamp", true],
  ] as const)("of a %s fall where mj_ray says that it is hidden (moving: %s)", async (name, moving) => {
    const { xml, toward } = lights[name];
    const staged = (shadows: boolean): Promise<TestScene> =>
      TestScene.ofBodies(`<light ${xml} castshadow="${shadows}"/>${table}${casters(moving)}`, ring);
    const view = lookAt([-0.6, 0.5, 0.7], [0, 0, 0], 320, 240);
    const stage = await staged(true);
    const frame = stage.render(view);
    const unshadowed = (await staged(false)).render(view);
    const counts = { dark: 0, lit: 0 };
    const faults = [];
    for (let v = 60; v < 220; v += 3) {
      for (let u = 40; u < 280; u += 3) {
        const around = [-321, -320, -319, -1, 0, 1, 319, 320, 321].map((step) => frame.shapes[v * 320 + u + step]);
        if (around.some((geom) => geom !== 0)) continue;
        const [x, y] = pointAt(view, frame, u, v);
        // Within 12 mm of its edge a shadow is soft.
        const hidden = [-0.012, 0, 0.012].flatMap((dx) =>
          [-0.012, 0, 0.012].map((dy) => stage.cast([x + dx, y + dy, 1e-4], toward([x + dx, y + dy, 0])).geom >= 0),
        );
        if (new Set(hidden).size > 1) continue;
        counts[hidden[0] ? "dark" : "lit"]++;
        const share = greenAt(frame, u, v) / greenAt(unshadowed, u, v);
        if (hidden[0] ? share > 0.8 : share < 0.985) faults.push({ u, v, share });
      }
    }
    expect(faults).toEqual([]);
    expect(Math.min(counts.dark, counts.lit)).toBeGreaterThan(100);
  });

  it.each(["box", "ellipsoid", "cylinder", "capsule"])("leave no acne on a lone %s", async (type) => {
    const picture = async (shadows: boolean): Promise<number[]> => {
      const light = `<light directional="true" dir="-.8 .3 -1" castshadow="${shadows}"/>`;
      const stage = await TestScene.ofBodies(`${light}<geom type="${type}" size=".15 .2 .1" euler="20 35 10"/>`);
      return greens(stage.render(lookAt([0.5, -0.3, 0.5], [0, 0, 0])));
    };
    const [shadowed, plain] = [await picture(true), await picture(false)];
    expect(shadowed.filter((green, at) => plain[at] - green > 4)).toEqual([]);
  });

  it("start at the foot of a small cube", async () => {
    const stage = await TestScene.ofBodies(
      `<light directional="true" dir="1 0 -1"/>${table}
       <body mocap="true"><geom type="box" size=".01 .01 .01" pos="-.01 0 .01"/></body>`,
    );
    // A pixel is a millimetre: the shadow starts at u = 79.5, and is 20 long.
    const frame = stage.render(lookAt([0, 0, 0.12], [0, 0, 0]));
    const [foot, middle, beyond] = [81, 90, 104].map((u) => greenAt(frame, u, 60));
    expect(Math.abs(foot - middle)).toBeLessThan(4);
    expect(middle).toBeLessThan(0.8 * beyond);
  });
});

describe("light", () => {
  it("comes from above, with shadows, when a model has none", async () => {
    const stage = await TestScene.ofBodies(`<geom type="plane" size="0 0 1"/><geom size=".1" pos="0 0 .3"/>`);
    const frame = stage.render(lookAt([1, 0, 0.6], [0, 0, 0.2]));
    const floor = greens(frame).filter((_, at) => frame.shapes[at] === 0 && at > 60 * 160);
    expect(Math.max(...floor)).toBeGreaterThan(110);
    expect(Math.min(...floor)).toBeLessThan(0.7 * Math.max(...floor));
  });

  it("makes a highlight where the normal lies halfway between light and eye", async () => {
    const stage = await TestScene.ofBodies(
      `<light directional="true" dir="-1 0 0"/><geom size=".4" material="polished"/>`,
      `<material name="polished" specular="1" shininess="1" rgba="0 0 0 1"/>`,
    );
    const view = { ...lookAt([0, 0, 100], [0, 0, 0], 161, 121), fx: 10000, fy: 10000 };
    const frame = stage.render(view);
    const onBall = greens(frame).map((green, at) => (frame.depth[at] > 0 && frame.depth[at] < 99.9 ? green : 0));
    const brightest = onBall.indexOf(Math.max(...onBall));
    // The ball's radius is 40 pixels, and 40 × sin 45° is 28.
    expect(Math.hypot((brightest % 161) - (80 + 28), Math.floor(brightest / 161) - 60)).toBeLessThan(2);
  });

  it("falls on a faceted ball as on a true one", async () => {
    const picture = async (geom: string): Promise<Frame> => {
      const ball = `<mesh name="ball" builtin="sphere" params="2" scale=".3 .3 .3"/>`;
      return (await TestScene.ofBodies(`<light directional="true" castshadow="false"/>${geom}`, ball)).render(ABOVE);
    };
    const [faceted, exact] = [await picture(`<geom type="mesh" mesh="ball"/>`), await picture(`<geom size=".3"/>`)];
    for (let u = 55; u < 105; u++) expect(Math.abs(greenAt(faceted, u, 60) - greenAt(exact, u, 60))).toBeLessThan(4);
  });

  it("is the same on a flat face whether its tiles are blended or not", async () => {
    const picture = async (texture: string): Promise<number[]> => {
      const stage = await TestScene.ofBodies(
        `<geom type="plane" size="0 0 1" material="floor"/>`,
        `<texture name="white" type="2d" builtin="flat" rgb1="1 1 1" width="4" height="4"/>
         <material name="floor" rgba=".6 .6 .6 1" specular="1" ${texture}/>`,
      );
      return greens(stage.render(lookAt([-0.4, 0.5, 1], [0, 0, 0], 320, 240)));
    };
    const [blended, exact] = [await picture(""), await picture(`texture="white"`)];
    expect(new Set(exact).size).toBeGreaterThan(20);
    expect(blended.filter((green, at) => Math.abs(green - exact[at]) > 2)).toEqual([]);
  });

  it("leaves the sky its skybox's colours", async () => {
    const stage = await TestScene.ofBodies(
      "",
      `<texture type="skybox" builtin="gradient" rgb1="0 0 1" rgb2="1 0 0" width="32"/>`,
    );
    const [up, down] = [1, -1].map((z) => colorAt(stage.render(lookAt([0, 0, 0], [0, 0, z])), 80, 60));
    expect(up[2] - up[0]).toBeGreaterThan(180);
    expect(down[0] - down[2]).toBeGreaterThan(180);
  });
});

describe("textures", () => {
  const checker = (repeat: number): string =>
    `<texture name="checker" type="2d" builtin="checker" rgb1="1 0 0" rgb2="0 0 1" width="64" height="64"/>
     <material name="checker" texture="checker" texrepeat="${repeat} ${repeat}" ${GLOWING}/>`;
  const [RED, BLUE] = [
    [255, 0, 0],
    [0, 0, 255],
  ];
  const quarters = (frame: Frame): number[][] =>
    [40, 80].flatMap((v) => [60, 100].map((u) => colorAt(frame, u, v).map((value) => 255 * Math.round(value / 255))));

  it.each(["plane", "box"])("lie on a %s with their first texel at the top left", async (type) => {
    const stage = await TestScene.ofBodies(`<geom type="${type}" size=".4 .4 .01" material="checker"/>`, checker(1));
    expect(quarters(stage.render(ABOVE))).toEqual([RED, BLUE, BLUE, RED]);
  });

  it("follow a mesh's coordinates", async () => {
    const stage = await TestScene.ofBodies(
      `<geom type="mesh" mesh="roof" material="checker"/>`,
      `${checker(1)}<mesh name="roof" vertex="-.4 -.4 0  .4 -.4 0  .4 .4 0  -.4 .4 0  0 0 .05"
        texcoord="0 0  1 0  1 1  0 1  .5 .5" face="0 1 4  1 2 4  2 3 4  3 0 4  0 2 1  0 3 2"/>`,
    );
    expect(quarters(stage.render(ABOVE))).toEqual([BLUE, RED, RED, BLUE]);
  });

  it("fade to their mean where they are finer than the pixels", async () => {
    const stage = await TestScene.ofBodies(`<geom type="plane" size="2 2 1" material="checker"/>`, checker(1777));
    const { rgb } = stage.render(ABOVE);
    const [reds, blues] = [0, 2].map((channel) => [...rgb].filter((_, at) => at % 3 === channel));
    expect(Math.max(...reds) - Math.min(...reds)).toBeLessThan(12);
    expect(Math.abs(reds[0] - blues[0])).toBeLessThan(12);
  });
});

describe("edges", () => {
  it("take the share of each pixel that a shape covers", async () => {
    const slope = 0.15;
    const stage = await TestScene.ofBodies(
      `<geom type="plane" size="0 0 1" pos="0 0 -.1" material="glowing" rgba="0 0 0 1"/>
       <body xyaxes="1 ${slope} 0 ${-slope} 1 0">
       <geom type="box" size="3 1 .01" pos="0 -1 -.01" material="glowing" rgba="1 1 1 1"/></body>`,
      `<material name="glowing" ${GLOWING}/>`,
    );
    const frame = stage.render(ABOVE);
    for (let u = 20; u < 140; u++) {
      let white = 0;
      for (let v = 0; v < 120; v++) white += greenAt(frame, u, v) / 255;
      // Without smoothing the error would reach half a pixel.
      expect(Math.abs(white - (60 + slope * (u - 79.5)))).toBeLessThan(0.15);
    }
  });
});
