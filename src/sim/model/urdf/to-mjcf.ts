import { quoted } from "../../../platform/errors.ts";
import { length } from "../../../robot/geometry/vector.ts";
import type { ModelFiles } from "../files.ts";
import { childNamed, element, faultAt, MAX_NESTED_BODIES, tooDeep, type XmlNode } from "../xml.ts";
import { numbersOf, requiredText } from "./attributes.ts";
import { type LinkBody, noteRepairedInertias } from "./inertia.ts";
import { type JointMeaning, type Motion, meaningsOf } from "./joint-motion.ts";
import { type LinkTree, linkAt, linkTreeOf } from "./link-tree.ts";
import { LinkShapes, type UrdfRole } from "./links.ts";

/** A joint's speed limit passes through MuJoCo as a <numeric> named after the joint, with this suffix. */
export const SPEED_SUFFIX = ":maxSpeed";

/** The servos' natural frequency: stiff, and well within what a 2 ms step can follow. */
const SERVO_FREQUENCY_RAD_PER_S = 60;
/** The rotor's inertia, as a share of the load. A URDF has none, and a light link would chatter under a stiff servo. */
const ROTOR_SHARE = 0.2;
/** In kg·m² and kg. */
const MIN_ROTOR_INERTIA = { hinge: 0.003, slide: 0.3 };
/** Fewer joints may well have the same limits on purpose. */
const MIN_PLACEHOLDER_JOINTS = 4;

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
export function urdfToMjcf(robot: XmlNode, path: string, files: ModelFiles, role: UrdfRole): XmlNode {
  return new Conversion(robot, new LinkShapes(robot, path, files, role), files).document();
}

function havePlaceholderLimits(joints: XmlNode[]): boolean {
  const isOne = (joint: XmlNode, name: string): boolean =>
    numbersOf<number[]>(childNamed(joint, "limit"), name, [0])[0] === 1;
  return (
    joints.length >= MIN_PLACEHOLDER_JOINTS &&
    joints.every((joint) => isOne(joint, "effort") && isOne(joint, "velocity"))
  );
}

class Conversion {
  readonly #robot: XmlNode;
  readonly #shapes: LinkShapes;
  readonly #notes: Set<string>;
  readonly #tree: LinkTree;
  readonly #meanings: Map<XmlNode, JointMeaning>;
  readonly #hasPlaceholderEfforts: boolean;
  readonly #jointsFrom = new Map<string, XmlNode[]>();
  readonly #converted = new Map<string, LinkBody>();
  readonly #actuators = element("actuator");
  readonly #equalities = element("equality");
  readonly #contacts = element("contact");
  readonly #speeds = element("custom");

  constructor(robot: XmlNode, shapes: LinkShapes, files: ModelFiles) {
    this.#robot = robot;
    this.#shapes = shapes;
    this.#notes = files.notes;
    this.#tree = linkTreeOf(robot, files.notes);
    this.#meanings = meaningsOf(this.#tree.joints, files.notes);
    const moving = this.#tree.joints.filter((joint) => this.#meanings.get(joint)?.motion);
    this.#hasPlaceholderEfforts = shapes.role === "robot" && havePlaceholderLimits(moving);
    if (this.#hasPlaceholderEfforts)
      files.notes.add(
        'Every joint states effort="1" and velocity="1", as an exporter does by default. The efforts were ignored, so the servos have no limit on their force. State the real ones to set it.',
      );
    for (const name of this.#tree.links.keys()) this.#jointsFrom.set(name, []);
    for (const joint of this.#tree.joints) this.#jointsFrom.get(linkAt(joint, "parent"))?.push(joint);
  }

  document(): XmlNode {
    const base: string[] = [];
    const firstLinks: string[] = [];
    const { body } = this.#subtree(this.#tree.root, 0, { base, firstLinks });
    const loose = [...this.#tree.links].find(([name]) => !this.#converted.has(name));
    if (loose) throw faultAt(loose[1], `link ${quoted(loose[0])} is in a loop of joints. A URDF is a tree.`);
    // MuJoCo lets a link overlap its parent, unless the parent is fixed to the world.
    for (const body1 of base)
      for (const body2 of firstLinks) this.#contacts.children.push(element("exclude", { body1, body2 }));
    noteRepairedInertias(this.#converted, this.#notes);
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

  /** `movesAbove` counts the movable joints between the root and this link. */
  #subtree(name: string, movesAbove: number, near: { base: string[]; firstLinks: string[] }, depth = 0): Subtree {
    const link = this.#tree.links.get(name) as XmlNode;
    if (depth > MAX_NESTED_BODIES) throw tooDeep(link.origin ?? name, MAX_NESTED_BODIES);
    const bodyName = name === "world" ? "world_link" : name;
    const own = this.#shapes.convert(link);
    this.#converted.set(name, own);
    const body = { ...element("body", { name: bodyName }, own.nodes), origin: link.origin };
    if (childNamed(link, "collision") ?? childNamed(link, "visual"))
      [near.base, near.firstLinks][movesAbove]?.push(bodyName);
    const tree = { body, mass: own.mass, inertia: own.inertia };
    for (const joint of this.#jointsFrom.get(name) ?? []) {
      const { origin, motion } = this.#meanings.get(joint) as JointMeaning;
      const child = this.#subtree(linkAt(joint, "child"), movesAbove + (motion ? 1 : 0), near, depth + 1);
      const { position, quat } = origin;
      Object.assign(child.body.attributes, element("body", { pos: position, quat }).attributes);
      if (motion) child.body.children.unshift(this.#joint(joint, motion, child));
      body.children.push(child.body);
      const offset = length(position);
      tree.mass += child.mass;
      tree.inertia += (Math.sqrt(child.inertia) + offset * Math.sqrt(child.mass)) ** 2;
    }
    return tree;
  }

  #joint(joint: XmlNode, { type, axis, range, mimic }: Motion, moved: Subtree): XmlNode {
    const name = requiredText(joint, "name");
    const limit = childNamed(joint, "limit");
    const dynamics = childNamed(joint, "dynamics");
    const load = type === "hinge" ? moved.inertia : moved.mass;
    const isDriven = this.#shapes.role === "robot";
    const rotor = !isDriven ? 0 : Math.max(MIN_ROTOR_INERTIA[type], ROTOR_SHARE * load);
    if (mimic) this.#couple(name, mimic);
    else if (isDriven) this.#addServo(joint, limit, range, load + rotor);
    const attributes = {
      name,
      type,
      axis,
      range,
      armature: rotor,
      damping: numbersOf(dynamics, "damping", [0]),
      frictionloss: numbersOf(dynamics, "friction", [0]),
    };
    return { ...element("joint", attributes), origin: joint.origin };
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
      forcerange: effort > 0 && !this.#hasPlaceholderEfforts ? [-effort, effort] : undefined,
    });
    // Children are converted first, and actuators read best from the base outwards.
    this.#actuators.children.unshift({ ...servo, origin: joint.origin });
    if (speed > 0) this.#speeds.children.push(element("numeric", { name: name + SPEED_SUFFIX, data: speed }));
  }
}
