// What goes into a stream, and what comes out.
import { ArmatureError, unknownName } from "../../platform/errors.ts";
import type { JointLimits } from "../joint-space.ts";
import type { VectorLayout } from "../vector-layout.ts";

export interface StreamJoint extends JointLimits {
  name: string;
  isJaw?: boolean;
  /** For a jaw: how far its goal may be from where it is held up. */
  squeeze?: number;
}

export interface StreamDescription {
  /** With the limits that hold for a stream. */
  joints: StreamJoint[];
  /** The largest `speed` that a target may ask for. */
  maxSpeed: number;
  /** In the names and units of this robot's datasets. */
  layout: VectorLayout;
}

/** The first message of a stream's socket. */
export interface StreamReady extends StreamDescription {
  unit: string;
  cameras: string[];
}

export interface StreamRequest {
  joints: Record<string, number>;
  /** A share of top speed. Default: as fast as allowed. */
  speed?: number;
}

export interface StreamReading {
  /** As measured. */
  joints: Record<string, number>;
  /** As they were last sent to the servos. A limp joint has none. */
  goals: Record<string, number>;
  /** Why the arm is held short of its targets, if it is. */
  limited?: string;
}

export interface StreamObservation extends StreamReading {
  /** When it was measured: in seconds, on the monotonic clock. */
  time: number;
}

/** Each target with its joint's index. It throws for a name that is not a joint's, or a value that is not a number. */
export function checkedTargets(
  joints: readonly { name: string }[],
  targets: Record<string, number>,
): [number, number][] {
  const names = joints.map(({ name }) => name);
  return Object.entries(targets).map(([name, target]) => {
    if (!names.includes(name)) throw unknownName("joint", name, names);
    if (!Number.isFinite(target)) throw new ArmatureError("invalid_argument", `The target of ${name} is not a number.`);
    return [names.indexOf(name), target];
  });
}
