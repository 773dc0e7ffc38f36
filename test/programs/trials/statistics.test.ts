import { describe, expect, it } from "vitest";
import { RunningStats, wilson } from "../../../src/programs/trials/statistics.ts";

describe("Wilson's interval", () => {
  it.each([
    [0, 10],
    [1, 10],
    [81, 263],
    [990, 1000],
    [20, 20],
  ])("for %i of %i ends where the score test's z is 1.96", (successes, trials) => {
    const rate = successes / trials;
    const [low, high] = wilson(successes, trials);
    const z = (p) => (rate - p) / Math.sqrt((p * (1 - p)) / trials);
    expect(successes === 0 ? low : z(low)).toBeCloseTo(successes === 0 ? 0 : 1.959964, 5);
    expect(successes === trials ? high : z(high)).toBeCloseTo(successes === trials ? 1 : -1.959964, 5);
  });
});

describe("running statistics", () => {
  it("keep a small spread about a large mean", () => {
    const moments = new RunningStats();
    for (const value of [1, 2, 3]) moments.add(1e12 + value);
    expect(moments.spread).toEqual({ count: 3, mean: 1e12 + 2, std: 1, min: 1e12 + 1, max: 1e12 + 3 });
  });
});
