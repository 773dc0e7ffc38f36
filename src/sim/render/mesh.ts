import type { SimplifierFlags } from "meshoptimizer/simplifier";
import type { Mesh } from "./description.ts";
import { firstOfEqualVertices } from "./weld.ts";

/** Faces that meet at more than 35° keep a sharp edge. */
const CREASE_COSINE = Math.cos((35 * Math.PI) / 180);
/** Meshes with fewer triangles are drawn as they are. */
const MIN_TRIANGLES_TO_SIMPLIFY = 1000;
/** The error is a mean over the merged faces, so it is set well below the 2 mm that depth may be off by. */
const SIMPLIFY_ERROR_M = 1e-4;

/** Triangles over shared vertices. */
export interface IndexedTriangles {
  vertices: Float32Array;
  corners: Uint32Array;
  /** u, v for each vertex. */
  uvs?: Float32Array;
  /** Corners from this one on are not simplified. */
  firstKept?: number;
}

/** For each triangle: its unit normal and twice its area. */
function faceNormals({ vertices, corners }: IndexedTriangles): Float32Array {
  const faces = new Float32Array((corners.length / 3) * 4);
  for (let corner = 0, at = 0; corner < corners.length; corner += 3, at += 4) {
    const a = 3 * corners[corner];
    const b = 3 * corners[corner + 1];
    const c = 3 * corners[corner + 2];
    for (let axis = 0; axis < 3; axis++) {
      const next = (axis + 1) % 3;
      const last = (axis + 2) % 3;
      faces[at + axis] =
        (vertices[b + next] - vertices[a + next]) * (vertices[c + last] - vertices[a + last]) -
        (vertices[b + last] - vertices[a + last]) * (vertices[c + next] - vertices[a + next]);
    }
    const area = Math.sqrt(faces[at] ** 2 + faces[at + 1] ** 2 + faces[at + 2] ** 2);
    for (let axis = 0; axis < 3 && area > 0; axis++) faces[at + axis] /= area;
    faces[at + 3] = area;
  }
  return faces;
}

/** Each corner takes the mean, by area, of the faces around it that lie on its side of any crease. */
function cornerNormals(triangles: IndexedTriangles): Float32Array {
  // Vertices in one place, as along a texture's seam, count as one.
  const places = triangles.uvs && firstOfEqualVertices(triangles.vertices);
  const corners = places ? triangles.corners.map((vertex) => places[vertex]) : triangles.corners;
  const faces = faceNormals(triangles);
  // The corners at each vertex, as linked lists.
  const firstAt = new Int32Array(triangles.vertices.length / 3).fill(-1);
  const nextAfter = new Int32Array(corners.length);
  for (let corner = 0; corner < corners.length; corner++) {
    nextAfter[corner] = firstAt[corners[corner]];
    firstAt[corners[corner]] = corner;
  }
  const normals = new Float32Array(3 * corners.length);
  for (let corner = 0; corner < corners.length; corner++) {
    const own = 4 * Math.floor(corner / 3);
    let x = 0;
    let y = 0;
    let z = 0;
    for (let other = firstAt[corners[corner]]; other >= 0; other = nextAfter[other]) {
      const face = 4 * Math.floor(other / 3);
      const cosine = faces[own] * faces[face] + faces[own + 1] * faces[face + 1] + faces[own + 2] * faces[face + 2];
      if (cosine < CREASE_COSINE) continue;
      x += faces[face] * faces[face + 3];
      y += faces[face + 1] * faces[face + 3];
      z += faces[face + 2] * faces[face + 3];
    }
    const length = Math.sqrt(x * x + y * y + z * z) || 1;
    normals[3 * corner] = x / length;
    normals[3 * corner + 1] = y / length;
    normals[3 * corner + 2] = z / length;
  }
  return normals;
}

/** Picks items of `size` numbers each. */
export function gather(values: Float32Array, size: number, items: ArrayLike<number>): Float32Array {
  const result = new Float32Array(items.length * size);
  for (let index = 0; index < items.length; index++) {
    for (let part = 0; part < size; part++) result[index * size + part] = values[items[index] * size + part];
  }
  return result;
}

async function simplified({ vertices, corners, uvs, firstKept }: IndexedTriangles): Promise<IndexedTriangles> {
  const { MeshoptSimplifier: simplifier } = await import("meshoptimizer/simplifier");
  await simplifier.ready;
  const loose = corners.subarray(0, firstKept);
  const flags: SimplifierFlags[] = firstKept === undefined ? ["ErrorAbsolute"] : ["ErrorAbsolute", "LockBorder"];
  const [fewer] = uvs
    ? simplifier.simplifyWithAttributes(loose, vertices, 3, uvs, 2, [1, 1], null, 0, SIMPLIFY_ERROR_M, flags)
    : simplifier.simplify(loose, vertices, 3, 0, SIMPLIFY_ERROR_M, flags);
  // A part that is smaller than the error would vanish.
  if (fewer.length === 0) return { vertices, corners, uvs };
  const kept = new Uint32Array(fewer.length + corners.length - loose.length);
  kept.set(fewer);
  kept.set(corners.subarray(loose.length), fewer.length);
  const [renumbered, count] = simplifier.compactMesh(kept);
  const sources = new Uint32Array(count);
  renumbered.forEach((vertex, source) => {
    if (vertex < count) sources[vertex] = source;
  });
  return { vertices: gather(vertices, 3, sources), corners: kept, uvs: uvs && gather(uvs, 2, sources) };
}

/** Makes triangles ready to draw: fewer if they are many, and smooth but for their creases. */
export async function prepareMesh(source: IndexedTriangles): Promise<Mesh> {
  const triangles = source.corners.length < 3 * MIN_TRIANGLES_TO_SIMPLIFY ? source : await simplified(source);
  const { vertices, corners, uvs } = triangles;
  return { vertices, corners, normals: cornerNormals(triangles), uvs: uvs && gather(uvs, 2, corners) };
}
