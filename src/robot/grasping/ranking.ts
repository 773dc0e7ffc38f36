import { Heap } from "heap-js";
import { type Pose, toLocal } from "../geometry/pose.ts";
import { inverse, rotate } from "../geometry/rotation.ts";
import type { Vec3 } from "../geometry/vector.ts";
import { add, addScaled, angleBetween, cross, distance, dot } from "../geometry/vector.ts";
import { type GripperGeometry, jawsAtWidth, maxWidthOf } from "../gripper-geometry.ts";
import { type ApproachRule, approachCostOf, framesFor, leastApproachCostOf, steepestApproach } from "./approaches.ts";
import { contactsOf, effortOf, fullSpreadOf, type GraspFrame } from "./contacts.ts";
import { type ObjectShape, spansAlong } from "./object-shape.ts";
import { MAX_SLANT_RAD, type Pinch, pinchesOf } from "./pinches.ts";

/** The least gap between an object and each open jaw. */
export const JAW_CLEARANCE_M = 0.002;
/** How far past an object's near side the grasp goes, unless the object is so wide that its middle is further. */
const USUAL_DEPTH_M = 0.04;
/** The gap that is left before the palm, and before whatever lies beyond the fingertips. */
const END_GAP_M = { palm: 0.005, tips: 0.0015 };
/** How much of an object's side the fingertips must cover, and how much is enough to cost nothing. */
const OVERLAP_M = { least: 0.004, ample: 0.015 };
/** The most by which a grasp is drawn back to clear something. */
const MAX_WITHDRAWAL_M = 0.03;
const DEPTH_BISECTIONS = 4;
const STEP_SLANT_RAD = 0.3;
/** As shares of a pad's width. */
const SIDE_SHIFTS = [-0.45, -0.22, 0.22, 0.45];
/** A grasp that lacks force against a torque lets its load swing down, and then holds it with less. */
const MAX_OVERLOAD = 2;

/** A cost is the logarithm of the effort of holding, plus these and the approach's. */
const COST = { shallow: 0.6, tight: 0.2, perMetreFromPoint: 8, perRadianOfWrist: 0.03, nearSlipped: 2 };
/** What a grasp that the arm could not reach adds to those with the same orientation, and the same approach. */
const MISS_COST = { orientation: 0.25, approach: 0.04 };
/** Grasps this near in cost are offered together, so that the arm can take the nearest. */
const BATCH = { costRange: 0.12, size: 6 };
const MAX_BATCHES = 48;

/** A way to hold an object, in the world. */
export interface Grasp extends GraspFrame {
  /** Of the object between the pads, in metres. */
  width: number;
  /** The jaws' opening on the way in, from 0 to 1. */
  opening: number;
  /** See `effortOf`. */
  effort: number;
}

/** The gripper alone, anywhere among the things around the object. */
export interface Hand {
  geometry: GripperGeometry;
  /** The way that it closes now. */
  closing: Vec3;
  /** The openings to try for an object of this width, the preferred first. The last is the narrowest. */
  openingsFor(width: number): { opening: number; gap: number }[];
  /** How far the fingertips reach beyond the tool, with this gap between them. */
  tipsAt(width: number): number;
  isClear(frame: GraspFrame, width: number, opening: number): boolean;
}

export interface GraspProblem extends ApproachRule {
  shape: ObjectShape;
  pose: Pose;
  hand: Hand;
  /** Between the pads and the object. */
  friction: number;
  /** The effort at which the gripper squeezes with all its force. */
  maxEffort: number;
  /** A point to grasp near. */
  near?: Vec3;
  /** Grasps that have already slipped, in the object's frame. */
  slipped: GraspFrame[];
}

/** A pinch, then each frame that it may be grasped in, and then the grasp itself. Each step costs more to work out. */
type Candidate = { cost: number } & (
  | { step: "pinch"; pinch: Pinch }
  | { step: "frame"; pinch: Pinch; frame: GraspFrame; missCost: number; isShifted?: boolean }
  | { step: "grasp"; frame: Grasp; missCost: number }
);

/**
 * Batches of grasps that hold the object and leave the gripper clear, the best first. Asking for another batch means
 * that the arm could reach none of the last. It is a best-first search, so that only the promising are worked out.
 */
export function* rankedGrasps(problem: GraspProblem): Generator<Grasp[], void> {
  const ranking = new Ranking(problem);
  for (let count = 0; count < MAX_BATCHES; count++) {
    const batch = ranking.nextBatch();
    if (!batch.length) return;
    yield batch;
  }
}

class Ranking {
  readonly #problem: GraspProblem;
  readonly #queue = new Heap<Candidate>((a, b) => a.cost - b.cost);
  readonly #missCosts = new Map<number, number>();
  readonly #centreOfMass: Vec3;

  constructor(problem: GraspProblem) {
    const { shape, pose, hand, friction } = problem;
    const { padWidth, padLength } = hand.geometry;
    this.#problem = problem;
    this.#centreOfMass = add(pose.position, rotate(pose.quat, shape.centreOfMass));
    const spread = fullSpreadOf(padWidth, padLength);
    for (const own of pinchesOf(shape)) {
      if (!this.#fits(own.width)) continue;
      const centre = add(pose.position, rotate(pose.quat, own.centre));
      const pinch = { ...own, centre, axis: rotate(pose.quat, own.axis) };
      const frame = { centre, closing: pinch.axis, approach: steepestApproach(problem, pinch.axis) };
      const effort = effortOf({ ...own, spread }, frame, this.#centreOfMass, friction);
      const cost = Math.log(effort) + this.#pointCostOf(centre) + leastApproachCostOf(problem, pinch.axis);
      if (cost < Infinity) this.#queue.push({ step: "pinch", pinch, cost });
    }
  }

  nextBatch(): Grasp[] {
    const queue = this.#queue;
    const batch = new Map<number, Grasp>();
    const deferred: Candidate[] = [];
    let limit = Infinity;
    while (batch.size < BATCH.size && (queue.peek()?.cost ?? Infinity) < limit) {
      const next = queue.pop() as Candidate;
      if (next.step === "pinch") {
        this.#addFramesOf(next.pinch, next.cost);
        continue;
      }
      const keys = keysOf(next.frame);
      const missCost = (this.#missCosts.get(keys.orientation) ?? 0) + (this.#missCosts.get(keys.approach) ?? 0);
      if (batch.has(keys.orientation)) deferred.push(next);
      else if (missCost > next.missCost) queue.push({ ...next, missCost, cost: next.cost + missCost - next.missCost });
      else if (next.step === "frame") this.#addGraspOf(next);
      else {
        limit = Math.min(limit, next.cost + BATCH.costRange);
        batch.set(keys.orientation, next.frame);
      }
    }
    for (const candidate of deferred) queue.push(candidate);
    for (const keys of [...batch.values()].map(keysOf))
      for (const kind of ["orientation", "approach"] as const)
        this.#missCosts.set(keys[kind], (this.#missCosts.get(keys[kind]) ?? 0) + MISS_COST[kind]);
    return [...batch.values()];
  }

  #addFramesOf(pinch: Pinch, pinchCost: number): void {
    const base = pinchCost - leastApproachCostOf(this.#problem, pinch.axis);
    for (const frame of framesFor(this.#problem, pinch)) {
      const cost = base + this.#frameCostOf(frame) + Math.min(1, 1 - Math.abs(dot(frame.closing, pinch.axis))) * 3;
      this.#queue.push({ step: "frame", pinch, frame, cost, missCost: 0 });
    }
  }

  #addGraspOf(candidate: Candidate & { step: "frame" }): void {
    const { pinch, frame: through, missCost } = candidate;
    const { shape, hand, friction, maxEffort } = this.#problem;
    const { padWidth, padLength } = hand.geometry;
    const fitted = this.#deepestClear(pinch, through);
    if (!fitted) return;
    const { frame, overlap } = fitted;
    const { tip } = jawsAtWidth(hand.geometry, pinch.width);
    const pad = { width: padWidth, from: tip - Math.min(padLength, overlap), to: tip };
    const own = this.#inObject(frame);
    const contacts = contactsOf(shape, own, pad, hand.openingsFor(pinch.width).at(-1)?.gap ?? 0);
    // A pad that is wider than the surface at the pinch may ride on a step beside it. To one side it may not.
    if (contacts && contacts.slant > pinch.slant + STEP_SLANT_RAD && !candidate.isShifted)
      for (const share of SIDE_SHIFTS) {
        const centre = addScaled(through.centre, cross(through.approach, through.closing), share * padWidth);
        this.#queue.push({ ...candidate, frame: { ...through, centre }, isShifted: true });
      }
    if (!contacts || contacts.slant > MAX_SLANT_RAD || !this.#fits(contacts.width)) return;
    const { width, offset } = contacts;
    const centred = { ...frame, centre: addScaled(frame.centre, frame.closing, offset) };
    const effort = effortOf(contacts, centred, this.#centreOfMass, friction);
    if (effort > MAX_OVERLOAD * maxEffort) return;
    // Wider jaws may take in another part of the object, and close on that.
    const takesNoMore = (gap: number): boolean =>
      (contactsOf(shape, this.#inObject(centred), pad, gap)?.width ?? 0) < width + JAW_CLEARANCE_M;
    const { opening } =
      hand.openingsFor(width).find(({ opening, gap }) => hand.isClear(centred, width, opening) && takesNoMore(gap)) ??
      {};
    if (opening === undefined) return;
    const cost =
      Math.log(effort) +
      this.#frameCostOf(centred) +
      this.#pointCostOf(centred.centre) +
      COST.shallow * Math.max(0, 1 - overlap / OVERLAP_M.ample) +
      COST.tight * +!this.#fits(width + 2 * JAW_CLEARANCE_M);
    this.#queue.push({ step: "grasp", frame: { ...centred, width, opening, effort }, cost: cost + missCost, missCost });
  }

  /** Draws the frame back along its approach, as far as the palm or anything near the fingers needs. */
  #deepestClear({ width }: Pinch, frame: GraspFrame): { frame: GraspFrame; overlap: number } | undefined {
    const { hand } = this.#problem;
    const { opening = 1, gap = 0 } = hand.openingsFor(width).at(-1) ?? {};
    const { tip } = jawsAtWidth(hand.geometry, width);
    // The fingers of a linkage gripper reach further as they close.
    const beyond = END_GAP_M.tips + Math.max(0, hand.tipsAt(width) - hand.tipsAt(gap));
    const near = this.#nearSideOf(frame, width);
    const drawnBack = (by: number): GraspFrame => ({ ...frame, centre: addScaled(frame.centre, frame.approach, -by) });
    const isClear = (by: number): boolean => hand.isClear(drawnBack(by - beyond), width, opening);

    const deepest = Math.min(Math.max(USUAL_DEPTH_M, width / 2), hand.geometry.depth - tip - END_GAP_M.palm);
    let blocked = Math.max(0, near - deepest);
    let clear = Math.min(near + tip - OVERLAP_M.least, blocked + MAX_WITHDRAWAL_M);
    if (clear < blocked) return undefined;
    if (isClear(blocked)) clear = blocked;
    else if (!isClear(clear)) return undefined;
    for (let step = 0; step < DEPTH_BISECTIONS && clear > blocked; step++) {
      const middle = (clear + blocked) / 2;
      if (isClear(middle)) clear = middle;
      else blocked = middle;
    }
    return { frame: drawnBack(clear), overlap: near + tip - clear };
  }

  /** How far the material between the pads goes back towards the gripper. A hollow object has none at the centre. */
  #nearSideOf(frame: GraspFrame, width: number): number {
    const { centre, closing, approach } = this.#inObject(frame);
    const beside = Math.max(0, width / 2 - JAW_CLEARANCE_M);
    const depths = [0, -beside, beside].map((offset) => {
      const spans = spansAlong(this.#problem.shape, addScaled(centre, closing, offset), approach);
      return -(spans.find(({ enter, exit }) => enter <= 0 && exit >= 0)?.enter ?? 0);
    });
    return Math.max(...depths);
  }

  #fits(width: number): boolean {
    return width + 2 * JAW_CLEARANCE_M <= maxWidthOf(this.#problem.hand.geometry);
  }

  #frameCostOf(frame: GraspFrame): number {
    const { hand, slipped } = this.#problem;
    const own = slipped.length ? this.#inObject(frame) : frame;
    const likeness = slipped.map(
      ({ centre, closing }) =>
        Math.abs(dot(closing, own.closing)) ** 8 *
        Math.max(0, 1 - distance(centre, own.centre) / hand.geometry.padLength),
    );
    return (
      approachCostOf(this.#problem, frame.approach) +
      COST.perRadianOfWrist * angleBetween(frame.closing, hand.closing) +
      COST.nearSlipped * Math.max(0, ...likeness)
    );
  }

  #pointCostOf(centre: Vec3): number {
    const { near } = this.#problem;
    return near ? COST.perMetreFromPoint * distance(centre, near) : 0;
  }

  #inObject(frame: GraspFrame): GraspFrame {
    return inFrameOf(this.#problem.pose, frame);
  }
}

export function inFrameOf(pose: Pose, { centre, closing, approach }: GraspFrame): GraspFrame {
  const back = inverse(pose.quat);
  return { centre: toLocal(pose, centre), closing: rotate(back, closing), approach: rotate(back, approach) };
}

/** Numbers that are the same for frames that point, or point and close, nearly the same way. */
function keysOf({ approach, closing }: GraspFrame): { approach: number; orientation: number } {
  const cellOf = (direction: Vec3): number => direction.reduce((key, share) => 10 * key + Math.round(4 * share) + 5, 0);
  return { approach: cellOf(approach), orientation: 1000 * cellOf(closing) + cellOf(approach) };
}
