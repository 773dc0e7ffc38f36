import type { Vec3 } from "../../../../robot/geometry/vector.ts";
import {
  add,
  cross,
  distance,
  dot,
  length,
  normalized,
  scale,
  subtract,
  vec3At,
} from "../../../../robot/geometry/vector.ts";
import { gather } from "../../../render/mesh.ts";
import type { Bounds } from "../../bounds.ts";
import { boundsOf, facesOf, joined, type Triangles, volumeOf } from "../triangles.ts";
import { hullOf, type Surface } from "./rapier.ts";

/** The plane of each face: its outward normal, and its offset along that. */
export function planesOf(hull: Triangles): [normal: Vec3, offset: number][] {
  return [...facesOf(hull)].flatMap(([a, b, c]): [Vec3, number][] => {
    const normal = cross(subtract(b, a), subtract(c, a));
    // A sliver's normal is mostly rounding error.
    if (length(normal) <= 1e-4 * Math.max(distance(a, b), distance(a, c)) ** 2) return [];
    const unit = scale(normal, 1 / length(normal));
    return [[unit, dot(unit, a)]];
  });
}

/** Whether each point of a hull's faces is within about `tolerance` of the mesh, or over a dent at most `dent` deep. */
export function hugs(hull: Triangles, surface: Surface, tolerance: number, dent = 0): boolean {
  // Breadth first, so that a bridge across a hollow is found early.
  const pending = [...facesOf(hull)];
  for (const [a, b, c] of pending) {
    const centre = scale(add(add(a, b), c), 1 / 3);
    const gap = surface.distanceTo(centre);
    const deep = gap > tolerance;
    const outside = deep && surface.isOutside(centre, gap);
    if (outside && !(gap < dent && surface.isMet(centre, normalized(cross(subtract(c, a), subtract(b, a))), dent)))
      return false;
    const radius = Math.max(distance(centre, a), distance(centre, b), distance(centre, c));
    if (radius <= 2 * tolerance + (deep && !outside ? gap : 0)) continue;
    const turns: [Vec3, Vec3, Vec3][] = [
      [a, b, c],
      [b, c, a],
      [c, a, b],
    ];
    const [[from, to, apex]] = turns.sort((one, other) => distance(other[0], other[1]) - distance(one[0], one[1]));
    const middle = scale(add(from, to), 0.5);
    pending.push([from, middle, apex], [middle, to, apex]);
  }
  return true;
}

interface Part {
  hull: Triangles;
  bounds: Bounds;
  volume: number;
}

const partOf = (hull: Triangles): Part => ({ hull, bounds: boundsOf(hull.vertices), volume: volumeOf(hull) });

/** Joins neighbours for as long as their common hull hugs the mesh, starting with those that add the least volume. */
export function merged(hulls: Triangles[], surface: Surface, tolerance: number): Triangles[] {
  const parts = new Set<Part>();
  let pairs: { members: Part[]; union: Part; added: number }[] = [];
  const near = ({ bounds: a }: Part, { bounds: b }: Part): boolean =>
    a.centre.every((at, axis) => Math.abs(at - b.centre[axis]) <= (a.size[axis] + b.size[axis]) / 2 + tolerance);
  const admit = (part: Part): void => {
    for (const other of parts) {
      const hull = near(part, other) && hullOf(joined([part.hull, other.hull]).vertices);
      if (!hull) continue;
      const union = partOf(hull);
      pairs.push({ members: [part, other], union, added: union.volume - part.volume - other.volume });
    }
    parts.add(part);
  };
  for (const hull of hulls) admit(partOf(hull));
  while (pairs.length) {
    pairs.sort((a, b) => b.added - a.added);
    const [{ members, union }] = pairs.splice(-1);
    if (!hugs(union.hull, surface, tolerance)) continue;
    for (const member of members) parts.delete(member);
    pairs = pairs.filter((pair) => pair.members.every((member) => parts.has(member)));
    admit(union);
  }
  return [...parts].map(({ hull }) => hull);
}

/**
 * Keeps the vertices that matter most: those at the ends of each axis, and then always the one that lies farthest outside
 * the hull so far. No vertex moves, so a flat face stays in its plane.
 */
export function simplified(hull: Triangles, maxVertices: number, tolerance: number): Triangles {
  const points = Array.from({ length: hull.vertices.length / 3 }, (_, vertex) => vec3At(hull.vertices, vertex));
  const highest = (height: (point: Vec3) => number): [vertex: number, height: number] =>
    points
      .map(height)
      .reduce<[number, number]>((best, each, at) => (each > best[1] ? [at, each] : best), [0, -Infinity]);
  const kept = new Set([0, 1, 2].flatMap((axis) => [1, -1].map((sign) => highest((point) => sign * point[axis])[0])));
  for (;;) {
    const fewer = kept.size > 3 ? hullOf(gather(hull.vertices, 3, [...kept])) : undefined;
    const planes = fewer && volumeOf(fewer) > 1e-3 * volumeOf(hull) ? planesOf(fewer) : [];
    const [vertex, outside] = highest((point) =>
      planes.length
        ? Math.max(...planes.map(([normal, offset]) => dot(normal, point) - offset))
        : Math.min(...[...kept].map((other) => distance(point, points[other]))),
    );
    if (fewer && planes.length && (outside <= tolerance || kept.size >= maxVertices || kept.has(vertex))) return fewer;
    if (kept.has(vertex) || kept.size >= maxVertices) return hull;
    kept.add(vertex);
  }
}
