import { execFileSync } from "node:child_process";
import { globSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BARE_ENV, ROOT, temporaryFolder } from "../../test/support/host.ts";
import { builtRelease, RELEASE } from "../released.js";

const TRIALS = {
  world: "simulation/desk",
  trials: 12,
  code: "await robot.pick('cube_red'); await robot.place('tray'); await robot.home()",
  success: "world.inside('cube_red', 'tray')",
};
const SIZES = [
  [640, 480],
  [224, 224],
];

/** The whole command, with two cameras. */
function timeExport(root, [width, height]) {
  const cwd = temporaryFolder();
  try {
    writeFileSync(join(cwd, "trials.json"), JSON.stringify(TRIALS));
    const options = `--out set --cameras overview,top --width ${width} --height ${height} --home home --json`;
    const args = [join(root, "bin/armature.js"), "export", "trials.json", ...options.split(" ")];
    const began = performance.now();
    const { frames } = JSON.parse(execFileSync(process.execPath, args, { cwd, env: BARE_ENV }));
    const rate = (1000 * frames) / (performance.now() - began);
    const bytes = globSync("set/**/*.{mp4,parquet}", { cwd }).reduce(
      (sum, path) => sum + statSync(join(cwd, path)).size,
      0,
    );
    return { rate, kib: bytes / frames / 1024 };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

export async function* run() {
  const rows = SIZES.map((size) => {
    const [now, released] = [ROOT, builtRelease()].map((root) => timeExport(root, size));
    return {
      Pictures: size.join("×"),
      "Frames a second": now.rate.toFixed(0),
      [`In ${RELEASE.version}`]: released.rate.toFixed(0),
      "KiB a frame": now.kib.toFixed(1),
      [`KiB in ${RELEASE.version}`]: released.kib.toFixed(1),
    };
  });
  yield { title: `armature export of ${TRIALS.trials} trials, with two cameras`, rows };
}
