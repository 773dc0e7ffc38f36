import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { dynamixel } from "../../../src/hardware/drivers/dynamixel/driver.ts";
import { feetech } from "../../../src/hardware/drivers/feetech/driver.ts";
import { rangesOf, scaleOf } from "../../../src/hardware/drivers/servos/calibration.ts";
import { readCalibration } from "../../../src/hardware/drivers/servos/calibration-file.ts";
import { emulatedCalibration } from "../../../src/hardware/emulators/servos/arm.ts";
import { readDevice } from "../../../src/sim/devices.ts";
import { SHARED } from "../../support/host.ts";

const FOLDER = join(SHARED, "calibration");
const so101 = readDevice("so101");
const percent = (radians) => (100 * (radians + 0.174533)) / (1.745329 + 0.174533);

const servosOf = (device) => ({ feetech, dynamixel })[readDevice(device).protocol];

describe.skipIf(!existsSync(FOLDER))("the shared calibration files", () => {
  const read = (file, device) =>
    readCalibration(readFileSync(join(FOLDER, file), "utf8"), file, readDevice(device), servosOf(device));
  const scale = (device, joint) =>
    scaleOf(readDevice(device), read(`${device}_follower.json`, device), joint, servosOf(device));

  test.each([
    ["so101", "shoulder_pan", 2047, 0.046798],
    ["so101", "shoulder_lift", 3000, 1.512874],
    ["so101", "elbow_flex", 850, -1.69086],
    ["so100", "shoulder_pan", 1999, 0],
    ["so100", "shoulder_lift", 1000, -1.466844],
    ["so100", "wrist_roll", 4095, Math.PI],
  ])("%s %s at %d ticks is %f rad", (device, joint, ticks, radians) => {
    expect(Math.abs(scale(device, joint).toRadians(ticks) - radians)).toBeLessThan(1e-6);
  });

  test("give LeRobot's gripper openings, goals and ranges", () => {
    expect(percent(scale("so101", "gripper").toRadians(2500))).toBeCloseTo(33.8266, 4);
    expect(percent(scale("so100", "gripper").toRadians(2761))).toBeCloseTo(50, 4);
    expect(percent(scale("so100", "gripper").toRadians(2000))).toBe(0);
    expect(scale("so101", "shoulder_pan").toTicks(0.5)).toBe(2342);
    const panDegrees = (device) => (rangesOf(so101, read(`${device}_follower.json`, device))[0][1] * 180) / Math.PI;
    expect([panDegrees("so101"), panDegrees("so100")]).toEqual([expect.closeTo(118.7, 1), expect.closeTo(100, 1)]);
  });

  test("refuse the old format", () => {
    expect(() => read("koch_follower_old.json", "koch")).toThrow(/old format.*armature unit calibrate/);
  });
});

describe("a calibration", () => {
  const good = emulatedCalibration(so101);
  const withElbow = (change) => JSON.stringify({ ...good, elbow_flex: { ...good.elbow_flex, ...change } });

  test("is read whatever its order, line ends and byte order mark", () => {
    const text = JSON.stringify(Object.fromEntries(Object.entries(good).reverse()), null, 4).replaceAll("\n", "\r\n");
    expect(Object.entries(readCalibration(`\uFEFF${text}`, "arm.json", so101, feetech))).toEqual(Object.entries(good));
  });

  test.each([
    ["", /arm.json is not valid JSON/],
    ["[]", /not a LeRobot calibration/],
    ['{"motor_names": [], "homing_offset": []}', /old format/],
    [JSON.stringify({ ...good, gripper: undefined, jaw: good.gripper }), /lacks gripper, and has "jaw"/],
    [withElbow({ range_min: 3500 }), /elbow_flex: range_min must be below range_max/],
    [withElbow({ range_max: 4096 }), /elbow_flex.range_max/],
    [withElbow({ homing_offset: -2048 }), /elbow_flex.homing_offset/],
    [withElbow({ homing_offset: "12" }), /elbow_flex.homing_offset: expected number/],
    [withElbow({ id: 2 }), /gives elbow_flex the id 2, but in so101 it is servo 3/],
  ])("is refused with its cause (%#)", (text, cause) => {
    expect(() => readCalibration(text, "arm.json", so101, feetech)).toThrow(cause);
  });

  test("takes each tick to an angle and back, reversed or not", () => {
    for (const reversed of [false, true])
      for (const [name, { range_min, range_max }] of Object.entries(good)) {
        const profile = { ...so101, joints: { [name]: { ...so101.joints[name], reversed } } };
        const { toTicks, toRadians, range } = scaleOf(profile, good, name, feetech);
        const ticks = Array.from({ length: range_max - range_min + 1 }, (_, at) => range_min + at);
        expect(ticks.map((tick) => toTicks(toRadians(tick)))).toEqual(ticks);
        expect(range.map(toTicks)).toEqual(reversed ? [range_max, range_min] : [range_min, range_max]);
      }
  });

  test("lets drive_mode flip only a Feetech gripper", () => {
    const flipped = Object.fromEntries(
      Object.entries(good).map(([name, entry]) => [name, { ...entry, drive_mode: 1 }]),
    );
    const sign = (device, joint) => Math.sign(scaleOf(readDevice(device), flipped, joint, servosOf(device)).slope);
    expect([sign("so101", "gripper"), sign("so101", "elbow_flex"), sign("koch", "gripper")]).toEqual([-1, 1, 1]);
  });
});
