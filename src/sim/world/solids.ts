import { unknownName } from "../../platform/errors.ts";
import { compose, type Pose, toLocal } from "../../robot/geometry/pose.ts";
import { IDENTITY, inverse, multiply } from "../../robot/geometry/rotation.ts";
import { reachOf, type Solid } from "../../robot/geometry/solid.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { DOWN } from "../../robot/geometry/vector.ts";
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

export function solidOf(posed: MjData, { bodies, bounds, form, shape }: WorldObject): Solid {
  const { centre, size } = bounds(posed);
  const pose = compose(poseOfFrame(posed, { body: bodies[0] }), { position: centre, quat: IDENTITY });
  return form === "irregular" ? { ...pose, size, form: "box", irregular: shape(posed) } : { ...pose, size, form };
}

/** A solid's pose in another frame. */
export function inFrameOf(frame: Pose, solid: Solid): Solid {
  return { ...solid, position: toLocal(frame, solid.position), quat: multiply(inverse(frame.quat), solid.quat) };
}

/** Whether the first's centre is within the second's sides, and its lowest point inside by at least `depth`. */
export function isInside(solid: Solid, container: Solid, depth = SINK_TOLERANCE_M): boolean {
  const local = inFrameOf(container, solid);
  const [x, y, z] = local.position;
  const [halfX, halfY, halfZ] = container.size.map((side) => side / 2) as Vec3;
  const lowest = z - reachOf(local, DOWN);
  return Math.abs(x) < halfX && Math.abs(y) < halfY && lowest > -halfZ - SINK_TOLERANCE_M && lowest < halfZ - depth;
}
