import { absOf, add, clamp, div, dot, maxOf, mul, splat, sub } from "../../../platform/assembly/simd";
import { splatAt } from "./axes";
import { Link, minor, poseCount } from "./link";
import { Kind, Shape } from "./shape";

/** A sphere that encloses a part of a link. */
@unmanaged
export class Sphere {
  /** Its centre in the link's frame, and then its radius. */
  ball: v128;
  /** Its centre in the world at each of the four poses, once `place` has run. */
  x: v128;
  y: v128;
  z: v128;
  /** How far the centre would go in half of the lane's interval, at its velocity there. */
  ux: v128;
  uy: v128;
  uz: v128;
  placedAt: u32;
  link: Link;
  /** In a link's tree, a sphere has either a shape or two children. */
  shape: Shape;
  left: Sphere;
  right: Sphere;
  /** A long shape's sphere leads to a row of smaller ones, which enclose it more tightly. */
  pieces: Sphere;
  next: Sphere;

  get radius(): f32 {
    return load<f32>(changetype<usize>(this), 12);
  }

  place(): void {
    if (this.placedAt !== poseCount) placeSphere(this);
  }
}

function placeSphere(sphere: Sphere): void {
  const link = sphere.link;
  const a = splatAt(sphere, 0);
  const b = splatAt(sphere, 1);
  const c = splatAt(sphere, 2);
  const x = add(link.ox, dot(link.xx, link.yx, link.zx, a, b, c));
  const y = add(link.oy, dot(link.xy, link.yy, link.zy, a, b, c));
  const z = add(link.oz, dot(link.xz, link.yz, link.zz, a, b, c));
  sphere.x = x;
  sphere.y = y;
  sphere.z = z;
  sphere.ux = add(link.vx, minor(link.wy, z, link.wz, y));
  sphere.uy = add(link.vy, minor(link.wz, x, link.wx, z));
  sphere.uz = add(link.vz, minor(link.wx, y, link.wy, x));
  sphere.placedAt = poseCount;
}

/** Set by the tests below: the squared distance from the sphere's centre to the other's core, at each pose. */
export let squaredDistance: v128 = f32x4.splat(0);

/**
 * A bit for each lane in which a point may come within `radius` of a convex core. `e` is from the core's nearest point,
 * and `u` is the point's travel each way. The core lies behind the plane across `e`, so only travel along `e` counts.
 */
function closing(ex: v128, ey: v128, ez: v128, ux: v128, uy: v128, uz: v128, radius: v128): i32 {
  const squared = dot(ex, ey, ez, ex, ey, ez);
  squaredDistance = squared;
  // |e| − |e·u| / |e| > radius, with no root or division.
  const left = sub(squared, absOf(dot(ex, ey, ez, ux, uy, uz)));
  return 15 ^ i32x4.bitmask(f32x4.gt(mul(left, absOf(left)), mul(mul(radius, radius), squared)));
}

/** The lanes in which two spheres may come within `gap` of each other. */
export function nearSphere(a: Sphere, b: Sphere, gap: f32): i32 {
  a.place();
  b.place();
  const radius = splat(a.radius + b.radius + gap);
  return closing(
    sub(a.x, b.x),
    sub(a.y, b.y),
    sub(a.z, b.z),
    sub(a.ux, b.ux),
    sub(a.uy, b.uy),
    sub(a.uz, b.uz),
    radius,
  );
}

/** The lanes in which a sphere may come within `gap` of a still shape. An ellipsoid or a hull counts as its box. */
export function nearObstacle(sphere: Sphere, obstacle: Shape, gap: f32): i32 {
  sphere.place();
  const dx = sub(sphere.x, splatAt(obstacle, 12));
  const dy = sub(sphere.y, splatAt(obstacle, 13));
  const dz = sub(sphere.z, splatAt(obstacle, 14));
  const x = alongAxis(obstacle, 0, dx, dy, dz);
  const y = alongAxis(obstacle, 4, dx, dy, dz);
  const z = alongAxis(obstacle, 8, dx, dy, dz);
  let ex: v128;
  let ey: v128;
  if (obstacle.kind === Kind.Cylinder) {
    const fromAxis = f32x4.sqrt(add(mul(x, x), mul(y, y)));
    const share = maxOf(splat(0), sub(splat(1), div(splatAt(obstacle, 16), fromAxis)));
    ex = mul(x, share);
    ey = mul(y, share);
  } else {
    ex = beyond(x, splatAt(obstacle, 16));
    ey = beyond(y, splatAt(obstacle, 17));
  }
  return closing(
    ex,
    ey,
    beyond(z, splatAt(obstacle, 18)),
    alongAxis(obstacle, 0, sphere.ux, sphere.uy, sphere.uz),
    alongAxis(obstacle, 4, sphere.ux, sphere.uy, sphere.uz),
    alongAxis(obstacle, 8, sphere.ux, sphere.uy, sphere.uz),
    splat(sphere.radius + obstacle.rounding + gap),
  );
}

function alongAxis(shape: Shape, axis: usize, x: v128, y: v128, z: v128): v128 {
  return dot(splatAt(shape, axis), splatAt(shape, axis + 1), splatAt(shape, axis + 2), x, y, z);
}

function beyond(value: v128, half: v128): v128 {
  return sub(value, clamp(value, f32x4.neg(half), half));
}
