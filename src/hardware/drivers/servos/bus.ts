// The operations that all servo protocols share, in encoder ticks. The arm's driver and the `unit` commands use them.
import type { ServoFault } from "../driver.ts";
import type { Port } from "../serial-port.ts";
import type { ByServo } from "./registers.ts";

export const TICKS_PER_TURN = 4096;

/** What calibration puts in a servo's EEPROM. */
interface Stored {
  offset: number;
  min: number;
  max: number;
  /** The operating mode, as the protocol numbers it. */
  mode: number;
}

export interface ServoSettings extends Stored {
  id: number;
  model: number;
  /** LeRobot's `drive_mode`, where the servo itself keeps one. */
  driveMode?: number;
  /** Whether its goals count whole turns. */
  multiTurn: boolean;
  /** Whether its mode leaves the offset out of Present Position. */
  ignoresOffset?: boolean;
  /** Why it cannot follow position goals as it is set up. */
  unfit?: string;
}

export interface ServoState {
  id: number;
  /** Present Position, with the offset already in it. */
  ticks: number;
  /** A signed share of full torque, positive towards more ticks. */
  load: number;
  volts: number;
  celsius: number;
  /** The faults that the servo itself reports. */
  alarms: Extract<ServoFault["kind"], "voltage" | "heat" | "overload" | "sensor">[];
  /** Missing from a quick read that did not cover it. */
  drive?: {
    torque: boolean;
    goal: number;
    /** false once a restart has wiped the speed cap. */
    capped: boolean;
    watchdogTripped: boolean;
  };
}

/** In ticks/s and ticks/s². */
interface MotionCap {
  id: number;
  speed: number;
  acceleration: number;
}

/** Each call throws a `device_fault` that names a servo that stays silent. All writes but `sendGoals` are read back. */
export interface ServoBus {
  /** The model number of the servo with this id, or undefined if one request gets no answer. */
  identify(id: number, extraTimeoutMs?: number): Promise<number | undefined>;
  settings(ids: number[], signal?: AbortSignal): Promise<ServoSettings[]>;
  /** `quick` reads only what fits in a control period. */
  states(ids: number[], options?: { quick?: boolean; signal?: AbortSignal }): Promise<ServoState[]>;
  /** Present Position alone, which is the shortest exchange. */
  positions(ids: number[]): Promise<Pick<ServoState, "ticks">[]>;
  /** A goal may switch a limp servo's torque on. */
  sendGoals(goals: ByServo): Promise<void>;
  setGoals(goals: ByServo, signal?: AbortSignal): Promise<void>;
  setTorque(ids: number[], on: boolean, signal?: AbortSignal): Promise<void>;
  capMotion(caps: MotionCap[], signal?: AbortSignal): Promise<void>;
  /** Shares of full torque. */
  capTorque(shares: ByServo, signal?: AbortSignal): Promise<void>;
  /** Where the servos have one. Turning it off also clears a trip. */
  setWatchdog?(ids: number[], on: boolean, signal?: AbortSignal): Promise<void>;
  /** Writes to EEPROM. It refuses while the servo's torque is on. */
  store(id: number, values: Partial<Stored & Pick<ServoSettings, "driveMode">>): Promise<void>;
}

export interface ServoProtocol {
  baud: number;
  /** The other rates that such servos are commonly set to. */
  otherBauds: number[];
  highestId: number;
  /** By model number. */
  modelNames: Record<number, string>;
  /** Present Position is the encoder's count plus this times the offset. */
  offsetSign: 1 | -1;
  /** The largest homing offset that a servo can store, in ticks. */
  maxOffset: number;
  /** Whether the servo itself reverses its count for LeRobot's `drive_mode`. */
  appliesDriveMode: boolean;
  /** Whether Present Position counts whole turns, from wherever the servo was switched on. */
  countsTurns: boolean;
  /** Whether an alarm stays until the servo's power is switched off and on. */
  latchesFaults: boolean;
  /** The mode that calibration gives a servo of this model, as LeRobot's does. */
  modeFor(model: number, isGripper: boolean): number;
  /** It sends nothing. `names` gives each id's joint, for errors. */
  open(port: Port, baud: number, names?: Map<number, string>): ServoBus;
}

/** Not exact, since a limp servo may keep its goal register at its position. */
export function isSameGoal(held: number, written: number): boolean {
  return Math.abs(held - written) <= 16;
}

/** A cap in a register's units. Both makers take 0 to mean no cap at all. */
export function capValue(value: number, unit: number, max: number): number {
  return Math.min(max, Math.max(1, Math.ceil(value / unit)));
}

export function alarmsIn(
  bits: number,
  meanings: [mask: number, alarm: ServoState["alarms"][number]][],
): ServoState["alarms"] {
  return meanings.filter(([mask]) => bits & mask).map(([, alarm]) => alarm);
}
