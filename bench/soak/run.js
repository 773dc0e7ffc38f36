import { setTimeout as sleep } from "node:timers/promises";
import { KEEP_ALIVE_MS } from "../../src/app/server/listen.ts";
import { descendantsOf, inspect, stillRuns, sum } from "../processes.js";
import { formatTable, judged, missesIn } from "../report.js";
import { figuresOf, flatness, memoryByProgram, memoryOf } from "./flatness.js";
import { Load } from "./load.js";
import { setUp } from "./setup.js";

const SETTLE_MS = 1000;
/** By then spare workers have ended, and the host has closed its clients' idle connections. */
const REST_MS = KEEP_ALIVE_MS + 5000;
const CENSUS_EVERY_MS = 250;
const PARTS = 5;
/** As a share of the work done. An emulator that waits for a core looks like a dead machine. */
const MAX_TRIP_SHARE = 0.05;
/** For all processes together. Past it the run ends. */
const MAX_MEMORY_MIB = 6000;
/** pino's level for errors, and what Node says of a listener that is never removed. */
const COMPLAINT = /"level":[56]0|Warning:/;

const everyProcess = () => [inspect(process.pid), ...descendantsOf(process.pid)];
const count = (Check, found) => ({ Check, Found: judged(`${found}`, found === 0) });

/** Whether every check was met. `share` is the part of one core that all processes together may use. */
export async function soak({ minutes, seed, share }) {
  const [cleanUps, seen, ending] = [[], new Map(), new AbortController()];
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => ending.abort(signal));
  process.on("unhandledRejection", (error) => ending.abort(error));
  const census = setInterval(() => {
    const all = descendantsOf(process.pid);
    for (const one of all) seen.set(`${one.pid} ${one.startedAt}`, one);
    if (sum(all, ({ mib }) => mib) > MAX_MEMORY_MIB) ending.abort(`over ${MAX_MEMORY_MIB} MiB`);
  }, CENSUS_EVERY_MS);
  const tables = [];
  const checks = [];
  try {
    const setup = await setUp(cleanUps);
    const { site, agents } = setup;
    site.child.once("exit", () => ending.abort("the host ended"));
    const load = new Load(setup, seed);
    const { parts, cores } = await repeat(site, load, { minutes, share }, ending.signal);
    tables.push(
      flatness(parts),
      memoryByProgram(parts),
      workOf(load, `${minutes} minutes, seed ${seed}, ${cores.toFixed(2)} of a core`),
    );
    checks.push(
      count(`Ended early${ending.signal.aborted ? `: ${ending.signal.reason}` : ""}`, +ending.signal.aborted),
    );
    if (!ending.signal.aborted) {
      const lists = await Promise.all(agents.map((agent) => agent.call("list_embodiments")));
      checks.push(
        count(
          "Worlds left open",
          sum(lists, ({ embodiments }) => embodiments.length),
        ),
      );
    }
    await site.stopHost();
    const complaints = site.log.split("\n").filter((line) => COMPLAINT.test(line));
    for (const line of complaints.slice(0, 20)) console.error(line);
    checks.push(count("Errors and warnings in the host's log", complaints.length));
    checks.push(count("The host's exit status", site.child.exitCode));
    checks.push(count("The status of `journal verify`", (await site.cli(["journal", "verify"])).status));
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
    clearInterval(census);
  }
  await sleep(SETTLE_MS);
  const left = [...seen.values()].filter(stillRuns);
  for (const { pid, command } of left) console.error(`Still running: ${pid} ${command}`);
  checks.push(count(`Processes still running, of ${seen.size} seen`, left.length));
  tables.push({ title: "At the end", rows: checks });
  for (const table of tables) console.log(`\n${formatTable(table)}`);
  const misses = sum(tables, missesIn);
  console.log(misses ? `\nChecks missed: ${misses}.` : "\nEvery check is met.");
  return misses === 0;
}

/** Rounds of load, paced to keep to the share. The rest after each part does not count towards the minutes. */
async function repeat(site, load, { minutes, share }, signal) {
  const cpuSeconds = () => sum(everyProcess(), (one) => one.cpuSeconds);
  const [parts, shares] = [[], []];
  while (parts.length < PARTS && !signal.aborted) {
    const [atWork, beganAt, cpuBefore] = [[], performance.now(), cpuSeconds()];
    const seconds = () => (performance.now() - beganAt) / 1000;
    const cores = () => (cpuSeconds() - cpuBefore) / seconds();
    const going = () => seconds() < (60 * minutes) / PARTS && !signal.aborted;
    while (going()) {
      await load.round();
      atWork.push(memoryOf(site, load.oldest));
      while (going() && cores() > share) await sleep(500);
    }
    shares.push(cores());
    await load.replaceHelpers();
    await sleep(REST_MS, undefined, { signal }).catch(() => {});
    if (signal.aborted) break;
    parts.push(figuresOf(site, atWork));
    console.error(`Part ${parts.length}, ${atWork.length} rounds:`, JSON.stringify(parts.at(-1)));
  }
  return { parts, cores: sum(shares, (cores) => cores) / shares.length };
}

function workOf({ tallies, faults }, setting) {
  const injected = Object.entries(faults).map(([fault, times]) => `${fault} ${times}`);
  return {
    title: `${setting}. Faults: ${injected.sort().join(", ")}`,
    rows: Object.entries(tallies).map(([Work, { done, lost, tripped, failed }]) => ({
      Work,
      Succeeded: judged(`${done}`, done > 0),
      "Lost to a kill": `${lost}`,
      "Watchdog trips": judged(`${tripped}`, tripped <= MAX_TRIP_SHARE * done),
      Unexplained: judged(`${failed}`, failed === 0),
    })),
  };
}
