import { existsSync } from "node:fs";
import sharp from "sharp";
import { describe, expect, it } from "vitest";
import { openPort } from "../../../src/hardware/drivers/serial-port.ts";
import { until } from "../../support/host.ts";
import { add, emulated, newSite, plugIn } from "../../support/unit-setup.ts";

async function exchange(path, request, isWhole) {
  const port = await openPort(path, 115_200);
  let heard = "";
  port.onData((bytes) => {
    heard += bytes.toString("latin1");
  });
  await port.write(Buffer.from(request, "latin1"));
  await until(() => isWhole(heard), "a reply", 10).finally(() => port.close());
  return heard;
}

describe("armature emulate", () => {
  it.each([
    ["so100", [], "\xff\xff\x01\x02\x01\xfb", "\xff\xff\x01\x02\x00\xfc"],
    ["grbl", [], "?", "<Idle|MPos:0.000,0.000,0.000"],
    ["marlin", ["--no-emergency-parser"], "M115\n", "Cap:EMERGENCY_PARSER:0"],
  ])("gives a %s on a pty that keeps its name across an unplugging", async (device, extra, request, reply) => {
    const rig = await plugIn(device, ...extra);
    await rig.tell("unplug");
    expect(existsSync(rig.port)).toBe(false);
    await rig.tell("plug");
    expect(await exchange(rig.port, request, (heard) => heard.includes(reply))).toContain(reply);
    await expect(rig.tell("nonsense")).rejects.toThrow(/Choose from/);
  });

  it("is a unit only for as long as it runs, and never takes a real unit's name", async () => {
    const site = newSite();
    const [rig] = await Promise.all([emulated(site, "koch"), add(site, { port: "tty" }, "grbl")]);
    const names = async () => (await site.json("unit", "list")).units.map(({ name }) => name);
    expect(await names()).toEqual(["bench", rig.name]);
    expect((await site.cli(["emulate", "grbl", "--as", "BENCH"])).stderr).toContain("already a unit");
    await rig.close();
    expect(await names()).toEqual(["bench"]);
    expect(existsSync(rig.port)).toBe(false);
  });

  it("stands an arm in a world, folded and limp, under a camera that sees it posed", async () => {
    const rig = await plugIn("so101", "--world", "simulation/desk");
    const { joints, objects } = await rig.state();
    expect(joints.shoulder_lift).toMatchObject({ torque: false, position: expect.closeTo(-1.76, 1) });
    expect(objects).toHaveProperty("cube_red");
    const look = async () =>
      sharp(await (await fetch(rig.cameraUrl)).arrayBuffer())
        .greyscale()
        .raw()
        .toBuffer();
    const before = await look();
    for (const joint of ["elbow_flex", "wrist_flex", "shoulder_lift"]) await rig.tell(`pose ${joint} 0`);
    const changed = (await look()).filter((grey, at) => Math.abs(grey - before[at]) > 30);
    expect(changed.length).toBeGreaterThan(2000);
  });
});
