import { length, vec3At } from "../../../robot/geometry/vector.ts";
import type { MjModel } from "../../engine.ts";
import { ancestorsOf, JOINT, jointsOf } from "../../model/tree.ts";

/** The entry of a body that does not move relative to another. It is always zero. */
const STILL = 0;

/** A joint that carries a body. */
interface Carrier {
  joint: number;
  type: number;
  /** Where it starts in `qpos`. */
  at: number;
  /** The position at which the model draws it. */
  drawnAt: number;
  /** What it adds to the distance from the body's farthest point to the joint's anchor, in metres. */
  lever: number;
}

/**
 * Upper bounds on how far the points of some bodies move when `qpos` changes, in metres. A body has an entry for each
 * joint that carries it, which counts the motion of that joint and of those between it and the body.
 */
export class TravelBounds {
  /** The number of entries. */
  readonly size: number;
  /** Each body's joints, from its own to the root's, and the entry of the first. */
  readonly #chains: { body: number; first: number; carriers: Carrier[] }[] = [];

  /** `radii` has each body's farthest point from its origin. */
  constructor(model: MjModel, radii: Map<number, number>) {
    const { jnt_type: types, jnt_qposadr: addresses, jnt_pos: anchors, body_pos: origins, qpos0 } = model;
    let first = STILL + 1;
    for (const [body, radius] of radii) {
      const carriers: Carrier[] = [];
      let lever = radius;
      for (const ancestor of ancestorsOf(model, body).reverse()) {
        for (const joint of jointsOf(model, ancestor).reverse()) {
          const [at, offset] = [addresses[joint], length(vec3At(anchors, joint))];
          carriers.push({ joint, type: types[joint], at, drawnAt: qpos0[at], lever: lever + offset });
          lever = offset;
        }
        lever += length(vec3At(origins, ancestor));
      }
      this.#chains.push({ body, first, carriers });
      first += carriers.length;
    }
    this.size = first;
  }

  /** The entry of `body` that leaves out the joints which also carry `other`. */
  entryOf(body: number, other: number): number {
    const [own, others] = [body, other].map((id) => this.#chains.find((chain) => chain.body === id));
    const shared = ({ joint }: Carrier): boolean => others?.carriers.some((one) => one.joint === joint) ?? false;
    const count = own?.carriers.filter((carrier) => !shared(carrier)).length;
    return own && count ? own.first + count - 1 : STILL;
  }

  /** Adds to `travels` the bounds for any move from `qpos` in which no number changes by more than `change` has for it. */
  add(travels: Float64Array, qpos: Float64Array, change: Float64Array): void {
    for (const { first, carriers } of this.#chains) {
      let reach = 0;
      let travel = 0;
      for (let index = 0; index < carriers.length; index++) {
        const { type, at, drawnAt, lever } = carriers[index];
        reach += lever;
        if (type === JOINT.hinge) travel += change[at] * reach;
        else if (type === JOINT.ball) travel += chordOf(qpos, change, at) * reach;
        else if (type === JOINT.free) travel += normOf(change, at, 3) + chordOf(qpos, change, at + 3) * reach;
        else {
          travel += change[at];
          reach += Math.abs(qpos[at] - drawnAt) + change[at];
        }
        travels[first + index] += travel;
      }
    }
  }
}

/** The most that a point 1 m from the centre moves when the quaternion at `at`, of any length, changes. */
function chordOf(qpos: Float64Array, change: Float64Array, at: number): number {
  const moved = normOf(change, at, 4);
  const shortest = normOf(qpos, at, 4) - moved;
  return moved < shortest ? (2 * moved) / shortest : 2;
}

function normOf(values: Float64Array, at: number, count: number): number {
  let squared = 0;
  for (let index = at; index < at + count; index++) squared += values[index] * values[index];
  return Math.sqrt(squared);
}
