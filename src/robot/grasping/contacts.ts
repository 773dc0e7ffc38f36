import type { Vec3 } from "../geometry/vector.ts";
import { add, addScaled, angleBetween, cross, DOWN, dot, length, scale, subtract } from "../geometry/vector.ts";
import { type ObjectShape, spansAlong } from "./object-shape.ts";

/** Where a gripper's pads are: the point between them, and the unit directions in which it closes and points. */
export interface GraspFrame {
  centre: Vec3;
  closing: Vec3;
  approach: Vec3;
}

/** The part of the pads that lies beside the object: its width, and its ends along the approach from the centre. */
export interface PadArea {
  width: number;
  from: number;
  to: number;
}

/** What two closing pads would meet. */
export interface Contacts {
  /** Along the closing axis, from the frame's centre to midway between the contacts. */
  offset: number;
  width: number;
  /** The larger of the two angles between the closing axis and the surface's normal, in radians. */
  slant: number;
  /** The contacts' mean distances from their own middle, across the pad and along it: their levers against a torque. */
  spread: { across: number; along: number };
}

/** Shares of a pad. The outer rays are just beside it, to find a step that its edge would ride on. */
const ACROSS = [-0.6, -0.3, 0, 0.3, 0.6];
const ALONG = [0.1, 0.37, 0.63, 0.9];
/** Surface that is this near to a pad counts as touched. */
const PATCH_DEPTH_M = 0.0005;
/** Even a point of contact resists a twist, as a soft pad does. It resists a tilt less. */
const MIN_LEVER_M = { twist: 0.004, tilt: 0.001 };
/** Swinging the load adds about this share of its weight, in any direction. */
const SWING_SHARE = 0.15;

interface Hit {
  /** How far out towards the pad it lies. */
  height: number;
  across: number;
  along: number;
  normal: Vec3;
}

/** Found by rays across a grid on the pads, which start `gap` apart. The frame is in the object's own. */
export function contactsOf(shape: ObjectShape, frame: GraspFrame, pad: PadArea, gap: number): Contacts | undefined {
  const { centre, closing, approach } = frame;
  const side = cross(approach, closing);
  const [low, high]: Hit[][] = [[], []];
  for (const across of ACROSS.map((share) => share * pad.width)) {
    for (const along of ALONG.map((share) => pad.from + share * (pad.to - pad.from))) {
      const at = addScaled(addScaled(centre, side, across), approach, along);
      for (const { enter, exit, enterNormal, exitNormal } of spansAlong(shape, at, closing)) {
        if (enter > gap / 2 || exit < -gap / 2) continue;
        low.push({ height: -enter, across, along, normal: scale(enterNormal, -1) });
        high.push({ height: exit, across, along, normal: exitNormal });
      }
    }
  }
  if (!low.length) return undefined;
  const [first, second] = [patchOf(low, closing), patchOf(high, closing)];
  return {
    offset: (second.height - first.height) / 2,
    width: second.height + first.height,
    slant: Math.max(first.slant, second.slant),
    spread: { across: (first.across + second.across) / 2, along: (first.along + second.along) / 2 },
  };
}

function patchOf(hits: Hit[], closing: Vec3): { height: number; slant: number } & Contacts["spread"] {
  const height = Math.max(...hits.map((hit) => hit.height));
  const touched = hits.filter((hit) => hit.height > height - PATCH_DEPTH_M);
  const mean = (of: (hit: Hit) => number): number => touched.reduce((sum, hit) => sum + of(hit), 0) / touched.length;
  const spreadOf = (way: "across" | "along"): number => {
    const middle = mean((hit) => hit[way]);
    return mean((hit) => Math.abs(hit[way] - middle));
  };
  const normal = touched.map((hit) => hit.normal).reduce(add);
  return { height, slant: angleBetween(normal, closing), across: spreadOf("across"), along: spreadOf("along") };
}

/** That of contacts all over a pad of this size. */
export function fullSpreadOf(padWidth: number, padLength: number): Contacts["spread"] {
  return { across: 0.3 * padWidth, along: 0.3 * padLength };
}

/**
 * How many times harder than an ideal grasp this one must squeeze. The ideal has flat, parallel faces, and the centre of
 * mass between them. It is Infinity if the pads would slide off. The frame and the centre of mass are in the world.
 */
export function effortOf(
  { width, slant, spread }: Omit<Contacts, "offset">,
  { centre, closing, approach }: GraspFrame,
  centreOfMass: Vec3,
  friction: number,
): number {
  const lever = subtract(centreOfMass, centre);
  const torque = cross(lever, DOWN);
  const about = (axis: Vec3): number => Math.abs(dot(torque, axis)) + SWING_SHARE * length(cross(lever, axis));
  const twist = about(closing) / (MIN_LEVER_M.twist + Math.hypot(spread.across, spread.along));
  // The other torques are borne by the two pads together.
  const apart = MIN_LEVER_M.tilt + width / 2;
  const tilts = [about(approach) / (apart + spread.across), about(cross(approach, closing)) / (apart + spread.along)];
  const spare = slant < Math.PI / 2 ? 1 - Math.tan(slant) / friction : 0;
  return spare > 0 ? Math.hypot(1, twist, ...tilts) / spare : Infinity;
}
