// Draws a copy of an emulated arm's world. A picture takes longer than a servo may take to reply, so it is drawn apart.
import type { UnitCamera } from "../control/units.ts";
import { followParent } from "../core/child.ts";
import { Link } from "../core/link.ts";
import { locate, observe, type Shot } from "../sim/world/sight.ts";
import { World } from "../sim/world/world.ts";
import type { Stage } from "./physics-process.ts";

const SIZE = { width: 640, height: 480 };
/** As shares of the picture's sides: where it looks for the table. */
const GRID = [0.15, 0.38, 0.62, 0.85];
/** In metres. */
const LEVEL = 0.001;

/** What an owner would have told `unit camera`. */
type CameraFacts = Omit<UnitCamera, "source">;

let world: World;
let shot: Shot;

/** Pixels that show the surface on which the arm stands. */
function tablePoints(tableHeight: number): CameraFacts["points"] {
  const pixels = GRID.flatMap((v) => GRID.map((u): [number, number] => [u * SIZE.width, v * SIZE.height]));
  return pixels.flatMap(([u, v]) => {
    const pixel: [number, number] = [Math.round(u), Math.round(v)];
    try {
      const { position } = locate(world, shot, pixel);
      return Math.abs(position[2] - tableHeight) < LEVEL ? [{ pixel, position }] : [];
    } catch {
      // It shows only background.
      return [];
    }
  });
}

const operations = {
  async open({ definition, seed, sources, robotId }: Stage): Promise<CameraFacts> {
    world = new World(definition, seed, sources);
    const { cameras } = world.compiled;
    const { id, fov } = cameras.find((camera) => camera.id === "top") ?? cameras[0];
    shot = { camera: id, ...SIZE };
    // The first picture builds the scene, which a client should not have to wait for.
    await observe(world, shot);
    const base = definition.devices?.find((device) => device.id === robotId)?.at;
    return { ...SIZE, name: id, fov, points: tablePoints(base?.[2] ?? 0) };
  },

  async picture(poses: number[]): Promise<Uint8Array> {
    world.data.qpos.set(poses);
    return (await observe(world, shot)).jpeg;
  },
};

export type CameraOperations = typeof operations;

followParent();
new Link(process, operations, console.error);
