import type { ObjectDefinition } from "../definition.ts";
import { LOWEST_PRIORITY, priorityOf } from "./friction.ts";

export const DEFAULT_DENSITY_KG_PER_M3 = 500;
/** A gripper's squeeze would sink deep into MuJoCo's default contact. */
export const STIFF_CONTACT = { solref: [0.004, 1], solimp: [0.997, 0.999, 0.0005] };

/** The attributes that say how each <geom> of an object touches others. `rolls` is true if it may be round. */
export function contactOf(
  { friction, fixed }: ObjectDefinition,
  rolls: boolean,
): Record<string, number | number[] | undefined> {
  return {
    friction: [friction ?? 1, 0.005, 0.0005],
    // Without rolling friction a ball never comes to rest.
    condim: rolls && !fixed ? 6 : undefined,
    priority: fixed && friction === undefined ? LOWEST_PRIORITY : priorityOf(friction ?? 1),
    ...STIFF_CONTACT,
  };
}
