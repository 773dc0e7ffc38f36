import type { Pose } from "./pose.ts";
import { inverse, rotate } from "./rotation.ts";
import { dot, scale, type Vec3 } from "./vector.ts";

/** An object's outline: a box about its centre, or the ball or Z cylinder inside that box. */
export interface Solid extends Pose {
  size: Vec3;
  form: "box" | "ball" | "cylinder";
  /** For an object that is none of those. Its outline is the convex hull of these, which are in its own frame. */
  irregular?: { vertices: Vec3[]; centreOfMass: Vec3 };
}

/** From its centre to its farthest point along a unit direction in the world. */
export function reachOf({ quat, size, form, irregular }: Solid, direction: Vec3): number {
  const own = rotate(inverse(quat), direction);
  if (irregular) return dot(farthestAlong(irregular.vertices, own), own);
  const [x, y, z] = own.map((share, axis) => (Math.abs(share) * size[axis]) / 2);
  return form === "box" ? x + y + z : form === "ball" ? Math.hypot(x, y, z) : Math.hypot(x, y) + z;
}

/** From end to end, along a unit direction in the world. */
export function extentOf(solid: Solid, direction: Vec3): number {
  return reachOf(solid, direction) + reachOf(solid, scale(direction, -1));
}

export function farthestAlong(points: Vec3[], direction: Vec3): Vec3 {
  let [farthest, most] = [points[0], -Infinity];
  for (const point of points) {
    const along = dot(point, direction);
    if (along <= most) continue;
    farthest = point;
    most = along;
  }
  return farthest;
}
