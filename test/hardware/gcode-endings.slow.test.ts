import { afterAll, describe, expect, it, type TestContext } from "vitest";
import { Site } from "../support/host.ts";
import { Rig } from "../support/rig.ts";
import { attach } from "./gcode-machines.ts";

const site = await Site.start();
const agent = await site.agent("machinist");
afterAll(() => site.close());

async function emulated({ onTestFinished }: TestContext, device: string) {
  const rig = await Rig.start(site, device, "--speedup", "200");
  onTestFinished(() => rig.close());
  return { rig, channel: await rig.armed(agent, { maxSpeed: 1 }) };
}

describe.concurrent("what a G-code machine leaves on", () => {
  it("is nothing after a GRBL job with no M5, and the unit stays armed and homed", async (context) => {
    const { rig, channel } = await emulated(context, "grbl");
    expect((await channel.run({ gcode: "M3 S500\nM8\nG1 X10 F600" })).status).toBe("done");
    expect(await rig.state()).toMatchObject({ spindle: 0, coolant: false, position: [30, 0, 0], resets: 0 });
    expect(await channel.send({ gcode: "G0 X20" })).toMatchObject({ state: "armed", machine: { spindle: 0 } });
  });

  it("is a spindle between single commands, until a job ends", async (context) => {
    const { rig, channel } = await emulated(context, "grbl");
    await channel.send({ gcode: "M3 S500" });
    await channel.send({ gcode: "G1 X10 F600" });
    expect((await rig.state()).spindle).toBe(500);
    await channel.run({ gcode: "G1 X20" });
    expect((await rig.state()).spindle).toBe(0);
  });

  it("is no heater, fan or laser after a Marlin job", async (context) => {
    const printer = await attach(site, context, "marlin", {}, "--max-spindle", "255");
    const channel = await printer.armed(agent);
    const run = await channel.run({ gcode: "G28\nM104 S200\nM140 S60\nM106 S255\nM3 S100\nG1 X10 F600" });
    expect(run.status).toBe("done");
    const heaters = { hotend: { target: 0 }, bed: { target: 0 } };
    expect(printer.truth()).toMatchObject({ spindle: 0, fan: 0, heaters, watchdog: 0, position: [10, 0, 0] });
    await channel.send({ gcode: "M104 S180" });
    expect(printer.truth()).toMatchObject({ heaters: { hotend: { target: 180 } }, watchdog: 60 });
    await channel.run({ gcode: "G90" });
    expect(printer.truth()).toMatchObject({ heaters, watchdog: 0 });
  });

  it("is never a laser after a single command to GRBL", async (context) => {
    const laser = await attach(site, context, "grbl", { settings: { 32: 1 } });
    const channel = await laser.armed(agent);
    await channel.send({ home: true });
    for (const gcode of ["M3 S500", "M3 S500 G1 X10 F600"])
      expect((await channel.refused({ gcode })).message).toContain("leave the laser burning");
    expect(laser.heard()).not.toContain("M3");
    await channel.send({ gcode: "M4 S500 G1 X10 F600" });
    expect((await channel.run({ gcode: "M3 S500\nG1 X20" })).status).toBe("done");
    expect(laser.truth()).toMatchObject({ spindle: 0, position: [40, 0, 0] });
  });

  it("is never what may be a laser after a single command to Marlin", async (context) => {
    const laser = await attach(site, context, "marlin", {}, "--max-spindle", "255", "--max-hotend", "0");
    const channel = await laser.armed(agent);
    for (const gcode of ["M3 S100", "M106 S255", "M106"])
      expect((await channel.refused({ gcode })).message).toContain("laser");
    expect(laser.truth()).toMatchObject({ spindle: 0, fan: 0 });
  });
});
