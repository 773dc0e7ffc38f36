import { describe, expect, it } from "vitest";
import { Arm } from "../../../src/sim/world/arm.ts";
import { CollisionOracle, clutter } from "../../support/collision-oracle.ts";
import { SHARED } from "../../support/host.ts";
import { HAS_SHARED_MODELS, openWorld } from "../../support/worlds.ts";

const UR5E = { device: "models/ur_description/urdf/ur.urdf.xacro", args: { name: "ur", ur_type: "ur5e" } };
/** Each shared model that launches, and how far it reaches in metres. */
const MODELS = [
  ["models/so101/scene.xml", 0.45],
  ["models/so101/so101_new_calib.urdf", 0.45],
  ["models/so100/so100.urdf", 0.45],
  ["models/xarm7/xarm7.xml", 0.9],
  ["models/iiwa14/scene.xml", 1],
  ["models/panda/panda.xml", 0.9],
  ["models/aloha/scene.xml", 0.7],
  [UR5E.device, 0.9, UR5E.args],
  ["planning/panda_spheres.urdf", 0.9],
];
/** These have no joints but their fingers', so an arm carries them. */
const GRIPPERS = [
  "models/robotiq_2f85/2f85.xml",
  "models/robotiq_2f_85_gripper_visualization/urdf/robotiq_arg2f_85_model.urdf",
];
const WHEELED = "models/turtlebot3_description/urdf/turtlebot3_burger.urdf";
const SEED = 1;

function forEachArm(definition, reach, check) {
  const world = openWorld(
    { ...definition, scenery: [{ name: "clutter", shapes: clutter(reach, 20, SEED) }] },
    undefined,
    SHARED,
  );
  try {
    expect(world.compiled.robots).not.toEqual([]);
    for (const robot of world.compiled.robots)
      check(new CollisionOracle(world, new Arm(world, robot, robot.tool), SEED));
  } finally {
    world.dispose();
  }
}

describe.skipIf(!HAS_SHARED_MODELS)(
  "the collision checker, on the public models in ../shared",
  { timeout: 120_000 },
  () => {
    const expectAgreement = (oracle) => {
      expect(oracle.checkPoses(200)).toBeGreaterThan(10);
      expect(oracle.checkDistances(200)).toBeGreaterThan(20);
      expect(oracle.checkLines(16, 0.002)).toBe(16);
    };

    it.each(MODELS)("agrees with MuJoCo on the poses, distances and lines of %s", (model, reach, args) => {
      forEachArm({ model, args }, reach, expectAgreement);
    });

    it.each(GRIPPERS)("agrees with MuJoCo on a UR5e that carries %s", (device) => {
      forEachArm({ devices: [{ id: "arm", ...UR5E, endEffector: { device } }] }, 1, expectAgreement);
    });

    it("agrees with MuJoCo on the poses and distances of a wheel, which seldom meets anything new", () => {
      forEachArm({ model: WHEELED }, 0.15, (oracle) => {
        oracle.checkPoses(200);
        expect(oracle.checkDistances(200)).toBeGreaterThan(20);
      });
    });
  },
);
