import { length, vec3At } from "../../../robot/geometry/vector.ts";
import { boundsOf, flatnessOf, joined, scaling, type Triangles, transformed } from "./triangles.ts";

/** The least thickness of a mesh, as a share of its size, and in metres. */
const MIN_THICKNESS = { share: 1e-4, metres: 1e-5 };
const TETRAHEDRON: Triangles = {
  vertices: Float32Array.of(1, 1, 1, 1, -1, -1, -1, 1, -1, -1, -1, 1),
  corners: Uint32Array.of(0, 1, 2, 0, 3, 1, 0, 2, 3, 1, 3, 2),
  uvs: new Float32Array(8),
};

/** A mesh in MuJoCo's own binary format: four counts, and then its arrays. */
export function mshOf(mesh: Triangles): Uint8Array {
  const { vertices, corners, uvs = new Float32Array() } = withVolume(mesh);
  const counts = Int32Array.of(vertices.length / 3, 0, uvs.length / 2, corners.length / 3);
  const arrays = [counts, vertices, uvs, corners];
  return Buffer.concat(arrays.map(({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength)));
}

/** MuJoCo refuses a mesh that is a point, and cannot collide one that is flat. A speck too small to see mends both. */
function withVolume(mesh: Triangles): Triangles {
  const least = Math.max(MIN_THICKNESS.metres, MIN_THICKNESS.share * length(boundsOf(mesh.vertices).size));
  if (flatnessOf(mesh.vertices).thickness >= least) return mesh;
  return joined([mesh, transformed(TETRAHEDRON, scaling([least, least, least]), vec3At(mesh.vertices, 0))]);
}
