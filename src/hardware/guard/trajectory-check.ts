import { ArmatureError } from "../../platform/errors.ts";
import type { JointLimits } from "../../robot/joint-space.ts";
import type { Kinematics } from "../../robot/kinematics/forward-kinematics.ts";
import { toolPose } from "../../robot/kinematics/forward-kinematics.ts";
import { distanceOutside, type Envelope, limitedJoints, outsideBox } from "../../robot/limits.ts";
import { SAMPLE_PERIOD_S, type Segment } from "../../robot/trajectory/segments.ts";

/** What sampling and rounding may add to a planned speed, to a planned acceleration, and to a position. */
const TOLERANCE = { speed: 1.02, acceleration: 1.1, radians: 2e-4, metres: 5e-4 };

/** An envelope that lists every joint of a real arm. */
export type ArmEnvelope = Envelope & Required<Pick<Envelope, "joints">>;

export function limitsByName(envelope: ArmEnvelope, speed?: number): Map<string, JointLimits & { name: string }> {
  const joints = Object.entries(envelope.joints).map(([name, limits]) => ({ name, ...limits }));
  return new Map(limitedJoints(joints, envelope, speed).map((joint) => [joint.name, joint]));
}

export function outOfRange(name: string, value: number, { lower, upper }: JointLimits): ArmatureError {
  const range = `${+lower.toFixed(4)} to ${+upper.toFixed(4)}`;
  return new ArmatureError(
    "forbidden",
    `${name} would go to ${+value.toFixed(4)}, outside the ${range} rad that its device, calibration and grant allow. Nothing moved.`,
  );
}

/**
 * Throws unless every setpoint of a move is within the limits. It trusts no planner: the port's process runs it again
 * just before the move. A joint that starts outside a limit may stay there or come back, but may not go further out.
 */
export function checkMove(
  { names, samples }: Extract<Segment, { kind: "move" }>,
  envelope: ArmEnvelope,
  kinematics: Kinematics | undefined,
): void {
  const limits = limitsByName(envelope);
  for (const [joint, name] of names.entries()) {
    const limit = limits.get(name);
    if (!limit) throw new ArmatureError("invalid_argument", `The arm has no joint ${name}.`);
    const [lower, upper] = [Math.min(limit.lower, samples[0][joint]), Math.max(limit.upper, samples[0][joint])];
    for (let index = 1, speed = 0; index <= samples.length; index++) {
      // The loop runs one step past the last sample, so that the move must also end at rest.
      const position = samples[Math.min(index, samples.length - 1)][joint];
      const next = (position - samples[index - 1][joint]) / SAMPLE_PERIOD_S;
      if (!(position >= lower - TOLERANCE.radians && position <= upper + TOLERANCE.radians))
        throw outOfRange(name, position, limit);
      if (
        !(
          Math.abs(next) <= TOLERANCE.speed * limit.maxSpeed &&
          Math.abs(next - speed) / SAMPLE_PERIOD_S <= TOLERANCE.acceleration * limit.maxAcceleration
        )
      )
        throw new ArmatureError(
          "forbidden",
          `${name} would pass its ${limit.maxSpeed} rad/s or ${limit.maxAcceleration} rad/s². Nothing moved.`,
        );
      speed = next;
    }
  }
  const { box } = envelope;
  if (!box) return;
  if (!kinematics)
    throw new ArmatureError(
      "forbidden",
      "The grant has a box, and this arm has no model to keep it by. Ask the owner.",
    );
  const poseAt = toolPose(kinematics);
  const points = samples.map(
    (sample) => poseAt(Object.fromEntries(names.map((name, joint) => [name, sample[joint]]))).position,
  );
  const allowed = distanceOutside(box, points[0]) + TOLERANCE.metres;
  const stray = points.find((point) => !(distanceOutside(box, point) <= allowed));
  if (stray) throw outsideBox(box, stray);
}
