// Installs the package as its users do, from a tarball and from a git URL, and uses it outside the checkout.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import sharp from "sharp";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const SHIPPED =
  /^(package\.json|LICENSE|(README|CHANGELOG)\.md|(bin|devices|docs|sandbox|skills|worlds)\/.+|dist\/.+\.(c?js|d\.ts|wasm)|dist\/page\/.+)$/;
const STALE = "dist/platform/since-removed.js";
/** `npm run` would hand down this checkout's settings and programs. */
const ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_(?!config_)|^npm_.*prefix/.test(name))),
  PATH: process.env.PATH.split(":")
    .filter((folder) => !folder.endsWith("node_modules/.bin"))
    .join(":"),
};

const CONSUMER = `
import { CommandAGI } from "armature";

export async function use(cagi: CommandAGI): Promise<number> {
  const world = await cagi.launch("simulation/warehouse");
  // @ts-expect-error This passes if the package's types have decayed to any.
  await world.sim.ik({ target: "up" });
  // @ts-expect-error So does this.
  (await cagi.threads.create({ intent: "Sort the parcels" })).noSuchField;
  return (await world.sim.ik({ target: [0.3, 0, 0.4] })).error;
}

console.log(new CommandAGI({ apiKey: "cagi_unused", baseUrl: "http://127.0.0.1:1" }).baseUrl);
`;

function run(cwd, program, ...args) {
  try {
    return execFileSync(program, args, { cwd, env: ENV, encoding: "utf8", stdio: "pipe", timeout: 600_000 });
  } catch (error) {
    throw new Error(`${error.message}\n${error.stdout ?? ""}`);
  }
}

function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** A repository of the working tree as it is now, committed or not. */
function snapshot(folder) {
  const paths = run(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  for (const path of paths) if (path && existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(folder, path));
  const settings = ["user.name=check", "user.email=check@example.invalid", "commit.gpgsign=false"];
  run(folder, "git", "init");
  run(folder, "git", "add", ".");
  run(folder, "git", ...settings.flatMap((setting) => ["-c", setting]), "commit", "--message", "Snapshot");
  return folder;
}

function pack(source) {
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  write(join(source, STALE), "");
  const tarball = join(source, run(source, "npm", "pack", "--silent").trim().split("\n").at(-1));
  const paths = run(source, "tar", "-tzf", tarball)
    .trim()
    .replaceAll(/^package\//gm, "")
    .split("\n");
  const strays = paths.filter((path) => path === STALE || !SHIPPED.test(path));
  assert.deepEqual(strays, [], `The tarball should not hold ${strays.join(", ")}.`);
  run(ROOT, join(ROOT, "node_modules/.bin/publint"), "run", tarball, "--strict");
  console.log(`The tarball holds ${paths.length} files, and publint passes it.`);
  return tarball;
}

async function installAndUse(folder, spec) {
  const { devDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  write(join(folder, "package.json"), JSON.stringify({ private: true, type: "module" }));
  run(folder, "npm", "install", "--no-audit", "--no-fund", spec, `@types/node@${devDependencies["@types/node"]}`);

  for (const command of ["armature", "commandagi"]) {
    run(folder, join(folder, "node_modules/.bin", command), "demo", "--out", `${command}.jpg`);
    const picture = sharp(join(folder, `${command}.jpg`));
    assert.equal((await picture.metadata()).format, "jpeg");
    assert.ok((await picture.stats()).entropy > 4, `${command} demo drew a blank picture.`);
  }

  write(join(folder, "consumer.ts"), CONSUMER);
  const flags = ["--strict", "--module", "nodenext", "--target", "esnext", "--types", "node"];
  run(folder, join(ROOT, "node_modules/.bin/tsc"), ...flags, "consumer.ts");
  assert.equal(run(folder, process.execPath, "consumer.js").trim(), "http://127.0.0.1:1");
}

const scratch = mkdtempSync(join(tmpdir(), "armature-install-"));
try {
  const source = snapshot(join(scratch, "source"));
  const specs = { tarball: pack(source), git: `git+${pathToFileURL(source)}` };
  for (const [kind, spec] of Object.entries(specs)) {
    await installAndUse(join(scratch, kind), spec);
    console.log(`Installed from ${kind}: both commands run the demo, and the SDK loads and type-checks.`);
  }
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
