import { quoted } from "../../../platform/errors.ts";
import { length } from "../../../robot/geometry/vector.ts";
import type { ModelFiles } from "../files.ts";
import { childNamed, childrenNamed, element, faultAt, tooDeep, type XmlNode } from "../xml.ts";
import { numbersOf, originOf, requiredText } from "./attributes.ts";
import { LinkShapes } from "./links.ts";

/** A joint's speed limit passes through MuJoCo as a <numeric> named after the joint, with this suffix. */
export const SPEED_SUFFIX = ":maxSpeed";

/** The servos' natural frequency: stiff, and well within what a 2 ms step can follow. */
const SERVO_FREQUENCY_RAD_PER_S = 60;
/** The rotor's inertia, as a share of the load. A URDF has none, and a light link would chatter under a stiff servo. */
const ROTOR_SHARE = 0.2;
/** In kg·m² and kg. */
const MIN_ROTOR_INERTIA = { hinge: 0.003, slide: 0.3 };
const MAX_LINKS_IN_SERIES = 300;

/** A link and all that hangs from it. The inertia is an upper bound, about the link's origin. */
interface Subtree {
  body: XmlNode;
  mass: number;
  inertia: number;
}

/**
 * Writes a URDF as MJCF, with a position servo on each independent joint. MuJoCo's own importer drops mimic joints
 * and speed limits, gives no servos, and cannot follow package:// paths.
 */
export function urdfToMjcf(robot: XmlNode, path: string, files: ModelFiles): XmlNode {
  return new Conversion(robot, new LinkShapes(robot, path, files), files).document();
}

class Conversion {
  readonly #robot: XmlNode;
  readonly #shapes: LinkShapes;
  readonly #files: ModelFiles;
  readonly #links = new Map<string, XmlNode>();
  readonly #jointsFrom = new Map<string, XmlNode[]>();
  readonly #jointInto = new Map<string, XmlNode>();
  readonly #converted = new Set<string>();
  readonly #actuators = element("actuator");
  readonly #equalities = element("equality");
  readonly #contacts = element("contact");
  readonly #speeds = element("custom");

  constructor(robot: XmlNode, shapes: LinkShapes, files: ModelFiles) {
    this.#robot = robot;
    this.#shapes = shapes;
    this.#files = files;
    for (const link of childrenNamed(robot, "link")) {
      const name = requiredText(link, "name");
      if (this.#links.has(name)) throw faultAt(link, `there are two links named ${quoted(name)}.`);
      this.#links.set(name, link);
      this.#jointsFrom.set(name, []);
    }
    for (const joint of childrenNamed(robot, "joint")) {
      const child = this.#linkAt(joint, "child");
      if (this.#jointInto.has(child)) throw faultAt(joint, `link ${quoted(child)} has two parents. A URDF is a tree.`);
      this.#jointInto.set(child, joint);
      this.#jointsFrom.get(this.#linkAt(joint, "parent"))?.push(joint);
    }
  }

  document(): XmlNode {
    const roots = [...this.#links.keys()].filter((name) => !this.#jointInto.has(name));
    if (roots.length !== 1)
      throw faultAt(
        this.#robot,
        `a URDF needs one link with no parent, and this has ${roots.length}: ${roots.join(", ")}.`,
      );
    const base: string[] = [];
    const firstLinks: string[] = [];
    const { body } = this.#subtree(roots[0], 0, { base, firstLinks });
    const loose = [...this.#links].find(([name]) => !this.#converted.has(name));
    if (loose) throw faultAt(loose[1], `link ${quoted(loose[0])} is in a loop of joints. A URDF is a tree.`);
    // MuJoCo lets a link overlap its parent, unless the parent is fixed to the world.
    for (const body1 of base)
      for (const body2 of firstLinks) this.#contacts.children.push(element("exclude", { body1, body2 }));
    const sections = [
      element("compiler", { angle: "radian", balanceinertia: true, boundmass: 1e-6, boundinertia: 1e-10 }),
      element("option", { integrator: "implicitfast" }),
      this.#shapes.assets,
      element("worldbody", {}, [body]),
      this.#contacts,
      this.#equalities,
      this.#actuators,
      this.#speeds,
      ...(this.#shapes.marks.children.length ? [this.#shapes.marks] : []),
    ];
    return { ...element("mujoco", { model: this.#robot.attributes.name }, sections), origin: this.#robot.origin };
  }

  #linkAt(joint: XmlNode, end: "parent" | "child"): string {
    const name = childNamed(joint, end)?.attributes.link ?? "";
    if (!this.#links.has(name)) throw faultAt(joint, `the ${end} link ${quoted(name)} is not defined.`);
    return name;
  }

  /** `movesAbove` counts the movable joints between the root and this link. */
  #subtree(name: string, movesAbove: number, near: { base: string[]; firstLinks: string[] }, depth = 0): Subtree {
    const link = this.#links.get(name) as XmlNode;
    if (depth > MAX_LINKS_IN_SERIES) throw tooDeep(link.origin ?? name, MAX_LINKS_IN_SERIES);
    this.#converted.add(name);
    const bodyName = name === "world" ? "world_link" : name;
    const own = this.#shapes.convert(link);
    const body = { ...element("body", { name: bodyName }, own.nodes), origin: link.origin };
    if (childNamed(link, "collision") ?? childNamed(link, "visual"))
      [near.base, near.firstLinks][movesAbove]?.push(bodyName);
    const tree = { body, mass: own.mass, inertia: own.inertia };
    for (const joint of this.#jointsFrom.get(name) ?? []) {
      const type = this.#typeOf(joint);
      const child = this.#subtree(this.#linkAt(joint, "child"), movesAbove + (type ? 1 : 0), near, depth + 1);
      const { position, quat } = originOf(joint);
      Object.assign(child.body.attributes, element("body", { pos: position, quat }).attributes);
      if (type) child.body.children.unshift(this.#joint(joint, type, child));
      body.children.push(child.body);
      const offset = length(position);
      tree.mass += child.mass;
      tree.inertia += (Math.sqrt(child.inertia) + offset * Math.sqrt(child.mass)) ** 2;
    }
    return tree;
  }

  #typeOf(joint: XmlNode): "hinge" | "slide" | undefined {
    const type = requiredText(joint, "type").toLowerCase();
    if (type === "revolute" || type === "continuous") return "hinge";
    if (type === "prismatic") return "slide";
    if (type === "floating" || type === "planar")
      this.#files.notes.add(`The ${type} joint ${joint.attributes.name} is held fixed. Use MJCF for a moving base.`);
    else if (type !== "fixed") throw faultAt(joint, `${quoted(type)} is not a URDF joint type.`);
    return undefined;
  }

  #joint(joint: XmlNode, type: "hinge" | "slide", moved: Subtree): XmlNode {
    const name = requiredText(joint, "name");
    const limit = childNamed(joint, "limit");
    const dynamics = childNamed(joint, "dynamics");
    const mimic = childNamed(joint, "mimic");
    const load = type === "hinge" ? moved.inertia : moved.mass;
    const rotor = Math.max(MIN_ROTOR_INERTIA[type], ROTOR_SHARE * load);
    // A follower's own range would only fight its leader's.
    const range = mimic ? undefined : this.#rangeOf(joint, limit);
    if (mimic) this.#couple(name, mimic);
    else this.#addServo(joint, limit, range, load + rotor);
    const attributes = {
      name,
      type,
      axis: numbersOf(childNamed(joint, "axis"), "xyz", [1, 0, 0]),
      range,
      armature: rotor,
      damping: numbersOf(dynamics, "damping", [0]),
      frictionloss: numbersOf(dynamics, "friction", [0]),
    };
    return { ...element("joint", attributes), origin: joint.origin };
  }

  #rangeOf(joint: XmlNode, limit: XmlNode | undefined): number[] | undefined {
    if (joint.attributes.type.toLowerCase() === "continuous") return undefined;
    const range = [...numbersOf(limit, "lower", [0]), ...numbersOf(limit, "upper", [0])];
    if (range[0] < range[1]) return range;
    const wayOut = 'Give it <limit lower="…" upper="…"/> with lower below upper, or make it continuous or fixed.';
    throw faultAt(joint, `joint ${quoted(joint.attributes.name)} has no range. ${wayOut}`);
  }

  #couple(follower: string, mimic: XmlNode): void {
    const leader = requiredText(mimic, "joint");
    const polycoef = [...numbersOf(mimic, "offset", [0]), ...numbersOf(mimic, "multiplier", [1]), 0, 0, 0];
    const stiff = { solref: [0.004, 1], solimp: [0.999, 0.9999, 0.001] };
    const equality = element("joint", { joint1: follower, joint2: leader, polycoef, ...stiff });
    this.#equalities.children.push({ ...equality, origin: mimic.origin });
  }

  #addServo(joint: XmlNode, limit: XmlNode | undefined, range: number[] | undefined, inertia: number): void {
    const { name } = joint.attributes;
    // Exporters write 0 for an effort or a velocity that nobody gave.
    const [effort] = numbersOf(limit, "effort", [0]);
    const [speed] = numbersOf(limit, "velocity", [0]);
    const servo = element("position", {
      name,
      joint: name,
      kp: SERVO_FREQUENCY_RAD_PER_S ** 2 * inertia,
      kv: 2 * SERVO_FREQUENCY_RAD_PER_S * inertia,
      ctrlrange: range,
      forcerange: effort > 0 ? [-effort, effort] : undefined,
    });
    // Children are converted first, and actuators read best from the base outwards.
    this.#actuators.children.unshift({ ...servo, origin: joint.origin });
    if (speed > 0) this.#speeds.children.push(element("numeric", { name: name + SPEED_SUFFIX, data: speed }));
  }
}
