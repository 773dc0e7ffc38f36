import { footprintHeadingOf } from "../../robot/geometry/resting.ts";
import type { Quat } from "../../robot/geometry/rotation.ts";
import { rotationAngleBetween } from "../../robot/geometry/rotation.ts";
import { extentOf, reachOf, type Solid } from "../../robot/geometry/solid.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { DOWN, distance } from "../../robot/geometry/vector.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { inFrameOf, isInside, solidOf } from "../world/solids.ts";
import { isSlow, surfaceVelocityAt, withVelocities } from "../world/velocity.ts";
import type { World } from "../world/world.ts";
import { motionFailed, shapeUnder, touchesGripper } from "./outcome.ts";

const TOLERANCE_M = 0.015;
const TOLERANCE_RAD = 0.2;

/** Where `place` intends to leave an object. */
export interface Destination {
  /** For messages, such as "in tray". */
  where: string;
  /** What it goes in or on, unless a point was given. */
  target?: WorldObject;
  /** Whether it goes in the target, and not on it. */
  contains: boolean;
  centre: Vec3;
  /** The height of the surface there. */
  floor: number;
  /** If a yaw was given. */
  quat?: Quat;
}

/** Throws unless an object that has had time to settle `rests` at its destination, free of the gripper. */
export function checkPlaced(
  world: World,
  robot: RobotModel,
  object: WorldObject,
  destination: Destination,
  rests: boolean,
): void {
  const { id, form } = object;
  const { where, quat } = destination;
  if (touchesGripper(world, robot, object))
    throw motionFailed(`${id} did not come free of the gripper. Open the gripper further, and move away.`);
  if (!rests) throw motionFailed(`${id} was let go ${where}, and has not come to rest.`);
  if (!isThere(world, object, destination)) throw motionFailed(`${id} was let go, but did not end up ${where}.`);
  const yawError = quat && form !== "ball" ? rotationAngleBetween(solidOf(world.posed(), object).quat, quat) : 0;
  if (yawError > TOLERANCE_RAD)
    throw motionFailed(`${id} is ${where}, but turned ${yawError.toFixed(2)} rad from the yaw that was asked.`);
}

/** Whether a load is so low that, if it meets something now, it can be let go. */
export function isNearlyDown(world: World, object: WorldObject, { target, contains, floor }: Destination): boolean {
  const posed = world.posed();
  const solid = solidOf(posed, object);
  if (target && contains) return isInside(solid, solidOf(posed, target), TOLERANCE_M);
  return solid.position[2] - reachOf(solid, DOWN) < floor + TOLERANCE_M;
}

function isThere(world: World, object: WorldObject, { target, contains, centre, floor }: Destination): boolean {
  const { model, data } = world;
  const posed = world.posed();
  const solid = solidOf(posed, object);
  if (target && contains) return isInside(solid, solidOf(posed, target));
  const [, , height] = solid.position;
  if (target) return isOver(solid, solidOf(posed, target)) && height - reachOf(solid, DOWN) > floor - TOLERANCE_M;
  // A conveyor carries it away from the point.
  const support = shapeUnder(world, object);
  const moving = withVelocities(model, data, world.posed());
  const carried = support !== undefined && !isSlow(surfaceVelocityAt(model, moving, support, solid.position));
  return (carried ? Math.abs(height - centre[2]) : distance(solid.position, centre)) < TOLERANCE_M;
}

/** Whether the first's centre is within the second's outline, seen from above. */
function isOver(solid: Solid, base: Solid): boolean {
  const frame = { ...base, quat: footprintHeadingOf(base) };
  const [x, y] = inFrameOf(frame, solid).position;
  const outline = inFrameOf(frame, base);
  return Math.abs(x) < extentOf(outline, [1, 0, 0]) / 2 && Math.abs(y) < extentOf(outline, [0, 1, 0]) / 2;
}
