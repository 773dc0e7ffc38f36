import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { inverse, multiply } from "../../src/robot/geometry/rotation.ts";
import { normalized } from "../../src/robot/geometry/vector.ts";
import { Chain } from "../../src/robot/kinematics/forward-kinematics.ts";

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

  it("has a Jacobian that agrees with finite differences", async () => {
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
    await fc.assert(fc.property(fc.array(screw, { maxLength: 6 }), point, triple(between(-3, 3)), agrees), SEEDED);
  });
});
