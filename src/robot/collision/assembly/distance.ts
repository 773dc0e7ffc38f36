// The signed distance between two convex shapes, by GJK (Gilbert, Johnson and Keerthi, 1988). Every answer is the gap
// along some direction, so whatever rounding does to that direction, no answer is more than the true distance.

import { clamp, first, inner, lengthOf, mul, splat, sub, vectorOf } from "../../../platform/assembly/simd";
import { Convex } from "./convex";
import { addCorner, emptySimplex, squaredToSimplex, towardsSimplex } from "./simplex";

const MAX_STEPS = 48;
const MAX_DESCENTS = 12;
const PRECISION_M: f32 = 5e-7;

export const A = changetype<Convex>(memory.data(offsetof<Convex>(), 16));
export const B = changetype<Convex>(memory.data(offsetof<Convex>(), 16));

/** The unit vector from B towards A along which the gap is widest, of those tried, and that gap. */
export let normal: v128 = f32x4.splat(0);
export let gap: f32 = 0;
/** The nearest points of the two cores along the direction that was tried last. */
let pointOfA: v128 = f32x4.splat(0);
let pointOfB: v128 = f32x4.splat(0);

function roundings(): f32 {
  return A.shape.rounding + B.shape.rounding;
}

function gapAlong(direction: v128): f32 {
  pointOfA = A.support(f32x4.neg(direction));
  pointOfB = B.support(direction);
  const along = first(inner(sub(pointOfA, pointOfB), direction)) - roundings();
  if (along > gap) {
    gap = along;
    normal = direction;
  }
  return along;
}

/** From the nearest point of B's box to A's centre: for a flat obstacle, that is the answer. */
export function guessNormal(): v128 {
  const centre = B.inward(sub(A.origin, B.origin));
  const outside = sub(centre, clamp(centre, f32x4.neg(B.shape.half), B.shape.half));
  const length = lengthOf(outside);
  return length > 1e-9 ? B.outward(mul(outside, splat(1 / length))) : vectorOf(0, 0, 1);
}

/** Starts a measurement from a direction, which gives the first `gap`. */
export function startFrom(direction: v128): void {
  gap = -Infinity;
  normal = direction;
  gapAlong(direction);
}

/**
 * Improves `gap` until it is the distance, or is at least `enough`. It stops early if the distance is under `least`.
 * `roughness` is the share of the way from `least` to `gap` by which the distance may be more than `gap`.
 */
export function measure(least: f32, enough: f32, roughness: f32): void {
  if (gap >= enough || approach(splat(0), least, enough, roughness) || least >= -roundings()) return;
  // The cores overlap. The way out is found by descent from several directions, which may miss the very shortest.
  const shallow = least > -Infinity ? least : enough;
  descend(normal, shallow);
  for (let start = 0; start < 6 && gap < shallow; start++) {
    const axis = (start < 3 ? B : A).at(start % 3);
    const flipped = f32x4.neg(axis);
    descend(gapAlong(axis) > gapAlong(flipped) ? axis : flipped, shallow);
  }
}

/** GJK from the direction that was tried last, with B moved by `shift`. Returns false if the cores overlap. */
function approach(shift: v128, least: f32, enough: f32, roughness: f32): bool {
  const rounding = roundings();
  const unshifted = !v128.any_true(shift);
  emptySimplex();
  for (let step = 0; step < MAX_STEPS; step++) {
    const before = squaredToSimplex;
    addCorner(sub(pointOfA, shift), pointOfB);
    if (squaredToSimplex < 1e-16) return false;
    const most = f32(sqrt(squaredToSimplex)) - rounding;
    if (most < least || !(squaredToSimplex < before)) break;
    const direction = towardsSimplex();
    const along = gapAlong(direction);
    const found = unshifted ? gap : along - first(inner(shift, direction));
    if (gap >= enough || most - found <= PRECISION_M + (roughness > 0 ? roughness * max(found - least, 0) : 0)) break;
  }
  return true;
}

/** Parts the cores along a direction, takes the direction between their nearest points, and does so again. */
function descend(direction: v128, enough: f32): void {
  let along = gapAlong(direction);
  for (let round = 0; round < MAX_DESCENTS && gap < enough; round++) {
    const shift = mul(direction, splat(1.01 * min(along + roundings(), 0) - 1e-5));
    if (!approach(shift, -Infinity, enough, 0)) return;
    direction = towardsSimplex();
    const before = along;
    along = gapAlong(direction);
    if (along < before + PRECISION_M) return;
  }
}

/** Whether `gap` stays at least `needed` while each point goes at its velocity for the lane's interval. */
export function staysApart(needed: f32): bool {
  const spare = gap - needed;
  const drift = abs(first(inner(sub(A.velocity, B.velocity), normal)));
  if (spare >= drift + A.swing(normal) + B.swing(normal)) return true;
  // Each point moves in a straight line, so it is nearest at one end of the interval.
  const back = f32x4.neg(normal);
  const limit = -(needed + roundings());
  return (
    spare >= 0 &&
    A.reachAfter(back, 1) + B.reachAfter(normal, 1) <= limit &&
    A.reachAfter(back, -1) + B.reachAfter(normal, -1) <= limit
  );
}
