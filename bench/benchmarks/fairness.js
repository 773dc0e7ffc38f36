import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Site } from "../../test/support/host.ts";
import { largePictures, longTrials, SHORT_TRIALS, sleepingPrograms } from "../../test/support/loads.ts";
import { Rig } from "../../test/support/rig.ts";
import { descendantsOf, inspect, sum } from "../processes.js";
import { judged } from "../report.js";

const MAX_CALL_MS = 1500;
const MAX_MEMORY_MIB = 1536;
const ROUNDS = 8;
const BETWEEN_ROUNDS_MS = 500;
const SAMPLE_EVERY_MS = 20;
const LOADS = {
  None: async () => ({ failures: [], end() {} }),
  "16 sleeping programs": sleepingPrograms,
  "Long trials": longTrials,
  "16 pictures of 4096×4096": largePictures,
};

export async function* run() {
  const rows = [];
  for (const [name, start] of Object.entries(LOADS)) rows.push({ Load: name, ...(await measure(start)) });
  yield {
    title: `The longest of ${ROUNDS} calls while another principal loads a host of ${availableParallelism()} cores. Targets: under ${MAX_CALL_MS} ms, and under ${MAX_MEMORY_MIB} MiB`,
    rows,
  };
}

async function timed(call) {
  const began = performance.now();
  await call();
  return performance.now() - began;
}

/** Each load gets a new host, on which the timed principal has run no program yet. */
async function measure(start) {
  const site = await Site.start();
  const [loader, other, rig] = [await site.agent("loader"), await site.agent("other"), await Rig.start(site, "so101")];
  const memory = () => sum([inspect(site.info.pid), ...descendantsOf(site.info.pid)], ({ mib }) => mib);
  let peak = 0;
  const sampler = setInterval(() => (peak = Math.max(peak, memory())), SAMPLE_EVERY_MS);
  try {
    const channel = await rig.open(other);
    // A world for each worker, so that one shares its worker with the load.
    const worlds = [];
    while (worlds.length < Math.min(32, availableParallelism()))
      worlds.push(await other.launch("simulation/warehouse"));
    const calls = {
      "1 + 1": () => worlds[0].call("evaluate_code", { code: "1 + 1" }),
      describe_world: () => Promise.all(worlds.map((world) => world.describe())),
      "Dry run": () => channel.call("run_program", { code: "await robot.moveTo([0.2, 0, 0.15])", dryRun: true }),
    };
    const load = await start(loader);
    const longest = {};
    for (let round = 0; round < ROUNDS; round++) {
      await sleep(BETWEEN_ROUNDS_MS);
      for (const [name, call] of Object.entries(calls)) longest[name] = Math.max(longest[name] ?? 0, await timed(call));
    }
    const peakOfRounds = peak;
    const trials = await timed(() => other.call("sim_trials", SHORT_TRIALS));
    await load.end();
    if (load.failures.length) throw new Error(`The load failed: ${load.failures[0]}`);
    const cells = Object.entries(longest).map(([name, ms]) => [name, judged(`${ms.toFixed(0)} ms`, ms < MAX_CALL_MS)]);
    return {
      ...Object.fromEntries(cells),
      Memory: judged(`${peakOfRounds.toFixed(0)} MiB`, peakOfRounds < MAX_MEMORY_MIB),
      "4 short trials": `${trials.toFixed(0)} ms`,
      "Memory with those": `${peak.toFixed(0)} MiB`,
    };
  } finally {
    clearInterval(sampler);
    await site.close();
    await rig.close();
  }
}
