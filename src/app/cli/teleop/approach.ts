import { clamp } from "../../../robot/geometry/vector.ts";
import type { Stream } from "../../sdk/stream.ts";
import type { Follower } from "./followers.ts";

/** A share of top speed. */
const JOIN_SPEED = 0.2;
/** An arm has joined its targets when each goal is within this. */
export const JOINED_RAD = 0.05;

/** The speed at which an arm approaches a pose that may be far away. */
export function joinSpeedOf({ maxSpeed }: Follower): number {
  return Math.min(JOIN_SPEED, maxSpeed);
}

/**
 * How far the arm's goals are from the nearest pose within its joints' limits, in radians. Its jaw is left out, since
 * it may be holding something.
 */
export function gapTo(targets: Record<string, number>, { profile }: Follower, { ready, latest }: Stream): number {
  const gaps = ready.joints
    .filter(({ name }) => Object.hasOwn(targets, name) && name !== profile?.gripper?.joint)
    .map(({ name, lower, upper }) => Math.abs(clamp(targets[name], lower, upper) - (latest?.goals[name] ?? Infinity)));
  return Math.max(0, ...gaps);
}
