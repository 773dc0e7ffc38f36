import type { Vec3 } from "../geometry/vector.ts";
import { add, addScaled, angleBetween, cross, dot, length, ORIGIN, scale, subtract } from "../geometry/vector.ts";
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
  /** The contacts' mean distance from their own middle. Friction resists a twist with this lever. */
  radius: number;
}

const ACROSS = [-0.45, 0, 0.45];
const ALONG = [0.1, 0.37, 0.63, 0.9];
/** Surface that is this near to a pad counts as touched. */
const PATCH_DEPTH_M = 0.0005;
/** Even a point of contact resists a twist a little, as a soft pad does. */
const MIN_RADIUS_M = 0.004;

interface Hit {
  /** How far out towards the pad it lies. */
  height: number;
  at: Vec3;
  normal: Vec3;
}

/** Found by rays across a grid on the pads, which start `gap` apart. The frame is in the object's own. */
export function contactsOf(shape: ObjectShape, frame: GraspFrame, pad: PadArea, gap: number): Contacts | undefined {
  const { centre, closing, approach } = frame;
  const side = cross(approach, closing);
  const [low, high]: Hit[][] = [[], []];
  for (const across of ACROSS) {
    for (const along of ALONG) {
      const at = addScaled(
        addScaled(centre, side, across * pad.width),
        approach,
        pad.from + along * (pad.to - pad.from),
      );
      for (const { enter, exit, enterNormal, exitNormal } of spansAlong(shape, at, closing)) {
        if (enter > gap / 2 || exit < -gap / 2) continue;
        low.push({ height: -enter, at, normal: scale(enterNormal, -1) });
        high.push({ height: exit, at, normal: exitNormal });
      }
    }
  }
  if (!low.length) return undefined;
  const [first, second] = [patchOf(low, closing), patchOf(high, closing)];
  return {
    offset: (second.height - first.height) / 2,
    width: second.height + first.height,
    slant: Math.max(first.slant, second.slant),
    radius: MIN_RADIUS_M + (first.radius + second.radius) / 2,
  };
}

function patchOf(hits: Hit[], closing: Vec3): { height: number; slant: number; radius: number } {
  const height = Math.max(...hits.map((hit) => hit.height));
  const touched = hits.filter((hit) => hit.height > height - PATCH_DEPTH_M);
  const mean = (vectors: Vec3[]): Vec3 => scale(vectors.reduce(add, ORIGIN), 1 / touched.length);
  const middle = mean(touched.map(({ at }) => at));
  return {
    height,
    slant: angleBetween(mean(touched.map(({ normal }) => normal)), closing),
    radius: touched.reduce((sum, { at }) => sum + length(subtract(at, middle)), 0) / touched.length,
  };
}

/** The largest radius that contacts on a pad of this size can have. */
export function fullRadiusOf(width: number, padLength: number): number {
  return MIN_RADIUS_M + 0.3 * Math.hypot(width, padLength);
}

/** Swinging the load adds about this share of its weight, in any direction. */
const SWING_SHARE = 0.15;

/**
 * How many times harder than an ideal grasp this one must squeeze. The ideal has flat, parallel faces, and the centre of
 * mass between them. `lever` leads from the grasp to the centre of mass. It is Infinity if the pads would slide off.
 */
export function effortOf(
  { width, slant, radius }: Omit<Contacts, "offset">,
  closing: Vec3,
  lever: Vec3,
  down: Vec3,
  friction: number,
): number {
  const torque = cross(lever, down);
  const twist = Math.abs(dot(torque, closing)) + SWING_SHARE * length(cross(lever, closing));
  // The other torques are borne by the two pads together.
  const tilt = length(cross(torque, closing));
  const spare = slant < Math.PI / 2 ? 1 - Math.tan(slant) / friction : 0;
  return spare > 0 ? Math.hypot(1, twist / radius, tilt / (width / 2 + radius)) / spare : Infinity;
}
