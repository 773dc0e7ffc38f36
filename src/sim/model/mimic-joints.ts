import { type MjModel, mujoco } from "../engine.ts";
import { range } from "./tree.ts";

/** A joint that mimics another: its position is `offset + ratio × the leader's`. */
export interface Coupling {
  leader: number;
  offset: number;
  ratio: number;
}

/** By follower. Each leader is itself independent. Of two coupled joints, one that is `driven` leads. */
export function findCouplings(model: MjModel, driven: Set<number>): Map<number, Coupling> {
  const direct = new Map<number, Coupling>();
  const zero = (joint: number): number => model.qpos0[model.jnt_qposadr[joint]];
  for (const id of range(model.neq)) {
    const [first, second] = [model.eq_obj1id[id], model.eq_obj2id[id]];
    if (model.eq_type[id] !== mujoco.mjtEq.mjEQ_JOINT.value || !model.eq_active0[id] || second < 0) continue;
    const [constant, ratio] = model.eq_data.subarray(mujoco.mjNEQDATA * id);
    const offset = zero(first) + constant - ratio * zero(second);
    if (!driven.has(first)) direct.set(first, { leader: second, offset, ratio });
    else if (!driven.has(second) && ratio !== 0)
      direct.set(second, { leader: first, offset: -offset / ratio, ratio: 1 / ratio });
  }
  const resolved = new Map<number, Coupling>();
  for (let [follower, { leader, offset, ratio }] of direct) {
    // Bounded, since a model may couple joints in a ring.
    for (let next = direct.get(leader), hops = 0; next && hops < direct.size; next = direct.get(leader), hops++)
      [leader, offset, ratio] = [next.leader, offset + ratio * next.offset, ratio * next.ratio];
    resolved.set(follower, { leader, offset, ratio });
  }
  return resolved;
}
