import { length, vec3At } from "../../../robot/geometry/vector.ts";
import type { MjModel } from "../../engine.ts";
import { collisionRule } from "../../model/collision-rule.ts";
import { collides, geomsOf, range } from "../../model/tree.ts";
import { Clearance } from "./clearance.ts";
import { TravelBounds } from "./travel-bounds.ts";

/** With more pairs of shapes than this, keeping track of them could cost more than MuJoCo's own search. */
const MAX_SHAPE_PAIRS = 20_000;
/** A clearance this many times what is needed will serve for a while, so a better bound is not worth its cost. */
const ENOUGH = 2;

/** A body that has shapes which collide. */
export interface SolidBody {
  id: number;
  /** Its kinematic tree, or -1 if it is fixed. */
  tree: number;
  geoms: number[];
}

/** `a` is never fixed. */
export interface BodyPair {
  a: SolidBody;
  b: SolidBody;
  /** Their entries in the travel bounds. */
  entryA: number;
  entryB: number;
}

/** The bodies that collide, or undefined if there are too many shapes to keep track of. */
export function solidBodiesOf(model: MjModel): SolidBody[] | undefined {
  const trees: Int32Array = model.body_treeid;
  const bodies = range(model.nbody)
    .map((id) => ({ id, tree: trees[id], geoms: geomsOf(model, id).filter((geom) => collides(model, geom)) }))
    .filter(({ geoms }) => geoms.length > 0);
  const shapesOf = (some: SolidBody[]): number => some.reduce((sum, { geoms }) => sum + geoms.length, 0);
  const moving = shapesOf(bodies.filter(({ tree }) => tree >= 0));
  return moving * (shapesOf(bodies) - moving / 2) > MAX_SHAPE_PAIRS ? undefined : bodies;
}

/**
 * Finds the pairs of bodies that may touch, by conservative advancement: two bodies that were measured some distance
 * apart need not be measured again until they could have travelled that far.
 */
export class BodyPairs {
  readonly #pairs: BodyPair[] = [];
  readonly #bounds: TravelBounds;
  readonly #clearance: Clearance;
  /** By entry: the travel so far, and that which is still to come. */
  readonly #behind: Float64Array;
  readonly #ahead: Float64Array;
  /** By pair: its travel when it was last measured, and the clearance then. */
  readonly #measuredAt: Float64Array;
  readonly #clearances: Float64Array;
  readonly #lastQpos: Float64Array;
  readonly #change: Float64Array;

  constructor(model: MjModel, bodies: SolidBody[]) {
    const { geom_pos: offsets, geom_rbound: radii } = model;
    const radiusOf = (geom: number): number => length(vec3At(offsets, geom)) + radii[geom];
    const moving = bodies.filter(({ tree }) => tree >= 0);
    const bounds = new TravelBounds(
      model,
      new Map(moving.map(({ id, geoms }) => [id, Math.max(...geoms.map(radiusOf))])),
    );
    const mayCollide = collisionRule(model);
    for (const a of moving) {
      for (const b of bodies) {
        if (b.tree >= 0 && b.id <= a.id) continue;
        if (a.geoms.some((first) => b.geoms.some((second) => mayCollide(first, second))))
          this.#pairs.push({ a, b, entryA: bounds.entryOf(a.id, b.id), entryB: bounds.entryOf(b.id, a.id) });
      }
    }
    this.#bounds = bounds;
    this.#clearance = new Clearance(model);
    this.#behind = new Float64Array(bounds.size);
    this.#ahead = new Float64Array(bounds.size);
    this.#measuredAt = new Float64Array(this.#pairs.length);
    this.#clearances = new Float64Array(this.#pairs.length);
    this.#lastQpos = model.qpos0.slice();
    this.#change = new Float64Array(model.nq);
    this.forget();
  }

  /** Drops all that was measured. */
  forget(): void {
    this.#behind.fill(0);
    this.#lastQpos.fill(0);
    this.#measuredAt.fill(Number.NaN);
  }

  /**
   * The pairs that may touch while each number of `qpos` stays within its `leeway`. `positions` and `rotations` are the
   * shapes' at `qpos`.
   */
  mayTouch(qpos: Float64Array, leeway: Float64Array, positions: Float64Array, rotations: Float64Array): BodyPair[] {
    const behind = this.#behind;
    const ahead = this.#ahead.fill(0);
    for (let index = 0; index < qpos.length; index++)
      this.#change[index] = Math.abs(qpos[index] - this.#lastQpos[index]);
    this.#lastQpos.set(qpos);
    this.#bounds.add(behind, qpos, this.#change);
    this.#bounds.add(ahead, qpos, leeway);
    const close: BodyPair[] = [];
    for (let index = 0; index < this.#pairs.length; index++) {
      const pair = this.#pairs[index];
      const travelled = behind[pair.entryA] + behind[pair.entryB];
      const since = travelled - this.#measuredAt[index];
      const needed = ahead[pair.entryA] + ahead[pair.entryB];
      if (this.#clearances[index] - since > needed) continue;
      // A pair at rest is measured again only when it is about to move, since a rough bound may have been enough.
      if (since !== 0 || needed > 0) {
        this.#clearances[index] = this.#clearance.between(
          pair.a.geoms,
          pair.b.geoms,
          positions,
          rotations,
          ENOUGH * needed,
        );
        this.#measuredAt[index] = travelled;
      }
      if (!(this.#clearances[index] > needed)) close.push(pair);
    }
    return close;
  }
}
