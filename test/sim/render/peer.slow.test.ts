import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it, vi } from "vitest";
import { exportScene } from "../../../bench/export-scene.js";
import { seededMoves } from "../../../bench/moves.js";
import { Scene } from "../../../src/sim/render/scene.ts";
import { reach } from "../../../src/sim/skills/move-to.ts";
import { pixelsOf } from "../../../src/sim/world/camera.ts";
import { ROOT, SHARED, temporaryFolder } from "../../support/host.ts";
import { finish, openWorld } from "../../support/worlds.ts";

const python = process.env.ARMATURE_BENCH_PYTHON;
const SIZE = { width: 640, height: 480 };
const folder = temporaryFolder();
afterAll(() => rmSync(folder, { recursive: true }));

function drawnByMujoco(world, camera) {
  const request = { ...exportScene(world, camera, folder), ...SIZE, positions: [...world.data.qpos], folder };
  execFileSync(python, [join(ROOT, "test/sim/render/mujoco_planes.py")], { input: JSON.stringify(request) });
  const plane = (name, Kind) => new Kind(new Uint8Array(readFileSync(join(folder, name))).buffer);
  return {
    rgb: plane("rgb", Uint8Array),
    unshadowed: plane("unshadowed", Uint8Array),
    depth: plane("depth", Float32Array),
    bodies: plane("bodies", Int32Array),
  };
}

async function drawnWithoutShadows(world, camera) {
  const { description } = await world.compiled.scene();
  const scene = new Scene({
    ...description,
    shapes: description.shapes.map((shape) => ({ ...shape, castsShadow: false })),
  });
  const swapped = vi.spyOn(world.compiled, "scene").mockResolvedValue(scene);
  const { rgb } = await pixelsOf(world, { camera, ...SIZE });
  swapped.mockRestore();
  scene.dispose();
  return rgb;
}

const brightness = (rgb, pixel) => rgb[3 * pixel] + rgb[3 * pixel + 1] + rgb[3 * pixel + 2];
const share = (items, holds) => items.filter(holds).length / items.length;
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** In degrees. It ignores how bright they are, which the two renderers choose differently. */
function hueGap(one, other, pixel) {
  const [a, b] = [one, other].map((rgb) => [...rgb.subarray(3 * pixel, 3 * pixel + 3)].map((value) => value + 10));
  const cosine = (a[0] * b[0] + a[1] * b[1] + a[2] * b[2]) / Math.hypot(...a) / Math.hypot(...b);
  return (Math.acos(Math.min(1, cosine)) * 180) / Math.PI;
}

function correlation(xs, ys) {
  const [a, b] = [xs, ys].map((values, _, __, middle = mean(values)) => values.map((value) => value - middle));
  const product = (left, right) => mean(left.map((value, at) => value * right[at]));
  return product(a, b) / Math.sqrt(product(a, a) * product(b, b));
}

describe.skipIf(!python || !existsSync(SHARED))(
  "beside MuJoCo's own renderer (needs ARMATURE_BENCH_PYTHON and ../shared)",
  () => {
    it.each([
      ["simulation/warehouse", "overview"],
      ["simulation/warehouse", "wrist"],
      ["so101/scene.xml", "overview"],
    ])("%s from the %s camera has the same shapes, depths, colours and shadows", async (name, camera) => {
      const world = openWorld(name);
      let ours;
      // By the last of these moves, everything that can be cached is cached.
      for (const move of seededMoves(name, 4)) {
        finish(world, reach(world, move));
        ours = await pixelsOf(world, { camera, ...SIZE, depth: true, segmentation: true });
      }
      const theirs = drawnByMujoco(world, camera);
      const ownerAt = (pixel) => world.compiled.owners.get(theirs.bodies[pixel])?.id;
      const near = [...theirs.depth.keys()].filter((pixel) => theirs.bodies[pixel] >= 0 && theirs.depth[pixel] < 5);
      const owned = near.filter((pixel) => ownerAt(pixel) || ours.segmentation[pixel] >= 0);
      const unshadowed = await drawnWithoutShadows(world, camera);
      const dimmed = (rgb, bare, pixel) => brightness(rgb, pixel) / brightness(bare, pixel);
      const shaded = near.filter((pixel) => dimmed(theirs.rgb, theirs.unshadowed, pixel) < 0.8);
      const lit = near.filter((pixel) => dimmed(theirs.rgb, theirs.unshadowed, pixel) > 0.99);
      const inOurShade = (pixel) => dimmed(ours.rgb, unshadowed, pixel) < 0.95;
      const measured = {
        sameOwner: share(owned, (pixel) => ours.ids[ours.segmentation[pixel]] === ownerAt(pixel)),
        sameDepth: share(
          near,
          (pixel) => Math.abs(ours.depth[pixel] - theirs.depth[pixel]) < 0.002 * (1 + theirs.depth[pixel]),
        ),
        sameHue: share(near, (pixel) => hueGap(ours.rgb, theirs.rgb, pixel) < 5),
        likeness: correlation(...[ours, theirs].map(({ rgb }) => near.map((pixel) => brightness(rgb, pixel)))),
        sameShade: share(shaded, inOurShade),
        sameLight: share(lit, (pixel) => !inOurShade(pixel)),
      };
      world.dispose();
      expect(measured.sameOwner).toBeGreaterThan(0.99);
      expect(measured.sameDepth).toBeGreaterThan(0.995);
      expect(measured.sameHue).toBeGreaterThan(0.98);
      expect(measured.likeness).toBeGreaterThan(0.9);
      expect(measured.sameShade).toBeGreaterThan(0.9);
      expect(measured.sameLight).toBeGreaterThan(0.95);
    });
  },
);
