import { distance, vec3At } from "../geometry/vector.ts";
import { interpolate, type JointLimits, type Joints, jointDistance } from "../joint-space.ts";
import type { Chain } from "../kinematics/forward-kinematics.ts";
import { distanceOutside, type Envelope, outsideBox } from "../limits.ts";
import type { FreeSpace } from "../planning/free-space.ts";
import {
  type CollisionModel,
  type CollisionPair,
  DEEP_OVERLAP_M,
  type MovingShape,
  type ShapePoses,
} from "./collision-model.ts";
import { ShapeDistances } from "./shape-distances.ts";

/** A contact that exists at the start may deepen by this much: soft contacts are never exact. */
const CONTACT_SLACK_M = 3e-4;
/** A line is checked at least once in this much travel of any point, however small the gap. */
const MIN_STEP_M = 0.001;
/** Bounds that are farther apart than this stand in for the true shapes. It is twice the widest margin. */
const EXACT_WITHIN_M = 0.02;
/** How often the tool is checked against its box. */
const BOX_STEP_RAD = 0.02;

export interface Collision {
  a: number;
  b: number;
  depth: number;
}

/** An arm as it stands. */
export interface CheckedArm {
  joints: readonly JointLimits[];
  present: Joints;
  toolChain: Chain;
}

/** Checks poses and paths of an arm, with all that it holds, while the rest of the world stays as it is. */
export class CollisionChecker {
  readonly #poses: ShapePoses;
  readonly #arm: CheckedArm;
  readonly #bodies: Int32Array;
  readonly #movers: MovingShape[];
  readonly #pairs: CollisionPair[];
  readonly #extents: number[];
  /** The gaps at the ends of lines. A path's waypoints are each the end of several. */
  readonly #measured = new WeakMap<Joints, Float64Array>();
  readonly #envelope: Envelope;
  readonly #gaps: ShapeDistances;
  #deepest?: Float64Array;

  /** `origins` is n×3: where each body is, as `poses` now stand. */
  constructor(model: CollisionModel, poses: ShapePoses, origins: Float64Array, arm: CheckedArm, envelope: Envelope) {
    const { shapes, movers, pairs } = model;
    this.#poses = poses;
    this.#arm = arm;
    this.#bodies = shapes.bodies;
    this.#movers = movers;
    this.#pairs = pairs;
    // For each mover: its farthest point from its carrier's origin.
    this.#extents = movers.map(
      ({ shape, carrier }) => distance(vec3At(poses.centres, shape), vec3At(origins, carrier)) + shapes.radii[shape],
    );
    this.#envelope = envelope;
    this.#gaps = new ShapeDistances(shapes, poses);
  }

  /** Whether these joints make no overlap that is new, or deeper than it is now. */
  isClear(joints: Joints): boolean {
    this.#poses.place(joints);
    const pairs = this.#pairs;
    for (let index = 0; index < pairs.length; index++) {
      const { a, b, held, fixed } = pairs[index];
      const room = fixed && !held ? (this.#envelope.margin ?? 0) : 0;
      const gap = this.#gaps.between(a, b, room);
      if (gap >= (held ? -CONTACT_SLACK_M : room)) continue;
      if (gap < this.#startGaps()[index] - CONTACT_SLACK_M) return false;
      this.#poses.place(joints);
    }
    return true;
  }

  /** The worst overlap at joints that are not clear. */
  deepestAt(joints: Joints): Collision {
    const [gaps, now] = [this.#gapsAt(joints), this.#startGaps()];
    const deepening = gaps.map((gap, index) => Math.min(0, now[index]) - gap);
    const worst = deepening.reduce((most, depth, index) => (depth > deepening[most] ? index : most), 0);
    return { ...this.#pairs[worst], depth: -gaps[worst] };
  }

  /**
   * The space for a path from the present joints to `goal` that keeps `minMargin` metres from everything.
   * Shapes that are closer than twice that at either end keep half of their gap there.
   */
  spaceTo(goal: Joints, minMargin: number): FreeSpace {
    const margin = Math.max(minMargin, this.#envelope.margin ?? 0);
    const staysInBox = this.#boxRule(goal);
    const [atStart, atGoal] = [this.#startGaps(), this.#gapsAt(goal)];
    const needed = new Float64Array(atGoal.length);
    for (let index = 0; index < needed.length; index++) {
      const gap = Math.min(atGoal[index], atStart[index]);
      // The links of one arm pass close by design, and their servos' errors hardly change the gap.
      needed[index] = Math.min(this.#pairs[index].other >= 0 ? margin / 4 : margin, gap / 2, gap - CONTACT_SLACK_M);
    }
    return {
      limits: this.#arm.joints,
      canTravel: (from, to, deviation) =>
        staysInBox(from, to) && this.#canTravel(from, to, deviation ? this.#widened(needed, deviation) : needed),
    };
  }

  #widened(needed: Float64Array, deviation: Joints): Float64Array {
    const sweeps = this.#sweepsOf(new Float64Array(deviation.length), deviation);
    return needed.map((gap, index) => {
      const { mover, other, shared } = this.#pairs[index];
      return gap + sweeps[mover][shared] + (other < 0 ? 0 : sweeps[other][shared]);
    });
  }

  /** Throws if the goal is out of the tool's box. A tool that starts outside it may go no further out. */
  #boxRule(goal: Joints): FreeSpace["canTravel"] {
    const { box } = this.#envelope;
    if (!box) return () => true;
    const { toolChain: chain, present } = this.#arm;
    const outside = (joints: Joints): number => distanceOutside(box, chain.poseAt(joints).position);
    const allowed = outside(present) + 1e-5;
    if (outside(goal) > allowed) throw outsideBox(box, chain.position);
    return (from, to) => {
      const samples = Math.ceil(jointDistance(from, to) / BOX_STEP_RAD);
      for (let sample = samples; sample > 0; sample--)
        if (outside(interpolate(from, to, sample / samples)) > allowed) return false;
      return true;
    };
  }

  /**
   * The gaps now. Where two links are deep in each other, each pair of their shapes counts as that deep, since one
   * shape may have to pass through another for the links to part.
   */
  #startGaps(): Float64Array {
    if (this.#deepest) return this.#deepest;
    const gaps = this.#gapsAt(this.#arm.present);
    this.#deepest = gaps;
    if (gaps.every((gap) => gap > -DEEP_OVERLAP_M)) return gaps;
    const bodyOf = this.#bodies;
    const links = this.#pairs.map(({ a, b }) => `${bodyOf[a]} ${bodyOf[b]}`);
    const depths = new Map<string, number>();
    for (const [index, link] of links.entries())
      if (gaps[index] < Math.min(-DEEP_OVERLAP_M, depths.get(link) ?? 0)) depths.set(link, gaps[index]);
    this.#deepest = gaps.map((gap, index) => depths.get(links[index]) ?? gap);
    return this.#deepest;
  }

  /**
   * Conservative advancement: a pair cannot meet before the arm has moved enough to close its gap, so it is next
   * measured then. Unlike samples at a fixed spacing, this misses no thin obstacle.
   */
  #canTravel(from: Joints, to: Joints, needed: Float64Array): boolean {
    const pairs = this.#pairs;
    const atEnd = this.#gapsAt(to);
    for (let index = 0; index < pairs.length; index++) if (atEnd[index] < needed[index]) return false;
    const atStart = this.#gapsAt(from);
    const sweeps = this.#sweepsOf(from, to);

    // Each share is of the line. A pair is known to be clear up to `clearTo`, and again from `clearFrom` on.
    let open: { index: number; rate: number; clearTo: number; clearFrom: number; refreshFrom: number }[] = [];
    for (let index = 0; index < pairs.length; index++) {
      if (atStart[index] < needed[index]) return false;
      const { mover, other, shared } = pairs[index];
      const rate = sweeps[mover][shared] + (other < 0 ? 0 : sweeps[other][shared]);
      const [ahead, behind] = [room(atStart[index], needed[index]), room(atEnd[index], needed[index])];
      if (ahead + behind < rate)
        open.push({
          index,
          rate,
          clearTo: ahead / rate,
          clearFrom: 1 - behind / rate,
          refreshFrom: (0.6 * ahead) / rate,
        });
    }
    while (open.length) {
      const share = open.reduce((least, { clearTo }) => Math.min(least, clearTo), 1);
      this.#poses.place(interpolate(from, to, share));
      for (const pair of open) {
        // Those that would soon be due are measured too, to save posing the arm again for them.
        if (share < pair.refreshFrom) continue;
        const { index, rate } = pair;
        const gap = this.#gaps.between(pairs[index].a, pairs[index].b, EXACT_WITHIN_M);
        if (gap < needed[index]) return false;
        const advance = room(gap, needed[index]) / rate;
        pair.clearTo = share + advance;
        pair.refreshFrom = share + 0.6 * advance;
      }
      open = open.filter(({ clearTo, clearFrom }) => clearTo < clearFrom);
    }
    return true;
  }

  /** For each mover and count of axes left out, from the base: the farthest that the rest can take any point of it. */
  #sweepsOf(from: Joints, to: Joints): number[][] {
    return this.#movers.map(({ axes }, mover) => {
      const sweeps = new Array<number>(axes.length + 1).fill(0);
      for (let at = axes.length - 1; at >= 0; at--) {
        const { joint, ratio, slides, reach } = axes[at];
        sweeps[at] =
          sweeps[at + 1] + ratio * Math.abs(to[joint] - from[joint]) * (slides ? 1 : reach + this.#extents[mover]);
      }
      return sweeps;
    });
  }

  #gapsAt(joints: Joints): Float64Array {
    const known = this.#measured.get(joints);
    if (known) return known;
    this.#poses.place(joints);
    const pairs = this.#pairs;
    const gaps = new Float64Array(pairs.length);
    for (let index = 0; index < pairs.length; index++)
      gaps[index] = this.#gaps.between(pairs[index].a, pairs[index].b, EXACT_WITHIN_M);
    this.#measured.set(joints, gaps);
    return gaps;
  }
}

/** How far a pair may close before it is measured again, in metres. */
function room(gap: number, needed: number): number {
  return Math.max(gap - Math.max(0, needed) / 2, MIN_STEP_M);
}
