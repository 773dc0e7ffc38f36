import { type RobotDescription, singleArm } from "../../robot/description.ts";
import type { ArmProfile } from "../../robot/profile.ts";

/** What every real camera answers to, beside the name that its owner may have given it. */
export const REAL_CAMERA = "real";

/** A real arm, in the terms that it shares with simulated ones. */
export function describeUnit({
  name,
  profile,
  camera,
}: {
  name: string;
  profile: ArmProfile;
  camera?: { name?: string };
}): RobotDescription {
  const joints = Object.entries(profile.joints).map(([name, { range, maxSpeed, maxAcceleration, home, rest }]) => ({
    name,
    lower: range[0],
    upper: range[1],
    maxSpeed,
    maxAcceleration,
    home,
    rest,
  }));
  const { tool: frame, approachAxis, gripper: jaw } = profile;
  const gripper = jaw && {
    joint: joints.findIndex(({ name }) => name === jaw.joint),
    open: jaw.open,
    closed: jaw.closed,
  };
  const arm = [...joints.keys()].filter((index) => index !== gripper?.joint);
  return {
    name,
    joints,
    ...singleArm(arm, { frame, approachAxis, gripper }),
    cameras: camera ? [{ name: camera.name ?? REAL_CAMERA }] : [],
    sensors: [{ name: "temperatures", size: joints.length }],
  };
}
