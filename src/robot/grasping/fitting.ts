import { type Pose, toLocal } from "../geometry/pose.ts";
import { inverse, rotate } from "../geometry/rotation.ts";
import { addScaled, scale, type Vec3 } from "../geometry/vector.ts";
import { type GripperGeometry, jawsAtWidth, maxWidthOf, minWidthOf } from "../gripper-geometry.ts";
import { type Contacts, contactsOf, type GraspFrame, type PadArea } from "./contacts.ts";
import { type ObjectShape, spansAlong } from "./object-shape.ts";

/** The least gap between an object and each open jaw. */
export const JAW_CLEARANCE_M = 0.002;
/** How far past an object's near side the grasp goes, unless the object is so wide that its middle is further. */
const USUAL_DEPTH_M = 0.04;
/** The gap that is left before the palm, and before whatever lies beyond the fingertips. */
const END_GAP_M = { palm: 0.005, tips: 0.0015 };
/** How much of an object's side the fingertips must cover. */
const MIN_OVERLAP_M = 0.004;
/** The most by which a grasp is drawn back to clear something. */
const MAX_WITHDRAWAL_M = 0.03;
const DEPTH_BISECTIONS = 4;
const SLIDE_STEP_M = 0.006;

/** The gripper alone, anywhere among the things around the object. */
export interface Hand {
  geometry: GripperGeometry;
  /** The way that it closes now. */
  closing: Vec3;
  /** The openings to try for an object of this width, the preferred first. */
  openingsFor(width: number): { opening: number; gap: number }[];
  /** How far the fingertips reach beyond the tool, with this gap between them. */
  tipsAt(width: number): number;
  isClear(frame: GraspFrame, width: number, opening: number): boolean;
}

/** A gripper, and an object as it lies. */
export interface GraspScene {
  shape: ObjectShape;
  pose: Pose;
  hand: Hand;
}

/** A gripper at the depth where it fits, and centred on what its pads would meet there. */
export interface Fit {
  frame: GraspFrame;
  contacts: Contacts;
  pad: PadArea;
  /** How far the fingertips go past the object's near side. */
  overlap: number;
}

export function fitsBetweenJaws({ geometry }: Hand, width: number): boolean {
  return width > minWidthOf(geometry) && width + 2 * JAW_CLEARANCE_M <= maxWidthOf(geometry);
}

/** How far a frame may be drawn back along its approach, and how far the fingertips go in if it is not. */
export interface DepthRange {
  least: number;
  most: number;
  overlap: number;
}

/** From the object's shape alone, which is quick. Undefined if the object itself leaves the fingers no way in. */
export function depthRangeOf(
  { shape, pose, hand }: GraspScene,
  through: GraspFrame,
  width: number,
): DepthRange | undefined {
  const { geometry } = hand;
  const { gap } = narrowestFor(hand, width);
  const { tip } = jawsAtWidth(geometry, width);
  const own = inFrameOf(pose, through);
  const near = nearSideOf(shape, own, width);
  const least = Math.max(0, near - Math.min(Math.max(USUAL_DEPTH_M, width / 2), geometry.depth - tip - END_GAP_M.palm));
  const most = Math.min(near + tip - MIN_OVERLAP_M, least + MAX_WITHDRAWAL_M);
  const canEnter = most >= least && fingersCanEnter(shape, drawnBack(own, most - tip), gap, geometry);
  return canEnter ? { least, most, overlap: near + tip } : undefined;
}

/** Draws a frame back within its range, as far as anything near the gripper needs. */
export function fitGripper(scene: GraspScene, through: GraspFrame, width: number, range: DepthRange): Fit | undefined {
  const { shape, pose, hand } = scene;
  const { padWidth, padLength } = hand.geometry;
  const { opening, gap } = narrowestFor(hand, width);
  const { tip } = jawsAtWidth(hand.geometry, width);
  let { least: blocked, most: clear } = range;
  // The fingers of a linkage gripper reach further as they close.
  const beyond = END_GAP_M.tips + Math.max(0, hand.tipsAt(width) - hand.tipsAt(gap));
  const isClear = (by: number): boolean => {
    const frame = drawnBack(through, by - beyond);
    return hand.isClear(frame, width, opening) || hand.isClear(halfTurned(frame), width, opening);
  };
  if (isClear(blocked)) clear = blocked;
  else if (!isClear(clear)) return undefined;
  for (let step = 0; step < DEPTH_BISECTIONS && clear > blocked; step++) {
    const middle = (clear + blocked) / 2;
    if (isClear(middle)) clear = middle;
    else blocked = middle;
  }

  const overlap = range.overlap - clear;
  const pad = { width: padWidth, from: tip - Math.min(padLength, overlap), to: tip };
  const contacts = contactsOf(shape, inFrameOf(pose, drawnBack(through, clear)), pad, gap);
  if (!contacts) return undefined;
  const centre = addScaled(drawnBack(through, clear).centre, through.closing, contacts.offset);
  return { frame: { ...through, centre }, contacts, pad, overlap };
}

/** The first of the hand's openings at which it can slide in past any lip, and takes in no other part of the object. */
export function openingFor(
  { shape, pose, hand }: GraspScene,
  { frame, contacts, pad, overlap }: Fit,
): number | undefined {
  const { width } = contacts;
  const steps = Math.ceil(overlap / SLIDE_STEP_M);
  const way = Array.from({ length: steps }, (_, step) => drawnBack(frame, (step * overlap) / steps));
  const takesNoMore = (gap: number): boolean =>
    gap === narrowestFor(hand, width).gap ||
    (contactsOf(shape, inFrameOf(pose, frame), pad, gap)?.width ?? 0) < width + JAW_CLEARANCE_M;
  return hand
    .openingsFor(width)
    .find(({ opening, gap }) => way.every((each) => hand.isClear(each, width, opening)) && takesNoMore(gap))?.opening;
}

function narrowestFor(hand: Hand, width: number): { opening: number; gap: number } {
  return hand.openingsFor(width).reduce((least, each) => (each.gap < least.gap ? each : least));
}

/** A gripper's two sides may differ, and its wrist may reach only one way round. */
export function halfTurned(frame: GraspFrame): GraspFrame {
  return { ...frame, closing: scale(frame.closing, -1) };
}

export function inFrameOf(pose: Pose, { centre, closing, approach }: GraspFrame): GraspFrame {
  const back = inverse(pose.quat);
  return { centre: toLocal(pose, centre), closing: rotate(back, closing), approach: rotate(back, approach) };
}

export function drawnBack({ centre, closing, approach }: GraspFrame, by: number): GraspFrame {
  return { centre: addScaled(centre, approach, -by), closing, approach };
}

/** How far the material between the pads goes back towards the gripper. A hollow object has none at the centre. */
function nearSideOf(shape: ObjectShape, { centre, closing, approach }: GraspFrame, width: number): number {
  const beside = width / 2 - JAW_CLEARANCE_M;
  const depths = (beside > JAW_CLEARANCE_M ? [0, -beside, beside] : [0]).map((offset) => {
    const spans = spansAlong(shape, addScaled(centre, closing, offset), approach);
    return -(spans.find(({ enter, exit }) => enter <= 0 && exit >= 0)?.enter ?? 0);
  });
  return Math.max(...depths);
}

/** Whether the object leaves a way for each finger, back from its tip. This is much quicker than a collision check. */
function fingersCanEnter(shape: ObjectShape, tips: GraspFrame, gap: number, geometry: GripperGeometry): boolean {
  return [-1, 1].every((side) => {
    const finger = addScaled(tips.centre, tips.closing, (side * (gap + geometry.fingerThickness)) / 2);
    return spansAlong(shape, finger, tips.approach).every(({ enter, exit }) => enter > 0 || exit < -geometry.depth);
  });
}
