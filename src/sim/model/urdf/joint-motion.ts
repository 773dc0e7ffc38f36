import { listed, quoted } from "../../../platform/errors.ts";
import { compose, type Pose } from "../../../robot/geometry/pose.ts";
import { fromAxisAngle, IDENTITY } from "../../../robot/geometry/rotation.ts";
import { length, normalized, ORIGIN, scale, type Vec3 } from "../../../robot/geometry/vector.ts";
import { childNamed, faultAt, type XmlNode } from "../xml.ts";
import { numbersOf, originOf, requiredText } from "./attributes.ts";

/** How a joint moves its child. */
export interface Motion {
  type: "hinge" | "slide";
  axis: Vec3;
  /** None if it has no limits, or if it follows another joint: its own range would only fight its leader's. */
  range?: number[];
  mimic?: XmlNode;
}

/** Where a joint's child stands at zero. It has no `motion` if it is fixed. */
export interface JointMeaning {
  origin: Pose;
  motion?: Motion;
}

const REPAIRS = {
  unlimited: "These joints state no range, and were given no limits",
  swapped: "These joints have lower above upper, and the two were swapped",
  locked: "These joints have lower equal to upper, and are held fixed there",
  leaderless: "These joints mimic one that is missing, fixed or their own follower, and were given their own servos",
};

type Repair = (kind: keyof typeof REPAIRS) => void;

/** What each joint means. Each kind of repair adds one of `notes`. */
export function meaningsOf(joints: XmlNode[], notes: Set<string>): Map<XmlNode, JointMeaning> {
  const repaired = new Map<string, string[]>();
  const repairOf =
    ({ attributes: { name } }: XmlNode): Repair =>
    (kind) => {
      if (!repaired.get(REPAIRS[kind])?.push(name)) repaired.set(REPAIRS[kind], [name]);
    };
  const meanings = new Map(
    joints.map((joint) => [joint, meaningOf(joint, childNamed(joint, "mimic"), repairOf(joint), notes)]),
  );
  const moving = new Map(
    joints.filter((joint) => meanings.get(joint)?.motion).map((joint) => [joint.attributes.name, joint]),
  );
  const leaderOf = (joint: XmlNode): XmlNode | undefined => {
    const mimic = meanings.get(joint)?.motion?.mimic;
    return mimic && moving.get(requiredText(mimic, "joint"));
  };
  const settled = new Set<XmlNode>();
  for (const first of moving.values()) {
    // Follow the leaders to one that leads itself, or to the joint whose leader is missing or closes a circle.
    const chain = new Set([first]);
    let last = first;
    for (let next = leaderOf(last); next && !chain.has(next) && !settled.has(last); next = leaderOf(last)) {
      last = next;
      chain.add(next);
    }
    if (!settled.has(last) && meanings.get(last)?.motion?.mimic) {
      repairOf(last)("leaderless");
      meanings.set(last, meaningOf(last, undefined, repairOf(last), notes, true));
    }
    for (const joint of chain) settled.add(joint);
  }
  for (const [repair, names] of repaired) notes.add(`${repair}: ${listed(names)}.`);
  return meanings;
}

/** `mustMove` is for a joint that others may already follow. */
function meaningOf(
  joint: XmlNode,
  mimic: XmlNode | undefined,
  repair: Repair,
  notes: Set<string>,
  mustMove = false,
): JointMeaning {
  const origin = originOf(joint);
  const written = requiredText(joint, "type").trim().toLowerCase();
  if (written === "fixed") return { origin };
  if (["floating", "planar", "spherical"].includes(written)) {
    const wayOut = written === "spherical" ? "a ball joint" : "a moving base";
    notes.add(`The ${written} joint ${joint.attributes.name} is held fixed. Use MJCF for ${wayOut}.`);
    return { origin };
  }
  if (!["revolute", "continuous", "prismatic"].includes(written))
    throw faultAt(joint, `${quoted(written)} is not a URDF joint type. Use revolute, continuous, prismatic or fixed.`);
  const type = written === "prismatic" ? "slide" : "hinge";
  const axis = numbersOf(childNamed(joint, "axis"), "xyz", [1, 0, 0]);
  if (!length(axis))
    throw faultAt(
      joint,
      `joint ${quoted(joint.attributes.name)} has an axis of zero. Give it a direction, or make it fixed.`,
    );
  if (length(axis) === Infinity)
    throw faultAt(joint, `joint ${quoted(joint.attributes.name)} has too long an axis. Give it a length of 1.`);
  if (mimic || written === "continuous") return { origin, motion: { type, axis, mimic } };

  const limit = childNamed(joint, "limit");
  const [lower, upper, effort] = ["lower", "upper", "effort"].map((name) => numbersOf(limit, name, [0])[0]);
  if (lower < upper) return { origin, motion: { type, axis, range: [lower, upper] } };
  // Exporters write zeros for limits that nobody gave. For Bullet, 1 to 0 and the like mean that there are none.
  const isUnset = !lower && !upper && (!effort || limit?.attributes.lower === undefined);
  if (isUnset || (lower === upper ? mustMove : [lower, upper].every((bound) => [-1, 0, 1].includes(bound)))) {
    repair("unlimited");
    return { origin, motion: { type, axis } };
  }
  repair(lower > upper ? "swapped" : "locked");
  if (lower > upper) return { origin, motion: { type, axis, range: [upper, lower] } };
  const held =
    type === "hinge"
      ? { position: ORIGIN, quat: fromAxisAngle(normalized(axis), lower) }
      : { position: scale(normalized(axis), lower), quat: IDENTITY };
  return { origin: compose(origin, held) };
}
