import { createHash } from "node:crypto";
import { readFileSync, renameSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { jsonOf, overHttp } from "../../support/clients.ts";
import { ROOT, Site, until } from "../../support/host.ts";
import { channelOf, grant, Rig } from "../../support/rig.ts";
import { grantFiles } from "./support.ts";

const site = new Site();
const started = await site.json("init", site.project);
site.write("programs/edited.ts", "// aardvark\n");
const at = (path) => join(site.project, path);
utimesSync(at("programs/edited.ts"), 1000, 1000);
const madeAt = Date.now();
await site.startHost();
afterAll(() => site.close());
const [maker, other] = [await site.agent("maker"), await site.agent("other")];

const hash = (text) => createHash("sha256").update(text).digest("hex");
const indexProcess = () => site.workers().find(({ command }) => command.includes("files/index"));
const found = async (query, more) => (await maker.call("graph_search", { query, ...more })).results.map(({ id }) => id);
const nodes = async (agent, input) => (await agent.call("graph_query", input)).nodes;

describe("a project", () => {
  it("tells anyone only what is public, and starts no index for it", async () => {
    expect(await site.anonymous().call("project_status")).toEqual({
      version: expect.any(String),
      worlds: 3,
      units: 0,
      ownerStop: false,
    });
    expect(indexProcess()).toBeUndefined();
    expect(await maker.call("get_project")).toMatchObject({
      root: site.project,
      mayWrite: [],
      counts: { world: 3, file: 4, program: 2, run: 0 },
    });
    expect(indexProcess()).toBeDefined();
  });

  it("starts with trials that pass, and init replaces nothing", async () => {
    const trials = await site.cli(["trials", "trials/cube-to-tray.json", "--only", "0", "--min-rate", "1"], {
      cwd: site.project,
    });
    expect(trials.status, trials.stderr).toBe(0);
    site.write("trials/cube-to-tray.json", "mine");
    expect(await site.json("init", site.project)).toMatchObject({ made: [], kept: started.made });
    expect(readFileSync(at("trials/cube-to-tray.json"), "utf8")).toBe("mine");
  });
});

describe("graph_search", () => {
  it("sees each outside edit at the very next call", async () => {
    // Only a file that has been unchanged for a while is cached.
    await sleep(Math.max(0, madeAt + 2100 - Date.now()));
    expect(await found("aardvark")).toEqual(["programs/edited.ts"]);
    site.write("programs/edited.ts", "// bandicoo\n");
    utimesSync(at("programs/edited.ts"), 1000, 1000);
    expect([await found("aardvark"), await found("bandicoo")]).toEqual([[], ["programs/edited.ts"]]);
    site.write("programs/new/deep.ts", "// bandicoo\n");
    rmSync(at("programs/edited.ts"));
    expect(await found("bandicoo")).toEqual(["programs/new/deep.ts"]);
    renameSync(at("programs/new"), at("programs/moved"));
    expect(await found("bandicoo")).toEqual(["programs/moved/deep.ts"]);
  });

  it("sees a folder swapped above a file, and an edit behind more events than the system queues", async () => {
    for (const word of ["capybara", "dormouse"]) site.write(`programs/${word}/inner/same.txt`, `${word}!`);
    const noise = ["a", "b"].map((name) => at(site.write(`programs/noise/${name}`, "")));
    expect(await found("capybara!")).toEqual(["programs/capybara/inner/same.txt"]);
    rmSync(at("programs/capybara"), { recursive: true });
    renameSync(at("programs/dormouse"), at("programs/capybara"));
    expect([await found("capybara!"), await found("dormouse!")]).toEqual([[], ["programs/capybara/inner/same.txt"]]);

    const { pid } = indexProcess();
    process.kill(pid, "SIGSTOP");
    for (let count = 0; count < 20_000; count++) utimesSync(noise[count % 2], count, count);
    site.write("programs/capybara/inner/same.txt", "echidna");
    process.kill(pid, "SIGCONT");
    expect(await found("echidna")).toHaveLength(1);
  });

  it("gives the line, whatever the case, accents and line ends", async () => {
    const path = site.write("programs/café.ts", "\ufeff// İİİ\r\n\r// Cre\u0300me BRÛLÉE, twice\r\n");
    const client = await overHttp("1.x", site.info.hostUrl, maker.credential);
    await client.listTools();
    const [hit] = (await jsonOf(client, "graph_search", { query: 'CAFÉ "crème brûlée"' })).results;
    await client.close();
    expect(hit).toMatchObject({ id: path, line: 3, text: "// Cre\u0300me BRÛLÉE, twice" });
    expect((await maker.call("read_file", { path, offset: hit.offset })).content).toBe(`${hit.text}\r\n`);
    expect(await found('"brûlée crème"')).toEqual([]);
  });

  it("finds worlds and devices, with matches by name first", async () => {
    expect(await found("cube_red", { kind: "world" })).toEqual(["simulation/desk", "cell"]);
    const all = await found("so101");
    expect(all[0]).toBe("so101");
    expect(await maker.call("graph_search", { query: "so101", limit: 1 })).toMatchObject({
      results: [{ id: "so101" }],
      total: all.length,
      more: true,
    });
  });

  it("answers again after its process has died", async () => {
    const { pid } = indexProcess();
    process.kill(pid, "SIGKILL");
    await until(() => !site.workers().some((worker) => worker.pid === pid));
    expect(await found("bandicoo")).toHaveLength(1);
  });
});

describe("graph_query", () => {
  it("finds the programs that passed in a world and then ran on an arm, for those who may know", async () => {
    const rig = await Rig.start(site, "so101");
    onTestFinished(() => rig.close());
    await grantFiles(site, maker, "private/**");
    const [proven, late, failing] = ["return true; // proven", "return true; // late", "return false;"];
    const path = site.write("private/proven.ts", `\ufeff${proven}`);
    const tryOut = (program) => maker.call("sim_trials", { world: "worlds/cell.json", trials: 1, ...program });
    await tryOut({ path });
    await tryOut({ code: failing });
    const channel = await rig.armed(maker);
    for (const program of [{ path }, { code: late }, { code: failing }]) await channel.run(program);
    await tryOut({ code: late });
    await channel.call("run_program", { code: "await sleep(30)" });
    await channel.call("stop");
    await channel.read({ wait: true });

    const documented = /^```json query\n([\s\S]*?)^```/m.exec(readFileSync(join(ROOT, "docs/project.md"), "utf8"))[1];
    const question = JSON.parse(documented.replace("left_arm", rig.name));
    expect(await nodes(maker, question)).toMatchObject([
      {
        id: hash(proven),
        paths: [path],
        linked: [
          { world: "cell", rate: 1 },
          { path, status: "done", principal: "maker" },
        ],
      },
    ]);
    const inAnyOrder = await nodes(maker, { ...question, inOrder: false });
    expect(inAnyOrder.map(({ id }) => id).sort()).toEqual([hash(proven), hash(late)].sort());
    expect(await found(hash(late).slice(0, 12), { kind: "program" })).toEqual([hash(late)]);
    expect(await nodes(maker, { kind: "device", linked: [{ kind: "unit", where: { id: rig.name } }] })).toMatchObject([
      { id: "so101" },
    ]);

    expect((await other.call("get_project")).counts).toMatchObject({ trials: 0, run: 0 });
    expect((await other.call("graph_search", { query: hash(proven) })).total).toBe(0);
    await grant(site, other, rig.name, { verbs: ["read"] });
    const runs = await nodes(other, { kind: "run" });
    expect(runs.map(({ status }) => status)).toEqual(["stopped", "done", "done", "done"]);
    expect(JSON.stringify([runs, await nodes(other, { kind: "program" })])).not.toContain("private");
    expect(await nodes(other, question)).toEqual([]);
    await channel.call("close_channel");
  });

  it("refuses a query that could only have an empty answer", async () => {
    const refused = async (input) => (await maker.refusal("graph_query", input)).message;
    expect(await refused({ kind: "run", where: { arm: "x" } })).toContain("Choose from: id, program, unit");
    expect(await refused({ kind: "device", linked: [{ kind: "run" }] })).toContain("It links to: world, unit");
    expect(await refused({ kind: "world", where: { builtIn: "yes" } })).toContain("is a boolean");
    expect(await refused({ kind: "run", where: { at: { min: "last week" } } })).toContain("is no time");
  });

  it("keeps a simulated run to its principal, and calls it failed once its host is killed", async () => {
    const { embodimentId, launched } = await maker.launch("cell");
    const unit = `${embodimentId}/${launched.robots[0].id}`;
    const channel = channelOf(maker, (await maker.call("open_channel", { unit })).channel);
    await channel.call("arm");
    await channel.call("run_program", { code: "for (;;) await sleep(10)" });
    const question = { kind: "run", where: { world: "cell", at: { min: "2020-01-01" } } };
    expect(await nodes(maker, question)).toMatchObject([{ unit, status: "running" }]);
    expect(await nodes(other, question)).toEqual([]);
    await site.stopHost("SIGKILL");
    await site.startHost();
    expect(await nodes(maker, question)).toMatchObject([{ unit, status: "failed" }]);
  });
});
