import { existsSync } from "node:fs";
import { join } from "node:path";
import { ArmatureError } from "../../src/platform/errors.ts";
import { DEFAULT_LIMITS } from "../../src/platform/limits.ts";
import { between, seededRandom } from "../../src/robot/random.ts";
import { runCommand } from "../../src/sim/skills/run-command.ts";
import { digestOf } from "../../src/sim/world/state.ts";
import { SHARED } from "./host.ts";
import { finish, openWorld } from "./worlds.ts";

export const HAS_SHARED_OBJECTS = existsSync(join(SHARED, "objects"));

/** In kilograms, from the set's own table. */
export const SCANS = {
  banana: 0.066,
  bowl: 0.147,
  foam_brick: 0.028,
  gelatin_box: 0.097,
  hammer: 0.665,
  large_marker: 0.0158,
  lemon: 0.029,
  mug: 0.118,
  mustard_bottle: 0.603,
  tomato_soup_can: 0.349,
};
export const ARMS = { Panda: "models/panda/panda.xml", arm6: "arm6" };

const BIN = { id: "bin", shape: "bin", size: [0.4, 0.3, 0.12], position: [0.2, 0.5, 0.06], fixed: true };
const SPOT = [0.5, -0.05];

export function scanWorld(device, name) {
  const objects = [
    { id: "table", size: [3, 3, 0.1], position: [0, 0, -0.05], fixed: true },
    BIN,
    { id: "thing", mesh: `objects/${name}/textured.obj`, mass: SCANS[name], position: [...SPOT, 0.2] },
  ];
  const cameras = [{ id: "side", position: [1.1, -0.4, 0.5], lookAt: [0.42, 0.1, 0.08] }];
  return openWorld({ devices: [{ id: "arm", device }], objects, cameras }, undefined, SHARED);
}

function command(world, name, payload, afterStep) {
  return finish(world, runCommand(world, { name, payload }, DEFAULT_LIMITS), afterStep);
}

/** Lets the object fall, well away from the arm, from a random orientation. It then lies within 4 cm of its spot. */
export function dropAtRandom(world, seed) {
  const random = seededRandom(seed);
  const { qpos } = world.compiled.objects.find(({ id }) => id === "thing");
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const quat = [normal(), normal(), normal(), normal()];
  world.reset();
  world.data.qpos.set([0.9, -0.9, 0.2, ...quat.map((part) => part / Math.hypot(...quat))], qpos);
  command(world, "sleep", { seconds: 4 });
  const lying = world.data.qpos.slice(qpos + 2, qpos + 7);
  world.reset();
  world.data.qpos.set([...SPOT.map((along) => along + between(random, -0.04, 0.04)), ...lying], qpos);
  command(world, "sleep", { seconds: 0.3 });
}

/** Picks it and places it in the bin. It is judged by where its centre of mass lies a second later. */
export function putInBin(world, afterStep = undefined) {
  const before = digestOf(world.data);
  try {
    command(world, "pick", { object: "thing" }, afterStep);
    command(world, "place", { at: "bin" }, afterStep);
  } catch (error) {
    if (!(error instanceof ArmatureError)) throw error;
    return { outcome: digestOf(world.data) === before ? "refused" : "failed", message: error.message };
  }
  command(world, "sleep", { seconds: 1 });
  const [body] = world.compiled.objects.find(({ id }) => id === "thing").bodies;
  const centre = [...world.posed().xipos.subarray(3 * body, 3 * body + 3)];
  const isInside = centre.every((along, axis) => Math.abs(along - BIN.position[axis]) < BIN.size[axis] / 2);
  return isInside ? { outcome: "placed" } : { outcome: "failed", message: `It lies at ${centre}.` };
}
