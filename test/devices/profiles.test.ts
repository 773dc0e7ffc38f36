import { describe, expect, it } from "vitest";
import { rotate, rotationAngleBetween } from "../../src/robot/geometry/rotation.ts";
import { angleBetween, distance, subtract, vec3At } from "../../src/robot/geometry/vector.ts";
import { between, seededRandom } from "../../src/robot/random.ts";
import { simulatedDevice } from "../../src/sim/devices.ts";
import { mujoco } from "../../src/sim/engine.ts";
import { collides, nameOf, range } from "../../src/sim/model/tree.ts";
import { alone, Rig } from "./rig.ts";

describe.each(["arm6", "so100", "so101"])("%s", (device) => {
  const profile = simulatedDevice(device);
  const joints = Object.entries(profile.joints);

  it("has a servo for each joint of its profile, with the same range", () => {
    using rig = new Rig(alone(device));
    const { model } = rig;
    expect(profile.id).toBe(device);
    expect(model.nu).toBe(joints.length);
    expect(model.njnt - model.neq).toBe(joints.length);
    for (const [name, { range: limits, home }] of joints) {
      const [joint, servo] = [rig.id("joint", name), rig.id("actuator", name)];
      expect(model.actuator_trnid[2 * servo], name).toBe(joint);
      expect(model.actuator_forcelimited[servo], name).toBeTruthy();
      for (const end of [0, 1]) {
        expect(model.jnt_range[2 * joint + end], name).toBeCloseTo(limits[end], 9);
        expect(model.actuator_ctrlrange[2 * servo + end], name).toBeCloseTo(limits[end], 9);
      }
      expect(home, name).toBeGreaterThanOrEqual(limits[0]);
      expect(home, name).toBeLessThanOrEqual(limits[1]);
    }
  });

  it("names every shape that collides", () => {
    using rig = new Rig(alone(device));
    const solids = range(rig.model.ngeom).filter((geom) => collides(rig.model, geom));
    expect(solids.filter((geom) => !nameOf(rig.model, "geom", geom).startsWith(`${device}/`))).toEqual([]);
  });

  it("stands at home without sagging or touching itself", () => {
    using rig = new Rig(alone(device));
    const start = rig.tool.position;
    rig.wait(1);
    expect(rig.touches()).toEqual([]);
    expect(distance(rig.tool.position, start)).toBeLessThan(1e-6);
  });

  it("points along its approach axis", () => {
    using rig = new Rig(alone(device));
    const { position, quat } = rig.tool;
    const outwards = subtract(position, vec3At(rig.data.xpos, rig.id("body", "hand")));
    expect(angleBetween(rotate(quat, profile.approachAxis), outwards)).toBeLessThan(0.1);
  });

  it("opens to the width that it states, and closes", () => {
    using rig = new Rig(alone(device));
    const { joint, open, closed, maxWidth } = profile.gripper ?? expect.fail("It has no gripper.");
    const [left, right] = range(rig.model.ngeom).filter((geom) => rig.model.geom_priority[geom] > 0);
    const gapAt = (position: number): number => {
      rig.move({ [joint]: position });
      rig.wait(0.3);
      return mujoco.mj_geomDistance(rig.model, rig.data, left, right, 1, null);
    };
    expect(gapAt(closed)).toBeLessThan(0.002);
    expect(gapAt(open)).toBeGreaterThan(maxWidth - 1e-4);
  });

  it("settles within 0.1 mm and 0.05° a fifth of a second after any move at full speed", () => {
    const free = { ...alone(device), mjcf: "<mujoco><option><flag contact='disable'/></option></mujoco>" };
    using rig = new Rig(free);
    using ideal = new Rig(free);
    const random = seededRandom(1);
    for (let round = 0; round < 12; round++) {
      const goal = Object.fromEntries(joints.map(([name, { range }]) => [name, between(random, ...range)]));
      ideal.place(goal);
      rig.move(goal);
      rig.wait(0.2);
      expect(distance(rig.tool.position, ideal.tool.position)).toBeLessThan(1e-4);
      expect(rotationAngleBetween(rig.tool.quat, ideal.tool.quat)).toBeLessThan(Math.PI / 3600);
    }
  });
});
