import { interpolate, type JointLimits, type Joints, jointDistance, randomJoints } from "../joint-space.ts";
import { seededRandom } from "../random.ts";
import type { FreeSpace } from "./free-space.ts";
import { KdTree } from "./kd-tree.ts";
import { shorten } from "./shortening.ts";
import { type HalfSpace, slideTowards } from "./sliding.ts";

interface Node {
  joints: Joints;
  parent: Node | undefined;
  /** What has blocked steps from here. */
  halfSpaces: HalfSpace[];
}

/** How far a tree grows in one step, as a share of the usual distance between two random poses. */
const STEP_SHARE = 0.28;
/** The first samples are the other end itself, since sliding towards it is often enough. */
const DIRECT_SAMPLES = 2;
/** A tree stops growing towards the other when a step gains less than this share of its length. */
const MIN_PROGRESS_SHARE = 0.1;

/** RRT-Connect (Kuffner and LaValle, 2000), with steps that slide along obstacles. */
export class PathSearch {
  /** The start, and then the goals. */
  readonly #ends: Joints[] = [];
  /** From the start, and from the goals. */
  readonly #trees: KdTree<Node>[];
  readonly #weights: Joints;
  readonly #stepLength: number;
  readonly #random = seededRandom(1);
  #stepsLeft = 0;

  /** `weights` are from `jointWeights`. */
  constructor(limits: readonly JointLimits[], start: Joints, weights: Joints) {
    this.#trees = [new KdTree<Node>(weights), new KdTree<Node>(weights)];
    this.#weights = weights;
    this.#stepLength = STEP_SHARE * usualDistance(limits);
    this.#addEnd(start);
  }

  /**
   * Waypoints from the start to any goal given so far, both included. It gives up after `maxSteps`: a count and not a
   * time, so that the machine's load cannot change the answer. It can then be run on, with more goals, in a space that
   * holds all of the last one.
   */
  run(space: FreeSpace, goals: Joints[], maxSteps: number): Joints[] | undefined {
    const [trees, ends] = [this.#trees, this.#ends];
    for (const goal of goals) this.#addEnd(goal);
    const inSight = ends.find((goal, index) => index > 0 && space.canTravel(ends[0], goal));
    if (inSight) return [ends[0], inSight];
    this.#stepsLeft = maxSteps;
    for (let sample = 0; this.#stepsLeft > 0; sample++) {
      // The smaller tree is the one that is hemmed in.
      const side = trees[0].size < trees[1].size ? 0 : 1;
      const near = ends[sample % ends.length];
      const target = sample < DIRECT_SAMPLES ? ends[1 - side] : randomJoints(space.limits, near, this.#random);
      const grown = this.#step(space, trees[side], trees[side].nearest(target), target, false);
      const met = grown && this.#connect(space, trees[1 - side], grown.joints);
      if (!met) continue;
      const [fromStart, fromGoal] = side === 0 ? [grown, met] : [met, grown];
      return shorten(space, [...branch(fromStart).reverse(), ...branch(fromGoal).slice(1)]);
    }
    return undefined;
  }

  #addEnd(joints: Joints): void {
    this.#trees[this.#ends.length ? 1 : 0].add({ joints, parent: undefined, halfSpaces: [] });
    this.#ends.push(joints);
  }

  #step(space: FreeSpace, tree: KdTree<Node>, parent: Node, target: Joints, mustGain: boolean): Node | undefined {
    this.#stepsLeft--;
    const away = jointDistance(parent.joints, target);
    const length = Math.min(away, this.#stepLength);
    const wanted = away === length ? target : interpolate(parent.joints, target, length / away);
    // The step that would join the trees is tried just as it is.
    const known = mustGain && away === length ? [] : parent.halfSpaces;
    const joints = slideTowards(space, this.#weights, parent.joints, wanted, known);
    if (!joints || (mustGain && jointDistance(joints, target) > away - MIN_PROGRESS_SHARE * length)) return undefined;
    const node = { joints, parent, halfSpaces: [] };
    tree.add(node);
    return node;
  }

  /** Grows a tree until it reaches the target, or stops gaining on it. */
  #connect(space: FreeSpace, tree: KdTree<Node>, target: Joints): Node | undefined {
    let node: Node | undefined = tree.nearest(target);
    while (node && node.joints !== target && this.#stepsLeft > 0) node = this.#step(space, tree, node, target, true);
    return node?.joints === target ? node : undefined;
  }
}

/** The root mean square. A joint counts for at most one turn, as it does in `randomJoints`. */
function usualDistance(limits: readonly JointLimits[]): number {
  let squared = 0;
  for (const { lower, upper } of limits) squared += Math.min(upper - lower, 2 * Math.PI) ** 2 / 6;
  return Math.sqrt(squared);
}

function branch(tip: Node): Joints[] {
  const path: Joints[] = [];
  for (let node: Node | undefined = tip; node; node = node.parent) path.push(node.joints);
  return path;
}
