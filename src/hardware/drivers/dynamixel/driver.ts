// Source of the addresses and units: the ROBOTIS e-Manual, X series.
import { alarmsIn, capValue, isSameGoal, type ServoBus, type ServoProtocol, TICKS_PER_TURN } from "../servos/bus.ts";
import { requests } from "../servos/codec.ts";
import { type ByServo, type Register, Registers } from "../servos/registers.ts";
import { dynamixelCodec } from "./codec.ts";

const EEPROM = {
  model: { address: 0, size: 2 },
  replyDelay: { address: 9, size: 1 },
  driveMode: { address: 10, size: 1 },
  mode: { address: 11, size: 1 },
  offset: { address: 20, size: 4, sign: "complement" },
  pwmLimit: { address: 36, size: 2 },
  currentLimit: { address: 38, size: 2 },
  max: { address: 48, size: 4, sign: "complement" },
  min: { address: 52, size: 4, sign: "complement" },
} satisfies Record<string, Register>;

const POWER = {
  torque: { address: 64, size: 1 },
  hardwareError: { address: 70, size: 1 },
} satisfies Record<string, Register>;

const GOALS = {
  watchdog: { address: 98, size: 1 },
  pwm: { address: 100, size: 2 },
  current: { address: 102, size: 2 },
  acceleration: { address: 108, size: 4 },
  speed: { address: 112, size: 4 },
  goal: { address: 116, size: 4, sign: "complement" },
} satisfies Record<string, Register>;

const PRESENT = {
  load: { address: 126, size: 2, sign: "complement" },
  ticks: { address: 132, size: 4, sign: "complement" },
  decivolts: { address: 144, size: 2 },
  celsius: { address: 146, size: 1 },
} satisfies Record<string, Register>;

const MODE = { position: 3, multiTurn: 4, currentLimited: 5 };
const TIME_BASED_PROFILE = 0x04;
const ALERT = 0x80;
const TRIPPED = 0xff;
/** In units of 20 ms. */
const WATCHDOG_PERIODS = 12;
/** The registers' units are 0.229 rpm and 214.577 rev/min². */
const SPEED_UNIT_TICKS_PER_S = (0.229 * TICKS_PER_TURN) / 60;
const ACCELERATION_UNIT_TICKS_PER_S2 = (214.577 * TICKS_PER_TURN) / 3600;
/** The XL430, XC430 and their two-axis versions have no current sensor, and report load in 0.1% instead. */
const LOAD_MODELS = [1060, 1070, 1080, 1090, 1160];

type Limits = Record<keyof typeof EEPROM, number>;

function ignoresOffset({ mode, offset }: Limits): boolean {
  return mode === MODE.position && Math.abs(offset) > 1024;
}

function setupProblem(limits: Limits): string | undefined {
  const { mode, driveMode, offset } = limits;
  if (!Object.values(MODE).includes(mode)) return `is in mode ${mode}, and not in a position mode (3, 4 or 5)`;
  if (driveMode & TIME_BASED_PROFILE) return "has a time-based profile (Drive Mode bit 2), which cannot cap its speed";
  if (ignoresOffset(limits)) return `is in mode 3, which ignores its offset of ${offset}`;
  return undefined;
}

function dynamixelBus(registers: Registers): ServoBus {
  const known = new Map<number, Limits>();
  const limitsOf = async (ids: number[], signal?: AbortSignal): Promise<Limits[]> => {
    const unknown = ids.filter((id) => !known.has(id));
    for (const row of await registers.read(EEPROM, unknown, signal)) known.set(row.id, row);
    return ids.map((id) => known.get(id) as Limits);
  };
  const each = (ids: number[], value: number): ByServo => ids.map((id) => [id, value]);

  return {
    identify: async (id, extraTimeoutMs) =>
      (await registers.probe(id, requests.ping(dynamixelCodec, id), 3, extraTimeoutMs))?.readUInt16LE(0),

    async settings(ids, signal) {
      const rows = await registers.read(EEPROM, ids, signal);
      registers.bus.replyDelay = Math.max(0, ...rows.map((row) => row.replyDelay * 0.002));
      return rows.map((row) => {
        const { id, model, offset, min, max, mode } = row;
        known.set(id, row);
        const traits = {
          multiTurn: mode !== MODE.position,
          ignoresOffset: ignoresOffset(row),
          unfit: setupProblem(row),
        };
        return { id, model, offset, min, max, mode, driveMode: row.driveMode & 1, ...traits };
      });
    },

    async states(ids, { quick, signal } = {}) {
      const limits = await limitsOf(ids, signal);
      const present = await registers.read(PRESENT, ids, signal);
      // One read of all three blocks would keep the bus busy for 6 ms, and a stop would wait behind it.
      const more = !quick || present.some(({ error }) => error & ALERT);
      const power = more ? await registers.read(POWER, ids, signal) : [];
      const goals = quick ? [] : await registers.read(GOALS, ids, signal);
      return present.map(({ id, ticks, load, decivolts, celsius }, at) => ({
        id,
        ticks,
        load: load / (LOAD_MODELS.includes(limits[at].model) ? 1000 : limits[at].currentLimit || 1),
        volts: decivolts / 10,
        celsius,
        alarms: alarmsIn(power[at]?.hardwareError ?? 0, [
          [0x01, "voltage"],
          [0x04, "heat"],
          [0x08, "sensor"],
          [0x10 | 0x20, "overload"],
        ]),
        drive: goals[at] && {
          torque: power[at].torque !== 0,
          goal: goals[at].goal,
          capped: goals[at].speed !== 0,
          watchdogTripped: goals[at].watchdog === TRIPPED,
        },
      }));
    },

    positions: (ids) => registers.read({ ticks: PRESENT.ticks }, ids),
    sendGoals: (goals) => registers.write(GOALS.goal, goals),
    setGoals: (goals, signal) => registers.set(GOALS.goal, goals, signal, isSameGoal),
    setTorque: (ids, on, signal) => registers.set(POWER.torque, each(ids, Number(on)), signal),
    setWatchdog: (ids, on, signal) => registers.set(GOALS.watchdog, each(ids, on ? WATCHDOG_PERIODS : 0), signal),

    async capMotion(caps, signal) {
      const speeds: ByServo = caps.map(({ id, speed }) => [id, capValue(speed, SPEED_UNIT_TICKS_PER_S, 32767)]);
      const accelerations: ByServo = caps.map((cap) => [
        cap.id,
        capValue(cap.acceleration, ACCELERATION_UNIT_TICKS_PER_S2, 32767),
      ]);
      await registers.set(GOALS.speed, speeds, signal);
      await registers.set(GOALS.acceleration, accelerations, signal);
    },

    async capTorque(shares, signal) {
      const limits = await limitsOf(
        shares.map(([id]) => id),
        signal,
      );
      const currents: ByServo = [];
      const duties: ByServo = [];
      for (const [at, [id, share]] of shares.entries()) {
        const { mode, currentLimit, pwmLimit } = limits[at];
        if (mode === MODE.currentLimited) currents.push([id, capValue(share * currentLimit, 1, currentLimit)]);
        else duties.push([id, capValue(share * pwmLimit, 1, pwmLimit)]);
      }
      await registers.set(GOALS.current, currents, signal);
      await registers.set(GOALS.pwm, duties, signal);
    },

    async store(id, values) {
      await registers.requireLimp(POWER.torque, id);
      known.delete(id);
      for (const name of ["driveMode", "mode", "offset", "min", "max"] as const)
        if (values[name] !== undefined) await registers.store(EEPROM[name], id, values[name]);
    },
  };
}

export const dynamixel: ServoProtocol = {
  baud: 1_000_000,
  otherBauds: [57_600, 115_200, 2_000_000],
  highestId: 252,
  modelNames: { 1060: "XL430-W250", 1190: "XL330-M077", 1200: "XL330-M288" },
  offsetSign: 1,
  maxOffset: 1_044_479,
  appliesDriveMode: true,
  countsTurns: true,
  latchesFaults: true,
  modeFor: (model, isGripper) => (isGripper && !LOAD_MODELS.includes(model) ? MODE.currentLimited : MODE.multiTurn),
  open: (port, baud, names = new Map()) => dynamixelBus(new Registers(port, dynamixelCodec, baud, names)),
};
