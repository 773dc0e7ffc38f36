import { describe, expect, it } from "vitest";
import { Judge } from "../../../bench/planning/judge.js";
import { pandaProblems, withWorld } from "../../../bench/planning/problems.js";
import { plan } from "../../../src/sim/skills/plan.ts";
import { HAS_SHARED_MODELS } from "../../support/worlds.ts";

describe.skipIf(!HAS_SHARED_MODELS)("plan, on the public problems in ../shared", { timeout: 120_000 }, () => {
  it("solves one in ten of them, with paths that MuJoCo finds clear", async () => {
    const problems = pandaProblems("planning/panda_spheres.urdf", "panda_joint").filter((_, at) => at % 10 === 5);
    expect(problems).toHaveLength(70);
    for (const { name, definition, goal } of problems)
      await withWorld(definition, (world) => {
        const path = plan(world, { joints: goal }).waypoints.map(Object.values);
        expect(path.at(-1), name).toEqual(Object.values(goal).map((value) => expect.closeTo(value, 4)));
        const joints = world.robot(undefined).joints.filter((joint) => joint.name in goal);
        expect(new Judge(world, joints).isClear(path), name).toBe(true);
      });
  });
});
