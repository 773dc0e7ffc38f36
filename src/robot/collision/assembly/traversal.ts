// Finds the pairs of shapes whose spheres may come near, at the four poses that the links are in.

import { absOf, add, maxLane, minLane, splat, sub } from "../../../platform/assembly/simd";
import { widest, widestBetweenLinks } from "./clearance";
import { Link, links } from "./link";
import { none } from "./memory";
import { allowanceFor, blocked, checkPair } from "./pair-check";
import { Boxes, linkPairs, obstacleBoxes, obstacleLinks, obstacles, trees } from "./scene";
import { Shape } from "./shape";
import { nearObstacle, nearSphere, Sphere } from "./sphere";

/** Spheres that stay farther apart than this are clear. */
let within: f32 = 0;

export function checkAllPairs(lanes: i32): void {
  const world = links.at(0);
  // The outer links hit the most, and a line that is blocked should be known for it soon.
  for (let index = links.length - 1; index > 0 && !blocked; index--) {
    const link = links.at(index);
    if (!trees.at(index)) continue;
    within = widest + allowanceFor(link, world, world);
    checkObstacles(link, lanes);
  }
  for (let pair = linkPairs; pair && !blocked; pair = pair.next) {
    within = widestBetweenLinks + allowanceFor(pair.a, pair.b, pair.carrier);
    checkTrees(trees.at(pair.a.index), trees.at(pair.b.index), lanes);
  }
}

/** Compares the box of all that the link sweeps with those of the obstacles, four at a time. */
function checkObstacles(link: Link, lanes: i32): void {
  const root = trees.at(link.index);
  root.place();
  const radius = splat(root.radius + within);
  const spanX = add(absOf(root.ux), radius);
  const spanY = add(absOf(root.uy), radius);
  const spanZ = add(absOf(root.uz), radius);
  const lowX = minLane(sub(root.x, spanX));
  const lowY = minLane(sub(root.y, spanY));
  const lowZ = minLane(sub(root.z, spanZ));
  const highX = maxLane(add(root.x, spanX));
  const highY = maxLane(add(root.y, spanY));
  const highZ = maxLane(add(root.z, spanZ));
  const bit = 1 << link.index;
  for (let start = 0, at = obstacleBoxes; start < obstacles.length; start += 4, at += offsetof<Boxes>()) {
    const boxes = changetype<Boxes>(at);
    const inX = v128.and(f32x4.le(boxes.lowX, highX), f32x4.ge(boxes.highX, lowX));
    const inY = v128.and(f32x4.le(boxes.lowY, highY), f32x4.ge(boxes.highY, lowY));
    const inZ = v128.and(f32x4.le(boxes.lowZ, highZ), f32x4.ge(boxes.highZ, lowZ));
    for (let near = i32x4.bitmask(v128.and(v128.and(inX, inY), inZ)); near; near &= near - 1) {
      const index = start + ctz(near);
      if (load<u32>(obstacleLinks + 4 * index) & bit) checkTree(root, obstacles.at(index), lanes);
      if (blocked) return;
    }
  }
}

function checkTree(sphere: Sphere, obstacle: Shape, lanes: i32): void {
  lanes &= nearObstacle(sphere, obstacle, within);
  if (!lanes) return;
  if (sphere.shape) {
    checkPair(sphere, obstacle, none<Sphere>(), lanes);
    return;
  }
  checkTree(sphere.left, obstacle, lanes);
  if (!blocked) checkTree(sphere.right, obstacle, lanes);
}

function checkTrees(a: Sphere, b: Sphere, lanes: i32): void {
  lanes &= nearSphere(a, b, within);
  if (!lanes) return;
  if (a.shape && b.shape) checkPair(a, b.shape, b, lanes);
  else if (b.shape || (!a.shape && a.radius > b.radius)) {
    checkTrees(a.left, b, lanes);
    if (!blocked) checkTrees(a.right, b, lanes);
  } else {
    checkTrees(a, b.left, lanes);
    if (!blocked) checkTrees(a, b.right, lanes);
  }
}
