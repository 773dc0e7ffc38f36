import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { openWorld } from "../../test/support/worlds.ts";
import { withHost } from "../client.js";
import { exportScene } from "../export-scene.js";
import { runPeer, SCRATCH } from "../peers.js";
import { milliseconds, speedup } from "../report.js";
import { median } from "../statistics.js";

const WORLD = "simulation/warehouse";
const SIZE = { width: 640, height: 480 };
const HOSTS = 5;
const LATER_LAUNCHES = 5;
/** How long a host has run before its first call. */
const HOST_AGE_MS = 3000;
const MIN_SPEEDUP = 3;

export async function* run() {
  const world = openWorld(WORLD);
  const scene = exportScene(world, "overview", join(SCRATCH, "scenes", "launch"));
  const request = { ...scene, ...SIZE, positions: [...world.data.qpos] };
  world.dispose();
  const [firsts, laters, scripts] = [[], [], []];
  for (let round = 0; round < HOSTS; round++) {
    const [first, ...later] = await withHost({}, launches);
    firsts.push(first);
    laters.push(...later);
    scripts.push(await runPeer("mujoco_launch.py", request));
  }
  const theirs = median(scripts.map(({ millis }) => millis));
  const row = (name, times) => ({
    "To the first picture": name,
    Median: milliseconds(median(times)),
    Speed: speedup(theirs / median(times), MIN_SPEEDUP),
  });
  yield {
    title: `launch and observe, on ${HOSTS} hosts. Target: ${MIN_SPEEDUP} times as fast as a script with MuJoCo`,
    rows: [
      { "To the first picture": "A Python script", Median: milliseconds(theirs) },
      {
        "To the first picture": "The same, less its imports",
        Median: milliseconds(median(scripts.map(({ millis, importMillis }) => millis - importMillis))),
      },
      row("A host's first launch", firsts),
      row("Its later ones", laters),
    ],
  };
}

async function launches(call) {
  await sleep(HOST_AGE_MS);
  const times = [];
  for (let seed = 0; seed <= LATER_LAUNCHES; seed++) {
    const began = performance.now();
    await call("launch", { world: WORLD, seed });
    await call("observe", SIZE);
    times.push(performance.now() - began);
    await call("close_world");
  }
  return times;
}
