import { clamp } from "../../../robot/geometry/vector.ts";

/** What a servo's motor does to its joint just now. */
export interface JointDrive {
  /** In radians: where the servo's own ramp has got to. */
  target: number;
  /** The share of full torque that it may use. 0 is limp. */
  torque: number;
}

/** What emulated servos move. Each list is in the order of the profile's joints. */
export interface ArmBody {
  /** In radians. */
  readonly positions: readonly number[];
  /** Signed shares of full torque. */
  readonly loads: readonly number[];
  advance(drives: JointDrive[], seconds: number): void;
  /** Puts a joint somewhere, as a hand would. */
  place(joint: number, radians: number): void;
  /** Keeps a joint within these angles, as something in its way would. */
  confine(joint: number, lower: number, upper: number): void;
  /** Added to the emulator's reported state. */
  state?(): object;
}

/** How far a joint trails its target. */
const LAG_S = 0.008;
/** The error at which a servo gives its full torque. */
const FULL_TORQUE_ERROR_RAD = 0.12;

/** Joints with no weight and no surroundings. A limp one stays where it is put. */
export function weightlessBody(joints: number): ArmBody {
  const positions = new Array<number>(joints).fill(0);
  const loads = new Array<number>(joints).fill(0);
  const bounds = positions.map(() => [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY]);
  return {
    positions,
    loads,
    advance(drives, seconds) {
      for (const [at, { target, torque }] of drives.entries()) {
        const free = positions[at] + (target - positions[at]) * (1 - Math.exp(-seconds / LAG_S));
        if (torque) positions[at] = clamp(free, bounds[at][0], bounds[at][1]);
        loads[at] = clamp((target - positions[at]) / FULL_TORQUE_ERROR_RAD, -torque, torque) || 0;
      }
    },
    place(joint, radians) {
      positions[joint] = radians;
    },
    confine(joint, lower, upper) {
      bounds[joint] = [lower, upper];
    },
  };
}
