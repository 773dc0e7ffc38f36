import {
  addScaledTo,
  clampInPlace,
  copyOf,
  interpolate,
  type Joints,
  jointDistance,
  jointDot,
} from "../joint-space.ts";
import type { FreeSpace } from "./free-space.ts";

/** The share of its spare gap that one step may use up. The rest is for the curve of the arm's motion. */
const USED_SHARE = 0.5;
/** A step that is deflected to less than this share of its length is not worth a node. */
const MIN_LENGTH_SHARE = 0.1;
const MAX_HALF_SPACES = 8;
const MAX_PASSES = 4;

/** To first order, a step to `end` keeps two shapes apart if `gradient`·`end` is at least `least`. */
export interface HalfSpace {
  gradient: Joints;
  /** The least weighted move that adds 1 to that product. */
  direction: Joints;
  least: number;
}

/**
 * The end of a clear line from `from`: `to`, deflected along what is in the way. In a narrow place nearly every random
 * step is blocked, and this turns many of them into steps along it. `known` holds what has blocked earlier steps from
 * the same pose, and gains what blocks this one.
 */
export function slideTowards(
  space: FreeSpace,
  weights: Joints,
  from: Joints,
  to: Joints,
  known: HalfSpace[],
): Joints | undefined {
  const tooShort = MIN_LENGTH_SHARE * jointDistance(from, to);
  const first = known.length ? deflected(space, known, to) : to;
  if (jointDistance(from, first) < tooShort) return undefined;
  if (space.canTravel(from, first)) return first;

  const halfSpace = blockingHalfSpace(space, weights, from);
  const explains = halfSpace !== undefined && shortfallOf(halfSpace, first) > 0;
  if (explains && known.push(halfSpace) > MAX_HALF_SPACES) known.shift();
  // If the first order does not explain the collision, the step was too long for it.
  const second = explains ? deflected(space, known, first) : interpolate(from, first, 0.5);
  return jointDistance(from, second) >= tooShort && space.canTravel(from, second) ? second : undefined;
}

function blockingHalfSpace(space: FreeSpace, weights: Joints, from: Joints): HalfSpace | undefined {
  const blocker = space.lastBlocker();
  if (!blocker) return undefined;
  const gradient = new Float64Array(from.length);
  const spare = blocker.spareAt(from, gradient);
  const direction = new Float64Array(from.length);
  for (let joint = 0; joint < direction.length; joint++)
    direction[joint] = gradient[joint] / (weights[joint] * weights[joint]);
  const scale = 1 / (jointDot(gradient, direction) + 1e-12);
  for (let joint = 0; joint < direction.length; joint++) direction[joint] *= scale;
  return { gradient, direction, least: jointDot(gradient, from) - USED_SHARE * spare };
}

/** In metres. */
function shortfallOf({ gradient, least }: HalfSpace, end: Joints): number {
  return least - jointDot(gradient, end);
}

/** Projects onto each half-space in turn, and stays within the joints' limits. */
function deflected({ limits }: FreeSpace, halfSpaces: HalfSpace[], to: Joints): Joints {
  const end = copyOf(to);
  for (let pass = 0, moved = true; moved && pass < MAX_PASSES; pass++) {
    moved = false;
    for (const halfSpace of halfSpaces) {
      const shortfall = shortfallOf(halfSpace, end);
      if (shortfall < 1e-6) continue;
      moved = true;
      addScaledTo(end, halfSpace.direction, shortfall);
    }
    if (moved) clampInPlace(limits, end);
  }
  return end;
}
