import { ArmatureError } from "../../platform/errors.ts";
import type { ArmProfile } from "../../robot/profile.ts";
import { connectArm } from "../drivers/servos/arm-driver.ts";
import type { ServoProtocol } from "../drivers/servos/bus.ts";
import { clearTorqueMark, markTorqueOn } from "../units/arms-with-torque.ts";
import { describeUnit } from "../units/description.ts";
import { addressOf, openPortOf } from "../units/open-port.ts";
import { refuseOtherSenders } from "../units/port-holders.ts";
import type { UnitRecord } from "../units/unit.ts";
import { ArmLoop } from "./arm-loop.ts";
import type { Connector, Session, SessionHooks } from "./session.ts";

type ArmRecord = UnitRecord<ArmProfile>;

/** For an arm whose servos share a serial bus. */
export function armConnector(servos: ServoProtocol): Connector {
  return {
    connect: (unit: ArmRecord, hooks) => connect(servos, unit, hooks),
    stop: (unit: ArmRecord, lockWaitMs) => hold(servos, unit, lockWaitMs),
  };
}

async function connect(servos: ServoProtocol, unit: ArmRecord, { home, onFault }: SessionHooks): Promise<Session> {
  const port = await openPortOf(unit, servos.baud);
  const driver = await connectArm(servos, port, unit);
  markTorqueOn(home, unit);
  const loop = new ArmLoop(driver, describeUnit(unit), await driver.read(), onFault);
  return {
    offers: { trajectories: loop },
    start: async () => port.lost.addEventListener("abort", () => onFault(port.lost.reason)),
    status: () => ({ arm: loop.status(), linesDone: 0 }),
    checkArmable() {
      if (!unit.twin && !unit.unrehearsed)
        throw new ArmatureError(
          "forbidden",
          `${unit.name} has no model, so nothing checks its motions for collisions. Ask the owner, who can accept that with: armature unit accept ${unit.name} --unrehearsed`,
        );
    },
    enable: (maxSpeed, signal) => loop.arm(maxSpeed, signal),
    halt: (cause) => loop.hold(cause),
    confirmRest: () => loop.confirmRest(),
    async leave() {
      await loop.leave();
      if (!loop.status().torque) clearTorqueMark(home, unit.name);
    },
    close: () => port.close(),
  };
}

async function hold(servos: ServoProtocol, unit: ArmRecord, lockWaitMs: number): Promise<void> {
  const port = await openPortOf(unit, servos.baud, lockWaitMs);
  try {
    // Two senders would garble each other's packets, and the other's next goal would undo a hold.
    refuseOtherSenders(await addressOf(unit));
    const driver = await connectArm(servos, port, unit);
    const loop = new ArmLoop(driver, describeUnit(unit), await driver.read(), () => {});
    await loop.confirmRest().finally(() => loop.leave());
  } finally {
    await port.close();
  }
}
