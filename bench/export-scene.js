import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_LIMITS } from "../src/platform/limits.ts";
import { subtract } from "../src/robot/geometry/vector.ts";
import { writeDocuments } from "../src/sim/model/compile.ts";
import { composeWorld } from "../src/sim/model/compose.ts";
import { nameOf } from "../src/sim/model/tree.ts";
import { element, writeXml } from "../src/sim/model/xml.ts";
import { sharedModels } from "./models.js";

/** Writes a world into `folder` as plain MJCF. Returns the model's path, and the camera's name in it. */
export function exportScene(world, cameraId, folder) {
  const sources = { project: { root: sharedModels() }, limits: DEFAULT_LIMITS };
  const composition = composeWorld(world.definition, sources);
  const { source, fov } = world.compiled.cameras.find(({ id }) => id === cameraId);
  const inModel = typeof source === "number";
  if (!inModel) {
    const camera = { name: cameraId, pos: source.position, quat: source.quat, fovy: (fov * 180) / Math.PI };
    composition.root.children.push(element("worldbody", {}, [element("camera", camera)]));
  }
  rmSync(folder, { recursive: true, force: true });
  const model = writeComposition(composition, folder);
  return { model, camera: inModel ? nameOf(world.model, "camera", source) : cameraId };
}

/** Returns the model's path. Assets that `folder` already has are left, so that MuJoCo's cache of them stays valid. */
export function writeComposition(composition, folder) {
  const { texts } = writeDocuments(composition);
  const assets = [...composition.files.assets].filter(([name]) => !existsSync(join(folder, name)));
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of [...texts, ...assets]) writeFileSync(join(folder, name), content);
  const [rootFile] = texts.keys();
  return join(folder, rootFile);
}

/** Writes an arm's axes as a URDF with no shapes, whose joints are zero where the arm now stands. */
export function exportChain({ chain, joints, present }, folder) {
  const points = [[0, 0, 0], ...chain.screws.map(({ anchor }) => anchor), chain.poseAt(present).position];
  const inertia = element("inertia", { ixx: 1, iyy: 1, izz: 1, ixy: 0, ixz: 0, iyz: 0 });
  const links = points.map((_, index) =>
    element("link", { name: `link${index}` }, [element("inertial", {}, [element("mass", { value: 1 }), inertia])]),
  );
  const axes = points.slice(1).map((point, index) => {
    const { axis, slides, joint } = chain.screws[index] ?? {};
    const [lower, upper] = ["lower", "upper"].map((end) => joints[joint]?.[end] - present[joint]);
    return element("joint", { name: `joint${index}`, type: axis ? (slides ? "prismatic" : "revolute") : "fixed" }, [
      element("parent", { link: `link${index}` }),
      element("child", { link: `link${index + 1}` }),
      element("origin", { xyz: subtract(point, points[index]) }),
      ...(axis ? [element("axis", { xyz: axis }), element("limit", { lower, upper, effort: 1, velocity: 1 })] : []),
    ]);
  });
  const urdf = join(folder, "chain.urdf");
  mkdirSync(folder, { recursive: true });
  writeFileSync(urdf, writeXml(element("robot", { name: "arm" }, [...links, ...axes]), []));
  return { urdf, frame: `link${points.length - 1}` };
}
