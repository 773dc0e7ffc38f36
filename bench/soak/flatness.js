import { readdirSync } from "node:fs";
import { descendantsOf, descriptorsOf, inspect, sum } from "../processes.js";
import { judged } from "../report.js";
import { median } from "../statistics.js";

/** How far each may rise from the second part of the run to the last. The first is the warm-up. */
const ALLOWED = {
  "Host under load, MiB": 20,
  "Oldest worker under load, MiB": 20,
  "All at rest, MiB": 40,
  Descriptors: 0,
  Threads: 0,
  Processes: 0,
  Files: 0,
};

const programOf = ({ command }) => /dist\/(\S+)\.js/.exec(command)?.[1] ?? "host";

export function memoryOf(site, oldest) {
  return [site.info.pid, oldest.pid].map((pid) => inspect(pid)?.mib ?? Number.NaN);
}

/** `atWork` has `memoryOf` after each round. The rest is counted now. */
export function figuresOf(site, atWork) {
  const all = [inspect(site.info.pid), ...descendantsOf(site.info.pid)];
  return {
    "Host under load, MiB": median(atWork.map(([host]) => host)),
    "Oldest worker under load, MiB": median(atWork.map(([, worker]) => worker)),
    "All at rest, MiB": sum(all, ({ mib }) => mib),
    Descriptors: sum(all, descriptorsOf),
    Threads: sum(all, ({ threads }) => threads),
    Processes: all.length,
    // The home, the project and the host's temporary folder.
    Files: readdirSync(site.folder, { recursive: true }).length,
    processes: all.map((one) => ({
      program: programOf(one),
      pid: one.pid,
      mib: Math.round(one.mib),
      descriptors: descriptorsOf(one),
    })),
  };
}

/** It shows whether a rise is one process's growth, or comes from which processes are there. */
export function memoryByProgram(parts) {
  const programs = [...new Set(parts.flatMap(({ processes }) => processes.map(({ program }) => program)))];
  const cellOf = (processes, name) =>
    processes
      .filter(({ program }) => program === name)
      .map(({ pid, mib, descriptors }) => `${pid}: ${mib}/${descriptors}`)
      .join(", ");
  return {
    title: "Each process at rest: its id, then its MiB and descriptors",
    rows: programs.map((name) => ({
      Program: name,
      ...Object.fromEntries(parts.map(({ processes }, at) => [`Part ${at + 1}`, cellOf(processes, name)])),
    })),
  };
}

export function flatness(parts) {
  const cells = (cellOf) => Object.fromEntries(Object.keys(ALLOWED).map((figure) => [figure, cellOf(figure)]));
  const riseOf = (figure) => {
    const rise = parts.at(-1)?.[figure] - parts[1]?.[figure];
    return judged(rise.toFixed(0), rise <= ALLOWED[figure]);
  };
  return {
    title: "Each part's medians at work, and its counts after a rest. The rise is from the second part to the last",
    rows: [
      ...parts.map((part, at) => ({ Part: `${at + 1}`, ...cells((figure) => part[figure].toFixed(0)) })),
      { Part: "Rise", ...cells(riseOf) },
      { Part: "Allowed", ...cells((figure) => `${ALLOWED[figure]}`) },
    ],
  };
}
