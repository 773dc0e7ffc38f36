import { invalid, unknownName } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import { isLeader } from "../../robot/profile.ts";
import type { WorldDefinition } from "../../sim/definition.ts";
import { driverOf } from "../drivers/registry.ts";
import type { UnitRecord } from "./unit.ts";

export interface Unit extends UnitRecord {
  /** Its first device is the arm. */
  twin?: WorldDefinition;
}

/** Whether it is a real arm whose joints' directions and zeros the owner has not verified. */
export function isUnverified({ profile, verified, emulatorPid }: Unit): boolean {
  return driverOf(profile).offers.servos && !verified && emulatorPid === undefined;
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** An emulated unit counts only while its emulator runs. */
export function isRegistered({ emulatorPid }: Unit): boolean {
  return emulatorPid === undefined || isAlive(emulatorPid);
}

export function allUnits(store: Store): Unit[] {
  const units = store
    .all<{ record: string }>("SELECT record FROM units ORDER BY name")
    .map(({ record }): Unit => JSON.parse(record));
  return units.filter(isRegistered);
}

/** All but the leader arms, which nothing can move and so nothing need stop. */
export function drivableUnits(store: Store): Unit[] {
  return allUnits(store).filter(({ profile }) => !isLeader(profile));
}

export function refuseLeader({ name, profile }: Unit): void {
  if (isLeader(profile))
    throw invalid(`${name} is a leader arm, which only \`armature teleop\` reads. Name its follower.`);
}

export function findUnit(store: Store, name: string): Unit | undefined {
  return allUnits(store).find((unit) => unit.name === name);
}

export function unitNamed(store: Store, name: string): Unit {
  const unit = findUnit(store, name);
  if (!unit)
    throw unknownName(
      "unit",
      name,
      allUnits(store).map((one) => one.name),
    );
  return unit;
}
