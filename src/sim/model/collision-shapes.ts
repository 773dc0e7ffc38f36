import { ArmatureError, listed } from "../../platform/errors.ts";
import { distance, vec3At } from "../../robot/geometry/vector.ts";
import type { MjData, MjModel } from "../engine.ts";
import { boundsIn } from "./bounds.ts";
import type { Composition } from "./composition.ts";
import type { RobotModel } from "./robots.ts";
import { collides, geomsOf, idOf, nameOf, poseOfFrame } from "./tree.ts";
import { UNREAD_SUFFIX } from "./urdf/links.ts";
import { descendants, type XmlNode } from "./xml.ts";

/** Exporters give a frame a token mass, since some engines drop a link that has none. */
const MAX_FRAME_MASS_KG = 0.001;
/** Joints this close together share one housing, as those of a wrist do. */
const SAME_PLACE_M = 0.01;
/** The bit of `contype` and `conaffinity` that a world's objects and scenery have. */
const WORLD_BIT = 1;

interface Link {
  robot: RobotModel;
  name: string;
  body: number;
  geoms: number[];
}

/** The links of users' models that a world's objects pass through. Built-in devices have none. */
export function nonCollidingLinks(model: MjModel, robots: RobotModel[]): Link[] {
  const meetsWorld = (geom: number): boolean =>
    ((model.geom_contype[geom] | model.geom_conaffinity[geom]) & WORLD_BIT) > 0;
  return robots
    .filter(({ profile }) => !profile)
    .flatMap((robot) =>
      [...robot.bodies].map((body) => ({
        robot,
        body,
        name: nameOf(model, "body", body).slice(robot.prefix.length),
        geoms: geomsOf(model, body),
      })),
    )
    .filter(({ geoms }) => !geoms.some(meetsWorld));
}

export function namesOf(links: Link[]): string {
  return listed(links.map(({ name }) => name));
}

/** Whether it is a physical link, not just a frame, and its shape is unknown. `posed` has up-to-date kinematics. */
export function isShapeless(model: MjModel, posed: MjData, { robot, name, body, geoms }: Link): boolean {
  const unread = idOf(model, "numeric", robot.prefix + name + UNREAD_SUFFIX) !== undefined;
  return unread || (!geoms.length && hasUncoveredVolume(model, posed, robot, body));
}

/** Whether a body with no shapes stands for something solid that the shapes fixed to it do not cover. */
function hasUncoveredVolume(model: MjModel, posed: MjData, { bodies }: RobotModel, body: number): boolean {
  const rigid = [...bodies].filter((other) => model.body_weldid[other] === model.body_weldid[body]);
  const geoms = rigid.flatMap((other) => geomsOf(model, other));
  const heavy = model.body_mass[body] > MAX_FRAME_MASS_KG;
  if (geoms.length) {
    if (!heavy) return false;
    const { centre, size } = boundsIn(model, posed, geoms, poseOfFrame(posed, { body }));
    return vec3At(model.body_ipos, body).some(
      (value, axis) => Math.abs(value - centre[axis]) > size[axis] / 2 + SAME_PLACE_M,
    );
  }
  // With neither mass nor shape, a moving link is still real if it carries the next one at a distance.
  const carried = [...bodies].filter((other) => rigid.includes(model.body_parentid[other]));
  const far = (other: number): boolean => distance(vec3At(posed.xpos, other), vec3At(posed.xpos, body)) > SAME_PLACE_M;
  return heavy || (model.body_weldid[body] === body && carried.some(far));
}

export function shapelessTwinError(links: Link[]): ArmatureError {
  return new ArmatureError(
    "invalid_argument",
    `These links of the twin have no shape to check for collisions, so no motion can be rehearsed: ${namesOf(links)}. Give each a <collision> (in MJCF, a <geom>) of a box, a cylinder, or a mesh; if one is only a frame, take its mass away. The owner then adds the unit again.`,
  );
}

/**
 * Lists the geoms of a composition's bodies, and writes each one's index as its user data. Classes, attachments and
 * replicas leave no other way back from a compiled geom to its element.
 */
export function numberGeoms({ root, files }: Composition): XmlNode[] {
  const nodes = [root, ...files.documents.values()].flatMap((document) => [...descendants(document)]);
  for (const { tag, attributes } of nodes) {
    if (tag === "size") delete attributes.nuser_geom;
    if (tag === "compiler") delete attributes.discardvisual;
  }
  const geoms = nodes
    .filter(({ tag }) => ["body", "frame", "replicate"].includes(tag))
    .flatMap(({ children }) => children.filter(({ tag }) => tag === "geom"));
  for (const [index, { attributes }] of geoms.entries()) attributes.user = String(index);
  return geoms;
}

/** Edits the composition, which must then be compiled again: MuJoCo makes hulls only of meshes that collide. */
export function enableCollision(model: MjModel, numbered: XmlNode[], { geoms }: Link): void {
  const solids = geoms.filter((geom) => collides(model, geom));
  for (const geom of solids.length ? solids : geoms)
    Object.assign(numbered[model.geom_user[model.nuser_geom * geom]].attributes, {
      contype: String(model.geom_contype[geom] | WORLD_BIT),
      conaffinity: String(model.geom_conaffinity[geom] | WORLD_BIT),
    });
}
