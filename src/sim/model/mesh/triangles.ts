import type { Vec3 } from "../../../robot/geometry/vector.ts";
import { add, cross, dot, length, normalized, scale, subtract, vec3At } from "../../../robot/geometry/vector.ts";
import { gather } from "../../render/mesh.ts";
import { firstOfEqualVertices } from "../../render/weld.ts";
import type { Bounds } from "../bounds.ts";

const MAX_PLAIN_VERTICES = 500;

/** Triangles over shared vertices, anticlockwise from outside. */
export interface Triangles {
  /** x, y, z for each vertex. */
  vertices: Float32Array;
  /** Three vertex numbers for each triangle. */
  corners: Uint32Array;
  /** u, v for each vertex, from the top left of a texture. */
  uvs?: Float32Array;
}

/** A linear map, as the images of the X, Y and Z axes. */
export type Axes = [x: Vec3, y: Vec3, z: Vec3];

export function scaling([x, y, z]: number[]): Axes {
  return [
    [x, 0, 0],
    [0, y, 0],
    [0, 0, z],
  ];
}

/** A mirrored mesh keeps its outside outside. */
export function transformed(mesh: Triangles, [x, y, z]: Axes, offset: Vec3 = [0, 0, 0]): Triangles {
  const from = mesh.vertices;
  const vertices = new Float32Array(from.length);
  for (let at = 0; at < from.length; at += 3)
    for (let axis = 0; axis < 3; axis++)
      vertices[at + axis] = x[axis] * from[at] + y[axis] * from[at + 1] + z[axis] * from[at + 2] + offset[axis];
  return dot(cross(x, y), z) < 0 ? insideOut({ ...mesh, vertices }) : { ...mesh, vertices };
}

export function insideOut(mesh: Triangles): Triangles {
  return { ...mesh, corners: mesh.corners.toReversed() };
}

/** It has texture coordinates only if all of them do. */
export function joined(meshes: Triangles[]): Triangles {
  if (meshes.length === 1) return meshes[0];
  const vertices = new Float32Array(meshes.reduce((sum, mesh) => sum + mesh.vertices.length, 0));
  const corners = new Uint32Array(meshes.reduce((sum, mesh) => sum + mesh.corners.length, 0));
  const uvs = meshes.every((mesh) => mesh.uvs) ? new Float32Array((2 * vertices.length) / 3) : undefined;
  let [firstVertex, corner] = [0, 0];
  for (const mesh of meshes) {
    vertices.set(mesh.vertices, 3 * firstVertex);
    if (mesh.uvs) uvs?.set(mesh.uvs, 2 * firstVertex);
    for (const vertex of mesh.corners) corners[corner++] = firstVertex + vertex;
    firstVertex += mesh.vertices.length / 3;
  }
  return { vertices, corners, uvs };
}

/** Merges equal vertices, and drops those that no triangle uses. */
export function welded({ vertices, corners, uvs }: Triangles): Triangles {
  const firsts = firstOfEqualVertices(vertices, uvs);
  const numbers = new Int32Array(firsts.length).fill(-1);
  const kept: number[] = [];
  const renumbered = corners.map((vertex) => {
    const first = firsts[vertex];
    if (numbers[first] < 0) numbers[first] = kept.push(first) - 1;
    return numbers[first];
  });
  return { vertices: gather(vertices, 3, kept), corners: renumbered, uvs: uvs && gather(uvs, 2, kept) };
}

/** A triangle soup: each face has nine coordinates of its own. */
export function soupOf(vertices: Float32Array): Triangles {
  return { vertices, corners: new Uint32Array(vertices.length / 3).map((_, at) => at) };
}

/** The shape of several meshes as one, without texture coordinates. */
export function surfaceOf(meshes: Triangles[]): Triangles {
  return welded({ ...joined(meshes), uvs: undefined });
}

export function* facesOf({ vertices, corners }: Triangles): Generator<[Vec3, Vec3, Vec3]> {
  for (let at = 0; at < corners.length; at += 3)
    yield [vec3At(vertices, corners[at]), vec3At(vertices, corners[at + 1]), vec3At(vertices, corners[at + 2])];
}

export function boundsOf(vertices: Float32Array): Bounds {
  const low: Vec3 = [Infinity, Infinity, Infinity];
  const high: Vec3 = [-Infinity, -Infinity, -Infinity];
  for (let at = 0; at < vertices.length; at++) {
    low[at % 3] = Math.min(low[at % 3], vertices[at]);
    high[at % 3] = Math.max(high[at % 3], vertices[at]);
  }
  return { centre: scale(add(low, high), 0.5), size: subtract(high, low) };
}

/** Negative for a mesh that is inside out. It means nothing unless the mesh is closed. */
export function volumeOf(mesh: Triangles): number {
  const apex = vec3At(mesh.vertices, 0);
  let volume = 0;
  for (const [a, b, c] of facesOf(mesh)) volume += dot(subtract(a, apex), cross(subtract(b, a), subtract(c, a))) / 6;
  return volume;
}

/** Whether each edge of a welded mesh is run along as often one way as the other: no holes, and no flipped faces. */
export function isClosed({ vertices, corners }: Triangles): boolean {
  const count = vertices.length / 3;
  const [forward, backward] = [new Float64Array(corners.length), new Float64Array(corners.length)];
  for (let at = 0; at < corners.length; at++) {
    const [from, to] = [corners[at], corners[at % 3 === 2 ? at - 2 : at + 1]];
    forward[at] = from * count + to;
    backward[at] = to * count + from;
  }
  backward.sort();
  return forward.sort().every((edge, at) => edge === backward[at]);
}

/** Whether a small mesh has all its vertices behind each face. It is false for a large one, which would take too long. */
export function isPlainlyConvex(mesh: Triangles): boolean {
  const count = mesh.vertices.length / 3;
  if (count > MAX_PLAIN_VERTICES) return false;
  const points = Array.from({ length: count }, (_, vertex) => vec3At(mesh.vertices, vertex));
  const slack = 1e-3 * length(boundsOf(mesh.vertices).size);
  return [...facesOf(mesh)].every(([a, b, c]) => {
    const normal = cross(subtract(b, a), subtract(c, a));
    const limit = dot(normal, a) + slack * length(normal);
    return points.every((point) => dot(normal, point) <= limit);
  });
}

/** A plane through three vertices that lie far apart, and how far the others reach from it. */
export function flatnessOf(vertices: Float32Array): { normal: Vec3; thickness: number } {
  const first = vec3At(vertices, 0);
  const farthest = (measure: (offset: Vec3) => number): Vec3 => {
    let [best, most]: [Vec3, number] = [[0, 0, 0], 0];
    for (let vertex = 1; vertex < vertices.length / 3; vertex++) {
      const offset = subtract(vec3At(vertices, vertex), first);
      const reach = measure(offset);
      if (reach > most) [best, most] = [offset, reach];
    }
    return best;
  };
  const along = farthest((offset) => dot(offset, offset));
  const across = cross(
    along,
    farthest((offset) => length(cross(along, offset))),
  );
  if (length(across) === 0) return { normal: [0, 0, 1], thickness: 0 };
  const normal = normalized(across);
  const height = (offset: Vec3): number => Math.abs(dot(offset, normal));
  return { normal, thickness: height(farthest(height)) };
}
