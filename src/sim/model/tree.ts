import type { Pose } from "../../robot/geometry/pose.ts";
import { quatAt, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, length, vec3At } from "../../robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";

export const JOINT = { free: 0, ball: 1, slide: 2, hinge: 3 } as const;
export const PLANE = mujoco.mjtGeom.mjGEOM_PLANE.value;
/** MuJoCo's custom is that higher groups hold collision shapes and markers. */
export const LAST_DRAWN_GROUP = 2;

const KINDS = {
  body: mujoco.mjtObj.mjOBJ_BODY.value,
  joint: mujoco.mjtObj.mjOBJ_JOINT.value,
  geom: mujoco.mjtObj.mjOBJ_GEOM.value,
  site: mujoco.mjtObj.mjOBJ_SITE.value,
  camera: mujoco.mjtObj.mjOBJ_CAMERA.value,
  actuator: mujoco.mjtObj.mjOBJ_ACTUATOR.value,
  sensor: mujoco.mjtObj.mjOBJ_SENSOR.value,
  key: mujoco.mjtObj.mjOBJ_KEY.value,
  numeric: mujoco.mjtObj.mjOBJ_NUMERIC.value,
};

export function nameOf(model: MjModel, kind: keyof typeof KINDS, id: number): string {
  // For a thing with no name, the bindings give whatever text lies at address zero.
  const name = mujoco.mj_id2name(model, KINDS[kind], id);
  return idOf(model, kind, name) === id ? name : `${kind}@${id}`;
}

export function idOf(model: MjModel, kind: keyof typeof KINDS, name: string): number | undefined {
  const id = mujoco.mj_name2id(model, KINDS[kind], name);
  return id < 0 ? undefined : id;
}

export function range(count: number, from = 0): number[] {
  return Array.from({ length: count }, (_, index) => from + index);
}

export function geomsOf(model: MjModel, body: number): number[] {
  return range(model.body_geomnum[body], model.body_geomadr[body]);
}

export function jointsOf(model: MjModel, body: number): number[] {
  return range(model.body_jntnum[body], model.body_jntadr[body]);
}

export function collides(model: MjModel, geom: number): boolean {
  return (model.geom_contype[geom] | model.geom_conaffinity[geom]) !== 0;
}

/** MuJoCo lets a geom's own colour override its material's, unless it is the default grey. */
export function rgbaOf(model: MjModel, geom: number): number[] {
  const own: number[] = [...model.geom_rgba.subarray(4 * geom, 4 * geom + 4)];
  const material = model.geom_matid[geom];
  const isDefault = own.join() === "0.5,0.5,0.5,1";
  return material >= 0 && isDefault ? [...model.mat_rgba.subarray(4 * material, 4 * material + 4)] : own;
}

export function radiusOf(model: MjModel, body: number): number {
  const [offsets, radii] = [model.geom_pos, model.geom_rbound];
  return geomsOf(model, body).reduce((most, geom) => Math.max(most, length(vec3At(offsets, geom)) + radii[geom]), 0);
}

/** From the top of the tree down to `body`, without the world. */
export function ancestorsOf(model: MjModel, body: number): number[] {
  const parents: Int32Array = model.body_parentid;
  const lineage: number[] = [];
  for (let at = body; at > 0; at = parents[at]) lineage.push(at);
  return lineage.reverse();
}

/** The joints that carry a body, from the base outwards. */
export function jointsAbove(model: MjModel, body: number): number[] {
  const [counts, firsts]: Int32Array[] = [model.body_jntnum, model.body_jntadr];
  const joints: number[] = [];
  for (const ancestor of ancestorsOf(model, body))
    for (let joint = 0; joint < counts[ancestor]; joint++) joints.push(firsts[ancestor] + joint);
  return joints;
}

/** The bodies under each child of the world, with that child first. */
export function treesOf(model: MjModel): number[][] {
  const roots: Int32Array = model.body_rootid;
  const trees: number[][] = [];
  // MuJoCo numbers bodies depth first.
  for (let body = 1; body < roots.length; body++) {
    if (roots[body] === body) trees.push([]);
    trees[trees.length - 1].push(body);
  }
  return trees;
}

/** A site, or else a body's own frame. */
export interface Frame {
  name: string;
  body: number;
  site?: number;
}

export function poseOfFrame(data: MjData, { body, site }: Omit<Frame, "name">): Pose {
  if (site === undefined) return { position: vec3At(data.xpos, body), quat: quatAt(data.xquat, body) };
  return { position: vec3At(data.site_xpos, site), quat: quatAt(data.site_xquat, site) };
}

/** The corners of a geom's bounding box, in the world. */
export function cornersOf(model: MjModel, data: MjData, geom: number): Vec3[] {
  const [centre, half] = [vec3At(model.geom_aabb, 2 * geom), vec3At(model.geom_aabb, 2 * geom + 1)];
  const [position, quat] = [vec3At(data.geom_xpos, geom), quatAt(data.geom_xquat, geom)];
  return range(8).map((corner) => {
    const offset = half.map((extent, axis) => ((corner >> axis) & 1 ? extent : -extent)) as Vec3;
    return add(position, rotate(quat, add(centre, offset)));
  });
}

export function boundsOf(points: Vec3[]): { centre: Vec3; size: Vec3 } {
  const low = range(3).map((axis) => points.reduce((least, point) => Math.min(least, point[axis]), Infinity));
  const high = range(3).map((axis) => points.reduce((most, point) => Math.max(most, point[axis]), -Infinity));
  return {
    centre: low.map((value, axis) => (value + high[axis]) / 2) as Vec3,
    size: low.map((value, axis) => high[axis] - value) as Vec3,
  };
}

export interface Contact {
  bodies: [number, number];
  geoms: [number, number];
  /** Negative when they overlap, in metres. */
  distance: number;
  /** From the first to the second. */
  normal: Vec3;
}

/** In metres. A firm contact opens by less for a step now and then, and a thing laid on another may not quite meet it. */
export const TOUCH_GAP_M = 2e-4;

/** Finds the contacts of data whose kinematics are up to date. With `within`, shapes that close count too. */
export function findContacts(model: MjModel, data: MjData, within = 0): Contact[] {
  if (model.nflex) mujoco.mj_fwdKinematics(model, data);
  const { opt } = model;
  const { enableflags, o_margin } = opt;
  if (within)
    Object.assign(opt, { enableflags: enableflags | mujoco.mjtEnableBit.mjENBL_OVERRIDE.value, o_margin: within });
  mujoco.mj_collision(model, data);
  Object.assign(opt, { enableflags, o_margin });
  const handles = data.contact;
  const bodyOf: Int32Array = model.geom_bodyid;
  const contacts: Contact[] = [];
  for (let index = 0; index < handles.size(); index++) {
    const handle = handles.get(index);
    if (handle && handle.geom1 >= 0 && handle.geom2 >= 0) {
      const geoms: Contact["geoms"] = [handle.geom1, handle.geom2];
      const bodies = geoms.map((geom) => bodyOf[geom]) as Contact["bodies"];
      contacts.push({ bodies, geoms, distance: handle.dist, normal: vec3At(handle.frame, 0) });
    }
    handle?.delete();
  }
  handles.delete();
  return contacts;
}
