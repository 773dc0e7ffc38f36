import { DEEP_OVERLAP_M, PAIR } from "../collision/collision-model.ts";
import {
  CONTACT_SLACK_M,
  deepened,
  keptInContact,
  pairKey,
  pairKind,
  withExceptions,
} from "../collision/exceptions.ts";
import { type Clearances, CollisionScene, type Gap } from "../collision/kernel.ts";
import { interpolate, type Joints } from "../joint-space.ts";
import type { Box } from "../limits.ts";
import type { Boundary, GuardModel } from "./boundary.ts";
import { ToolBox } from "./tool-box.ts";

/**
 * Gaps, as shares of the margin. The arm is steered to keep the widest, and is never let within the narrowest. Between
 * the two it has room to slide along a curved path. A pair that starts nearer than `excepted` keeps a gap of its own.
 */
const MARGIN_SHARES = { steered: 1.2, excepted: 0.92, required: 0.8 };
/** The links of one arm pass close by design, and their servos' errors hardly change the gap. */
const LINKS_MARGIN_SHARE = 0.5;
/**
 * A folded arm's model overlaps where the real arm only touches, and its links pass through each other as it unfolds.
 * So if it starts folded, links that are `near` each other may overlap until they part: by this much, which an SO-101
 * needs, or by as much as the model does at the start.
 */
const FOLD_M = { near: 0.008, overlap: 0.01 };
/** More than the kernel's tolerance, which is a tenth of a gap. */
const GRAZING_M = 2.6e-4;
const MAX_NEAR_PAIRS = 12;

/** Where a streamed arm may go: clear of itself and of all that is fixed, with its tool in a box. */
export class Workspace {
  readonly #model: GuardModel;
  readonly #margin: number;
  readonly #box?: ToolBox;
  #scene: CollisionScene;
  #exceptions: readonly Gap[] = [];
  #required!: Clearances;
  #steered!: Clearances;

  /** An arm that starts too near to something, or outside its box, may leave but may go no further in. */
  constructor(model: GuardModel, start: Joints, margin: number, box?: Box) {
    this.#model = model;
    this.#margin = margin;
    this.#box = box && new ToolBox(model, box, start);
    this.#scene = this.#newScene();
    const close = this.#closePairs(start, MARGIN_SHARES.excepted);
    const fold = Math.min(0, ...close.filter((pair) => !this.#isWithScenery(pair)).map(({ gap }) => gap));
    const folded = fold < -DEEP_OVERLAP_M ? this.#foldedPairs(start, Math.min(fold, -FOLD_M.overlap)) : [];
    this.#setExceptions([...close, ...folded].map((pair) => ({ ...pair, gap: keptInContact(pair.gap) })));
  }

  /** Takes back the allowances of the start, as far as the arm has left them behind. */
  tighten(joints: Joints): void {
    if (this.#exceptions.length) {
      const close = [...this.#foldedPairs(joints, -FOLD_M.overlap), ...this.#closePairs(joints, MARGIN_SHARES.steered)];
      const gaps = new Map(close.map((pair) => [pairKey(this.#model, pair), pair.gap]));
      const kept = this.#exceptions.flatMap((pair) => {
        const gap = gaps.get(pairKey(this.#model, pair));
        if (gap === undefined) return [];
        return this.#isWithScenery(pair) ? { ...pair, gap: Math.max(pair.gap, keptInContact(gap)) } : pair;
      });
      this.#setExceptions(kept);
    }
    if (this.#box?.tighten(joints)) this.#scene = this.#newScene();
  }

  /** What else the arm would be too near to at `end`, each measured at `safe`, a clear pose close by. */
  boundariesNear(end: Joints, safe: Joints, known: Boundary[]): Boundary[] {
    const isNew = (key: number): boolean => !known.some((boundary) => boundary.key === key);
    const pairs = this.#scene.gapsAt(this.#steered, end).filter((pair) => isNew(pairKey(this.#model, pair)));
    if (pairs.length > MAX_NEAR_PAIRS) pairs.sort((one, other) => one.gap - other.gap).length = MAX_NEAR_PAIRS;
    const faces = this.#box?.facesNear(end, safe).filter(({ key }) => isNew(key)) ?? [];
    return [...pairs.map((pair) => this.#boundaryOf(pair, safe)), ...faces];
  }

  /** Whether every pose on the line is clear. */
  isClear(from: Joints, to: Joints): boolean {
    const isClear = (): boolean => this.#scene.isLineClear(this.#required, from, to);
    // The last call is for `lastBoundaries`.
    return isClear() || this.#leavesGrazing(from, to) || isClear();
  }

  /** Just after `isClear` has refused a line: what blocked it, measured as far along a clear line close by. */
  lastBoundaries(from: Joints, to: Joints, safe: Joints): Boundary[] {
    const blocker = this.#scene.lastBlocker(this.#required);
    if (blocker) return [this.#boundaryOf(blocker, interpolate(from, safe, blocker.share))];
    return this.#box?.facesNear(interpolate(from, to, 0.5), safe) ?? [];
  }

  /**
   * The kernel may refuse any line through a pose that only just keeps its gaps, so an arm that stopped at one would be
   * caught there. It may leave on a line that keeps nearly as much, and at whose end none of those gaps is smaller.
   */
  #leavesGrazing(from: Joints, to: Joints): boolean {
    const grazing = widenedBy(this.#required, GRAZING_M);
    const before = new Map(this.#scene.gapsAt(grazing, from).map((pair) => [pairKey(this.#model, pair), pair.gap]));
    return (
      before.size > 0 &&
      this.#scene
        .gapsAt(grazing, to)
        .every((pair) => pair.gap >= (before.get(pairKey(this.#model, pair)) ?? Infinity)) &&
      this.#scene.isLineClear(widenedBy(this.#required, -GRAZING_M), from, to)
    );
  }

  #boundaryOf(pair: Omit<Gap, "gap">, at: Joints): Boundary {
    const { shapes, labels } = this.#model;
    const gradient = new Float64Array(at.length);
    const spare = this.#scene.spareAt(this.#steered, pair, at, gradient);
    return {
      key: pairKey(this.#model, pair),
      at,
      spare,
      gradient,
      reason: `${labels[shapes[pair.a].id]} would hit ${labels[shapes[pair.b].id]}.`,
    };
  }

  /** Every pair of shapes of two links that lie against each other, each given this gap. */
  #foldedPairs(joints: Joints, gap: number): Gap[] {
    const near = this.#scene.gapsAt({ ...this.#usual(0), links: FOLD_M.near, loose: FOLD_M.near }, joints);
    return deepened(
      this.#model,
      near.filter((pair) => !this.#isWithScenery(pair)).map((pair) => ({ ...pair, gap })),
    );
  }

  #isWithScenery(pair: Gap): boolean {
    return pairKind(this.#model, pair) === PAIR.fixed;
  }

  #usual(share: number): Clearances {
    const [links, fixed] = [LINKS_MARGIN_SHARE * this.#margin * share, this.#margin * share];
    // The only loose shapes in a guard's model are those of the robot's own base.
    return { links, loose: links, held: fixed, fixed, exceptions: [] };
  }

  #closePairs(joints: Joints, share: number): Gap[] {
    return deepened(this.#model, this.#scene.gapsAt(this.#usual(share), joints));
  }

  #setExceptions(exceptions: readonly Gap[]): void {
    this.#exceptions = exceptions;
    this.#required = withExceptions(this.#model, this.#usual(MARGIN_SHARES.required), exceptions);
    const skinned = exceptions.map((pair) => ({ ...pair, gap: pair.gap + 0.9 * CONTACT_SLACK_M }));
    this.#steered = withExceptions(this.#model, this.#usual(MARGIN_SHARES.steered), skinned);
  }

  #newScene(): CollisionScene {
    return new CollisionScene(this.#model, this.#box && { ...structuredClone(this.#box.kept), outside: 0 });
  }
}

function widenedBy({ links, held, loose, fixed, exceptions }: Clearances, by: number): Clearances {
  const widened = exceptions.map((pair) => ({ ...pair, gap: pair.gap + by }));
  return { links: links + by, held: held + by, loose: loose + by, fixed: fixed + by, exceptions: widened };
}
