import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, it, onTestFinished } from "vitest";
import { MIGRATIONS } from "../../../src/platform/store/migrations.ts";
import { isAlive, Site, until } from "../../support/host.ts";
import { armUrdf } from "../../support/models.ts";

async function started(limits) {
  const site = await Site.start({ limits });
  onTestFinished(() => site.close());
  return { site, agent: await site.agent("ada") };
}

const statusOf = async (agent) => (await agent.call("list_embodiments")).embodiments.map(({ status }) => status);

describe("a world", () => {
  it("is saved when idle or when its host ends, and then goes on exactly like one that was never saved", async () => {
    const { site, agent } = await started({ idleSeconds: 0.5 });
    const moves = [
      [0.3, 0.2, 0.3],
      [0.4, -0.2, 0.2],
      [0.3, 0, 0.4],
    ];
    const steady = await agent.launch("simulation/warehouse", 4);
    for (const target of moves) await steady.call("ik", { target });
    const { digest } = await steady.describe();
    await steady.close();

    const world = await agent.launch("simulation/warehouse", 4);
    await world.call("ik", { target: moves[0] });
    await until(async () => (await statusOf(agent))[0] === "saved", "the world to be unloaded");
    await Promise.all([world.call("ik", { target: moves[1] }), world.call("observe")]);
    const workers = site.workers();
    await site.stopHost();
    expect(site.child.exitCode).toBe(0);
    expect(workers.filter(({ pid }) => isAlive(pid))).toEqual([]);
    expect(site.hostFile()).toBeUndefined();
    await site.startHost();
    await world.call("ik", { target: moves[2] });
    expect((await world.describe()).digest).toBe(digest);
    await world.act("reset");
    expect((await world.describe()).digest).toBe(world.launched.digest);
  });

  it("that was idle does not come back as another robot when its file has changed", async () => {
    const { site, agent } = await started({ idleSeconds: 0.1 });
    const world = await agent.launch(site.write("arm.urdf", armUrdf()));
    await until(async () => (await statusOf(agent))[0] === "saved", "the world to be unloaded");
    site.write("arm.urdf", armUrdf().replaceAll("0.2 0 0", "0.5 0 0"));
    expect((await world.refusal("describe_world")).message).toContain("arm.urdf has changed");
    site.write("arm.urdf", armUrdf());
    expect((await world.describe()).robots).toEqual(world.launched.robots);
  });

  it("is lost when its worker dies, with no harm to other worlds, and the next call says so", async () => {
    const { site, agent } = await started();
    const bystander = await agent.launch("simulation/desk");
    const before = site.workers().map(({ pid }) => pid);
    const world = await agent.launch(site.write("arm.urdf", armUrdf()));
    process.kill(site.workers().find(({ pid }) => !before.includes(pid)).pid, "SIGKILL");
    expect(await world.refusal("describe_world")).toMatchObject({
      code: "device_fault",
      message: expect.stringMatching(/died.*Launch it again/),
    });
    expect((await world.refusal("describe_world")).code).toBe("not_found");
    expect((await bystander.describe()).digest).toBe(bystander.launched.digest);
    await agent.launch("arm.urdf");
  });

  it("whose worker freezes is reported lost, and the host keeps answering", async () => {
    // The launch must fit in it too, on a busy machine.
    const { site, agent } = await started({ workerSilenceSeconds: 10 });
    const world = await agent.launch("simulation/desk");
    const [{ pid }] = site.workers();
    process.kill(pid, "SIGSTOP");
    const waiting = world.refusal("ik", { target: [0.2, 0, 0.1] });
    expect(await statusOf(agent)).toEqual(["loaded"]);
    expect((await waiting).message).toContain("gave no answer");
    await until(() => !isAlive(pid), "the worker to be killed");
  });

  it("keeps its worker and its sandbox for longer than the limit on silence, while they answer", async () => {
    const { site, agent } = await started({ workerSilenceSeconds: 10 });
    const world = await agent.launch("simulation/desk");
    await world.act("run");
    const [{ pid }] = site.workers();
    const { value } = await world.call("evaluate_code", { code: "await sleep(13); 'awake'", timeoutMs: 60_000 });
    expect([value, isAlive(pid), await statusOf(agent)]).toEqual(["awake", true, ["loaded"]]);
  });

  it("is reported lost after a crash, and never comes back in an old state", async () => {
    const { site, agent } = await started();
    const world = await agent.launch("simulation/desk");
    await site.stopHost();
    await site.startHost();
    await world.act("step", { n: 100 });
    const workers = site.workers();
    await site.stopHost("SIGKILL");
    await until(() => workers.every(({ pid }) => !isAlive(pid)), "the workers to follow their host");
    expect((await site.cli(["call", "list_worlds"])).stdout).toContain("No host is running");
    await site.startHost();
    expect(await statusOf(agent)).toEqual(["lost"]);
    expect((await world.refusal("describe_world")).message).toContain("without saving");
    expect((await site.cli(["journal", "verify"])).status).toBe(0);
  });
});

describe("a host", () => {
  it("refuses a second host on its home, and names a port that is taken", async () => {
    const { site, agent } = await started();
    expect(await site.cli(["host", "--port", "0"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("already running"),
    });
    expect(site.hostFile()).toEqual(site.info);
    const taken = await site.cli([
      "host",
      "--home",
      join(site.folder, "other"),
      "--port",
      new URL(site.info.hostUrl).port,
    ]);
    expect(taken).toMatchObject({ status: 1, stderr: expect.stringContaining("in use") });
    await agent.call("whoami");
  });

  it.each([
    [["--project", "nowhere"], "is not a folder"],
    [["--bind", "0.0.0.0"], "--tls-cert"],
    [["--port", "70000"], "whole number"],
  ])("does not start with %j", async (args, cause) => {
    const site = new Site();
    onTestFinished(() => site.close());
    expect(await site.cli(["host", ...args])).toMatchObject({ status: 1, stderr: expect.stringContaining(cause) });
    expect(readdirSync(site.home).filter((name) => name.startsWith("host"))).toEqual([]);
  });

  it("brings a store in format 1 up to date, with its principals, worlds and journal", async () => {
    const { site, agent } = await started();
    const world = await agent.launch("simulation/desk");
    await world.act("step", { n: 500 });
    await site.stopHost();
    const journal = await site.journal();
    const [database, first] = [new DatabaseSync(join(site.home, "armature.db")), new DatabaseSync(":memory:")];
    first.exec(MIGRATIONS[0]);
    const tablesOf = (one) =>
      one
        .prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")
        .all()
        .map(({ name }) => name);
    const later = tablesOf(database).filter((table) => !tablesOf(first).includes(table));
    expect(later).toContain("sends");
    for (const table of later.reverse()) database.exec(`DROP TABLE ${table}`);
    database.exec("PRAGMA user_version = 1");
    database.close();

    await site.startHost();
    expect((await world.describe()).simTime).toBe(1);
    expect((await site.json("market", "list")).venues).toMatchObject([{ name: "paper" }]);
    expect((await site.journal()).slice(0, journal.length)).toEqual(journal);
    expect((await site.cli(["journal", "verify"])).status).toBe(0);
  });

  it("leaves alone a store from a later version, and names a broken config", async () => {
    const site = new Site();
    onTestFinished(() => site.close());
    await site.agent("ada");
    const database = new DatabaseSync(join(site.home, "armature.db"));
    database.exec("PRAGMA user_version = 999");
    database.close();
    expect((await site.cli(["host", "--port", "0"])).stderr).toContain("Upgrade Armature");
    writeFileSync(join(site.home, "config.json"), '{"limits": {"pictureSize": 10}}');
    expect((await site.cli(["host", "--port", "0"])).stderr).toMatch(/config.json.*unknown "pictureSize"/);
    expect(existsSync(join(site.home, "host.json"))).toBe(false);
  });
});
