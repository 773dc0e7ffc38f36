import { ArmatureError } from "../../../platform/errors.ts";
import type { Vec3 } from "../../../robot/geometry/vector.ts";
import { add, cross, dot, ORIGIN, subtract, vec3At } from "../../../robot/geometry/vector.ts";
import { gather } from "../../render/mesh.ts";
import { checkedObjLines } from "../meshes.ts";
import { MAX_TRIANGLES, tooManyTriangles } from "./mesh-file.ts";
import { loadThree } from "./three.ts";
import { type Triangles, welded } from "./triangles.ts";

export interface ObjFile {
  /** What follows each `mtllib`. */
  libraries: string[];
  /** By the name of their material, which is empty for faces that have none. */
  groups: Map<string, Triangles>;
  /** The mean of the colours that some scanners write after each vertex. */
  vertexColor?: number[];
}

/** The rest of a line after its keyword. Names may hold spaces. */
export function restOf(line: string): string {
  return line.trim().replace(/^\S+\s*/, "");
}

/** three's reader is not used: it fans concave faces, and reads a whole object as lines if it has one loose edge. */
export function readObj(file: Buffer, name: string): ObjFile {
  const [positions, uvs, colorSum]: number[][] = [[], [0, 0], [0, 0, 0]];
  const libraries: string[] = [];
  const groups = new Map<string, { vertices: number[]; uvs: number[] }>();
  let [material, colored, triangles] = ["", 0, 0];
  const lines = checkedObjLines(file, name);
  for (let at = 0; at < lines.length; at++) {
    let line = lines[at];
    while (line.endsWith("\\") && at + 1 < lines.length && /^\s*f\s/.test(line))
      line = `${line.slice(0, -1)} ${lines[++at]}`;
    const [keyword, ...words] = line.replace(/#.*/, "").trim().split(/\s+/);
    if (keyword === "v") {
      positions.push(Number(words[0]), Number(words[1]), Number(words[2]));
      if (words.length < 6) continue;
      for (const channel of [0, 1, 2]) colorSum[channel] += Number(words[3 + channel]) || 0;
      colored++;
    } else if (keyword === "vt") uvs.push(Number(words[0]) || 0, 1 - (Number(words[1]) || 0));
    else if (keyword === "mtllib") libraries.push(restOf(line));
    else if (keyword === "usemtl") material = restOf(line);
    else if (keyword === "f" && words.length >= 3) {
      triangles += words.length - 2;
      if (triangles > MAX_TRIANGLES) throw tooManyTriangles(name);
      const indices = words.map((word) => word.split("/"));
      const corners = indices.map(([vertex]) => indexIn(vertex, positions.length / 3));
      if (corners.includes(-1))
        throw new ArmatureError(
          "invalid_argument",
          `${name}, line ${at + 1}: a face uses a vertex that is not listed before it. Export the mesh again.`,
        );
      const group = groups.get(material) ?? { vertices: [], uvs: [] };
      groups.set(material, group);
      for (const corner of corners.length === 3
        ? [0, 1, 2]
        : triangulated(corners.map((one) => vec3At(positions, one)))) {
        group.vertices.push(corners[corner]);
        // The first entry of `uvs` stands for none.
        group.uvs.push(1 + indexIn(indices[corner][1], uvs.length / 2 - 1));
      }
    }
  }
  const [allPositions, allUvs] = [Float32Array.from(positions), Float32Array.from(uvs)];
  const meshes = [...groups].map(([material, group]): [string, Triangles] => [
    material,
    welded({
      vertices: gather(allPositions, 3, group.vertices),
      corners: Uint32Array.from(group.vertices.keys()),
      uvs: group.uvs.some(Boolean) ? gather(allUvs, 2, group.uvs) : undefined,
    }),
  ]);
  const full = Math.max(...colorSum) > colored ? 255 : 1;
  const vertexColor = colored ? colorSum.map((sum) => sum / colored / full) : undefined;
  return { libraries, groups: new Map(meshes), vertexColor };
}

/** OBJ counts from 1, or back from the latest entry. Gives -1 for an entry that is not there. */
function indexIn(written: string | undefined, count: number): number {
  const number = Number(written);
  const index = number < 0 ? count + number : number - 1;
  return Number.isInteger(index) && index >= 0 && index < count ? index : -1;
}

/** Three corner numbers for each triangle of a polygon, which may be concave. */
function triangulated(points: Vec3[]): number[] {
  const edges = points.map((point, at) => subtract(points[(at + 1) % points.length], point));
  const normal = points.reduce((sum, point, at) => add(sum, cross(subtract(point, points[0]), edges[at])), ORIGIN);
  if (edges.every((edge, at) => dot(cross(edge, edges[(at + 1) % edges.length]), normal) >= 0))
    return points.slice(2).flatMap((_, at) => [0, at + 1, at + 2]);
  const axis = [0, 1, 2].reduce((best, each) => (Math.abs(normal[each]) > Math.abs(normal[best]) ? each : best));
  const flat = points.flatMap((point) => [point[(axis + 1) % 3], Math.sign(normal[axis]) * point[(axis + 2) % 3]]);
  const { Earcut } = loadThree<typeof import("three/src/extras/Earcut.js")>("src/extras/Earcut.js");
  return Earcut.triangulate(flat, [], 2);
}
