import { Heap } from "heap-js";
import { inverse, rotate } from "../geometry/rotation.ts";
import { farthestAlong } from "../geometry/solid.ts";
import type { Vec3 } from "../geometry/vector.ts";
import { add, addScaled, angleBetween, cross, DOWN, distance, dot } from "../geometry/vector.ts";
import { maxWidthOf } from "../gripper-geometry.ts";
import { type ApproachRule, approachCostOf, framesFor, leastApproachCostOf, steepestApproach } from "./approaches.ts";
import { effortOf, fullSpreadOf, type GraspFrame } from "./contacts.ts";
import {
  type DepthRange,
  depthRangeOf,
  drawnBack,
  type Fit,
  fitGripper,
  fitsBetweenJaws,
  type GraspScene,
  halfTurned,
  inFrameOf,
  JAW_CLEARANCE_M,
  openingFor,
} from "./fitting.ts";
import { MAX_SLANT_RAD, type Pinch, pinchesOf } from "./pinches.ts";

/** A cost is the logarithm of the effort of holding, plus these and the approach's. */
const COST = { shallow: 0.6, tight: 0.2, perMetreFromPoint: 8, perRadianOfWrist: 0.03, nearAvoided: 2 };
/** These only set the order in which frames are tried. The object's lowest point is usually on a table. */
const GUESS_COST = { offAxis: 3, underObject: 4, shifted: 0.05 };
/** What a grasp that the arm could not reach adds to those with the same orientation, and the same approach. */
const MISS_COST = { orientation: 0.25, approach: 0.04 };
/** Fingertips that cover this much of an object's side cost nothing. */
const AMPLE_OVERLAP_M = 0.015;
/** A frame is shifted by these shares of a pad if its contacts slant this much more, or it is of the first blocked. */
const STEP = { shifts: [-0.45, -0.22, 0.22, 0.45], slantRad: 0.3, firstBlocked: 8 };
/** A grasp that lacks force against a torque lets its load swing down, and then holds it with less. */
const MAX_OVERLOAD = 2;
/** Grasps this near in cost are offered together, so that the arm can take the nearest. */
const BATCH = { costRange: 0.12, size: 6 };
const MAX_BATCHES = 48;
/** Once a grasp is known, this many more frames are tried for a better one. */
const MAX_FURTHER_FRAMES = 60;

/** A way to hold an object, in the world. */
export interface Grasp extends GraspFrame {
  /** Of the object between the pads, in metres. */
  width: number;
  /** The jaws' opening on the way in, from 0 to 1. */
  opening: number;
  /** See `effortOf`. */
  effort: number;
}

export interface GraspProblem extends GraspScene, ApproachRule {
  /** Between the pads and the object. */
  friction: number;
  /** The effort at which the gripper squeezes with all its force. */
  maxEffort: number;
  /** A point to grasp near. */
  near?: Vec3;
  /** Grasps that have slipped or do not suit, in the object's frame. */
  avoided: GraspFrame[];
}

/** A pinch, or one of the frames that it may be grasped in, with a guess at the cost that errs low. */
interface Guess {
  cost: number;
  pinch: Pinch;
  frame?: GraspFrame;
  range?: DepthRange;
  isShifted?: boolean;
  /** The part of `cost` that is for grasps like it that were not reached. */
  missCost: number;
}

interface Known {
  cost: number;
  fit: Fit;
  effort: number;
  missCost: number;
}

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
  readonly #guesses = new Heap<Guess>((a, b) => a.cost - b.cost);
  readonly #known = new Heap<Known>((a, b) => a.cost - b.cost);
  readonly #missCosts = new Map<number, number>();
  readonly #centreOfMass: Vec3;
  readonly #bottom: number;
  #blocked = 0;

  constructor(problem: GraspProblem) {
    const { shape, pose, hand } = problem;
    const inWorld = (point: Vec3): Vec3 => add(pose.position, rotate(pose.quat, point));
    this.#problem = problem;
    this.#centreOfMass = inWorld(shape.centreOfMass);
    this.#bottom = inWorld(farthestAlong(shape.vertices, rotate(inverse(pose.quat), DOWN)))[2];
    for (const { centre, axis, width, slant } of pinchesOf(shape)) {
      if (!fitsBetweenJaws(hand, width)) continue;
      const pinch = { centre: inWorld(centre), axis: rotate(pose.quat, axis), width, slant };
      const frame = { centre: pinch.centre, closing: pinch.axis, approach: steepestApproach(problem, pinch.axis) };
      const effort = this.#leastEffortOf(pinch, frame);
      const cost = Math.log(effort) + this.#pointCostOf(pinch.centre) + leastApproachCostOf(problem, pinch.axis);
      if (cost < Infinity) this.#guesses.push({ pinch, cost, missCost: 0 });
    }
  }

  nextBatch(): Grasp[] {
    const batch = new Map<number, Grasp>();
    const deferred: { guesses: Guess[]; known: Known[] } = { guesses: [], known: [] };
    const isInBatch = (frame: GraspFrame): boolean => batch.has(keysOf(frame).orientation);
    let [limit, framesLeft] = [Infinity, MAX_FURTHER_FRAMES];
    while (batch.size < BATCH.size) {
      const [guess, known] = [this.#guesses.peek(), this.#known.peek()];
      const isWorthTrying = guess && guess.cost < Math.min(limit, known?.cost ?? Infinity);
      if (isWorthTrying && (framesLeft > 0 || (!known && !batch.size))) {
        this.#guesses.pop();
        const { frame } = guess;
        if (frame && batch.size && isInBatch(frame) && isInBatch(halfTurned(frame))) deferred.guesses.push(guess);
        else if (this.#refine(guess) && (known || batch.size)) framesLeft--;
        continue;
      }
      if (!known || known.cost >= limit) break;
      this.#known.pop();
      const { fit, effort } = known;
      const { orientation } = keysOf(fit.frame);
      if (batch.has(orientation)) deferred.known.push(known);
      else if (this.#addMissCost(known, fit.frame)) this.#known.push(known);
      else {
        const opening = openingFor(this.#problem, fit);
        if (opening === undefined) continue;
        limit = Math.min(limit, known.cost + BATCH.costRange);
        batch.set(orientation, { ...fit.frame, width: fit.contacts.width, opening, effort });
      }
    }
    for (const guess of deferred.guesses) this.#guesses.push(guess);
    for (const known of deferred.known) this.#known.push(known);
    for (const keys of [...batch.values()].map(keysOf))
      for (const kind of ["orientation", "approach"] as const)
        this.#missCosts.set(keys[kind], (this.#missCosts.get(keys[kind]) ?? 0) + MISS_COST[kind]);
    return [...batch.values()];
  }

  /** Takes a guess one step further. Returns whether the gripper was tried on the object. */
  #refine(guess: Guess): boolean {
    const { pinch, frame, range } = guess;
    if (!frame) this.#addFramesOf(guess);
    else if (this.#addMissCost(guess, frame)) this.#guesses.push(guess);
    else if (!range) this.#addRangeOf(guess, frame);
    else {
      const fit = fitGripper(this.#problem, frame, pinch.width, range);
      // A finger is wider than a line, and may meet a step beside the pinch. To one side it may not.
      const meetsStep = fit ? fit.contacts.slant > pinch.slant + STEP.slantRad : this.#blocked++ < STEP.firstBlocked;
      if (meetsStep && !guess.isShifted) this.#addShifted(guess, frame);
      if (fit) this.#addGraspsOf(fit);
      return true;
    }
    return false;
  }

  #addFramesOf({ pinch, cost: pinchCost }: Guess): void {
    const base = pinchCost - leastApproachCostOf(this.#problem, pinch.axis);
    for (const frame of framesFor(this.#problem, pinch)) {
      const cost =
        base +
        this.#frameCostOf(frame) +
        GUESS_COST.offAxis * (1 - Math.abs(dot(frame.closing, pinch.axis))) +
        GUESS_COST.underObject * +this.#goesUnderObject(frame, pinch.width);
      this.#guesses.push({ pinch, frame, cost, missCost: 0 });
    }
  }

  #addRangeOf(guess: Guess, frame: GraspFrame): void {
    const { pinch } = guess;
    const range = depthRangeOf(this.#problem, frame, pinch.width);
    if (!range) return;
    const overlap = range.overlap - range.least;
    const rise = this.#leastEffortOf(pinch, drawnBack(frame, range.least), overlap) / this.#leastEffortOf(pinch, frame);
    this.#guesses.push({ ...guess, range, cost: guess.cost + Math.log(rise) + shallowCostOf(overlap) });
  }

  /** If the pads touched all over. */
  #leastEffortOf({ width, slant }: Pinch, frame: GraspFrame, overlap = Infinity): number {
    const { hand, friction } = this.#problem;
    const spread = fullSpreadOf(hand.geometry.padWidth, Math.min(overlap, hand.geometry.padLength));
    return effortOf({ width, slant, spread }, frame, this.#centreOfMass, friction);
  }

  #addShifted(guess: Guess, frame: GraspFrame): void {
    const side = cross(frame.approach, frame.closing);
    for (const share of STEP.shifts) {
      const centre = addScaled(frame.centre, side, share * this.#problem.hand.geometry.padWidth);
      this.#guesses.push({
        ...guess,
        cost: guess.cost + GUESS_COST.shifted,
        frame: { ...frame, centre },
        isShifted: true,
      });
    }
  }

  #addGraspsOf(fit: Fit): void {
    const { hand, friction, maxEffort } = this.#problem;
    const { frame, contacts, overlap } = fit;
    const effort = effortOf(contacts, frame, this.#centreOfMass, friction);
    if (contacts.slant > MAX_SLANT_RAD || !fitsBetweenJaws(hand, contacts.width) || effort > MAX_OVERLOAD * maxEffort)
      return;
    const cost =
      Math.log(effort) +
      this.#frameCostOf(frame) +
      this.#pointCostOf(frame.centre) +
      shallowCostOf(overlap) +
      COST.tight * +!fitsBetweenJaws(hand, contacts.width + 2 * JAW_CLEARANCE_M);
    for (const turned of [frame, halfTurned(frame)]) {
      const wristCost = COST.perRadianOfWrist * angleBetween(turned.closing, hand.closing);
      this.#known.push({ fit: { ...fit, frame: turned }, effort, cost: cost + wristCost, missCost: 0 });
    }
  }

  /** Brings a candidate's cost up to date with the grasps that were not reached. Returns whether it has risen. */
  #addMissCost(candidate: Guess | Known, frame: GraspFrame): boolean {
    if (!this.#missCosts.size) return false;
    const { orientation, approach } = keysOf(frame);
    const missCost = (this.#missCosts.get(orientation) ?? 0) + (this.#missCosts.get(approach) ?? 0);
    if (missCost <= candidate.missCost) return false;
    candidate.cost += missCost - candidate.missCost;
    candidate.missCost = missCost;
    return true;
  }

  /** Whether a finger, or an end of the palm, would be lower than all of the object. */
  #goesUnderObject({ centre, closing, approach }: GraspFrame, width: number): boolean {
    const { geometry } = this.#problem.hand;
    const finger = Math.abs(closing[2]) * (width / 2 + geometry.fingerThickness / 2);
    const palm = Math.abs(closing[2]) * (maxWidthOf(geometry) / 2) + approach[2] * geometry.depth;
    return centre[2] - Math.max(finger, palm) < this.#bottom;
  }

  #frameCostOf(frame: GraspFrame): number {
    const { hand, pose, avoided } = this.#problem;
    const cost = approachCostOf(this.#problem, frame.approach);
    if (!avoided.length) return cost;
    const own = inFrameOf(pose, frame);
    const likenessTo = ({ centre, closing }: GraspFrame): number =>
      dot(closing, own.closing) ** 8 * (1 - distance(centre, own.centre) / hand.geometry.padLength);
    return cost + COST.nearAvoided * Math.max(0, ...avoided.map(likenessTo));
  }

  #pointCostOf(centre: Vec3): number {
    const { near } = this.#problem;
    return near ? COST.perMetreFromPoint * distance(centre, near) : 0;
  }
}

function shallowCostOf(overlap: number): number {
  return COST.shallow * Math.max(0, 1 - overlap / AMPLE_OVERLAP_M);
}

/** Numbers that are the same for frames that point, or point and close, nearly the same way. */
function keysOf({ approach, closing }: GraspFrame): { approach: number; orientation: number } {
  const cellOf = (direction: Vec3): number => direction.reduce((key, share) => 10 * key + Math.round(4 * share) + 5, 0);
  return { approach: cellOf(approach), orientation: 1000 * cellOf(closing) + cellOf(approach) };
}
