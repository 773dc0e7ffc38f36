import { type RobotDescription, singleArm } from "../../robot/description.ts";
import type { ArmProfile } from "../../robot/profile.ts";

/** The name of a camera that its owner gave none. A unit's first camera always answers to it. */
export const REAL_CAMERA = "real";

/** A real arm, in the terms that it shares with simulated ones. */
export function describeUnit({
  name,
  profile,
  cameras = [],
}: {
  name: string;
  profile: ArmProfile;
  cameras?: { name: string; on?: string }[];
}): RobotDescription {
  const joints = Object.entries(profile.joints).map(
    ([name, { range, maxSpeed, maxAcceleration, stream, home, rest }]) => ({
      name,
      lower: range[0],
      upper: range[1],
      maxSpeed,
      maxAcceleration,
      stream,
      home,
      rest,
    }),
  );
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
    cameras: cameras.map(({ name, on }) => ({ name, link: on })),
    sensors: [{ name: "temperatures", size: joints.length }],
  };
}
