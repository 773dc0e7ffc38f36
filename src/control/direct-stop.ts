import { ArmatureError, listed } from "../core/errors.ts";
import { type ArmProfile, isArm } from "../drivers/profile.ts";
import { addressOf, connectArm, openPortOf, rescue } from "./connection.ts";
import { holdersOf } from "./port-holders.ts";
import { ArmLoop } from "./process/arm-loop.ts";
import type { Unit } from "./units.ts";

/** What the caller of a stop is told of a machine that is not known to be at rest. */
export function unconfirmed(unit: string, why: string): string {
  return `${unit} may still be at work. Cut its power. ${why}`;
}

async function refuseOtherSenders(unit: Unit): Promise<void> {
  const holders = holdersOf(await addressOf(unit));
  if (holders.length)
    throw new ArmatureError("device_fault", `${listed(holders)} has its port open, and may go on driving it.`);
}

async function holdArm(unit: Unit & { profile: ArmProfile }): Promise<void> {
  const port = await openPortOf(unit);
  try {
    const driver = await connectArm(unit, port);
    const loop = new ArmLoop(driver, unit.profile, await driver.read(), () => {});
    await loop.confirmRest().finally(() => loop.leave());
  } finally {
    await port.close();
  }
}

/** Stops a unit that no channel holds, over its port. It throws unless the machine is then known to be at rest. */
export async function stopDirectly(unit: Unit): Promise<void> {
  const { profile } = unit;
  if (!isArm(profile)) return rescue(unit).finally(() => refuseOtherSenders(unit));
  // Two senders would garble each other's packets, and the other's next goal would undo a hold.
  await refuseOtherSenders(unit);
  await holdArm({ ...unit, profile });
}
