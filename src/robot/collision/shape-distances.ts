import type { ShapePoses, Shapes } from "./collision-model.ts";

/** The true shapes are not measured beyond this. */
const MAX_EXACT_M = 0.1;

/** Measures between shapes: by their bounds where those are far apart, and exactly where they are not. */
export class ShapeDistances {
  readonly #poses: ShapePoses;
  readonly #radii: Float64Array;
  readonly #boxes: Float64Array;
  readonly #planes: Uint8Array;

  constructor({ radii, boxes, planes }: Shapes, poses: ShapePoses) {
    this.#poses = poses;
    this.#radii = radii;
    this.#boxes = boxes;
    this.#planes = planes;
  }

  /** Never more than the true gap, and exact when it is under `exactWithin`. Only `b` may be a plane. */
  between(a: number, b: number, exactWithin: number): number {
    const rough = this.#sphereToBox(a, b);
    if (rough > MAX_EXACT_M) return rough;
    const bound = this.#planes[b] ? rough : Math.max(rough, this.#sphereToBox(b, a));
    if (bound > exactWithin) return bound;
    const apart = this.#planes[b] ? bound : Math.max(this.#alongAxes(a, b), this.#alongAxes(b, a));
    if (apart > exactWithin) return apart;
    return this.#poses.exactDistance(a, b, Math.max(0.001, Math.min(MAX_EXACT_M, 5 * exactWithin)));
  }

  /** From the bounding sphere of one shape to the bounding box of another. */
  #sphereToBox(sphere: number, box: number): number {
    const { centres, axes } = this.#poses;
    const x = centres[3 * sphere] - centres[3 * box];
    const y = centres[3 * sphere + 1] - centres[3 * box + 1];
    const z = centres[3 * sphere + 2] - centres[3 * box + 2];
    let squared = 0;
    for (let axis = 2; axis >= 0; axis--) {
      const along = x * axes[9 * box + axis] + y * axes[9 * box + 3 + axis] + z * axes[9 * box + 6 + axis];
      if (this.#planes[box]) return along - this.#radii[sphere];
      const outside = Math.abs(along - this.#boxes[6 * box + axis]) - this.#boxes[6 * box + 3 + axis];
      if (outside > 0) squared += outside * outside;
    }
    return Math.sqrt(squared) - this.#radii[sphere];
  }

  /** Between two bounding boxes, from how far apart they lie along each axis of the second. */
  #alongAxes(a: number, b: number): number {
    const { centres, axes } = this.#poses;
    const boxes = this.#boxes;
    let squared = 0;
    for (let axis = 0; axis < 3; axis++) {
      const x = axes[9 * b + axis];
      const y = axes[9 * b + 3 + axis];
      const z = axes[9 * b + 6 + axis];
      let along = x * (centres[3 * a] - centres[3 * b]) + y * (centres[3 * a + 1] - centres[3 * b + 1]);
      along += z * (centres[3 * a + 2] - centres[3 * b + 2]) - boxes[6 * b + axis];
      let extent = boxes[6 * b + 3 + axis];
      for (let own = 0; own < 3; own++) {
        const cosine = x * axes[9 * a + own] + y * axes[9 * a + 3 + own] + z * axes[9 * a + 6 + own];
        along += cosine * boxes[6 * a + own];
        extent += Math.abs(cosine) * boxes[6 * a + 3 + own];
      }
      const outside = Math.abs(along) - extent;
      if (outside > 0) squared += outside * outside;
    }
    return Math.sqrt(squared);
  }
}
