// An STS3215 as its memory table describes it. It shares no code with the driver, so that they cannot share a mistake.
import {
  type EmulatedServo,
  type Firmware,
  type MotorCommand,
  type SensorValues,
  type ServoSetup,
  withinTurn,
} from "../servos/firmware.ts";

const ADDRESS = {
  firmware: 0,
  model: 3,
  id: 5,
  min: 9,
  max: 11,
  maxCelsius: 13,
  maxVolts: 14,
  minVolts: 15,
  maxTorque: 16,
  offset: 31,
  mode: 33,
  protectionTorque: 34,
  overloadTorque: 36,
  torque: 40,
  acceleration: 41,
  goal: 42,
  speed: 46,
  torqueLimit: 48,
  lock: 55,
  position: 56,
  presentSpeed: 58,
  load: 60,
  volts: 62,
  celsius: 63,
  status: 65,
  moving: 66,
};
const RAM_START = 40;
const OVERLOAD_S = 2;
/** A goal this near to the shaft ends an overload. */
const OVERLOAD_RELIEF_TICKS = 40;

class StsServo implements EmulatedServo {
  readonly writes = { goal: 0, eeprom: 0 };
  readonly table = Buffer.alloc(256);
  /** What survives a power cycle. */
  readonly #kept = Buffer.alloc(RAM_START);
  #senses: SensorValues = { encoder: 0, speed: 0, load: 0, celsius: 0 };
  #strainedFor = 0;

  constructor({ entry, model = 777 }: ServoSetup) {
    const kept = this.#kept;
    kept.set([3, 10], ADDRESS.firmware);
    kept.writeUInt16LE(model, ADDRESS.model);
    kept[ADDRESS.id] = entry.id;
    kept.writeUInt16LE(entry.range_min, ADDRESS.min);
    kept.writeUInt16LE(entry.range_max, ADDRESS.max);
    kept.set([70, 80, 40], ADDRESS.maxCelsius);
    kept.writeUInt16LE(1000, ADDRESS.maxTorque);
    kept.set([20, 200, 80], ADDRESS.protectionTorque);
    this.storeOffset(entry.homing_offset);
  }

  get id(): number {
    return this.table[ADDRESS.id];
  }

  get #overloaded(): boolean {
    return this.#strainedFor >= OVERLOAD_S;
  }

  storeOffset(value: number): void {
    this.#put(ADDRESS.offset, value, 11);
    this.table.copy(this.#kept, ADDRESS.offset, ADDRESS.offset, ADDRESS.offset + 2);
  }

  /** The goal is left at 0, so torque that comes on before a goal is written throws the joint to its limit. */
  powerUp(): void {
    this.table.fill(0).set(this.#kept);
    this.table.copy(this.table, ADDRESS.torqueLimit, ADDRESS.maxTorque, ADDRESS.maxTorque + 2);
    this.table[ADDRESS.lock] = 1;
    this.#strainedFor = 0;
  }

  sense(senses: SensorValues, seconds: number): void {
    const { table } = this;
    const { encoder, speed, load, celsius, volts = 7.4 } = senses;
    this.#senses = senses;
    this.#put(ADDRESS.position, withinTurn(Math.round(encoder) - this.#get(ADDRESS.offset, 11)), 15);
    this.#put(ADDRESS.presentSpeed, Math.round(speed), 15);
    this.#put(ADDRESS.load, Math.round(-1000 * load), 10);
    table[ADDRESS.volts] = Math.round(10 * volts);
    table[ADDRESS.celsius] = celsius;
    table[ADDRESS.moving] = Number(Math.abs(speed) > 10);
    const { torque, ticks, goalTicks } = this.demand();
    const straining = this.#overloaded
      ? torque && Math.abs(goalTicks - ticks) > OVERLOAD_RELIEF_TICKS
      : 100 * Math.abs(load) > table[ADDRESS.overloadTorque];
    this.#strainedFor = straining ? this.#strainedFor + seconds : 0;
    const badVolts = table[ADDRESS.volts] > table[ADDRESS.maxVolts] || table[ADDRESS.volts] < table[ADDRESS.minVolts];
    const hot = celsius > table[ADDRESS.maxCelsius];
    table[ADDRESS.status] = (badVolts ? 0x01 : 0) | (hot ? 0x04 : 0) | (this.#overloaded ? 0x20 : 0);
    if (hot) table[ADDRESS.torque] = 0;
  }

  demand(): MotorCommand {
    const { table } = this;
    const limit = table.readUInt16LE(ADDRESS.torqueLimit) / 1000;
    return {
      ticks: this.#get(ADDRESS.position, 15),
      goalTicks: Math.min(
        table.readUInt16LE(ADDRESS.max),
        Math.max(table.readUInt16LE(ADDRESS.min), this.#get(ADDRESS.goal, 15)),
      ),
      torque: table[ADDRESS.torque] === 1,
      torqueLimit: this.#overloaded ? Math.min(limit, table[ADDRESS.protectionTorque] / 100) : limit,
      speedCap: Math.abs(this.#get(ADDRESS.speed, 15)) || Number.POSITIVE_INFINITY,
      accelerationCap: 100 * table[ADDRESS.acceleration] || Number.POSITIVE_INFINITY,
      halted: table[ADDRESS.mode] !== 0,
    };
  }

  write(address: number, data: Buffer): void {
    const { table } = this;
    const covers = (at: number): boolean => address <= at && at < address + data.length;
    if (address < ADDRESS.id || address + data.length > ADDRESS.position) return;
    const torque = table[ADDRESS.torque];
    table.set(data, address);
    if (address < RAM_START) {
      this.writes.eeprom++;
      if (!table[ADDRESS.lock]) data.copy(this.#kept, address);
    }
    if (covers(ADDRESS.torque) && table[ADDRESS.torque] === 128) {
      this.writes.eeprom++;
      this.storeOffset(Math.max(-2047, withinTurn(Math.round(this.#senses.encoder)) - 2048));
      table[ADDRESS.torque] = torque;
    }
    if (covers(ADDRESS.goal)) {
      this.writes.goal++;
      table[ADDRESS.torque] = 1;
    }
    this.sense(this.#senses, 0);
  }

  #get(address: number, signBit: number): number {
    const word = this.table.readUInt16LE(address);
    return word >> signBit ? (1 << signBit) - word : word;
  }

  #put(address: number, value: number, signBit: number): void {
    const size = Math.min(Math.abs(value), (1 << signBit) - 1);
    this.table.writeUInt16LE(value < 0 ? size | (1 << signBit) : size, address);
  }
}

const sum = (bytes: Uint8Array): number => bytes.reduce((total, byte) => total + byte, 0) % 256;

function reply(servo: StsServo, address = 0, count = 0): Uint8Array {
  const data = servo.table.subarray(address, address + count);
  const body = Uint8Array.of(servo.id, data.length + 2, servo.table[ADDRESS.status], ...data);
  return Uint8Array.of(255, 255, ...body, 255 - sum(body));
}

export const feetechFirmware: Firmware<StsServo> = {
  offsetSign: -1,
  ignoresDriveMode: true,
  create: (setup) => new StsServo(setup),

  serve(bytes, servos, send) {
    if (bytes.length < 6) return 0;
    const [first, second, id, length, instruction, address, count] = bytes;
    if (first !== 255 || second !== 255 || id === 255 || length < 2) return 1;
    if (bytes.length < length + 4) return 0;
    if (sum(bytes.subarray(2, length + 4)) !== 255) return 1;
    const params = bytes.subarray(5, length + 3);
    const withId = (wanted: number): StsServo[] => servos.filter((servo) => servo.id === wanted);
    if (id === 254 && instruction === 0x82) {
      for (const servo of [...params.subarray(2)].flatMap(withId)) send(reply(servo, address, count));
    } else if (id === 254 && instruction === 0x83) {
      for (let at = 2; at + count < params.length; at += count + 1)
        for (const servo of withId(params[at])) servo.write(address, params.subarray(at + 1, at + 1 + count));
    } else {
      for (const servo of id === 254 ? servos : withId(id)) {
        if (instruction === 0x03) servo.write(address, params.subarray(1));
        if (id !== 254 && instruction <= 0x03) send(reply(servo, address, instruction === 0x02 ? count : 0));
      }
    }
    return length + 4;
  },
};
