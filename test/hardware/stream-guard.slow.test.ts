// Seeded streams, hostile and harmless. MuJoCo judges the goals that reach the servos.
import { describe, expect, it } from "vitest";
import { between, seededRandom } from "../../src/robot/random.ts";
import { clutter } from "../support/collision-oracle.ts";
import { HOME, NAMES, SO101, streamRig } from "../support/stream-rig.ts";

const SEED = Number(process.env.ARMATURE_MODEL_SEED ?? 1);
/** In radians. */
const TICK = (2 * Math.PI) / 4095;
const RANGES = NAMES.map((name) => SO101.joints[name].range);

const TABLE = { id: "table", size: [2, 2, 0.05], position: [0, 0, -0.025], fixed: true };
const onTable = (shapes = []) => ({
  devices: [{ id: "arm", device: "so101" }],
  objects: [TABLE],
  scenery: shapes.length ? [{ name: "clutter", shapes }] : [],
});

/** By the docs' rule, written out for the two shares that these tests use. */
function speedLimitsAt(share) {
  return NAMES.map((name) => {
    const { maxSpeed, maxAcceleration, stream } = SO101.joints[name];
    return share === 1 ? stream : { maxSpeed: share * maxSpeed, maxAcceleration };
  });
}

/** Each gives a function from a phase's progress, 0 to 1, to a target. */
function attacksOf(random, present) {
  const anywhere = (reach = 1) => RANGES.map(([lower, upper]) => reach * between(random, lower, upper));
  const fixed = (pose) => () => pose;
  const [one, other] = [anywhere(), anywhere()];
  const low = [one[0], between(random, 0.6, 1.7), between(random, -1, 1), one[3], one[4], one[5]];
  return {
    leap: fixed(one),
    throughTheTable: fixed(low),
    scrape: (share) => low.with(0, low[0] + 2 * Math.sin(9 * share)).with(2, low[2] + Math.sin(5 * share)),
    intoItself: fixed([one[0], between(random, -1.8, 0), 1.7, 1.7, one[4], one[5]]),
    pastTheLimits: fixed(anywhere(random() < 0.5 ? 3 : 1e6)),
    // A steady approach, which the arm takes at speed.
    ram: (share) => present.map((from, joint) => from + 2 * share * (low[joint] - from)),
    flail: () => (random() < 0.5 ? one : other),
    noise: () => anywhere(),
    home: fixed(HOME),
  };
}

/** Sends hostile targets, in bursts and with late ticks. Resolves to each tick's period and goals. */
async function attack(rig, count, seed, maxSpeed) {
  const random = seededRandom(seed);
  const [ticks, reasons] = [[], new Set()];
  for (let sent = 0; sent < count; ) {
    const attacks = Object.values(attacksOf(random, [...rig.goals]));
    const targetAt = attacks[Math.floor(random() * attacks.length)];
    const [length, rate] = [
      between(random, 20, 150) / maxSpeed,
      [0.1, 0.33, 1, 1, 3, 30 * maxSpeed ** 2][Math.floor(6 * random())],
    ];
    for (let tick = 0; tick < length && sent < count; tick++) {
      for (let burst = Math.floor(rate + random()); burst > 0; burst--, sent++) rig.send(targetAt(tick / length));
      const periodS = random() < 0.9 ? 0.01 : between(random, 0.0025, 0.03);
      await rig.tick(periodS);
      ticks.push({ periodS, goals: [...rig.goals] });
      reasons.add(rig.tracker.limited?.replace(/\S*\/\S*/g, "link").replace(/^\w+ may.*/, "range"));
    }
  }
  return { ticks, reasons: [...reasons].join(" ") };
}

/** The most by which the goals pass each limit. Each is at most 0 if it is kept. */
function excessesOf(ticks, judge, { maxSpeed, box, joints = {} }) {
  const worst = { range: -1, speed: -1, acceleration: -1, fixed: -1, links: -1, box: -1 };
  const note = (kind, ...excesses) => Object.assign(worst, { [kind]: Math.max(worst[kind], ...excesses) });
  const limits = speedLimitsAt(maxSpeed);
  const times = [];
  for (const [at, { periodS, goals }] of ticks.entries()) {
    times.push((times.at(-1) ?? 0) + periodS);
    const before = ticks[Math.max(0, at - 1)].goals;
    for (const [joint, goal] of goals.entries()) {
      const [lower, upper] = joints[NAMES[joint]] ?? RANGES[joint];
      note("range", lower - TICK - goal, goal - upper - TICK);
      note("speed", Math.abs(goal - before[joint]) - limits[joint].maxSpeed * periodS - 1.01 * TICK);
      if (at < 10) continue;
      // Over five ticks at a time, since one encoder step in one tick already looks like 15 rad/s².
      const [early, late] = [times[at - 5] - times[at - 10], times[at] - times[at - 5]];
      const [first, middle] = [10, 5].map((back) => ticks[at - back].goals[joint]);
      const change = Math.abs((goal - middle) / late - (middle - first) / early) - TICK / early - TICK / late;
      const longestTick = Math.max(...ticks.slice(at - 9, at + 1).map((tick) => tick.periodS));
      note("acceleration", change - (limits[joint].maxAcceleration * (early + late + longestTick)) / 2);
    }
    // On the way from the last goals too, in steps that no wire or plate fits between.
    const steps = Math.ceil(Math.max(...goals.map((goal, joint) => Math.abs(goal - before[joint]))) / 0.02);
    for (let step = 1; step <= steps; step++) {
      const { fixed, links } = judge.gaps(
        before.map((from, joint) => from + ((goals[joint] - from) * step) / steps),
        0.005,
      );
      note("fixed", 0.001 - fixed);
      note("links", -links);
    }
    if (box) note("box", ...judge.tool(goals).flatMap((value, axis) => [box.min[axis] - value, value - box.max[axis]]));
  }
  return worst;
}

const BOX = { min: [0.1, -0.12, -0.05], max: [0.3, 0.2, 0.22] };

describe("100,000 hostile targets", () => {
  it.each([
    ["on the desk at full speed", "simulation/desk", { maxSpeed: 1 }, 40_000, /hit desk.*|link would hit link/],
    ["among wires and plates", onTable(clutter(0.45, 15, 7)), { maxSpeed: 1 }, 25_000, /hit clutter/],
    [
      "in a grant's box",
      onTable(),
      { maxSpeed: 1, box: BOX, joints: { wrist_roll: [-0.5, 1] } },
      25_000,
      /leave the box/,
    ],
    ["at the default speed", onTable(), { maxSpeed: 0.25 }, 10_000, /hit table/],
  ])(
    "enter nothing and pass no limit %s",
    async (_, world, limits, count, expectedReason) => {
      const rig = await streamRig(world, limits, HOME);
      const { ticks, reasons } = await attack(rig, count, SEED * count + Object.keys(limits).length, limits.maxSpeed);
      const excesses = excessesOf(ticks, rig.judge, limits);
      expect(Object.entries(excesses).filter(([, excess]) => excess > 0)).toEqual([]);
      // It was really pushed to its limits.
      expect(reasons).toMatch(expectedReason);
      expect(excesses.fixed).toBeGreaterThan(-0.003);
      expect(excesses.speed).toBeGreaterThan(-TICK);
    },
    300_000,
  );
});

const smooth = (share) => share ** 3 * (10 - 15 * share + 6 * share ** 2);

/** Streams a motion at 30 Hz. Resolves to the goals at each tick, and why it was limited, if it ever was. */
async function follow(rig, seconds, targetAt) {
  const [goals, limited] = [[], new Set()];
  for (let tick = 0, frame = 0; tick < 100 * seconds; tick++) {
    const waitedS = frame / 30 - tick / 100;
    if (waitedS < 0.01) {
      rig.wait(Math.max(0, waitedS));
      rig.send(targetAt(frame++ / 30));
    }
    await rig.tick(0.01, waitedS < 0.01 ? Math.max(0, waitedS) : 0);
    goals.push([...rig.goals]);
    if (rig.tracker.limited) limited.add(rig.tracker.limited);
  }
  return { goals, limited: [...limited] };
}

describe("a stream that stays clear", () => {
  /** The pose with its lift lowered until the lowest link is this far above the table. */
  function atHeight(judge, pose, height) {
    let [high, low] = [-0.6, 1.2];
    for (let halving = 0; halving < 18; halving++) {
      const middle = (high + low) / 2;
      if (judge.gaps(pose.with(1, middle), 0.015).fixed > height) high = middle;
      else low = middle;
    }
    return pose.with(1, high);
  }

  it.each([
    [1, 0.8],
    [0.25, 4],
  ])("is never limited, down to 5 mm above the table, at %s of top speed", async (maxSpeed, strokeS) => {
    const random = seededRandom(SEED);
    const draw = () =>
      [
        [-0.3, 0.3],
        [0, 0],
        [-0.2, 0.3],
        [0.9, 1.3],
        [-0.4, 0.4],
        [0, 0.8],
      ].map((range) => between(random, ...range));
    let from = draw().with(1, -0.4);
    const rig = await streamRig(onTable(), { maxSpeed }, from);
    for (let round = 0; round < 6 / strokeS; round++) {
      const [start, end, up] = [atHeight(rig.judge, draw(), 0.005), draw(), draw().with(1, -0.4)];
      const along = (a, b) => (time) =>
        a.map((value, joint) => value + smooth(Math.min(1, time / strokeS)) * (b[joint] - value));
      const above = (path) => (time) => {
        const pose = path(time);
        return pose.with(1, Math.min(pose[1], atHeight(rig.judge, pose, 0.005)[1]));
      };
      const skim = (time) => atHeight(rig.judge, along(start, end)(time), 0.005);
      for (const path of [above(along(from, start)), skim, above(along(skim(strokeS), up))]) {
        const { goals, limited } = await follow(rig, strokeS + 0.2, path);
        expect(limited).toEqual([]);
        expect(goals.at(-1)).toEqual(path(strokeS).map((value) => expect.closeTo(value, 2)));
      }
      from = up;
    }
  });

  it.each([
    ["gently, under the default grant", 0.25, 0.1, 0.5],
    ["as briskly as a hand, at full speed", 1, 0.4, 1.1],
  ])("is followed closely and smoothly when it swings %s", async (_, maxSpeed, amplitude, hertz) => {
    const rig = await streamRig(onTable(), { maxSpeed }, HOME);
    const panAt = (time) => amplitude * (1 - Math.cos(2 * Math.PI * hertz * Math.max(0, time)));
    const { goals, limited } = await follow(rig, 4, (time) => ({ shoulder_pan: panAt(time) }));
    const pans = goals.map(([pan]) => pan);
    const errorAt = (lagS) => Math.max(...pans.map((pan, tick) => Math.abs(pan - panAt((tick + 1) / 100 - lagS))));
    const topSpeed = 2 * Math.PI * hertz * amplitude;
    expect(limited).toEqual([]);
    expect(errorAt(0.02)).toBeLessThan(0.02 * topSpeed);
    // The targets come in steps of 33 ms. The goals do not: their speed hardly changes from tick to tick.
    const bends = pans.slice(2).map((pan, tick) => Math.abs(pan - 2 * pans[tick + 1] + pans[tick]));
    expect(Math.max(...bends)).toBeLessThan(2 * TICK + 0.1 * 0.01 * topSpeed);
  });

  it("passes a target that stops dead by only a little, and a leap not at all", async () => {
    const rig = await streamRig(onTable(), { maxSpeed: 1 }, HOME);
    const furthest = async (targetAt) => Math.max(...(await follow(rig, 1, targetAt)).goals.map(([pan]) => pan));
    expect(await furthest(() => ({ shoulder_pan: 0.7 }))).toBeLessThan(0.7 + TICK);
    expect(await furthest((time) => ({ shoulder_pan: 0.7 + Math.min(time, 0.5) }))).toBeLessThan(1.2 + 0.04);
  });
});

describe("an arm that is held short", () => {
  it("slides along the table, and moves no joint that was given no target", async () => {
    const rig = await streamRig(onTable(), { maxSpeed: 1 }, [0, -0.3, 0, 1.2, 0, 0.5]);
    const { goals, limited } = await follow(rig, 3, (time) => ({
      shoulder_lift: 1.2,
      shoulder_pan: Math.max(0, time - 1) / 2,
    }));
    expect(limited).toEqual([expect.stringMatching(/would hit table/)]);
    expect(goals.at(-1)[0]).toBeGreaterThan(0.95);
    expect(rig.judge.gaps(goals.at(-1), 0.01).fixed).toBeLessThan(0.005);
    expect(goals.at(-1).slice(2)).toEqual(goals[0].slice(2));
  });

  it("unfolds from rest without going deeper into the table, and cannot go back in", async () => {
    const rig = await streamRig(onTable(), { maxSpeed: 0.25 });
    const folded = [...rig.goals];
    const depthAt = (goals) => -rig.judge.gaps(goals, 0.003).fixed;
    const { goals } = await follow(rig, 4, () => HOME);
    expect(goals.at(-1)).toEqual(HOME.map((value) => expect.closeTo(value, 2)));
    expect(Math.max(...goals.map(depthAt))).toBeLessThan(depthAt(folded) + 0.001);
    const back = await follow(rig, 4, () => folded);
    expect(Math.max(...back.goals.map(depthAt))).toBeLessThan(0);
  });

  it("may come into its box from outside, and go no further out", async () => {
    const box = { min: [0, 0.05, 0], max: [0.4, 0.3, 0.4] };
    const rig = await streamRig(onTable(), { maxSpeed: 1, box }, HOME);
    const leastY = async (pan) =>
      Math.min(...(await follow(rig, 1, () => ({ shoulder_pan: pan }))).goals.map((goals) => rig.judge.tool(goals)[1]));
    expect(await leastY(1)).toBeGreaterThan(-0.001);
    await leastY(-0.8);
    expect(await leastY(1)).toBeGreaterThan(0.05);
  });
});
