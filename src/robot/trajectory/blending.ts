import { clamp } from "../geometry/vector.ts";
import { type Joints, jointDistance } from "../joint-space.ts";
import type { FreeSpace } from "../planning/free-space.ts";
import { endOf, type Path, type Piece, partOf, split, type Tangent, tangentAt } from "./path.ts";

/** A curve is checked as at most 2 to this power chords. Each halving brings them four times as near to it. */
const MAX_HALVINGS = 5;
/** The sizes that a blend is tried at, as shares of the largest that its legs have room for. */
const BLEND_SIZES = [1, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.05, 0.02];

/** Whether every point of a piece is in the space. A curve is checked as chords, each with how far it strays from it. */
export function isClearAlong(space: FreeSpace, piece: Piece, halvings = MAX_HALVINGS): boolean {
  if (piece.length === 2) return space.canTravel(piece[0], piece[1]);
  if (space.canTravel(piece[0], piece[3], deviationOf(piece))) return true;
  return halvings > 0 && split(piece, 0.5).every((half) => isClearAlong(space, half, halvings - 1));
}

/** For each joint, the most that a cubic strays from its chord. Its two handles never weigh more than 3/4 together. */
function deviationOf([from, first, second, to]: Piece): Joints {
  const deviation = new Float64Array(from.length);
  const squaredLength = jointDistance(from, to) ** 2;
  for (const handle of [first, second]) {
    let along = 0;
    for (let joint = 0; joint < from.length; joint++)
      along += (handle[joint] - from[joint]) * (to[joint] - from[joint]);
    const share = squaredLength ? clamp(along / squaredLength, 0, 1) : 0;
    for (let joint = 0; joint < from.length; joint++) {
      const away = handle[joint] - from[joint] - share * (to[joint] - from[joint]);
      deviation[joint] = Math.max(deviation[joint], 0.75 * Math.abs(away));
    }
  }
  return deviation;
}

/**
 * The path along clear straight lines between waypoints, with each corner cut by the largest blend that is clear too.
 * A corner with no room for one stays sharp. `onward` is a clear smooth path from the last waypoint, to blend into.
 */
export function blendedPath(space: FreeSpace, waypoints: Joints[], onward: Path = []): Path {
  const lines = waypoints.slice(1).map((to, leg): Path => [[waypoints[leg], to]]);
  const moving = [...lines, onward].filter((leg) => lengthOf(leg) > 0);
  const legs = moving.length ? moving : lines;
  const path: Piece[] = [];
  // The share of the present leg that the last blend has taken.
  let taken = 0;
  for (const [index, leg] of legs.entries()) {
    const next = legs[index + 1];
    // A leg between two corners keeps half for the second.
    const blend = next && largestBlend(space, leg, next, 1 - taken, index + 2 < legs.length ? 0.5 : 1);
    path.push(...partOf(leg, taken, 1 - (blend?.before ?? 0)));
    if (blend) path.push(blend.piece);
    taken = blend?.after ?? 0;
  }
  return path;
}

function lengthOf(path: Path): number {
  return path.reduce((sum, piece) => sum + jointDistance(piece[0], piece[piece.length - 1]), 0);
}

/** `before` and `after` are the shares of the two legs that it replaces. */
interface Blend {
  piece: Piece;
  before: number;
  after: number;
}

function largestBlend(space: FreeSpace, into: Path, out: Path, maxBefore: number, maxAfter: number): Blend | undefined {
  const [lengthIn, lengthOut] = [lengthOf(into), lengthOf(out)];
  const corner = endOf(into);
  const longest = Math.max(maxBefore * lengthIn, maxAfter * lengthOut);
  const inRange = (joints: Joints): boolean =>
    space.limits.every(({ lower, upper }, joint) => joints[joint] >= lower && joints[joint] <= upper);
  for (const size of BLEND_SIZES) {
    const before = Math.min(maxBefore, (size * longest) / lengthIn);
    const after = Math.min(maxAfter, (size * longest) / lengthOut);
    const [from, to] = [tangentAt(into, 1 - before), tangentAt(out, after)];
    const piece = [from.point, handleOf(from, corner, 1), handleOf(to, corner, -1), to.point];
    // A curve stays among its control points, and only a curved leg can put one out of range.
    if ((out[0].length === 2 || inRange(piece[2])) && isClearAlong(space, piece)) return { piece, before, after };
  }
  return undefined;
}

/** Two thirds of the way to the corner, along the leg's direction. Between straight legs this makes a parabola. */
function handleOf({ point, step }: Tangent, corner: Joints, sign: 1 | -1): Joints {
  const scale = (sign * (2 / 3) * jointDistance(point, corner)) / (Math.hypot(...step) || Infinity);
  return point.map((value, joint) => value + scale * step[joint]);
}
