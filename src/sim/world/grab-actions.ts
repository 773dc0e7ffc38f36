import { ArmatureError, unknownName } from "../../platform/errors.ts";
import { compose } from "../../robot/geometry/pose.ts";
import { IDENTITY } from "../../robot/geometry/rotation.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { distance } from "../../robot/geometry/vector.ts";
import type { ActionPayload } from "../actions.ts";
import { idOf, nameOf, poseOfFrame } from "../model/tree.ts";
import { heldObjects } from "./held-objects.ts";
import type { World } from "./world.ts";

/** Where the grabbed point is, and how far it has yet to be pulled, in metres. */
interface SpringResult {
  position: Vec3;
  distance: number;
}

export function grab(world: World, payload: ActionPayload<"grab">): SpringResult {
  const { model, compiled } = world;
  const movable = new Map<string, number>();
  for (const [body, owner] of compiled.owners) {
    const name = nameOf(model, "body", body);
    if (model.body_weldid[body] !== 0)
      movable.set("prefix" in owner && !owner.prefix ? `${owner.id}/${name}` : name, body);
  }
  const body = movable.get(payload.body) ?? movable.get(`${compiled.robots[0]?.id}/${payload.body}`);
  if (body === undefined) throw unknownName("movable body", payload.body, movable.keys());
  const { local, target } = payload;
  const mass = model.body_subtreemass[model.body_weldid[body]];
  const stiffness = payload.stiffness ?? 1000 * mass;
  removeSpring(world);
  world.spring = {
    body: nameOf(model, "body", body),
    local,
    anchor: pointOf(world, body, local),
    target,
    stiffness,
    // A little under critical damping.
    damping: payload.damping ?? 1.5 * Math.sqrt(stiffness * mass),
    maxForce: payload.max_force ?? 100 * mass,
    maxSpeed: payload.max_speed ?? 1,
  };
  return measureSpring(world) as SpringResult;
}

export function drag(world: World, { target }: ActionPayload<"drag">): SpringResult {
  if (!world.spring || !measureSpring(world))
    throw new ArmatureError("wrong_state", "Nothing is grabbed. Use the action grab first.");
  world.spring.target = target;
  return measureSpring(world) as SpringResult;
}

export function release(world: World): Partial<SpringResult> {
  const result = measureSpring(world);
  // With no spring to take off, the caller can only have meant the gripper.
  for (const robot of result ? [] : world.compiled.robots) {
    const [load] = heldObjects(world, world.posed(), robot);
    if (load)
      throw new ArmatureError(
        "wrong_state",
        `${robot.id} still holds ${load.id}: release only removes a spring that grab attached, and there is none. Use place, or the action grip with close: false.`,
        { object: load.id, heldBy: robot.id },
      );
  }
  removeSpring(world);
  return result ?? {};
}

/** Keeps the spring from pulling further, if it is tied to one of `bodies`, or by default to any. */
export function haltSpring({ model, spring }: World, bodies?: Set<number>): void {
  if (spring && (bodies?.has(idOf(model, "body", spring.body) ?? -1) ?? true)) spring.target = spring.anchor;
}

function removeSpring(world: World): void {
  world.spring = undefined;
  world.data.xfrc_applied.fill(0);
}

/** Undefined if there is no spring, or if its body has been removed from the world. */
function measureSpring(world: World): SpringResult | undefined {
  const { model, spring } = world;
  const body = spring && idOf(model, "body", spring.body);
  if (!spring || body === undefined) return undefined;
  const position = pointOf(world, body, spring.local);
  return { position: rounded(position, 6), distance: rounded(distance(position, spring.target), 6) };
}

function pointOf(world: World, body: number, local: Vec3): Vec3 {
  return compose(poseOfFrame(world.posed(), { body }), { position: local, quat: IDENTITY }).position;
}
