import { ArmatureError, listed } from "../../platform/errors.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import { DOWN } from "../../robot/geometry/vector.ts";
import type { Steps } from "../../robot/robot.ts";
import { castRay } from "../collision/raycast.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { collides, findContacts, TOUCH_GAP_M } from "../model/tree.ts";
import type { HandlingResult } from "../results.ts";
import { heldObjects } from "../world/held-objects.ts";
import { solidOf } from "../world/solids.ts";
import { isAtRest, withVelocities } from "../world/velocity.ts";
import type { World } from "../world/world.ts";

/** A rocking object is at rest for an instant at each end of its swing. */
const REST_TIME_S = 0.02;
const SETTLE_TIMEOUT_S = 8;

/** The error for a command that moved, but did not succeed. */
export function motionFailed(message: string, details: Record<string, unknown> = {}): ArmatureError {
  return new ArmatureError("device_fault", message, details);
}

export function handlingResultOf(world: World, object: WorldObject): HandlingResult {
  const { position } = solidOf(world.posed(), object);
  return { object: object.id, position: rounded(position, 6), simTime: rounded<number>(world.data.time) };
}

export function holds(world: World, robot: RobotModel, object: WorldObject): boolean {
  return heldObjects(world, world.posed(), robot).includes(object);
}

/** The shapes of other things that touch any of `bodies`. */
export function shapesTouching(world: World, bodies: Iterable<number>): number[] {
  const own = new Set(bodies);
  return findContacts(world.model, world.posed(), TOUCH_GAP_M, own).flatMap((contact) => {
    const others = contact.geoms.filter((_, side) => !own.has(contact.bodies[side]));
    return others.length === 1 ? others : [];
  });
}

export function touchesGripper(world: World, { gripperBodies }: RobotModel, { bodies }: WorldObject): boolean {
  return shapesTouching(world, bodies).some((geom) => gripperBodies.has(world.model.geom_bodyid[geom]));
}

/** Whether an object touches nothing but the robot. */
export function hangsFrom(world: World, robot: RobotModel, { bodies }: WorldObject): boolean {
  return shapesTouching(world, bodies).every((geom) => robot.bodies.has(world.model.geom_bodyid[geom]));
}

export function labelsOf({ compiled }: World, geoms: number[]): string {
  return listed(new Set(geoms.map((geom) => compiled.labelOf(geom))));
}

/** The first solid shape under an object's centre. */
export function shapeUnder(world: World, object: WorldObject): number | undefined {
  const { model } = world;
  const posed = world.posed();
  const stops = (geom: number): boolean => collides(model, geom) && !object.bodies.includes(model.geom_bodyid[geom]);
  return castRay(model, posed, solidOf(posed, object).position, DOWN, stops)?.geom;
}

/** Whether an object is at rest, on something that will not carry it away. */
export function liesStill(world: World, object: WorldObject): boolean {
  const { model, data } = world;
  const support = shapeUnder(world, object);
  const moving = withVelocities(model, data, world.posed());
  return isAtRest(model, moving, object) && isAtRest(model, moving, object, support);
}

/** Lets time pass until an object rests on what is under it, which may itself be moving. Returns whether it does. */
export function* waitForRest(world: World, object: WorldObject): Steps<boolean> {
  const { model, data, timestep } = world;
  const support = shapeUnder(world, object);
  for (let waited = 0, still = 0; waited < SETTLE_TIMEOUT_S; waited += timestep) {
    const moving = withVelocities(model, data, world.posed());
    still = isAtRest(model, moving, object) || isAtRest(model, moving, object, support) ? still + timestep : 0;
    if (still > REST_TIME_S) return true;
    yield;
  }
  return false;
}

/** Runs a command. If it fails once it has begun to move, the error also says what has become of `object`. */
export function* reportingOn<Result>(world: World, object: WorldObject, steps: Steps<Result>): Steps<Result> {
  const began: number = world.data.time;
  try {
    return yield* steps;
  } catch (error) {
    if (!(error instanceof ArmatureError) || world.data.time === began) throw error;
    const holder = world.compiled.robots.find((robot) => holds(world, robot, object));
    // Wait for a falling object, so that the reported position is where the caller will find it.
    const moving = !holder && !(yield* waitForRest(world, object));
    const position = rounded(solidOf(world.posed(), object).position, 4);
    const touched = shapesTouching(world, object.bodies);
    const state = holder
      ? `${holder.id} still holds it`
      : `it is not held${moving ? ", and still moves" : touched.length ? `, and rests against ${labelsOf(world, touched)}` : ""}`;
    // An error from replanning says "Nothing moved", which by now is not true.
    throw motionFailed(
      `${error.message.replace(" Nothing moved.", "")} ${object.id} is at [${position.join(", ")}]; ${state}.`,
      {
        ...error.details,
        object: object.id,
        objectPosition: position,
        heldBy: holder?.id ?? null,
      },
    );
  }
}

/** Runs a motion of the arm, which fails if it loses what the gripper holds. */
export function* keepingLoad<Result>(world: World, robot: RobotModel, motion: Steps<Result>): Steps<Result> {
  const [load] = heldObjects(world, world.posed(), robot);
  if (!load) return yield* motion;
  const carry = function* (): Steps<Result> {
    const result = yield* motion;
    if (!holds(world, robot, load)) throw motionFailed(`The arm arrived, but ${load.id} was dropped on the way.`);
    return result;
  };
  return yield* reportingOn(world, load, carry());
}
