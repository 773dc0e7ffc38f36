// How an arm gets to a pose that may be far away.
import { setTimeout as sleep } from "node:timers/promises";
import { clamp } from "../../../robot/geometry/vector.ts";
import type { Stream } from "../../sdk/stream.ts";
import type { Follower } from "./followers.ts";
import type { OwnerSession } from "./owner-session.ts";

/** A share of top speed. */
const JOIN_SPEED = 0.2;
/** An arm has joined its targets when each goal is within this. */
export const JOINED_RAD = 0.05;
/** A gap has stalled if it has changed by less than this, in this many ticks. */
const STALL = { radians: 0.01, ticks: 100 };
/** Time for the last target to arrive, since one that came after a planned motion would be refused. */
const DRAIN_MS = 300;

type Angles = Record<string, number>;

export function joinSpeedOf({ maxSpeed }: Follower): number {
  return Math.min(JOIN_SPEED, maxSpeed);
}

/** The nearest pose within the joints' limits. The jaw is left out, since it may be holding something. */
function armPoseOf(targets: Angles, { profile }: Follower, { ready }: Stream): [string, number][] {
  return ready.joints
    .filter(({ name }) => Object.hasOwn(targets, name) && name !== profile?.gripper?.joint)
    .map(({ name, lower, upper }) => [name, clamp(targets[name], lower, upper)]);
}

/** How far the arm's goals are from that pose, in radians. */
export function gapTo(targets: Angles, follower: Follower, stream: Stream): number {
  const goals = stream.latest?.goals ?? {};
  return Math.max(
    0,
    ...armPoseOf(targets, follower, stream).map(([name, to]) => Math.abs(to - (goals[name] ?? Infinity))),
  );
}

/** Makes a test that is given the gap at each tick, and passes once that has stopped changing. */
export function stallTest(): (gap: number) => boolean {
  let [since, ticks] = [Infinity, 0];
  return (gap) => {
    [since, ticks] = Math.abs(gap - since) < STALL.radians ? [since, ticks + 1] : [gap, 0];
    return ticks >= STALL.ticks;
  };
}

/**
 * A stream does not find its way round an obstacle, and a planned motion does. The caller sends no targets meanwhile.
 * It throws if there is no way.
 */
export async function planTo(
  { call }: OwnerSession,
  targets: Angles,
  follower: Follower,
  stream: Stream,
  signal: AbortSignal,
): Promise<void> {
  const { channel } = follower;
  const command = { joints: Object.fromEntries(armPoseOf(targets, follower, stream)), speed: joinSpeedOf(follower) };
  await sleep(DRAIN_MS);
  let { state } = await call<{ state: string }>("send_command", { channel, command }, signal);
  while (state === "running")
    ({ state } = await call<{ state: string }>("read_channel", { channel, wait: true }, signal));
}
