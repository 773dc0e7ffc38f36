// `unit add` never opens a G-code machine's port, since that may reset its board.
import { formatTravel, TRAVEL_AXES } from "../../../hardware/drivers/gcode/travel.ts";
import { driverOf } from "../../../hardware/drivers/registry.ts";
import type { MachineProfile } from "../../../robot/profile.ts";
import { portProblemAt } from "./ports.ts";
import { type AddOptions, type PlanRow, type Registration, refuseOtherOptions } from "./registration.ts";

function describeTravel(profile: MachineProfile): string {
  const { travel } = profile;
  const own = `the firmware's own (${driverOf(profile).travelSource})`;
  const missing = TRAVEL_AXES.filter((axis) => !travel[axis]);
  if (missing.length === TRAVEL_AXES.length) return `${own}: make sure that it is this machine's`;
  const rest = missing.length ? `, which also gives ${missing.join(" and ")}` : "";
  return `${formatTravel(travel)} mm, in machine coordinates; it must lie within ${own}${rest}`;
}

export function gcodeRegistration(device: MachineProfile, options: AddOptions): Registration {
  const lateStop = driverOf(device).stop.mayBeLate ? (["acceptLateStop"] as const) : [];
  refuseOtherOptions(options, ["travel", "maxFeed", "maxSpindle", "maxHotend", "maxBed", ...lateStop]);
  const {
    baud = device.baud,
    maxFeed = device.maxFeed,
    maxSpindle = device.maxSpindle,
    maxHotend = device.maxHotend,
    maxBed = device.maxBed,
  } = options;
  const travel = { ...device.travel, ...options.travel };
  const profile = { ...device, baud, travel, maxFeed, maxSpindle, maxHotend, maxBed };
  const plan: PlanRow[] = [
    ["travel", describeTravel(profile)],
    ["at most", `feed ${maxFeed} mm/min, spindle S${maxSpindle}, hotend ${maxHotend} °C, bed ${maxBed} °C`],
  ];
  if (options.acceptLateStop)
    plan.push(["late stop", "accepted: with no emergency parser, a stop may wait for a move or a heater"]);
  return {
    fields: { profile },
    plan,
    warnings: async (unit, _, home) => [portProblemAt(unit.port, [unit], home)?.message ?? []].flat(),
  };
}
