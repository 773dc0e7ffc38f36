import { clamp } from "../geometry/vector.ts";
import { copyOf, interpolate, type JointLimits, type Joints } from "../joint-space.ts";

/** The control points of a Bézier curve in joint space: two for a straight piece, and four for a cubic. */
export type Piece = readonly Joints[];

/** Pieces that follow on from each other. A share of a path counts each of its pieces alike, whatever its length. */
export type Path = readonly Piece[];

export function endOf(path: Path): Joints {
  const last = path[path.length - 1];
  return last[last.length - 1];
}

export function reversed(path: Path): Path {
  return path.map((piece) => piece.toReversed()).reverse();
}

/**
 * The Catmull-Rom spline through waypoints that lie evenly along a smooth curve, with a piece for each leg.
 * Its slopes are flattened where it would otherwise overshoot a joint's range.
 */
export function splineThrough(waypoints: Joints[], limits: readonly JointLimits[]): Path {
  const legs = waypoints.length - 1;
  if (legs < 2) return legs ? [waypoints] : [];
  const handles = waypoints.map((point, index) => {
    // The slope of the parabola through the three nearest waypoints.
    const middle = clamp(index, 1, legs - 1);
    const [a, b, c] = waypoints.slice(middle - 1, middle + 2);
    const [before, after] = [copyOf(point), copyOf(point)];
    for (let joint = 0; joint < point.length; joint++) {
      const slope = (c[joint] - a[joint]) / 2 + (index - middle) * (a[joint] - 2 * b[joint] + c[joint]);
      const [below, above] = [point[joint] - limits[joint].lower, limits[joint].upper - point[joint]];
      const [ahead, behind] = slope > 0 ? [above, below] : [below, above];
      const room = Math.max(0, Math.min(index < legs ? ahead : Infinity, index > 0 ? behind : Infinity));
      const handle = clamp(slope / 3, -room, room);
      before[joint] -= handle;
      after[joint] += handle;
    }
    return { before, after };
  });
  return waypoints.slice(1).map((to, leg) => [waypoints[leg], handles[leg].after, handles[leg + 1].before, to]);
}

/** The two parts of a piece on either side of a share of it, by de Casteljau's algorithm. */
export function split(piece: Piece, share: number): [Piece, Piece] {
  const [before, after]: Joints[][] = [[], []];
  for (let points = piece; points.length; points = pointsBetween(points, share)) {
    before.push(points[0]);
    after.unshift(points[points.length - 1]);
  }
  return [before, after];
}

function pointsBetween(points: Piece, share: number): Piece {
  return points.slice(1).map((point, index) => interpolate(points[index], point, share));
}

/** A part of a piece that is shorter than this share of it has no direction that rounding leaves intact. */
const MIN_SHARE = 1e-6;

/** The part of a path between two shares of it. */
export function partOf(path: Path, from: number, to: number): Path {
  return path.flatMap((piece, index) => {
    const [first, last] = [from, to].map((share) => clamp(share * path.length - index, 0, 1));
    if (last - first < MIN_SHARE) return [];
    const head = last < 1 ? split(piece, last)[0] : piece;
    return [first > 0 ? split(head, first / last)[1] : head];
  });
}

/** A point of a path, and a step of any length along its direction there. */
export interface Tangent {
  point: Joints;
  step: Joints;
}

export function tangentAt(path: Path, share: number): Tangent {
  const index = Math.min(path.length - 1, Math.floor(share * path.length));
  let points = path[index];
  const within = share * path.length - index;
  while (points.length > 2) points = pointsBetween(points, within);
  const [from, to] = points;
  const point = within === 1 ? endOf(path) : interpolate(from, to, within);
  return { point, step: to.map((value, joint) => value - from[joint]) };
}
