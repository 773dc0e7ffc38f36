import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { callTool } from "../../src/app/sdk/call.ts";
import { emulateGrbl } from "../../src/hardware/emulators/grbl/emulator.ts";
import { emulateMarlin } from "../../src/hardware/emulators/marlin/emulator.ts";
import { EmulatedSerialLine } from "../../src/hardware/emulators/serial-line.ts";
import { startRig } from "../hardware/devices.ts";
import { ROOT, Site, until } from "../support/host.ts";
import { asOwner, channelOf, grant } from "../support/rig.ts";
import { onTerminal } from "../support/terminal.ts";
import { newSite } from "../support/unit-setup.ts";

const FIXTURE = join(ROOT, "test/upgrade/home-0.1.0");
const released = JSON.parse(readFileSync(join(FIXTURE, "answers.json"), "utf8"));
// The SO-101 has gained a camera since then.
for (const { answer } of released.calls) if (answer.robots?.[0]?.id === "so101") answer.cameras?.push("wrist");

const site = new Site();
execFileSync("tar", ["-xzf", join(FIXTURE, "home.tar.gz"), "-C", site.folder]);
await site.startHost();
afterAll(() => site.close());

const [ada, bob, gone] = ["ada", "bob", "gone"].map((name) =>
  Object.assign(site.anonymous(), { name, ...released.principals[name] }),
);
const api = ({ apiKey }, tool, input = {}) => callTool({ url: site.info.apiUrl, secret: apiKey }, tool, input);

/** Only the port is changed: `unit add` would replace the stored record that is under test. */
async function openAt(unit: string, port: string) {
  const sql = "UPDATE units SET record = json_set(record, '$.port', ?) WHERE name = ?";
  await asOwner(site, ({ store }) => store.write(() => store.run(sql, port, unit)));
  const channel = channelOf(ada, (await ada.call("open_channel", { unit })).channel);
  onTestFinished(() => channel.call("close_channel"));
  return channel;
}

async function openArm(unit: string, device: string) {
  const rig = await startRig(newSite(), device);
  onTestFinished(() => rig.close());
  return { rig, channel: await openAt(unit, rig.port) };
}

async function openMachine(unit: string, emulate, options) {
  const line = new EmulatedSerialLine(250_000, (send) => emulate(send, { speedup: 200, ...options }));
  onTestFinished(() => line.close());
  return { truth: () => line.device.state(), channel: await openAt(unit, line.path) };
}

describe("a home that release 0.1.0 made", () => {
  for (const { args, answer } of released.commands)
    it(`gives the owner the same ${args.join(" ")}`, async () => {
      expect(await site.json(...args)).toMatchObject(answer);
    });

  for (const { as, endpoint, tool, input, answer } of released.calls)
    it(`gives ${as} the same ${tool} ${JSON.stringify(input)}`, async () => {
      const agent = { ada, bob }[as];
      expect(await (endpoint === "api" ? api(agent, tool, input) : agent.call(tool, input))).toMatchObject(answer);
    });

  it("keeps a removed principal out", async () => {
    expect((await gone.refusal("whoami")).code).toBe("unauthenticated");
  });

  it("knows what each name has read, and lets no agent keep the owner's name", async () => {
    const { messages } = await bob.call("read_messages", { room: "shop", agent_name: "packer" });
    expect(messages.map(({ content }) => content)).toEqual(["Only for you."]);
    await ada.call("send_message", { room: "office", from_agent: "picker", to_agent: "the owner", content: "Secret." });
    expect(JSON.stringify(await bob.call("read_all_messages", { room: "office" }))).not.toContain("Secret.");
  });

  it("serves its site, and goes on with an idle world", async () => {
    const [{ url }] = (await api(ada, "list_sites")).sites;
    expect(await (await fetch(url)).text()).toBe("<h1>Größe: 99.8%</h1>");
    await bob.call("act", { action: "step", payload: { n: 1000 } });
    const { simTime, objects } = await bob.call("describe_world");
    expect([simTime, objects[1].position[2]]).toEqual([2.2, expect.closeTo(0.025, 3)]);
  });

  it("replays its recording to the same state", async () => {
    // The exit status also says whether the versions are the same, which they need not be.
    const { stdout } = await site.cli(["replay", released.replay.recordingId, "--json"]);
    const { diverged, cutShort, ...replayed } = JSON.parse(stdout);
    expect([replayed, diverged, cutShort]).toEqual([
      expect.objectContaining(released.replay.answer),
      undefined,
      undefined,
    ]);
  });

  it("exports its simulated recording, and says what its real one lacks", async () => {
    const { recordings } = await site.json("recordings");
    const [simulated, real] = ["sim", "real"].map((kind) => recordings.find((one) => one.kind === kind));
    const exported = ({ recordingId }) =>
      site.cli(["export", recordingId, "--out", recordingId, "--width", "32", "--height", "24", "--json"]);
    expect(JSON.parse((await exported(simulated)).stdout).frames).toBe(Math.ceil(30 * simulated.seconds));
    expect((await exported(real)).stderr).toContain("did not keep the goals that were sent");
  });

  it("replays a recording of the warehouse, which MuJoCo 4.2 would not", async () => {
    const file = join(site.folder, "warehouse.mcap");
    writeFileSync(file, gunzipSync(readFileSync(join(FIXTURE, "warehouse.mcap.gz"))));
    const { stdout } = await site.cli(["replay", file, "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({ identical: true, steps: 154 });
  });

  it("cancels the order whose grant had been revoked, and no other", async () => {
    const cancellations = async () => (await site.journal()).filter(({ type, cause }) => type === "send" && cause);
    await until(async () => (await cancellations()).length, "the cancellation", 30, 200);
    expect(await cancellations()).toMatchObject([{ principal: "bob", status: "cancelled" }]);
    expect((await ada.call("market_account")).orders[0].status).toBe("open");
  });

  it("moves its arm within the grant's limits, and rehearses among the twin's objects", async () => {
    const { rig, channel } = await openArm("left", "so101");
    await channel.call("arm");
    expect((await channel.refused({ joints: { shoulder_pan: 1.2 } })).message).toMatch(/shoulder_pan.*-1 to 1\b/);
    expect((await channel.refused({ target: [0.2, 0, -0.03] })).message).toContain("desk");
    await channel.send({ joints: { wrist_roll: 0.2 } });
    expect((await rig.joint("wrist_roll")).position).toBeCloseTo(0.2, 1);
  });

  it("rehearses its SO-100", async () => {
    const { channel } = await openArm("old", "so100");
    const program = { code: "await robot.moveJoints({ wrist_roll: 0.2 })", dryRun: true };
    expect((await channel.call("run_program", program)).rehearsal.rehearsed).toBe(true);
  });

  it("arms its Koch, which has no model, only once the owner accepts that", async () => {
    const rig = await startRig(newSite(), "koch");
    onTestFinished(() => rig.close());
    const before = await openAt("koch", rig.port);
    expect((await before.refusal("arm")).message).toContain("--unrehearsed");
    expect((await rig.state()).goalWrites).toBe(0);
    await before.call("close_channel");
    expect((await onTerminal(site, ["unit", "accept", "koch", "--unrehearsed"], "yes")).status).toBe(0);
    await grant(site, ada, "koch");
    expect((await (await openAt("koch", rig.port)).call("arm")).state).toBe("armed");
  });

  it("runs its router within the example travel, if the firmware has that much", async () => {
    const { truth, channel } = await openMachine("router", emulateGrbl, { settings: { 130: 500 } });
    await channel.call("arm");
    await channel.send({ home: true });
    expect((await channel.refused({ gcode: "G53 G0 X301" })).limit).toBe("travel");
    await channel.send({ gcode: "G53 G0 X300" });
    expect(truth().position).toEqual([300, 0, 0]);
  });

  it.for([
    ["router", emulateGrbl, { forcedOrigin: false }, "is not within the firmware's own"],
    ["printer", emulateMarlin, { travel: { x: [0, 180] } }, "is not within the firmware's own"],
    ["printer", emulateMarlin, { softEndstops: false }, "does not report its travel"],
  ] as const)("opens its %s, but does not arm it on a travel that is only the example (%#)", async (row) => {
    const [unit, emulate, options, problem] = row;
    const { truth, channel } = await openMachine(unit, emulate, options);
    expect((await channel.refusal("arm")).message).toContain(problem);
    expect(truth().moves).toBe(0);
  });

  it("has its whole journal, which verifies with all that has been added", async () => {
    const { records, hash } = released.journal;
    expect((await site.journal())[records - 1]).toMatchObject({ seq: records, hash });
    expect(await site.json("journal", "verify")).toMatchObject({ ok: true });
  });
});
