// An X-series servo as the e-Manual describes it. It shares no code with the driver, so that they cannot share a
// mistake.
import {
  type EmulatedServo,
  type MotorCommand,
  type SensorValues,
  type ServoSetup,
  withinTurn,
} from "../servos/firmware.ts";

const ADDRESS = {
  model: 0,
  firmware: 6,
  id: 7,
  driveMode: 10,
  mode: 11,
  offset: 20,
  maxCelsius: 31,
  maxVolts: 32,
  minVolts: 34,
  pwmLimit: 36,
  currentLimit: 38,
  max: 48,
  min: 52,
  shutdown: 63,
  torque: 64,
  hardwareError: 70,
  watchdog: 98,
  pwm: 100,
  current: 102,
  acceleration: 108,
  speed: 112,
  goal: 116,
  moving: 122,
  load: 126,
  presentSpeed: 128,
  position: 132,
  volts: 144,
  celsius: 146,
};
const ERROR = { range: 4, limit: 6, access: 7 };
const XL430 = 1060;
const FULL_PWM = 885;
const FULL_CURRENT = 1750;
const SPEED_UNIT_TICKS_PER_S = 15.633;
const ACCELERATION_UNIT_TICKS_PER_S2 = 244.14;
/** The manual gives no figures for an overload, so these are Feetech's. */
const OVERLOAD = { share: 0.8, seconds: 2 };

export class XServo implements EmulatedServo {
  readonly writes = { goal: 0, eeprom: 0 };
  readonly table = Buffer.alloc(256);
  readonly #sensesCurrent: boolean;
  /** The Drive Mode in which it counts with its shaft, as it is mounted. */
  readonly #forward: number;
  #senses: SensorValues = { encoder: 0, speed: 0, load: 0, celsius: 0 };
  /** In ticks: the whole turns that it dropped from its count. Undefined until it next reads its encoder. */
  #dropped?: number;
  #strainedFor = 0;
  #silentFor = 0;

  constructor({ entry, model = 1200, isGripper }: ServoSetup) {
    const { table } = this;
    this.#sensesCurrent = model !== XL430;
    this.#forward = entry.drive_mode;
    table.writeUInt16LE(model, ADDRESS.model);
    table.set([38, entry.id, 3, 0, entry.drive_mode, isGripper && this.#sensesCurrent ? 5 : 4], ADDRESS.firmware);
    table[ADDRESS.maxCelsius] = 70;
    table.writeUInt16LE(this.#sensesCurrent ? 70 : 140, ADDRESS.maxVolts);
    table.writeUInt16LE(this.#sensesCurrent ? 35 : 60, ADDRESS.minVolts);
    table.writeUInt16LE(FULL_PWM, ADDRESS.pwmLimit);
    table.writeUInt16LE(this.#sensesCurrent ? FULL_CURRENT : 0, ADDRESS.currentLimit);
    table.writeInt32LE(entry.range_max, ADDRESS.max);
    table.writeInt32LE(entry.range_min, ADDRESS.min);
    table[ADDRESS.shutdown] = this.#sensesCurrent ? 0x35 : 0x34;
    this.storeOffset(entry.homing_offset);
  }

  get id(): number {
    return this.table[ADDRESS.id];
  }

  get alert(): boolean {
    return this.table[ADDRESS.hardwareError] !== 0;
  }

  /** The model and the firmware's version. */
  get identity(): number[] {
    return [...this.table.subarray(ADDRESS.model, ADDRESS.model + 2), this.table[ADDRESS.firmware]];
  }

  storeOffset(value: number): void {
    this.table.writeInt32LE(value, ADDRESS.offset);
  }

  storeDriveMode(value: number): void {
    this.table[ADDRESS.driveMode] = value;
    this.#dropped = undefined;
  }

  powerUp(): void {
    this.table.fill(0, ADDRESS.torque);
    this.#resetGoals();
    this.#dropped = undefined;
    this.#strainedFor = 0;
  }

  feedWatchdog(): void {
    this.#silentFor = 0;
  }

  sense(senses: SensorValues, seconds: number): void {
    const { table } = this;
    const { speed, load, celsius, volts = this.#sensesCurrent ? 5 : 12 } = senses;
    const encoder = this.#direction * Math.round(senses.encoder);
    const starting = this.#dropped === undefined;
    this.#senses = senses;
    this.#dropped ??= encoder - withinTurn(encoder);
    const offset = table.readInt32LE(ADDRESS.offset);
    const ignored = table[ADDRESS.mode] === 3 && Math.abs(offset) > 1024;
    table.writeInt32LE(encoder - this.#dropped + (ignored ? 0 : offset), ADDRESS.position);
    if (starting && !table[ADDRESS.torque]) table.copy(table, ADDRESS.goal, ADDRESS.position, ADDRESS.position + 4);
    table.writeInt32LE(Math.round(speed / SPEED_UNIT_TICKS_PER_S), ADDRESS.presentSpeed);
    table.writeInt16LE(Math.round(load * (this.#sensesCurrent ? FULL_CURRENT : 1000)), ADDRESS.load);
    table.writeUInt16LE(Math.round(10 * volts), ADDRESS.volts);
    table[ADDRESS.celsius] = celsius;
    table[ADDRESS.moving] = Number(Math.abs(speed) > 10);

    this.#strainedFor = Math.abs(load) > OVERLOAD.share ? this.#strainedFor + seconds : 0;
    const badVolts =
      10 * volts > table.readUInt16LE(ADDRESS.maxVolts) || 10 * volts < table.readUInt16LE(ADDRESS.minVolts);
    if (badVolts) table[ADDRESS.hardwareError] |= 0x01;
    if (celsius > table[ADDRESS.maxCelsius]) table[ADDRESS.hardwareError] |= 0x04;
    if (this.#strainedFor >= OVERLOAD.seconds) table[ADDRESS.hardwareError] |= 0x20;
    if (table[ADDRESS.hardwareError] & table[ADDRESS.shutdown]) table[ADDRESS.torque] = 0;

    this.#silentFor += seconds;
    if (table[ADDRESS.torque] && table[ADDRESS.watchdog] && this.#silentFor > 0.02 * table[ADDRESS.watchdog])
      table[ADDRESS.watchdog] = 255;
  }

  demand(): MotorCommand {
    const { table } = this;
    const current = table[ADDRESS.mode] === 5 ? table.readInt16LE(ADDRESS.current) / FULL_CURRENT : 1;
    const ticks = table.readInt32LE(ADDRESS.position);
    return {
      ticks,
      goalTicks: ticks + this.#direction * (table.readInt32LE(ADDRESS.goal) - ticks),
      torque: table[ADDRESS.torque] === 1,
      torqueLimit: Math.min(Math.abs(current), Math.abs(table.readInt16LE(ADDRESS.pwm)) / FULL_PWM),
      speedCap: SPEED_UNIT_TICKS_PER_S * table.readUInt32LE(ADDRESS.speed) || Number.POSITIVE_INFINITY,
      accelerationCap:
        ACCELERATION_UNIT_TICKS_PER_S2 * table.readUInt32LE(ADDRESS.acceleration) || Number.POSITIVE_INFINITY,
      halted: table[ADDRESS.watchdog] === 255 || ![3, 4, 5].includes(table[ADDRESS.mode]),
    };
  }

  /** Returns the error number, or 0. */
  write(address: number, data: Buffer): number {
    const { table } = this;
    const covers = (at: number): boolean => address <= at && at < address + data.length;
    if (address < ADDRESS.id || address + data.length > ADDRESS.goal + 4 || covers(ADDRESS.hardwareError))
      return ERROR.access;
    if (address < ADDRESS.torque && table[ADDRESS.torque]) return ERROR.access;
    if (covers(ADDRESS.goal)) this.writes.goal++;
    if (table[ADDRESS.watchdog] === 255 && [ADDRESS.pwm, ADDRESS.current, ADDRESS.goal].some(covers))
      return ERROR.range;
    const next = Buffer.from(table);
    next.set(data, address);
    if (next[ADDRESS.torque] > 1 || (covers(ADDRESS.watchdog) && next[ADDRESS.watchdog] > 127)) return ERROR.range;
    const goal = next.readInt32LE(ADDRESS.goal);
    const outside = goal < table.readInt32LE(ADDRESS.min) || goal > table.readInt32LE(ADDRESS.max);
    if (covers(ADDRESS.goal) && table[ADDRESS.mode] === 3 && outside) return ERROR.limit;

    if (covers(ADDRESS.goal) && table[ADDRESS.driveMode] & 0x08) next[ADDRESS.torque] = 1;
    if (next[ADDRESS.mode] === 3 && (next[ADDRESS.torque] > table[ADDRESS.torque] || covers(ADDRESS.mode)))
      this.#dropped = undefined;
    table.set(next);
    if (covers(ADDRESS.driveMode)) this.#dropped = undefined;
    if (address < ADDRESS.torque) this.writes.eeprom++;
    if (covers(ADDRESS.mode)) this.#resetGoals();
    this.sense(this.#senses, 0);
    return 0;
  }

  get #direction(): number {
    return (this.table[ADDRESS.driveMode] & 1) === this.#forward ? 1 : -1;
  }

  #resetGoals(): void {
    this.table.copy(this.table, ADDRESS.pwm, ADDRESS.pwmLimit, ADDRESS.currentLimit + 2);
    this.table.fill(0, ADDRESS.acceleration, ADDRESS.goal);
  }
}
