// An arm may start closer to something than it is meant to come. Those pairs of shapes keep a smaller gap of their own.
import { type CollisionModel, DEEP_OVERLAP_M, PAIR } from "./collision-model.ts";
import type { Clearances, Gap } from "./kernel.ts";

/** Shapes this close are in contact, which may deepen by as much: soft contacts are never exact. */
export const CONTACT_SLACK_M = 3e-4;
/** Shapes that are not in contact keep at least this gap. It is well above the kernel's rounding. */
export const MIN_GAP_M = 2e-5;

type Pair = Omit<Gap, "gap">;

export function pairKey({ shapes }: CollisionModel, { a, b }: Pair): number {
  return a * shapes.length + b;
}

/** One of `PAIR`. */
export function pairKind({ shapes, pairs, groupCount }: CollisionModel, { a, b }: Pair): number {
  return pairs[shapes[a].group * groupCount + shapes[b].group];
}

/** How near a pair that has this gap at the start may come. One that is not in contact may not come into it. */
export function keptInContact(gap: number): number {
  return gap < CONTACT_SLACK_M ? gap - CONTACT_SLACK_M : Math.max(gap - CONTACT_SLACK_M, MIN_GAP_M);
}

/**
 * Where a body is deep in a shape, each of its own shapes counts as that deep, since they may have to pass through
 * for the two to part. For two links that holds both ways. It does not for scenery, whose one body may fill a room.
 */
export function deepened(model: CollisionModel, gaps: Gap[]): Gap[] {
  const { shapes } = model;
  const deepestFirst = gaps.filter(({ gap }) => gap < -DEEP_OVERLAP_M).sort((one, other) => one.gap - other.gap);
  const bodyOf = (shape: number): number[] =>
    shapes.flatMap(({ group }, index) => (group === shapes[shape].group ? index : []));
  const deep = new Map<number, Gap>();
  for (const pair of deepestFirst) {
    if (deep.has(pairKey(model, pair))) continue;
    const others = pairKind(model, pair) === PAIR.links ? bodyOf(pair.b) : [pair.b];
    for (const a of bodyOf(pair.a)) for (const b of others) deep.set(pairKey(model, { a, b }), { a, b, gap: pair.gap });
  }
  return [...gaps.filter((pair) => !deep.has(pairKey(model, pair))), ...deep.values()];
}

/** Each pair keeps the least of its gaps here and its usual one. */
export function withExceptions(model: CollisionModel, usual: Clearances, gaps: readonly Gap[]): Clearances {
  const byKind = [0, usual.links, usual.held, usual.loose, usual.fixed];
  const least = new Map<number, Gap>();
  for (const pair of gaps) {
    const key = pairKey(model, pair);
    if (pair.gap < (least.get(key)?.gap ?? byKind[pairKind(model, pair)])) least.set(key, pair);
  }
  return { ...usual, exceptions: [...least.values()] };
}
