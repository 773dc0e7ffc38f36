import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { openPort } from "../../src/hardware/drivers/serial-port.ts";
import { Site, until } from "../support/host.ts";
import { grant } from "../support/rig.ts";
import { onTerminal } from "../support/terminal.ts";
import { startRig } from "./devices.ts";

const site = await Site.start();
const agent = await site.agent("driver");
afterAll(() => site.close());

async function rigOf(device) {
  const rig = await startRig(site, device);
  onTestFinished(() => rig.close());
  return rig;
}

/** As another program would, which then goes away. */
async function sendAndLeave(rig, baud, bytes) {
  const port = await openPort(rig.port, baud);
  await port.write(bytes);
  await sleep(200);
  await port.close();
}

/** Another program, which keeps the port open and takes no lock. */
async function holdOpen(rig) {
  const script = `fs.openSync(process.argv[1], fs.constants.O_RDWR | fs.constants.O_NOCTTY); console.log(); setTimeout(() => {}, 1e5)`;
  const child = spawn(process.execPath, ["-e", script, rig.port]);
  onTestFinished(() => child.kill());
  await once(child.stdout, "data");
  return child;
}

/** A Feetech WRITE, from the maker's manual. */
function feetechWrite(id, address, ...data) {
  const body = [id, data.length + 3, 0x03, address, ...data];
  return Buffer.from([0xff, 0xff, ...body, ~body.reduce((sum, byte) => sum + byte) & 0xff]);
}

const faultsOf = async ({ name }) =>
  (await site.journal()).filter(({ type, unit }) => type === "fault" && unit === name).map(({ message }) => message);

describe("with no channel open, a stop", () => {
  it.each([
    ["by name", (rig) => agent.call("stop", { unit: rig.name })],
    ["by the owner", () => site.json("stop").finally(() => onTerminal(site, ["resume"], "yes"))],
  ])("%s halts a cut that another sender left running", async (_, stop) => {
    const rig = await rigOf("grbl");
    await sendAndLeave(rig, 115_200, Buffer.from("M3 S500\nG91 G1 Z-20 F10\n"));
    expect(await rig.state()).toMatchObject({ state: "Run", spindle: 500 });
    expect(await stop(rig)).toMatchObject({ stopped: [rig.name] });
    const halted = await rig.state();
    expect(halted).toMatchObject({ state: "Idle", spindle: 0 });
    await sleep(300);
    expect((await rig.state()).position).toEqual(halted.position);
  });

  it.each(["by name", "by the owner"])("%s does not wait for a channel that is still in its handshake", async (how) => {
    const rig = await rigOf("marlin");
    await grant(site, agent, rig.name);
    await sendAndLeave(rig, 115_200, Buffer.from("M104 S200\nG1 X100 F60\n"));
    const before = rig.heard().length;
    const opening = agent.refusal("open_channel", { unit: rig.name });
    await until(() => rig.heard().length > before, "the handshake");
    if (how === "by the owner") onTestFinished(() => onTerminal(site, ["resume"], "yes"));
    const { stopped } = await (how === "by name" ? agent.call("stop", { unit: rig.name }) : site.json("stop"));
    expect(await rig.state()).toMatchObject({ moving: false, heaters: { hotend: { target: 0 } } });
    expect(stopped).toEqual([rig.name]);
    expect((await opening).message).toContain("stopped the unit");
  });

  it("with no name, or a closed channel's, leaves alone a cut that the caller may only watch", async () => {
    const rig = await rigOf("grbl");
    await grant(site, agent, rig.name, { verbs: ["read"] });
    const { robots } = (await agent.launch("simulation/desk")).launched;
    const { channel } = await agent.call("open_channel", { unit: robots[0].unit });
    await agent.call("close_channel", { channel });
    await agent.closeAll();
    await sendAndLeave(rig, 115_200, Buffer.from("M3 S500\nG91 G1 Z-20 F10\n"));
    await agent.call("stop");
    await grant(site, agent, rig.name);
    await agent.call("stop", { channel });
    expect(await rig.state()).toMatchObject({ state: "Run", spindle: 500 });
    expect(await agent.call("stop")).toEqual({ stopped: [rig.name] });
    expect(await rig.state()).toMatchObject({ state: "Idle", spindle: 0 });
  });

  it("by the owner, twice at once, is confirmed both times", async () => {
    const names = [(await rigOf("grbl")).name, (await rigOf("so101")).name];
    onTestFinished(() => onTerminal(site, ["resume"], "yes"));
    for (const { stopped } of await Promise.all([site.json("stop"), site.json("stop")]))
      expect(stopped.toSorted()).toEqual(names);
  });

  it.each([80, 12])(
    "holds an arm that another program left moving at %i ticks a second, and no other",
    async (speed) => {
      const rig = await rigOf("so101");
      expect(await agent.call("stop", { unit: rig.name })).toEqual({ stopped: [rig.name] });
      expect(await rig.tap.orders()).toEqual([]);

      // Goal_Position 3200, and Goal_Velocity.
      await sendAndLeave(rig, 1_000_000, feetechWrite(1, 42, 0x80, 0x0c, 0, 0, speed, 0));
      expect(await agent.call("stop", { unit: rig.name })).toEqual({ stopped: [rig.name] });
      const { position, goal, torque } = await rig.joint("shoulder_pan");
      expect(torque).toBe(true);
      expect(position).toBeGreaterThan(0);
      expect(goal).toBeCloseTo(position, 1);
      expect((await rig.joint("elbow_flex")).torque).toBe(false);
    },
  );

  it.each(["grbl", "so101"])("names a %s that is unplugged, or that another program has open", async (device) => {
    const rig = await rigOf(device);
    await rig.tell("unplug");
    const problem = (text) => ({ stopped: [], problems: [expect.stringMatching(`^${rig.name} may still.*${text}`)] });
    expect(await agent.call("stop", { unit: rig.name })).toEqual(problem("cannot be opened"));
    await rig.tell("plug");
    if (process.platform !== "linux") return;
    const { pid } = await holdOpen(rig);
    expect(await agent.call("stop", { unit: rig.name })).toEqual(problem(`process ${pid}`));
  });
});

it("does not report an arm as stopped when its servos did not receive the stop", async () => {
  const rig = await rigOf("so101");
  const channel = await rig.armed(agent);
  await channel.send({ joints: { shoulder_pan: 1.4 } }, { wait: false });
  await rig.tell("mute");
  expect(await channel.call("stop")).toEqual({ stopped: [], problems: [expect.stringContaining(rig.name)] });
  await rig.tell("mute 0");
  await until(async () => (await channel.call("stop")).stopped.includes(rig.name), "the stop to be confirmed");
});

describe("an arm that holds after its channel has closed", () => {
  async function leftHolding(device) {
    const rig = await rigOf(device);
    await (await rig.armed(agent)).call("close_channel");
    return rig;
  }

  it.each(["so101", "koch"])("has a hot servo's torque capped, across a restart of the host: %s", async (device) => {
    const rig = await leftHolding(device);
    await site.stopHost();
    await site.startHost();
    await rig.tell("heat 2 65");
    await until(async () => (await rig.joint("shoulder_lift")).torqueLimit < 0.5, "the cap");
    const { joints } = await rig.state();
    expect(Object.values(joints).every(({ torque }) => torque)).toBe(true);
    expect(joints.elbow_flex.torqueLimit).toBe(1);
    await until(async () => (await faultsOf(rig)).length, "its record");
    expect(await faultsOf(rig)).toEqual([expect.stringMatching(/shoulder_lift.*65 °C/)]);

    // Each new goal would let the capped joint sink further.
    await rig.tap.orders();
    await agent.call("stop", { unit: rig.name });
    await rig.open(agent);
    expect(await rig.tap.motions()).toEqual([]);
  });

  it("has a hot servo's torque capped though its watchdog has tripped, after its channel's process died", async () => {
    const rig = await rigOf("koch");
    const channel = await rig.armed(agent);
    process.kill(rig.channelPid(), "SIGKILL");
    await channel.inState("disconnected");
    await sleep(400);
    await rig.tell("heat 2 65");
    await until(async () => (await rig.joint("shoulder_lift")).torqueLimit < 0.5, "the cap");
    expect((await rig.joint("shoulder_lift")).torque).toBe(true);
  });

  it.skipIf(process.platform !== "linux")(
    "is left alone while another program has its port, and once limp",
    async () => {
      const rig = await leftHolding("so101");
      const hearsNothing = async () => {
        const before = rig.heard().length;
        await sleep(2500);
        return rig.heard().length === before;
      };
      const closedAt = rig.heard().length;
      await until(() => rig.heard().length > closedAt, "a heat check");
      const other = await holdOpen(rig);
      await until(hearsNothing, "the port to be left alone");
      other.kill();
      const leftAt = rig.heard().length;
      await until(() => rig.heard().length > leftAt, "the next heat check");
      await rig.tell("power-cycle");
      await until(hearsNothing, "the watch to end");
    },
  );

  it("gets no packets once it was unplugged, since its path may then be another machine's", async () => {
    const rig = await leftHolding("so101");
    await rig.tell("unplug");
    await until(async () => (await faultsOf(rig)).some((message) => message.includes("not watched")), "its record");
    await rig.tell("plug");
    const before = rig.heard().length;
    await sleep(2500);
    expect(rig.heard()).toHaveLength(before);
  });
});

it.each(["so101", "koch"])("says that a %s joint which has cut its torque for heat is limp", async (device) => {
  const rig = await rigOf(device);
  await grant(site, agent, rig.name);
  const channel = await rig.armed(agent);
  await rig.tell("heat 2 85");
  await channel.inState("open");
  expect(await rig.joint("shoulder_lift")).toMatchObject({ torque: false });
  const { events, limp, note } = await channel.read();
  const told = [note, ...events.filter(({ type }) => type === "fault").map(({ message }) => message)];
  expect(told.length).toBeGreaterThan(1);
  for (const message of told) {
    expect(message).toContain("shoulder_lift is limp and may fall");
    expect(message).not.toContain("arm holds");
  }
  expect(limp).toEqual(["shoulder_lift"]);
});
