import { absOf, add, cross, dot, lengthOf, mul, mulAdd, splat, sub, vectorOf } from "../../../platform/assembly/simd";
import { Axes, loadAcross, splatAt } from "./axes";
import { allocate, create, List, none } from "./memory";

/**
 * All that one joint carries rigidly, in a frame whose Z is that joint's axis. The first link is the still world.
 * A link is posed at four points of a line at once, one in each lane.
 */
@unmanaged
export class Link {
  /** Its X, Y and Z axes and its origin, in the world. */
  xx: v128;
  xy: v128;
  xz: v128;
  yx: v128;
  yy: v128;
  yz: v128;
  zx: v128;
  zy: v128;
  zz: v128;
  ox: v128;
  oy: v128;
  oz: v128;
  /** Its angular velocity, and the velocity of its point at the world's origin, for half of a lane's interval. */
  wx: v128;
  wy: v128;
  wz: v128;
  vx: v128;
  vy: v128;
  vz: v128;
  /** Its joint's travel from the reference pose at the start of the line, and its travel along the line. */
  start: f64;
  travel: f64;
  ratio: f64;
  joint: i32;
  slides: bool;
  index: i32;
  /** How many joints carry it. */
  depth: i32;
  parent: Link;
  /** Its frame at the reference pose: in the world, and in its parent's frame. */
  reference: Axes;
  mount: Axes;
  /** The farthest that any point of it is from its origin, and from its axis. */
  radius: f32;
  axisRadius: f32;
  /** How far its origin is from its parent's, and from its parent's axis. */
  offset: f32;
  axisOffset: f32;
  /** How far its joint may deviate from the line. */
  deviation: f32;
  /** Two floats for each depth: see `boundMotion`. */
  bounds: usize;

  /** The most that any point's path curves on this line, as seen from the link above it at `depth`. */
  acceleration(depth: i32): f32 {
    return load<f32>(this.bounds + 8 * depth);
  }

  /** The most that the joints' deviations move any point, as seen from that link. */
  stray(depth: i32): f32 {
    return load<f32>(this.bounds + 8 * depth, 4);
  }

  /** Takes in a ball in its own frame. */
  enclose(centre: v128, radius: f32): void {
    this.radius = max(this.radius, lengthOf(centre) + radius);
    this.axisRadius = max(this.axisRadius, fromAxis(centre) + radius);
  }
}

export let links: List<Link> = none<List<Link>>();

export function startLinks(count: i32): void {
  links = List.of<Link>(count + 1);
  const world = newLink(0);
  world.reference.orient(vectorOf(1, 0, 0), vectorOf(0, 0, 1));
  world.xx = world.yy = world.zz = splat(1);
}

/** A parent comes before its children. The anchor and the axis are in the world, at the reference pose. */
export function addLink(
  parentIndex: i32,
  joint: i32,
  ratio: f64,
  slides: bool,
  anchorX: f32,
  anchorY: f32,
  anchorZ: f32,
  axisX: f32,
  axisY: f32,
  axisZ: f32,
): void {
  const parent = links.at(parentIndex);
  const link = newLink(parent.depth + 1);
  link.parent = parent;
  link.joint = joint;
  link.ratio = ratio;
  link.slides = slides;
  const axis = vectorOf(axisX, axisY, axisZ);
  const across = cross(axis, abs(axisX) < 0.6 ? vectorOf(1, 0, 0) : vectorOf(0, 1, 0));
  link.reference.orient(mul(across, splat(1 / lengthOf(across))), axis);
  link.reference.origin = vectorOf(anchorX, anchorY, anchorZ);
  link.mount.orient(parent.reference.inward(link.reference.x), parent.reference.inward(axis));
  link.mount.origin = parent.reference.inward(sub(link.reference.origin, parent.reference.origin));
  link.offset = parent.depth > 0 ? lengthOf(link.mount.origin) : 0;
  link.axisOffset = fromAxis(link.mount.origin);
}

function newLink(depth: i32): Link {
  const link = create<Link>();
  link.index = links.length;
  link.depth = depth;
  link.reference = create<Axes>();
  link.mount = create<Axes>();
  link.bounds = allocate(8 * (depth + 1));
  links.push(link);
  return link;
}

function fromAxis(point: v128): f32 {
  return lengthOf(mul(point, vectorOf(1, 1, 0)));
}

/** The last link that carries both. Its motion cannot change the gap between them. */
export function commonCarrier(a: Link, b: Link): Link {
  while (a !== b) {
    if (a.depth > b.depth) a = a.parent;
    else b = b.parent;
  }
  return a;
}

/**
 * Bounds the motion of every point of a link on the present line, over shares of it from 0 to 1. A point's second
 * derivative by two joints is at most its distance from the outer one's axis, and these are summed from the tip inwards.
 * Returns the farthest that any point can be from the first joint.
 */
export function boundMotion(tip: Link): f32 {
  let fromOrigin = tip.radius;
  let lever = tip.axisRadius;
  let speed: f32 = 0;
  let acceleration: f32 = 0;
  let stray: f32 = 0;
  for (let link = tip; link.depth > 0; link = link.parent) {
    const travel = f32(abs(link.travel));
    if (link.slides) {
      fromOrigin += f32(max(abs(link.start), abs(link.start + link.travel))) + link.deviation;
      lever = 1;
    } else acceleration += travel * (travel * lever + 2 * speed);
    speed += travel * lever;
    stray += link.deviation * lever;
    store<f32>(tip.bounds + 8 * (link.depth - 1), acceleration);
    store<f32>(tip.bounds + 8 * (link.depth - 1), stray, 4);
    lever = fromOrigin + link.axisOffset;
    fromOrigin += link.offset;
  }
  return fromOrigin;
}

/** Counts the calls of `poseLinks`, so that a sphere knows when its place is out of date. */
export let poseCount: u32 = 0;

/** Poses every link at the middles of four intervals of the line, which start at the share `from` and are `width` long. */
export function poseLinks(from: f64, width: f64): void {
  poseCount++;
  for (let index = 1; index < links.length; index++) {
    const link = links.at(index);
    const start = link.start + from * link.travel;
    const step = splat(f32(width * link.travel));
    // Whole turns are taken off in double precision.
    const wound = link.slides ? start : start - 2 * Math.PI * nearest(start * (0.5 / Math.PI));
    pose(link, mulAdd(step, f32x4(0.5, 1.5, 2.5, 3.5), splat(f32(wound))), mul(step, splat(0.5)));
  }
}

/** Written out in numbers, which stay in registers. */
function pose(link: Link, travel: v128, rate: v128): void {
  const up = link.parent;
  const mount = link.mount;
  let a = splatAt(mount, 0);
  let b = splatAt(mount, 1);
  let c = splatAt(mount, 2);
  let xx = dot(up.xx, up.yx, up.zx, a, b, c);
  let xy = dot(up.xy, up.yy, up.zy, a, b, c);
  let xz = dot(up.xz, up.yz, up.zz, a, b, c);
  a = splatAt(mount, 8);
  b = splatAt(mount, 9);
  c = splatAt(mount, 10);
  const zx = dot(up.xx, up.yx, up.zx, a, b, c);
  const zy = dot(up.xy, up.yy, up.zy, a, b, c);
  const zz = dot(up.xz, up.yz, up.zz, a, b, c);
  a = splatAt(mount, 12);
  b = splatAt(mount, 13);
  c = splatAt(mount, 14);
  let ox = add(up.ox, dot(up.xx, up.yx, up.zx, a, b, c));
  let oy = add(up.oy, dot(up.xy, up.yy, up.zy, a, b, c));
  let oz = add(up.oz, dot(up.xz, up.yz, up.zz, a, b, c));
  // The joint's own velocity: linear for a slide, and angular for a hinge.
  let vx = mul(zx, rate);
  let vy = mul(zy, rate);
  let vz = mul(zz, rate);
  if (link.slides) {
    ox = mulAdd(zx, travel, ox);
    oy = mulAdd(zy, travel, oy);
    oz = mulAdd(zz, travel, oz);
    link.wx = up.wx;
    link.wy = up.wy;
    link.wz = up.wz;
  } else {
    const half = halfAngle(travel);
    const halfSine = sineOf(half);
    const twice = add(halfSine, halfSine);
    const sine = mul(twice, sineOf(sub(splat(f32(Math.PI / 2)), absOf(half))));
    const cosine = sub(splat(1), mul(twice, halfSine));
    a = mulAdd(xx, cosine, mul(minor(zy, xz, zz, xy), sine));
    b = mulAdd(xy, cosine, mul(minor(zz, xx, zx, xz), sine));
    xz = mulAdd(xz, cosine, mul(minor(zx, xy, zy, xx), sine));
    xx = a;
    xy = b;
    link.wx = add(up.wx, vx);
    link.wy = add(up.wy, vy);
    link.wz = add(up.wz, vz);
    a = minor(oy, vz, oz, vy);
    b = minor(oz, vx, ox, vz);
    vz = minor(ox, vy, oy, vx);
    vx = a;
    vy = b;
  }
  link.xx = xx;
  link.xy = xy;
  link.xz = xz;
  link.yx = minor(zy, xz, zz, xy);
  link.yy = minor(zz, xx, zx, xz);
  link.yz = minor(zx, xy, zy, xx);
  link.zx = zx;
  link.zy = zy;
  link.zz = zz;
  link.ox = ox;
  link.oy = oy;
  link.oz = oz;
  link.vx = add(up.vx, vx);
  link.vy = add(up.vy, vy);
  link.vz = add(up.vz, vz);
}

/** One part of a cross product. */
export function minor(a: v128, b: v128, c: v128, d: v128): v128 {
  return sub(mul(a, b), mul(c, d));
}

/** Half of an angle with its whole turns taken off: within a quarter turn of zero. */
function halfAngle(angle: v128): v128 {
  const turns = f32x4.nearest(mul(angle, splat(f32(0.5 / Math.PI))));
  return sub(mul(angle, splat(0.5)), mul(turns, splat(f32(Math.PI))));
}

/** The Taylor series, which within a quarter turn of zero is right to single precision. */
function sineOf(angle: v128): v128 {
  const square = mul(angle, angle);
  let sum = mulAdd(square, splat(-1.0 / 39916800), splat(1.0 / 362880));
  sum = mulAdd(square, sum, splat(-1.0 / 5040));
  sum = mulAdd(square, sum, splat(1.0 / 120));
  sum = mulAdd(square, sum, splat(-1.0 / 6));
  return mulAdd(mul(square, angle), sum, angle);
}

/** One of the six vectors that `Link` starts with, at one lane. */
export function posedVector(link: Link, vector: usize, lane: i32): v128 {
  return loadAcross(changetype<usize>(link) + 48 * vector + 4 * lane);
}
