// The box that one point of the arm, its tool, must stay in.

import {
  absOf,
  add,
  dot,
  maxOf,
  minOf,
  splat,
  splatX,
  splatY,
  splatZ,
  sub,
  vectorOf,
} from "../../../platform/assembly/simd";
import { links } from "./link";
import { create, none } from "./memory";
import { allowanceFor } from "./pair-check";
import { Sphere } from "./sphere";

/** A line may slide along a face of the box. It is refused once it is this far out, and never passes at twice this. */
const TOLERANCE_M: f32 = 1e-4;

let tool = none<Sphere>();
let centre = f32x4.splat(0);
let half = f32x4.splat(0);
let allowed: f32 = 0;

export function forgetToolBox(): void {
  tool = none<Sphere>();
}

/** The tool's point at the reference pose, then the box's centre and half-extents. It may be `outside` metres out. */
export function setToolBox(
  linkIndex: i32,
  outside: f32,
  toolX: f32,
  toolY: f32,
  toolZ: f32,
  x: f32,
  y: f32,
  z: f32,
  halfX: f32,
  halfY: f32,
  halfZ: f32,
): void {
  const link = links.at(linkIndex);
  const point = create<Sphere>();
  point.link = link;
  point.ball = link.reference.inward(sub(vectorOf(toolX, toolY, toolZ), link.reference.origin));
  link.enclose(point.ball, 0);
  tool = point;
  centre = vectorOf(x, y, z);
  half = vectorOf(halfX, halfY, halfZ);
  allowed = outside + 2 * TOLERANCE_M;
}

/** The signed distance from the box. It is convex, so along a straight line it is greatest at an end. */
function outsideBy(x: v128, y: v128, z: v128): v128 {
  const overX = sub(absOf(sub(x, splatX(centre))), splatX(half));
  const overY = sub(absOf(sub(y, splatY(centre))), splatY(half));
  const overZ = sub(absOf(sub(z, splatZ(centre))), splatZ(half));
  const zero = splat(0);
  const outX = maxOf(zero, overX);
  const outY = maxOf(zero, overY);
  const outZ = maxOf(zero, overZ);
  const inside = minOf(zero, maxOf(maxOf(overX, overY), overZ));
  return add(inside, f32x4.sqrt(dot(outX, outY, outZ, outX, outY, outZ)));
}

/** The lanes in which the tool may leave the box, or -1 if it is out at one of the poses. */
export function lanesLeavingBox(): i32 {
  const point = tool;
  if (!point) return 0;
  point.place();
  const strict = splat(allowed - TOLERANCE_M - point.link.stray(0));
  if (v128.any_true(f32x4.gt(outsideBy(point.x, point.y, point.z), strict))) return -1;
  const ahead = outsideBy(add(point.x, point.ux), add(point.y, point.uy), add(point.z, point.uz));
  const behind = outsideBy(sub(point.x, point.ux), sub(point.y, point.uy), sub(point.z, point.uz));
  const world = links.at(0);
  return i32x4.bitmask(f32x4.gt(maxOf(ahead, behind), splat(allowed - allowanceFor(point.link, world, world))));
}
