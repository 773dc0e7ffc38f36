import { compose, type Pose } from "../../robot/geometry/pose.ts";
import { quatAt, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, length, vec3At } from "../../robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";

export const JOINT = { free: 0, ball: 1, slide: 2, hinge: 3 } as const;
export const PLANE = mujoco.mjtGeom.mjGEOM_PLANE.value;
/** By MuJoCo's convention, higher groups hold collision shapes and markers. */
export const LAST_DRAWN_GROUP = 2;
/** By MuJoCo's convention, for the shapes that show a body and those by which it collides. */
export const GEOM_GROUP = { drawn: 2, hidden: 3 };

const KINDS = {
  body: { type: mujoco.mjtObj.mjOBJ_BODY.value, addresses: "name_bodyadr" },
  joint: { type: mujoco.mjtObj.mjOBJ_JOINT.value, addresses: "name_jntadr" },
  geom: { type: mujoco.mjtObj.mjOBJ_GEOM.value, addresses: "name_geomadr" },
  site: { type: mujoco.mjtObj.mjOBJ_SITE.value, addresses: "name_siteadr" },
  camera: { type: mujoco.mjtObj.mjOBJ_CAMERA.value, addresses: "name_camadr" },
  actuator: { type: mujoco.mjtObj.mjOBJ_ACTUATOR.value, addresses: "name_actuatoradr" },
  sensor: { type: mujoco.mjtObj.mjOBJ_SENSOR.value, addresses: "name_sensoradr" },
  key: { type: mujoco.mjtObj.mjOBJ_KEY.value, addresses: "name_keyadr" },
  numeric: { type: mujoco.mjtObj.mjOBJ_NUMERIC.value, addresses: "name_numericadr" },
} as const;
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** A part with no name is called by its kind and id, such as geom@3. */
export function nameOf(model: MjModel, kind: keyof typeof KINDS, id: number): string {
  // Not mj_id2name, which for a part with no name gives whatever text lies at address zero.
  const start: number | undefined = model[KINDS[kind].addresses][id];
  const names: Int8Array = model.names;
  const name = start === undefined ? "" : utf8.decode(names.subarray(start, names.indexOf(0, start)));
  return name || `${kind}@${id}`;
}

export function idOf(model: MjModel, kind: keyof typeof KINDS, name: string): number | undefined {
  const id = mujoco.mj_name2id(model, KINDS[kind].type, name);
  return id < 0 ? undefined : id;
}

export function range(count: number, from = 0): number[] {
  return Array.from({ length: count }, (_, index) => from + index);
}

export function geomsOf(model: MjModel, body: number): number[] {
  return range(model.body_geomnum[body], model.body_geomadr[body]);
}

/** A geom, by what stays the same when others are added after it and the model is compiled again. */
export interface GeomPlace {
  body: number;
  index: number;
}

export function placeOf(model: MjModel, geom: number): GeomPlace {
  const body: number = model.geom_bodyid[geom];
  return { body, index: geom - model.body_geomadr[body] };
}

export function disableCollisions(model: MjModel, places: GeomPlace[]): void {
  for (const { body, index } of places)
    for (const mask of [model.geom_contype, model.geom_conaffinity]) mask[model.body_geomadr[body] + index] = 0;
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

/** For each body: the farthest point of its shapes from its origin, in metres. */
export function bodyRadii(model: MjModel): number[] {
  const [bodyOf, offsets, geomRadii] = [model.geom_bodyid, model.geom_pos, model.geom_rbound];
  const radii = new Array<number>(model.nbody).fill(0);
  for (let geom = 0; geom < bodyOf.length; geom++)
    radii[bodyOf[geom]] = Math.max(radii[bodyOf[geom]], length(vec3At(offsets, geom)) + geomRadii[geom]);
  return radii;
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

/** Whether no free joint carries it. */
export function isBoltedDown(model: MjModel, body: number): boolean {
  return jointsAbove(model, body).every((joint) => model.jnt_type[joint] !== JOINT.free);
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
  /** For a frame that the model does not have: its pose in the body's. */
  offset?: Pose;
}

export function poseOfFrame(data: MjData, { body, site, offset }: Omit<Frame, "name">): Pose {
  if (offset) return compose(poseOfFrame(data, { body }), offset);
  if (site === undefined) return { position: vec3At(data.xpos, body), quat: quatAt(data.xquat, body) };
  return { position: vec3At(data.site_xpos, site), quat: quatAt(data.site_xquat, site) };
}

/** The corners of some geoms' bounding boxes, in the world. */
export function cornersOf(model: MjModel, data: MjData, geoms: number[]): Vec3[] {
  const [boxes, positions, quats] = [model.geom_aabb, data.geom_xpos, data.geom_xquat];
  const corners: Vec3[] = [];
  for (const geom of geoms) {
    const [centre, [x, y, z]] = [vec3At(boxes, 2 * geom), vec3At(boxes, 2 * geom + 1)];
    const [position, quat] = [vec3At(positions, geom), quatAt(quats, geom)];
    for (let corner = 0; corner < 8; corner++) {
      const offset: Vec3 = [corner & 1 ? x : -x, corner & 2 ? y : -y, corner & 4 ? z : -z];
      corners.push(add(position, rotate(quat, add(centre, offset))));
    }
  }
  return corners;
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

/**
 * Shapes this close count as touching. A firm contact can open slightly for a step, and an object that is laid on
 * another may not quite meet it.
 */
export const TOUCH_GAP_M = 2e-4;

/**
 * The contacts in data whose kinematics are up to date. With `within`, shapes up to that far apart count too. With
 * `of`, only the contacts of those bodies are listed.
 */
export function findContacts(model: MjModel, data: MjData, within = 0, of?: ReadonlySet<number>): Contact[] {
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
  for (let index = 0, count = handles.size(); index < count; index++) {
    const handle = handles.get(index);
    // Each read of a field is a call into MuJoCo. A soft body has the geom -1.
    const geoms: Contact["geoms"] = handle ? [handle.geom1, handle.geom2] : [-1, -1];
    const bodies: Contact["bodies"] = [bodyOf[geoms[0]], bodyOf[geoms[1]]];
    if (handle && Math.min(...geoms) >= 0 && (!of || of.has(bodies[0]) || of.has(bodies[1])))
      contacts.push({ bodies, geoms, distance: handle.dist, normal: vec3At(handle.frame, 0) });
    handle?.delete();
  }
  handles.delete();
  return contacts;
}
