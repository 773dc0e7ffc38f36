import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SCRATCH } from "./peers.js";
import { CannotRun } from "./report.js";

export const FOLDER = join(SCRATCH, "trials");

/** `cores` is a list as taskset takes it, such as "0,1". */
export function requireCores(cores) {
  if (spawnSync("taskset", ["-c", cores, "true"]).status !== 0)
    throw new CannotRun(`This benchmark needs taskset, and the cores ${cores}.`);
}

/** Runs `armature trials` of the build in `root`, with a worker for each of `cores`. Returns its summary. */
export function timeTrials(root, input, cores) {
  const file = join(FOLDER, "trials.json");
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(file, JSON.stringify(input));
  const bin = join(root, JSON.parse(readFileSync(join(root, "package.json"), "utf8")).bin.armature);
  const args = ["-c", cores, process.execPath, bin, "trials", file, "--workers", String(cores.split(",").length)];
  return JSON.parse(execFileSync("taskset", args, { encoding: "utf8", stdio: ["ignore", "pipe", "ignore"] }));
}
