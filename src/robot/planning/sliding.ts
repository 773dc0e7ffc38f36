import { clamp } from "../geometry/vector.ts";
import { copyOf, interpolate, type Joints, jointDistance } from "../joint-space.ts";
import type { FreeSpace } from "./free-space.ts";

/** The share of its spare gap that one step may use up. The rest is for the curve of the arm's motion. */
const USED_SHARE = 0.5;
/** A step that is deflected to less than this share of its length is not worth a node. */
const MIN_LENGTH_SHARE = 0.1;
const MAX_HALF_SPACES = 8;
const MAX_PASSES = 4;

/** To first order, a step `d` from one pose keeps two shapes apart if `gradient`·`d` is at least `least`. */
export interface HalfSpace {
  gradient: Joints;
  /** One over the gradient's squared length. */
  scale: number;
  least: number;
}

/**
 * The end of a clear line from `from`: `to`, deflected along what is in the way. In a narrow place nearly every random
 * step is blocked, and this turns many of them into steps along it. `known` holds what has blocked earlier steps from
 * the same pose, and gains what blocks this one.
 */
export function slideTowards(space: FreeSpace, from: Joints, to: Joints, known: HalfSpace[]): Joints | undefined {
  const tooShort = MIN_LENGTH_SHARE * jointDistance(from, to);
  const first = known.length ? deflected(space, known, from, to) : to;
  if (jointDistance(from, first) < tooShort) return undefined;
  if (space.canTravel(from, first)) return first;

  const halfSpace = blockingHalfSpace(space, from);
  const explains = halfSpace !== undefined && shortfallOf(halfSpace, from, first) > 0;
  if (explains && known.push(halfSpace) > MAX_HALF_SPACES) known.shift();
  // If the first order does not explain the collision, the step was too long for it.
  const second = explains ? deflected(space, known, from, first) : interpolate(from, first, 0.5);
  return jointDistance(from, second) >= tooShort && space.canTravel(from, second) ? second : undefined;
}

function blockingHalfSpace(space: FreeSpace, from: Joints): HalfSpace | undefined {
  const blocker = space.lastBlocker();
  if (!blocker) return undefined;
  const gradient = new Float64Array(from.length);
  const least = -USED_SHARE * blocker.spareAt(from, gradient);
  let squared = 1e-12;
  for (let joint = 0; joint < gradient.length; joint++) squared += gradient[joint] * gradient[joint];
  return { gradient, scale: 1 / squared, least };
}

/** The multiple of the gradient that takes `end` into the half-space. */
function shortfallOf({ gradient, scale, least }: HalfSpace, from: Joints, end: Joints): number {
  let along = 0;
  for (let joint = 0; joint < from.length; joint++) along += gradient[joint] * (end[joint] - from[joint]);
  return (least - along) * scale;
}

/** Projects onto each half-space in turn, and stays within the joints' limits. */
function deflected({ limits }: FreeSpace, halfSpaces: HalfSpace[], from: Joints, to: Joints): Joints {
  const end = copyOf(to);
  for (let pass = 0, moved = true; moved && pass < MAX_PASSES; pass++) {
    moved = false;
    for (const halfSpace of halfSpaces) {
      const shortfall = shortfallOf(halfSpace, from, end);
      if (shortfall < 1e-6) continue;
      moved = true;
      const { gradient } = halfSpace;
      for (let joint = 0; joint < end.length; joint++)
        end[joint] = clamp(end[joint] + shortfall * gradient[joint], limits[joint].lower, limits[joint].upper);
    }
  }
  return end;
}
