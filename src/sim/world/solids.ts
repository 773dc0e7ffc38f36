import { unknownName } from "../../platform/errors.ts";
import { compose, toLocal } from "../../robot/geometry/pose.ts";
import { IDENTITY, inverse, multiply } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { UP } from "../../robot/geometry/vector.ts";
import { extentOf, type Solid } from "../../robot/grasps.ts";
import type { MjData } from "../engine.ts";
import type { WorldObject } from "../model/objects.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { World } from "./world.ts";

/** An object that stands on another's rim or top sinks into it by less than this. */
const SINK_TOLERANCE_M = 0.001;

export function objectNamed({ compiled: { objects } }: World, id: string): WorldObject {
  const object = objects.find((one) => one.id === id);
  if (!object)
    throw unknownName(
      "object",
      id,
      objects.map((one) => one.id),
    );
  return object;
}

export function solidOf(posed: MjData, { bodies, bounds, form }: WorldObject): Solid {
  const { centre, size } = bounds(posed);
  return { ...compose(poseOfFrame(posed, { body: bodies[0] }), { position: centre, quat: IDENTITY }), size, form };
}

/** A solid's pose in another solid's frame. */
export function inFrameOf(frame: Solid, solid: Solid): Solid {
  return { ...solid, position: toLocal(frame, solid.position), quat: multiply(inverse(frame.quat), solid.quat) };
}

/** Whether the first's centre is within the second's sides, and its lowest point between the second's bottom and top. */
export function isInside(solid: Solid, container: Solid): boolean {
  const local = inFrameOf(container, solid);
  const [x, y, z] = local.position;
  const [halfX, halfY, halfZ] = container.size.map((side) => side / 2) as Vec3;
  const lowest = z - extentOf(local, UP) / 2;
  return (
    Math.abs(x) < halfX &&
    Math.abs(y) < halfY &&
    lowest > -halfZ - SINK_TOLERANCE_M &&
    lowest < halfZ - SINK_TOLERANCE_M
  );
}
