import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { blendedPath, isClearAlong } from "../../src/robot/trajectory/blending.ts";
import { partOf, splineThrough } from "../../src/robot/trajectory/path.ts";
import { Trajectory } from "../../src/robot/trajectory/trajectory.ts";

const SEEDED = { seed: 1, numRuns: 200 };
const between = (min, max) => fc.integer({ min: 1000 * min, max: 1000 * max }).map((value) => value / 1000);
const triple = (item) => fc.tuple(item, item, item);
const joints = (...values) => Float64Array.from(values);
const point = triple(between(-1, 1)).map((values) => joints(...values));
const limitOf = (maxSpeed, maxAcceleration) => ({ lower: -1, upper: 1, maxSpeed, maxAcceleration });
const limits = triple(fc.tuple(between(0.3, 3), between(0.5, 20)).map((pair) => limitOf(...pair)));
const waypoints = fc.array(point, { minLength: 2, maxLength: 6 });
const open = (limits) => ({ limits, canTravel: () => true });
const stopping = (waypoints) => waypoints.slice(1).map((to, leg) => [waypoints[leg], to]);
const away = (a, b) => Math.hypot(...a.map((value, joint) => value - b[joint]));

/** The positions of a trajectory from its start, and then one more at rest. */
function samplesOf(path, limits, period) {
  const moving = Array.from(new Trajectory(path, limits).setpoints(period), ({ position }) => [...position]);
  return [[...path[0][0]], ...moving, moving.at(-1)];
}

/** For each period, the greatest share of a speed limit and of an acceleration limit that a joint uses. */
function usageOf(samples, limits, period) {
  return samples.slice(1).map((next, index) => {
    const [last, now] = [samples[Math.max(0, index - 1)], samples[index]];
    const most = (share) => Math.max(...limits.map((limit, joint) => Math.abs(share(limit, joint))));
    return {
      speed: most(({ maxSpeed }, at) => (next[at] - now[at]) / period / maxSpeed),
      acceleration: most(
        ({ maxAcceleration }, at) => (next[at] - 2 * now[at] + last[at]) / period ** 2 / maxAcceleration,
      ),
    };
  });
}

/** The space outside some balls. */
function spaceOutside(balls, limits) {
  const gapTo = ({ centre, radius }, from, to) => {
    const along = centre.reduce((sum, value, at) => sum + (value - from[at]) * (to[at] - from[at]), 0);
    const share = Math.min(1, Math.max(0, along / away(from, to) ** 2 || 0));
    const nearest = from.map((value, at) => value + share * (to[at] - value));
    return away(centre, nearest) - radius;
  };
  const canTravel = (from, to, deviation = []) =>
    balls.every((ball) => gapTo(ball, from, to) >= Math.hypot(...deviation));
  return { limits, canTravel, gapTo };
}

describe("a trajectory", () => {
  const anyPath = fc.oneof(
    waypoints.map(stopping),
    waypoints.map((points) => blendedPath(open([]), points)),
    waypoints.map((points) =>
      splineThrough(
        points,
        [0, 1, 2].map(() => limitOf(1, 1)),
      ),
    ),
  );

  it("keeps to each joint's range, speed and acceleration at any period, and ends at rest at the goal", async () => {
    const obeys = (path, limits, period) => {
      const samples = samplesOf(path, limits, period);
      const usage = usageOf(samples, limits, period);
      expect(usage.find(({ speed, acceleration }) => !(speed < 1 + 1e-9 && acceleration < 1 + 1e-6))).toBeUndefined();
      expect(samples.flat().every((position) => Math.abs(position) < 1 + 1e-12)).toBe(true);
      expect(samples.at(-1)).toEqual([...path.at(-1).at(-1)]);
      expect(Math.abs(new Trajectory(path, limits).duration / period - (samples.length - 2.5))).toBeLessThan(0.501);
    };
    await fc.assert(fc.property(anyPath, limits, fc.constantFrom(0.0013, 0.002, 0.01, 0.07), obeys), SEEDED);
  });

  it("gives velocities that agree with its positions", async () => {
    const agrees = (path, limits) => {
      let [last, speeds, worst] = [path[0][0], joints(0, 0, 0), 0];
      for (const { position, velocity } of new Trajectory(path, limits).setpoints(0.002)) {
        const expected = last.map((value, joint) => value + 0.001 * (speeds[joint] + velocity[joint]));
        worst = Math.max(worst, away(position, expected));
        [last, speeds] = [position.slice(), velocity.slice()];
      }
      expect(worst).toBeLessThan(20 * 0.002 ** 2);
      expect([...speeds]).toEqual([0, 0, 0]);
    };
    await fc.assert(fc.property(anyPath, limits, agrees), { ...SEEDED, numRuns: 50 });
  });

  it.each([
    ["never reaches its top speed", 3, 2, 2 * Math.sqrt(1.5 / 2)],
    ["cruises", 1, 4, 1.5 / 1 + 1 / 4],
    ["is at its top speed almost at once", 0.1, 20, 1.5 / 0.1 + 0.1 / 20],
  ])("takes the least time along a line on which it %s", (_, speed, acceleration, seconds) => {
    const limits = [limitOf(speed, acceleration), limitOf(9, 99)];
    const along = (...shares) => shares.map((share) => joints(1.5 * share - 1, 0.3 * share));
    const ratio = (path) => new Trajectory(path, limits).duration / seconds;
    expect(ratio([along(0, 1)])).toBeCloseTo(1, 12);
    expect(ratio(stopping(along(0, 0.1, 0.5, 0.5, 1)))).toBeCloseTo(1, 12);
    // The same line as curves, one of them with uneven control points.
    for (const path of [splineThrough(along(0, 0.25, 0.5, 0.75, 1), limits), [along(0, 0.15, 0.5, 1)]]) {
      expect(ratio(path)).toBeGreaterThan(1 - 1e-12);
      expect(ratio(path)).toBeLessThan(1.01);
    }
  });

  it("takes the least time round a circle, where only speed counts", () => {
    const limits = [limitOf(1, 1e5), limitOf(1, 1e5)];
    const angles = Array.from({ length: 65 }, (_, step) => (step * Math.PI) / 32);
    const circle = angles.map((angle) => joints(0.9 * Math.cos(angle), 0.9 * Math.sin(angle)));
    // In each eighth of it, the faster joint travels the radius times sin 45°.
    const ratio = new Trajectory(splineThrough(circle, limits), limits).duration / (8 * 0.9 * Math.SQRT1_2);
    expect(ratio).toBeCloseTo(1, 2);
  });

  it("has some joint at a limit nearly all the time, as the fastest motion must", async () => {
    const shares = (await fc.sample(fc.tuple(anyPath, limits), SEEDED)).flatMap(([path, limits]) => {
      const usage = usageOf(samplesOf(path, limits, 0.002), limits, 0.002);
      const used = usage.reduce((sum, { speed, acceleration }) => sum + Math.max(speed, acceleration), 0);
      return usage.length > 100 ? used / usage.length : [];
    });
    expect(shares.length).toBeGreaterThan(150);
    expect(Math.min(...shares)).toBeGreaterThan(0.95);
    expect(shares.reduce((sum, share) => sum + share) / shares.length).toBeGreaterThan(0.985);
  });

  it("knows how long it is the same motion as one that stops sooner", async () => {
    const same = (points, limits) => {
      const path = splineThrough(points, limits);
      const [whole, part] = [path, partOf(path, 0, (path.length - 1) / path.length)];
      const shared = new Trajectory(whole, limits).timeSharedWith(new Trajectory(part, limits));
      const [ours, theirs] = [whole, part].map((each) => samplesOf(each, limits, 0.002));
      const parting = 0.002 * theirs.findIndex((position, index) => away(position, ours[index]) > 1e-9);
      expect(shared).toBeLessThanOrEqual(parting);
      return parting - shared;
    };
    const early = await fc.sample(fc.tuple(fc.array(point, { minLength: 4, maxLength: 6 }), limits), {
      ...SEEDED,
      numRuns: 40,
    });
    expect(early.map((each) => same(...each)).sort((a, b) => a - b)[30]).toBeLessThan(0.02);
  });
});

describe("a blended path", () => {
  it("stays in the checked space, and is seldom slower than stopping at each corner", async () => {
    const centres = fc.array(point, { minLength: 5, maxLength: 30 });
    const ratios = (await fc.sample(fc.tuple(waypoints, centres, limits), SEEDED)).map(([points, centres, limits]) => {
      // Each ball is as large as the straight lines allow, so that nearly any shortcut would enter one.
      const { gapTo } = spaceOutside([], limits);
      const balls = centres.map((centre) => ({
        centre,
        radius: 0.999 * Math.min(...stopping(points).map((leg) => gapTo({ centre, radius: 0 }, ...leg))),
      }));
      const path = blendedPath(spaceOutside(balls, limits), points);
      const samples = samplesOf(path, limits, 0.005);
      expect(samples.find((at) => balls.some(({ centre, radius }) => away(at, centre) < radius))).toBeUndefined();
      expect([samples[0], samples.at(-1)]).toEqual([[...points[0]], [...points.at(-1)]]);
      const usage = usageOf(samples, limits, 0.005);
      expect(usage.every(({ speed, acceleration }) => Math.max(speed, acceleration) < 1 + 1e-6)).toBe(true);
      return new Trajectory(path, limits).duration / new Trajectory(stopping(points), limits).duration || 1;
    });
    expect(Math.max(...ratios)).toBeLessThan(1.02);
    expect(ratios.reduce((sum, ratio) => sum + ratio) / ratios.length).toBeLessThan(0.9);
  });

  const limits2 = [limitOf(1, 2), limitOf(1, 2)];
  const corner = [joints(-1, 0), joints(0, 0), joints(0, 1)];

  it("does not stop at a corner that has room, nor where it joins a curve", () => {
    const curve = splineThrough([corner[1], joints(0.05, 0.3), joints(0.15, 0.6), joints(0.3, 0.9)], limits2);
    // The blend ends in a very short piece of the curve.
    const intoCurve = [
      ...blendedPath(open(limits2), corner.slice(0, 2), partOf(curve, 0, 0.34)),
      ...partOf(curve, 0.34, 1),
    ];
    for (const path of [blendedPath(open(limits2), corner), intoCurve]) {
      const speeds = usageOf(samplesOf(path, limits2, 0.01), limits2, 0.01).map(({ speed }) => speed);
      expect(Math.min(...speeds.slice(30, -30))).toBeGreaterThan(0.5);
    }
  });

  it("stops at a corner that has none", () => {
    const onlyLines = { limits: limits2, canTravel: (_from, _to, deviation) => !deviation };
    expect(blendedPath(onlyLines, corner)).toEqual(stopping(corner));
    expect(new Trajectory(stopping(corner), limits2).duration).toBeCloseTo(3, 12);
  });

  it("is not called clear for having a clear chord", () => {
    const space = spaceOutside([{ centre: joints(0, 0.75), radius: 0.001 }], limits2);
    const arch = (height) => [joints(-1, 0), joints(-0.3, height), joints(0.3, height), joints(1, 0)];
    expect([0.9, 1, 1.1].map((height) => isClearAlong(space, arch(height)))).toEqual([true, false, true]);
  });
});
