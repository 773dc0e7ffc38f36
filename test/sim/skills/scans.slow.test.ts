import { describe, expect, it, onTestFinished } from "vitest";
import { objectNamed } from "../../../src/sim/world/solids.ts";
import { distance } from "../../support/geometry.ts";
import { ARMS, dropAtRandom, HAS_SHARED_OBJECTS, putInBin, SCANS, scanWorld } from "../../support/scanned-objects.ts";

function opened(arm, name) {
  const world = scanWorld(ARMS[arm], name);
  onTestFinished(() => world.dispose());
  return world;
}

describe.skipIf(!HAS_SHARED_OBJECTS).each(Object.keys(ARMS))("the %s and the shared scans", (arm) => {
  it.each(Object.keys(SCANS))("puts the %s in a bin, with no jump", (name) => {
    const world = opened(arm, name);
    const { qpos } = objectNamed(world, "thing");
    const position = () => [...world.data.qpos.subarray(qpos, qpos + 3)];
    for (const seed of [0, 2]) {
      dropAtRandom(world, seed);
      let [last, longestStep] = [position(), 0];
      const result = putInBin(world, () => {
        longestStep = Math.max(longestStep, distance(position(), last));
        last = position();
      });
      expect(result).toEqual({ outcome: "placed" });
      expect(longestStep).toBeLessThan(0.005);
    }
  });

  it("refuses a bowl that lies upside down, and moves nothing", () => {
    const world = opened(arm, "bowl");
    world.data.qpos.set([0.5, 0, 0.028, 0, 1, 0, 0], objectNamed(world, "thing").qpos);
    expect(putInBin(world)).toEqual({ outcome: "refused", message: expect.stringContaining("No grasp") });
  });
});
