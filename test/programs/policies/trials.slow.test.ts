import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../../src/platform/limits.ts";
import { runCommand } from "../../../src/sim/skills/run-command.ts";
import { pixelsOf } from "../../../src/sim/world/camera.ts";
import { vectorsOf } from "../../../src/sim/world/vector-layout.ts";
import { startRig } from "../../hardware/devices.ts";
import { jsonOf, overHttp } from "../../support/clients.ts";
import { Site, until } from "../../support/host.ts";
import { servePolicy } from "../../support/policy-server.ts";
import { grant } from "../../support/rig.ts";
import { onTerminal } from "../../support/terminal.ts";
import { finished } from "../../support/trials.ts";
import { finish, openWorld } from "../../support/worlds.ts";

const KEY = "key-of-the-policy";
const stateOf = (observation) => [...observation["observation.state"].data];
const holdStill = (observation) => [stateOf(observation)];

let answer;
const server = await servePolicy((...asked) => answer(...asked));
const site = await Site.start({ limits: { policyAnswerSeconds: 5 } });
const [agent, stranger] = [await site.agent("ada"), await site.agent("bob")];
afterAll(() => Promise.all([site.close(), server.close()]));

async function addPolicy(name, url, ...options) {
  const added = await onTerminal(site, ["policy", "add", name, "--url", url, ...options], "yes", { KEY });
  expect(added.status, added.output).toBe(0);
  await onTerminal(site, ["grant", "add", "ada", "--on", `policy:${name}`, "--verbs", "use"], "yes");
}
await addPolicy("mine", server.url, "--key-env", "KEY");

function request(policy, more) {
  const given = { name: "mine", seconds: 0.5, cameras: [], ...policy };
  return { world: "simulation/desk", trials: 2, success: "true", policy: given, ...more };
}

/** The result, and the connections that the server saw for it. */
async function trials(answering, policy, more) {
  answer = answering;
  server.episodes.length = 0;
  return { ...(await finished(agent, request(policy, more))), episodes: [...server.episodes] };
}

/** The actions that a dataset of these commands would hold, at 30 a second. */
function demonstration(name, commands) {
  const world = openWorld(name);
  const vectors = vectorsOf(world, "lerobot");
  const rows = [];
  const sample = () => world.data.time * 30 >= rows.length + 1 && rows.push(vectors.action(world));
  for (const [command, payload] of commands)
    finish(world, runCommand(world, { name: command, payload }, DEFAULT_LIMITS), sample);
  world.dispose();
  return rows;
}

describe("a policy in sim_trials", () => {
  it("sees a dataset's keys and units, and the world's own pictures, on a connection for each trial", async () => {
    const seen = { prompt: "tidy up", cameras: undefined, width: 64, height: 48, fps: 10 };
    const { rate, rows, episodes, simSeconds } = await trials(holdStill, seen);
    expect({ rate, simSeconds }).toEqual({ rate: 1, simSeconds: 1 });
    expect(episodes.map(({ observations }) => observations.length)).toEqual([5, 5]);
    expect(episodes[0].headers.authorization).toBe(`Api-Key ${KEY}`);
    await until(() => episodes.every(({ open }) => !open), "the connections to close");

    const world = openWorld("simulation/desk", rows[0].seed);
    onTestFinished(() => world.dispose());
    const picture = async (camera) => ({
      dtype: "|u1",
      shape: [48, 64, 3],
      data: (await pixelsOf(world, { camera, width: 64, height: 48 })).rgb,
    });
    expect(episodes.map(({ observations }) => observations[0])).toContainEqual({
      "observation.state": {
        dtype: "<f4",
        shape: [6],
        data: Float32Array.from(vectorsOf(world, "lerobot").state(world)),
      },
      "observation.images.overview": await picture("overview"),
      "observation.images.top": await picture("top"),
      "observation.images.wrist": await picture("wrist"),
      prompt: "tidy up",
    });
  });

  it.each([
    ["simulation/desk", "cube_red", "tray"],
    ["simulation/warehouse", "parcel_red", "bin_left"],
  ])("does the task in %s by playing back a demonstration's actions", async (world, object, into) => {
    const rows = demonstration(world, [
      ["pick", { object }],
      ["place", { at: into }],
    ]);
    const chunks = (_, { call }) => Array.from({ length: 50 }, (_, at) => rows[20 * call + at] ?? rows.at(-1));
    const task = { world, trials: 1, randomize: {}, success: `world.inside("${object}", "${into}")` };
    const result = await trials(chunks, { seconds: 40, horizon: 20, successSeconds: 1 }, task);
    expect(result).toMatchObject({ rate: 1, failures: [] });
    expect(result.simSeconds).toBeLessThan(rows.length / 30 + 2);
    expect(result.episodes[0].observations.length).toBe(Math.ceil(Math.round(30 * result.simSeconds) / 20));
  });

  it("gives the same bits however slow the server is", async () => {
    const swing = (observation) => [stateOf(observation).map((value) => value + 2)];
    const slow = (observation) => sleep(30 * Math.random(), swing(observation));
    const [quick, late, still] = [await trials(swing), await trials(slow), await trials(holdStill)];
    expect(late.digest).toBe(quick.digest);
    expect(still.digest).not.toBe(quick.digest);
  });

  it("is held above the desk by the guard, which the metric `limited` shows", async () => {
    const success = "metric('z', robot.tool().position[2]); true";
    const { metrics } = await trials(() => [[0, 90, 0, 0, 0, 50]], { seconds: 3 }, { trials: 1, success });
    expect(metrics.limited.mean).toBeGreaterThan(0.3);
    expect(metrics.z.mean).toBeGreaterThan(-0.002);
  });

  it("keeps to the caller's limits on a unit, also in a world that is built again for each trial", async () => {
    const rig = await startRig(site, "so101");
    onTestFinished(() => rig.close());
    await grant(site, agent, rig.name, { joints: { shoulder_pan: [-0.1, 0.1] } });
    const success = "metric('pan', robot.joints().shoulder_pan); true";
    const swing = (observation) => [stateOf(observation).with(0, 30)];
    const panWith = async (more) => (await trials(swing, { seconds: 2 }, { success, ...more })).metrics.pan.max;
    expect(await panWith({})).toBeCloseTo(Math.PI / 6, 2);
    expect(await panWith({ limitsOf: rig.name, randomize: { lights: { intensity: 0.1 } } })).toBeCloseTo(0.1, 2);
  });

  it("fails a trial for an action that is not finite, and for want of a success test", async () => {
    const bad = await trials((observation, { call }) => [stateOf(observation).with(1, call < 3 ? 0 : Number.NaN)]);
    expect(bad).toMatchObject({ status: "done", rate: 0, simSeconds: 0.2 });
    expect(bad.causes[0].reason).toContain("NaN");
    expect((await trials(holdStill, {}, { success: undefined })).causes[0].reason).toContain("Give `success`");
  });

  it("is an error, and no score, when the server is wrong or down, and never shows its address", async () => {
    const gone = await servePolicy(holdStill);
    await gone.close();
    await addPolicy("gone", gone.url);
    const errorOf = (answering, policy) => {
      answer = answering;
      return agent.refusal("sim_trials", request(policy));
    };
    const errors = [
      await errorOf(() => [[1, 2, 3]]),
      await errorOf(() => `Traceback at ${server.url} with ${KEY}\nKeyError: 'image'`),
      await errorOf(holdStill, { name: "gone" }),
    ];
    expect(errors.map(({ message }) => message)).toEqual([
      expect.stringContaining("shape [1, 3], and this robot takes one or more rows of 6"),
      expect.stringContaining("KeyError: 'image'"),
      expect.stringContaining("The policy gone cannot be reached (ECONNREFUSED)"),
    ]);
    for (const secret of [KEY, "127.0.0.1", new URL(server.url).port, new URL(gone.url).port])
      expect(JSON.stringify(errors)).not.toContain(secret);
  });

  it("is refused before the server hears of it: with no grant, with an address, or with bad arguments", async () => {
    server.episodes.length = 0;
    expect(await stranger.refusal("sim_trials", request())).toMatchObject({ code: "forbidden", on: "policy:mine" });
    for (const [input, cause] of [
      [request({ name: undefined, url: server.url }), "Only the owner can give a server's address"],
      [request({ url: server.url }), 'unknown "url"'],
      [request({ cameras: ["side"] }), "Choose from: overview, top, wrist"],
      [request({ width: 5000 }), "limits.pictureSide"],
      [request({ seconds: 301 }), "Raise maxSimSeconds"],
      [request({}, { code: "true" }), "a policy or a program"],
    ])
      expect((await agent.refusal("sim_trials", input)).message).toContain(cause);
    expect(server.episodes).toEqual([]);
  });

  it("uses the owner's key names, takes one trial at a time if told to, and ends with its grant", async () => {
    await addPolicy("renamed", server.url, "--one-at-a-time", "--rename", "observation.state=observation/state");
    const order = [];
    answer = (observation, { socket }) => {
      if (order.at(-1) !== socket) order.push(socket);
      return [observation["observation/state"].data];
    };
    const start = (seed) => agent.call("sim_trials", request({ name: "renamed" }, { trials: 9999, seed, wait: false }));
    const runs = [await start(1), await start(2)];
    await until(() => order.length > 4, "a few trials");
    await site.json("policy", "remove", "renamed");
    for (const { id } of runs)
      expect(await agent.call("get_trials", { id, wait: true })).toMatchObject({
        status: "failed",
        error: { code: "forbidden" },
      });
    expect(new Set(order).size).toBe(order.length);
    await until(() => server.episodes.every(({ open }) => !open), "the connections to close");
  });

  it("is recorded for an MCP client, and the recording replays without the server", async () => {
    answer = (observation) => [stateOf(observation).with(0, 40)];
    const client = await overHttp("2.x", site.info.hostUrl, agent.credential);
    onTestFinished(() => client.close());
    const input = request({ seconds: 1 }, { record: true });
    expect(JSON.stringify(await jsonOf(client, "sim_trials", input))).toContain("Choose it with only");
    const { recordingId } = await jsonOf(client, "sim_trials", { ...input, only: 1 });
    expect(await site.json("replay", recordingId)).toMatchObject({ identical: true, steps: 500 });

    answer = () => "broken";
    await jsonOf(client, "sim_trials", { ...input, only: 1 });
    const { recordings } = await agent.call("list_recordings");
    expect(recordings).toEqual([expect.objectContaining({ recordingId, status: "done", seconds: 1 })]);
  });
});

describe("the owner's commands", () => {
  it("add nothing without a typed yes or with a bad address, and never show the key", async () => {
    const add = (url, typed, ...more) =>
      onTerminal(site, ["policy", "add", "other", "--url", url, ...more], typed, { KEY });
    expect((await add(server.url, "no")).status).toBe(1);
    expect((await add("http://user:hunter2@127.0.0.1", "yes")).output).toMatch(/^(?!.*hunter2).*ws:\/\/ or wss:\/\//s);
    expect((await add("ws://policy.example", "yes", "--key-env", "KEY")).output).toContain("unencrypted");
    expect((await add(server.url, "yes", "--rename", "state=s")).output).toContain("the keys are observation.state");
    const { policies } = await site.json("policy", "list");
    expect(policies.map(({ name }) => name)).not.toContain("other");
    expect(policies).toContainEqual(expect.objectContaining({ name: "mine", url: `${server.url}/` }));
    expect(JSON.stringify([policies, await site.journal(), site.log])).not.toContain(KEY);
  });

  it("run a file's policy by its address or its name, here and not on a queue", async () => {
    answer = holdStill;
    const run = async (policy, ...options) => {
      site.write("policy.json", JSON.stringify(request(policy)));
      const { stdout, stderr } = await site.cli(["trials", "policy.json", ...options], { cwd: site.project });
      expect(stderr).toContain("2 of 2 succeeded");
      return JSON.parse(stdout).digest;
    };
    const byUrl = await run({ name: undefined, url: server.url }, "--queue", "redis://127.0.0.1:1", "--workers", "0");
    expect(await run({}, "--html", "policy.html")).toBe(byUrl);
    expect(readFileSync(join(site.project, "policy.html"), "utf8")).toContain("<h2>Policy</h2>");
  });
});
