import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { Vec3 } from "../../../src/robot/geometry/vector.ts";
import { colorAt, compareWithRays, GALLERY, lookAt, TestScene } from "./test-scene.ts";

/** `mj_ray` stops at a pane that the renderer sees through. */
const SOLID_GALLERY = GALLERY.replace(/<geom name="window".*/, "");
const between = (low: number, high: number): fc.Arbitrary<number> =>
  fc.noBias(fc.integer({ min: 0, max: 1e6 })).map((step) => low + ((high - low) * step) / 1e6);

describe("depth and shapes", () => {
  it("agree with mj_ray for every kind of shape, from any side and at any size", async () => {
    const stage = await TestScene.ofXml(SOLID_GALLERY);
    const seen = new Set<number>();
    const eye = fc.tuple(between(-1.2, 1.2), between(-1.2, 1.2), between(0.32, 1.2));
    const target = fc.tuple(between(-0.5, 0.5), between(-0.5, 0.5), between(0, 0.2));
    const side = fc.integer({ min: 16, max: 200 });
    await fc.assert(
      fc.property(eye, target, side, side, between(0.6, 1.5), (from, to, width, height, stretch) => {
        const view = { ...lookAt(from, to, width, height), fx: height * stretch, cx: (width * stretch) / 2 };
        const { hits, faults } = compareWithRays(stage, view, 4);
        for (const geom of hits) seen.add(geom);
        expect(faults).toEqual([]);
      }),
      { seed: 1, numRuns: 40, endOnFailure: true },
    );
    expect(seen.size).toBe(stage.model.ngeom + 1);
  });

  it("agree with mj_ray where shapes reach behind the camera", async () => {
    const stage = await TestScene.ofBodies(
      `<geom type="box" size="3 3 .1" pos="0 0 -.12"/>
       <geom type="cylinder" size=".05" fromto="-2 .07 0 2 .07 0"/>
       <geom type="capsule" size=".05" fromto="-2 -.07 0 2 -.07 0"/>
       <geom type="mesh" mesh="roof"/>`,
      `<mesh name="roof" vertex="-2 -1 .03  -2 1 .03  2 0 .03  0 0 1"/>`,
    );
    const { hits, faults } = compareWithRays(stage, lookAt([0, 0, 0], [1, 0.1, 0]), 2);
    expect(faults).toEqual([]);
    expect([...hits]).toEqual(expect.arrayContaining([0, 1, 2, 3]));
  });

  it("agree with mj_ray ten kilometres from the origin", async () => {
    const stage = await TestScene.ofBodies(`<geom size=".02" pos="1e4 1e4 0"/>`);
    const { hits, faults } = compareWithRays(stage, lookAt([1e4 + 0.1, 1e4, 0.03], [1e4, 1e4, 0]), 2);
    expect(faults).toEqual([]);
    expect(hits).toContain(0);
  });

  it("follow OpenCV's projection", async () => {
    const stage = await TestScene.ofBodies(`<geom type="box" size=".2 .1 .5" pos=".3 .2 -.5"/>`);
    const frame = stage.render({ ...lookAt([0, 0, 2], [0, 0, 0]), fx: 200, fy: 100, cx: 50.5, cy: 70.5 });
    // The top spans u = 50.5 + 200 × (0.1 to 0.5) / 2, and v = 70.5 - 100 × (0.3 to 0.1) / 2.
    const expected = [];
    for (let v = 56; v <= 65; v++) for (let u = 61; u <= 100; u++) expected.push(v * 160 + u);
    const onTop = [...frame.depth.keys()].filter((at) => Math.abs(frame.depth[at] - 2) < 1e-5);
    expect(onTop).toEqual(expected);
    expect([frame.depth[0], frame.shapes[0]]).toEqual([0, -1]);
  });

  it("start a millimetre from the camera", async () => {
    const stage = await TestScene.ofBodies(`<geom type="box" size="1 1 1" pos="0 0 -1"/>`);
    const depthFrom = (height: number): number => stage.render(lookAt([0, 0, height], [0, 0, -1])).depth[0];
    expect(depthFrom(0.0011)).toBeCloseTo(0.0011, 6);
    expect(depthFrom(0.0009)).toBe(0);
  });

  it("leave out hidden groups and clear shapes", async () => {
    const stage = await TestScene.ofBodies(
      `<geom size=".1" group="2"/> <geom size=".2" group="3"/> <geom size=".3" rgba="1 1 1 0"/>`,
    );
    expect(new Set(stage.render(lookAt([1, 0, 0], [0, 0, 0])).shapes)).toEqual(new Set([-1, 0]));
  });
});

describe("translucent shapes", () => {
  const above = lookAt([0, 0, 2], [0, 0, 0]);
  const middle = 60 * 160 + 80;
  const glowing = `<material name="glowing" emission="1" specular="0"/>`;
  const slab = (height: number, rgba: string): string =>
    `<geom type="box" size=".3 .3 .01" pos="0 0 ${height - 0.01}" material="glowing" rgba="${rgba}"/>`;

  it.each([
    [0.49, 0, 2],
    [0.5, 1, 1.5],
  ])("with alpha %d show geom %d at %d m", async (alpha, geom, depth) => {
    const frame = (await TestScene.ofBodies(slab(0, "1 0 0 1") + slab(0.5, `0 0 1 ${alpha}`), glowing)).render(above);
    expect(frame.shapes[middle]).toBe(geom);
    expect(frame.depth[middle]).toBeCloseTo(depth, 5);
  });

  it("blend from back to front, and not through what hides them", async () => {
    const slabs = [slab(0.6, "0 0 1 .25"), slab(0, "1 0 0 1"), slab(0.3, "0 1 0 .6"), slab(-0.3, "1 1 1 .9")];
    const color = colorAt((await TestScene.ofBodies(slabs.join(""), glowing)).render(above), 80, 60);
    const expected: Vec3 = [255 * 0.4 * 0.75, 255 * 0.6 * 0.75, 255 * 0.25];
    for (const channel of [0, 1, 2]) expect(Math.abs(color[channel] - expected[channel])).toBeLessThan(2);
  });
});
