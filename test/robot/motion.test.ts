import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { inverse, multiply } from "../../src/robot/geometry/rotation.ts";
import { normalized } from "../../src/robot/geometry/vector.ts";
import { Chain } from "../../src/robot/kinematics/forward-kinematics.ts";
import { PathSearch } from "../../src/robot/planning/rrt-connect.ts";

const SEEDED = { seed: 1, numRuns: 200 };
const between = (min, max) => fc.integer({ min: 1000 * min, max: 1000 * max }).map((value) => value / 1000);
const triple = (item) => fc.tuple(item, item, item);
const point = triple(between(-1, 1));

describe("a chain", () => {
  const screw = fc.record({
    anchor: point,
    axis: point.filter((axis) => Math.hypot(...axis) > 0.1).map(normalized),
    slides: fc.boolean(),
    joint: fc.nat(2),
    ratio: between(-2, 2),
  });

  it("has a Jacobian that agrees with finite differences", () => {
    const agrees = (screws, position, joints) => {
      const chain = new Chain(screws, new Float64Array(3), { position, quat: [1, 0, 0, 0] });
      const here = chain.poseAt(Float64Array.from(joints));
      const jacobian = chain.jacobian.slice();
      for (const joint of [0, 1, 2]) {
        const there = chain.poseAt(Float64Array.from(joints, (value, index) => value + (index === joint ? 1e-7 : 0)));
        const turn = multiply(there.quat, inverse(here.quat))
          .slice(1)
          .map((half) => 2 * half);
        const change = [...there.position.map((value, axis) => value - here.position[axis]), ...turn];
        for (const [row, value] of change.entries()) expect(value / 1e-7).toBeCloseTo(jacobian[6 * joint + row], 3);
      }
    };
    fc.assert(fc.property(fc.array(screw, { maxLength: 6 }), point, triple(between(-3, 3)), agrees), SEEDED);
  });
});

describe("the planner", () => {
  const limits = [0, 1].map(() => ({ lower: -2, upper: 2 }));
  /** A wall along x = 0, with a door between these two heights. */
  const wallWith = (low, high) => ({
    limits,
    lastBlocker: () => ({
      share: 0.5,
      spareAt([x], gradient) {
        gradient.set([Math.sign(x), 0]);
        return Math.abs(x);
      },
    }),
    canTravel([x0, y0], [x1, y1]) {
      const crossing = y0 + ((y1 - y0) * x0) / (x0 - x1);
      return x0 * x1 > 0 || (crossing > low && crossing < high);
    },
  });
  const [start, goal] = [Float64Array.of(-1, -1), Float64Array.of(1, -1)];

  const planPath = (space, from, goals, steps) =>
    new PathSearch(limits, from, Float64Array.of(1, 1)).run(space, goals, steps);

  it("finds a narrow door, the same way each time", () => {
    const space = wallWith(1.4, 1.5);
    const path = planPath(space, start, [goal], 3000);
    expect([path[0], path.at(-1)]).toEqual([start, goal]);
    expect(path.slice(1).every((joints, leg) => space.canTravel(path[leg], joints))).toBe(true);
    expect(planPath(space, start, [goal], 3000)).toEqual(path);
  });

  it("gives up when the only door is past a limit", () => {
    expect(planPath(wallWith(2.1, 3), start, [goal], 500)).toBeUndefined();
  });
});
