import type { MjModel } from "../engine.ts";
import { JOINT, range } from "./tree.ts";

/** With fewer there is no time to gain, and a model keeps MuJoCo's own rounding. */
const MANY = 64;
/** The values of `body_simple` for a lone body whose inertia is diagonal, and for one that also only slides. */
const SIMPLE = 1;
const SLIDER = 2;

/**
 * `setConstants` is MuJoCo's, which finds each body's inverse weights by a solve over every joint in the world, so its
 * time grows with the square of their number. It skips sliders. Loose bodies pass for those, and get theirs by formula.
 */
export function weigh(model: MjModel, setConstants: () => void): void {
  const found = looseBodies(model);
  const loose = found.length < MANY ? [] : found;
  for (const body of loose) model.body_simple[body] = SLIDER;
  try {
    setConstants();
  } finally {
    for (const body of loose) model.body_simple[body] = SIMPLE;
  }
  const { body_dofadr: dofs, dof_M0: inertias, body_invweight0: ofBodies, dof_invweight0: ofDofs } = model;
  const meanInverse = (dof: number): number => (1 / inertias[dof] + 1 / inertias[dof + 1] + 1 / inertias[dof + 2]) / 3;
  for (const body of loose) {
    const [pushed, twisted] = [meanInverse(dofs[body]), meanInverse(dofs[body] + 3)];
    ofBodies.set([pushed, twisted], 2 * body);
    ofDofs.set([pushed, pushed, pushed, twisted, twisted, twisted], dofs[body]);
  }
}

/** MuJoCo refuses to take a body for a slider if its centre of mass is off its origin, as a bin's is. */
function looseBodies(model: MjModel): number[] {
  // A flex's edges have a shortcut for sliders too.
  if (model.nflex) return [];
  const { body_simple: simple, body_jntadr: joints, jnt_type: types } = model;
  return range(model.nbody).filter((body) => simple[body] === SIMPLE && types[joints[body]] === JOINT.free);
}
