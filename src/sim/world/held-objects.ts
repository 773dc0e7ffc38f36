import type { Vec3 } from "../../robot/geometry/vector.ts";
import { distance, dot, scale, vec3At } from "../../robot/geometry/vector.ts";
import type { MjData } from "../engine.ts";
import type { CompiledWorld } from "../model/compiled-world.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { type Contact, findContacts, TOUCH_GAP_M } from "../model/tree.ts";
import type { World } from "./world.ts";

/** Two contact forces pinch when their directions are more than 120° apart. */
const MAX_PINCH_COSINE = -0.5;

/**
 * The owners of what a gripper pinches, with undefined for scenery. To pinch, a finger and another part of the gripper
 * push from opposite sides.
 */
export function pinchedBy(compiled: CompiledWorld, robot: RobotModel, contacts: Contact[]): unknown[] {
  const pushes = new Map<unknown, { body: number; direction: Vec3 }[]>();
  for (const { bodies, normal } of contacts) {
    const side = bodies.findIndex((body) => robot.gripperBodies.has(body));
    if (side < 0) continue;
    const owner = compiled.owners.get(bodies[1 - side]);
    pushes.getOrInsert(owner, []).push({ body: bodies[side], direction: scale(normal, side ? -1 : 1) });
  }
  const pinches = (on: { body: number; direction: Vec3 }[]): boolean =>
    on.some(
      (a) =>
        robot.fingers.has(a.body) &&
        on.some((b) => a.body !== b.body && dot(a.direction, b.direction) < MAX_PINCH_COSINE),
    );
  return [...pushes].flatMap(([owner, on]) => (pinches(on) ? [owner] : []));
}

/** The free objects that a robot holds. Contacts are looked for only when an object is near a finger. */
export function heldObjects({ model, compiled }: World, posed: MjData, robot: RobotModel): WorldObject[] {
  const origins: Float64Array = posed.xpos;
  const near = (a: number, b: number): boolean =>
    distance(vec3At(origins, a), vec3At(origins, b)) < compiled.radii[a] + compiled.radii[b];
  const fingers = [...robot.fingers];
  const mayHold = compiled.objects.some(
    ({ qpos, bodies }) => qpos !== undefined && bodies.some((body) => fingers.some((finger) => near(body, finger))),
  );
  if (!mayHold) return [];
  const pinched = pinchedBy(compiled, robot, findContacts(model, posed, TOUCH_GAP_M, robot.gripperBodies));
  return compiled.objects.filter((object) => object.qpos !== undefined && pinched.includes(object));
}
