// The fastest way along a path, by reachability analysis (TOPP-RA: Pham and Pham, 2018). A rate is how fast the share
// of a piece grows, in 1/s. Its square changes evenly over each interval of a grid, which makes each limit linear.
import { clamp } from "../geometry/vector.ts";
import { type JointLimits, jointDistance } from "../joint-space.ts";
import type { Path, Piece } from "./path.ts";

/** A curve has more intervals the more it bends. */
const INTERVALS = { min: 4, max: 64, perBend: 64 };
/** An arm may reach its top speed in a small part of an interval, so the one beside a stop is cut at these shares. */
const CUTS_BESIDE_STOP = [1 / 16, 1 / 4];
/** Pieces whose directions differ by more than this meet at a corner, where the arm stops. */
const CORNER_RAD = 1e-6;
const MIN_LENGTH_RAD = 1e-12;

/** A time during which a piece is travelled with an even change of rate. */
export interface Phase {
  /** n×4: for each joint, the coefficients of its position in the share of the piece, from the constant up. */
  cubics: number[];
  /** At its start. */
  share: number;
  rate: number;
  /** In 1/s². */
  acceleration: number;
  durationS: number;
}

/** With x and y for the squared rates at its start and end. */
interface Interval {
  cubics: number[];
  from: number;
  to: number;
  isStraight: boolean;
  maxX: number;
  maxY: number;
  /** Pairs p, q of positive weights. The accelerations are within their limits if each has |p x - q y| ≤ 1. */
  weights: number[];
  /** The next interval's x, for each unit of this one's y. It is 1 within a piece. */
  carry: number;
}

/** From rest to rest, with every joint within its speed and acceleration at every instant. */
export function fastestPhases(path: Path, limits: readonly JointLimits[]): Phase[] {
  const intervals = gridOf(path, limits);
  // Backwards: the most from which the arm can still keep to every limit ahead.
  for (let index = intervals.length - 1; index >= 0; index--) {
    const interval = intervals[index];
    if (interval.maxY > 0) interval.maxY = Math.min(interval.maxY, intervals[index + 1].maxX / interval.carry);
    interval.maxX = greatestX(interval);
  }
  // Forwards: as fast as that allows.
  const phases: Phase[] = [];
  let x = 0;
  for (const interval of intervals) {
    const { cubics, from, to, weights } = interval;
    let y = interval.maxY;
    for (let at = 0; at < weights.length; at += 2) y = Math.min(y, (1 + weights[at] * x) / weights[at + 1]);
    if (interval.isStraight) phases.push(...trapezoid(interval, x, y, limits));
    else phases.push(phaseOf(cubics, from, to, x, y));
    x = y * interval.carry;
  }
  return phases;
}

function phaseOf(cubics: number[], from: number, to: number, x: number, y: number): Phase {
  const rate = Math.sqrt(x);
  const durationS = (2 * (to - from)) / (rate + Math.sqrt(y));
  return { cubics, share: from, rate, acceleration: (y - x) / (2 * (to - from)), durationS };
}

/** A straight piece needs no grid: it speeds up, holds its top speed, and slows down. */
function trapezoid({ cubics, weights }: Interval, x: number, y: number, limits: readonly JointLimits[]): Phase[] {
  const gain = 1 / Math.max(...weights);
  const top = Math.min(
    (x + y + gain) / 2,
    ...limits.map(({ maxSpeed }, joint) => (maxSpeed / cubics[4 * joint + 1]) ** 2),
  );
  const [cruiseFrom, cruiseTo] = [(top - x) / gain, 1 - (top - y) / gain];
  return [
    [0, cruiseFrom, x, top],
    [cruiseFrom, cruiseTo, top, top],
    [cruiseTo, 1, top, y],
  ].flatMap(([from, to, first, last]) => (to - from > 1e-12 ? phaseOf(cubics, from, to, first, last) : []));
}

/** The greatest x for which some y meets every limit of an interval. */
function greatestX({ maxX, maxY, weights }: Interval): number {
  let x = maxX;
  for (let at = 0; at < weights.length; at += 2) x = Math.min(x, (1 + weights[at + 1] * maxY) / weights[at]);
  // One joint may need y to be lower than another allows. Then x drops to where those two agree, until all do.
  for (;;) {
    let [ceiling, floor, highest, lowest] = [-1, -1, Infinity, 0];
    for (let at = 0; at < weights.length; at += 2) {
      const centre = weights[at] * x;
      const scale = 1 / weights[at + 1];
      if ((centre + 1) * scale < highest) {
        highest = (centre + 1) * scale;
        ceiling = at;
      }
      if ((centre - 1) * scale > lowest) {
        lowest = (centre - 1) * scale;
        floor = at;
      }
    }
    if (lowest <= highest) return x;
    const agreed =
      (weights[ceiling + 1] + weights[floor + 1]) /
      (weights[floor] * weights[ceiling + 1] - weights[ceiling] * weights[floor + 1]);
    if (!(agreed > 0 && agreed < x)) return x;
    x = agreed;
  }
}

function gridOf(path: Path, limits: readonly JointLimits[]): Interval[] {
  const pieces = path.filter((piece) => piece.some((point) => jointDistance(point, piece[0]) > MIN_LENGTH_RAD));
  const intervals: Interval[] = [];
  let fromRest = true;
  for (const [index, piece] of pieces.entries()) {
    const carry = index + 1 < pieces.length ? carryBetween(piece, pieces[index + 1]) : 0;
    const cubics = cubicsOf(piece);
    const isStraight = piece.length === 2;
    const shares = isStraight ? [0, 1] : sharesOf(piece, fromRest, carry === 0);
    for (let at = 1; at < shares.length; at++)
      intervals.push(intervalOf(cubics, shares[at - 1], shares[at], isStraight, limits));
    const last = intervals[intervals.length - 1];
    fromRest = carry === 0;
    last.carry = carry;
    if (fromRest) last.maxY = 0;
  }
  return intervals;
}

/** The ratio of squared rates that keeps the joints' speeds from one piece into the next, or 0 at a corner. */
function carryBetween(piece: Piece, next: Piece): number {
  const [[a, b], [c, d]] = [piece.slice(-2), next];
  const [leaving, entering] = [jointDistance(a, b), jointDistance(c, d)];
  let turn = 0;
  for (let joint = 0; joint < a.length; joint++)
    turn += ((b[joint] - a[joint]) / leaving - (d[joint] - c[joint]) / entering) ** 2;
  return turn < CORNER_RAD ** 2 ? ((leaving * (piece.length - 1)) / (entering * (next.length - 1))) ** 2 : 0;
}

function cubicsOf([a, b, c, d]: Piece): number[] {
  const cubics: number[] = [];
  for (let joint = 0; joint < a.length; joint++) {
    const first = b[joint] - a[joint];
    if (!c) cubics.push(a[joint], first, 0, 0);
    else {
      const [second, third] = [c[joint] - b[joint], d[joint] - c[joint]];
      cubics.push(a[joint], 3 * first, 3 * (second - first), first - 2 * second + third);
    }
  }
  return cubics;
}

/** The grid of a curved piece, from 0 to 1. */
function sharesOf([a, b, c, d]: Piece, fromRest: boolean, toRest: boolean): number[] {
  let change = 0;
  for (let joint = 0; joint < a.length; joint++)
    change += (a[joint] - 2 * b[joint] + c[joint]) ** 2 + (b[joint] - 2 * c[joint] + d[joint]) ** 2;
  const bend = (3 * Math.sqrt(2 * change)) / (jointDistance(a, b) + jointDistance(b, c) + jointDistance(c, d));
  const count = clamp(Math.ceil(INTERVALS.perBend * bend), INTERVALS.min, INTERVALS.max);
  const shares = [0];
  if (fromRest) shares.push(...CUTS_BESIDE_STOP.map((cut) => cut / count));
  for (let at = 1; at < count; at++) shares.push(at / count);
  if (toRest) shares.push(...CUTS_BESIDE_STOP.map((cut) => 1 - cut / count).reverse());
  shares.push(1);
  return shares;
}

function intervalOf(
  cubics: number[],
  from: number,
  to: number,
  isStraight: boolean,
  limits: readonly JointLimits[],
): Interval {
  const interval: Interval = { cubics, from, to, isStraight, maxX: Infinity, maxY: Infinity, weights: [], carry: 1 };
  const width = to - from;
  for (let joint = 0; joint < limits.length; joint++) {
    const { maxSpeed, maxAcceleration } = limits[joint];
    const b = cubics[4 * joint + 1];
    const c = cubics[4 * joint + 2];
    const d = cubics[4 * joint + 3];
    const bendFrom = 2 * c + 6 * d * from;
    const bendTo = 2 * c + 6 * d * to;
    // The Bernstein coefficients of the joint's slope.
    const slopeFrom = b + from * (2 * c + 3 * d * from);
    const slopeMid = slopeFrom + (width * bendFrom) / 2;
    const slopeTo = b + to * (2 * c + 3 * d * to);
    const bulge = Math.abs(slopeMid - (slopeFrom + slopeTo) / 2) / 2;
    limitSpeed(interval, (Math.abs(slopeFrom) + bulge) / maxSpeed, (Math.abs(slopeTo) + bulge) / maxSpeed);
    // Its acceleration is a parabola over the interval, which stays between its three Bernstein coefficients.
    const half = 1 / (2 * width);
    limitAcceleration(interval, bendFrom - half * slopeFrom, half * slopeFrom, maxAcceleration);
    if (isStraight) continue;
    limitAcceleration(interval, bendTo / 2 - half * slopeMid, bendFrom / 2 + half * slopeMid, maxAcceleration);
    limitAcceleration(interval, -half * slopeTo, bendTo + half * slopeTo, maxAcceleration);
  }
  return interval;
}

/**
 * For a joint whose slope, over its top speed, stays under the line from `first` to `last`. The most that the squared
 * rate may be is then convex, so its tangent at the middle is safe all along.
 */
function limitSpeed(interval: Interval, first: number, last: number): void {
  const middle = (first + last) / 2;
  const tilt = (last - first) / middle;
  const isGentle = Math.abs(tilt) < 0.5;
  const flat = 1 / (isGentle ? middle : Math.max(first, last)) ** 2;
  interval.maxX = Math.min(interval.maxX, isGentle ? flat * (1 + tilt) : flat);
  interval.maxY = Math.min(interval.maxY, isGentle ? flat * (1 - tilt) : flat);
}

/** Keeps |onX x + onY y| within `limit`. */
function limitAcceleration(interval: Interval, onX: number, onY: number, limit: number): void {
  if (onX * onY < 0) {
    interval.weights.push(Math.abs(onX) / limit, Math.abs(onY) / limit);
    return;
  }
  // Where a joint turns back, a greater x would force a smaller y, and could stall the arm. So they share the limit.
  const most = limit / Math.abs(onX + onY);
  interval.maxX = Math.min(interval.maxX, most);
  interval.maxY = Math.min(interval.maxY, most);
}
