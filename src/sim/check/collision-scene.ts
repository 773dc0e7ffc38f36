import { vec3At } from "../../robot/geometry/vector.ts";
import { type MjModel, mujoco } from "../engine.ts";
import type { CompiledWorld } from "../model/compiled-world.ts";
import { collides, range } from "../model/tree.ts";
import { primitiveOf } from "../model/visuals.ts";
import type { Color, SceneDescription, Shape } from "../render/description.ts";
import { type IndexedTriangles, prepareMesh } from "../render/mesh.ts";

const PAD: Color = [0.95, 0.45, 0.1];
const NO_ROBOT: Color = [0.6, 0.6, 0.6];
/** Links take these in turn, so that neighbours differ. */
const LINKS: Color[] = [
  [0.55, 0.7, 0.85],
  [0.85, 0.82, 0.65],
  [0.7, 0.62, 0.8],
];

/** `looks`, with the shapes that collide in place of those that are drawn. A mesh is shown as its convex hull. */
export async function collisionSceneOf(
  { model, robots }: CompiledWorld,
  looks: SceneDescription,
): Promise<SceneDescription> {
  const solids = range(model.ngeom).filter((geom) => collides(model, geom));
  const bodies = [...new Set<number>(solids.map((geom) => model.geom_bodyid[geom]))];
  const shapes: Shape[] = [];
  for (const geom of solids) {
    const body: number = model.geom_bodyid[geom];
    const robot = robots.find((one) => one.bodies.has(body));
    const color = robot
      ? robot.padBodies.some((pad) => model.body_weldid[pad] === model.body_weldid[body])
        ? PAD
        : LINKS[bodies.indexOf(body) % LINKS.length]
      : NO_ROBOT;
    const hull = hullOf(model, geom);
    const geometry = hull
      ? { kind: "mesh" as const, mesh: await prepareMesh(hull) }
      : (primitiveOf(model.geom_type[geom], vec3At(model.geom_size, geom)) ??
        looks.shapes.find((shape) => shape.geom === geom)?.geometry);
    const material = { color, alpha: 1, specular: 0.1, shininess: 0.3, emission: 0 };
    if (geometry) shapes.push({ geom, geometry, material, moves: true, castsShadow: false });
  }
  return { ...looks, shapes };
}

/** MuJoCo's graph of a hull is two counts, two lists of vertices, the edges, and then the faces. */
function hullOf(model: MjModel, geom: number): IndexedTriangles | undefined {
  const mesh: number = model.geom_dataid[geom];
  if (model.geom_type[geom] !== mujoco.mjtGeom.mjGEOM_MESH.value || model.mesh_graphadr[mesh] < 0) return undefined;
  const graph: Int32Array = model.mesh_graph.subarray(model.mesh_graphadr[mesh]);
  const [vertexCount, faceCount] = graph;
  const faces = 2 + 3 * vertexCount + 3 * faceCount;
  const start = 3 * model.mesh_vertadr[mesh];
  return {
    vertices: model.mesh_vert.slice(start, start + 3 * model.mesh_vertnum[mesh]),
    corners: new Uint32Array(graph.subarray(faces, faces + 3 * faceCount)),
  };
}
