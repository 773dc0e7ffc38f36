import {
  add,
  first,
  inner,
  lengthOf,
  maxLane,
  maxOf,
  minOf,
  mul,
  mulAdd,
  splat,
  sub,
  vectorOf,
} from "../../../platform/assembly/simd";
import { Link } from "./link";
import { create, List } from "./memory";
import { Shape } from "./shape";
import { Sphere } from "./sphere";

const MAX_PIECES: f32 = 8;

function newSphere(link: Link, centre: v128, radius: f32): Sphere {
  const sphere = create<Sphere>();
  sphere.ball = f32x4.replace_lane(centre, 3, radius);
  sphere.link = link;
  link.enclose(centre, 0);
  return sphere;
}

/** The unit vector of the axis along which `size` is greatest. */
function longestAxis(size: v128): v128 {
  const axis = ctz(i32x4.bitmask(f32x4.eq(size, maxLane(size))));
  return vectorOf(f32(axis === 0), f32(axis === 1), f32(axis === 2));
}

/** The leaf for a moving shape. A long shape also gets a row of spheres that enclose the cylinder around it. */
export function leafOf(shape: Shape): Sphere {
  const leaf = newSphere(shape.link, shape.origin, shape.radius + shape.rounding);
  leaf.shape = shape;
  shape.link.enclose(shape.origin, leaf.radius);
  const axis = longestAxis(shape.half);
  const halfLength = first(inner(shape.half, axis));
  const thickness = shape.radiusAbout(axis);
  const count = i32(min(MAX_PIECES, ceil((halfLength * 1.5) / max(thickness + shape.rounding, 1e-9))));
  const reach = halfLength / f32(count);
  for (let index = 0; count > 1 && index < count; index++) {
    const centre = mulAdd(shape.outward(axis), splat(f32(index * 2 + 1) * reach - halfLength), shape.origin);
    const piece = newSphere(shape.link, centre, sqrt(thickness * thickness + reach * reach) + shape.rounding);
    piece.next = leaf.pieces;
    leaf.pieces = piece;
  }
  return leaf;
}

/** A tree over the leaves from `start` up to `end`, which it reorders. Each sphere's box is cut across its length. */
export function treeOf(leaves: List<Sphere>, start: i32, end: i32): Sphere {
  if (end - start === 1) return leaves.at(start);
  const mask = vectorOf(1, 1, 1);
  let low = splat(Infinity);
  let high = splat(-Infinity);
  let lowCentre = low;
  let highCentre = high;
  for (let index = start; index < end; index++) {
    const leaf = leaves.at(index);
    low = minOf(low, sub(leaf.ball, splat(leaf.radius)));
    high = maxOf(high, add(leaf.ball, splat(leaf.radius)));
    lowCentre = minOf(lowCentre, leaf.ball);
    highCentre = maxOf(highCentre, leaf.ball);
  }
  const centre = mul(add(low, high), splat(0.5));
  const axis = longestAxis(mul(sub(highCentre, lowCentre), mask));
  const cut = first(inner(add(lowCentre, highCentre), axis)) / 2;
  let radius: f32 = 0;
  let middle = start;
  for (let index = start; index < end; index++) {
    const leaf = leaves.at(index);
    radius = max(radius, lengthOf(sub(leaf.ball, centre)) + leaf.radius);
    if (first(inner(leaf.ball, axis)) >= cut) continue;
    leaves.set(index, leaves.at(middle));
    leaves.set(middle++, leaf);
  }
  // Leaves with one centre cannot be told apart by a cut.
  if (middle === start || middle === end) middle = (start + end) >> 1;
  const node = newSphere(leaves.at(start).link, centre, radius);
  node.left = treeOf(leaves, start, middle);
  node.right = treeOf(leaves, middle, end);
  return node;
}
