import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { timePath } from "../../src/robot/trajectory/timing.ts";

const SEEDED = { seed: 1, numRuns: 200 };
const between = (min, max) => fc.integer({ min: 1000 * min, max: 1000 * max }).map((value) => value / 1000);
const triple = (item) => fc.tuple(item, item, item);
const point = triple(between(-1, 1));

describe("a timed path", () => {
  it("ends at its last waypoint, and never passes a joint's speed or acceleration", () => {
    const limit = fc.record({ maxSpeed: between(0.5, 3), maxAcceleration: between(1, 10) });
    const obeys = (path, limits) => {
      let [position, speed] = [path[0], [0, 0, 0]];
      for (const setpoint of timePath(
        path.map((joints) => Float64Array.from(joints)),
        limits,
        0.02,
      )) {
        const next = position.map((value, joint) => (setpoint.position[joint] - value) / 0.02);
        const within = limits.every(
          ({ maxSpeed, maxAcceleration }, joint) =>
            Math.abs(next[joint]) <= maxSpeed + 1e-9 &&
            Math.abs(next[joint] - speed[joint]) / 0.02 <= maxAcceleration + 1e-6,
        );
        if (!within) return false;
        [position, speed] = [[...setpoint.position], next];
      }
      return position.every((value, joint) => Math.abs(value - path.at(-1)[joint]) < 1e-12);
    };
    fc.assert(fc.property(fc.array(point, { minLength: 2, maxLength: 4 }), triple(limit), obeys), SEEDED);
  });
});
