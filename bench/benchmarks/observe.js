import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { distance } from "../../test/support/geometry.ts";
import { openWorld } from "../../test/support/worlds.ts";
import { withHost } from "../client.js";
import { exportScene } from "../export-scene.js";
import { sharedModels } from "../models.js";
import { seededMoves } from "../moves.js";
import { runPeer, SCRATCH } from "../peers.js";
import { milliseconds, speedup } from "../report.js";
import { median, quantile } from "../statistics.js";

const SIZE = { width: 640, height: 480 };
/** Each turn of each side draws these, and times all but the first few. */
const FRAMES = 25;
const UNTIMED = 5;
const TURNS = 4;

/** `least` is how many times as fast as each peer. */
const VIEWS = [
  { name: "simulation/warehouse", camera: "overview", least: { MuJoCo: 6, PyBullet: 15 } },
  { name: "simulation/warehouse", camera: "wrist", least: { MuJoCo: 4 } },
  { name: "so101/scene.xml", camera: "overview", least: { MuJoCo: 15 } },
];
const PEERS = { MuJoCo: "mujoco_frames.py", PyBullet: "pybullet_frames.py" };

export async function* run() {
  const rows = [];
  for (const view of VIEWS) rows.push(...(await compare(view)));
  yield {
    title: `${TURNS * (FRAMES - UNTIMED)} frames of ${SIZE.width}×${SIZE.height} with shadows, each after a move`,
    rows,
  };
}

/** The sides take turns, since this kind of machine changes its speed from one minute to the next. */
async function compare(view) {
  const { name, camera, least } = view;
  const folder = join(SCRATCH, "scenes", `${name}-${camera}`.replace(/\W/g, "-"));
  const times = { Armature: [], MuJoCo: [], PyBullet: [] };
  const keep = (side, frames) => times[side].push(...frames.slice(UNTIMED).map(({ millis }) => millis));
  await withHost({ project: sharedModels() }, async (call) => {
    await call("launch", { world: name });
    for (let turn = 1; turn <= TURNS; turn++) {
      const shots = await observeAfter(seededMoves(name, FRAMES, turn), camera, call);
      keep("Armature", shots);
      const scene = sceneFor(view, shots, folder);
      writeFileSync(join(folder, "Armature.jpg"), shots.at(-1).jpeg);
      for (const peer of Object.keys(least)) {
        const { frames } = await runPeer(PEERS[peer], { ...scene, lastPicture: join(folder, `${peer}.jpg`) });
        for (const [index, { eye }] of frames.entries())
          assert.ok(distance(eye, shots[index].pose.position) < 1e-3, `${peer} drew from another place than Armature.`);
        keep(peer, frames);
      }
    }
  });
  return Object.keys(least).map((peer) => ({
    World: name,
    Camera: camera,
    "Our median": milliseconds(median(times.Armature)),
    "Our 95th percentile": milliseconds(quantile(times.Armature, 0.95)),
    Peer: peer,
    "Its median": milliseconds(median(times[peer])),
    Target: `${least[peer]}×`,
    Speed: speedup(median(times[peer]) / median(times.Armature), least[peer]),
  }));
}

async function observeAfter(moves, camera, call) {
  const shots = [];
  for (const move of moves) {
    const { joints } = await call("ik", move);
    const began = performance.now();
    const { pose, jpeg } = await call("observe", { camera, ...SIZE });
    shots.push({ millis: performance.now() - began, joints, pose, jpeg });
  }
  return shots;
}

function sceneFor({ name, camera }, shots, folder) {
  const world = openWorld(name);
  const positions = shots.map(({ joints }) => {
    for (const { name, qpos } of world.robot(undefined).joints) world.data.qpos[qpos] = joints[name];
    return [...world.data.qpos];
  });
  const scene = exportScene(world, camera, folder);
  world.dispose();
  return { ...scene, ...SIZE, positions };
}
