// Decides for two shapes whose spheres are near: they are clear, they are too close, or the interval must be cut up.

import { splat } from "../../../platform/assembly/simd";
import { clearanceOf, exceptionsEnd, kindOf } from "./clearance";
import { A, B, gap, guessNormal, measure, normal, startFrom, staysApart } from "./distance";
import { Link } from "./link";
import { growTo, none } from "./memory";
import { Kind, Shape } from "./shape";
import { nearObstacle, nearSphere, Sphere, squaredDistance } from "./sphere";

/** More than single precision loses, on an arm a few metres long. */
const ROUNDING_M: f32 = 3e-6;
/**
 * A line is clear if it keeps its clearance everywhere, and is refused at a pose that has less than this much more.
 * Between the two either answer is allowed, which ends the search on a line that just grazes.
 */
const TOLERANCE_SHARE: f32 = 0.1;
const CONTACT_TOLERANCE_M: f32 = 1e-4;
/** GJK's direction is good enough to sweep along once its gap is this near to the distance. See `measure`. */
const ROUGHNESS: f32 = 0.2;

/** A pair of shapes that is undecided in some lanes, or whose gap was measured. */
@unmanaged
export class Finding {
  a: Sphere;
  /** The sphere of `b`, if `b` moves. */
  sphereOfB: Sphere;
  b: Shape;
  carrier: Link;
  lanes: i32;
  gap: f32;
}

export enum Task {
  Line,
  Pose,
  Gaps,
}

let task = Task.Line;
/** The findings are a stack, which ends here. */
export let findingsEnd: usize = 0;
export let blocked = false;
/** The shapes that were too close, and in which lane. */
export let blockedA = none<Shape>();
export let blockedB = none<Shape>();
export let blockedLane = 0;
/** Times a point's acceleration, the most that it leaves its tangent within a lane's interval. */
let curving: f32 = 0;
/** For the links in hand: the last link that carries both, and the room left for their curving and their deviation. */
let carrier = none<Link>();
let curve: f32 = 0;
let stray: f32 = 0;

export function startTask(next: Task): void {
  task = next;
  blocked = false;
  blockedA = none<Shape>();
  findingsEnd = exceptionsEnd();
}

export function dropFindingsFrom(start: usize): void {
  findingsEnd = start;
}

export function setIntervalWidth(width: f64): void {
  curving = f32((width * width) / 8);
}

/** Takes two links in hand, and returns how much wider than its clearance a gap must be for the lanes' tests. */
export function allowanceFor(a: Link, b: Link, common: Link): f32 {
  const depth = common.depth;
  carrier = common;
  curve = curving * (a.acceleration(depth) + b.acceleration(depth)) + ROUNDING_M;
  stray = a.stray(depth) + b.stray(depth);
  return curve + stray;
}

function nearOther(sphere: Sphere, b: Shape, sphereOfB: Sphere, within: f32): i32 {
  return sphereOfB ? nearSphere(sphere, sphereOfB, within) : nearObstacle(sphere, b, within);
}

/** The lanes in which any piece of one shape may come near any piece of the other. */
function nearPieces(a: Sphere, b: Shape, sphereOfB: Sphere, within: f32): i32 {
  const piecesOfB = sphereOfB ? sphereOfB.pieces : sphereOfB;
  let lanes = 0;
  for (let own = a.pieces ? a.pieces : a; own; own = own.next) {
    const near = nearOther(own, b, sphereOfB, within);
    if (!piecesOfB) lanes |= near;
    else if (near & ~lanes)
      for (let piece = piecesOfB; piece; piece = piece.next) lanes |= near & nearSphere(own, piece, within);
  }
  return lanes;
}

/** Sets `blocked`, or adds a finding, or does nothing if the shapes are clear in these lanes. */
export function checkPair(a: Sphere, b: Shape, sphereOfB: Sphere, lanes: i32): void {
  const shape = a.shape;
  const kind = kindOf(shape.group, b.group);
  if (!kind) return;
  const clearance = clearanceOf(shape, b, kind);
  const needed = clearance + stray + curve;
  lanes &= nearPieces(a, b, sphereOfB, max(needed, 0));
  if (!lanes) return;
  if (task === Task.Gaps) {
    poseShapes(shape, b, 0);
    startFrom(guessNormal());
    measure(-Infinity, clearance, 0);
    if (gap < clearance) addFinding(a, b, sphereOfB, 1);
    return;
  }
  const tolerance: f32 = task === Task.Pose ? 0 : clearance < 0 ? CONTACT_TOLERANCE_M : TOLERANCE_SHARE * clearance;
  const least = clearance + stray + tolerance + 2 * ROUNDING_M;
  const spheresAreExact = shape.kind === Kind.Sphere && b.kind <= (sphereOfB ? Kind.Sphere : Kind.Cylinder);
  if (spheresAreExact && clearance >= 0) {
    const apart = a.radius + b.rounding + least;
    const tooClose = lanes & i32x4.bitmask(f32x4.lt(squaredDistance, splat(apart * apart)));
    if (tooClose) block(shape, b, ctz(tooClose));
  } else lanes = undecidedLanes(shape, b, lanes, least, needed);
  if (lanes && !blocked) addFinding(a, b, sphereOfB, lanes);
}

function block(a: Shape, b: Shape, lane: i32): void {
  blocked = true;
  blockedA = a;
  blockedB = b;
  blockedLane = lane;
}

function poseShapes(a: Shape, b: Shape, lane: i32): void {
  A.pose(a, lane, carrier);
  B.pose(b, lane, carrier);
}

/** On the true shapes. Sets `blocked` if they are nearer than `least` at a lane's pose. */
function undecidedLanes(a: Shape, b: Shape, lanes: i32, least: f32, needed: f32): i32 {
  let undecided = 0;
  for (let left = lanes; left; left &= left - 1) {
    const lane = ctz(left);
    poseShapes(a, b, lane);
    startFrom(left === lanes ? guessNormal() : normal);
    if (staysApart(needed)) continue;
    measure(least, task === Task.Pose ? least : Infinity, ROUGHNESS);
    if (staysApart(needed)) continue;
    if (gap < least) {
      block(a, b, lane);
      return 0;
    }
    undecided |= 1 << lane;
  }
  return undecided;
}

function addFinding(a: Sphere, b: Shape, sphereOfB: Sphere, lanes: i32): void {
  const finding = changetype<Finding>(findingsEnd);
  findingsEnd += offsetof<Finding>();
  growTo(findingsEnd);
  finding.a = a;
  finding.sphereOfB = sphereOfB;
  finding.b = b;
  finding.carrier = carrier;
  finding.lanes = lanes;
  finding.gap = gap;
}
