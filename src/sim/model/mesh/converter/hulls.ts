import type { Vec3 } from "../../../../robot/geometry/vector.ts";
import { add, cross, distance, length, normalized, scale, subtract } from "../../../../robot/geometry/vector.ts";
import { facesOf, type Triangles } from "../triangles.ts";
import type { Surface } from "./rapier.ts";

/** A unit normal, and an offset along it. */
export type Plane = [normal: Vec3, offset: number];

/** A plane for each face, with its normal outwards. A sliver's normal is rough, so each is moved to clear the whole hull. */
export function planesOf(hull: Triangles): Plane[] {
  const { vertices } = hull;
  return [...facesOf(hull)].flatMap(([a, b, c]): Plane[] => {
    const normal = cross(subtract(b, a), subtract(c, a));
    if (length(normal) === 0) return [];
    const [x, y, z] = normalized(normal);
    let offset = -Infinity;
    for (let at = 0; at < vertices.length; at += 3)
      offset = Math.max(offset, x * vertices[at] + y * vertices[at + 1] + z * vertices[at + 2]);
    return [[[x, y, z], offset]];
  });
}

type Face = [Vec3, Vec3, Vec3];

/** For each surface: the least tolerance that each face was found to be within. Hulls that are joined keep most faces. */
const checked = new WeakMap<Surface, Map<string, number>>();

/** Whether each point of a hull's faces is within about `tolerance` of the mesh, or over a dent at most `dent` deep. */
export function hugs(hull: Triangles, surface: Surface, tolerance: number, dent = 0): boolean {
  const known = checked.getOrInsertComputed(surface, () => new Map());
  const keyOf = ([a, b, c]: Face): string => `${a[0] + b[0] + c[0]} ${a[1] + b[1] + c[1]} ${a[2] + b[2] + c[2]}`;
  const faces = [...facesOf(hull)].filter((face) => !((known.get(keyOf(face)) ?? Infinity) <= tolerance));
  // Breadth first, so that a bridge across a hollow is found early.
  const pending = [...faces];
  for (const face of pending) {
    const [a, b, c] = face;
    const centre = scale(add(add(a, b), c), 1 / 3);
    const radius = Math.max(distance(centre, a), distance(centre, b), distance(centre, c));
    if (surface.depthOf(centre) + tolerance >= radius) continue;
    const gap = surface.distanceTo(centre);
    const deep = gap > tolerance;
    const outside = deep && surface.isOutside(centre, gap);
    if (outside && !(gap < dent && surface.isMet(centre, normalized(cross(subtract(c, a), subtract(b, a))), dent)))
      return false;
    if (radius > 2 * tolerance + (deep && !outside ? gap : 0)) pending.push(...halvesOf(face));
  }
  if (!dent) for (const face of faces) known.set(keyOf(face), tolerance);
  return true;
}

/** Cut at the middle of the longest side. */
function halvesOf([a, b, c]: Face): Face[] {
  const [ab, bc, ca] = [distance(a, b), distance(b, c), distance(c, a)];
  const [from, to, apex] = ab >= bc && ab >= ca ? [a, b, c] : bc >= ca ? [b, c, a] : [c, a, b];
  const middle = scale(add(from, to), 0.5);
  return [
    [from, middle, apex],
    [middle, to, apex],
  ];
}
