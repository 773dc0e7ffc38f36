import type { Vec3 } from "../../../../robot/geometry/vector.ts";
import { AXES, addScaled, cross, dot, length, scale, subtract, vec3At } from "../../../../robot/geometry/vector.ts";
import { boundsOf, facesOf, flatnessOf, type Triangles, volumeOf } from "../triangles.ts";
import { hugs, type Plane, planesOf } from "./hulls.ts";
import { hullOf, type Surface } from "./rapier.ts";

/** A point this near a plane lies in it. The mesh's longest side is 1. */
const IN_PLANE = 2e-5;
/** How many times over a part that V-HACD left too coarse is cut, and along how many of its faces a cut is tried. */
const RECUT = { depth: 4, faces: 3 };

/** What is left of a face of the mesh. */
interface Polygon {
  points: Vec3[];
  plane: Plane;
}

/** A convex region, which is the hull of the mesh's solid within it, and the mesh's surface there. */
interface Cell {
  hull: Triangles;
  polygons: Polygon[];
}

const heightOf = (point: Vec3, [normal, offset]: Plane): number => dot(normal, point) - offset;

/** Cuts hulls along planes, so that each piece follows a mesh more closely. */
export class Cutter {
  readonly #polygons: Polygon[];
  readonly #surface: Surface;
  readonly #skin: number;

  /** `skin` is the thickness of a part that would otherwise be flat. */
  constructor(mesh: Triangles, surface: Surface, skin: number) {
    this.#skin = skin;
    this.#polygons = [...facesOf(mesh)].flatMap((points) => {
      const normal = areaVectorOf(points);
      const unit = scale(normal, 1 / length(normal));
      return length(normal) > 0 ? { points, plane: [unit, dot(unit, points[0])] as Plane } : [];
    });
    this.#surface = surface;
  }

  /** Cuts along the mesh's own faces until each part is exactly convex. Gives up past `maxParts`. */
  exactParts(whole: Triangles, maxParts: number): Triangles[] | undefined {
    const parts: Triangles[] = [];
    const pending: Cell[] = [{ hull: whole, polygons: this.#polygons }];
    for (let cuts = 0; pending.length; cuts++) {
      if (parts.length + pending.length > maxParts || cuts > 4 * maxParts) return undefined;
      const cell = pending.pop() as Cell;
      const [plane] = reflexPlanesOf(cell.polygons, 1);
      if (plane) pending.push(...this.#halvesOf(cell, plane, (side) => this.#buried(cell, side)));
      else parts.push(cell.hull);
    }
    return parts;
  }

  /** A hull as it is if it hugs the mesh, or else in pieces that do. */
  recut(hull: Triangles, tolerance: number): Triangles[] {
    const piecesOf = (cell: Cell, depth: number): Triangles[] => {
      const { centre } = boundsOf(cell.hull.vertices);
      const across = AXES.map((axis, at): Plane => [axis, centre[at]]);
      const [best] = [...reflexPlanesOf(cell.polygons, RECUT.faces), ...across]
        .map((plane) => this.#halvesOf(cell, plane))
        .filter((halves) => halves.length > 0)
        .map((halves) => ({ halves, volume: halves.reduce((sum, half) => sum + volumeOf(half.hull), 0) }))
        .sort((a, b) => a.volume - b.volume);
      const isDone = (half: Cell): boolean => depth === RECUT.depth || hugs(half.hull, this.#surface, tolerance);
      return best?.halves.flatMap((half) => (isDone(half) ? half.hull : piecesOf(half, depth + 1))) ?? [cell.hull];
    };
    if (hugs(hull, this.#surface, tolerance)) return [hull];
    const { centre, size } = boundsOf(hull.vertices);
    const box = AXES.flatMap((axis, at) =>
      [1, -1].map((sign): Plane => [scale(axis, sign), sign * centre[at] + size[at] / 2]),
    );
    const polygons = [...box, ...planesOf(hull)].reduce(
      (inside, [normal, offset]) => clipped(inside, [normal, offset + this.#skin / 4]),
      this.#polygons,
    );
    return piecesOf({ hull, polygons }, 1);
  }

  /** A side that holds nothing solid is left out. */
  #halvesOf(cell: Cell, [normal, offset]: Plane, innerCorners?: (side: Plane) => Vec3[]): Cell[] {
    return [1, -1].flatMap((sign) => {
      const plane: Plane = [scale(normal, sign), sign * offset];
      const polygons = clipped(cell.polygons, plane);
      const points = [...polygons.flatMap(({ points }) => points), ...(innerCorners?.(plane) ?? [])];
      const hull = solidHullOf(points) ?? solidHullOf([...points, ...this.#behind(polygons)]);
      return hull ? { hull, polygons } : [];
    });
  }

  /** What gives a flat patch of the surface a thickness. A sliver gets none. */
  #behind(polygons: Polygon[]): Vec3[] {
    return polygons.flatMap(({ points, plane: [normal] }) =>
      length(areaVectorOf(points)) > 10 * this.#skin ** 2
        ? points.map((point) => addScaled(point, normal, -this.#skin))
        : [],
    );
  }

  /** The corners of a cell's half that lie inside the solid, where the surface gives its hull no vertex. */
  #buried({ hull }: Cell, plane: Plane): Vec3[] {
    const corners = [...facesOf(hull)].flatMap((face) => clippedPoints(face, plane));
    const vertices = hullOf(Float32Array.from(corners.flat()))?.vertices ?? [];
    return Array.from({ length: vertices.length / 3 }, (_, at) => vec3At(vertices, at)).filter((corner) => {
      const gap = this.#surface.distanceTo(corner);
      return gap > 10 * IN_PLANE && !this.#surface.isOutside(corner, gap);
    });
  }
}

function solidHullOf(points: Vec3[]): Triangles | undefined {
  const vertices = Float32Array.from(points.flat());
  return points.length > 3 && flatnessOf(vertices).thickness > 3 * IN_PLANE ? hullOf(vertices) : undefined;
}

/** Along the normal of a convex polygon, and twice as long as its area. */
function areaVectorOf([first, ...rest]: Vec3[]): Vec3 {
  const spokes = rest.map((point) => subtract(point, first));
  return spokes.slice(1).reduce<Vec3>((sum, spoke, at) => addScaled(sum, cross(spokes[at], spoke), 1), [0, 0, 0]);
}

/** The planes of the largest faces that have some of the surface in front of them. */
function reflexPlanesOf(polygons: Polygon[], count: number): Plane[] {
  const faces = new Map<string, { plane: Plane; area: number }>();
  for (const { points, plane } of polygons) {
    const key = plane
      .flat()
      .map((value) => Math.round(1e4 * value))
      .join();
    const face = faces.get(key) ?? { plane, area: 0 };
    faces.set(key, { ...face, area: face.area + length(areaVectorOf(points)) });
  }
  const planes: Plane[] = [];
  for (const { plane } of [...faces.values()].sort((a, b) => b.area - a.area)) {
    if (polygons.some(({ points }) => points.some((point) => heightOf(point, plane) > 10 * IN_PLANE)))
      planes.push(plane);
    if (planes.length === count) break;
  }
  return planes;
}

/** What lies behind a plane. A polygon in the plane counts if the solid that it bounds is on that side. */
function clipped(polygons: Polygon[], plane: Plane): Polygon[] {
  return polygons.flatMap((polygon) => {
    const { points } = polygon;
    if (points.some((point) => heightOf(point, plane) < -IN_PLANE))
      return { ...polygon, points: clippedPoints(points, plane) };
    const isInPlane = points.every((point) => heightOf(point, plane) <= IN_PLANE);
    return isInPlane && dot(polygon.plane[0], plane[0]) > 0 ? polygon : [];
  });
}

/** Sutherland and Hodgman's clipping. */
function clippedPoints(points: Vec3[], plane: Plane): Vec3[] {
  return points.flatMap((from, at) => {
    const to = points[(at + 1) % points.length];
    const [start, end] = [heightOf(from, plane), heightOf(to, plane)];
    const crosses = Math.min(start, end) < -IN_PLANE && Math.max(start, end) > IN_PLANE;
    return [
      ...(start <= IN_PLANE ? [from] : []),
      ...(crosses ? [addScaled(from, subtract(to, from), start / (start - end))] : []),
    ];
  });
}
