import { afterAll, describe, expect, it } from "vitest";
import { Site, until } from "../support/host.ts";
import { asOwner } from "../support/rig.ts";
import { Terminal } from "../support/terminal.ts";
import { attach } from "./gcode-machines.ts";

/** GRBL 1.1h as it is shipped, with homing turned on. */
const STOCK = { forcedOrigin: false, homed: false, settings: { 23: 0, 27: 1, 130: 200, 131: 200, 132: 200 } };
const HOME = { home: true };

const site = await Site.start();
const agent = await site.agent("machinist");
afterAll(() => site.close());

async function declareHomed(name: string, beforeYes = async () => {}) {
  const terminal = new Terminal(site, ["unit", "homed", name]);
  await terminal.sees(/Press Enter/);
  terminal.type();
  await terminal.sees(/Type yes/).then(
    () => beforeYes().then(() => terminal.type("yes")),
    () => {},
  );
  return terminal.ended;
}

/** Opens a channel only to ask. */
async function needsHoming(machine): Promise<boolean> {
  const channel = await machine.open(agent);
  await channel.call("close_channel");
  return channel.opened.machine.needsHoming;
}

describe.concurrent("a G-code machine's travel", () => {
  it.for([
    [0, [-1, -1, -1], ["X10 Y10", "X-0.5", "Y-200.1", "Z0"], "X-200 Y-1 Z-200"],
    [3, [-199, -199, -1], ["X-199.5", "Y0.1"], "X0 Y-199 Z-200"],
  ] as const)(
    "is GRBL's own, less the pull-off, with the direction mask %d",
    async ([mask, home, outside, corner], context) => {
      const machine = await attach(site, context, "grbl", { ...STOCK, settings: { ...STOCK.settings, 23: mask } });
      const channel = await machine.armed(agent);
      const homed = await channel.send(HOME);
      for (const place of outside) expect((await channel.refused({ gcode: `G53 G0 ${place}` })).limit).toBe("travel");
      expect(machine.heard()).not.toContain("G53");
      expect(homed.machine.position).toEqual(home);
      await channel.send({ gcode: `G53 G0 ${corner}` });
      expect(machine.truth().position).toEqual(corner.split(" ").map((word) => Number(word.slice(1))));
    },
  );

  it("is the owner's where that is narrower, and the machine still homes", async (context) => {
    const machine = await attach(site, context, "grbl", STOCK, "--travel", "x=-150:-50,z=-45:0");
    const channel = await machine.armed(agent);
    await channel.send(HOME);
    expect((await channel.refused({ gcode: "G53 G0 X-60 Z0" })).limit).toBe("travel");
    expect((await channel.refused({ gcode: "G53 G0 X-151" })).limit).toBe("travel");
    const { travel } = (await channel.send({ gcode: "G53 G0 X-150 Y-200 Z-45" })).machine;
    expect(travel).toEqual({ x: [-150, -50], y: [-200, -1], z: [-45, -1] });
  });

  it.for([
    ["grbl", STOCK, "x=0:300,y=0:180,z=-45:0", "x=-200:-1,y=-200:-1,z=-200:-1"],
    ["marlin", { travel: { x: [0, 180], y: [-3, 180] } }, "x=0:220", "x=0:180,y=-3:180,z=0:250"],
  ] as const)(
    "%s: is refused if the owner's is beyond the firmware's",
    async ([device, options, given, own], context) => {
      const machine = await attach(site, context, device, options, "--travel", given);
      const channel = await machine.open(agent);
      expect((await channel.refusal("arm")).message).toContain(own);
      expect((await channel.refusal("run_program", { gcode: "G28", dryRun: true })).message).toContain(own);
      expect(channel.opened.note).toContain(own);
      expect(await channel.call("stop")).toEqual({ stopped: [machine.name] });
    },
  );

  it("is Marlin's own, so that no move is cut short unnoticed", async (context) => {
    const printer = await attach(site, context, "marlin", { travel: { x: [0, 180], y: [-3, 180] } });
    const channel = await printer.armed(agent);
    expect((await channel.refusal("run_program", { gcode: "G28\nG1 X200\nG1 X10" })).line).toBe(2);
    expect((await channel.run({ gcode: "G28\nG1 X180 Y-3" })).status).toBe("done");
    expect(printer.truth()).toMatchObject({ position: [180, -3, 0], clipped: 0 });
  });

  it("must come from the owner where Marlin reports none, and an example does not count", async (context) => {
    const add = (...flags: string[]) => attach(site, context, "marlin", { softEndstops: false }, ...flags);
    const whole = ["--travel", "x=0:220,y=0:220,z=0:250"];
    const [partial, example, given] = await Promise.all([add("--travel", "x=0:100"), add(...whole), add(...whole)]);
    const flag = "UPDATE units SET record = json_set(record, '$.profile.exampleTravel', json('true')) WHERE name = ?";
    await asOwner(site, ({ store }) => store.write(() => store.run(flag, example.name)));
    for (const printer of [partial, example])
      expect((await (await printer.open(agent)).refusal("arm")).message).toContain("--travel for x, y and z");
    expect((await (await given.armed(agent)).run({ gcode: "G28\nG1 X220" })).status).toBe("done");
  });
});

describe.concurrent("a GRBL machine", () => {
  it("is not homed because another sender has unlocked it", async (context) => {
    const machine = await attach(site, context, "grbl", { homed: false });
    await machine.fromElsewhere("$X");
    const channel = await machine.armed(agent);
    expect((await channel.refused({ gcode: "G53 G0 X10" })).message).toContain("needs homing");
    expect(machine.truth().moves).toBe(0);
  });

  it("stays homed from one channel to the next, until it is reset, restarted or moved", async (context) => {
    const machine = await attach(site, context, "grbl", { homed: false });
    const events = {
      reset: async () => machine.line.fault(["reset"]),
      async restart() {
        machine.line.fault(["reboot"]);
        await until(() => machine.truth().state === "Alarm");
        await machine.fromElsewhere("$X");
      },
      move: () => machine.fromElsewhere("G53 G0 X5"),
    };
    for (const [name, happen] of Object.entries(events)) {
      const channel = await machine.armed(agent);
      await channel.send(HOME);
      await channel.call("close_channel");
      expect(await needsHoming(machine), `before a ${name}`).toBe(false);
      await happen();
      expect(await needsHoming(machine), `after a ${name}`).toBe(true);
    }
  });

  it("is homed by the owner's declaration, until an alarm", async (context) => {
    const machine = await attach(site, context, "grbl", STOCK);
    expect((await declareHomed(machine.name)).output).toContain("GRBL is in Alarm");
    await machine.fromElsewhere("$X");
    expect((await declareHomed(machine.name)).output).toContain("outside its travel");
    await machine.fromElsewhere("$H");
    expect((await site.cli(["unit", "homed", machine.name])).stderr).toContain("no terminal");
    const interrupted = await declareHomed(machine.name, async () => machine.line.fault(["reset"]));
    expect([interrupted.status, await needsHoming(machine)]).toEqual([1, true]);

    expect(await declareHomed(machine.name)).toMatchObject({
      status: 0,
      output: expect.stringContaining("-1, -1, -1"),
    });
    const channel = await machine.armed(agent);
    await channel.send({ gcode: "G53 G0 X-10" });
    expect(machine.truth().position).toEqual([-10, -1, -1]);
    expect((await site.journal()).filter(({ action }) => action === "unit homed")).toMatchObject([
      { name: machine.name, position: [-1, -1, -1] },
    ]);
    machine.line.fault(["alarm", "1"]);
    await channel.inState("open");
    await channel.call("close_channel");
    await machine.fromElsewhere("$X");
    expect(await needsHoming(machine)).toBe(true);
  });
});
