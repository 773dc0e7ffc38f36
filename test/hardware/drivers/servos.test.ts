import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { until } from "../../support/host.ts";
import { readUntil, rigOf } from "./servos-rig.ts";

const SYNC_READ = 0x82;
const SYNC_WRITE = 0x83;
const TICK = (2 * Math.PI) / 4095;
const ALL = (value) => Array(6).fill(value);
const only = (joint, goal) => ALL(undefined).with(joint, goal);

/** Arming is refused with this message, and nothing but reads has reached the servos. */
async function expectRefusal(rig, arm, message) {
  await expect(rig.enable(arm)).rejects.toThrow(message);
  expect(new Set(rig.instructions())).toEqual(new Set([SYNC_READ]));
  expect(rig.state()).toMatchObject({ goalWrites: 0, eepromWrites: 0 });
  expect(rig.torques()).toEqual(ALL(false));
}

describe.each(["so101", "koch"])("the driver of %s", (device) => {
  test("reads the true pose, and writes nothing to do so", async () => {
    const rig = await rigOf(device);
    rig.fault("pose shoulder_pan 0.4");
    const arm = await rig.connect();
    const { positions, temperatures, faults } = await arm.read();
    for (const [at, { position }] of Object.values(rig.state().joints).entries())
      expect(Math.abs(positions[at] - position)).toBeLessThan(arm.steps[at]);
    expect({ temperatures, faults, goals: arm.goals }).toEqual({
      temperatures: ALL(30),
      faults: [],
      goals: ALL(undefined),
    });
    await arm.leave();
    expect(new Set(rig.instructions())).toEqual(new Set([SYNC_READ]));
  });

  test("arms with no jump, with caps, and without touching EEPROM", async () => {
    const rig = await rigOf(device);
    const before = rig.state().joints;
    await rig.armed();
    for (const [name, joint] of Object.entries(rig.state().joints)) {
      expect(joint).toMatchObject({ torque: true, ticks: before[name].ticks, goalTicks: before[name].ticks });
      expect(joint.speedCap * TICK).toBeGreaterThan(1);
      expect(joint.speedCap * TICK).toBeLessThan(1.4);
      expect(joint.accelerationCap).toBeLessThan(Infinity);
      expect(joint.torqueLimit).toBeCloseTo(name === "gripper" ? (rig.profile.gripper.maxTorque ?? 0.5) : 1);
    }
    expect(rig.state().eepromWrites).toBe(0);
  });

  test("arms with no jump when any one request is lost", async () => {
    const rig = await rigOf(device);
    let [count, lost] = [0, -1];
    const write = (bytes) => (count++ === lost ? Promise.resolve() : rig.port.write(bytes));
    const arm = await rig.connect({ ...rig.port, write });
    for (let round = 0; round < 30; round++) {
      rig.fault(`pose shoulder_pan ${round % 2 ? 0.3 : -0.3}`);
      const { ticks } = rig.joint("shoulder_pan");
      [count, lost] = [0, round];
      await rig.enable(arm);
      expect(rig.joint("shoulder_pan")).toMatchObject({ torque: true, ticks, goalTicks: ticks });
      if (count <= lost) break;
      rig.fault("power-cycle");
    }
    expect(count).toBeLessThanOrEqual(lost);
  });

  test("writes nothing more once arming is cancelled, wherever that falls", async () => {
    const rig = await rigOf(device);
    let [count, cancelAt, controller] = [0, -1, new AbortController()];
    const write = (bytes) => {
      if (++count === cancelAt) controller.abort(new Error("cancelled"));
      return rig.port.write(bytes);
    };
    const arm = await rig.connect({ ...rig.port, write });
    for (let round = 1; ; round++) {
      [count, cancelAt, controller] = [0, round, new AbortController()];
      const armed = await rig.enable(arm, controller.signal).then(
        () => true,
        () => false,
      );
      expect(count).toBeLessThanOrEqual(round);
      cancelAt = -1;
      await arm.read();
      expect(arm.goals.map((goal) => goal !== undefined)).toEqual(rig.torques());
      if (armed) return expect(round).toBeGreaterThan(8);
      await arm.relax([0, 1, 2, 3, 4, 5]);
    }
  });

  test("moves the joints that are given a goal, a reversed one too", async () => {
    const rig = await rigOf(device, { joints: { wrist_roll: { reversed: true } } });
    const arm = await rig.armed();
    const before = rig.state().joints;
    await arm.write(only(0, 0.1).with(4, 0.1));
    await readUntil(arm, ({ positions }) => positions[0] > 0.098 && positions[4] > 0.098);
    expect(rig.joint("shoulder_pan").goalTicks - before.shoulder_pan.ticks).toBe(65);
    expect(rig.joint("wrist_roll").goalTicks - before.wrist_roll.ticks).toBe(-66);
    expect(rig.joint("elbow_flex").goalTicks).toBe(before.elbow_flex.ticks);
  });

  test("refuses a whole write for one goal out of range, or for one limp joint", async () => {
    const rig = await rigOf(device);
    const arm = await rig.armed();
    const { goalWrites } = rig.state();
    for (const goal of [arm.ranges[3][0] - TICK, arm.ranges[3][1] + TICK, Number.NaN])
      await expect(arm.write(only(0, 0.1).with(3, goal))).rejects.toThrow(/wrist_flex .* calibrated range/);
    await arm.relax([3]);
    await expect(arm.write(only(0, 0.1).with(3, 0.5))).rejects.toThrow(/wrist_flex .* is limp/);
    expect((await arm.read()).faults).toEqual([]);
    expect(rig.state().goalWrites).toBe(goalWrites);
    expect(rig.torques()).toEqual(ALL(true).with(3, false));
    expect(arm.goals[0]).toBe(0);
  });

  test("keeps the goals of a sagging arm and a gripping jaw when a new driver arms it", async () => {
    const rig = await rigOf(device);
    rig.fault("pose gripper 0.4");
    const first = await rig.armed();
    rig.fault("block gripper 0.35");
    rig.fault("sag");
    await first.write(only(5, 0.1));
    await readUntil(first, ({ loads, positions }) => loads[5] < -0.29 && positions[0] > 20 * TICK);
    await first.leave();
    const goalsOf = () => Object.values(rig.state().joints).map(({ goalTicks }) => goalTicks);
    const before = goalsOf();
    const second = await rig.connect();
    expect(second.goals[5]).toBeCloseTo(0.1, 2);
    await rig.enable(second);
    expect(goalsOf()).toEqual(before);
  });

  test("lowers a stalled joint's torque, and arms again without lunging", async () => {
    const rig = await rigOf(device);
    const arm = await rig.armed();
    rig.fault("stall 1");
    await arm.write(only(0, 0.3));
    await readUntil(arm, ({ loads }) => loads[0] > 0.9);
    await arm.limitTorque(0, 0.2);
    expect(rig.joint("shoulder_pan").torqueLimit).toBeCloseTo(0.2);
    await rig.enable(arm);
    const { ticks, goalTicks, torqueLimit } = rig.joint("shoulder_pan");
    expect([goalTicks, torqueLimit]).toEqual([ticks, 1]);
  });

  test("never raises the jaw's torque by capping it", async () => {
    const rig = await rigOf(device);
    const arm = await rig.armed();
    const { torqueLimit } = rig.joint("gripper");
    await arm.limitTorque(5, torqueLimit + 0.1);
    expect(rig.joint("gripper").torqueLimit).toBe(torqueLimit);
    await arm.limitTorque(5, 0.1);
    expect(rig.joint("gripper").torqueLimit).toBeCloseTo(0.1);
  });

  test("reports heat over the profile's limit, and will not arm", async () => {
    const rig = await rigOf(device);
    const arm = await rig.connect();
    rig.fault("heat 3 60");
    expect((await arm.read()).faults).toEqual([]);
    rig.fault("heat 3 61");
    expect((await arm.read()).faults).toMatchObject([{ joint: "elbow_flex", kind: "heat" }]);
    await expectRefusal(rig, arm, /elbow_flex \(servo 3\) is too hot, at 61 °C/);
  });

  test.each(["power-cycle 2", "heat 2 80"])("notices torque that is lost by %s", async (words) => {
    const rig = await rigOf(device);
    const arm = await rig.armed();
    rig.fault(words);
    const { faults } = await readUntil(arm, ({ faults }) => faults.length);
    expect(faults).toContainEqual(expect.objectContaining({ joint: "shoulder_lift", kind: "torque" }));
    expect(arm.goals.map((goal) => goal !== undefined)).toEqual(ALL(true).with(1, false));
  });

  test("sends a goal while a reply is overdue, before it asks again", async () => {
    const rig = await rigOf(device);
    const arm = await rig.armed();
    rig.instructions();
    rig.fault("lose 6");
    const reading = arm.read();
    await new Promise(setImmediate);
    await Promise.all([arm.write(only(0, 0.01)), reading]);
    expect(rig.instructions().slice(0, 3)).toEqual([SYNC_READ, SYNC_WRITE, SYNC_READ]);
  });

  test("reads true values through an echo, split replies and noise", async () => {
    const rig = await rigOf(device);
    for (const words of ["echo", "split"]) rig.fault(words);
    const arm = await rig.armed();
    // Each joint first settles on its goal, which is a whole tick.
    for (let round = 0; round < 15; round++) await sleep(20).then(() => arm.read());
    const clean = await arm.read();
    rig.fault("split 0");
    rig.fault("noise-out 0.002");
    for (let round = 0; round < 40; round++) expect(await arm.read()).toEqual(clean);
  });

  test("a limp joint outside its range gets no goal, and arming says which way to turn it", async () => {
    const rig = await rigOf(device, { ranges: { shoulder_lift: [823, 3205] } });
    rig.fault(`pose shoulder_lift ${(700 - 2014) * TICK}`);
    const arm = await rig.connect();
    await expect(arm.write([...(await arm.read()).positions])).rejects.toThrow(/is limp/);
    await expectRefusal(rig, arm, /shoulder_lift .* at 700, .* 823\.\.3205\. .* 11° in its positive direction/);
  });

  test("a lost reply is asked for again, and servos that stay silent are named", async () => {
    const rig = await rigOf(device);
    const arm = await rig.connect();
    rig.fault("pose shoulder_pan 0.5");
    rig.fault("lose 2");
    expect((await arm.read()).positions[0]).toBeCloseTo(0.5, 2);
    rig.fault("silent 3");
    await expect(arm.read()).rejects.toThrow("No reply from elbow_flex (servo 3).");
    rig.fault("silent 5");
    await expect(arm.read()).rejects.toMatchObject({ code: "device_fault", details: { ids: [3, 5] } });
  });

  test("a wrong supply is a voltage fault with its volts, and no torque", async () => {
    const rig = await rigOf(device);
    rig.fault("voltage 12");
    const arm = await rig.connect();
    expect((await arm.read()).faults.at(-1)).toMatchObject({ joint: "gripper", kind: "voltage" });
    await expectRefusal(rig, arm, /servo 3\) has a voltage fault, at 12\.0 V.*servo 6/);
  });

  test("an offset that differs from the calibration's refuses, with both values", async () => {
    const rig = await rigOf(device);
    const arm = await rig.connect();
    rig.fault("offset 1 365");
    await expectRefusal(rig, arm, /shoulder_pan .* -1210 in the calibration but 365 in the servo/);
  });

  test("a step across the seam is reported, and never corrected by a turn", async () => {
    const rig = await rigOf(device, { ranges: { wrist_roll: [0, 4095] } });
    rig.fault(`pose wrist_roll ${(4090 - 2047.5) * TICK}`);
    const arm = await rig.connect();
    rig.fault("jump 5 11");
    expect((await arm.read()).faults).toMatchObject([{ kind: "seam", message: expect.stringContaining("4090 to 5") }]);
    await rig.enable(arm);
    await expect(arm.write(only(4, 3.1))).rejects.toThrow(/over half a turn/);
    expect(rig.joint("wrist_roll").goalTicks).toBe(rig.joint("wrist_roll").ticks);
  });

  test.each(["mute", "unplug"])("after %s, a read fails as disconnected", async (words) => {
    const rig = await rigOf(device);
    const arm = await rig.armed();
    rig.fault(words);
    await expect(arm.read()).rejects.toMatchObject({ details: { fault: "disconnected" } });
  });

  test("a read fails though its write never completes", async () => {
    const rig = await rigOf(device);
    let stuck = false;
    const arm = await rig.connect({
      ...rig.port,
      write: (bytes) => (stuck ? new Promise(() => {}) : rig.port.write(bytes)),
    });
    stuck = true;
    await expect(arm.read()).rejects.toMatchObject({ details: { fault: "disconnected" } });
  });

  test("finds servos for the owner's tools, and stores a calibration that outlasts the power", async () => {
    const rig = await rigOf(device);
    rig.fault("echo");
    const bus = rig.bus();
    expect(await until(() => bus.identify(6))).toBe(rig.profile.joints.gripper.servoModel);
    expect(await bus.identify(7)).toBeUndefined();
    const [before] = await bus.states([2]);
    const stored = { offset: 885, min: 900, max: 3100, mode: rig.servos.modeFor(777, false) };
    await bus.store(2, stored);
    rig.fault("power-cycle");
    expect(await bus.settings([2])).toMatchObject([stored]);
    expect((await bus.states([2]))[0].ticks - before.ticks).toBe(-100 * rig.servos.offsetSign);
    expect(rig.state().eepromWrites).toBe(3);
    await bus.setTorque([2], true);
    await expect(bus.store(2, { offset: 0 })).rejects.toThrow(/torque of servo 2 is on/);
  });

  test("will not arm a servo that is not in a position mode", async () => {
    const rig = await rigOf(device);
    await rig.bus().store(4, { mode: 1 });
    await expect(rig.armed()).rejects.toThrow(/wrist_flex \(servo 4\) is in mode 1/);
    expect(rig.torques()).toEqual(ALL(false));
  });
});
