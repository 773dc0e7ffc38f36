import { interpolate, type JointLimits, type Joints, jointDistance, randomJoints } from "../joint-space.ts";
import { seededRandom } from "../random.ts";
import type { FreeSpace } from "./free-space.ts";
import { KdTree } from "./kd-tree.ts";
import { shorten } from "./shortening.ts";
import { slideTowards } from "./sliding.ts";

interface Node {
  joints: Joints;
  parent: Node | undefined;
}

/** How far a tree grows in one step, as a share of the usual distance between two random poses. */
const STEP_SHARE = 0.28;
/** A tree stops growing towards the other when a step gains less than this share of its length. */
const MIN_PROGRESS_SHARE = 0.1;

/**
 * Waypoints from `start` to one of `goals`, both included, by RRT-Connect (Kuffner and LaValle, 2000) with steps that
 * slide along obstacles. It gives up after `maxSteps`: a count and not a time, so that the machine's load cannot
 * change the answer.
 */
export function planPath(space: FreeSpace, start: Joints, goals: Joints[], maxSteps: number): Joints[] | undefined {
  const inSight = goals.find((goal) => space.canTravel(start, goal));
  if (inSight) return [start, inSight];
  const path = new Search(space, start, goals).run(maxSteps);
  return path && shorten(space, path);
}

class Search {
  readonly #space: FreeSpace;
  /** The start, and then the goals. */
  readonly #ends: Joints[];
  readonly #trees: KdTree<Node>[];
  readonly #stepLength: number;
  #steps = 0;

  constructor(space: FreeSpace, start: Joints, goals: Joints[]) {
    this.#space = space;
    this.#ends = [start, ...goals];
    this.#trees = [new KdTree<Node>(start.length), new KdTree<Node>(start.length)];
    this.#stepLength = STEP_SHARE * usualDistance(space.limits);
    for (const [index, joints] of this.#ends.entries())
      this.#trees[Math.min(index, 1)].add({ joints, parent: undefined });
  }

  run(maxSteps: number): Joints[] | undefined {
    const random = seededRandom(1);
    const trees = this.#trees;
    for (let sample = 0; this.#steps < maxSteps; sample++) {
      // The smaller tree is the one that is hemmed in.
      const side = trees[0].size < trees[1].size ? 0 : 1;
      const target = randomJoints(this.#space.limits, this.#ends[sample % this.#ends.length], random);
      const grown = this.#step(trees[side], trees[side].nearest(target), target);
      const met = grown && this.#connect(trees[1 - side], grown.joints);
      if (!met) continue;
      const [fromStart, fromGoal] = side === 0 ? [grown, met] : [met, grown];
      return [...branch(fromStart).reverse(), ...branch(fromGoal).slice(1)];
    }
    return undefined;
  }

  #step(tree: KdTree<Node>, parent: Node, target: Joints, mustGain = false): Node | undefined {
    this.#steps++;
    const away = jointDistance(parent.joints, target);
    const length = Math.min(away, this.#stepLength);
    const wanted = away === length ? target : interpolate(parent.joints, target, length / away);
    const joints = slideTowards(this.#space, parent.joints, wanted);
    if (!joints || (mustGain && jointDistance(joints, target) > away - MIN_PROGRESS_SHARE * length)) return undefined;
    const node = { joints, parent };
    tree.add(node);
    return node;
  }

  /** Grows a tree until it reaches the target, or stops gaining on it. */
  #connect(tree: KdTree<Node>, target: Joints): Node | undefined {
    let node: Node | undefined = tree.nearest(target);
    while (node && node.joints !== target) node = this.#step(tree, node, target, true);
    return node;
  }
}

/** The root mean square. A joint counts for at most one turn, as it does in `randomJoints`. */
function usualDistance(limits: readonly JointLimits[]): number {
  return Math.sqrt(limits.reduce((sum, { lower, upper }) => sum + Math.min(upper - lower, 2 * Math.PI) ** 2 / 6, 0));
}

function branch(tip: Node): Joints[] {
  const path: Joints[] = [];
  for (let node: Node | undefined = tip; node; node = node.parent) path.push(node.joints);
  return path;
}
