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
const WARM_UP = 10;
const FRAMES = 100;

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
  yield { title: `${FRAMES} frames of ${SIZE.width}×${SIZE.height} with shadows, each after a move`, rows };
}

async function compare(view) {
  const folder = join(SCRATCH, "scenes", `${view.name}-${view.camera}`.replace(/\W/g, "-"));
  const shots = await observeOverMcp(view);
  const scene = sceneFor(view, shots, folder);
  writeFileSync(join(folder, "Armature.jpg"), shots.at(-1).jpeg);
  const timesOf = (frames) => frames.slice(WARM_UP).map(({ millis }) => millis);
  const ours = timesOf(shots);
  return Object.entries(view.least).map(([peer, least]) => {
    const { frames } = runPeer(PEERS[peer], { ...scene, lastPicture: join(folder, `${peer}.jpg`) });
    for (const [index, { eye }] of frames.entries())
      assert.ok(distance(eye, shots[index].pose.position) < 1e-3, `${peer} drew from another place than Armature did.`);
    const theirs = median(timesOf(frames));
    return {
      World: view.name,
      Camera: view.camera,
      "Our median": milliseconds(median(ours)),
      "Our 95th percentile": milliseconds(quantile(ours, 0.95)),
      Peer: peer,
      "Its median": milliseconds(theirs),
      Target: `${least}×`,
      Speed: speedup(theirs / median(ours), least),
    };
  });
}

function observeOverMcp({ name, camera }) {
  return withHost({ project: sharedModels() }, async (call) => {
    await call("launch", { world: name });
    const shots = [];
    for (const move of seededMoves(name, WARM_UP + FRAMES)) {
      const { joints } = await call("ik", move);
      const began = performance.now();
      const { pose, jpeg } = await call("observe", { camera, ...SIZE });
      shots.push({ millis: performance.now() - began, joints, pose, jpeg });
    }
    return shots;
  });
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
