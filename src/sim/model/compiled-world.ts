import { createHash } from "node:crypto";
import { listed } from "../../platform/errors.ts";
import type { WorldDefinition } from "../definition.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import type { Scene } from "../render/scene.ts";
import { type Camera, findCameras } from "./cameras.ts";
import {
  enableCollision,
  isShapeless,
  namesOf,
  nonCollidingLinks,
  numberGeoms,
  shapelessTwinError,
} from "./collision-shapes.ts";
import { compileModel, type Documents, writeDocuments } from "./compile.ts";
import { composeWorld, type WorldSources } from "./compose.ts";
import type { Composition } from "./composition.ts";
import { setFriction } from "./friction.ts";
import { type InitialState, initialStateOf, placeMocapBodies } from "./initial-state.ts";
import { chooseIntegrator } from "./integrator.ts";
import { SCENERY_PREFIX } from "./layout.ts";
import { allocated } from "./memory.ts";
import { findObjects, type WorldObject } from "./objects.ts";
import { findRobots, type RobotModel } from "./robots.ts";
import { bodyRadii, collides, findContacts, JOINT, jointsAbove, nameOf } from "./tree.ts";
import { element } from "./xml.ts";

/** How many unused models stay compiled, for the next launch. */
const MAX_UNUSED_MODELS = 2;

/** In the order of last use. */
const cache = new Map<string, CompiledWorld>();

/** The parts of a world that never change, shared by every running copy of it in this process. */
export class CompiledWorld {
  /** A hash of all that went into the model. */
  readonly key: string;
  readonly model: MjModel;
  /** A second MjData for queries, so that they never change a world's state. Its contents last until the next await. */
  readonly scratch: MjData;
  readonly robots: RobotModel[];
  readonly objects: WorldObject[];
  readonly cameras: Camera[];
  readonly notes: string[];
  readonly start: InitialState;
  /** The SHA-256 of each file that it was built from. */
  readonly digests: Record<string, string>;
  /** The robot or object that each body belongs to. */
  readonly owners = new Map<number, RobotModel | WorldObject>();
  /** For each body: the farthest point of its shapes from its origin, in metres. */
  readonly radii: number[];
  #scene?: Promise<Scene>;
  #users = 0;

  /** The caller releases it. */
  static acquire(definition: WorldDefinition, sources: WorldSources): CompiledWorld {
    const composition = composeWorld(definition, sources);
    const { twin = false } = sources;
    const documents = writeDocuments(composition);
    const key = hashOf(composition, documents, definition) + (twin ? " twin" : "");
    // Files may give the same model by other guesses, and so with other notes.
    const entry = [key, ...composition.files.notes].join("\n");
    const compiled = cache.get(entry) ?? new CompiledWorld(key, composition, documents, definition, twin);
    cache.delete(entry);
    cache.set(entry, compiled);
    return compiled.retain();
  }

  private constructor(
    key: string,
    composition: Composition,
    documents: Documents,
    definition: WorldDefinition,
    twin: boolean,
  ) {
    let parts = twin ? assembleTwin(composition, definition) : assemble(composition, definition, documents);
    const onlyDrawn = nonCollidingLinks(parts.model, parts.robots).filter(
      ({ geoms }) => geoms.length > 0 && !geoms.some((geom) => collides(parts.model, geom)),
    );
    if (onlyDrawn.length)
      composition.files.notes.add(
        `These links have no collision shapes, so they pass through everything: ${namesOf(onlyDrawn)}.`,
      );
    const overlaps = overlapsAtRest(parts);
    if (overlaps.length) {
      discard(parts);
      const excludes = overlaps.map(([body1, body2]) => element("exclude", { body1, body2 }));
      composition.root.children.push(element("contact", {}, excludes));
      const pairs = listed(overlaps.map((pair) => pair.join(" and ")));
      composition.files.notes.add(`These links overlap at rest, so they pass through each other: ${pairs}.`);
      parts = assemble(composition, definition);
    }
    const { model, scratch, robots } = parts;
    for (const robot of robots) {
      compensateGravity(model, robot);
      const friction = definition.devices?.find(({ id }) => id === robot.id)?.friction;
      if (friction !== undefined) for (const body of robot.gripperBodies) setFriction(model, body, friction, 1);
    }
    chooseIntegrator(model);
    this.key = key;
    this.model = model;
    this.scratch = scratch;
    this.robots = robots;
    this.start = parts.start;
    this.digests = Object.fromEntries(composition.files.digests);
    this.objects = findObjects(model, scratch, robots, definition.objects ?? []);
    this.cameras = findCameras(model, scratch, robots, definition.cameras ?? []);
    this.radii = bodyRadii(model);
    if (model.nflex)
      composition.files.notes.add("Cloth and soft bodies are simulated, but not drawn, listed or avoided.");
    this.notes = [...composition.files.notes];
    for (const owner of [...robots, ...this.objects]) for (const body of owner.bodies) this.owners.set(body, owner);
  }

  /** The renderer loads on first use: trials and scripts that take no picture do without it. */
  scene(): Promise<Scene> {
    this.#scene ??= import("./visuals.ts")
      .then(({ visualsOf }) => visualsOf(this.model))
      .catch((error) => {
        // The renderer may have room next time.
        this.#scene = undefined;
        throw error;
      });
    return this.#scene;
  }

  /** What to call a shape in a message: its object, its robot and link, or its scenery. */
  labelOf(geom: number): string {
    const body = this.model.geom_bodyid[geom];
    const name = body === 0 ? nameOf(this.model, "geom", geom) : nameOf(this.model, "body", body);
    const owner = this.owners.get(body);
    if (owner) return "prefix" in owner ? `${owner.id}/${name.slice(owner.prefix.length)}` : owner.id;
    return name.startsWith(SCENERY_PREFIX) ? name.split(":")[1] : name;
  }

  retain(): this {
    this.#users++;
    return this;
  }

  release(): void {
    this.#users--;
    const unused = [...cache].filter(([, compiled]) => compiled.#users === 0);
    for (const [entry, compiled] of unused.slice(0, -MAX_UNUSED_MODELS)) {
      cache.delete(entry);
      discard(compiled);
      // If the scene failed to build, its caller has the error, and there is nothing to free.
      compiled.#scene?.then((scene) => scene.dispose()).catch(() => {});
    }
  }
}

/** Saved states refer to this hash, so a change to the text of the documents wakes their sleeping objects. */
function hashOf(
  composition: Composition,
  { texts }: Documents,
  { devices = [], objects = [], cameras = [] }: WorldDefinition,
): string {
  const hash = createHash("sha256");
  for (const text of texts.values()) hash.update(text);
  for (const entry of composition.files.digests) hash.update(entry.join());
  // These affect the compiled world, but are not in the documents.
  if (cameras.some(({ on }) => on !== undefined)) hash.update(JSON.stringify(cameras));
  return hash
    .update(
      JSON.stringify([
        devices.map(({ device, friction, tool, gripper, keyframe }) => [
          device,
          friction,
          ...((tool ?? gripper ?? keyframe) === undefined ? [] : [tool, gripper, keyframe]),
        ]),
        objects.map(({ kind }) => kind),
      ]),
    )
    .digest("hex");
}

type Parts = Pick<CompiledWorld, "model" | "scratch" | "robots" | "start">;

/** Leaves the scratch data at the start. */
function assemble(
  composition: Composition,
  { devices = [], objects = [] }: WorldDefinition,
  documents?: Documents,
): Parts {
  const model = compileModel(composition, documents);
  placeMocapBodies(model);
  let scratch: MjData | undefined;
  try {
    scratch = allocated(() => new mujoco.MjData(model));
    const robots = findRobots(model, scratch, devices, new Set(objects.map(({ id }) => id)));
    const start = initialStateOf(model, robots, devices);
    scratch.qpos.set(start.qpos);
    mujoco.mj_kinematics(model, scratch);
    return { model, scratch, robots, start };
  } catch (error) {
    scratch?.delete();
    model.delete();
    throw error;
  }
}

/** As `assemble`, but a link with no collision shapes collides by those that are drawn. */
function assembleTwin(composition: Composition, definition: WorldDefinition): Parts {
  const numbered = numberGeoms(composition);
  const parts = assemble(composition, definition);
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
  return assemble(composition, definition);
}

function discard({ model, scratch }: Parts): void {
  scratch.delete();
  model.delete();
}

/** Collision meshes are convex hulls, so in users' models the hulls of links that fit around each other overlap. */
function overlapsAtRest({ model, scratch, robots }: Parts): string[][] {
  const users = robots.filter(({ profile }) => !profile);
  const pairs = new Map<string, string[]>();
  for (const { bodies, distance } of users.length ? findContacts(model, scratch) : []) {
    const [first, second] = bodies.toSorted((a, b) => a - b);
    // The robot's first link may rotate on a stand that is a geom of the world body.
    const onStand = first === 0 && model.body_parentid[second] === 0 && isBoltedDown(model, second);
    if (distance < 0 && users.some((robot) => robot.bodies.has(second) && (onStand || robot.bodies.has(first))))
      pairs.set(`${first} ${second}`, [nameOf(model, "body", first), nameOf(model, "body", second)]);
  }
  return [...pairs.values()];
}

function isBoltedDown(model: MjModel, body: number): boolean {
  return jointsAbove(model, body).every((joint) => model.jnt_type[joint] !== JOINT.free);
}

/** Real arms' controllers compensate for gravity too. Without it, large arms sag by a centimetre. */
function compensateGravity(model: MjModel, { bodies, joints }: RobotModel): void {
  if (!joints.length || !joints.every(({ servo }) => servo) || !isBoltedDown(model, [...bodies][0])) return;
  for (const body of bodies) model.body_gravcomp[body] = 1;
  model.ngravcomp = model.body_gravcomp.filter(Boolean).length;
  model.flg_gravcomp = true;
}
