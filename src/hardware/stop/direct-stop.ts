import { ArmatureError, listed } from "../../platform/errors.ts";
import { type ArmProfile, isArm } from "../../robot/profile.ts";
import type { Port } from "../drivers/serial-port.ts";
import { ArmLoop } from "../port-process/arm-loop.ts";
import { describeUnit } from "../units/description.ts";
import { addressOf, connectArm, gcodeProtocolOf, openPortOf } from "../units/open-port.ts";
import { portHolders } from "../units/port-holders.ts";
import type { Unit } from "../units/registry.ts";

/** Another stop may have the port, or a channel that is being given up. */
const LOCK_WAIT_MS = 3000;

/** What the caller of a stop is told of a machine that is not known to be at rest. */
export function unconfirmed(unit: string, why: string): string {
  return `${unit} may still be at work. Cut its power. ${why}`;
}

/** With the port's lock held, so that whoever else has it open is no part of Armature. */
async function refuseOtherSenders(unit: Unit): Promise<void> {
  const address = await addressOf(unit);
  // Twice, since one who waits for the lock has the port open for an instant at each try.
  const first = portHolders(address);
  const holders = first.length ? portHolders(address).filter((holder) => first.includes(holder)) : [];
  if (holders.length)
    throw new ArmatureError("device_fault", `${listed(holders)} has its port open, and may go on driving it.`);
}

async function holdArm(unit: Unit & { profile: ArmProfile }, port: Port): Promise<void> {
  // Two senders would garble each other's packets, and the other's next goal would undo a hold.
  await refuseOtherSenders(unit);
  const driver = await connectArm(unit, port);
  const loop = new ArmLoop(driver, describeUnit(unit), await driver.read(), () => {});
  await loop.confirmRest().finally(() => loop.leave());
}

/** Stops a unit that no channel holds, over its port. It throws unless the machine is then known to be at rest. */
export async function stopDirectly(unit: Unit): Promise<void> {
  const { profile } = unit;
  const port = await openPortOf(unit, LOCK_WAIT_MS);
  try {
    if (isArm(profile)) await holdArm({ ...unit, profile }, port);
    else await (await gcodeProtocolOf(profile)).rescue(port).finally(() => refuseOtherSenders(unit));
  } finally {
    await port.close();
  }
}
