import type { Shape } from "../../robot/collision/collision-model.ts";
import { inSpatialOrder } from "../../robot/collision/vertex-order.ts";
import { addScaled, type Ball, cross, dot, subtract, vec3At } from "../../robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { PLANE } from "../model/tree.ts";
import { terrainBlocks } from "./terrain-blocks.ts";

const { mjtGeom } = mujoco;
const HEIGHT_FIELD = mjtGeom.mjGEOM_HFIELD.value;
/** Every other type that collides is a mesh, which MuJoCo treats as its hull, or lies within that hull. */
const PRIMITIVES = new Map<number, Shape["kind"]>([
  [mjtGeom.mjGEOM_SPHERE.value, "sphere"],
  [mjtGeom.mjGEOM_CAPSULE.value, "capsule"],
  [mjtGeom.mjGEOM_BOX.value, "box"],
  [mjtGeom.mjGEOM_CYLINDER.value, "cylinder"],
  [mjtGeom.mjGEOM_ELLIPSOID.value, "ellipsoid"],
]);

/** For each model, the vertices of its meshes' hulls. */
const hulls = new WeakMap<MjModel, Map<number, Float32Array>>();

/** Gives MuJoCo's geoms as the collision checker's shapes. It must not outlive a change to the engine's memory. */
export class GeomShapes {
  readonly #model: MjModel;
  readonly #types: Int32Array;
  readonly #radii: Float64Array;
  readonly #boxes: Float64Array;
  readonly #centres: Float64Array;
  readonly #axes: Float64Array;

  constructor(model: MjModel, posed: MjData) {
    this.#model = model;
    this.#types = model.geom_type;
    this.#radii = model.geom_rbound;
    this.#boxes = model.geom_aabb;
    this.#centres = posed.geom_xpos;
    this.#axes = posed.geom_xmat;
  }

  /** The farthest that a geom's points are from its origin. */
  radiusOf(geom: number): number {
    return this.#radii[geom];
  }

  /** Adds the shapes that make up a geom. With `reach`, those that lie outside it may be left out. */
  add(shapes: Shape[], geom: number, link: number, group: number, reach?: Ball): void {
    const type = this.#types[geom];
    if (reach && type !== PLANE && this.#isBeyond(geom, reach)) return;
    const axes = this.#axes;
    const at = 9 * geom;
    const shape: Shape = {
      id: geom,
      kind: PRIMITIVES.get(type) ?? "hull",
      link,
      group,
      half: vec3At(this.#boxes, 2 * geom + 1),
      position: vec3At(this.#centres, geom),
      xAxis: [axes[at], axes[at + 3], axes[at + 6]],
      zAxis: [axes[at + 2], axes[at + 5], axes[at + 8]],
      vertices: undefined,
    };
    if (shape.kind !== "hull") shapes.push(shape);
    else if (type === PLANE) shapes.push(...(reach ? slabUnder(shape, reach) : []));
    else if (type !== HEIGHT_FIELD) shapes.push({ ...shape, vertices: hullOf(this.#model, geom) });
    else
      for (const vertices of terrainBlocks(this.#model, geom, reach && inFrameOf(shape, reach)))
        shapes.push({ ...shape, vertices });
  }

  #isBeyond(geom: number, { centre, radius }: Ball): boolean {
    const x = this.#centres[3 * geom] - centre[0];
    const y = this.#centres[3 * geom + 1] - centre[1];
    const z = this.#centres[3 * geom + 2] - centre[2];
    return Math.sqrt(x * x + y * y + z * z) > radius + this.#radii[geom];
  }
}

function inFrameOf({ position, xAxis, zAxis }: Shape, { centre, radius }: Ball): Ball {
  const offset = subtract(centre, position);
  return { centre: [dot(offset, xAxis), dot(offset, cross(zAxis, xAxis)), dot(offset, zAxis)], radius };
}

/** A plane is solid all the way down. Within reach, a box under it is the same. */
function slabUnder(plane: Shape, { centre, radius }: Ball): Shape[] {
  const height = dot(subtract(centre, plane.position), plane.zAxis);
  if (height > radius) return [];
  // So large that from any point in reach, the nearest way out is upwards.
  const half = 2 * radius + Math.max(0, -height);
  return [
    { ...plane, kind: "box", half: [half, half, half], position: addScaled(centre, plane.zAxis, -height - half) },
  ];
}

function hullOf(model: MjModel, geom: number): Float32Array {
  const known = hulls.getOrInsertComputed(model, () => new Map());
  return known.getOrInsertComputed(model.geom_dataid[geom], (mesh) => inSpatialOrder(hullVertices(model, mesh)));
}

function hullVertices(model: MjModel, mesh: number): Float32Array {
  const all: Float32Array = model.mesh_vert;
  const first: number = 3 * model.mesh_vertadr[mesh];
  const start: number = model.mesh_graphadr[mesh];
  if (start < 0) return all.slice(first, first + 3 * model.mesh_vertnum[mesh]);
  // A hull's graph has its counts of vertices and faces, an address for each vertex, and then each one's index.
  const graph: Int32Array = model.mesh_graph;
  const count = graph[start];
  const vertices = new Float32Array(3 * count);
  for (let vertex = 0; vertex < count; vertex++) {
    const from = first + 3 * graph[start + 2 + count + vertex];
    for (let axis = 0; axis < 3; axis++) vertices[3 * vertex + axis] = all[from + axis];
  }
  return vertices;
}
