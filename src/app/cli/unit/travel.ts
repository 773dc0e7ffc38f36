import { formatTravel, TRAVEL_AXES } from "../../../hardware/drivers/gcode/travel.ts";
import type { MachineProfile } from "../../../robot/profile.ts";

/** For the plan of `unit add`, which does not open the port, since that may reset the board. */
export function travelPlan({ travel, protocol }: MachineProfile): string {
  const own = `the firmware's own (${protocol === "grbl" ? "$130 to $132, $23 and $27" : "M211"})`;
  const missing = TRAVEL_AXES.filter((axis) => !travel[axis]);
  if (missing.length === TRAVEL_AXES.length) return `${own}: make sure that it is this machine's`;
  const rest = missing.length ? `, which also gives ${missing.join(" and ")}` : "";
  return `${formatTravel(travel)} mm, in machine coordinates; it must lie within ${own}${rest}`;
}
