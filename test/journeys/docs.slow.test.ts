import { execFile, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, afterEach, describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS, limitsSchema } from "../../src/platform/limits.ts";
import { BARE_ENV, BIN, ROOT, Site } from "../support/host.ts";

const pages = [
  "README.md",
  ...readdirSync(join(ROOT, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const textOf = (page) => readFileSync(join(ROOT, page), "utf8");
const blocks = (kind) =>
  pages.flatMap((page) =>
    [...textOf(page).matchAll(new RegExp(`^\`\`\`${kind}\n([\\s\\S]*?)^\`\`\``, "gm"))].map(([, code]) => ({
      page,
      code,
    })),
  );
const hasCurl = spawnSync("curl", ["--version"]).status === 0;

const site = await Site.start();
const agent = await site.agent("reader");
afterEach(() => agent.closeAll());
afterAll(() => site.close());

// The project is laid out as a user's is, with the package installed in it.
const installed = join(site.project, "node_modules");
mkdirSync(join(installed, ".bin"), { recursive: true });
symlinkSync(ROOT, join(installed, "armature"));
symlinkSync(join(ROOT, "node_modules/@types"), join(installed, "@types"));
symlinkSync(BIN, join(installed, ".bin/armature"));

function run(program, args) {
  const PATH = [join(installed, ".bin"), dirname(process.execPath), BARE_ENV.PATH].join(":");
  const env = { PATH, ARMATURE_HOME: site.home, COMMANDAGI_API_KEY: agent.apiKey, HOST_URL: site.info.hostUrl };
  return promisify(execFile)(program, args, { cwd: site.project, env, timeout: 100_000 }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
}

describe("the docs' examples", () => {
  it.for(blocks("sh run"))("$page: the commands succeed", async ({ code }, { skip }) => {
    skip(code.includes("curl") && !hasCurl, "curl is not installed");
    expect((await run("bash", ["-euo", "pipefail", "-c", code])).stdout).not.toBe("");
  });

  it.each(blocks("ts"))("$page: the script type-checks, runs, and closes its world", async ({ code }) => {
    writeFileSync(join(site.project, "example.mts"), code);
    const options =
      "--strict --skipLibCheck --types node --module nodenext --target es2022 --lib es2023,esnext.disposable";
    await run(join(ROOT, "node_modules/.bin/tsc"), [...options.split(" "), "example.mts"]);
    await run(process.execPath, ["example.mjs"]);
    expect((await agent.call("list_embodiments")).embodiments).toEqual([]);
  });

  it.each(blocks("js"))("$page: the script runs as it is, and closes its world", async ({ code }) => {
    await run(process.execPath, [site.write("plain.mjs", code)]);
    expect((await agent.call("list_embodiments")).embodiments).toEqual([]);
  });

  it.each(blocks("ts program"))("$page: the program returns true", async ({ code }) => {
    const world = await agent.launch(/simulation\/\w+/.exec(code)[0], 1);
    expect((await world.call("evaluate_code", { code })).value).toBe(true);
  });

  it.each(blocks("json world"))("$page: the world launches with nothing to note", async ({ code }) => {
    site.write("worlds/example.json", code);
    expect((await agent.launch("example", 1)).launched.notes).toBeUndefined();
  });

  it.each(blocks("json config"))("$page: a host starts with the config", async ({ code }) => {
    const own = new Site();
    onTestFinished(() => own.close());
    own.configure(JSON.parse(code));
    await own.startHost();
    expect((await own.anonymous().post("list_devices")).status).toBe(200);
  });
});

it("builds and serves the device, the world and the tool that the architecture page adds", async () => {
  const own = new Site();
  onTestFinished(() => own.close());
  const copy = join(own.folder, "checkout");
  for (const part of ["bin", "devices", "dist", "sandbox", "src", "worlds", "package.json", "tsconfig.json"])
    cpSync(join(ROOT, part), join(copy, part), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  for (const [, path, code] of textOf("docs/architecture.md").matchAll(/^```\w+ (\w+\/\S+)\n([\s\S]*?)^```/gm)) {
    mkdirSync(dirname(join(copy, path)), { recursive: true });
    writeFileSync(join(copy, path), code);
  }
  const listed = textOf("src/app/server/tools.ts").replace("TOOLS = [", "TOOLS = [...censusTools,");
  writeFileSync(
    join(copy, "src/app/server/tools.ts"),
    `import { censusTools } from "../../services/census/tools.ts";\n${listed}`,
  );
  await run(join(ROOT, "node_modules/.bin/tsc"), ["--project", copy]);
  own.bin = join(copy, "bin/armature.js");
  await own.startHost();
  const newcomer = await own.agent("newcomer");
  expect(JSON.stringify(await newcomer.call("get_device", { id: "engraver" }))).toContain("laser engraver");
  await newcomer.launch("simulation/cell");
  expect(await newcomer.call("count_worlds", { world: "simulation/cell" })).toEqual({ count: 1 });
});

describe("the docs", () => {
  it("link only to files that exist", () => {
    for (const page of pages)
      for (const [, target] of textOf(page).matchAll(/\]\((?!https?:)([^)#]+)/g))
        expect(existsSync(join(ROOT, dirname(page), target)), `${page}: ${target}`).toBe(true);
  });

  it("state each limit with its default", () => {
    const rows = [...textOf("docs/limits.md").matchAll(/^\| `(\w+)` \| ([\d,]*)( MiB)?/gm)];
    expect(rows.map(([, name]) => name).sort()).toEqual(Object.keys(limitsSchema.shape).sort());
    for (const [, name, number, inMib] of rows)
      expect(number ? number.replaceAll(",", "") * (inMib ? 2 ** 20 : 1) : undefined, name).toBe(DEFAULT_LIMITS[name]);
  });
});
