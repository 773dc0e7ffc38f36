import type { Joints } from "../joint-space.ts";

/** A leaf is split when it has this many points. Below that, a scan is quicker than a descent. */
const LEAF_SIZE = 24;
/** An answer may be this many times as far as the nearest. A sampler needs no more, and it saves most of the search. */
const SLACK = 2.5;

interface Leaf<Item> {
  items: Item[];
  /** Their weighted joints, one item after another. */
  values: number[];
}

interface Cell<Item> {
  leaf?: Leaf<Item>;
  joint: number;
  cut: number;
  below?: Cell<Item>;
  above?: Cell<Item>;
}

/** Finds the nearest of a growing set of items in joint space: a k-d tree whose leaves are cut where they are widest. */
export class KdTree<Item extends { joints: Joints }> {
  size = 0;
  readonly #root: Cell<Item> = newCell();
  readonly #weights: Joints;
  /** The weighted joints that are being added or looked for. */
  readonly #point: Float64Array;
  /** During a search: how far the target is outside the present cell along each joint, and the best so far. */
  readonly #outside: Float64Array;
  #best?: Item;
  #least = 0;

  /** Each joint is multiplied by its weight before distances are taken. */
  constructor(weights: Joints) {
    this.#weights = weights;
    this.#point = new Float64Array(weights.length);
    this.#outside = new Float64Array(weights.length);
  }

  add(item: Item): void {
    this.size++;
    const point = this.#weighted(item.joints);
    let cell = this.#root;
    while (cell.below && cell.above) cell = point[cell.joint] < cell.cut ? cell.below : cell.above;
    const { items, values } = cell.leaf as Leaf<Item>;
    for (let joint = 0; joint < point.length; joint++) values.push(point[joint]);
    if (items.push(item) % LEAF_SIZE === 0) split(cell);
  }

  /** There must be at least one. */
  nearest(target: Joints): Item {
    this.#least = Number.POSITIVE_INFINITY;
    this.#search(this.#root, this.#weighted(target), 0);
    return this.#best as Item;
  }

  #weighted(joints: Joints): Float64Array {
    for (let joint = 0; joint < joints.length; joint++) this.#point[joint] = joints[joint] * this.#weights[joint];
    return this.#point;
  }

  /** `squared` is the squared distance from the target to the cell. */
  #search({ leaf, joint, cut, below, above }: Cell<Item>, target: Joints, squared: number): void {
    if (leaf) {
      this.#scan(leaf, target);
      return;
    }
    const over = target[joint] - cut;
    this.#search((over < 0 ? below : above) as Cell<Item>, target, squared);
    const before = this.#outside[joint];
    const toOther = squared - before * before + over * over;
    if (toOther * SLACK ** 2 >= this.#least) return;
    this.#outside[joint] = over;
    this.#search((over < 0 ? above : below) as Cell<Item>, target, toOther);
    this.#outside[joint] = before;
  }

  #scan({ items, values }: Leaf<Item>, target: Joints): void {
    let least = this.#least;
    for (let index = 0, at = 0; index < items.length; index++) {
      let squared = 0;
      for (let joint = 0; joint < target.length; joint++) {
        const apart = values[at++] - target[joint];
        squared += apart * apart;
      }
      if (squared < least) {
        least = squared;
        this.#best = items[index];
      }
    }
    this.#least = least;
  }
}

function newCell<Item>(): Cell<Item> {
  return { leaf: { items: [], values: [] }, joint: 0, cut: 0.5, below: undefined, above: undefined };
}

function split<Item>(cell: Cell<Item>): void {
  const { items, values } = cell.leaf as Leaf<Item>;
  const count = values.length / items.length;
  let widest = 0;
  for (let joint = 0; joint < count; joint++) {
    let low = values[joint];
    let high = low;
    for (let at = joint; at < values.length; at += count) {
      low = Math.min(low, values[at]);
      high = Math.max(high, values[at]);
    }
    // Values that differ only in their last bit have none between them.
    if (high - low <= widest || (low + high) / 2 === low) continue;
    widest = high - low;
    cell.joint = joint;
    cell.cut = (low + high) / 2;
  }
  // Items in one place cannot be parted.
  if (widest === 0) return;
  const [below, above] = [newCell<Item>(), newCell<Item>()];
  for (const [index, item] of items.entries()) {
    const leaf = (values[count * index + cell.joint] < cell.cut ? below : above).leaf as Leaf<Item>;
    leaf.items.push(item);
    for (let joint = 0; joint < count; joint++) leaf.values.push(values[count * index + joint]);
  }
  Object.assign(cell, { leaf: undefined, below, above });
}
