import type { Calibration } from "../../../hardware/drivers/driver.ts";
import { ServoJoint } from "../../../hardware/drivers/servos/joint.ts";
import { addressOf } from "../../../hardware/units/open-port.ts";
import type { Unit } from "../../../hardware/units/registry.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { Home } from "../../../platform/store/home.ts";
import { type ArmProfile, isArm, servoNames } from "../../../robot/profile.ts";
import type { CommonOptions } from "../options.ts";
import { checkFreeForServos } from "./ports.ts";
import { readUnits } from "./registry.ts";
import { checkServos, withBus } from "./servo-check.ts";

export type ArmUnit = Unit & { profile: ArmProfile; calibration: Calibration };
/** In radians, by joint. */
export type Angles = Record<string, number>;

export function isArmUnit(unit: Unit): unit is ArmUnit {
  return isArm(unit.profile) && !!unit.calibration;
}

export function degrees(radians: number): string {
  return `${Math.round((180 * radians) / Math.PI) || 0}°`;
}

/**
 * Lets `work` measure an arm that its owner moves by hand. It writes nothing, so it can neither move nor drop the arm.
 */
export async function withLimpArm<Result>(
  unit: ArmUnit,
  options: CommonOptions,
  work: (measure: () => Promise<Angles>) => Promise<Result>,
): Promise<Result> {
  const { profile, calibration } = unit;
  const address = await addressOf(unit);
  await checkFreeForServos(address, await readUnits(options), new Home(options.home));
  const findings = await checkServos(address, profile, calibration);
  const problems = findings.filter(({ check, status }) => status === "problem" && check !== "range");
  if (problems.length) throw new ArmatureError("device_fault", problems.map(({ message }) => message).join("\n"));
  if (findings.some(({ check }) => check === "torque"))
    throw new ArmatureError(
      "wrong_state",
      `The arm's torque is on, so it cannot be posed by hand. ${profile.leader ? "Support" : "Send it `relax`, or support"} it and switch its power off and on.`,
    );
  return withBus(address, profile, async (bus, servos) => {
    const names = servoNames(profile);
    const ids = [...names.keys()];
    const settings = await bus.settings(ids);
    const joints = [...names.values()].map(
      (name, at) => new ServoJoint(servos, profile, calibration, name, settings[at]),
    );
    return work(async () => {
      for (const [at, state] of (await bus.states(ids)).entries()) joints[at].track(state);
      return Object.fromEntries(joints.map(({ name, scale, ticks }) => [name, scale.toRadians(ticks)]));
    });
  });
}
