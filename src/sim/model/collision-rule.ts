import { type MjModel, mujoco } from "../engine.ts";

/** The filters of MuJoCo's own collision pass, so that the plan and the physics agree on what can touch. */
export function collisionRule(model: MjModel): (a: number, b: number) => boolean {
  const [bodyOf, weldOf, parentOf] = [model.geom_bodyid, model.body_weldid, model.body_parentid];
  const [type, affinity] = [model.geom_contype, model.geom_conaffinity];
  const excluded = new Set<number>(model.exclude_signature);
  const sparesParents = !(model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT.value);
  return (a, b) => {
    if (!(type[a] & affinity[b]) && !(type[b] & affinity[a])) return false;
    const [low, high] = [Math.min(bodyOf[a], bodyOf[b]), Math.max(bodyOf[a], bodyOf[b])];
    const [first, second] = [weldOf[low], weldOf[high]];
    if (first === second || excluded.has((low << 16) + high)) return false;
    const related = weldOf[parentOf[first]] === second || weldOf[parentOf[second]] === first;
    return !(sparesParents && related && first !== 0 && second !== 0);
  };
}
