import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import type { Vec3 } from "../../../src/robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../../../src/sim/engine.ts";
import { visualsOf } from "../../../src/sim/model/visuals.ts";
import type { Frame, Scene, View } from "../../../src/sim/render/scene.ts";

export const GALLERY = readFileSync(new URL("fixtures/gallery.xml", import.meta.url), "utf8");

/** A model with its scene, which last until the end of the test. */
export class TestScene {
  readonly model: MjModel;
  readonly data: MjData;
  readonly scene: Scene;

  static ofXml(xml: string): Promise<TestScene> {
    return TestScene.#of(mujoco.MjModel.from_xml_string(xml));
  }

  static ofBodies(bodies: string, assets = ""): Promise<TestScene> {
    return TestScene.ofXml(`<mujoco><asset>${assets}</asset><worldbody>${bodies}</worldbody></mujoco>`);
  }

  /** Loads a model with the files in and below its folder. */
  static ofFile(path: string): Promise<TestScene> {
    const folder = dirname(path);
    for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
      if (!entry.isFile()) continue;
      const file = join(entry.parentPath, entry.name);
      mujoco.FS.mkdirTree(entry.parentPath, 0o777);
      mujoco.FS.writeFile(file, readFileSync(file));
    }
    return TestScene.#of(mujoco.MjModel.from_xml_path(path));
  }

  static async #of(model: MjModel): Promise<TestScene> {
    return new TestScene(model, await visualsOf(model));
  }

  private constructor(model: MjModel, scene: Scene) {
    this.model = model;
    this.scene = scene;
    this.data = new mujoco.MjData(model);
    mujoco.mj_kinematics(model, this.data);
    onTestFinished(() => {
      scene.dispose();
      this.data.delete();
      model.delete();
    });
  }

  /** A copy, which outlasts the next render. */
  render(view: View, scene = this.scene): Frame {
    mujoco.mj_kinematics(this.model, this.data);
    const frame = scene.render({ positions: this.data.geom_xpos, rotations: this.data.geom_xmat }, view);
    const { width, height, rgb, depth, shapes } = frame;
    return { width, height, rgb: rgb.slice(), depth: depth.slice(), shapes: shapes.slice() };
  }

  geom(name: string): number {
    return mujoco.mj_name2id(this.model, mujoco.mjtObj.mjOBJ_GEOM.value, name);
  }

  /** MuJoCo's own ray, through the drawn groups. `distance` counts lengths of `direction`, and is -1 for a miss. */
  cast(from: Vec3, direction: Vec3): { geom: number; distance: number } {
    const distance = mujoco.mj_ray(this.model, this.data, from, direction, DRAWN, true, -1, geomHit, normalHit);
    return { geom: geomHit.GetView()[0], distance };
  }
}

const DRAWN = [1, 1, 1, 0, 0, 0];
const geomHit = new mujoco.IntBuffer(1);
const normalHit = new mujoco.DoubleBuffer(3);

function unit(vector: number[]): number[] {
  return vector.map((value) => value / Math.hypot(...vector));
}

/** A level camera with a vertical field of view of 53°. Straight down, it has x to its right. */
export function lookAt(position: Vec3, target: Vec3, width = 160, height = 120): View {
  const z = unit(position.map((value, axis) => value - target[axis]));
  const x = z[0] || z[1] ? unit([-z[1], z[0], 0]) : [1, 0, 0];
  const y = [-z[2] * x[1], z[2] * x[0], z[0] * x[1] - z[1] * x[0]];
  const rotation = [0, 1, 2].flatMap((row) => [x[row], y[row], z[row]]);
  return { width, height, position, rotation, fx: height, fy: height, cx: (width - 1) / 2, cy: (height - 1) / 2 };
}

/** The ray through a pixel, as long as it takes to gain one metre of depth. */
export function rayThrough({ rotation, fx, fy, cx, cy }: View, u: number, v: number): Vec3 {
  const along = (row: number): number =>
    (rotation[3 * row] * (u - cx)) / fx - (rotation[3 * row + 1] * (v - cy)) / fy - rotation[3 * row + 2];
  return [along(0), along(1), along(2)];
}

export function colorAt({ rgb, width }: Frame, u: number, v: number): number[] {
  return [...rgb.subarray(3 * (v * width + u), 3 * (v * width + u + 1))];
}

/** Compares every `step`th pixel with `mj_ray`. A pixel on an edge, where rays a little apart differ, is left out. */
export function compareWithRays(stage: TestScene, view: View, step: number): { hits: Set<number>; faults: string[] } {
  const frame = stage.render(view);
  const hits = new Set<number>();
  const faults: string[] = [];
  for (let v = 0; v < view.height; v += step) {
    for (let u = v % (step + 1); u < view.width; u += step) {
      const castAside = ([du, dv]: number[]) => stage.cast(view.position, rayThrough(view, u + du, v + dv));
      const { geom, distance } = castAside([0, 0]);
      const [drawn, depth] = [frame.shapes[v * view.width + u], frame.depth[v * view.width + u]];
      if (distance > MAX_COMPARED_DISTANCE_M) continue;
      if (drawn === geom && Math.abs(depth - Math.max(distance, 0)) <= DEPTH_TOLERANCE_M) {
        hits.add(geom);
        continue;
      }
      const differs = (near: { geom: number; distance: number }): boolean =>
        near.geom !== geom || Math.abs(near.distance - distance) > DEPTH_TOLERANCE_M;
      if (NUDGES.map(castAside).some(differs)) continue;
      faults.push(`(${u}, ${v}) shows ${drawn} at ${depth} m, not ${geom} at ${distance} m`);
    }
  }
  return { hits, faults };
}

const DEPTH_TOLERANCE_M = 0.002;
const MAX_COMPARED_DISTANCE_M = 20;
/** In pixels. */
const NUDGES = [-0.1, 0, 0.1].flatMap((du) => [-0.1, 0, 0.1].map((dv) => [du, dv]));
