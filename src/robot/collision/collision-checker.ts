import type { JointLimits, Joints } from "../joint-space.ts";
import type { Chain } from "../kinematics/forward-kinematics.ts";
import { distanceOutside, type Envelope, outsideBox } from "../limits.ts";
import type { FreeSpace } from "../planning/free-space.ts";
import { type CollisionModel, PAIR } from "./collision-model.ts";
import {
  CONTACT_SLACK_M,
  deepened,
  keptInContact,
  MIN_GAP_M,
  pairKey,
  pairKind,
  withExceptions,
} from "./exceptions.ts";
import { type Clearances, CollisionScene, type Gap, type ToolBox } from "./kernel.ts";

/** The links of one arm pass close by design, and their servos' errors hardly change the gap. */
const LINKS_MARGIN_SHARE = 0.25;
/** How far out of its box the tool's goal may be, for rounding. */
const BOX_TOLERANCE_M = 1e-5;

export interface Collision {
  /** The shapes' ids. */
  a: number;
  b: number;
  depth: number;
}

export interface CheckedArm {
  joints: readonly JointLimits[];
  toolChain: Chain;
}

/**
 * Checks poses and paths of an arm, with all that it holds, while the rest of the world stays as it is.
 * The arm starts at the model's reference joints.
 */
export class CollisionChecker {
  readonly #model: CollisionModel;
  readonly #arm: CheckedArm;
  readonly #margin: number;
  readonly #box: ToolBox | undefined;
  readonly #scene: CollisionScene;
  /** By the margin that they were measured for. */
  readonly #startGaps = new Map<number, Gap[]>();
  #forPoses?: Clearances;

  constructor(model: CollisionModel, arm: CheckedArm, { margin = 0, box }: Envelope) {
    this.#model = model;
    this.#arm = arm;
    this.#margin = margin;
    // A tool that starts outside its box may go no further out.
    this.#box = box && { ...box, outside: distanceOutside(box, model.tool.position) + BOX_TOLERANCE_M };
    this.#scene = new CollisionScene(model, this.#box);
  }

  /** Whether these joints make no overlap that is new, or deeper than it is now. */
  isClear(joints: Joints): boolean {
    if (!this.#forPoses) {
      const fixed = Math.max(MIN_GAP_M, this.#margin);
      const usual = { links: MIN_GAP_M, held: -CONTACT_SLACK_M, loose: MIN_GAP_M, fixed, exceptions: [] };
      const slackened = this.#gapsAtStart(fixed).map(({ a, b, gap }) => ({ a, b, gap: keptInContact(gap) }));
      this.#forPoses = withExceptions(this.#model, usual, slackened);
    }
    return this.#scene.isPoseClear(this.#forPoses, joints);
  }

  /** The pair whose overlap at these joints has grown the most, or else the nearest pair. */
  deepestAt(joints: Joints): Collision {
    const overlaps = new Map(this.#gapsAtStart(0).map((pair) => [pairKey(this.#model, pair), Math.min(0, pair.gap)]));
    const growth = (pair: Gap): number => (overlaps.get(pairKey(this.#model, pair)) ?? 0) - pair.gap;
    const within = [0.02, 0.2, Number.MAX_SAFE_INTEGER].map((gap) => sameForAll(gap + this.#margin));
    let gaps: Gap[] = [];
    for (const each of within) if (!gaps.length) gaps = this.#scene.gapsAt(each, joints);
    const { a, b, gap } = gaps.reduce((worst, pair) => (growth(pair) > growth(worst) ? pair : worst));
    // A link is named before what it holds, or the link further out.
    const { shapes } = this.#model;
    const [first, second] = shapes[b].link > 0 && b < a ? [b, a] : [a, b];
    return { a: shapes[first].id, b: shapes[second].id, depth: -gap };
  }

  /**
   * The space for a path from the start to any of `goals` that keeps `minMargin` metres from everything. Shapes that are
   * closer than twice that at either end keep half of their gap there. Throws if a goal is out of the tool's box.
   */
  spaceTo(goals: Joints[], minMargin: number): FreeSpace {
    for (const goal of goals) this.#checkInBox(goal);
    const margin = Math.max(minMargin, this.#margin);
    const atStart = this.#gapsAtStart(margin).map(({ a, b, gap }) => ({
      a,
      b,
      gap: Math.min(gap / 2, keptInContact(gap)),
    }));
    const atGoal = goals
      .flatMap((goal) => this.#gapsNear(goal, margin))
      .map(({ a, b, gap }) => ({
        a,
        b,
        gap:
          gap < (pairKind(this.#model, { a, b }) === PAIR.held ? CONTACT_SLACK_M : MIN_GAP_M)
            ? gap - CONTACT_SLACK_M
            : gap / 2,
      }));
    const clearances = withExceptions(this.#model, marginsOf(margin), [...atStart, ...atGoal]);
    const scene = this.#scene;
    return {
      limits: this.#arm.joints,
      canTravel: (from, to, deviation) => scene.isLineClear(clearances, from, to, deviation),
      lastBlocker: () => scene.lastBlocker(clearances),
    };
  }

  #checkInBox(goal: Joints): void {
    if (!this.#box) return;
    const { position } = this.#arm.toolChain.poseAt(goal);
    if (distanceOutside(this.#box, position) > this.#box.outside) throw outsideBox(this.#box, position);
  }

  /** The pairs that may have to keep less than this margin. */
  #gapsNear(joints: Joints, margin: number): Gap[] {
    return this.#scene.gapsAt(marginsOf(2 * margin + CONTACT_SLACK_M / LINKS_MARGIN_SHARE), joints);
  }

  #gapsAtStart(margin: number): Gap[] {
    const gaps = this.#startGaps.get(margin) ?? deepened(this.#model, this.#gapsNear(this.#model.reference, margin));
    this.#startGaps.set(margin, gaps);
    return gaps;
  }
}

function sameForAll(gap: number): Clearances {
  return { links: gap, held: gap, loose: gap, fixed: gap, exceptions: [] };
}

function marginsOf(margin: number): Clearances {
  const least = MIN_GAP_M / 2;
  return { ...sameForAll(Math.max(margin, least)), links: Math.max(LINKS_MARGIN_SHARE * margin, least) };
}
