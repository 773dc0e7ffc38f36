// The interface between an emulated arm and its servos, of either make. None of it is shared with the drivers.
import type { Calibration } from "../../drivers/driver.ts";

export interface SensorValues {
  /** The shaft's angle in ticks, over any number of turns and with no offset. */
  encoder: number;
  /** In ticks/s. */
  speed: number;
  /** A signed share of full torque, positive towards more ticks. */
  load: number;
  celsius: number;
  /** Default: what the servo is made for. */
  volts?: number;
}

/** What a servo's registers ask of its motor. */
export interface MotorCommand {
  ticks: number;
  goalTicks: number;
  torque: boolean;
  /** A share of full torque. */
  torqueLimit: number;
  /** In ticks/s and ticks/s². Infinite where the register holds 0. */
  speedCap: number;
  accelerationCap: number;
  /** It stays where it is, whatever its goal. */
  halted: boolean;
}

export interface EmulatedServo {
  readonly id: number;
  readonly writes: { goal: number; eeprom: number };
  /** Brings the registers up to date, after this many seconds. */
  sense(senses: SensorValues, seconds: number): void;
  demand(): MotorCommand;
  powerUp(): void;
  /** As another program would have. */
  /** Where the servo has one. */
  storeDriveMode?(value: number): void;
  storeOffset(value: number): void;
}

export interface ServoSetup {
  entry: Calibration[string];
  model?: number;
  isGripper: boolean;
}

export interface Firmware<Servo extends EmulatedServo = EmulatedServo> {
  /** Present Position is the encoder's count plus this times the offset. */
  offsetSign: 1 | -1;
  /** Whether it has no register for `drive_mode`, so that a gripper with mode 1 must be mounted in reverse. */
  ignoresDriveMode: boolean;
  create(setup: ServoSetup): Servo;
  /** Acts on the first request in `bytes`, and returns how many bytes it has used up: 0 if it needs more. */
  serve(bytes: Buffer, servos: Servo[], send: (bytes: Uint8Array) => void): number;
}

export function withinTurn(ticks: number): number {
  return ((ticks % 4096) + 4096) % 4096;
}
