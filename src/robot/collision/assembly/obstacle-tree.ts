// A tree of boxes along the world's axes, over the obstacles in the order given: neighbours there are mostly neighbours
// in space. Each node holds the boxes of four obstacles, or of four nodes of the level below.

import {
  absOf,
  add,
  gather,
  maxLane,
  minLane,
  mulAdd,
  splat,
  splatX,
  splatY,
  splatZ,
  sub,
} from "../../../platform/assembly/simd";
import { storeAcross } from "./axes";
import { allocate, List, none } from "./memory";
import { Shape } from "./shape";

@unmanaged
export class Boxes {
  lowX: v128;
  lowY: v128;
  lowZ: v128;
  highX: v128;
  highY: v128;
  highZ: v128;

  /** A bit for each lane in which the two boxes overlap. */
  overlaps(other: Boxes): i32 {
    const inX = v128.and(f32x4.le(this.lowX, other.highX), f32x4.ge(this.highX, other.lowX));
    const inY = v128.and(f32x4.le(this.lowY, other.highY), f32x4.ge(this.highY, other.lowY));
    const inZ = v128.and(f32x4.le(this.lowZ, other.highZ), f32x4.ge(this.highZ, other.lowZ));
    return i32x4.bitmask(v128.and(v128.and(inX, inY), inZ));
  }
}

/** Where each level's nodes start, from the obstacles' own up to the root. */
export let levels = none<List<usize>>();

export function nodeAt(level: i32, index: i32): Boxes {
  return changetype<Boxes>(levels.at(level) + index * offsetof<Boxes>());
}

export function buildObstacleTree(obstacles: List<Shape>): void {
  levels = List.of<usize>(16);
  let count = obstacles.length;
  for (let level = 0; level === 0 || count > 1; level++) {
    const nodes = max(1, (count + 3) >> 2);
    levels.push(allocate(nodes * offsetof<Boxes>()));
    for (let index = 0; index < 4 * nodes; index++) {
      const at = changetype<usize>(nodeAt(level, index >> 2)) + 4 * (index & 3);
      if (index >= count) storeBox(at, splat(Infinity), splat(-Infinity));
      else if (level === 0) boundShape(at, obstacles.at(index));
      else boundNode(at, nodeAt(level - 1, index));
    }
    count = nodes;
  }
}

function storeBox(at: usize, low: v128, high: v128): void {
  storeAcross(at, low);
  storeAcross(at + offsetof<Boxes>("highX"), high);
}

function boundShape(at: usize, shape: Shape): void {
  let half = mulAdd(absOf(shape.x), splatX(shape.half), splat(shape.rounding));
  half = mulAdd(absOf(shape.y), splatY(shape.half), mulAdd(absOf(shape.z), splatZ(shape.half), half));
  storeBox(at, sub(shape.origin, half), add(shape.origin, half));
}

function boundNode(at: usize, node: Boxes): void {
  const low = gather(minLane(node.lowX), minLane(node.lowY), minLane(node.lowZ), splat(0));
  const high = gather(maxLane(node.highX), maxLane(node.highY), maxLane(node.highZ), splat(0));
  storeBox(at, low, high);
}
