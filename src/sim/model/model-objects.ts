import { ArmatureError, listed } from "../../platform/errors.ts";
import { distance, dot, length, scale, type Vec3, vec3At } from "../../robot/geometry/vector.ts";
import { toRgb } from "../colors.ts";
import type { ObjectDefinition } from "../definition.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { boundsIn } from "./bounds.ts";
import { compileModel } from "./compile.ts";
import type { ModelFiles } from "./files.ts";
import type { ObjectContent } from "./layout.ts";
import { allocated } from "./memory.ts";
import { withDefaults } from "./mjcf-defaults.ts";
import { contactOf } from "./object-contact.ts";
import { findObjects } from "./objects.ts";
import { collides, findContacts, geomsOf, nameOf, poseOfFrame, range } from "./tree.ts";
import { childrenNamed, descendants, element, type XmlNode } from "./xml.ts";

/** The body that holds all of a model. A name with `#` is not the author's. */
const BASE = "#base";
/** These belong to a world, and not to a thing in it. */
const WORLD_SECTIONS = ["option", "size", "visual", "statistic", "keyframe", "actuator", "sensor"];
const MUJOCO_DENSITY_KG_PER_M3 = 1000;
/** What the URDF conversion gives a link that is only a frame is less than this. */
const MIN_MASS_KG = 1e-5;

/** What only the compiled model shows. */
interface Measures {
  centre: Vec3;
  mass: number;
  /** Of the part that no joint moves. */
  baseMass: number;
  /** The names of each two bodies that overlap at the start. */
  overlaps: string[][];
  collides: boolean;
  /** For each body whose inertia is far more than its shapes could have: that of the box around them, by its name. */
  inertias: Map<string, Vec3>;
}

interface Staged {
  /** Of its document. */
  name: string;
  centre: Vec3;
  shapes: number;
}

/** Makes objects from MJCF and URDF files. `load` gives a file as MJCF. */
export class ModelObjects {
  readonly assets: XmlNode = element("asset");
  readonly #files: ModelFiles;
  readonly #load: (written: string) => XmlNode;
  readonly #staged = new Map<string, Staged>();

  constructor(files: ModelFiles, load: (written: string) => XmlNode) {
    this.#files = files;
    this.#load = load;
  }

  /** What goes inside the object's <body>, whose origin is the centre of the model's bounding box at the start. */
  contentOf(object: ObjectDefinition, written: string): ObjectContent {
    const key = JSON.stringify([written, object.fixed, object.mass, object.friction, object.color]);
    const staged = this.#staged.get(key) ?? this.#stage(object, written);
    this.#staged.set(key, staged);
    const attachment = element("attach", { model: staged.name, body: BASE, prefix: `${object.id}/` });
    return { nodes: [element("frame", { pos: scale(staged.centre, -1) }, [attachment])], shapes: staged.shapes };
  }

  #stage(object: ObjectDefinition, written: string): Staged {
    const refuse = (problem: string): ArmatureError =>
      new ArmatureError("invalid_argument", `object ${object.id}: ${written} ${problem}`);
    const document = this.#load(written);
    if (childrenNamed(document, "actuator").some(({ children }) => children.length))
      this.#files.notes.add(`${written} is an object, so its actuators were left out.`);
    const things = gatherInBase(document);
    if (things > 1)
      throw refuse(`holds ${things} separate things, and an object is one. Name it as the world's model, or split it.`);
    const measures = this.#measure(document);
    if (!measures) throw refuse("has no shapes. Give it a <geom>, or in a URDF a <collision>.");
    if (!object.fixed && measures.baseMass < MIN_MASS_KG)
      throw refuse("has no mass in the part that its joints hang from, so it cannot be loose. Give `fixed`: true.");

    if (!measures.collides) {
      if (!object.fixed)
        throw refuse("has no shape that collides, so it would fall for ever. Add one, or give `fixed`: true.");
      this.#files.notes.add(`${written} has no collision shapes, so everything passes through it.`);
    }
    for (const { node, parent } of withDefaults(document, "inertial")) {
      const diaginertia = measures.inertias.get(parent.attributes.name);
      if (!diaginertia) continue;
      node.attributes = element("inertial", {
        pos: node.attributes.pos,
        mass: node.attributes.mass,
        diaginertia,
      }).attributes;
      this.#files.notes.add(`${written} states an inertia too large for its shapes. That of a box was used.`);
    }

    const documents = this.#withSubmodels(document);
    for (const each of documents) {
      setSurfaces(each, object);
      if (object.mass !== undefined && measures.mass > 0) scaleMass(each, object.mass / measures.mass);
    }
    if (measures.overlaps.length) {
      const excludes = measures.overlaps.map(([body1, body2]) => element("exclude", { body1, body2 }));
      document.children.push(element("contact", {}, excludes));
      const pairs = listed(measures.overlaps.map((pair) => pair.join(" and ").replace(BASE, "its base")));
      this.#files.notes.add(`These parts of ${written} overlap at rest, so they pass through each other: ${pairs}.`);
    }
    const name = this.#files.stageDocument(document);
    this.assets.children.push({ ...element("model", { name, file: name }), origin: `object ${object.id}` });
    return { name, centre: measures.centre, shapes: documents.flatMap((each) => withDefaults(each, "geom")).length };
  }

  #withSubmodels(document: XmlNode): XmlNode[] {
    const files = [...descendants(document)].flatMap(({ tag, attributes }) => (tag === "model" ? attributes.file : []));
    return [document, ...files.flatMap((file) => this.#withSubmodels(this.#files.documents.get(file) ?? element("")))];
  }

  #measure(root: XmlNode): Measures | undefined {
    const model = compileModel({ root, files: this.#files });
    const data = allocated(() => new mujoco.MjData(model));
    try {
      mujoco.mj_kinematics(model, data);
      const [object] = findObjects(model, data, [], []);
      const pairs = findContacts(model, data).flatMap(({ bodies, distance }) =>
        distance < 0 ? [bodies.toSorted((a, b) => a - b).map((body) => nameOf(model, "body", body))] : [],
      );
      const still = range(model.nbody).filter((body) => model.body_weldid[body] === 0);
      return (
        object && {
          centre: object.bounds(data).centre,
          mass: model.body_subtreemass[0],
          baseMass: still.reduce((sum, body) => sum + model.body_mass[body], 0),
          overlaps: [...new Map(pairs.map((pair) => [pair.join("\n"), pair])).values()],
          collides: range(model.ngeom).some((geom) => collides(model, geom)),
          inertias: plausibleInertias(model, data),
        }
      );
    } finally {
      data.delete();
      model.delete();
    }
  }
}

/** Many object files state a placeholder such as 1 kg·m², since PyBullet ignores it. */
function plausibleInertias(model: MjModel, posed: MjData): Map<string, Vec3> {
  const inertias = new Map<string, Vec3>();
  for (const body of range(model.nbody)) {
    const geoms = geomsOf(model, body);
    if (!geoms.length) continue;
    const { centre, size } = boundsIn(model, posed, geoms, poseOfFrame(posed, { body }));
    const [mass, reach] = [model.body_mass[body], length(size) + distance(centre, vec3At(model.body_ipos, body))];
    if (Math.max(...vec3At(model.body_inertia, body)) > mass * reach ** 2)
      inertias.set(
        nameOf(model, "body", body),
        size.map((side) => (mass * (dot(size, size) - side ** 2)) / 12) as Vec3,
      );
  }
  return inertias;
}

/** Puts all of a model in one body, without its floor, lights or free joint. Returns how many things could move apart. */
function gatherInBase(document: XmlNode): number {
  const loose = new Set<XmlNode>();
  const freeJoints = [...withDefaults(document, "freejoint"), ...withDefaults(document, "joint")].filter(
    ({ node, attributes }) => node.tag === "freejoint" || attributes.type === "free",
  );
  for (const { parent } of freeJoints) loose.add(parent);
  const floors = withDefaults(document, "geom").filter(({ attributes }) => attributes.type === "plane");
  const skies = withDefaults(document, "texture").filter(({ attributes }) => attributes.type === "skybox");
  for (const { node, parent } of [...freeJoints, ...floors, ...skies, ...withDefaults(document, "light")])
    parent.children = parent.children.filter((child) => child !== node);
  const content = childrenNamed(document, "worldbody").flatMap(({ children }) => children);
  const base = element("body", { name: BASE }, content);
  for (const { attributes } of descendants(base)) delete attributes.mocap;
  const kept = document.children.filter(({ tag }) => tag !== "worldbody" && !WORLD_SECTIONS.includes(tag));
  document.children = [...kept, element("worldbody", {}, [base])];
  const hasFixedShape = (node: XmlNode): boolean =>
    !loose.has(node) && (node.tag === "geom" || node.children.some(hasFixedShape));
  return loose.size + Number(hasFixedShape(base));
}

/** The world file's friction and colour come first, then what the model states, and then what any object gets. */
function setSurfaces(document: XmlNode, object: ObjectDefinition): void {
  for (const { node, attributes } of withDefaults(document, "geom")) {
    const friction = object.friction ?? (attributes.friction ? Number.parseFloat(attributes.friction) : undefined);
    const { attributes: contact } = element("geom", contactOf({ ...object, friction }, true));
    for (const name in contact)
      if (attributes[name] === undefined || (object.friction !== undefined && /friction|priority/.test(name)))
        node.attributes[name] = contact[name];
    const invisible = Number(attributes.rgba?.trim().split(/\s+/)[3]) === 0;
    if (object.color && !invisible)
      Object.assign(node.attributes, { material: "", rgba: [...toRgb(object.color), 1].join(" ") });
  }
}

function scaleMass(document: XmlNode, share: number): void {
  const scaled = (numbers: string): string => numbers.replace(/\S+/g, (number) => String(share * Number(number)));
  for (const { node, attributes } of withDefaults(document, "geom")) {
    if (attributes.mass !== undefined) node.attributes.mass = scaled(attributes.mass);
    else node.attributes.density = scaled(attributes.density ?? String(MUJOCO_DENSITY_KG_PER_M3));
  }
  for (const { node } of withDefaults(document, "inertial"))
    for (const name of ["mass", "diaginertia", "fullinertia"])
      if (name in node.attributes) node.attributes[name] = scaled(node.attributes[name]);
}
