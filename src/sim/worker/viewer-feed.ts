// What a 3D viewer needs to draw a world itself: the scene once, and then a stream of poses.

import { memoize } from "../../platform/memoize.ts";
import type { Pose } from "../../robot/geometry/pose.ts";
import { quatAt } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { vec3At } from "../../robot/geometry/vector.ts";
import { mujoco } from "../engine.ts";
import { poseOfFrame, range } from "../model/tree.ts";
import type { Light, Material, Mesh, SceneDescription, Texture } from "../render/description.ts";
import type { World } from "../world/world.ts";

/** In simulated seconds. */
const SAMPLE_INTERVAL_S = 1 / 30;
const MAX_SAMPLES = 900;
const MAX_TEXTURE_PX = 1024;

type OnBody = Pose & { body: number };
type TextureRef = Omit<NonNullable<Material["texture"]>, "image"> & { image: number };

export interface ViewerScene extends Pick<SceneDescription, "ambient" | "headlight" | "gain" | "sky" | "focus"> {
  key: string;
  lights: Light[];
  /** For each body: its position, and then its quaternion. */
  bodies: number[];
  /** The bodies whose poses are in each ViewerFrame. */
  moving: number[];
  shapes: (OnBody & {
    geometry:
      | { kind: "plane" | "box" | "ellipsoid" | "capsule" | "cylinder"; half: Vec3 }
      | { kind: "mesh"; mesh: number };
    material: Omit<Material, "texture"> & { texture?: TextureRef };
    castsShadow: boolean;
  })[];
  /** Each array's bytes, in base64. */
  meshes: { [Part in keyof Mesh]: string }[];
  /** Data URLs. A cube gives its first face. */
  textures: string[];
  cameras: (OnBody & { id: string; fov: number })[];
}

export interface ViewerFrame {
  time: number;
  /** As `ViewerScene.bodies`, for the moving bodies only. */
  poses: number[];
  tools: { robotId: string; position: Vec3 }[];
}

export function movingBodies({ model }: World): number[] {
  const [welds, mocaps, roots]: Int32Array[] = [model.body_weldid, model.body_mocapid, model.body_rootid];
  return range(model.nbody).filter((body) => welds[body] !== 0 || mocaps[roots[body]] >= 0);
}

function posesOf({ compiled: { scratch } }: World, bodies: number[]): number[] {
  const { xpos, xquat } = scratch;
  return bodies.flatMap((body) => rounded([...vec3At(xpos, body), ...quatAt(xquat, body)], 5));
}

/** The frame for these joint positions, by default the present ones. It uses the scratch data. */
export function viewerFrameOf(
  world: World,
  time: number = world.data.time,
  qpos: ArrayLike<number> = world.data.qpos,
): ViewerFrame {
  const { scratch, robots } = world.compiled;
  scratch.qpos.set(qpos);
  mujoco.mj_kinematics(world.model, scratch);
  const tools = robots.map(({ id, tool }) => ({
    robotId: id,
    position: rounded(poseOfFrame(scratch, tool).position, 5),
  }));
  return { time, poses: posesOf(world, movingBodies(world)), tools };
}

function packed(mesh: Mesh): ViewerScene["meshes"][number] {
  const parts = Object.entries(mesh).filter(([, values]) => ArrayBuffer.isView(values));
  return Object.fromEntries(
    parts.map(([part, { buffer, byteOffset, byteLength }]) => [
      part,
      Buffer.from(buffer, byteOffset, byteLength).toString("base64"),
    ]),
  ) as ViewerScene["meshes"][number];
}

async function dataUrlOf({ texels, width, height }: Texture): Promise<string> {
  const { default: sharp } = await import("sharp");
  const png = await sharp(texels.subarray(0, 4 * width * height), { raw: { width, height, channels: 4 } })
    .resize(MAX_TEXTURE_PX, MAX_TEXTURE_PX, { fit: "inside", withoutEnlargement: true })
    .png()
    .toBuffer();
  return `data:image/png;base64,${png.toString("base64")}`;
}

export async function viewerSceneOf(world: World): Promise<ViewerScene> {
  const compiled = world.compiled.retain();
  try {
    // Before the first await, after which the world may have closed.
    world.posed();
    const [bodies, moving] = [posesOf(world, range(compiled.model.nbody)), movingBodies(world)];
    const { shapes: drawn, ...lighting } = (await compiled.scene()).description;
    const { model } = compiled;
    const meshes: Mesh[] = [];
    const textures: Texture[] = [];
    const meshNumber = memoize((mesh: Mesh) => meshes.push(mesh) - 1);
    const textureNumber = memoize((texture: Texture) => textures.push(texture) - 1);
    const shapes = drawn.map(({ geom, geometry, material: { texture, ...material }, castsShadow }) => ({
      body: model.geom_bodyid[geom],
      position: vec3At(model.geom_pos, geom),
      quat: quatAt(model.geom_quat, geom),
      geometry: geometry.kind === "mesh" ? { kind: geometry.kind, mesh: meshNumber(geometry.mesh) } : geometry,
      material: { ...material, texture: texture && { ...texture, image: textureNumber(texture.image) } },
      castsShadow,
    }));
    const cameras = compiled.cameras.map(({ id, fov, source }) => ({
      id,
      fov,
      ...(typeof source === "number"
        ? {
            body: model.cam_bodyid[source],
            position: vec3At(model.cam_pos, source),
            quat: quatAt(model.cam_quat, source),
          }
        : source),
    }));
    const assets = { meshes: meshes.map(packed), textures: await Promise.all(textures.map(dataUrlOf)) };
    return { key: compiled.key, ...lighting, bodies, moving, shapes, cameras, ...assets };
  } finally {
    compiled.release();
  }
}

/** A watched world's recent poses. Commands run far faster than real time, so a viewer plays these back. */
export class PoseHistory {
  readonly #world: World;
  readonly #stepsPerSample: number;
  #samples: { number: number; time: number; qpos: Float64Array }[] = [];
  #steps = 0;

  constructor(world: World) {
    this.#world = world;
    this.#stepsPerSample = Math.ceil(SAMPLE_INTERVAL_S / world.timestep);
  }

  step(): void {
    if (++this.#steps % this.#stepsPerSample) return;
    const { time, qpos } = this.#world.data;
    if (this.#samples.push({ number: this.#steps, time, qpos: qpos.slice() }) > MAX_SAMPLES) this.#samples.shift();
  }

  /** The frames after `cursor`, and then the present one. With no cursor, only the present one. */
  since(cursor = this.#steps): { viewerFrames: ViewerFrame[]; cursor: number } {
    const fresh = this.#samples.filter(({ number }) => number > cursor);
    const viewerFrames = fresh.map(({ time, qpos }) => viewerFrameOf(this.#world, time, qpos));
    return { viewerFrames: [...viewerFrames, viewerFrameOf(this.#world)], cursor: this.#steps };
  }
}
