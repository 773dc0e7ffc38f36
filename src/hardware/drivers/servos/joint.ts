import { ArmatureError } from "../../../platform/errors.ts";
import type { ArmProfile } from "../../../robot/profile.ts";
import type { Calibration, ServoFault } from "../driver.ts";
import { type ServoProtocol, type ServoSettings, type ServoState, TICKS_PER_TURN } from "./bus.ts";
import { type JointScale, scaleOf } from "./calibration.ts";

const HALF_TURN_TICKS = TICKS_PER_TURN / 2;
/** 0.7°. A sweep ends at the joint's stops, and a joint that rests on one may read this much beyond it. */
const RANGE_TOLERANCE_TICKS = 8;
const DEFAULT_MAX_CELSIUS = 60;

export const MISMATCH_ADVICE = "Use this arm's own calibration, or run `armature unit calibrate`.";

/** One servo's state, and the checks on its goals. It does no I/O. */
export class ServoJoint {
  readonly name: string;
  readonly id: number;
  readonly scale: JointScale;
  readonly isGripper: boolean;
  /** In radians. Undefined while it is limp. */
  goal?: number;
  /** Whether this driver has set its caps and turned it on. */
  enabled = false;
  /** As last read, within the calibration's turn. */
  ticks = Number.NaN;
  readonly #servos: ServoProtocol;
  readonly #profile: ArmProfile;
  readonly #entry: Calibration[string];
  #settings: ServoSettings;
  /** In ticks: the whole turns by which the servo's count lies above the calibration's. */
  #shift = 0;
  /** A restarted servo that a goal has switched on again has no caps, and takes no goal until it is enabled. */
  #restarted = false;

  constructor(
    servos: ServoProtocol,
    profile: ArmProfile,
    calibration: Calibration,
    name: string,
    settings: ServoSettings,
  ) {
    this.name = name;
    this.id = calibration[name].id;
    this.scale = scaleOf(profile, calibration, name, servos);
    this.isGripper = name === profile.gripper?.joint;
    this.#servos = servos;
    this.#profile = profile;
    this.#entry = calibration[name];
    this.#settings = settings;
  }

  get #label(): string {
    return `${this.name} (servo ${this.id})`;
  }

  /** Whether this reading is too far from the last to be motion. */
  jumped({ ticks }: ServoState): boolean {
    return Math.abs(ticks - this.#shift - this.ticks) > HALF_TURN_TICKS;
  }

  /** Takes in a reading, and returns the faults that happened since the last. */
  track({ ticks, drive }: Pick<ServoState, "ticks" | "drive">): ServoFault[] {
    const events: ServoFault[] = [];
    if (drive && this.goal !== undefined && (!drive.torque || (this.enabled && !drive.capped))) {
      events.push(
        this.#fault("torque", "has lost its torque: it shut itself down, or its power was cut. Check the supply"),
      );
      this.relax();
      this.#restarted = true;
    }
    if (drive?.torque === false) this.#restarted = false;
    if (drive?.watchdogTripped && this.enabled) {
      events.push(this.#fault("watchdog", "got no packet for too long and stopped itself. Arm the unit again"));
      this.enabled = false;
    }
    // A Dynamixel counts turns from wherever it was switched on. Readings and goals are shifted together.
    const { range_min: min, range_max: max } = this.#entry;
    if (this.#servos.countsTurns && (this.goal === undefined || !this.#settings.multiTurn))
      this.#shift = TICKS_PER_TURN * Math.round((ticks - (min + max) / 2) / TICKS_PER_TURN);
    const before = this.ticks;
    this.ticks = ticks - this.#shift;
    if (Math.abs(this.ticks - before) > HALF_TURN_TICKS)
      events.push(
        this.#fault(
          "seam",
          `stepped from ${before} to ${this.ticks}, across its encoder's seam. Make it limp, and turn it back by hand`,
        ),
      );
    if (drive?.torque && this.goal === undefined && !this.#restarted)
      this.goal = this.scale.toRadians(drive.goal - this.#goalShift);
    return events;
  }

  /** The faults that are present in a reading. */
  conditions({ alarms, volts, celsius, load }: ServoState): ServoFault[] {
    const maxCelsius = this.#profile.maxTemperature ?? DEFAULT_MAX_CELSIUS;
    const problems = {
      voltage: `has a voltage fault, at ${volts.toFixed(1)} V. Check that the supply is the one for these servos`,
      heat: `is too hot, at ${celsius} °C (the limit is ${maxCelsius} °C). Let it cool`,
      overload: `is overloaded, at ${Math.round(100 * Math.abs(load))}% of its torque. Free it, or lighten its load`,
      sensor: `reports a fault of its angle sensor, at ${this.ticks} ticks. Check the servo`,
    };
    const kinds = new Set(celsius > maxCelsius ? [...alarms, "heat" as const] : alarms);
    const latched = alarms.length && this.#servos.latchesFaults;
    const reset = latched ? ". It keeps the fault until its power is switched off and on" : "";
    return [...kinds].map((kind) => this.#fault(kind, problems[kind] + reset));
  }

  /** Adopts the servo's present EEPROM settings, and describes any difference from the calibration or the profile. */
  mismatch(settings: ServoSettings): string | undefined {
    this.#settings = settings;
    const { servoModel } = this.#profile.joints[this.name];
    if (servoModel !== undefined && settings.model !== servoModel)
      return `${this.#label} is model ${settings.model}, but ${this.#profile.id} has model ${servoModel} there.`;
    if (settings.unfit) return `${this.#label} ${settings.unfit}.`;
    const held = {
      homing_offset: settings.offset,
      range_min: settings.min,
      range_max: settings.max,
      drive_mode: settings.driveMode ?? this.#entry.drive_mode,
    };
    const differences = (Object.keys(held) as (keyof typeof held)[])
      .filter((key) => held[key] !== this.#entry[key])
      .map((key) => `${key} is ${this.#entry[key]} in the calibration but ${held[key]} in the servo`);
    return differences.length ? `${this.#label}: ${differences.join(", and ")}.` : undefined;
  }

  /** If the joint is outside its range: a message that says which way to turn it. */
  excursion(): string | undefined {
    const { range_min: min, range_max: max } = this.#entry;
    const back = this.#inRange(this.ticks) - this.ticks;
    if (Math.abs(back) <= RANGE_TOLERANCE_TICKS) return undefined;
    const way = back * this.scale.slope > 0 ? "positive" : "negative";
    const degrees = Math.ceil((360 * Math.abs(back)) / TICKS_PER_TURN);
    return `${this.#label} is at ${this.ticks}, outside its calibrated ${min}..${max}. Turn it by hand at least ${degrees}° in its ${way} direction, towards the middle of its travel.`;
  }

  /** The value for the goal register. It throws for a goal that must not be sent. */
  goalTicks(radians: number): number {
    if (this.goal === undefined)
      throw new ArmatureError("wrong_state", `${this.#label} is limp, and a goal would switch it on. Arm the unit.`);
    const ticks = this.scale.toTicks(radians);
    const [lower, upper] = this.scale.range;
    const within = radians >= lower - 1e-9 && radians <= upper + 1e-9;
    // A joint that leans on its stop can still be told to stay there.
    const staying = ticks === this.ticks && !this.excursion();
    if (!within && !staying)
      throw new ArmatureError(
        "invalid_argument",
        `${this.#label} cannot go to ${radians.toFixed(4)} rad: its calibrated range is ${lower.toFixed(4)} to ${upper.toFixed(4)}.`,
      );
    if (Math.abs(ticks - this.ticks) > HALF_TURN_TICKS)
      throw new ArmatureError(
        "device_fault",
        `${this.#label} is at ${this.ticks}, and the goal ${ticks} is over half a turn away. It may have crossed its encoder's seam.`,
        { fault: "seam", joint: this.name },
      );
    return this.#inRange(ticks) + this.#goalShift;
  }

  /** The goal that keeps it where it was last read, in radians and for the register. */
  here(): { radians: number; ticks: number } {
    const ticks = this.#inRange(this.ticks);
    return { radians: this.scale.toRadians(ticks), ticks: ticks + this.#goalShift };
  }

  /** Makes `here` its goal, and returns what to write. */
  stay(): [id: number, ticks: number] {
    const { radians, ticks } = this.here();
    this.goal = radians;
    return [this.id, ticks];
  }

  relax(): void {
    this.goal = undefined;
    this.enabled = false;
    this.#restarted = false;
  }

  /** In single-turn mode a Dynamixel folds its count back into one turn as its torque comes on. */
  get #goalShift(): number {
    return this.#settings.multiTurn ? this.#shift : 0;
  }

  #inRange(ticks: number): number {
    return Math.min(this.#entry.range_max, Math.max(this.#entry.range_min, ticks));
  }

  #fault(kind: ServoFault["kind"], problem: string): ServoFault {
    return { joint: this.name, kind, message: `${this.#label} ${problem}.` };
  }
}
