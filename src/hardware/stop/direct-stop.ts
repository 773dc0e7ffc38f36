// Stops a unit that no process holds, by opening its port.
import { isLeader } from "../../robot/profile.ts";
import { driverOf } from "../drivers/registry.ts";
import type { UnitRecord } from "../units/unit.ts";

/** The port may be locked by another stop, or by a channel that is being given up. */
const LOCK_WAIT_MS = 3000;

/** It throws unless the machine is then known to be at rest. */
export async function stopDirectly(unit: UnitRecord): Promise<void> {
  if (isLeader(unit.profile)) return;
  const connector = await driverOf(unit.profile).loadConnector();
  await connector.stop(unit, LOCK_WAIT_MS);
}

/** For a unit whose port's process has died. One that holds by itself is left alone. */
export async function stopAbandoned(unit: UnitRecord): Promise<void> {
  if (!driverOf(unit.profile).stop.holdsWhenSilent) await stopDirectly(unit);
}

/** Loads what `stopAbandoned` will need, so that the stop does not wait for it. */
export async function preloadStop({ profile }: UnitRecord): Promise<void> {
  const driver = driverOf(profile);
  if (!driver.stop.holdsWhenSilent) await Promise.all([driver.loadConnector(), import("serialport")]);
}
