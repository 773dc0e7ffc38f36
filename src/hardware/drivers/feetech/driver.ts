// Source of the addresses and units: Feetech's STS3215 memory table.
import { alarmsIn, capValue, isSameGoal, type ServoBus, type ServoProtocol } from "../servos/bus.ts";
import { requests } from "../servos/codec.ts";
import { type ByServo, type Register, Registers } from "../servos/registers.ts";
import { feetechCodec } from "./codec.ts";

const EEPROM = {
  model: { address: 3, size: 2 },
  replyDelay: { address: 7, size: 1 },
  min: { address: 9, size: 2 },
  max: { address: 11, size: 2 },
  maxTorque: { address: 16, size: 2 },
  phase: { address: 18, size: 1 },
  offset: { address: 31, size: 2, sign: 11 },
  mode: { address: 33, size: 1 },
} satisfies Record<string, Register>;

const RAM = {
  torque: { address: 40, size: 1 },
  acceleration: { address: 41, size: 1 },
  goal: { address: 42, size: 2, sign: 15 },
  speed: { address: 46, size: 2, sign: 15 },
  torqueLimit: { address: 48, size: 2 },
  lock: { address: 55, size: 1 },
  ticks: { address: 56, size: 2, sign: 15 },
  load: { address: 60, size: 2, sign: 10 },
  decivolts: { address: 62, size: 1 },
  celsius: { address: 63, size: 1 },
  status: { address: 65, size: 1 },
} satisfies Record<string, Register>;

const POSITION_MODE = 0;
/** The SCS0009, which has another table and byte order. */
const SCS_MODEL = 1284;
/** With this bit of Phase set, readings can leave 0..4095. */
const COUNTS_TURNS = 0x10;
const FULL_TORQUE = 1000;

function feetechBus(registers: Registers): ServoBus {
  return {
    async identify(id, extraTimeoutMs) {
      // Not a ping: its reply has no model number, and its echo looks exactly like a servo reporting a voltage fault.
      const data = await registers.probe(id, requests.read(feetechCodec, id, 0, 5), 5, extraTimeoutMs);
      return data?.readUInt16LE(EEPROM.model.address);
    },

    async settings(ids, signal) {
      const rows = await registers.read(EEPROM, ids, signal);
      registers.bus.replyDelay = Math.max(0, ...rows.map((row) => row.replyDelay * 0.002));
      return rows.map(({ id, model, offset, min, max, mode }) => {
        const unfit =
          model === SCS_MODEL
            ? "is an SCS servo, and only the STS series is supported"
            : mode === POSITION_MODE
              ? undefined
              : `is in mode ${mode}, and not in position mode (${POSITION_MODE})`;
        return { id, model, offset, min, max, mode, multiTurn: false, unfit };
      });
    },

    async states(ids, { signal } = {}) {
      return (await registers.read(RAM, ids, signal)).map((row) => ({
        id: row.id,
        ticks: row.ticks,
        // The table does not give the sign bit's direction. It is assumed to be set when driving towards more ticks.
        load: (0 - row.load) / FULL_TORQUE,
        volts: row.decivolts / 10,
        celsius: row.celsius,
        alarms: alarmsIn(row.error | row.status, [
          [0x01, "voltage"],
          [0x02 | 0x10, "sensor"],
          [0x04, "heat"],
          [0x08 | 0x20, "overload"],
        ]),
        drive: { torque: row.torque !== 0, goal: row.goal, capped: row.speed !== 0, watchdogTripped: false },
      }));
    },

    positions: (ids) => registers.read({ ticks: RAM.ticks }, ids),
    sendGoals: (goals) => registers.write(RAM.goal, goals),
    setGoals: (goals, signal) => registers.set(RAM.goal, goals, signal, isSameGoal),
    setTorque: (ids, on, signal) =>
      registers.set(
        RAM.torque,
        ids.map((id) => [id, Number(on)]),
        signal,
      ),

    async capMotion(caps, signal) {
      const speeds: ByServo = caps.map(({ id, speed }) => [id, capValue(speed, 1, 32767)]);
      const accelerations: ByServo = caps.map(({ id, acceleration }) => [id, capValue(acceleration, 100, 254)]);
      await registers.set(RAM.speed, speeds, signal);
      // The servo may lower it to its own Maximum Acceleration.
      await registers.set(RAM.acceleration, accelerations, signal, (held, value) => held > 0 && held <= value);
    },

    async capTorque(shares, signal) {
      // A lower limit that the owner has stored in EEPROM still applies.
      const ids = shares.map(([id]) => id);
      const rows = await registers.read({ maxTorque: EEPROM.maxTorque }, ids, signal);
      const limits: ByServo = shares.map(([id, share], at) => [
        id,
        capValue(share * FULL_TORQUE, 1, rows[at].maxTorque),
      ]);
      await registers.set(RAM.torqueLimit, limits, signal);
    },

    async store(id, values) {
      await registers.requireLimp(RAM.torque, id);
      // While it is locked, the servo takes a value and forgets it at power-off.
      await registers.set(RAM.lock, [[id, 0]]);
      try {
        if (values.mode === POSITION_MODE) {
          const [{ phase }] = await registers.read({ phase: EEPROM.phase }, [id]);
          await registers.store(EEPROM.phase, id, phase & ~COUNTS_TURNS);
        }
        for (const name of ["mode", "offset", "min", "max"] as const)
          if (values[name] !== undefined) await registers.store(EEPROM[name], id, values[name]);
      } finally {
        await registers.set(RAM.lock, [[id, 1]]);
      }
    },
  };
}

export const feetech: ServoProtocol = {
  baud: 1_000_000,
  otherBauds: [500_000, 250_000, 128_000, 115_200],
  highestId: 253,
  modelNames: { 777: "STS3215", 2825: "STS3250", 1284: "SCS0009" },
  offsetSign: -1,
  maxOffset: 2047,
  appliesDriveMode: false,
  countsTurns: false,
  latchesFaults: false,
  modeFor: () => POSITION_MODE,
  open: (port, baud, names = new Map()) => feetechBus(new Registers(port, feetechCodec, baud, names)),
};
