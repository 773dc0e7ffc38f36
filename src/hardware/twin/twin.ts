import { z } from "zod";
import { ArmatureError, unknownName } from "../../platform/errors.ts";
import { fixedArray, identifier, positive, quantity } from "../../platform/schemas.ts";
import type { Command } from "../../robot/commands.ts";
import { fromAxisAngle } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { vec3 } from "../../robot/geometry/schemas.ts";
import { UP, type Vec3 } from "../../robot/geometry/vector.ts";
import type { Kinematics } from "../../robot/kinematics/forward-kinematics.ts";
import type { Envelope } from "../../robot/limits.ts";
import type { Query } from "../../robot/program-calls.ts";
import type { GuardModel } from "../../robot/streaming/boundary.ts";
import { type ObjectDefinition, type WorldDefinition, type WorldState, worldDefinition } from "../../sim/definition.ts";
import type { LoadedWorld } from "../../sim/host/loaded-world.ts";
import type { CameraView, LocateResult } from "../../sim/results.ts";
import type { Rehearsal } from "../../sim/twin/rehearse.ts";
import type { StateEstimate } from "../../sim/twin/state-estimate.ts";
import type { CameraRequest, ObserveOptions } from "../../sim/world/camera.ts";
import type { Planner } from "../machines/planner.ts";
import { type TwinObjectStore, withObjectsAlone } from "./stored-objects.ts";

const MAX_ADDED_OBJECTS = 200;
const { color, kind, shape } = worldDefinition.shape.objects.unwrap().element.shape;

export const seenObject = z.strictObject({
  id: identifier.describe("What pick, place and programs will call it."),
  position: vec3.describe("Of its centre, in metres. locate gives a point on a surface."),
  size: fixedArray<Vec3>(3, positive).describe("Full extents, in metres."),
  yaw: quantity.optional().describe("Its rotation about Z, in radians."),
  shape,
  kind,
  color,
  fixed: z
    .boolean()
    .optional()
    .describe("true for an obstacle that does not move. Default: true for a bin, false otherwise."),
});

export type SeenObject = z.infer<typeof seenObject>;

function ownersObjectError(id: string, advice: string): ArmatureError {
  return new ArmatureError(
    "forbidden",
    `${id} is part of the owner's world, which you cannot change. ${advice}, or ask the owner.`,
  );
}

/** A simulated copy of an arm and its surroundings, in a world worker. */
export class Twin implements Planner {
  readonly rehearses = true;
  readonly #ownersWorld: WorldDefinition;
  readonly #load: (definition: WorldDefinition) => Promise<LoadedWorld>;
  readonly #objectStore?: TwinObjectStore;
  #added: Map<string, ObjectDefinition>;
  #state?: WorldState;
  #world?: Promise<LoadedWorld>;

  /** A real unit's twin has an `objectStore`, which keeps the objects that agents add. */
  constructor(
    definition: WorldDefinition,
    load: (definition: WorldDefinition) => Promise<LoadedWorld>,
    objectStore?: TwinObjectStore,
  ) {
    this.#ownersWorld = definition;
    this.#load = load;
    this.#objectStore = objectStore;
    const { objects = [], state } = objectStore?.load() ?? {};
    this.#added = new Map(objects.map((object) => [object.id, object]));
    this.#state = state;
  }

  /** Where its objects are thought to be. */
  get state(): WorldState | undefined {
    return this.#state;
  }

  /** The same, with the arm at home. */
  get stateOfObjects(): WorldState | undefined {
    return this.#state && withObjectsAlone(this.#state, this.#objectsWith(this.#added));
  }

  /** The objects that agents have added, at their estimated positions. */
  get addedObjects(): Pick<ObjectDefinition, "id" | "position" | "size" | "fixed">[] {
    return [...this.#added.values()].map(({ id, position, size, fixed }) => {
      const moved = fixed ? undefined : (this.#state?.joints[id]?.position?.slice(0, 3) as Vec3 | undefined);
      return { id, position: moved ? rounded(moved) : position, size, fixed };
    });
  }

  /** Adopts the state after a motion. */
  updateState(state: WorldState): void {
    this.#state = state;
    if (this.#objectsWith(this.#added).some(({ fixed }) => !fixed))
      this.#objectStore?.save({ objects: [...this.#added.values()], state }).catch(console.error);
  }

  async plan(estimate: StateEstimate, command: Command, envelope: Envelope): Promise<Rehearsal> {
    return (await this.loaded()).call("rehearse", { ...estimate, command, envelope });
  }

  async answer(estimate: StateEstimate, query: Query): Promise<unknown> {
    return (await this.loaded()).call("queryTwin", { estimate, query });
  }

  async observe(estimate: StateEstimate, options: ObserveOptions): Promise<CameraView> {
    return (await this.loaded()).call("renderTwin", { estimate, ...options });
  }

  locate(estimate: StateEstimate, shot: CameraRequest, pixel: [number, number]): Promise<LocateResult> {
    return this.answer(estimate, { name: "world.locate", payload: { ...shot, pixel } }) as Promise<LocateResult>;
  }

  async picture(estimate: StateEstimate): Promise<Uint8Array> {
    return (await this.observe(estimate, { width: 640, height: 480, labels: true })).jpeg;
  }

  async kinematics(estimate: StateEstimate): Promise<Kinematics> {
    return (await this.loaded()).call("kinematics", estimate);
  }

  /** For a stream of the named joints. */
  async guardModel(estimate: StateEstimate, names: string[]): Promise<GuardModel> {
    return (await this.loaded()).call("guardModel", { ...estimate, names });
  }

  /** Adds an object, or says where a loose one now is. */
  async setObject(seen: SeenObject): Promise<void> {
    const ownersObject = this.#ownersWorld.objects?.find(({ id }) => id === seen.id);
    if (ownersObject?.fixed) throw ownersObjectError(seen.id, "Choose another id");
    if (this.#added.size === MAX_ADDED_OBJECTS && !this.#added.has(seen.id))
      throw new ArmatureError("limit", `A twin takes ${MAX_ADDED_OBJECTS} objects. Use an id again, or remove one.`);
    // An object of the owner's keeps its size: a smaller one would hide an obstacle.
    const object = ownersObject
      ? { ...ownersObject, position: seen.position, yaw: seen.yaw, quat: undefined }
      : { fixed: seen.shape === "bin", ...seen };
    const position = [...seen.position, ...fromAxisAngle(UP, seen.yaw ?? 0)];
    await this.#adopt(new Map(this.#added).set(seen.id, object), { [seen.id]: { position } });
  }

  async removeObject(id: string): Promise<void> {
    if (this.#ownersWorld.objects?.some((object) => object.id === id)) throw ownersObjectError(id, "Leave it");
    if (!this.#added.has(id)) throw unknownName("object", id, this.#added.keys());
    await this.#adopt(new Map([...this.#added].filter(([other]) => other !== id)), {});
  }

  /** Nothing changes unless the new world loads and is saved. */
  async #adopt(added: Map<string, ObjectDefinition>, moved: WorldState["joints"]): Promise<void> {
    const state = this.#state && { ...this.#state, sleep: undefined, joints: { ...this.#state.joints, ...moved } };
    const world = await this.#load(this.#definitionWith(added));
    await this.#objectStore?.save({ objects: [...added.values()], state }).catch((error) => {
      world.close();
      throw error;
    });
    this.close();
    this.#added = added;
    this.#state = state;
    this.#world = Promise.resolve(world);
  }

  close(): void {
    // A failed load has already been reported to its caller.
    this.#world?.then(
      (world) => world.close(),
      () => {},
    );
    this.#world = undefined;
  }

  #objectsWith(added: Map<string, ObjectDefinition>): ObjectDefinition[] {
    return [...(this.#ownersWorld.objects ?? []).filter(({ id }) => !added.has(id)), ...added.values()];
  }

  #definitionWith(added: Map<string, ObjectDefinition>): WorldDefinition {
    return { ...this.#ownersWorld, objects: this.#objectsWith(added) };
  }

  /** Its world holds no state, so one whose worker has died is simply loaded again. */
  async loaded(): Promise<LoadedWorld> {
    const known = await this.#world?.catch(() => undefined);
    if (known && !known.lost) return known;
    this.#world = this.#load(this.#definitionWith(this.#added));
    return this.#world;
  }
}
