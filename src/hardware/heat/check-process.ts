// The process that checks the servos of arms left holding with no channel open. It has a port open only during a check.

import { exitWithParent } from "../../platform/child-process.ts";
import type { ErrorBody } from "../../platform/errors.ts";
import { RpcPeer } from "../../platform/rpc.ts";
import type { ArmProfile } from "../../robot/profile.ts";
import { driverOf } from "../drivers/registry.ts";
import { connectArm } from "../drivers/servos/arm-driver.ts";
import { faultKey, limpJoints, relieveServo, servoFaultError } from "../port-process/servo-faults.ts";
import { addressOf, openPortOf } from "../units/open-port.ts";
import { HEAT_CHECK_TITLE, portHolders } from "../units/port-holders.ts";
import type { UnitRecord } from "../units/unit.ts";

interface HeatReport {
  holds: boolean;
  /** The keys of all the faults that are present. */
  known: string[];
  /** Those that are new. */
  faults: ErrorBody[];
}

const operations = {
  /** Handles each fault that is not yet `known`, as a channel would. */
  async check({ unit, known }: { unit: UnitRecord<ArmProfile>; known: string[] }): Promise<HeatReport> {
    // Another program has the port, and our packets would garble its own.
    if (portHolders(await addressOf(unit)).length) return { holds: true, known, faults: [] };
    const servos = await driverOf(unit.profile).loadProtocol();
    const port = await openPortOf(unit, servos.baud);
    try {
      const driver = await connectArm(servos, port, unit);
      const names = Object.keys(unit.profile.joints);
      // A servo now and then gives one wrong temperature, so a fault counts only if it is read twice.
      const before = (await driver.read()).faults.map(faultKey);
      const reading = await driver.read();
      const present = reading.faults.filter((fault) => before.includes(faultKey(fault)));
      const fresh = present.filter((fault) => !known.includes(faultKey(fault)));
      for (const { joint, kind } of fresh) await relieveServo(driver, reading, names.indexOf(joint), kind);
      const limp = limpJoints(driver, names);
      const holds = limp.length < names.length;
      const dropped = (holds ? limp : []).map((joint) => ({
        joint,
        kind: "torque" as const,
        message: `${joint} has lost its torque.`,
      }));
      const unreported = [...fresh, ...dropped.filter((fault) => !known.includes(faultKey(fault)))];
      return {
        holds,
        known: [...present, ...dropped].map(faultKey),
        faults: unreported.map((fault) => servoFaultError(driver, names, fault).toBody()),
      };
    } finally {
      await port.close();
    }
  },
};

export type HeatCheckOperations = typeof operations;

process.title = HEAT_CHECK_TITLE;
exitWithParent();
new RpcPeer(process, operations, console.error);
