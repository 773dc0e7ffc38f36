import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, it } from "vitest";
import { startRig } from "../../hardware/devices.ts";
import { jsonOf, overHttp } from "../../support/clients.ts";
import { Site, until } from "../../support/host.ts";
import { asOwner, grant } from "../../support/rig.ts";
import { onTerminal, Terminal } from "../../support/terminal.ts";
import { scriptedModel } from "./scripted-model.ts";

const KEY = "sk-scripted-0123456789";
/** Of the scripted usage at these prices. */
const STEP_USD = 0.0045;
const PRICES = ["--input-price", "3", "--output-price", "15"];

const [site, model] = await Promise.all([Site.start(), scriptedModel()]);
const [ann, rig] = await Promise.all([site.agent("ann"), startRig(site, "koch")]);
afterAll(() => Promise.all([site.close(), rig.close(), model.close()]));

async function api(tool, input, who = ann) {
  const client = await overHttp("1.x", site.info.apiUrl, who.apiKey);
  return jsonOf(client, tool, input).finally(() => client.close());
}
const settled = ({ threadId }, who) =>
  until(async () => {
    await sleep(50);
    const thread = await api("get_thread", { threadId }, who);
    return thread.status !== "working" && thread;
  }, "the thread to settle");
const eventsOf = async ({ threadId }) => (await api("thread_events", { threadId, limit: 1000 })).events;
const never = () => new Promise(() => {});

function funded(name, usd) {
  return asOwner(site, async (owner) => {
    const secrets = await owner.addPrincipal(name);
    const sql = "INSERT INTO budgets SELECT id, ?, 0 FROM principals WHERE name = ?";
    await owner.store.write(() => owner.store.run(sql, usd, name));
    return secrets;
  });
}

describe("setting up", () => {
  it("keeps a thread until the owner has added a model and a budget", async () => {
    const { threadId, status, note } = await api("create_thread", { intent: "Say hello" });
    expect([status, note]).toEqual(["waiting", expect.stringContaining("armature model add")]);
    const add = (name) => ["model", "add", name, "--provider", name, "--url", model.url, ...PRICES];
    expect((await site.cli(add("anthropic"))).stderr).toContain("no terminal");
    const typed = await new Terminal(site, add("anthropic")).agrees();
    await typed.sees(/API key/);
    typed.type(KEY);
    expect(await typed.ended).toEqual({ status: 0, output: expect.not.stringContaining(KEY) });
    await onTerminal(site, [...add("openai-compatible"), "--key-env", "KEY"], "yes", { KEY });
    expect((await api("list_models")).models.map(({ name }) => name)).toEqual(["anthropic", "openai-compatible"]);

    const [, command] = /armature (model budget.*)/.exec((await api("send_message", { threadId, text: "Now?" })).note);
    await onTerminal(site, command.split(" "), "yes");
    expect(model.requests).toEqual([]);
    model.play({ text: "Hello" });
    await api("send_message", { threadId, text: "Go" });
    expect(await settled({ threadId })).toMatchObject({ status: "idle", report: "Hello", usd: STEP_USD });
    expect(model.requests[0].text).toMatch(/Say hello.*Now\?.*Go/);
    expect(await api("get_credits")).toEqual({ budget: 5, used: STEP_USD, remaining: 4.9955 });
  });
});

describe.each(["anthropic", "openai-compatible"])("an agent on %s", (name) => {
  const start = (...script) => {
    model.play(...script);
    return api("create_thread", { intent: "Put the red parcel in the left bin", model: name });
  };

  it("launches the warehouse, looks, moves a parcel and reports, despite every kind of server error", async () => {
    const launch = { tool: "launch", input: { world: "simulation/warehouse" } };
    const look = { tool: "observe", input: { width: 64, height: 48 } };
    const thread = await settled(
      await start(
        { status: 429 },
        { ...launch, broken: "reset" },
        launch,
        { ...launch, broken: "early" },
        { ...launch, cutShort: true },
        { tool: "pick", input: '{"object": ' },
        { tool: "teleport" },
        ...Array(4).fill(look),
        { tool: "pick", input: { object: "parcel_red" } },
        { tool: "place", input: { at: "bin_left" } },
        { text: "It is in the bin." },
      ),
    );
    expect(thread).toMatchObject({ status: "idle", report: "It is in the bin.", steps: 11 });
    expect((await ann.call("list_embodiments")).embodiments).toMatchObject([{ threadId: thread.threadId }]);
    const { objects } = await ann.call("describe_world");
    const [parcel, bin] = ["parcel_red", "bin_left"].map((id) => objects.find((one) => one.id === id));
    for (const axis of [0, 1])
      expect(Math.abs(parcel.position[axis] - bin.position[axis])).toBeLessThan(bin.size[axis] / 2);
    const { results, pictures, headers } = model.requests.at(-1);
    expect(results.slice(1, 4).join()).toMatch(/cut short.*invalid_argument.*no tool/);
    expect(pictures.map((picture) => JSON.stringify(picture).includes("/9j/"))).toEqual([true, true, true]);
    expect(headers["x-api-key"] ?? headers.authorization).toContain(KEY);
    expect((await eventsOf(thread)).filter(({ type }) => type === "retry")).toHaveLength(3);
    await api("kill_process", { pid: `thread:${thread.threadId}` });
    expect((await ann.call("list_embodiments")).embodiments).toEqual([]);
  });

  it("cancels the trials that it started when it is killed", async () => {
    const input = { world: "simulation/warehouse", code: "await sleep(5)", trials: 100_000, wait: false };
    const thread = await settled(await start({ tool: "sim_trials", input }, { text: "They run." }));
    const [id] = /trials_\w+/.exec(model.requests.at(-1).results[0]);
    expect((await ann.call("get_trials", { id })).status).toBe("running");
    await api("kill_process", { pid: `thread:${thread.threadId}` });
    expect((await ann.call("get_trials", { id, wait: 20 })).status).toBe("cancelled");
  });

  it("is refused a real unit, records each request first, and shows no key", async () => {
    let recorded;
    const thread = await start({ tool: "open_channel", input: { unit: rig.name } }, async () => {
      recorded = await site.journal();
      return { status: 401, message: `Wrong key ${KEY}` };
    });
    const shown = await settled(thread);
    expect(shown).toMatchObject({ status: "failed", note: expect.stringContaining("HTTP 401"), usd: STEP_USD });
    expect(model.requests[1].results[0]).toContain("forbidden");
    expect(recorded).toContainEqual(
      expect.objectContaining({ type: "refused", principal: "ann", tool: "open_channel" }),
    );
    expect(
      recorded.filter((one) => one.arguments?.threadId === thread.threadId && one.tool === "model_request"),
    ).toHaveLength(2);
    expect(await rig.tap.orders()).toEqual([]);
    expect(JSON.stringify([shown, await eventsOf(thread), await site.journal(), site.log])).not.toContain(KEY);
  });

  it("reads a message that is sent while the model answers", async () => {
    const thread = await start(
      async () => {
        await api("send_message", { threadId: (await api("list_threads")).threads[0].threadId, text: "Blue instead" });
        return { text: "Red it is" };
      },
      { text: "Blue it is" },
    );
    expect((await settled(thread)).report).toBe("Blue it is");
    expect(model.requests[1].text).toMatch(/Red it is.*Blue instead/);
  });
});

it("lets threads exceed a shared budget by at most a step each", async () => {
  const bea = await funded("bea", 0.2);
  model.play(...Array(200).fill({ tool: "whoami" }));
  const threads = await Promise.all([1, 2, 3].map(() => api("create_thread", { intent: "Go on" }, bea)));
  for (const thread of threads) expect((await settled(thread, bea)).note).toContain("armature model budget bea");
  const { used } = await api("get_credits", {}, bea);
  expect(used).toBeCloseTo(model.requests.length * STEP_USD, 6);
  expect(used).toBeGreaterThanOrEqual(0.2);
  expect(used).toBeLessThan(0.2 + 3 * STEP_USD);
  expect((await api("get_thread", { threadId: threads[0].threadId })).error.code).toBe("not_found");
});

describe("a moving arm", () => {
  async function underWay(who, last, options) {
    await grant(site, who, rig.name);
    const from = (await rig.joint("shoulder_pan")).position;
    const code = `await robot.moveJoints({ shoulder_pan: ${from > 0 ? -1.4 : 1.4} })`;
    const on = (tool, input) => (seen) => ({ tool, input: { ...input, channel: JSON.parse(seen.results[0]).channel } });
    const moving = () => until(async () => Math.abs((await rig.joint("shoulder_pan")).position - from) > 0.03);
    const arrived = Promise.resolve().then(moving);
    model.play({ tool: "open_channel", input: { unit: rig.name } }, on("arm"), on("run_program", { code }), () =>
      arrived.then(last),
    );
    const thread = await api("create_thread", { intent: "Turn", ...options }, who);
    await arrived;
    return thread;
  }

  async function expectHeld() {
    await until(
      async () => (await site.anonymous().call("list_units")).units[0].state === "closed",
      "the channel to close",
      5,
    );
    expect(Math.abs((await rig.atRest()).joints.shoulder_pan.position)).toBeLessThan(1);
  }

  const revoke = async (who) => {
    const { id } = (await api("whoami", {}, who)).grants.find(({ on }) => on === "account:self");
    await asOwner(site, (owner) => owner.revokeGrant(id));
  };

  it.each([
    ["kill", never, (who, { threadId }) => api("kill_process", { pid: `thread:${threadId}` }, who)],
    ["limit", () => ({ tool: "whoami" }), () => {}],
    ["failure", () => ({ status: 400 }), () => {}],
    ["revocation", () => ({ text: "It is turning" }), revoke],
    ["removal", never, (who) => asOwner(site, (owner) => owner.removePrincipal(who.name))],
  ])("is held at a %s", async (name, last, act) => {
    const who = await funded(name, 5);
    await act(who, await underWay(who, last, { maxSteps: 4 }));
    await expectHeld();
  });

  it("is held when the thread drove it over its creator's own channel", async () => {
    const { channel } = await grant(site, ann, rig.name).then(() => ann.call("open_channel", { unit: rig.name }));
    await ann.call("arm", { channel });
    const from = (await rig.joint("shoulder_pan")).position;
    const code = `await robot.moveJoints({ shoulder_pan: ${from > 0 ? -1.4 : 1.4} })`;
    model.play({ tool: "run_program", input: { channel, code } }, never);
    const { threadId } = await api("create_thread", { intent: "Turn" });
    await until(async () => Math.abs((await rig.joint("shoulder_pan")).position - from) > 0.03);
    await api("kill_process", { pid: `thread:${threadId}` });
    expect(Math.abs((await rig.atRest()).joints.shoulder_pan.position)).toBeLessThan(1);
    await ann.call("close_channel", { channel });
  });

  it("stays held after kill -9, with its thread interrupted until it is asked to go on", async () => {
    const thread = await underWay(ann, never);
    await until(() => model.requests.length === 4);
    const [events, credits] = [await eventsOf(thread), await api("get_credits")];
    await site.stopHost("SIGKILL");
    await site.startHost();
    await expectHeld();
    await rig.tap.motions();
    await sleep(300);
    expect([await rig.tap.motions(), model.requests.length]).toEqual([[], 4]);
    expect(await eventsOf(thread)).toEqual([...events, expect.objectContaining({ status: "interrupted" })]);
    expect(await api("get_credits")).toEqual(credits);
    model.play({ text: "I was interrupted" });
    await api("send_message", { threadId: thread.threadId, text: "What happened?" });
    expect((await settled(thread)).status).toBe("idle");
    expect(model.requests[0].results).toHaveLength(3);
  });
});
