import { createHash } from "node:crypto";
import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { visualsOf } from "../../../src/sim/model/visuals.ts";
import { heap } from "../../../src/sim/render/heap.ts";
import type { Frame, View } from "../../../src/sim/render/scene.ts";
import { GALLERY, lookAt, TestScene } from "./test-scene.ts";

const VIEWS = [
  lookAt([0.5, -1.6, 1], [0, 0, 0], 320, 240),
  lookAt([0, 0, 1.5], [0, 0, 0], 301, 227),
  lookAt([-1, 0.9, 0.3], [0, 0, 0.1], 97, 61),
];

function digestOf({ rgb, depth, shapes }: Frame): string {
  return createHash("sha256").update(rgb).update(depth).update(shapes).digest("hex");
}

describe("a scene", () => {
  it("draws the same bytes as a new one, whatever it drew before", async () => {
    const stage = await TestScene.ofXml(GALLERY);
    const coordinate = fc.noBias(fc.integer({ min: -600, max: 600 })).map((millimetres) => millimetres / 1000);
    const step = fc.record({
      view: fc.constantFrom(...VIEWS),
      body: fc.nat(stage.model.nmocap - 1),
      position: fc.tuple(coordinate, coordinate, coordinate.map(Math.abs)),
    });
    for (const { view, body, position } of await fc.sample(step, { seed: 2, numRuns: 30 })) {
      stage.data.mocap_pos.set(position, 3 * body);
      const used = digestOf(stage.render(view));
      const fresh = await visualsOf(stage.model);
      expect(used).toBe(digestOf(stage.render(view, fresh)));
      fresh.dispose();
    }
  });

  it("notices when a still shape has moved", async () => {
    const stage = await TestScene.ofXml(GALLERY);
    const before = [1, 2, 3].map(() => digestOf(stage.render(VIEWS[0])));
    stage.data.geom_xpos[3 * stage.geom("crate") + 2] += 0.1;
    const poses = { positions: stage.data.geom_xpos.slice(), rotations: stage.data.geom_xmat.slice() };
    const fresh = await visualsOf(stage.model);
    const after = [stage.scene, fresh].map((scene) => digestOf(scene.render(poses, VIEWS[0])));
    fresh.dispose();
    expect(after[0]).toBe(after[1]);
    expect(before).not.toContain(after[0]);
  });

  it("is unharmed by wild poses and cameras", async () => {
    const stage = await TestScene.ofXml(GALLERY);
    const before = digestOf(stage.render(VIEWS[0]));
    const wild = fc.constantFrom(Number.NaN, Infinity, -Infinity, 1e30, -1e12, 1e6, 1e-30, 0, 3);
    const changes = fc.array(fc.tuple(fc.nat(), wild), { maxLength: 6 });
    const focal = fc.constantFrom(1e-9, 0.5, 60, 1e5, 1e20);
    const centre = fc.constantFrom(-1e9, 0, 40, 1e5);
    await fc.assert(
      fc.property(changes, changes, focal, focal, centre, (moves, turns, fx, fy, cx) => {
        const [positions, rotations] = [stage.data.geom_xpos.slice(), stage.data.geom_xmat.slice()];
        for (const [at, value] of moves) positions[at % positions.length] = value;
        for (const [at, value] of turns) rotations[at % rotations.length] = value;
        const { shapes } = stage.scene.render({ positions, rotations }, { ...VIEWS[2], fx, fy, cx });
        return shapes.every((geom) => geom >= -1 && geom < stage.model.ngeom);
      }),
      { seed: 3, numRuns: 150, endOnFailure: true },
    );
    expect(digestOf(stage.render(VIEWS[0]))).toBe(before);
  });

  it.each([
    [16, 8192],
    [8192, 16],
  ])("fills a picture of %d×%d", async (width, height) => {
    const stage = await TestScene.ofBodies(`<geom size="1"/>`);
    const frame = stage.render({ ...lookAt([0, 0, 1.5], [0, 0, 0], width, height), fx: 8192, fy: 8192 });
    expect(frame.rgb).toHaveLength(3 * width * height);
    expect(frame.shapes.every((geom) => geom === 0)).toBe(true);
  });

  it.each<[Partial<View>, string]>([
    [{ width: 15 }, "invalid_argument"],
    [{ height: 100.5 }, "invalid_argument"],
    [{ height: 8193 }, "limit"],
    [{ fx: 0 }, "invalid_argument"],
    [{ position: [0, Number.NaN, 0] }, "invalid_argument"],
    [{ rotation: [1, 0, 0, 0] }, "invalid_argument"],
  ])("refuses a view with %o", async (change, code) => {
    const stage = await TestScene.ofBodies("");
    expect(() => stage.render({ ...VIEWS[0], ...change })).toThrow(expect.objectContaining({ code }));
  });

  it("refuses to draw once disposed of", async () => {
    const stage = await TestScene.ofBodies("");
    stage.scene.dispose();
    expect(() => stage.render(VIEWS[0])).toThrow("disposed");
  });
});

describe("the renderer's memory", () => {
  const mebibytes = (): number => heap.buffer.byteLength / 2 ** 20;

  it("stays under 40 MiB as cameras and scenes come and go", async () => {
    const stage = await TestScene.ofXml(GALLERY);
    let most = 0;
    for (let round = 0; round < 8; round++) {
      const passing = await visualsOf(stage.model);
      const view = lookAt([round / 10, -1.5, 1], [0, 0, 0], 640, 480);
      for (const scene of [stage.scene, passing, stage.scene, passing]) stage.render(view, scene);
      most = Math.max(most, mebibytes());
      passing.dispose();
    }
    expect(most).toBeLessThan(40);
  });

  it("is given back after a large picture, which stays readable", async () => {
    const stage = await TestScene.ofBodies(`<geom type="plane" size="0 0 1"/>`);
    const frame = stage.render(lookAt([0, 0, 1], [0, 0, 0], 2048, 2048));
    expect(frame.depth.at(-1)).toBeCloseTo(1, 5);
    expect(mebibytes()).toBeLessThan(10);
  });
});
