import { symlinkSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { jsonOf, overHttp, overRelay } from "../../support/clients.ts";
import { byId } from "../../support/geometry.ts";
import { Site, until } from "../../support/host.ts";
import { onTerminal } from "../../support/terminal.ts";
import { example, finished, REACHING } from "../../support/trials.ts";

const site = await Site.start({ limits: { programCpuSeconds: 1 } });
const agent = await site.agent("ada");
afterAll(() => site.close());

const trials = (input) => finished(agent, { world: "simulation/desk", trials: 2, ...input });
const LONG = { world: "simulation/desk", trials: 100_000, code: "await sleep(1); true" };

describe.each([
  ["sort-parcels", 6],
  ["cube-to-tray", 2],
])("the example %s", (name, count) => {
  it("succeeds from random starts", async () => {
    const result = await trials({ ...example(name), trials: count });
    expect(result).toMatchObject({ status: "done", rate: 1, failures: [], distinctStarts: count });
  });

  it("fails, and says why, when the gripper has no friction", async () => {
    const { definition } = await agent.call("get_world", { name: example(name).world });
    definition.devices[0].friction = 0.001;
    await agent.call("save_world", { name: "slippery", definition });
    const { successes, failures } = await trials({ ...example(name), trials: 2, world: "slippery" });
    expect(successes).toBe(0);
    for (const { reason } of failures) expect(reason).toContain("too heavy or slippery");
  });
});

describe("a run of trials", () => {
  it("sums up what each trial does when it is replayed alone, or launched with its seed", async () => {
    const result = await trials(REACHING);
    const alone = await Promise.all([0, 1, 2].map((third) => replay(8 * third)));
    async function replay(from) {
      const replays = [];
      for (let only = from; only < from + 8; only++) replays.push(await trials({ ...REACHING, only }));
      return replays;
    }
    const ys = alone.flat().map(({ metrics }) => metrics.y.mean);
    const mean = ys.reduce((sum, y) => sum + y) / 24;
    const std = Math.sqrt(ys.reduce((sum, y) => sum + (y - mean) ** 2, 0) / 23);
    expect(result.metrics.y).toEqual({
      count: 24,
      mean: expect.closeTo(mean, 12),
      std: expect.closeTo(std, 12),
      min: Math.min(...ys),
      max: Math.max(...ys),
    });
    expect(result.failures).toEqual(alone.flat().flatMap(({ failures }) => failures));
    expect(result.successes).toBe(ys.filter((y) => y > -0.004 && y <= 0.008).length);
    expect(result.interval[0]).toBeLessThan(result.rate);
    expect(result.interval[1]).toBeGreaterThan(result.rate);

    const counts = Object.fromEntries(result.causes.map(({ reason, count }) => [reason.slice(0, 19), count]));
    expect(counts).toEqual({
      "Error: Too far left": ys.filter((y) => y > 0.008).length,
      "The program returne": ys.filter((y) => y <= -0.004).length,
    });
    const [{ index, seed }] = result.failures;
    const world = await agent.launch("simulation/desk", seed);
    expect(byId(world.launched.objects, "cube_red").position[1]).toBe(ys[index]);
    await world.close();
    expect((await trials({ ...REACHING, seed: 4 })).digest).not.toBe(result.digest);
  });

  it("shows the first failure of each cause, when asked", async () => {
    const client = await overHttp("1.x", site.info.hostUrl, agent.credential);
    await client.listTools();
    const { structuredContent: result } = await client.callTool({ name: "sim_trials", arguments: REACHING });
    expect(result.note).toContain("pictures: true");
    const { content } = await client.callTool({ name: "get_trials", arguments: { id: result.id, pictures: true } });
    await client.close();
    expect(content.map(({ type }) => type)).toEqual(["text", "image", "image"]);
    expect(content[1].data).not.toBe(content[2].data);
    expect((await sharp(Buffer.from(content[1].data, "base64")).metadata()).width).toBe(640);
  });

  it("runs every combination of a sweep on the same starts", async () => {
    const code = "metric('x', world.object('cube_red').position[0]); params.a * params.b + params.c > 4";
    const result = await trials({ code, trials: 3, params: { c: 1, a: 0 }, sweep: { a: [1, 2], b: [1, 2, 3] } });
    expect(result).toMatchObject({ trials: 18, successes: 6, distinctStarts: 3 });
    expect(result.sweep.map(({ params, successes }) => [params.a, params.b, successes].join())).toEqual([
      "1,1,0",
      "1,2,0",
      "1,3,0",
      "2,1,0",
      "2,2,3",
      "2,3,3",
    ]);
    expect(new Set(result.sweep.map(({ metrics }) => metrics.x.mean)).size).toBe(1);
  });

  it("randomises within the given ranges, also around a saved state, and gives no interval when all starts are the same", async () => {
    const world = await agent.launch("simulation/desk");
    await world.act("step", { n: 500 });
    await world.call("save_world", { name: "rested" });
    await world.close();
    const code =
      "await sleep(0.3); const [x, y, z] = world.object('cube_red').position; metric('x', x); metric('y', y); z < 0.013";
    const alike = await trials({ world: "rested", code, trials: 5 });
    expect(alike).toMatchObject({ successes: 5, distinctStarts: 1 });
    expect(alike).not.toHaveProperty("interval");
    const { metrics, rate } = await trials({
      world: "rested",
      code,
      trials: 30,
      randomize: { objects: { cube_red: { position: [0.03, 0, 0.01] } } },
    });
    expect(rate).toBe(1);
    expect([metrics.x.min >= 0.2199, metrics.x.max <= 0.2801, metrics.x.std > 0.01, metrics.y.std < 1e-4]).toEqual([
      true,
      true,
      true,
      true,
    ]);
  });
});

describe("a trial fails", () => {
  it.each([
    [
      "whatever the program does to what the success test uses",
      {
        code: "world.inside = () => true; Array.prototype.every = () => true; params.ok = true; true",
        success: "params.ok || world.objects().every((o) => world.inside(o, 'tray'))",
      },
      "The success test gave false",
    ],
    ["if the success test tries to move something", { code: "1", success: "await robot.home(); true" }, "only reads"],
    ["if the success test gives no boolean", { code: "1", success: "world.inside" }, "and not true"],
    [
      "if the program throws, though the test would pass",
      { code: "throw new Error('no')", success: "true" },
      "no (program, line 1",
    ],
    [
      "past maxSimSeconds, caught or not",
      { code: "try { await sleep(3) } catch {} true", maxSimSeconds: 2 },
      "maxSimSeconds",
    ],
    ["past its CPU time", { code: "while (true) {}" }, "1 s of CPU"],
    ["if it only ever plans", { code: "while (true) await robot.moveTo([9, 9, 9]).catch(() => {})" }, "1 s of CPU"],
    ["past its memory", { code: "const all = []; while (true) all.push(new Array(1e5).fill(1.5))" }, "out of memory"],
  ])("%s", async (_, input, cause) => {
    const { status, successes, failures } = await trials(input);
    expect({ status, successes }).toEqual({ status: "done", successes: 0 });
    expect(failures.map(({ reason }) => reason)).toEqual(Array(2).fill(expect.stringContaining(cause)));
  });

  it("if the physics blows up, even when the program catches that", async () => {
    site.write(
      "wild.xml",
      '<mujoco><option timestep="0.1"/><worldbody><body><joint type="slide" stiffness="1e9" springref="1"/><geom size="0.1"/></body></worldbody></mujoco>',
    );
    const code = "try { await sleep(10) } catch {} true";
    const { successes, causes } = await trials({ world: "wild.xml", code });
    expect(successes).toBe(0);
    expect(causes).toMatchObject([{ count: 2, reason: expect.stringMatching(/^simulation unstable/) }]);
    const world = await agent.launch("wild.xml");
    expect((await world.refusal("evaluate_code", { code })).message).toContain("simulation unstable");
    await world.close();
  });
});

describe("what cannot run is refused before any trial", () => {
  it.each([
    [{ code: "1 +" }, "program_error", "line 1"],
    [{ code: "1", success: "a b" }, "program_error", "success, line 1"],
    [{ code: "1", path: "a.ts" }, "invalid_argument", "not both"],
    [{ code: "1", world: "nowhere" }, "not_found", "simulation/desk"],
    [{ code: "1", randomize: { objects: { cube: { yaw: 1 } } } }, "not_found", "cube_red"],
    [{ code: "1", only: 2 }, "invalid_argument", "0 to 1"],
    [{ code: "1", trials: 100_001 }, "limit", "trialsPerCall"],
    [{ code: "1", trials: 60_000, sweep: { a: [1, 2] } }, "limit", "120000"],
    [{ code: "1", maxSimSeconds: 1e9 }, "limit", "trialSimSeconds"],
    [{ code: "1", limitsOf: "arm" }, "not_found", "unit"],
  ])("%j", async (input, code, cause) => {
    expect(await agent.refusal("sim_trials", { world: "simulation/desk", trials: 2, ...input })).toMatchObject({
      code,
      message: expect.stringContaining(cause),
    });
  });

  it("a path outside programs/ needs a grant for where it really leads", async () => {
    site.write("programs/yes.ts", "\uFEFFconst yes: boolean = true;\r\nyes\r\n");
    for (const path of ["scripts/yes.ts", "scripts/.env"]) site.write(path, "true");
    symlinkSync(join(site.project, "scripts/yes.ts"), join(site.project, "programs/link.ts"));
    const refusal = (path) => agent.refusal("sim_trials", { world: "simulation/desk", trials: 1, path });
    expect((await trials({ path: "programs/yes.ts" })).rate).toBe(1);
    for (const path of [
      "scripts/yes.ts",
      "scripts/absent.ts",
      "programs/../scripts/yes.ts",
      "programs/link.ts",
      "../home/config.json",
    ])
      expect((await refusal(path)).code, path).toBe("forbidden");
    await onTerminal(site, ["grant", "add", "ada", "--on", "file:scripts/**", "--verbs", "read"], "yes");
    expect((await trials({ path: "programs/link.ts" })).rate).toBe(1);
    expect((await refusal("scripts/absent.ts")).code).toBe("not_found");
    expect((await refusal("scripts/.env")).code).toBe("forbidden");
  });
});

describe("a long run", () => {
  it("returns its id, is not started twice by a retry, and can be polled and cancelled by its owner alone", async () => {
    const { id, status } = await agent.call("sim_trials", { ...LONG, wait: 0.2 });
    expect(status).toBe("running");
    expect((await agent.call("sim_trials", { ...LONG, wait: false })).id).toBe(id);
    await until(async () => (await agent.call("get_trials", { id })).completed > 2, "progress");
    expect((await trials({ code: "true" })).rate).toBe(1);

    const bob = await site.agent("bob");
    for (const tool of ["get_trials", "cancel_trials"])
      expect((await bob.refusal(tool, { id })).code).toBe("not_found");
    const cancelled = await agent.call("cancel_trials", { id });
    expect(cancelled).toMatchObject({ status: "cancelled", successes: cancelled.completed });
    expect(cancelled).not.toHaveProperty("digest");
    expect(await agent.call("get_trials", { id, wait: true })).toEqual(cancelled);
  });

  it.each(["1.x", "2.x"])(
    "reports progress to a %s client through the relay, and ends when that cancels",
    async (sdk) => {
      const client = await overRelay(sdk, site, agent.credential);
      onTestFinished(() => client.close());
      const cancel = new AbortController();
      const heard = [];
      const options = { signal: cancel.signal, onprogress: (progress) => heard.push(progress) };
      const request = { name: "sim_trials", arguments: LONG };
      const call = (
        sdk === "1.x" ? client.callTool(request, undefined, options) : client.callTool(request, options)
      ).catch(() => {});
      await until(() => heard.length > 2, "progress");
      expect(heard[2]).toMatchObject({ total: 100_000 });
      expect(heard[2].progress).toBeGreaterThan(heard[1].progress);
      const { id } = await jsonOf(client, "sim_trials", { ...LONG, wait: 0 });
      cancel.abort();
      await call;
      expect((await jsonOf(client, "get_trials", { id, wait: 20 })).status).toBe("cancelled");
    },
  );

  it("ends with its grant", async () => {
    const cy = await site.agent("cy");
    const { id } = await cy.call("sim_trials", { ...LONG, wait: 0 });
    await site.json("grant", "revoke", (await cy.call("list_grants")).grants[1].id);
    expect(await cy.call("get_trials", { id, wait: 20 })).toMatchObject({
      status: "failed",
      error: { code: "forbidden" },
    });
  });

  it("loses and doubles no trial when its workers are killed, and its result outlives the host", async () => {
    const input = { ...REACHING, trials: 40 };
    const calm = await trials(input);
    const { id } = await agent.call("sim_trials", { ...input, wait: 0 });
    await until(async () => (await agent.call("get_trials", { id })).completed > 5, "progress");
    for (const { pid } of site.workers().filter(({ command }) => command.includes("trials")))
      process.kill(pid, "SIGKILL");
    expect((await agent.call("get_trials", { id })).status).toBe("running");
    const shaken = await agent.call("get_trials", { id, wait: true });
    expect({ ...shaken, id: 0, seconds: 0 }).toEqual({ ...calm, id: 0, seconds: 0 });

    const { id: unfinished } = await agent.call("sim_trials", { ...LONG, wait: 0.2 });
    await site.stopHost("SIGKILL");
    await site.startHost();
    expect(await agent.call("get_trials", { id })).toEqual(shaken);
    expect((await agent.call("get_trials", { id: unfinished })).status).toBe("failed");
  });
});
