import { invalid, listed } from "../../platform/errors.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { ArmProfile } from "../../robot/profile.ts";
import type { Calibration } from "../drivers/driver.ts";
import { rangesOf } from "../drivers/servos/calibration.ts";

export interface MappedArm {
  name: string;
  profile: ArmProfile;
  /** A simulated arm has none. */
  calibration?: Calibration;
}

type Angles = Record<string, number>;

function travelOf({ profile, calibration }: MappedArm, joint: string): [number, number] {
  const index = Object.keys(profile.joints).indexOf(joint);
  return calibration ? rangesOf(profile, calibration)[index] : profile.joints[joint].range;
}

/**
 * Turns a leader's angles into its follower's, as LeRobot does. A gripper always takes the same share of its travel.
 * It throws for a follower of another kind.
 */
export function leaderMapping(leader: MappedArm, follower: MappedArm): (angles: Angles) => Angles {
  const { joints, gripper, leader: role } = leader.profile;
  const { id, model = id, joints: followerJoints } = follower.profile;
  if (!role?.followers.some((kind) => kind === id || kind === model))
    throw invalid(`${leader.name} leads only: ${listed(role?.followers ?? [])}. ${follower.name} is a ${id}.`);
  const missing = Object.keys(joints).filter((name) => !Object.hasOwn(followerJoints, name));
  if (missing.length) throw invalid(`${follower.name} has no joint ${listed(missing)}, which ${leader.name} has.`);

  const maps = Object.entries(joints).map(([name, { middle = 0 }]): [string, (angle: number) => number] => {
    if (role.mapping === "angle" && name !== gripper?.joint)
      return [name, (angle) => angle - middle + (followerJoints[name].middle ?? 0)];
    const [[from, to], [lower, upper]] = [travelOf(leader, name), travelOf(follower, name)];
    return [name, (angle) => lower + (upper - lower) * clamp((angle - from) / (to - from), 0, 1)];
  });
  return (angles) => Object.fromEntries(maps.map(([name, map]) => [name, map(angles[name])]));
}
