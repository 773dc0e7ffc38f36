import { dot, evenDirections, vec3At } from "../../../../robot/geometry/vector.ts";
import type { Bounds } from "../../bounds.ts";
import { boundsOf, joined, type Triangles } from "../triangles.ts";
import { hugs } from "./hulls.ts";
import { hullOf, hullVolumeOf, type Surface } from "./rapier.ts";

const OUTLINE_DIRECTIONS = evenDirections(40);

interface Part {
  hull: Triangles;
  bounds: Bounds;
  /** The coordinates of a few of its vertices, and the volume between those. They rank pairs at a tenth of the cost. */
  outline: number[];
  volume: number;
}

function partOf(hull: Triangles): Part {
  const points = Array.from({ length: hull.vertices.length / 3 }, (_, vertex) => vec3At(hull.vertices, vertex));
  const ends = OUTLINE_DIRECTIONS.map((way) =>
    points.reduce((end, point) => (dot(point, way) > dot(end, way) ? point : end)),
  );
  const outline = [...new Set(ends)].flat();
  return { hull, bounds: boundsOf(hull.vertices), outline, volume: hullVolumeOf(outline) };
}

/** Joins neighbours for as long as their common hull hugs the mesh, starting with those that add the least volume. */
export function merged(hulls: Triangles[], surface: Surface, tolerance: number): Triangles[] {
  const parts = new Set<Part>();
  let pairs: { members: Part[]; added: number }[] = [];
  const near = ({ bounds: a }: Part, { bounds: b }: Part): boolean =>
    a.centre.every((at, axis) => Math.abs(at - b.centre[axis]) <= (a.size[axis] + b.size[axis]) / 2 + tolerance);
  const admit = (hull: Triangles): void => {
    const part = partOf(hull);
    for (const other of parts) {
      if (!near(part, other)) continue;
      const added = hullVolumeOf([...part.outline, ...other.outline]) - part.volume - other.volume;
      pairs.push({ members: [part, other], added });
    }
    parts.add(part);
  };
  hulls.forEach(admit);
  while (pairs.length) {
    pairs.sort((a, b) => b.added - a.added);
    const [{ members }] = pairs.splice(-1);
    const union = hullOf(joined(members.map(({ hull }) => hull)).vertices);
    if (!union || !hugs(union, surface, tolerance)) continue;
    for (const member of members) parts.delete(member);
    pairs = pairs.filter((pair) => pair.members.every((member) => parts.has(member)));
    admit(union);
  }
  return [...parts].map(({ hull }) => hull);
}
