import assert from "node:assert/strict";
import { join } from "node:path";
import { Site } from "../../test/support/host.ts";
import { onTerminal } from "../../test/support/terminal.ts";
import { openWorld } from "../../test/support/worlds.ts";
import { connect } from "../client.js";
import { exportScene } from "../export-scene.js";
import { runPeer, SCRATCH, startServer } from "../peers.js";
import { milliseconds, speedup } from "../report.js";
import { median } from "../statistics.js";

const POLICY = { width: 224, height: 224, fps: 30, seconds: 2 };
const FRAMES = POLICY.fps * POLICY.seconds;
const TURNS = 3;
const LEAST = 15;
/** The peer has no guard between the policy and its servos, so the two arms end a little apart. */
const SAME_JOINT_RAD = 0.03;

const SCENES = [
  { name: "simulation/desk", cameras: ["overview", "wrist"] },
  { name: "simulation/desk", cameras: ["overview", "top"] },
  { name: "simulation/warehouse", cameras: ["overview", "wrist"] },
];

export async function* run() {
  const server = await startServer("instant_policy.py");
  const site = await Site.start();
  const rows = [];
  try {
    const { call, close } = await connect(site, "bench");
    await onTerminal(site, ["policy", "add", "instant", "--url", server.url], "yes");
    await onTerminal(site, ["grant", "add", "bench", "--on", "policy:instant", "--verbs", "use"], "yes");
    for (const scene of SCENES) rows.push(await compare(scene, server.url, call));
    await close();
  } finally {
    server.close();
    await site.close();
  }
  const size = `${POLICY.width}×${POLICY.height}`;
  yield { title: `A trial of ${FRAMES} frames, with two cameras of ${size} and one action an answer`, rows };
}

/** The sides take turns, since this kind of machine changes its speed from one minute to the next. */
async function compare({ name, cameras }, url, call) {
  const { request, jointNames } = peerRequest(name, cameras, url);
  const input = {
    world: name,
    trials: 1,
    randomize: {},
    policy: { name: "instant", cameras, units: "si", ...POLICY },
    success: "for (const [name, value] of Object.entries(robot.joints())) metric(name, value); true",
  };
  // As the peer's imports and shaders are not timed, nor is the start of our worker.
  await call("sim_trials", input);
  const times = { ours: [], peer: [] };
  for (let turn = 0; turn < TURNS; turn++) {
    const began = performance.now();
    const { metrics, simSeconds } = await call("sim_trials", input);
    times.ours.push(performance.now() - began);
    const peer = await runPeer("mujoco_policy.py", request);
    times.peer.push(1000 * peer.seconds);
    assert.equal(simSeconds, POLICY.seconds);
    for (const [at, joint] of jointNames.entries())
      assert.ok(
        Math.abs(metrics[joint].mean - peer.joints[at]) < SAME_JOINT_RAD,
        `The two ${joint} joints ended apart.`,
      );
  }
  return {
    World: name,
    Cameras: cameras.join(", "),
    "Our frame": milliseconds(median(times.ours) / FRAMES),
    "MuJoCo's frame": milliseconds(median(times.peer) / FRAMES),
    Target: `${LEAST}×`,
    Speed: speedup(median(times.peer) / median(times.ours), LEAST),
  };
}

function peerRequest(name, cameraIds, url) {
  const folder = join(SCRATCH, "scenes", `policy-${name}-${cameraIds}`.replace(/\W/g, "-"));
  const world = openWorld(name);
  const { joints } = world.robot(undefined);
  const scenes = cameraIds.map((id) => [id, exportScene(world, id, folder)]);
  const request = {
    ...POLICY,
    url,
    model: scenes[0][1].model,
    cameras: Object.fromEntries(scenes.map(([id, { camera }]) => [id, camera])),
    qpos: [...world.data.qpos],
    ctrl: [...world.controls],
    joints: joints.map(({ qpos }) => qpos),
    controls: joints.map(({ servo }) => servo.control),
    lastPicture: join(folder, "MuJoCo.png"),
  };
  world.dispose();
  return { request, jointNames: joints.map((joint) => joint.name) };
}
