import { type MjModel, mujoco } from "../../engine.ts";

const ROUND = [mujoco.mjtGeom.mjGEOM_SPHERE.value, mujoco.mjtGeom.mjGEOM_CAPSULE.value];
/** Far more than the errors of rounding and of MuJoCo's iterative contact search. */
const TOLERANCE_M = 1e-4;

/** Lower bounds on how far shapes are from making a contact. Each is taken as a box with a skin of some thickness. */
export class Clearance {
  /** By shape: the box's centre and half-sizes, in the shape's frame. */
  readonly #boxes: Float64Array;
  readonly #skins: Float64Array;
  /** By shape: the radius of a sphere around its origin that holds it, with its margin. */
  readonly #radii: Float64Array;

  constructor(model: MjModel) {
    const { geom_type: types, geom_size: sizes, geom_margin: margins, geom_gap: gaps, geom_rbound: radii } = model;
    this.#boxes = model.geom_aabb.slice();
    this.#skins = new Float64Array(types.length);
    this.#radii = new Float64Array(types.length);
    for (let geom = 0; geom < types.length; geom++) {
      const margin = Math.abs(margins[geom]) + Math.abs(gaps[geom]) + TOLERANCE_M;
      const rounding = ROUND.includes(types[geom]) ? sizes[3 * geom] : 0;
      for (let axis = 3; axis < 6; axis++) this.#boxes[6 * geom + axis] -= rounding;
      this.#skins[geom] = rounding + margin;
      // MuJoCo gives a plane the radius 0.
      this.#radii[geom] = (radii[geom] || Infinity) + margin;
    }
  }

  /**
   * Between two groups of shapes, given `geom_xpos` and `geom_xmat`. It is 0 if they may be in contact. A rough bound
   * is not refined if it is more than `enough`.
   */
  between(first: number[], second: number[], positions: Float64Array, rotations: Float64Array, enough: number): number {
    const radii = this.#radii;
    let least = Infinity;
    for (const one of first) {
      for (const other of second) {
        const large = radii[one] > radii[other] ? one : other;
        const small = large === one ? other : one;
        const x = positions[3 * small] - positions[3 * large];
        const y = positions[3 * small + 1] - positions[3 * large + 1];
        const z = positions[3 * small + 2] - positions[3 * large + 2];
        const wanted = Math.min(least, enough);
        const skins = this.#skins[large] + this.#skins[small];
        let bound = Math.sqrt(x * x + y * y + z * z) - radii[large] - radii[small];
        if (bound < wanted) bound = Math.max(bound, this.#gap(large, small, x, y, z, rotations) - skins);
        if (bound < wanted) bound = Math.max(bound, this.#gap(small, large, -x, -y, -z, rotations) - skins);
        if (!(bound > 0)) return 0;
        least = Math.min(least, bound);
      }
    }
    return least;
  }

  /** From box `a` to the box around box `b` that has the axes of `a`. `x`, `y` and `z` lead from one origin to the other. */
  #gap(a: number, b: number, x: number, y: number, z: number, rotations: Float64Array): number {
    const boxes = this.#boxes;
    let squared = 0;
    for (let axis = 0; axis < 3; axis++) {
      const u = rotations[9 * a + axis];
      const v = rotations[9 * a + axis + 3];
      const w = rotations[9 * a + axis + 6];
      let offset = u * x + v * y + w * z - boxes[6 * a + axis];
      let extent = boxes[6 * a + 3 + axis];
      for (let other = 0; other < 3; other++) {
        const at = 9 * b + other;
        const cosine = u * rotations[at] + v * rotations[at + 3] + w * rotations[at + 6];
        offset += cosine * boxes[6 * b + other];
        extent += Math.abs(cosine) * boxes[6 * b + 3 + other];
      }
      const gap = Math.abs(offset) - extent;
      if (gap > 0) squared += gap * gap;
    }
    return Math.sqrt(squared);
  }
}
