import { rotate } from "../../robot/geometry/rotation.ts";
import { clamp, dot, length, vec3At } from "../../robot/geometry/vector.ts";
import { mujoco } from "../engine.ts";
import { frictionBetween } from "../model/friction.ts";
import { shapesOf } from "../model/gripper/jaw-axes.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { World } from "./world.ts";

/** Twice what bears an acceleration of 1 g on top of the weight. */
const MARGIN = 4;
/** Well below this share of its force, a gripper's own friction and inertia upset the grip, and a load creeps. */
const MIN_FORCE_SHARE = 0.4;
/** The bounds of what a gripper is given on that account. */
const MIN_FORCE_RANGE_N = [5, 20] as const;
/** A contact presses on a pad if its normal is within 60° of the closing axis. */
const MIN_PAD_COSINE = 0.5;

/** The friction between the pads and an object, and the force at each pad that only just bears its weight. */
export function holdingOf(
  { model }: World,
  { padBodies, fingers }: RobotModel,
  { bodies }: WorldObject,
): { friction: number; leastForce: number } {
  const welds: Int32Array = model.body_weldid;
  const pads = [...fingers].filter((body) => !padBodies.length || padBodies.includes(welds[body]));
  const friction = frictionBetween(model, shapesOf(model, pads), shapesOf(model, bodies));
  const weight = model.body_subtreemass[bodies[0]] * length(vec3At(model.opt.gravity, 0));
  return { friction, leastForce: weight / (2 * friction) };
}

/** The force at each pad that holds an object while the arm moves, in newtons. */
export function forceToHold(world: World, robot: RobotModel, object: WorldObject): number {
  const least = clamp(MIN_FORCE_SHARE * (robot.gripperGeometry?.maxForce ?? 0), ...MIN_FORCE_RANGE_N);
  return Math.max(least, MARGIN * holdingOf(world, robot, object).leastForce);
}

/** What the two sides of a gripper pressed on other things with in the last step, in newtons: the lesser first. */
export function padForces({ model, data }: World, { tool, closingAxis, gripperBodies, bodies }: RobotModel): number[] {
  const closing = rotate(poseOfFrame(data, tool).quat, closingAxis);
  const bodyOf: Int32Array = model.geom_bodyid;
  const sides = [0, 0];
  const [contacts, wrench] = [data.contact, new mujoco.DoubleBuffer(6)];
  for (let index = 0, count = contacts.size(); index < count; index++) {
    const contact = contacts.get(index);
    if (!contact) continue;
    const touching = [bodyOf[contact.geom1], bodyOf[contact.geom2]];
    const own = touching.findIndex((body) => gripperBodies.has(body));
    const along = own < 0 || bodies.has(touching[1 - own]) ? 0 : dot(vec3At(contact.frame, 0), closing);
    contact.delete();
    if (Math.abs(along) < MIN_PAD_COSINE) continue;
    mujoco.mj_contactForce(model, data, index, wrench);
    sides[+(along > 0 === (own === 0))] += wrench.GetView()[0];
  }
  contacts.delete();
  wrench.delete();
  return sides.sort((a, b) => a - b);
}
