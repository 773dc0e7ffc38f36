import type { Vec3 } from "../../../../robot/geometry/vector.ts";
import { distance, dot, vec3At } from "../../../../robot/geometry/vector.ts";
import { gather } from "../../../render/mesh.ts";
import { type Triangles, volumeOf } from "../triangles.ts";
import { planesOf } from "./hulls.ts";
import { hullOf, Surface } from "./rapier.ts";

/**
 * Keeps the vertices that matter most: those at the ends of each axis, and then always the one that lies farthest outside
 * the hull so far. No vertex moves, so a flat face stays in its plane.
 */
export function simplified(hull: Triangles, maxVertices: number, tolerance: number): Triangles {
  const points = Array.from({ length: hull.vertices.length / 3 }, (_, vertex) => vec3At(hull.vertices, vertex));
  const highest = (height: (point: Vec3) => number): number => {
    const heights = points.map(height);
    return heights.reduce((best, each, at) => (each > heights[best] ? at : best), 0);
  };
  const kept = new Set([0, 1, 2].flatMap((axis) => [1, -1].map((sign) => highest((point) => sign * point[axis]))));
  const least = 1e-3 * volumeOf(hull);
  for (;;) {
    const fewer = hullOf(gather(hull.vertices, 3, [...kept]));
    const solid = fewer && volumeOf(fewer) > least ? fewer : undefined;
    const gapOf = solid
      ? gapTo(solid)
      : (point: Vec3) => Math.min(...[...kept].map((one) => distance(point, points[one])));
    const vertex = highest(gapOf);
    if (kept.has(vertex) || kept.size >= maxVertices || (solid && gapOf(points[vertex]) <= tolerance))
      return solid ?? hull;
    kept.add(vertex);
  }
}

/** How far a point is outside a hull. The planes alone would say too little beyond a sharp edge. */
function gapTo(hull: Triangles): (point: Vec3) => number {
  const [planes, surface] = [planesOf(hull), new Surface(hull)];
  return (point) => (planes.some(([normal, offset]) => dot(normal, point) > offset) ? surface.distanceTo(point) : 0);
}
