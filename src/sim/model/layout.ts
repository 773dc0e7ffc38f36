import { ArmatureError } from "../../platform/errors.ts";
import { overLimit } from "../../platform/limits.ts";
import { compose, type Pose } from "../../robot/geometry/pose.ts";
import type { Quat } from "../../robot/geometry/rotation.ts";
import { fromAxisAngle, IDENTITY, lookingAt, multiply } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, normalized, ORIGIN, scale, UP } from "../../robot/geometry/vector.ts";
import { toRgb } from "../colors.ts";
import type {
  CameraDefinition,
  LightDefinition,
  ObjectDefinition,
  SceneryDefinition,
  ShapeDefinition,
  WorldDefinition,
} from "../definition.ts";
import { DEFAULT_FOV_RAD } from "../definition.ts";
import { LOWEST_PRIORITY } from "./friction.ts";
import { contactOf, DEFAULT_DENSITY_KG_PER_M3, STIFF_CONTACT } from "./object-contact.ts";
import { element, type XmlNode } from "./xml.ts";

/** The prefix of a scenery entry's body or shapes. It cannot clash with an id, which has no colon. */
export const SCENERY_PREFIX = "scenery:";
export const DEFAULT_WALL_M = 0.005;
const AT_ORIGIN: Pose = { position: ORIGIN, quat: IDENTITY };

/** The mass and shapes of an object that comes from a file, and how many shapes those are. */
export interface ObjectContent {
  nodes: XmlNode[];
  shapes: number;
}

/** The <worldbody> of a definition's objects, scenery, cameras and lights. */
export function layoutOf(
  definition: WorldDefinition,
  maxShapes: number,
  fromFile: (object: ObjectDefinition) => ObjectContent | undefined,
): XmlNode {
  const { objects = [], scenery = [], cameras = [], lights = [] } = definition;
  let shapes = 0;
  const count = (more: number): void => {
    shapes += more;
    if (shapes > maxShapes)
      throw overLimit("shapesPerWorld", maxShapes, `The world has ${shapes} shapes`, "Repeat fewer");
  };
  count(
    sum(objects, (object) => 1 + sum(object.decals ?? [], copyCount)) +
      sum(scenery, (entry) => copyCount(entry) * Math.max(1, sum(entry.shapes, copyCount))),
  );
  const contentOf = (object: ObjectDefinition): XmlNode[] => {
    const content = fromFile(object);
    if (content) count(content.shapes - 1);
    return content?.nodes ?? primitiveObjectOf(object);
  };
  return element("worldbody", {}, [
    ...lights.map((light, index) => from(`lights.${index}`, lightOf(light))),
    ...cameras.filter(({ on }) => on === undefined).map((camera) => from(`camera ${camera.id}`, cameraOf(camera))),
    ...objects.map((object) => from(`object ${object.id}`, objectOf(object, contentOf(object)))),
    ...scenery.flatMap((entry, index) => sceneryOf(entry, index).map((node) => from(`scenery ${entry.name}`, node))),
  ]);
}

export function poseOf(placed: { position?: Vec3; yaw?: number; quat?: Quat }): Pose {
  const quat = multiply(fromAxisAngle(UP, placed.yaw ?? 0), normalized(placed.quat ?? IDENTITY));
  return { position: placed.position ?? ORIGIN, quat };
}

function from(origin: string, node: XmlNode): XmlNode {
  return { ...node, origin };
}

function sum<T>(items: T[], value: (item: T) => number): number {
  return items.reduce((total, item) => total + value(item), 0);
}

function copyCount({ repeat = [] }: ShapeDefinition | SceneryDefinition): number {
  return repeat.reduce((product, { count }) => product * count, 1);
}

function copiesOf(item: ShapeDefinition | SceneryDefinition): Pose[] {
  let poses = [poseOf(item)];
  for (const { count, step } of item.repeat ?? []) {
    poses = poses.flatMap(({ position, quat }) =>
      Array.from({ length: count }, (_, index) => ({ position: add(position, scale(step, index)), quat })),
    );
  }
  return poses;
}

/** `content` is its mass and shapes. */
function objectOf(object: ObjectDefinition, content: XmlNode[]): XmlNode {
  const { id, fixed, decals = [] } = object;
  const { position, quat } = poseOf(object);
  const drawn = decals.flatMap((decal) => geomsOf({ ...decal, solid: false }, AT_ORIGIN, `object ${id}`));
  const joint = fixed ? [] : [element("freejoint", { name: id, align: false })];
  return element("body", { name: id, pos: position, quat }, [...joint, ...content, ...drawn]);
}

function primitiveObjectOf(object: ObjectDefinition): XmlNode[] {
  const { id, mass } = object;
  // The schema asks for a size unless a file gives the shape.
  const parts = primitivesOf(object as ShapeDefinition, `object ${id}`);
  const density = mass === undefined ? DEFAULT_DENSITY_KG_PER_M3 : mass / sum(parts, (part) => part.volume);
  const contact = contactOf(object, object.shape === "sphere" || object.shape === "cylinder");
  return parts.map(({ type, size, position }) =>
    element("geom", { type, size, pos: position, ...appearanceOf(object), density, ...contact }),
  );
}

/** An entry that is only drawn gets no body. MuJoCo would visit that, and each of its shapes, at every step. */
function sceneryOf(entry: SceneryDefinition, index: number): XmlNode[] {
  const name = `${SCENERY_PREFIX}${entry.name}:${index}`;
  const geoms = copiesOf(entry).flatMap((pose) =>
    entry.shapes.flatMap((shape) => geomsOf(shape, pose, `scenery ${entry.name}`)),
  );
  if (entry.shapes.some(({ solid }) => solid !== false)) return [element("body", { name }, geoms)];
  for (const [at, { attributes }] of geoms.entries()) attributes.name = `${name}:${at}`;
  return geoms;
}

function geomsOf(shape: ShapeDefinition, parent: Pose, owner: string): XmlNode[] {
  const contact =
    shape.solid === false ? { contype: 0, conaffinity: 0 } : { priority: LOWEST_PRIORITY, ...STIFF_CONTACT };
  return copiesOf(shape).flatMap((copy) =>
    primitivesOf(shape, owner).map(({ type, size, position }) => {
      const pose = compose(compose(parent, copy), { position, quat: IDENTITY });
      return element("geom", {
        type,
        size,
        pos: pose.position,
        quat: pose.quat,
        ...appearanceOf(shape),
        ...contact,
        mass: 0,
      });
    }),
  );
}

function appearanceOf({ color, material }: Pick<ShapeDefinition, "color" | "material">): {
  rgba?: number[];
  material?: string;
} {
  return { material, rgba: color || !material ? [...toRgb(color ?? "grey"), 1] : undefined };
}

/** A MuJoCo primitive. Its sizes are half-extents. */
interface Primitive {
  type: string;
  size: number[];
  position: Vec3;
  volume: number;
}

function primitivesOf({ shape = "box", size, wall = DEFAULT_WALL_M }: ShapeDefinition, owner: string): Primitive[] {
  const [x, y, z] = scale(size, 0.5);
  const box = (half: Vec3, position: Vec3): Primitive => ({
    type: "box",
    size: half,
    position,
    volume: 8 * half[0] * half[1] * half[2],
  });
  const refuse = (problem: string): ArmatureError => new ArmatureError("invalid_argument", `${owner}: ${problem}`);
  switch (shape) {
    case "box":
      return [box([x, y, z], ORIGIN)];
    case "sphere": {
      const form = x === y && y === z ? { type: "sphere", size: [x] } : { type: "ellipsoid", size: [x, y, z] };
      return [{ ...form, position: ORIGIN, volume: (4 / 3) * Math.PI * x * y * z }];
    }
    case "cylinder":
      if (x !== y) throw refuse("a cylinder's size is [diameter, diameter, height]. Turn it with quat.");
      return [{ type: "cylinder", size: [x, z], position: ORIGIN, volume: 2 * Math.PI * x * x * z }];
    case "bin": {
      if (wall >= Math.min(x, y, 2 * z)) throw refuse("the bin's walls leave no room inside. Give a thinner wall.");
      const half = wall / 2;
      const sides = [-1, 1].flatMap((side) => [
        box([half, y, z - half], [side * (x - half), 0, half]),
        box([x - wall, half, z - half], [0, side * (y - half), half]),
      ]);
      return [box([x, y, half], [0, 0, half - z]), ...sides];
    }
  }
}

function cameraOf({ id, position, lookAt, up, fov = DEFAULT_FOV_RAD }: CameraDefinition): XmlNode {
  return element("camera", {
    name: id,
    pos: position,
    quat: lookingAt(position, lookAt, up),
    fovy: (fov * 180) / Math.PI,
  });
}

function lightOf({ direction, intensity = 0.7, color = "#ffffff", shadows = true }: LightDefinition): XmlNode {
  const dir = normalized(direction);
  const diffuse = scale(toRgb(color), intensity);
  return element("light", {
    type: "directional",
    pos: scale(dir, -5),
    dir,
    diffuse,
    specular: scale(diffuse, 0.3),
    castshadow: shadows,
  });
}
