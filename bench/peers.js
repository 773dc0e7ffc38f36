import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { ROOT } from "../test/support/host.ts";
import { CannotRun } from "./report.js";

export const SCRATCH = join(ROOT, ".bench");
const PACKAGES = ["python=3.12", "mujoco-python=3.12", "pybullet=3.25", "pillow"];
const INSTALLERS = ["micromamba", "mamba", "conda"];
/** The status with which a peer's script says that the system lacks something. */
const LACKING = 3;

/** Runs a script in peers/. It reads JSON, and answers on a descriptor of its own, since the peers print banners. */
export async function runPeer(script, request) {
  const child = spawn(peerPython(), [join(ROOT, "bench/peers", script)], {
    stdio: ["pipe", "ignore", "pipe", "pipe"],
    timeout: 600_000,
  });
  // One that ends before it has read says why by its status.
  child.stdin.on("error", () => {}).end(JSON.stringify(request));
  const [[status], stderr, answer] = await Promise.all([
    once(child, "close"),
    text(child.stderr),
    text(child.stdio[3]),
  ]);
  if (status === LACKING) throw new CannotRun(stderr.trim());
  if (status !== 0) throw new CannotRun(`The peer ${script} failed: ${stderr}`);
  return JSON.parse(answer);
}

function peerPython() {
  if (process.env.ARMATURE_BENCH_PYTHON) return process.env.ARMATURE_BENCH_PYTHON;
  const prefix = join(SCRATCH, "peers");
  // Named for the packages and written last, so that an older or interrupted install is done again.
  const stamp = join(prefix, PACKAGES.join(","));
  if (!existsSync(stamp)) {
    install(prefix);
    writeFileSync(stamp, "");
  }
  return join(prefix, "bin/python");
}

function install(prefix) {
  const installer = INSTALLERS.find((program) => spawnSync(program, ["--version"]).status === 0);
  if (!installer)
    throw new CannotRun(
      `The peers come from conda-forge, and none of ${INSTALLERS.join(", ")} is on PATH. Install one, or set ARMATURE_BENCH_PYTHON to a Python that has mujoco, pybullet and pillow.`,
    );
  console.error(`Installing ${PACKAGES.join(", ")} into ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  const flags = ["--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  if (spawnSync(installer, ["create", ...flags, ...PACKAGES], { stdio: ["ignore", 2, 2] }).status !== 0)
    throw new CannotRun(`${installer} could not install the peers.`);
}
