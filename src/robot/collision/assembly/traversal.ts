// Finds the pairs of shapes whose spheres may come near, at the four poses that the links are in.

import { absOf, add, maxLane, minLane, splat, sub } from "../../../platform/assembly/simd";
import { widest, widestBetweenLinks } from "./clearance";
import { links } from "./link";
import { none } from "./memory";
import { Boxes, levels, nodeAt } from "./obstacle-tree";
import { allowanceFor, blocked, checkPair } from "./pair-check";
import { linkPairs, obstacleLinks, obstacles, trees } from "./scene";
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
    checkObstacles(trees.at(index), lanes);
  }
  for (let pair = linkPairs; pair && !blocked; pair = pair.next) {
    within = widestBetweenLinks + allowanceFor(pair.a, pair.b, pair.carrier);
    checkTrees(trees.at(pair.a.index), trees.at(pair.b.index), lanes);
  }
}

/** Every lane has the box that the link in hand sweeps in all four intervals. */
const SWEPT = changetype<Boxes>(memory.data(offsetof<Boxes>(), 16));

function checkObstacles(root: Sphere, lanes: i32): void {
  root.place();
  const radius = splat(root.radius + within);
  const spanX = add(absOf(root.ux), radius);
  const spanY = add(absOf(root.uy), radius);
  const spanZ = add(absOf(root.uz), radius);
  SWEPT.lowX = minLane(sub(root.x, spanX));
  SWEPT.lowY = minLane(sub(root.y, spanY));
  SWEPT.lowZ = minLane(sub(root.z, spanZ));
  SWEPT.highX = maxLane(add(root.x, spanX));
  SWEPT.highY = maxLane(add(root.y, spanY));
  SWEPT.highZ = maxLane(add(root.z, spanZ));
  checkNode(root, levels.length - 1, 0, lanes);
}

function checkNode(root: Sphere, level: i32, index: i32, lanes: i32): void {
  for (let near = nodeAt(level, index).overlaps(SWEPT); near && !blocked; near &= near - 1) {
    const child = 4 * index + ctz(near);
    if (level > 0) checkNode(root, level - 1, child, lanes);
    else if (load<u32>(obstacleLinks + 4 * child) & (1 << root.link.index)) checkTree(root, obstacles.at(child), lanes);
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
