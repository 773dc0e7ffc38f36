import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import type { Vec3 } from "../../../src/robot/geometry/vector.ts";
import { heightFieldTriangles } from "../../../src/sim/render/heightfield.ts";
import { prepareMesh } from "../../../src/sim/render/mesh.ts";
import { compareWithRays, lookAt, TestScene } from "./test-scene.ts";

const MODELS = fileURLToPath(new URL("../../../../shared/models/", import.meta.url));

describe("simplifying", () => {
  it("drops the triangles of a flat area, and keeps a 3 mm bump in it", async () => {
    const heights = new Float32Array(60 * 60);
    heights[30 * 60 + 30] = 1;
    const source = heightFieldTriangles({ heights, rows: 60, columns: 60, size: [1, 1, 0.003, 0.1] });
    const { corners, vertices } = await prepareMesh(source);
    expect(corners.length).toBeLessThan(source.corners.length / 5);
    expect(Math.max(...vertices.filter((_, at) => at % 3 === 2))).toBeCloseTo(0.003, 6);
  });

  it("keeps a fine mesh within 2 mm of mj_ray", async () => {
    const stage = await TestScene.ofBodies(
      `<geom type="mesh" mesh="ring" contype="0" conaffinity="0"/>`,
      `<mesh name="ring" builtin="supertorus" params="120 .4 .6 1.3" scale=".1 .1 .1"/>`,
    );
    const { hits, faults } = compareWithRays(stage, lookAt([0.2, 0.1, 0.2], [0, 0, 0]), 3);
    expect(faults).toEqual([]);
    expect(hits).toContain(0);
  });
});

describe("a height field", () => {
  it.each([
    [2, 2],
    [2, 5],
    [7, 4],
    [40, 30],
  ])("of %d×%d is closed, with all its faces wound the same way", async (rows, columns) => {
    const heights = new Float32Array(rows * columns);
    const { corners } = await prepareMesh(heightFieldTriangles({ heights, rows, columns, size: [1, 1, 1, 1] }));
    const edges = [...corners].map((vertex, at) => [vertex, corners[at % 3 === 2 ? at - 2 : at + 1]]);
    const forward = new Set(edges.map(([from, to]) => `${from} ${to}`));
    expect(forward.size).toBe(edges.length);
    expect(new Set(edges.map(([from, to]) => `${to} ${from}`))).toEqual(forward);
  });
});

describe.skipIf(!existsSync(MODELS))("the shared models", () => {
  it.each<[string, number]>([
    ["so101/scene.xml", 0.4],
    ["so101/so101_new_calib.urdf", 0.4],
    ["so100/so100.urdf", 0.4],
    ["xarm7/xarm7.xml", 0.8],
    ["iiwa14/iiwa14.xml", 1.3],
  ])("draw %s within 2 mm of mj_ray", async (file, size) => {
    const stage = await TestScene.ofFile(MODELS + file);
    const target: Vec3 = [0, 0, 0.45 * size];
    const { hits, faults } = compareWithRays(stage, lookAt([size, -size, size], target, 320, 240), 3);
    expect(faults).toEqual([]);
    expect(hits.size).toBeGreaterThan(5);
  });
});
