import { ArmatureError } from "../platform/errors.ts";
import type { Vec3 } from "./geometry/vector.ts";
import type { JointLimits } from "./joint-space.ts";

export interface Box {
  min: Vec3;
  max: Vec3;
}

/** Limits on a robot that are tighter than its model's. */
export interface Envelope {
  /** A share of each joint's top speed and acceleration. */
  maxSpeed: number;
  /** A lower share, to which every motion is slowed whatever it asks for. */
  speedCap?: number;
  /** By name, at full speed. */
  joints?: Record<string, JointLimits>;
  /** Where the tool must stay. */
  box?: Box;
  /** In metres: how far every link must stay from fixed things, for what a twin does not know of the real arm. */
  margin?: number;
}

/** A motion with no speed given goes as fast as it may. One that asks for more is refused, and never slowed. */
export function checkSpeed(allowed: number, speed = allowed): number {
  if (speed <= allowed) return speed;
  throw new ArmatureError(
    "forbidden",
    `speed ${speed} is more than the ${allowed} that is allowed. Nothing moved. Leave it out, or ask the owner.`,
  );
}

/** The joints' limits for a planned motion at this share of top speed. */
export function limitedJoints<Joint extends JointLimits & { name: string }>(
  joints: Joint[],
  { maxSpeed: allowed, speedCap = 1, joints: tighter }: Envelope,
  speed?: number,
): Joint[] {
  const share = Math.min(checkSpeed(allowed, speed), speedCap);
  if (share === 1 && !tighter) return joints;
  return joints.map((joint) => {
    const { lower, upper, maxSpeed, maxAcceleration } = tighter?.[joint.name] ?? joint;
    return {
      ...joint,
      lower: Math.max(lower, joint.lower),
      upper: Math.min(upper, joint.upper),
      maxSpeed: share * Math.min(maxSpeed, joint.maxSpeed),
      maxAcceleration: share * Math.min(maxAcceleration, joint.maxAcceleration),
    };
  });
}

/** In metres. 0 inside. */
export function distanceOutside({ min, max }: Box, point: ArrayLike<number>): number {
  return Math.hypot(...min.map((lower, axis) => Math.max(lower - point[axis], point[axis] - max[axis], 0)));
}

export function outsideBox({ min, max }: Box, point: ArrayLike<number>): ArmatureError {
  const at = Array.from(point, (value) => +value.toFixed(4)).join(", ");
  return new ArmatureError(
    "forbidden",
    `The tool would be at [${at}], outside the box that is allowed, from [${min.join(", ")}] to [${max.join(", ")}]. Nothing moved. Stay inside it, or ask the owner.`,
  );
}
