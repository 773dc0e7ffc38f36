import { type MjModel, mujoco } from "../engine.ts";
import { geomsOf } from "./tree.ts";

/** Lower than any `priorityOf`. A surface with this priority lets whatever touches it set the friction. */
export const LOWEST_PRIORITY = -2_000_000;

/**
 * MuJoCo gives a contact the larger of its two frictions, which would hide a slippery object or gripper, unless one
 * shape has the higher priority. With these priorities the more slippery one decides.
 */
export function priorityOf(friction: number): number {
  return Math.round(1000 * (1 - Math.min(friction, 1000)));
}

/** Torsional and rolling friction change in proportion. `tieBreak` lets a gripper's pad win a tie with an object. */
export function setFriction(model: MjModel, body: number, friction: number, tieBreak = 0): void {
  for (const geom of geomsOf(model, body)) {
    const coefficients: Float64Array = model.geom_friction.subarray(3 * geom, 3 * geom + 3);
    const share = Math.min(1, friction / coefficients[0] || 0);
    coefficients.set([friction, share * coefficients[1], share * coefficients[2]]);
    model.geom_priority[geom] = priorityOf(friction) + tieBreak;
  }
}

/** The least sliding friction that MuJoCo gives a contact between one of `some` geoms and one of the `others`. */
export function frictionBetween(model: MjModel, some: number[], others: number[]): number {
  const [frictions, priorities]: [Float64Array, Int32Array] = [model.geom_friction, model.geom_priority];
  let least = Infinity;
  for (const a of some) {
    for (const b of others) {
      const deciding = [a, b].filter((geom) => priorities[geom] === Math.max(priorities[a], priorities[b]));
      least = Math.min(least, Math.max(...deciding.map((geom) => frictions[3 * geom])));
    }
  }
  return Number.isFinite(least) ? Math.max(least, mujoco.mjMINMU) : 1;
}
