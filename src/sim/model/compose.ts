import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import type { Project } from "../../platform/project/project.ts";
import type { ModelArgs, WorldDefinition } from "../definition.ts";
import { deviceFolder, isModelPath } from "../devices.ts";
import type { Composition } from "./composition.ts";
import { ModelFiles } from "./files.ts";
import { fittingMark } from "./fitting-mark.ts";
import { GRASPING_FRICTION } from "./gripper/grasping-physics.ts";
import { integratorMarkFor } from "./integrator.ts";
import { layoutOf, poseOf } from "./layout.ts";
import { arenaSizeFor } from "./memory.ts";
import { MeshObjects } from "./mesh-objects.ts";
import { resolveMjcf } from "./mjcf.ts";
import { ModelObjects } from "./model-objects.ts";
import { addLayout } from "./split-large-mjcf.ts";
import type { UrdfRole } from "./urdf/links.ts";
import { urdfToMjcf } from "./urdf/to-mjcf.ts";
import { expandXacro } from "./xacro/expand.ts";
import { element, parseXml, type XmlNode } from "./xml.ts";

/** Where a world's files come from, and how large they may be. */
export interface WorldSources {
  project: Project;
  limits: Limits;
  /** The principal that the world's pictures count against when the renderer is shared. */
  principal?: string;
  /** The world with its files already read, perhaps on another machine. */
  composed?: Composition;
  /** For a world that is built again: the digests that its files had, and must still have. */
  launchedFrom?: Record<string, string>;
  /** Whether it stands in for a real arm, and so must have every link collide. */
  twin?: boolean;
}

/**
 * Objects and scenery entries are each a body. MuJoCo's memory and compile time grow with the square of their number.
 */
const MAX_BODIES = 5000;

export function composeWorld(
  definition: WorldDefinition,
  { project, limits, launchedFrom, composed, twin }: WorldSources,
): Composition {
  if (composed) return structuredClone(composed);
  const { model, args, mjcf, physics, devices = [] } = definition;
  refuseRepeatedIds(definition);
  refuseTooManyBodies(definition);
  const files = new ModelFiles(project, limits.modelBytes, launchedFrom);
  const own = mjcf?.length ? inlineMjcf(mjcf, files) : element("mujoco");
  addObjects(own, definition, limits, files);

  // A later <option> overrides an earlier one, so ours go first, and a model keeps each setting that it states.
  const root = model === undefined ? own : loadModel(model, files, args);
  if (root === own) root.children.unshift(graspingOptions(), ...integratorMarkFor(own));
  else if (devices.length) root.children.unshift(element("option", { integrator: "implicitfast" }));
  if (root !== own) attach(root, "layout", "", files.stageDocument(own), {});
  for (const { id, device, args, at, yaw, endEffector } of devices) {
    const document = isModelPath(device) ? loadModel(device, files, args) : builtInDevice(device, files);
    const { position, quat } = poseOf({ position: at, yaw });
    attach(root, deviceModelName(id), `${id}/`, files.stageDocument(document), { pos: position, quat });
    if (!endEffector) continue;
    if (!isModelPath(device))
      throw new ArmatureError("invalid_argument", `The built-in ${device} has a gripper, and takes no end effector.`);
    // It is attached once the arm's flange has been found.
    const file = files.stageDocument(loadModel(endEffector.device, files, endEffector.args));
    root.children.push(element("asset", {}, [element("model", { name: endEffectorModelName(id), file })]));
  }
  // A twin stays as its owner confirmed it.
  if (!twin && (model !== undefined || devices.some(({ device }) => isModelPath(device))))
    root.children.push(fittingMark());
  if (physics) root.children.push(element("option", physics));
  root.children.unshift(...arenaSizeFor(root, files.documents.values()));
  return { root, files };
}

/** Adds the objects, scenery, cameras and lights, and the assets of the objects that come from files. */
function addObjects(document: XmlNode, definition: WorldDefinition, limits: Limits, files: ModelFiles): void {
  const meshes = new MeshObjects(files);
  const models = new ModelObjects(files, (written) => loadModel(written, files, {}, "object"));
  const layout = layoutOf(definition, limits.shapesPerWorld, (object) => {
    if (object.mesh !== undefined) return meshes.contentOf(object, object.mesh);
    return object.model === undefined ? undefined : models.contentOf(object, object.model);
  });
  document.children.push(...[meshes.assets.node, models.assets].filter(({ children }) => children.length));
  addLayout(document, layout, files);
}

export function deviceModelName(id: string): string {
  return `device ${id}`;
}

export function endEffectorModelName(id: string): string {
  return `end effector of ${id}`;
}

/**
 * Sleeping objects cost no time. The sleep tolerance is below the speed at which a held object creeps, or one could
 * fall asleep in the air as the fingers open.
 */
function graspingOptions(): XmlNode {
  const options = {
    timestep: 0.002,
    integrator: "implicitfast",
    ...GRASPING_FRICTION,
    sleep_tolerance: 1e-8,
  };
  return element("option", options, [element("flag", { sleep: "enable" })]);
}

function refuseTooManyBodies({ objects = [], scenery = [] }: WorldDefinition): void {
  const bodies = objects.length + scenery.length;
  if (bodies > MAX_BODIES)
    throw new ArmatureError(
      "limit",
      `The world has ${bodies} objects and scenery entries; the limit is ${MAX_BODIES}. Gather fixed shapes into one scenery entry.`,
    );
}

function attach(root: XmlNode, name: string, prefix: string, file: string, frame: Record<string, number[]>): void {
  const attachment = element("frame", frame, [element("attach", { model: name, prefix })]);
  const sections = [element("asset", {}, [element("model", { name, file })]), element("worldbody", {}, [attachment])];
  root.children.push(...sections.map((section) => ({ ...section, origin: name })));
}

function loadModel(written: string, files: ModelFiles, args: ModelArgs = {}, role: UrdfRole = "robot"): XmlNode {
  if (!isModelPath(written))
    throw new ArmatureError(
      "invalid_argument",
      `${quoted(written)} is not a model: give a .xml, .mjcf, .urdf or .xacro file.`,
    );
  const path = files.find("The model", written, [written]);
  const read = files.readXml(path, ["mujoco", "robot"]);
  const document = read.tag === "robot" || /\.xacro$/i.test(path) ? expandXacro(read, path, args, files) : read;
  if (document === read && Object.keys(args).length) files.notes.add(`${written} is MJCF, which takes no arguments.`);
  return document.tag === "robot"
    ? urdfToMjcf(document, path, files, role)
    : resolveMjcf(document, dirname(path), files, [path]);
}

function builtInDevice(id: string, files: ModelFiles): XmlNode {
  const folder = deviceFolder(id);
  return resolveMjcf(parseXml(readFileSync(`${folder}/model.xml`, "utf8"), `device ${id}`, ["mujoco"]), folder, files);
}

function inlineMjcf(mjcf: string | string[], files: ModelFiles): XmlNode {
  return resolveMjcf(parseXml([mjcf].flat().join("\n"), "mjcf", ["mujoco"]), files.project.root, files);
}

function refuseRepeatedIds({ devices = [], objects = [] }: WorldDefinition): void {
  const taken = new Set(["world"]);
  for (const { id } of [...devices, ...objects]) {
    if (taken.has(id)) throw new ArmatureError("invalid_argument", `The id ${quoted(id)} is taken. Choose another.`);
    taken.add(id);
  }
}
