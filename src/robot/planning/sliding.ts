import { clamp } from "../geometry/vector.ts";
import { copyOf, interpolate, type Joints, jointDistance } from "../joint-space.ts";
import type { FreeSpace } from "./free-space.ts";

const MAX_DEFLECTIONS = 2;
/** The share of its spare gap that one step may use up. The rest is for the curve of the arm's motion. */
const USED_SHARE = 0.5;
/** A step that is deflected to less than this share of its length is not worth a node. */
const MIN_LENGTH_SHARE = 0.03;

/** To first order, a step `d` keeps two shapes apart if `gradient`·`d` is at least `least`. */
interface HalfSpace {
  gradient: Joints;
  least: number;
}

/**
 * The end of a clear line from `from`: `to` itself if it can be, or else `to` deflected along what is in the way.
 * In a narrow place nearly every random step is blocked, and this turns many of them into steps along it.
 */
export function slideTowards(space: FreeSpace, from: Joints, to: Joints): Joints | undefined {
  const walls: HalfSpace[] = [];
  let end = to;
  while (!space.canTravel(from, end)) {
    if (walls.length === MAX_DEFLECTIONS) return undefined;
    const gradient = new Float64Array(from.length);
    const wall = { gradient, least: -USED_SHARE * (space.lastBlocker()?.spareAt(from, gradient) ?? 0) };
    walls.push(wall);
    // If the first order does not explain the collision, the step was too long for it.
    end = shortfallOf(wall, from, end) > 0 ? copyOf(end) : interpolate(from, end, 0.5);
    for (let pass = 0; pass < walls.length * walls.length; pass++)
      for (const each of walls) deflect(space, each, from, end);
    if (jointDistance(from, end) < MIN_LENGTH_SHARE * jointDistance(from, to)) return undefined;
  }
  return end;
}

/** The multiple of the gradient that takes `end` into the half-space. */
function shortfallOf({ gradient, least }: HalfSpace, from: Joints, end: Joints): number {
  let along = 0;
  let squared = 1e-12;
  for (let joint = 0; joint < from.length; joint++) {
    along += gradient[joint] * (end[joint] - from[joint]);
    squared += gradient[joint] * gradient[joint];
  }
  return (least - along) / squared;
}

function deflect({ limits }: FreeSpace, wall: HalfSpace, from: Joints, end: Joints): void {
  const shortfall = shortfallOf(wall, from, end);
  if (shortfall <= 0) return;
  for (let joint = 0; joint < end.length; joint++)
    end[joint] = clamp(end[joint] + shortfall * wall.gradient[joint], limits[joint].lower, limits[joint].upper);
}
