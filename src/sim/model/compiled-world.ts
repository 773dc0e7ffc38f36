import { createHash } from "node:crypto";
import type { Variation, WorldDefinition } from "../definition.ts";
import { isModelPath } from "../devices.ts";
import type { MjData, MjModel } from "../engine.ts";
import type { Scene } from "../render/scene.ts";
import { assemble, discard } from "./assemble.ts";
import { type Camera, findCameras } from "./cameras.ts";
import { type Documents, writeDocuments } from "./compile.ts";
import { composeWorld, type WorldSources } from "./compose.ts";
import type { Composition } from "./composition.ts";
import { isFitted } from "./fitting-mark.ts";
import { setFriction } from "./friction.ts";
import { allowForceControl } from "./gripper/force-control.ts";
import type { InitialState } from "./initial-state.ts";
import { chooseIntegrator } from "./integrator.ts";
import { SCENERY_PREFIX } from "./layout.ts";
import { findObjects, type WorldObject } from "./objects.ts";
import type { RobotJoint } from "./robot-joint.ts";
import type { RobotModel } from "./robots.ts";
import { cannotScale, scaleObjects } from "./scale-objects.ts";
import { bodyRadii, isBoltedDown, nameOf } from "./tree.ts";
import { scalesOf, variedCamera, variedObject, varyObjects } from "./variation.ts";

/** How many unused models stay compiled, for the next launch. */
const MAX_UNUSED_MODELS = 2;

/** In the order of last use. */
const cache = new Map<string, CompiledWorld>();

/** The parts of a world that never change, shared by every running copy of it in this process. */
export class CompiledWorld {
  /** A hash of all that went into the model. */
  readonly key: string;
  readonly model: MjModel;
  readonly variation?: Variation;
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
  static acquire(definition: WorldDefinition, sources: WorldSources, variation?: Variation): CompiledWorld {
    const composition = composeWorld(definition, sources);
    const unscaled = scaleObjects(composition, scalesOf(variation));
    const { twin = false } = sources;
    const documents = writeDocuments(composition);
    const key = hashOf(composition, documents, definition, variation) + (twin ? " twin" : "");
    // Files may give the same model by other guesses, and so with other notes.
    const entry = [key, ...composition.files.notes].join("\n");
    const compiled = cache.get(entry) ?? new CompiledWorld(key, composition, documents, definition, twin, variation);
    cache.delete(entry);
    cache.set(entry, compiled);
    compiled.retain();
    // A saved state may name an object that has since been deleted, and that is no fault.
    const odd = unscaled.find((id) => compiled.objects.some((object) => object.id === id));
    if (odd === undefined) return compiled;
    compiled.release();
    throw cannotScale(odd, "it is not a named <body> of its own in the model");
  }

  private constructor(
    key: string,
    composition: Composition,
    documents: Documents,
    definition: WorldDefinition,
    twin: boolean,
    variation: Variation | undefined,
  ) {
    const parts = assemble(composition, definition, documents, twin);
    const { model, scratch, robots } = parts;
    for (const robot of robots) {
      compensateGravity(model, robot);
      allowForceControl(model, robot.jaws);
      const friction = definition.devices?.find(({ id }) => id === robot.id)?.friction;
      if (friction !== undefined) for (const body of robot.gripperBodies) setFriction(model, body, friction, 1);
    }
    chooseIntegrator(model);
    if (variation) varyObjects(model, scratch, parts.start, variation);
    this.key = key;
    this.variation = variation;
    this.model = model;
    this.scratch = scratch;
    this.robots = robots;
    this.start = parts.start;
    this.digests = Object.fromEntries(composition.files.digests);
    const objects = (definition.objects ?? []).map((object) => variedObject(object, variation));
    this.objects = findObjects(model, scratch, robots, objects);
    this.cameras = findCameras(model, scratch, robots, definition.cameras ?? []).map((camera) =>
      variedCamera(model, camera, variation),
    );
    this.radii = bodyRadii(model);
    if (model.nflex)
      composition.files.notes.add("Cloth and soft bodies are simulated, but not drawn, listed or avoided.");
    this.notes = [...composition.files.notes];
    for (const owner of [...robots, ...this.objects]) for (const body of owner.bodies) this.owners.set(body, owner);
  }

  /** The renderer loads on first use: trials and scripts that take no picture do without it. */
  scene(): Promise<Scene> {
    this.#scene ??= import("./visuals.ts")
      .then(({ visualsOf }) => visualsOf(this.model, this.variation?.lights))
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
  variation: Variation | undefined,
): string {
  const hash = createHash("sha256");
  for (const text of texts.values()) hash.update(text);
  for (const entry of composition.files.digests) hash.update(entry.join());
  // These affect the compiled world, but are not in the documents.
  if (variation) hash.update(JSON.stringify(variation));
  if (cameras.some(({ on }) => on !== undefined)) hash.update(JSON.stringify(cameras));
  const overrides = devices.map(({ tool, gripper, keyframe, endEffector, joints, device }) => [
    tool,
    gripper,
    keyframe,
    endEffector?.mount,
    isModelPath(device) && joints ? true : undefined,
  ]);
  if (overrides.flat().some((value) => value !== undefined)) hash.update(JSON.stringify(overrides));
  return hash
    .update(
      JSON.stringify([devices.map(({ device, friction }) => [device, friction]), objects.map(({ kind }) => kind)]),
    )
    .digest("hex");
}

/** Real arms' controllers compensate for gravity too. Without it, large arms sag by a centimetre. */
function compensateGravity(model: MjModel, { bodies, joints, jaws, fingerJoints }: RobotModel): void {
  const isHeld = ({ id, servo }: RobotJoint): boolean =>
    !!servo || (jaws.length > 0 && fingerJoints.has(id) && isFitted(model));
  if (!joints.some(({ servo }) => servo) || !joints.every(isHeld) || !isBoltedDown(model, [...bodies][0])) return;
  for (const body of bodies) model.body_gravcomp[body] = 1;
  model.ngravcomp = model.body_gravcomp.filter(Boolean).length;
  model.flg_gravcomp = true;
}
