// A path is shortened as a string is pulled taut. Each pull moves its waypoints towards the straight line between its
// ends. Where that makes two shapes collide, their gap becomes a linear constraint on the next pull, so the string
// slides round them (after Campana, Lamiraux and Laumond, 2016).

import {
  addScaledTo,
  clampInPlace,
  interpolate,
  type Joints,
  jointDistance,
  jointDot,
  pathLength,
} from "../joint-space.ts";
import type { Blocker, FreeSpace } from "./free-space.ts";

/** A path with fewer legs has its longest cut in two, so that it can bend. */
const MIN_LEGS = 3;
const MAX_PULLS = 20;
/** The share of the way to the straight line that the first pull goes, and what a blocked pull multiplies it by. */
const FIRST_PULL_SHARE = 0.5;
const BACK_OFF = 0.85;
/** A pull that would shorten the path by less than this share is not worth its checks. */
const MIN_GAIN_SHARE = 0.01;
/** A pull moves each constrained gap half-way towards this much spare, which leaves room to blend corners. */
const SPARE_M = 0.02;
const SOLVER_PASSES = 4;

/** Two shapes that a pull must keep apart, at one point of one leg. */
interface Constraint {
  blocker: Blocker;
  leg: number;
  gradient: Joints;
  /** How much the pull must widen their gap, in metres. */
  widening: number;
  /** How hard it pushes on the string. */
  force: number;
}

/** A shorter path with the same ends, whose lines are all clear. The line between those ends was found blocked. */
export function shorten(space: FreeSpace, rough: Joints[]): Joints[] {
  // A line that only just keeps its margin may be blocked from one end, and proved clear from the other.
  if (rough.length <= 2) return rough;
  return dropWaypoints(space, pullTaut(space, withMinLegs(dropWaypoints(space, rough))));
}

function dropWaypoints(space: FreeSpace, path: Joints[]): Joints[] {
  const kept = [path[0]];
  for (let from = 0, last = path.length - 1; from < last; ) {
    let to = from === 0 ? last - 1 : last;
    while (to > from + 1 && !space.canTravel(path[from], path[to])) to--;
    kept.push(path[to]);
    from = to;
  }
  return kept;
}

function withMinLegs(path: Joints[]): Joints[] {
  if (path.length > MIN_LEGS) return path;
  const lengths = path.slice(1).map((to, leg) => jointDistance(path[leg], to));
  const leg = lengths.indexOf(Math.max(...lengths));
  return withMinLegs(path.toSpliced(leg + 1, 0, interpolate(path[leg], path[leg + 1], 0.5)));
}

function pullTaut(space: FreeSpace, slack: Joints[]): Joints[] {
  let path = slack;
  let length = pathLength(path);
  let constraints: Constraint[] = [];
  let share = FIRST_PULL_SHARE;
  let leg = 0;
  for (let pull = 0; pull < MAX_PULLS; pull++) {
    const next = pulled(space, path, share, constraints);
    const nextLength = pathLength(next);
    if (length - nextLength < MIN_GAIN_SHARE * length * Math.min(1, 2 * share)) break;
    const blocked = blockedLeg(space, next, leg);
    if (blocked === undefined) {
      [path, length, share] = [next, nextLength, Math.min(1, 2 * share)];
      constraints = constraints
        .filter(({ force }) => force > 0)
        .map(({ blocker, leg }) => constraintOf(blocker, next, leg));
      continue;
    }
    leg = blocked;
    share *= BACK_OFF;
    const blocker = space.lastBlocker();
    if (blocker) constraints.push(constraintOf(blocker, path, leg));
  }
  return path;
}

/** Starts at the leg `first`, since the one that was blocked last is the likeliest. */
function blockedLeg(space: FreeSpace, path: Joints[], first: number): number | undefined {
  for (let count = 0; count < path.length - 1; count++) {
    const leg = (first + count) % (path.length - 1);
    if (!space.canTravel(path[leg], path[leg + 1])) return leg;
  }
  return undefined;
}

/** Measured on a path that is clear, where the way out is well defined. */
function constraintOf(blocker: Blocker, path: Joints[], leg: number): Constraint {
  const gradient = new Float64Array(path[0].length);
  const spare = blocker.spareAt(interpolate(path[leg], path[leg + 1], blocker.share), gradient);
  return { blocker, leg, gradient, widening: (SPARE_M - spare) / 2, force: 0 };
}

/** The path moved `share` of the way to the straight line, and then bent as little as meets the constraints. */
function pulled({ limits }: FreeSpace, path: Joints[], share: number, constraints: Constraint[]): Joints[] {
  const last = path.length - 1;
  const places = placesAlong(path);
  const next = [path[0]];
  for (let at = 1; at < last; at++) {
    // Towards its place on the straight line, with one new array.
    const joints = interpolate(path[at], path[0], share);
    addScaledTo(joints, path[last], share * places[at]);
    addScaledTo(joints, path[0], -share * places[at]);
    next.push(joints);
  }
  next.push(path[last]);
  const rows = constraints.map((constraint) => rowOf(constraint, path, places));
  // One constraint is met in one pass.
  for (let pass = 0; pass < (rows.length > 1 ? SOLVER_PASSES : 1); pass++) for (const row of rows) enforce(row, next);
  for (let at = 1; at < last; at++) clampInPlace(limits, next[at]);
  return next;
}

/** How far along the path each waypoint is, from 0 to 1. No two are at one place. */
function placesAlong(path: Joints[]): number[] {
  const least = pathLength(path) / 50;
  const places = [0];
  for (let at = 1; at < path.length; at++)
    places.push(places[at - 1] + Math.max(least, jointDistance(path[at - 1], path[at])));
  const total = places[path.length - 1];
  for (let at = 1; at < path.length; at++) places[at] /= total;
  return places;
}

/** A constraint, as one pull solves it. */
interface Row {
  constraint: Constraint;
  /** How far each waypoint moves along the gradient, for a unit force. */
  response: number[];
  /** What `alongGradient` must at least be, and how much a unit force adds to it. */
  least: number;
  compliance: number;
}

function rowOf(constraint: Constraint, path: Joints[], places: number[]): Row {
  const { blocker, leg, gradient, widening } = constraint;
  const { share } = blocker;
  constraint.force = 0;
  const response: number[] = [];
  for (const place of places)
    response.push((1 - share) * deflection(place, places[leg]) + share * deflection(place, places[leg + 1]));
  const compliance = jointDot(gradient, gradient) * ((1 - share) * response[leg] + share * response[leg + 1]) + 1e-12;
  return { constraint, response, least: alongGradient(constraint, path) + widening, compliance };
}

/** How far along a constraint's gradient its point of a path is. */
function alongGradient({ blocker: { share }, leg, gradient }: Constraint, path: Joints[]): number {
  return (1 - share) * jointDot(gradient, path[leg]) + share * jointDot(gradient, path[leg + 1]);
}

/** One step of Hildreth's method: sets a constraint's force to what just meets it, or to nothing, and moves `path`. */
function enforce({ constraint, response, least, compliance }: Row, path: Joints[]): void {
  const change = Math.max(-constraint.force, (least - alongGradient(constraint, path)) / compliance);
  if (change === 0) return;
  constraint.force += change;
  for (let at = 1; at < path.length - 1; at++) addScaledTo(path[at], constraint.gradient, change * response[at]);
}

/** How far a taut string of unit length moves at one place, for a unit force at another. */
function deflection(place: number, pushed: number): number {
  return Math.min(place, pushed) * (1 - Math.max(place, pushed));
}
