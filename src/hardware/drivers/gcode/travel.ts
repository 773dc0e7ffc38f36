// How far a machine may go: its firmware's own travel, narrowed by the owner's.

import type { Range } from "../../../platform/schemas.ts";
import type { Travel } from "../../../robot/profile.ts";
import type { MachineStatus } from "../driver.ts";

export const TRAVEL_AXES = ["x", "y", "z"] as const;

/** In machine coordinates, in millimetres. */
export interface FirmwareTravel {
  /** What its settings allow. The owner's travel must lie within this. */
  settings: Travel;
  /** The same, less the distance that it keeps from its homing switches. */
  usable: Travel;
  /** Names those settings, for the owner. */
  source: string;
}

export type ResolvedTravel = Pick<MachineStatus, "travel" | "travelProblem">;

export function travelOf(rangeOf: (axis: number) => Range): Travel {
  return { x: rangeOf(0), y: rangeOf(1), z: rangeOf(2) };
}

/** As `--travel` takes it. */
export function formatTravel(travel: Partial<Travel>): string {
  return TRAVEL_AXES.flatMap((axis) => (travel[axis] ? `${axis}=${travel[axis].join(":")}` : [])).join(",");
}

/** `firmware` is undefined if it reports no travel. */
export function resolveTravel(given: Partial<Travel>, firmware: FirmwareTravel | undefined): ResolvedTravel {
  if (!firmware) {
    const { x, y, z } = given;
    if (x && y && z) return { travel: { x, y, z } };
    return {
      travelProblem:
        "The firmware does not report its travel. Ask the owner to add the unit again, with --travel for x, y and z.",
    };
  }
  const { settings, usable, source } = firmware;
  const travel = travelOf((index) => {
    const axis = TRAVEL_AXES[index];
    const [lower, upper] = given[axis] ?? usable[axis];
    return [Math.max(lower, usable[axis][0]), Math.min(upper, usable[axis][1])];
  });
  const fits = TRAVEL_AXES.every((axis) => {
    const [lower, upper] = given[axis] ?? settings[axis];
    return lower >= settings[axis][0] && upper <= settings[axis][1] && travel[axis][0] <= travel[axis][1];
  });
  if (fits) return { travel };
  return {
    travelProblem: `The unit's travel (${formatTravel(given)}) is not within the firmware's own (${formatTravel(usable)}, from ${source}). Ask the owner to add the unit again with no --travel or a narrower one, or to correct the firmware's.`,
  };
}
