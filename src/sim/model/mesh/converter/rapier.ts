import RAPIER from "@dimforge/rapier3d-compat";
import type { Ball, Vec3 } from "../../../../robot/geometry/vector.ts";
import { distance, normalized } from "../../../../robot/geometry/vector.ts";
import { boundsOf, isClosed, type Triangles } from "../triangles.ts";

await RAPIER.init();

/** Nothing is simulated in it. Rapier answers questions only about shapes that are in a world. */
const world = new RAPIER.World({ x: 0, y: 0, z: 0 });

/** The voxels in a mesh's bounding box, which set the time that V-HACD takes. */
const MAX_VOXELS = 600_000;
const RESOLUTION = { least: 32, most: 256 };
/** Far finer than is needed, since V-HACD judges by volume, and a thin bridge across a hollow has little of it. */
const FINE_CUT = { concavity: 0.0003, maxConvexHulls: 256 };
/** Towards the faces, edges and corners of a cube, turned a little so that no ray runs along a modelled edge. */
const RAYS = [-1, 0, 1]
  .flatMap((x) => [-1, 0, 1].flatMap((y) => [-1, 0, 1].map((z): Vec3 => [x, y, z])))
  .filter((direction) => direction.some(Boolean))
  .map(([x, y, z]) => normalized<Vec3>([x + 0.013 * y, y + 0.017 * z, z + 0.011 * x]));

const MAX_INNER_BALLS = 300;

const vectorOf = ([x, y, z]: Vec3): RAPIER.Vector => ({ x, y, z });

/** Undefined for points that lie in one plane. */
function fromHull<Value>(points: Float32Array, read: (hull: RAPIER.Collider) => Value): Value | undefined {
  try {
    const collider = world.createCollider(RAPIER.ColliderDesc.convexHull(points) as RAPIER.ColliderDesc);
    const value = read(collider);
    world.removeCollider(collider, false);
    return value;
  } catch {
    return undefined;
  }
}

export function hullOf(points: Float32Array): Triangles | undefined {
  return fromHull(points, (hull) => ({ vertices: hull.vertices(), corners: hull.indices() as Uint32Array }));
}

export function hullVolumeOf(points: number[]): number {
  return fromHull(Float32Array.from(points), (hull) => hull.volume()) ?? 0;
}

/** Cuts a mesh into many convex parts with V-HACD. `voxel` is the smallest detail worth telling apart. */
export function finePartsOf({ vertices, corners }: Triangles, voxel: number): Triangles[] {
  const { size } = boundsOf(vertices);
  const side = Math.max(voxel, Math.cbrt((size[0] * size[1] * size[2]) / MAX_VOXELS));
  const resolution = Math.round(Math.min(RESOLUTION.most, Math.max(RESOLUTION.least, Math.max(...size) / side)));
  const compound = RAPIER.ColliderDesc.convexDecomposition(vertices, corners, { ...FINE_CUT, resolution })?.shape;
  const parts = (compound as RAPIER.Compound | undefined)?.shapes ?? [];
  return parts.flatMap((part) => hullOf((part as RAPIER.ConvexPolyhedron).vertices) ?? []);
}

/** Questions about a mesh that need not be closed. */
export class Surface {
  readonly #collider: RAPIER.Collider;
  readonly #isClosed: boolean;
  /** Balls that are known to lie inside. Each spares many rays. */
  readonly #inner: Ball[] = [];

  /** If the mesh is closed, its faces must point outwards. */
  constructor(mesh: Triangles) {
    this.#collider = world.createCollider(
      RAPIER.ColliderDesc.trimesh(mesh.vertices, mesh.corners, RAPIER.TriMeshFlags.ORIENTED),
    );
    this.#isClosed = isClosed(mesh);
  }

  distanceTo(point: Vec3): number {
    const { x, y, z } = this.#project(point).point;
    return distance(point, [x, y, z]);
  }

  /** Whether the mesh is within `reach` of a point, along a unit direction. */
  isMet(point: Vec3, direction: Vec3, reach: number): boolean {
    return this.#collider.intersectsRay(new RAPIER.Ray(vectorOf(point), vectorOf(direction)), reach);
  }

  /** Whether a point, `gap` from the mesh, is outside its solid. What cannot be seen from any side counts as solid. */
  isOutside(point: Vec3, gap: number): boolean {
    const depth = this.depthOf(point);
    // No surface lies between two balls that overlap, and are each clear of it.
    const touchesInner = depth > -0.9 * gap;
    const isBehindFace = touchesInner || this.#project(point).isInside;
    if (!touchesInner && !(isBehindFace && this.#isClosed) && !RAYS.every((ray) => this.isMet(point, ray, 1e9)))
      return true;
    // A point deep in a cup may be hidden too, but it is in front of a face, and says nothing about its neighbours.
    if (isBehindFace && depth < 0 && this.#inner.length < MAX_INNER_BALLS)
      this.#inner.push({ centre: point, radius: gap });
    return false;
  }

  #project(point: Vec3): RAPIER.PointProjection {
    return this.#collider.projectPoint(vectorOf(point), false) as RAPIER.PointProjection;
  }

  /** How far inside the mesh a point is known to be, from earlier answers. Negative if it is not known to be inside. */
  depthOf([x, y, z]: Vec3): number {
    let depth = -Infinity;
    for (const { centre, radius } of this.#inner)
      depth = Math.max(depth, radius - Math.sqrt((x - centre[0]) ** 2 + (y - centre[1]) ** 2 + (z - centre[2]) ** 2));
    return depth;
  }
}
