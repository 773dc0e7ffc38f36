// Where GRBL 1.1h puts its coordinates when it homes. From limits_go_home and system_check_travel_limits in its source.
import { type FirmwareTravel, travelOf } from "../gcode/travel.ts";
import { rounded } from "../gcode/words.ts";

/** Lengths are in millimetres. */
export interface HomingSettings {
  /** $130 to $132. */
  lengths: number[];
  /** $23: a bit for each axis whose switch is at its low end. */
  directionMask: number;
  /** $27: how far homing backs away from each switch. */
  pullOff: number;
  /** Built with HOMING_FORCE_SET_ORIGIN, which makes zero the place where homing ends. */
  forcedOrigin: boolean;
}

export interface HomedSpace extends FirmwareTravel {
  /** Where homing ends. */
  home: number[];
}

export function homedSpace({ lengths, directionMask, pullOff, forcedOrigin }: HomingSettings): HomedSpace {
  const switchIsLow = (axis: number): boolean => (directionMask & (1 << axis)) !== 0;
  const home = lengths.map((length, axis) =>
    forcedOrigin ? 0 : rounded(switchIsLow(axis) ? pullOff - length : -pullOff),
  );
  // Each length counts from the switch, so the pull-off is part of it wherever zero is.
  const usable = travelOf((axis) => {
    const rest = lengths[axis] - pullOff;
    return switchIsLow(axis) ? [home[axis], rounded(home[axis] + rest)] : [rounded(home[axis] - rest), home[axis]];
  });
  const settings = travelOf((axis) =>
    forcedOrigin && switchIsLow(axis) ? [0, lengths[axis]] : [rounded(-lengths[axis]), 0],
  );
  return { home, usable, settings, source: "$130 to $132, $23 and $27" };
}
