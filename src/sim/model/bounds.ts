import type { Pose } from "../../robot/geometry/pose.ts";
import { inverse, quatAt, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { AXES, dot, subtract, vec3At } from "../../robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";

const { mjGEOM_SPHERE, mjGEOM_CAPSULE, mjGEOM_ELLIPSOID, mjGEOM_CYLINDER, mjGEOM_MESH, mjGEOM_SDF } = mujoco.mjtGeom;

type Interval = [low: number, high: number];

/** A box along the axes of some frame. */
export interface Bounds {
  centre: Vec3;
  /** Full extents. */
  size: Vec3;
}

/** The smallest box around some shapes, in `frame`. `posed` has up-to-date kinematics. */
export function boundsIn(model: MjModel, posed: MjData, geoms: number[], frame: Pose): Bounds {
  const intervals = AXES.map((axis) => intervalAlong(model, posed, geoms, frame, axis));
  return {
    centre: intervals.map(([low, high]) => (low + high) / 2) as Vec3,
    size: intervals.map(([low, high]) => high - low) as Vec3,
  };
}

/** Where some shapes begin and end along a unit direction in `frame`. */
export function intervalAlong(model: MjModel, posed: MjData, geoms: number[], frame: Pose, axis: Vec3): Interval {
  const direction = rotate(frame.quat, axis);
  let [least, most] = [Infinity, -Infinity];
  for (const geom of geoms) {
    const offset = dot(subtract(vec3At(posed.geom_xpos, geom), frame.position), direction);
    const [low, high] = ownInterval(model, geom, rotate(inverse(quatAt(posed.geom_xquat, geom)), direction));
    [least, most] = [Math.min(least, offset + low), Math.max(most, offset + high)];
  }
  return [least, most];
}

/** `direction` is in the geom's own frame. */
function ownInterval(model: MjModel, geom: number, direction: Vec3): Interval {
  const [x, y, z] = direction.map(Math.abs);
  const size = vec3At(model.geom_size, geom);
  const about = (half: number, centre = 0): Interval => [centre - half, centre + half];
  switch (model.geom_type[geom]) {
    case mjGEOM_SPHERE.value:
      return about(size[0]);
    case mjGEOM_CAPSULE.value:
      return about(size[0] + z * size[1]);
    case mjGEOM_ELLIPSOID.value:
      return about(Math.hypot(x * size[0], y * size[1], z * size[2]));
    case mjGEOM_CYLINDER.value:
      return about(Math.hypot(x, y) * size[0] + z * size[1]);
    case mjGEOM_MESH.value:
    case mjGEOM_SDF.value:
      return meshInterval(model, model.geom_dataid[geom], direction);
    default: {
      const [centre, half] = [vec3At(model.geom_aabb, 2 * geom), vec3At(model.geom_aabb, 2 * geom + 1)];
      return about(dot([x, y, z], half), dot(direction, centre));
    }
  }
}

/** MuJoCo aligns a mesh with its principal axes, so the geom's own box is a poor bound in other directions. */
function meshInterval(model: MjModel, mesh: number, [x, y, z]: Vec3): Interval {
  const first = model.mesh_vertadr[mesh];
  const vertices: Float32Array = model.mesh_vert.subarray(3 * first, 3 * (first + model.mesh_vertnum[mesh]));
  let [low, high] = [Infinity, -Infinity];
  for (let at = 0; at < vertices.length; at += 3) {
    const along = x * vertices[at] + y * vertices[at + 1] + z * vertices[at + 2];
    low = Math.min(low, along);
    high = Math.max(high, along);
  }
  return [low, high];
}
