import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { SHARED } from "../../support/host.ts";
import { grblRig, limitsOf, marlinRig, refusal } from "./gcode-rig.ts";

const FOLDER = join(SHARED, "gcode");
const sample = (name: string) => readFileSync(join(FOLDER, name));

describe.skipIf(!existsSync(FOLDER)).concurrent("the shared G-code samples", () => {
  it.for([
    ["01-fusion-contour.nc", [80, 60, 0], -32],
    ["02-inch-numbered.nc", [159.7, 102.55, -17.3], -31.5875],
    ["03-laser-packed.gc", [35, 35.5, 0], 0],
    ["04-typed-crlf-bom.nc", [65.5, 50, -25], -31],
  ] as const)("%s is accepted, and ends where the check says", async ([name, end, lowest], { onTestFinished }) => {
    const rig = await grblRig(onTestFinished);
    const { check, run, driver } = await rig.connect();
    const result = await check(sample(name));
    expect(result.end).toEqual(end);
    expect(result.bounds?.min[2]).toBe(lowest);
    await run(sample(name));
    expect(rig.truth()).toMatchObject({ position: end, state: "Idle", spindle: 0, coolant: false });
    expect(Object.keys(rig.truth().realtime)).toEqual(["3f"]);
    expect(driver.status().position).toEqual(end);
  });

  it("refuses 05 to 08 at their lines, and sends nothing", async ({ onTestFinished }) => {
    const rig = await grblRig(onTestFinished);
    const { check } = await rig.connect();
    for (const [name, expected] of Object.entries({
      "05-arc-ij-bulge.nc": refusal("forbidden", 5, "machine Y 190, and the limit is 180"),
      "06-arc-r-bulge.nc": refusal("forbidden", 5, "machine Y -25, and the limit is 0"),
      "07-g92-relative.nc": refusal("forbidden", 8, "machine X 310, and the limit is 300"),
      "08-settings-line.nc": refusal("invalid_argument", 3, "$ command"),
    })) {
      await expect(check(sample(name)), name).rejects.toMatchObject(expected);
    }
    expect(rig.sent()).toMatch(/^\?*$/);
  });

  it("09-cura-start.gcode prints, and leaves X and Y untrusted", async ({ onTestFinished }) => {
    const rig = await marlinRig(onTestFinished);
    const { check, run, driver } = await rig.connect();
    const program = sample("09-cura-start.gcode");
    await expect(check(program, { maxHotend: 0, maxBed: 0 })).rejects.toMatchObject(refusal("forbidden", 3, "bed"));
    await expect(check(program, { maxHotend: 190 })).rejects.toMatchObject(refusal("forbidden", 6, "190"));
    expect((await check(program)).end).toEqual([125, 105, 10.2]);
    await run(program);
    expect(rig.truth()).toMatchObject({
      position: [125, 105, 10.2],
      homed: [false, false, true],
      heaters: { hotend: { target: 0 }, bed: { target: 0 } },
      extruded: expect.closeTo(13.665),
      watchdog: 0,
    });
    expect(driver.status()).toMatchObject({ position: [null, null, 10.2], needsHoming: true });
  });

  it("10-prusa-purge.gcode needs travel in front of the bed", async ({ onTestFinished }) => {
    const { check } = await (await marlinRig(onTestFinished)).connect();
    const program = sample("10-prusa-purge.gcode");
    await expect(check(program)).rejects.toMatchObject(refusal("forbidden", 12, "machine Y -3, and the limit is 0"));
    expect((await check(program, { travel: { ...limitsOf("marlin").travel, y: [-4, 220] } })).end).toEqual([
      100, -3, 0.2,
    ]);
  });
});
