import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../test/support/host.ts";
import { SCRATCH } from "./peers.js";
import { CannotRun } from "./report.js";

export const RELEASE = { version: "0.1.0", commit: "65647d3" };

/** The folder of a built copy of the release: ARMATURE_BENCH_RELEASE, or else one built once from the git history. */
export function builtRelease() {
  if (process.env.ARMATURE_BENCH_RELEASE) return process.env.ARMATURE_BENCH_RELEASE;
  const folder = join(SCRATCH, `release-${RELEASE.commit}`);
  const marker = join(folder, ".built");
  if (existsSync(marker)) return folder;
  console.error(`Building release ${RELEASE.version} in ${folder}.`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const archive = join(folder, "source.tar");
  run(ROOT, "git", "archive", "--output", archive, RELEASE.commit);
  run(folder, "tar", "-xf", archive);
  run(folder, "npm", "ci");
  run(folder, "npm", "run", "build");
  writeFileSync(marker, "");
  return folder;
}

function run(cwd, command, ...args) {
  const { status, stderr, error } = spawnSync(command, args, { cwd, encoding: "utf8", timeout: 600_000 });
  if (status !== 0)
    throw new CannotRun(
      `\`${command} ${args.join(" ")}\` failed: ${error?.message ?? stderr.trim().slice(-500)}\n` +
        `The release is built from the full git history. Or set ARMATURE_BENCH_RELEASE to a built copy of ${RELEASE.commit}.`,
    );
}
