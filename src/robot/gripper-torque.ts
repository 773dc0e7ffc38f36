import type { ArmProfile } from "./profile.ts";

const DEFAULT_GRIP_TORQUE_SHARE = 0.5;

/** The share of its servo's full torque that an arm's gripper may use. */
export function gripperTorqueShare({ gripper }: ArmProfile): number {
  return gripper?.maxTorque ?? DEFAULT_GRIP_TORQUE_SHARE;
}
