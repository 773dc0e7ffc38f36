import { type Pose, toLocal } from "../../robot/geometry/pose.ts";
import { inverse, multiply, quatAt, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import {
  AXES,
  add,
  cross,
  dot,
  evenDirections,
  length,
  normalized,
  scale,
  subtract,
  vec3At,
} from "../../robot/geometry/vector.ts";
import { type ConvexPart, convexPart, type ObjectShape, objectShape } from "../../robot/grasping/object-shape.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { collides, geomsOf, PLANE, range } from "./tree.ts";

const { mjGEOM_SPHERE, mjGEOM_CAPSULE, mjGEOM_ELLIPSOID, mjGEOM_CYLINDER, mjGEOM_MESH, mjGEOM_SDF } = mujoco.mjtGeom;

const BOTH_WAYS = [...AXES, ...AXES.map((axis) => scale(axis, -1))];
const AROUND = range(48).map((step): Vec3 => [Math.cos((step * Math.PI) / 24), Math.sin((step * Math.PI) / 24), 0]);
/** In opposite pairs, so that a ball has parallel faces. */
const ALL_ROUND = [
  ...AROUND,
  ...evenDirections(400)
    .filter(([, , z]) => z > 0.05)
    .flatMap((way) => [way, scale(way, -1)]),
];

interface Polyhedron {
  vertices: Vec3[];
  faces: [normal: Vec3, point: Vec3][];
}

/** The shapes by which some bodies collide, in `frame`. Round ones become polyhedra. `posed` has up-to-date kinematics. */
export function objectShapeIn(model: MjModel, posed: MjData, bodies: number[], frame: Pose): ObjectShape {
  const geoms = bodies.flatMap((body) => geomsOf(model, body)).filter((geom) => model.geom_type[geom] !== PLANE);
  const solid = geoms.filter((geom) => collides(model, geom));
  const parts = (solid.length ? solid : geoms).map((geom): ConvexPart => {
    const position = toLocal(frame, vec3At(posed.geom_xpos, geom));
    const quat = multiply(inverse(frame.quat), quatAt(posed.geom_xquat, geom));
    const place = (point: Vec3): Vec3 => add(position, rotate(quat, point));
    const { vertices, faces } = polyhedronOf(model, geom);
    return convexPart(
      vertices.map(place),
      faces.map(([normal, point]) => [rotate(quat, normal), place(point)]),
    );
  });
  const mass = bodies.reduce((sum, body) => sum + model.body_mass[body], 0);
  const moments = bodies.map((body) =>
    scale(toLocal(frame, vec3At(posed.xipos, body)), mass ? model.body_mass[body] / mass : 0),
  );
  return objectShape(parts, moments.reduce(add));
}

/** In the geom's own frame. */
function polyhedronOf(model: MjModel, geom: number): Polyhedron {
  const size = vec3At(model.geom_size, geom);
  const [radius, halfLength] = size;
  const times = (a: Vec3, b: Vec3): Vec3 => [a[0] * b[0], a[1] * b[1], a[2] * b[2]];
  const toEnd = ([x, y, z]: Vec3, end: number): Vec3 => [radius * x, radius * y, radius * z + end * halfLength];
  const tangent = (normals: Vec3[], pointOf: (normal: Vec3) => Vec3, vertices = normals.map(pointOf)): Polyhedron => ({
    vertices,
    faces: normals.map((normal) => [normal, pointOf(normal)]),
  });
  const type: number = model.geom_type[geom];
  if (type === mjGEOM_SPHERE.value) return tangent(ALL_ROUND, (normal) => scale(normal, radius));
  if (type === mjGEOM_ELLIPSOID.value)
    return tangent(ALL_ROUND, (normal) => times(size, normalized(times(size, normal))));
  if (type === mjGEOM_CAPSULE.value) return tangent(ALL_ROUND, (normal) => toEnd(normal, Math.sign(normal[2])));
  if (type === mjGEOM_CYLINDER.value) {
    const rims = [-1, 1].flatMap((end) => AROUND.map((way) => toEnd(way, end)));
    return tangent(
      [...AROUND, BOTH_WAYS[2], BOTH_WAYS[5]],
      (normal) => times(normal, [radius, radius, halfLength]),
      rims,
    );
  }
  const hull =
    type === mjGEOM_MESH.value || type === mjGEOM_SDF.value ? hullOf(model, model.geom_dataid[geom]) : undefined;
  if (hull) return hull;
  const [centre, half] = [vec3At(model.geom_aabb, 2 * geom), vec3At(model.geom_aabb, 2 * geom + 1)];
  const inBox = (shares: Vec3): Vec3 => add(centre, times(shares, half));
  const corners = range(8).map((corner) => inBox([corner & 1 ? 1 : -1, corner & 2 ? 1 : -1, corner & 4 ? 1 : -1]));
  return tangent(BOTH_WAYS, inBox, corners);
}

/** MuJoCo makes a hull only for a mesh that collides. */
function hullOf(model: MjModel, mesh: number): Polyhedron | undefined {
  const start: number = model.mesh_graphadr[mesh];
  if (start < 0) return undefined;
  // A hull's graph has its two counts, an address and an index for each vertex, its edges, and each face's corners.
  const graph: Int32Array = model.mesh_graph.subarray(start);
  const [vertexCount, faceCount] = graph;
  const all: Float32Array = model.mesh_vert.subarray(3 * model.mesh_vertadr[mesh]);
  const vertices = range(vertexCount, 2 + vertexCount).map((at) => vec3At(all, graph[at]));
  const inside = scale(vertices.reduce(add), 1 / vertexCount);
  const faces = range(faceCount).flatMap((face): Polyhedron["faces"] => {
    const [a, b, c] = range(3, 2 + 3 * vertexCount + 3 * faceCount + 3 * face).map((at) => vec3At(all, graph[at]));
    const normal = cross(subtract(b, a), subtract(c, a));
    const size = length(normal) * Math.sign(dot(normal, subtract(a, inside)));
    // A sliver's normal is mostly rounding, and would cut into the hull.
    return Math.abs(size) > 1e-4 * length(subtract(b, a)) * length(subtract(c, a))
      ? [[scale(normal, 1 / size), a]]
      : [];
  });
  return { vertices, faces };
}
