// The messages and responses for a servo's fault, with or without an open channel.
import { ArmatureError, listed } from "../../platform/errors.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { ArmDriver, ArmReading, ServoFault } from "../drivers/driver.ts";

/** The share of its torque that a hot servo is left with. */
const HOT_TORQUE_SHARE = 0.4;

/** Identifies a fault for as long as it lasts. */
export function faultKey({ joint, kind }: ServoFault): string {
  return `${joint} ${kind}`;
}

export function limpJoints({ goals }: ArmDriver, names: string[]): string[] {
  return names.filter((_, index) => goals[index] === undefined);
}

/** For an arm whose other joints have torque. */
export function describeLimp(limp: string[]): string {
  return `${listed(limp)} ${limp.length > 1 ? "are" : "is"} limp and may fall. The other joints hold.`;
}

/** Which joints hold, as their torque was last read. */
function describeTorque(driver: ArmDriver, names: string[]): string {
  const limp = limpJoints(driver, names);
  if (limp.length === 0) return "The arm holds.";
  return limp.length < names.length ? describeLimp(limp) : "The arm is limp, and falls if it is not supported.";
}

export function servoFaultError(
  driver: ArmDriver,
  names: string[],
  { joint, kind, message }: ServoFault,
): ArmatureError {
  const capped = kind === "heat" && !limpJoints(driver, names).includes(joint);
  const effect = capped ? ` The torque of ${joint} is now capped, so it may sink.` : "";
  return new ArmatureError(
    "device_fault",
    `${message} ${describeTorque(driver, names)}${effect} Arm it again once that has passed.`,
    { fault: kind, joint },
  );
}

/** Sets these joints' goals to their measured positions. A limp joint gets none, since a goal would switch it on. */
export async function holdJoints(driver: ArmDriver, { positions }: ArmReading, joints: number[]): Promise<void> {
  const goals = driver.goals.map((goal, index) =>
    goal !== undefined && joints.includes(index) ? clamp(positions[index], ...driver.ranges[index]) : undefined,
  );
  if (goals.some((goal) => goal !== undefined)) await driver.write(goals);
}

/** Keeps a hot or overloaded servo from pushing, and caps a hot one's torque. */
export async function relieveServo(
  driver: ArmDriver,
  reading: ArmReading,
  index: number,
  kind: ServoFault["kind"],
): Promise<void> {
  if ((kind !== "heat" && kind !== "overload") || driver.goals[index] === undefined) return;
  await holdJoints(driver, reading, [index]);
  if (kind === "heat") await capHotServo(driver, index);
}

export async function capHotServo(driver: ArmDriver, index: number): Promise<void> {
  if (driver.goals[index] !== undefined) await driver.limitTorque(index, HOT_TORQUE_SHARE);
}
