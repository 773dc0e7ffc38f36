// Renders a copy of an emulated arm's world. A picture takes longer than a servo's reply may, so this is its own
// process.

import { exitWithParent } from "../../../platform/child-process.ts";
import { RpcPeer } from "../../../platform/rpc.ts";
import { type CameraRequest, locate, observe } from "../../../sim/world/camera.ts";
import { World } from "../../../sim/world/world.ts";
import type { UnitCamera } from "../../units/unit.ts";
import type { EmulatorScene } from "./physics-process.ts";

const SIZE_PX = { width: 640, height: 480 };
/** As shares of the picture's sides: where it looks for the table. */
const GRID = [0.15, 0.38, 0.62, 0.85];
const TABLE_TOLERANCE_M = 0.001;

/** What an owner would have told `unit camera`. */
type CameraSetup = Omit<UnitCamera, "source">;

let world: World;
let shot: CameraRequest;

/** Pixels that show the surface on which the arm stands. */
function tablePoints(tableHeight: number): CameraSetup["points"] {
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

const operations = {
  async open({ definition, seed, sources, robotId }: EmulatorScene): Promise<CameraSetup> {
    world = new World(definition, seed, sources);
    const { cameras } = world.compiled;
    const { id, fov } = cameras.find((camera) => camera.id === "top") ?? cameras[0];
    shot = { camera: id, ...SIZE_PX };
    // The first picture builds the scene, which a client should not have to wait for.
    await observe(world, shot);
    const base = definition.devices?.find((device) => device.id === robotId)?.at;
    return { ...SIZE_PX, name: id, fov, points: tablePoints(base?.[2] ?? 0) };
  },

  async picture(poses: number[]): Promise<Uint8Array> {
    world.data.qpos.set(poses);
    return (await observe(world, shot)).jpeg;
  },
};

export type CameraOperations = typeof operations;

exitWithParent();
new RpcPeer(process, operations, console.error);
