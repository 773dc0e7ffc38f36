import { cpSync } from "node:fs";
import { join } from "node:path";
import { SHARED } from "./host.ts";
import { finished } from "./trials.ts";

const TABLE = { id: "table", size: [3, 3, 0.1], position: [0, 0, -0.05], fixed: true };
const LARGE = { side: 0.04, mass: 0.1, at: [0.45, -0.12], bin: [0.38, 0.25], binSize: [0.16, 0.16, 0.06] };
const SMALL = { side: 0.025, mass: 0.02, at: [0.22, -0.05], bin: [0.18, 0.12], binSize: [0.09, 0.09, 0.03] };
const UR5E = { device: "ur_description/urdf/ur.urdf.xacro", args: { name: "ur", ur_type: "ur5e" } };

function task({ side, mass, at, bin, binSize }) {
  return {
    objects: [
      { id: "cube", size: [side, side, side], mass, position: [...at, side / 2] },
      { id: "bin", shape: "bin", size: binSize, position: [...bin, binSize[2] / 2], fixed: true },
    ],
    randomize: { objects: { cube: { position: [0.04, 0.04, 0], yaw: Math.PI } } },
  };
}

function onTable(device, layout = LARGE) {
  const { objects, randomize } = task(layout);
  return { definition: { devices: [{ id: "arm", ...device }], objects: [TABLE, ...objects], randomize } };
}

function aloha(arm, x) {
  const layout = { side: 0.03, mass: 0.1, at: [x, -0.08], bin: [x, 0.14], binSize: [0.14, 0.14, 0.05] };
  return { definition: { model: "aloha/scene.xml", ...task(layout) }, robotId: `${arm}/base_link` };
}

/** For each public robot with a gripper: a world with a cube and a bin, which gives only the paths of its files. */
export const CUBE_IN_BIN = {
  Panda: onTable({ device: "panda/panda.xml" }),
  xArm7: onTable({ device: "xarm7/xarm7.xml" }),
  "ALOHA, left arm": aloha("left", -0.15),
  "ALOHA, right arm": aloha("right", 0.15),
  "UR5e, Robotiq MJCF": onTable({ ...UR5E, endEffector: { device: "robotiq_2f85/2f85.xml" } }),
  "UR5e, Robotiq URDF": onTable({
    ...UR5E,
    endEffector: { device: "robotiq_2f_85_gripper_visualization/urdf/robotiq_arg2f_85_model.urdf" },
  }),
  "SO-101, MJCF": onTable({ device: "so101/so101_new_calib.xml" }, SMALL),
  "SO-101, URDF": onTable({ device: "so101/so101_new_calib.urdf" }, SMALL),
};

export function copyModelsTo(site) {
  cpSync(join(SHARED, "models"), site.project, { recursive: true });
}

/** The result of sim_trials. */
export async function putCubeInBin(agent, { definition, robotId }, trials, seed) {
  await agent.call("save_world", { name: "cube-in-bin", definition });
  const options = JSON.stringify({ robotId });
  return finished(agent, {
    world: "cube-in-bin",
    trials,
    seed,
    code: `await robot.pick("cube", ${options}); await robot.place("bin", ${options}); await robot.home(${options});`,
    success: 'world.inside("cube", "bin") && world.object("cube").atRest && !world.object("cube").heldBy',
  });
}
