import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { ROOT } from "../test/support/host.ts";
import { CannotRun } from "./report.js";

export const SCRATCH = join(ROOT, ".bench");
const PYTHON = {
  folder: "peers",
  packages: ["python=3.12", "mujoco-python=3.12", "pybullet=3.25", "pillow", "websockets", "msgpack-python"],
  otherwise: "set ARMATURE_BENCH_PYTHON to a Python that has mujoco, pybullet, pillow, websockets and msgpack",
};
const OMPL = {
  folder: "ompl",
  packages: ["ompl=1.7", "libmujoco=3.12", "libboost-headers=1.88", "eigen", "nlohmann_json", "gxx"],
  otherwise: "set ARMATURE_BENCH_OMPL to a conda environment that has them",
};
const INSTALLERS = ["micromamba", "mamba", "conda"];
/** The status with which a peer's script says that the system lacks something. */
const LACKING = 3;

function spawnScript(script, options) {
  const python = process.env.ARMATURE_BENCH_PYTHON || join(installed(PYTHON), "bin/python");
  return spawn(python, ["-B", join(ROOT, "bench/peers", script)], options);
}

/** Starts a script in peers/ whose first line ends with its address. */
export async function startServer(script) {
  const child = spawnScript(script, { stdio: ["ignore", "pipe", "inherit"] });
  for await (const line of createInterface({ input: child.stdout }))
    return { url: line.split(" ").at(-1), close: () => child.kill() };
  throw new CannotRun(`The server ${script} did not start. To run it, ${PYTHON.otherwise}.`);
}

/** Runs a script in peers/. It reads JSON, and answers on a descriptor of its own, since the peers print banners. */
export async function runPeer(script, request) {
  const child = spawnScript(script, { stdio: ["pipe", "ignore", "pipe", "pipe"], timeout: 600_000 });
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

/** Starts peers/ompl_plan.cpp. `plan` gives it one problem at a time. */
export function startOmpl() {
  const child = spawn(builtOmplDriver(), { stdio: ["pipe", "pipe", "inherit"] });
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  child.stdin.on("error", () => {});
  return {
    async plan(problem) {
      child.stdin.write(`${JSON.stringify(problem)}\n`);
      const { done, value } = await answers.next();
      if (done) throw new CannotRun("The peer ompl_plan.cpp ended without an answer.");
      return JSON.parse(value);
    },
    close: () => child.stdin.end(),
  };
}

function builtOmplDriver() {
  const prefix = process.env.ARMATURE_BENCH_OMPL || installed(OMPL);
  const [source, program] = [join(ROOT, "bench/peers/ompl_plan.cpp"), join(SCRATCH, "ompl_plan")];
  if (existsSync(program) && statSync(program).mtimeMs > statSync(source).mtimeMs) return program;
  const includes = ["", "ompl-1.7", "eigen3"].flatMap((folder) => ["-isystem", join(prefix, "include", folder)]);
  const libraries = [`-L${prefix}/lib`, `-Wl,-rpath,${prefix}/lib`, "-lompl", "-lmujoco"];
  const flags = ["-std=c++20", "-O2", "-DNDEBUG", ...includes, source, "-o", program, ...libraries];
  mkdirSync(SCRATCH, { recursive: true });
  if (spawnSync(join(prefix, "bin/g++"), flags, { stdio: ["ignore", 2, 2] }).status !== 0)
    throw new CannotRun(`The compiler in ${prefix} could not build ${source}.`);
  return program;
}

/** The folder of a conda environment with these packages. */
function installed({ folder, packages, otherwise }) {
  const prefix = join(SCRATCH, folder);
  // Named for the packages and written last, so that an older or interrupted install is done again.
  const stamp = join(prefix, packages.join(","));
  if (existsSync(stamp)) return prefix;
  const installer = INSTALLERS.find((program) => spawnSync(program, ["--version"]).status === 0);
  if (!installer)
    throw new CannotRun(
      `The peers need ${packages.join(", ")} from conda-forge, and none of ${INSTALLERS.join(", ")} is on PATH. Install one, or ${otherwise}.`,
    );
  console.error(`Installing ${packages.join(", ")} into ${prefix}`);
  rmSync(prefix, { recursive: true, force: true });
  const flags = ["--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  if (spawnSync(installer, ["create", ...flags, ...packages], { stdio: ["ignore", 2, 2] }).status !== 0)
    throw new CannotRun(`${installer} could not install the peers.`);
  writeFileSync(stamp, "");
  return prefix;
}
