import type { BufferGeometry, InstancedMesh, Material, Matrix4, Mesh, MeshBasicMaterial, Object3D } from "three";
import type { Vec3 } from "../../../robot/geometry/vector.ts";
import { type MeshFile, type Piece, VERTEX_COLORS } from "./mesh-file.ts";
import { joined, soupOf, type Triangles, transformed, welded } from "./triangles.ts";

/** How one format's material looks. `uvSet` names the attribute that holds the coordinates of its texture. */
export type Appearance = Omit<Piece, "triangles"> & { uvSet?: string; mapUv?(u: number, v: number): [number, number] };

/** The triangles of a scene that three has read, each instance in its place, as one piece for each appearance. */
export function piecesOf(scene: Object3D, appearanceOf: (material: MeshBasicMaterial) => Appearance): MeshFile {
  const groups = new Map<string, Omit<Piece, "triangles"> & { meshes: Triangles[] }>();
  const remarks = new Set<string>();
  scene.updateMatrixWorld(true);
  scene.traverseVisible((object) => {
    const mesh = object as Mesh;
    if (!mesh.isMesh || !mesh.geometry.attributes.position) return;
    const { geometry, material } = mesh;
    const whole = { start: 0, count: Infinity, materialIndex: 0 };
    for (const { start, count, materialIndex = 0 } of Array.isArray(material) ? geometry.groups : [whole]) {
      const own = [material].flat()[materialIndex] as Material as MeshBasicMaterial;
      const appearance = appearanceOf(own);
      const { texture, twoSided } = appearance;
      const triangles = trianglesOf(mesh, start, count, appearance);
      let { rgba } = appearance;
      if (!texture && geometry.attributes.color && (own.vertexColors || !rgba)) {
        rgba = withVertexColors(geometry, own, rgba?.[3]);
        remarks.add(VERTEX_COLORS);
      }
      const look = { rgba, texture: triangles.uvs && texture, twoSided };
      const key = JSON.stringify(look);
      const group = groups.get(key) ?? { ...look, meshes: [] };
      groups.set(key, group);
      for (const matrix of placesOf(mesh)) group.meshes.push(placed(triangles, matrix));
    }
  });
  const pieces = [...groups.values()].map(({ meshes, ...look }) => ({ ...look, triangles: welded(joined(meshes)) }));
  return { pieces, remarks: [...remarks] };
}

export function srgbOf({ color }: Pick<MeshBasicMaterial, "color">): number[] {
  const { r, g, b } = color.clone().convertLinearToSRGB();
  return [r, g, b].map((value) => +value.toFixed(4));
}

function trianglesOf(
  mesh: Mesh,
  start: number,
  count: number,
  { texture, uvSet = "uv", mapUv }: Appearance,
): Triangles {
  const { index, attributes } = mesh.geometry;
  const length = Math.max(0, Math.min(count, (index ?? attributes.position).count - start));
  const { vertices, corners } = soupOf(new Float32Array(9 * Math.floor(length / 3)));
  const source = texture === undefined ? undefined : attributes[uvSet];
  const uvs = source && new Float32Array(2 * corners.length);
  const point = mesh.position.clone();
  for (const at of corners) {
    const vertex = index ? index.getX(start + at) : start + at;
    // This applies any skin and morph targets.
    mesh.getVertexPosition(vertex, point).toArray(vertices, 3 * at);
    if (!source) continue;
    const uv: [number, number] = [source.getX(vertex) || 0, source.getY(vertex) || 0];
    uvs?.set(mapUv?.(...uv) ?? uv, 2 * at);
  }
  return { vertices, corners, uvs };
}

function withVertexColors({ attributes }: BufferGeometry, material: MeshBasicMaterial, alpha = 1): number[] {
  const [color, sum] = [material.color.clone(), material.color.clone().setScalar(0)];
  for (let at = 0; at < attributes.color.count; at++) sum.add(color.fromBufferAttribute(attributes.color, at));
  sum.multiplyScalar(1 / attributes.color.count);
  return [...srgbOf({ color: material.vertexColors ? sum.multiply(material.color) : sum }), alpha];
}

function placesOf(mesh: Mesh): Matrix4[] {
  const instanced = mesh as InstancedMesh;
  if (!instanced.isInstancedMesh) return [mesh.matrixWorld];
  return Array.from({ length: instanced.count }, (_, at) =>
    instanced.getMatrixAt(at, mesh.matrix.clone()).premultiply(mesh.matrixWorld),
  );
}

function placed(triangles: Triangles, { elements }: Matrix4): Triangles {
  const [x, y, z, offset] = [0, 4, 8, 12].map((at) => elements.slice(at, at + 3) as Vec3);
  return transformed(triangles, [x, y, z], offset);
}
