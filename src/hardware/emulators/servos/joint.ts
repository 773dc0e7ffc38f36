import { clamp } from "../../../robot/geometry/vector.ts";
import type { ArmProfile } from "../../../robot/profile.ts";
import type { Calibration } from "../../drivers/driver.ts";
import type { JointDrive } from "./body.ts";
import type { EmulatedServo, Firmware } from "./firmware.ts";

/** About what these motors manage with no load. */
const MAX_SPEED_TICKS_PER_S = 3400;
const MAX_ACCELERATION_TICKS_PER_S2 = 60_000;

/** One emulated servo as it is mounted: its shaft turns with the joint, and its motor ramps towards its goal. */
export class EmulatedJoint {
  readonly name: string;
  readonly servo: EmulatedServo;
  celsius = 30;
  volts?: number;
  silent = false;
  /** In ticks: how far its encoder has slipped. */
  slip = 0;
  /** In ticks: how far its load keeps it from its goal. */
  sag = 0;
  /** In radians a tick. */
  #slope: number;
  /** The encoder's count, and the joint's angle, at the middle of the calibrated range. */
  readonly #middle: { encoder: number; radians: number };
  readonly #reach: number;
  /** In ticks, and ticks/s. */
  #encoder = 0;
  #ramp = { at: 0, speed: 0 };

  constructor(profile: ArmProfile, name: string, entry: Calibration[string], firmware: Firmware) {
    const { range, reversed, servoModel, middle = 0 } = profile.joints[name];
    const isGripper = name === profile.gripper?.joint;
    const span = entry.range_max - entry.range_min;
    const inverted = isGripper && firmware.ignoresDriveMode && entry.drive_mode === 1;
    this.name = name;
    this.servo = firmware.create({ entry, model: servoModel, isGripper });
    this.servo.powerUp();
    this.#slope =
      (reversed ? -1 : 1) * (inverted ? -1 : 1) * (isGripper ? (range[1] - range[0]) / span : Math.PI / 2047.5);
    this.#middle = {
      encoder: entry.range_min + span / 2 - firmware.offsetSign * entry.homing_offset,
      radians: isGripper ? (range[0] + range[1]) / 2 : middle,
    };
    this.#reach = Math.abs((this.#slope * span) / 2);
  }

  /** As if its servo had been mounted the other way round. */
  reverse(): void {
    this.#slope = -this.#slope;
  }

  /** The nearest angle within the calibrated range. */
  reachable(radians: number): number {
    return clamp(radians, this.#middle.radians - this.#reach, this.#middle.radians + this.#reach);
  }

  /** In radians: where its goal register would take it. */
  get goal(): number {
    const { goalTicks, ticks } = this.servo.demand();
    return this.#radians(Math.round(this.#encoder + this.slip) - this.slip + goalTicks - ticks);
  }

  sense(radians: number, load: number, seconds: number): void {
    const encoder = this.#middle.encoder + (radians - this.#middle.radians) / this.#slope;
    const speed = seconds ? (encoder - this.#encoder) / seconds : 0;
    this.#encoder = encoder;
    const { celsius, volts } = this;
    this.servo.sense(
      { encoder: encoder + this.slip, speed, load: load * Math.sign(this.#slope), celsius, volts },
      seconds,
    );
    if (!this.servo.demand().torque) this.#ramp = { at: encoder, speed: 0 };
  }

  drive(seconds: number): JointDrive {
    const { torque, torqueLimit, speedCap, accelerationCap, halted, goalTicks, ticks } = this.servo.demand();
    const ramp = this.#ramp;
    if (!torque || halted) ramp.speed = 0;
    else {
      const left = Math.round(this.#encoder + this.slip) - this.slip + goalTicks - ticks + this.sag - ramp.at;
      const acceleration = Math.min(accelerationCap, MAX_ACCELERATION_TICKS_PER_S2);
      const maxSpeed = Math.min(
        speedCap,
        MAX_SPEED_TICKS_PER_S,
        Math.sqrt(2 * acceleration * Math.abs(left)),
        Math.abs(left) / seconds,
      );
      const change = acceleration * seconds;
      // Braking is not limited, so that it never overshoots.
      const wanted = clamp(Math.sign(left) * maxSpeed, ramp.speed - change, ramp.speed + change);
      ramp.speed = wanted * left > 0 ? clamp(wanted, -maxSpeed, maxSpeed) : wanted;
      ramp.at += ramp.speed * seconds;
    }
    return { target: this.#radians(ramp.at), torque: torque ? torqueLimit : 0 };
  }

  #radians(encoder: number): number {
    return this.#middle.radians + (encoder - this.#middle.encoder) * this.#slope;
  }
}
