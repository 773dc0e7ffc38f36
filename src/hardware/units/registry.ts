import { unknownName } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { type DeviceProfile, isArm } from "../../robot/profile.ts";
import type { WorldDefinition } from "../../sim/definition.ts";
import type { Calibration } from "../drivers/driver.ts";

export interface UnitCamera {
  /** What programs call it, such as the name of the camera that has its place in a simulated world. */
  name?: string;
  /** A snapshot URL, or a video device for ffmpeg. */
  source: string;
  /** Of the pictures that `points` were read from. */
  width: number;
  height: number;
  /** Vertical, in radians, if the owner has given it. */
  fov?: number;
  /** Places on the table, with where each shows. It takes four to locate anything. */
  points: { pixel: [number, number]; position: Vec3 }[];
}

/** A real machine, as the owner registered it. It holds copies, so no later edit to a project file changes it. */
export interface Unit {
  /** New at each change. Its twin's files are in the home's units/ under this. */
  id: string;
  name: string;
  profile: DeviceProfile;
  port: string;
  /** Its USB adapter's, by which it is found again under another path. */
  serialNumber?: string;
  calibration?: Calibration;
  /** Its first device is the arm. */
  twin?: WorldDefinition;
  /** The owner accepts firmware that may act late on a stop. */
  lateStop?: boolean;
  /** The owner accepts that an arm with no model moves with no rehearsal. */
  unrehearsed?: boolean;
  /** The owner has posed it, and each joint's direction and zero agreed. */
  verified?: boolean;
  /** What the owner's last check of it found wrong. It cannot be armed until one passes. */
  flaws?: string[];
  camera?: UnitCamera;
  /** For an emulated one, which is registered only for as long as this process lives. */
  emulatorPid?: number;
}

/** A real arm whose joints' directions and zeros the owner has not seen agree. */
export function isUnverified({ profile, verified, emulatorPid }: Unit): boolean {
  return isArm(profile) && !verified && emulatorPid === undefined;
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
