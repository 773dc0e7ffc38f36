import { add, scale, subtract, type Vec3 } from "./geometry/vector.ts";

/** Where a gripper's jaws are at one opening. Points and lengths are in the tool's frame, in metres. */
export interface JawPose {
  /** From 0, closed, to 1, open. */
  opening: number;
  /** The gap between the pads. */
  width: number;
  /** Midway between the pads, at the point that should meet a small object. */
  centre: Vec3;
  /** How far the fingertips reach beyond `centre`, along the approach. */
  tip: number;
}

/** The shape of a gripper, as far as choosing a grasp needs it. Lengths are in metres. */
export interface GripperGeometry {
  /** From closed to the widest opening that can grasp. The widths rise. */
  stroke: JawPose[];
  /** A pad's extent across both the approach and the closing axis. */
  padWidth: number;
  /** A pad's extent along the approach, back from the fingertip. */
  padLength: number;
  /** From the fingertips back to the palm: the deepest that an object can go in. */
  depth: number;
  /** A fingertip's extent along the closing axis. */
  fingerThickness: number;
  /** The most that each pad can press with, in newtons. */
  maxForce: number;
}

export function maxWidthOf({ stroke }: Pick<GripperGeometry, "stroke">): number {
  return stroke[stroke.length - 1].width;
}

/** The gap that is left when the jaws are closed. */
export function minWidthOf({ stroke }: GripperGeometry): number {
  return stroke[0].width;
}

/** The share of the gripper's whole travel that can grasp. */
export function strokeShareOf({ stroke }: GripperGeometry): number {
  return stroke[stroke.length - 1].opening - stroke[0].opening;
}

/** The jaws with this gap between them, or the nearest that they come to it. */
export function jawsAtWidth({ stroke }: GripperGeometry, width: number): JawPose {
  const next = stroke.findIndex((pose) => pose.width >= width);
  if (next <= 0) return stroke[next === 0 ? 0 : stroke.length - 1];
  const [from, to] = [stroke[next - 1], stroke[next]];
  const share = (width - from.width) / (to.width - from.width);
  return {
    opening: from.opening + share * (to.opening - from.opening),
    width,
    centre: add(from.centre, scale(subtract(to.centre, from.centre), share)),
    tip: from.tip + share * (to.tip - from.tip),
  };
}
