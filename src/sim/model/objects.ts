import { compose } from "../../robot/geometry/pose.ts";
import { IDENTITY } from "../../robot/geometry/rotation.ts";
import type { Solid } from "../../robot/geometry/solid.ts";
import { ORIGIN, vec3At } from "../../robot/geometry/vector.ts";
import type { ObjectShape } from "../../robot/grasping/object-shape.ts";
import { colorName, toRgb } from "../colors.ts";
import type { ObjectDefinition } from "../definition.ts";
import type { MjData, MjModel } from "../engine.ts";
import { type Bounds, boundsIn } from "./bounds.ts";
import { DEFAULT_WALL_M, SCENERY_PREFIX } from "./layout.ts";
import { mainColorOf } from "./object-color.ts";
import { objectShapeIn } from "./object-shape.ts";
import type { RobotModel } from "./robots.ts";
import {
  collides,
  geomsOf,
  JOINT,
  jointsOf,
  LAST_DRAWN_GROUP,
  nameOf,
  PLANE,
  poseOfFrame,
  rgbaOf,
  treesOf,
} from "./tree.ts";

export interface WorldObject {
  id: string;
  kind: string;
  color: string;
  /** The box around its shapes, in its own frame. `posed` has up-to-date kinematics. */
  bounds(posed: MjData): Bounds;
  form: Solid["form"] | "irregular";
  /** What it collides by, about the centre of its bounds. */
  shape(posed: MjData): ObjectShape;
  /** The thickness of a bin's walls. */
  wall?: number;
  /** Its own body, and then those that it carries. */
  bodies: number[];
  /** Where its pose starts in `qpos`, if it moves freely. */
  qpos?: number;
  /** Where the value of each hinge and slide is in `qpos`, by the name that its model gives it. */
  joints: Map<string, number>;
}

/** In the order of mjtGeom. */
const GEOM_KINDS = ["plane", "terrain", "sphere", "capsule", "ellipsoid", "cylinder", "box", "mesh"];

const FORMS: Record<string, Solid["form"] | undefined> = {
  box: "box",
  bin: "box",
  sphere: "ball",
  ellipsoid: "ball",
  cylinder: "cylinder",
  capsule: "cylinder",
};

/** Each tree that has a shape, and is neither a robot nor scenery. `posed` has up-to-date kinematics. */
export function findObjects(
  model: MjModel,
  posed: MjData,
  robots: RobotModel[],
  defined: ObjectDefinition[],
): WorldObject[] {
  const definitions = new Map(defined.map((definition) => [definition.id, definition]));
  // Each read of an array from the model is a call into MuJoCo.
  const { geom_type: geomTypes, geom_group: groups, geom_rbound: radii } = model;
  const { jnt_type: jointTypes, jnt_qposadr: qposAddresses, body_mocapid: mocapIds } = model;
  return treesOf(model).flatMap((bodies) => {
    const id = nameOf(model, "body", bodies[0]);
    const geoms = bodies.flatMap((body) => geomsOf(model, body)).filter((geom) => geomTypes[geom] !== PLANE);
    if (!geoms.length || id.startsWith(SCENERY_PREFIX) || robots.some((robot) => robot.bodies.has(bodies[0])))
      return [];
    const free = jointsOf(model, bodies[0]).find((joint) => jointTypes[joint] === JOINT.free);
    const drawn = geoms.filter((geom) => groups[geom] <= LAST_DRAWN_GROUP);
    const [largest] = (drawn.length ? drawn : geoms).toSorted((a, b) => radii[b] - radii[a]);
    const definition = definitions.get(id);
    const shape = mocapIds[bodies[0]] >= 0 ? "marker" : (GEOM_KINDS[geomTypes[largest]] ?? "object");
    const real = geoms.filter((geom) => collides(model, geom) || (drawn.includes(geom) && rgbaOf(model, geom)[3] > 0));
    const meshes = drawn.filter((geom) => GEOM_KINDS[geomTypes[geom]] === "mesh" && rgbaOf(model, geom)[3] > 0);
    // A mesh object's box is that of its file, without its decals or the thickness that a sheet was given.
    const measured = [definition?.mesh === undefined ? real : meshes, geoms].find(({ length }) => length) as number[];
    const measure = (now: MjData): Bounds => boundsIn(model, now, measured, poseOfFrame(now, { body: bodies[0] }));
    const bounds = definition?.size ? { size: definition.size, centre: ORIGIN } : measure(posed);
    const isPrimitive = real.filter((geom) => collides(model, geom)).length <= 1 && model.geom_quat[4 * largest] === 1;
    const rigid = bodies.slice(1).every((body) => model.body_jntnum[body] === 0);
    const boundsOf = rigid ? () => bounds : measure;
    let known: ObjectShape | undefined;
    const ownColor = (): string =>
      meshes.includes(largest) ? mainColorOf(model, meshes) : colorName(vec3At(rgbaOf(model, largest), 0));
    const joints = bodies.flatMap((body) => jointsOf(model, body)).filter((joint) => jointTypes[joint] >= JOINT.slide);
    const ownName = (joint: number): string => nameOf(model, "joint", joint).slice(definition ? id.length + 1 : 0);
    return {
      id,
      kind: definition?.kind ?? definition?.shape ?? (definition?.model === undefined ? shape : "model"),
      color: definition?.color ? colorName(toRgb(definition.color)) : ownColor(),
      bounds: boundsOf,
      shape: (now) => {
        if (known && rigid) return known;
        const centred = { position: boundsOf(now).centre, quat: IDENTITY };
        known = objectShapeIn(model, now, bodies, compose(poseOfFrame(now, { body: bodies[0] }), centred));
        return known;
      },
      form: FORMS[definition?.shape ?? (isPrimitive ? shape : "")] ?? "irregular",
      wall: definition?.shape === "bin" ? (definition.wall ?? DEFAULT_WALL_M) : undefined,
      bodies,
      qpos: free === undefined ? undefined : qposAddresses[free],
      joints: new Map(joints.map((joint) => [ownName(joint), qposAddresses[joint]])),
    };
  });
}
