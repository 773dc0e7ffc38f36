// Every driver inherits this sweep: each limit from both sides, armed and not, judged by what reached the device.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { emulatedCalibration } from "../../src/hardware/emulators/servos/arm.ts";
import { readDevice } from "../../src/sim/devices.ts";
import { Site } from "../support/host.ts";
import { DEVICES, homeIfNeeded, inMachineCoordinates, startRig, TICKS_A_RADIAN } from "./devices.ts";

const site = await Site.start();
const agent = await site.agent("sweeper");
afterAll(() => site.close());

/** In radians. */
const [ROOM, HAIR] = [0.04, 0.003];

/** Each edge has a command just inside it, one just outside, and a check of the device after the first. */
function jointEdges(joint, [lower, upper]) {
  return [
    [lower, -1],
    [upper, 1],
  ].map(([limit, side]) => ({
    name: `${joint} at ${limit.toFixed(3)}`,
    inside: { joints: { [joint]: limit - side * HAIR } },
    outside: { joints: { [joint]: limit + side * HAIR } },
    check: ({ joints }) => expect(Math.abs(joints[joint].goal - (limit - side * HAIR))).toBeLessThan(HAIR),
  }));
}

function armSweeps(device) {
  const profile = readDevice(device);
  const around = Object.entries(profile.joints).map(([name, { home }]) => [name, [home - ROOM, home + ROOM]]);
  const calibration = emulatedCalibration(profile);
  const middle = (calibration.wrist_roll.range_min + calibration.wrist_roll.range_max) / 2;
  Object.assign(calibration.wrist_roll, { range_min: middle - 60, range_max: middle + 60 });
  const file = join(site.folder, `${device}.json`);
  writeFileSync(file, JSON.stringify(calibration));
  const [, farthest] = profile.joints.shoulder_pan.range;
  return [
    {
      from: "the grant",
      terms: { maxSpeed: 1, joints: Object.fromEntries(around) },
      edges: around.flatMap(([joint, range]) => jointEdges(joint, range)),
    },
    {
      from: "the calibration and the device, under a looser grant",
      flags: ["--calibration", file],
      pose: `pose shoulder_pan ${farthest - ROOM}`,
      terms: { maxSpeed: 1, joints: { wrist_roll: [-1, 1], shoulder_pan: [-3, 3] } },
      edges: [
        ...jointEdges("wrist_roll", [-60 / TICKS_A_RADIAN, 60 / TICKS_A_RADIAN]),
        jointEdges("shoulder_pan", [0, farthest])[1],
      ],
    },
    {
      from: "the grant's default speed",
      terms: {},
      edges: [
        {
          name: "speed",
          inside: { joints: { wrist_roll: 0.3 }, speed: 0.25 },
          outside: { joints: { wrist_roll: 0.3 }, speed: 0.26 },
          check({ joints }, goals) {
            const { maxSpeed, maxAcceleration } = profile.joints.wrist_roll;
            const seconds = (goals.at(-1).at - goals[0].at) / 1000;
            expect(seconds).toBeGreaterThan(0.9 * (0.3 / (0.25 * maxSpeed)));
            // It sets off at a bounded acceleration, and no tick strides further than three periods' travel.
            const strides = goals.slice(1).map(({ values }, at) => Math.abs(values[5] - goals[at].values[5]));
            expect(strides[0]).toBeLessThanOrEqual(1 + 0.5 * maxAcceleration * 0.04 ** 2 * TICKS_A_RADIAN);
            expect(Math.max(...strides)).toBeLessThanOrEqual(1 + 0.03 * 0.25 * maxSpeed * TICKS_A_RADIAN);
            expect(joints.wrist_roll.speedCap).toBeLessThan(0.6 * maxSpeed * TICKS_A_RADIAN);
          },
        },
      ],
    },
    ...(profile.model ? [boxSweep()] : []),
  ];
}

/** The box is a few centimetres around the SO-101's tool at home. */
function boxSweep() {
  const box = { min: [0.155, -0.02, 0.08], max: [0.195, 0.02, 0.13] };
  const centre = [0.175, 0, 0.1];
  const edges = [0, 1, 2].flatMap((axis) =>
    [
      [box.min[axis], -1],
      [box.max[axis], 1],
    ].map(([limit, side]) => ({
      name: `the box at ${"xyz"[axis]} = ${limit}`,
      inside: { target: centre.with(axis, limit - side * 0.002) },
      outside: { target: centre.with(axis, limit + side * 0.002) },
      check: (_, __, { tool }) => expect(Math.abs(tool.position[axis] - limit + side * 0.002)).toBeLessThan(0.002),
    })),
  );
  return { from: "the grant's box", terms: { maxSpeed: 1, box }, edges };
}

function machineSweeps(device) {
  const { travel, maxFeed, maxSpindle, maxHotend, maxBed } = readDevice(device);
  const axisEdges = (ranges) =>
    ranges.flatMap(([lower, upper], axis) =>
      [
        [lower, -1],
        [upper, 1],
      ].map(([limit, side]) => ({
        name: `${"XYZ"[axis]} at ${limit}`,
        inside: { gcode: `${inMachineCoordinates(device)} ${"XYZ"[axis]}${limit - side * 0.01} F2400` },
        outside: { gcode: `${inMachineCoordinates(device)} ${"XYZ"[axis]}${limit + side * 0.01} F2400` },
        check: ({ position }) => expect(position[axis]).toBeCloseTo(limit - side * 0.01, 2),
      })),
    );
  const wordEdge = (start, limit, check) => ({
    name: `${start}${limit}`,
    inside: { gcode: `${start}${limit}` },
    outside: { gcode: `${start}${limit + 1}` },
    check,
  });
  const [low, high] = device === "grbl" ? [-10, 0] : [0, 10];
  const tools = [
    wordEdge("M3 S", maxSpindle, ({ spindle }) => expect(spindle).toBeGreaterThan(0)),
    wordEdge("M104 S", maxHotend, ({ heaters }) => expect(JSON.stringify(heaters)).toContain(`"target":${maxHotend}`)),
    wordEdge("M140 S", maxBed, ({ heaters }) => expect(JSON.stringify(heaters)).toContain(`"target":${maxBed}`)),
  ].filter(({ name }) => !name.endsWith("S0"));
  return [
    {
      from: "the device",
      terms: {},
      edges: [
        ...axisEdges(Object.values(travel)),
        wordEdge("G1 X5 F", 0.25 * maxFeed, (_, orders) => expect(orders.at(-1).values.F).toBe(0.25 * maxFeed)),
        ...tools,
      ],
    },
    {
      from: "the grant's box",
      terms: { box: { min: [0, 0, low / 1000], max: [0.03, 0.02, high / 1000] } },
      edges: axisEdges([
        [0, 30],
        [0, 20],
        [low, high],
      ]),
    },
  ];
}

describe.each(DEVICES)("$device", ({ device, isArm, flags: common }) => {
  it.each(isArm ? armSweeps(device) : machineSweeps(device))(
    "keeps the limits of $from",
    async ({ flags = [], pose, terms, edges }) => {
      const rig = await startRig(site, device, ...common, ...flags);
      onTestFinished(() => rig.close());
      if (pose) await rig.tell(pose);
      const channel = await rig.open(agent, terms);
      await rig.tap.orders();
      for (const { inside, outside } of edges)
        for (const command of [inside, outside]) expect((await channel.refused(command)).code).toBe("wrong_state");
      expect(await rig.tap.orders()).toEqual([]);

      await channel.call("arm");
      await homeIfNeeded(channel);
      for (const { name, inside, outside, check } of edges) {
        await rig.tap.orders();
        expect((await channel.refused(outside)).code, name).toMatch(/forbidden|invalid_argument|limit/);
        expect(await rig.tap.orders(), name).toEqual([]);
        const answer = await channel.send(inside);
        const motions = await rig.tap.motions();
        expect(motions.length, name).toBeGreaterThan(0);
        check(await rig.state(), motions, answer);
      }
    },
  );
});
