// The interfaces that drivers implement. A driver talks to its device; the guard and the channel decide what it may do.

import type { Range } from "../../platform/schemas.ts";
import type { Joints } from "../../robot/joint-space.ts";
import type { MachineProfile, Travel } from "../../robot/profile.ts";
import type { Port } from "./serial-port.ts";

/** LeRobot's current format, by joint. */
export type Calibration = Record<
  string,
  { id: number; drive_mode: number; homing_offset: number; range_min: number; range_max: number }
>;

export interface ServoFault {
  joint: string;
  kind: "voltage" | "heat" | "overload" | "sensor" | "seam" | "watchdog" | "torque";
  /** Names the joint, its id and the measured value. */
  message: string;
}

/** Each list is in the order of the profile's joints, and all of it is from one fresh exchange. */
export interface ArmReading {
  /** In radians, with the zeros and directions of the device's model. */
  positions: Joints;
  /** Signed shares of full torque. */
  loads: number[];
  /** In °C. */
  temperatures: number[];
  faults: ServoFault[];
}

/** Calls may overlap: the driver makes one exchange at a time, and a `write` goes before any retry of a `read`. */
export interface ArmDriver {
  /** Each joint's calibrated range, in radians. */
  readonly ranges: Range[];
  /** The angle of one encoder step, for each joint. */
  readonly steps: number[];
  /** The goal of each joint whose torque is on, as the driver last wrote or found it. Undefined for a limp one. */
  readonly goals: (number | undefined)[];
  /** It retries a lost or corrupt reply, and then throws a `device_fault` that names the silent servo. */
  read(): Promise<ArmReading>;
  /**
   * Makes the arm ready to take goals, with no jump. It refuses, having written nothing, if a servo has a fault,
   * differs from the calibration, or lies outside its range. A joint that already holds keeps its goal.
   * `maxSpeeds` are in rad/s. It writes nothing more once `signal` aborts.
   */
  enable(maxSpeeds: number[], signal: AbortSignal): Promise<void>;
  /** Sends the goals that are defined. It throws if one is for a limp joint, or outside its calibrated range. */
  write(goals: (number | undefined)[]): Promise<void>;
  /**
   * Caps one joint's torque at a share of full, until the next `enable`. A gripper keeps its own cap if that is lower.
   */
  limitTorque(joint: number, share: number): Promise<void>;
  /** Turns these joints' torque off. */
  relax(joints: number[]): Promise<void>;
  /** Call it before the port is closed, so that the arm keeps holding with no further packets. */
  leave(): Promise<void>;
}

/** The tightest of the device's, the unit's and the grant's. */
export type MachineLimits = Pick<MachineProfile, "maxFeed" | "maxSpindle" | "maxHotend" | "maxBed"> & {
  travel: Travel;
  /** The share of the machine's top speed that is allowed for moves with no feed rate, such as rapids. */
  rapidShare: number;
  /** Whether a spindle, coolant or a heater may stay on at the end, as after a single command. A laser never may. */
  mayLeaveOn?: boolean;
};

/** A program's bytes. Each call yields the same bytes from the start. */
export type GcodeSource = () => AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Positions are in machine coordinates, in millimetres. */
export interface GcodeCheck {
  lines: number;
  /** From distances and feeds alone. */
  seconds: number;
  end: (number | null)[];
  bounds?: { min: (number | null)[]; max: (number | null)[] };
}

/** Called for each straight segment of a toolpath. `working` is false for a travel move. */
export type SegmentListener = (from: number[], to: number[], working: boolean) => void;

export interface MachineStatus {
  /** The firmware's name for its state, such as Idle or Alarm. */
  state: string;
  /** null for an axis whose position is not trusted. */
  position: (number | null)[];
  needsHoming: boolean;
  /** Where homing ends. */
  home: number[];
  /** The firmware's travel, narrowed by the owner's. Without it nothing may move, and `travelProblem` says why. */
  travel?: Travel;
  travelProblem?: string;
  /** Whether the firmware acts on a stop as it arrives. */
  promptStop: boolean;
  spindle?: number;
  heaters?: Record<string, { celsius: number; target: number }>;
}

/**
 * The state in which a homed machine was left. The next connection compares it, to see that nothing has happened since.
 */
export interface HomingMark {
  position: number[];
  /** A tool number that was left in the firmware's parser, where any reset clears it. */
  tool: number;
  /** Where Z is held, on a machine that does not home it. */
  fixedZ?: number;
}

/** The ways for a machine to count as homed without homing in this connection. None of them moves it. */
export interface Homing {
  /** Trusts the reported position, because the owner says so. It throws if a homed machine could not be there. */
  declare(): void;
  /** For a machine at rest. Undefined if it is not homed. */
  mark(): Promise<HomingMark | undefined>;
  /** Counts the machine as homed again if it still matches the mark. */
  restore(mark: HomingMark): Promise<void>;
}

export interface GcodeDriver {
  /** Absent where each connection must home anew. */
  readonly homing?: Homing;
  /** The last known status. The driver polls for it. */
  status(): MachineStatus;
  /**
   * `listener` is told the cause whenever the driver starts a stop by itself: an alarm, a lost connection or a failed
   * job.
   */
  onFault(listener: (fault: Error) => void): void;
  /**
   * Checks the whole program from the machine's present state, and sends none of it. It throws for the first line
   * that is refused, with `line` in the error's details. It never holds the event loop for more than a millisecond or two.
   */
  check(source: GcodeSource, limits: MachineLimits, signal: AbortSignal, pen?: SegmentListener): Promise<GcodeCheck>;
  /** Streams a program, checking each line again as it goes. It resolves when the machine is at rest and off. */
  run(source: GcodeSource, limits: MachineLimits, onLine: (linesDone: number) => void): Promise<void>;
  home(): Promise<void>;
  /**
   * The protocol's stop sequence. Its first bytes are written before this returns its promise, and no line of a
   * `run` or `home` follows them; those calls reject. It resolves when motion, spindle and heaters are off.
   * A second call joins the first. On a machine that is idle with everything off, it resets nothing.
   */
  stop(): Promise<void>;
  /** Ends its timers. */
  leave(): Promise<void>;
}

export interface GcodeProtocol {
  baud: number;
  /** It never homes, unlocks or moves. */
  connect(port: Port, profile: MachineProfile): Promise<GcodeDriver>;
  /** Runs the stop sequence with no handshake first. The machine may be running another sender's job, or restarting. */
  stopUnconnected(port: Port): Promise<void>;
}
