// Renders a copy of an emulated arm's world. A picture takes longer than a servo's reply may, so this is its own
// process.

import { exitWithParent } from "../../../platform/child-process.ts";
import { RpcPeer } from "../../../platform/rpc.ts";
import type { Camera } from "../../../sim/model/cameras.ts";
import { nameOf } from "../../../sim/model/tree.ts";
import { type CameraRequest, locate, observe } from "../../../sim/world/camera.ts";
import { World } from "../../../sim/world/world.ts";
import type { UnitCamera } from "../../units/unit.ts";
import type { EmulatorScene } from "./physics-process.ts";

const SIZE_PX = { width: 640, height: 480 };
/** As shares of the picture's sides: where it looks for the table. */
const GRID = [0.15, 0.38, 0.62, 0.85];
const MIN_TABLE_POINTS = 4;
const TABLE_TOLERANCE_M = 0.001;

/** What an owner would have told `unit camera`. */
type CameraSetup = Omit<UnitCamera, "source">;

let world: World;

/** Pixels that show the surface on which the arm stands. */
function tablePoints(shot: CameraRequest, tableHeight: number): CameraSetup["points"] {
  const pixels = GRID.flatMap((v) => GRID.map((u): [number, number] => [u * SIZE_PX.width, v * SIZE_PX.height]));
  return pixels.flatMap(([u, v]) => {
    const pixel: [number, number] = [Math.round(u), Math.round(v)];
    try {
      const { position } = locate(world, shot, pixel);
      return Math.abs(position[2] - tableHeight) < TABLE_TOLERANCE_M ? [{ pixel, position }] : [];
    } catch {
      // It shows only background.
      return [];
    }
  });
}

/** The link that a camera rides on, if it moves. */
function linkOf({ source }: Camera): string | undefined {
  const { model } = world;
  const body = typeof source === "number" ? model.cam_bodyid[source] : source.body;
  return model.body_weldid[body] ? nameOf(model, "body", body).split("/").at(-1) : undefined;
}

const operations = {
  /** `top` comes first, since it is the best for finding things on the table. */
  async open({ definition, seed, sources, robotId }: EmulatorScene): Promise<CameraSetup[]> {
    world = new World(definition, seed, sources);
    const cameras = world.compiled.cameras.toSorted((a, b) => +(b.id === "top") - +(a.id === "top"));
    // The first picture builds the scene, which a client should not have to wait for.
    await observe(world, { camera: cameras[0].id, ...SIZE_PX });
    const base = definition.devices?.find((device) => device.id === robotId)?.at;
    return cameras.map((camera) => {
      const { id: name, fov } = camera;
      const on = linkOf(camera);
      const points = on ? [] : tablePoints({ camera: name, ...SIZE_PX }, base?.[2] ?? 0);
      return { ...SIZE_PX, name, on, fov, points: points.length < MIN_TABLE_POINTS ? [] : points };
    });
  },

  async picture({ camera, poses }: { camera: string; poses: number[] }): Promise<Uint8Array> {
    world.data.qpos.set(poses);
    return (await observe(world, { camera, ...SIZE_PX })).jpeg;
  },
};

export type CameraOperations = typeof operations;

exitWithParent();
new RpcPeer(process, operations, console.error);
