import { listed } from "../../platform/errors.ts";
import type { DevicePlacement, WorldDefinition } from "../definition.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { bodyElementsOf } from "./body-elements.ts";
import {
  enableCollision,
  isShapeless,
  namesOf,
  nonCollidingLinks,
  numberGeoms,
  shapelessTwinError,
} from "./collision-shapes.ts";
import { compileModel, type Documents } from "./compile.ts";
import type { Composition } from "./composition.ts";
import { isFitted } from "./fitting-mark.ts";
import { type SlicedGeom, sliceConcaveFingers } from "./gripper/convex-fingers.ts";
import { firmPads, setGraspingOptions, steadyJaws } from "./gripper/grasping-physics.ts";
import { type InitialState, initialStateOf, placeMocapBodies } from "./initial-state.ts";
import { allocated } from "./memory.ts";
import { mountEndEffector } from "./mount.ts";
import { overlappingLinks } from "./overlaps.ts";
import { notesOn } from "./robot-notes.ts";
import { findRobots, type RobotModel } from "./robots.ts";
import { moveUnfitStarts } from "./start-pose.ts";
import { collides, disableCollisions, nameOf } from "./tree.ts";
import { element } from "./xml.ts";

/** The caller deletes the model and the data. */
export interface Assembly {
  model: MjModel;
  scratch: MjData;
  robots: RobotModel[];
  start: InitialState;
}

/** Compiles a world, and again if its robots need more shapes or fewer contacts. Leaves the scratch data at the start. */
export function assemble(
  composition: Composition,
  definition: WorldDefinition,
  documents: Documents,
  twin: boolean,
): Assembly {
  const { notes } = composition.files;
  const { devices = [] } = definition;
  for (const device of devices) mountEndEffector(composition, device);
  const written = devices.some(({ endEffector }) => endEffector) ? undefined : documents;
  let parts = twin ? compileTwin(composition, definition) : compile(composition, definition, written);
  const { robots, start } = parts;
  const users = robots.filter(({ profile }) => !profile);
  const fitted = isFitted(parts.model) ? users : [];
  const shrouds = fitted.flatMap((robot) => robot.shrouds);
  disableCollisions(parts.model, shrouds);
  if (shrouds.length) {
    const links = listed(new Set(shrouds.map(({ body }) => nameOf(parts.model, "body", body))));
    notes.add(`Collision shapes of these links enclose the fingers, and were left out: ${links}.`);
  }
  chooseStarts(parts, fitted, devices, notes);

  const sliced = sliceFingers(composition, parts, fitted);
  // Bodies, joints and actuators keep their numbers.
  const recompile = (): void => {
    discard(parts);
    parts = { ...load(composition, devices), robots, start };
    disableCollisions(parts.model, [...sliced, ...shrouds]);
  };
  if (sliced.length) recompile();
  const overlaps = overlappingLinks(parts.model, parts.scratch, users, start.qpos);
  if (overlaps.length) {
    composition.root.children.push(
      element(
        "contact",
        {},
        overlaps.map(([body1, body2]) => element("exclude", { body1, body2 })),
      ),
    );
    notes.add(
      `These links overlap at rest, so they pass through each other: ${listed(overlaps.map((pair) => pair.join(" and ")))}.`,
    );
    recompile();
  }
  const { model, scratch } = parts;
  const onlyDrawn = nonCollidingLinks(model, robots).filter(
    ({ body, geoms }) =>
      geoms.length > 0 &&
      !geoms.some((geom) => collides(model, geom)) &&
      !shrouds.some((shroud) => shroud.body === body),
  );
  if (onlyDrawn.length)
    notes.add(`These links have no collision shapes, so they pass through everything: ${namesOf(onlyDrawn)}.`);
  for (const robot of fitted) {
    if (firmPads(model, robot))
      notes.add(`${robot.id}: Its pads were given stiff contacts with torsional friction, to hold a load.`);
    if (steadyJaws(model, scratch, robot))
      notes.add(`${robot.id}: Its fingers were given rotor inertia, or their servo would chatter.`);
  }
  const options = fitted.some(({ jaws }) => jaws.length) ? setGraspingOptions(model, composition.root) : [];
  if (options.length) notes.add(`So that a grasp does not slip, this world uses ${options.join(", and ")}.`);
  scratch.qpos.set(start.qpos);
  mujoco.mj_kinematics(model, scratch);
  return parts;
}

export function discard({ model, scratch }: Pick<Assembly, "model" | "scratch">): void {
  scratch.delete();
  model.delete();
}

/** A start that the world's file gives is kept, whatever it is like. */
function chooseStarts(parts: Assembly, robots: RobotModel[], devices: DevicePlacement[], notes: Set<string>): void {
  const { model, scratch, start } = parts;
  const isGiven = ({ id }: RobotModel): boolean =>
    devices.some((device) => device.id === id && (device.joints ?? device.keyframe) !== undefined);
  const moved = moveUnfitStarts(
    model,
    scratch,
    robots.filter((robot) => !isGiven(robot)),
    start.qpos,
  );
  if (moved.size) Object.assign(start, initialStateOf(model, parts.robots, devices));
  for (const robot of robots) for (const note of notesOn(model, robot, moved.get(robot))) notes.add(note);
}

function sliceFingers(composition: Composition, { model, scratch }: Assembly, robots: RobotModel[]): SlicedGeom[] {
  const gripping = robots.filter(({ padBodies }) => padBodies.length);
  if (!gripping.length) return [];
  const elements = bodyElementsOf(composition);
  const sliced = gripping.flatMap((robot) => sliceConcaveFingers(model, scratch, robot, elements));
  const namesWhere = (isSolid: boolean): string =>
    listed(new Set(sliced.filter((geom) => geom.isSolid === isSolid).map(({ body }) => nameOf(model, "body", body))));
  const { notes } = composition.files;
  if (sliced.some(({ isSolid }) => isSolid))
    notes.add(`These jaws are concave, so they collide as convex slices: ${namesWhere(true)}.`);
  if (sliced.some(({ isSolid }) => !isSolid))
    notes.add(`These jaws have no collision shapes, so their visual shapes collide: ${namesWhere(false)}.`);
  return sliced;
}

function load(
  composition: Composition,
  devices: DevicePlacement[],
  documents?: Documents,
): Pick<Assembly, "model" | "scratch"> {
  const model = compileModel(composition, documents);
  try {
    placeMocapBodies(model, devices);
    return { model, scratch: allocated(() => new mujoco.MjData(model)) };
  } catch (error) {
    model.delete();
    throw error;
  }
}

function compile(
  composition: Composition,
  { devices = [], objects = [] }: WorldDefinition,
  documents?: Documents,
): Assembly {
  const { model, scratch } = load(composition, devices, documents);
  try {
    const robots = findRobots(model, scratch, devices, new Set(objects.map(({ id }) => id)));
    const start = initialStateOf(model, robots, devices);
    scratch.qpos.set(start.qpos);
    mujoco.mj_kinematics(model, scratch);
    return { model, scratch, robots, start };
  } catch (error) {
    discard({ model, scratch });
    throw error;
  }
}

/** As `compile`, but a link with no collision shapes collides by those that are drawn. */
function compileTwin(composition: Composition, definition: WorldDefinition): Assembly {
  const numbered = numberGeoms(composition);
  const parts = compile(composition, definition);
  const links = nonCollidingLinks(parts.model, parts.robots);
  const shapeless = links.filter((link) => isShapeless(parts.model, parts.scratch, link));
  const shaped = links.filter(({ geoms }) => geoms.length > 0);
  if (!shaped.length && !shapeless.length) return parts;
  for (const link of shaped) enableCollision(parts.model, numbered, link);
  discard(parts);
  if (shapeless.length) throw shapelessTwinError(shapeless);
  composition.files.notes.add(
    `These links have no collision shapes, so their visual shapes collide: ${namesOf(shaped)}.`,
  );
  return compile(composition, definition);
}
