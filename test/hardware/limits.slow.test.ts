// Every driver inherits this sweep: each limit from both sides, armed and not, judged by what reached the device.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { emulatedCalibration } from "../../src/hardware/emulators/servos/arm.ts";
import { readDevice } from "../../src/sim/devices.ts";
import { Site } from "../support/host.ts";
import { addPolicy, servePolicy } from "../support/policy-server.ts";
import { isStill, streamUntil } from "../support/streams.ts";
import { DEVICES, homeIfNeeded, inMachineCoordinates, startRig, TICKS_A_RADIAN } from "./devices.ts";

const site = await Site.start();
const agent = await site.agent("sweeper");
let answer;
const server = await servePolicy(() => answer);
await addPolicy(site, "sweeping", server.url, agent);
afterAll(() => Promise.all([site.close(), server.close()]));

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

/** Each takes an arm towards these joints until it comes no nearer, and resolves to why. */
const SOURCES = {
  stream: {
    input: (joints) => ["send_command", { command: { stream: joints } }],
    drive: async (channel, joints) => (await streamUntil(channel, joints, isStill())).limited,
  },
  policy: {
    input: (joints) => {
      answer = Array(15).fill(Object.values(joints));
      return ["run_program", { policy: { name: "sweeping", units: "si", seconds: 1.2 } }];
    },
    drive: async (channel, joints) => (await channel.run(SOURCES.policy.input(joints)[1])).value.limitedBy.join(),
  },
};

describe.each(DEVICES.filter(({ isArm }) => isArm))("$device", ({ device }) => {
  const profile = readDevice(device);
  const homeBy = (offset) =>
    Object.fromEntries(Object.entries(profile.joints).map(([name, { home }]) => [name, home + offset]));

  // These are not refused whole, as a planned motion is. They go as far as the limit, and no further.
  it.each(Object.entries(SOURCES))("keeps the grant's limits under a %s", async (_, { input, drive }) => {
    const rig = await startRig(site, device);
    onTestFinished(() => rig.close());
    const joints = Object.fromEntries(
      Object.entries(homeBy(0)).map(([name, home]) => [name, [home - ROOM, home + ROOM]]),
    );
    const channel = await rig.open(agent, { joints });
    await rig.tap.orders();
    expect((await channel.refusal(...input(homeBy(1)))).code).toBe("wrong_state");
    expect(await rig.tap.orders()).toEqual([]);

    await channel.call("arm");
    const start = Object.assign({}, ...(await rig.tap.motions()).map(({ values }) => values));
    const tooFast = { stream: homeBy(1), speed: 0.26 };
    expect((await channel.refused(tooFast)).code).toBe("forbidden");
    await channel.inState("armed");
    expect(await rig.tap.orders()).toEqual([]);
    for (const side of [1, -1]) {
      expect(await drive(channel, homeBy(side))).toMatch(/may go only from/);
      await channel.inState("armed");
      const goals = await rig.tap.motions();
      for (const [at, { maxSpeed }] of Object.values(profile.joints).entries()) {
        const ticks = goals.flatMap(({ values }) => (at + 1 in values ? values[at + 1] - start[at + 1] : []));
        expect(Math.max(...ticks.map(Math.abs))).toBeLessThanOrEqual(ROOM * TICKS_A_RADIAN + 2);
        expect(Math.abs(ticks.at(-1))).toBeGreaterThan((ROOM - HAIR) * TICKS_A_RADIAN - 2);
        const strides = ticks.slice(1).map((tick, index) => Math.abs(tick - ticks[index]));
        expect(Math.max(...strides)).toBeLessThanOrEqual(1 + 0.03 * 0.25 * maxSpeed * TICKS_A_RADIAN);
      }
    }
  });

  it.each(profile.model ? Object.entries(SOURCES) : [])("keeps the grant's box under a %s", async (_, { drive }) => {
    const rig = await startRig(site, device);
    onTestFinished(() => rig.close());
    const channel = await rig.armed(agent, boxSweep().terms);
    const [{ values: start }] = await rig.tap.motions();
    for (const side of [1, -1])
      expect(await drive(channel, { ...homeBy(0), shoulder_pan: side })).toMatch(/leave the box/);
    // At home the tool is 124 mm from the pan's axis.
    const sideways = (await rig.tap.motions()).flatMap(({ values }) =>
      1 in values ? 0.124 * Math.sin((values[1] - start[1]) / TICKS_A_RADIAN) : [],
    );
    for (const reach of [Math.max(...sideways), -Math.min(...sideways)])
      expect(reach).toSatisfy((y) => y > 0.016 && y < 0.02);
  });
});
