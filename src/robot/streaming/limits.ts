import type { JointLimits } from "../joint-space.ts";

/** Up to this share of top speed, a stream is no faster than a planned motion. */
const PLANNED_UP_TO_SHARE = 0.5;

/** The control period of a stream. */
export const STREAM_PERIOD_S = 0.01;
/** With no target for this long, the arm brakes and holds. */
export const STREAM_SILENCE_S = 0.25;
/** A jaw that has met something is kept this far behind its goal, and so squeezes. */
export const SQUEEZE_RAD = 0.1;

/**
 * A joint's limits in a stream, under a share of its top speed. Above half speed they rise to the joint's `stream`
 * limits, if it has any. Acceleration is not scaled down with the share: that would only lengthen the way to a stop.
 */
export function streamLimits(
  { lower, upper, maxSpeed, maxAcceleration, stream }: JointLimits,
  share: number,
): JointLimits {
  if (!stream) return { lower, upper, maxSpeed: share * maxSpeed, maxAcceleration };
  const rise = Math.max(0, (share - PLANNED_UP_TO_SHARE) / (1 - PLANNED_UP_TO_SHARE));
  const speed = Math.min(share * maxSpeed + rise * (stream.maxSpeed - maxSpeed), stream.maxSpeed);
  const acceleration = Math.max(maxAcceleration, (stream.maxAcceleration * speed) / stream.maxSpeed);
  return { lower, upper, maxSpeed: speed, maxAcceleration: Math.min(acceleration, stream.maxAcceleration) };
}

/** The longest that these joints can take to stop. */
export function maxBrakingS(joints: readonly JointLimits[]): number {
  return joints.reduce((longest, { maxSpeed, maxAcceleration }) => Math.max(longest, maxSpeed / maxAcceleration), 0);
}
