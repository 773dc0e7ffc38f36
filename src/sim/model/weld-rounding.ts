import type { MjModel } from "../engine.ts";
import { JOINT, range } from "./tree.ts";

const MIN_LOOSE_BODIES = 64;
/** `body_simple` for a lone body whose inertia is diagonal in its own frame. */
const SIMPLE = 1;

/**
 * Call after MuJoCo has set a model's constants. A loose body's rotational inverse weight equals that of its joint,
 * but MuJoCo rounds the two differently, and a weld reads the body's. Recordings of worlds with 64 or more such bodies
 * were made with the joint's value, and replay bit for bit only with it.
 */
export function matchWeldRounding(model: MjModel): void {
  if (!model.neq || model.nflex) return;
  const { body_simple: simple, body_jntadr: joints, jnt_type: types, body_dofadr: dofs } = model;
  const loose = range(model.nbody).filter((body) => simple[body] === SIMPLE && types[joints[body]] === JOINT.free);
  if (loose.length < MIN_LOOSE_BODIES) return;
  for (const body of loose) model.body_invweight0[2 * body + 1] = model.dof_invweight0[dofs[body] + 3];
}
