import { ArmatureError } from "../../../platform/errors.ts";
import { disconnected, type Port } from "../serial-port.ts";
import { type Codec, type Packet, requests } from "./codec.ts";
import { HalfDuplexBus } from "./half-duplex.ts";

/** One for each try. An FTDI adapter may hold a reply back for 16 ms. */
const READ_TIMEOUTS_MS = [20, 20, 30, 50, 80];
const EEPROM_TIMEOUT_MS = 100;
const WRITE_TRIES = 4;

/** Little-endian. `sign` is two's complement, or the bit that holds the sign of a sign-magnitude value. */
export interface Register {
  address: number;
  size: 1 | 2 | 4;
  sign?: "complement" | number;
}

/** A value for each servo, by id. */
export type ByServo = [id: number, value: number][];

/** Whether what a register holds shows that it took a value. */
type Taken = (held: number, value: number) => boolean;

type Row<Name extends string> = Record<Name | "id" | "error", number>;

export function encodeValue({ size, sign }: Register, value: number): Buffer {
  const bytes = Buffer.alloc(size);
  if (sign === "complement") bytes.writeIntLE(value, 0, size);
  else if (sign === undefined) bytes.writeUIntLE(value, 0, size);
  else if (Math.abs(value) < 2 ** sign) bytes.writeUIntLE(Math.abs(value) + (value < 0 ? 2 ** sign : 0), 0, size);
  else throw new ArmatureError("invalid_argument", `${value} is beyond the servo's ±${2 ** sign - 1}.`);
  return bytes;
}

function decodeValue({ size, sign }: Register, bytes: Buffer, at: number): number {
  if (sign === "complement") return bytes.readIntLE(at, size);
  const value = bytes.readUIntLE(at, size);
  if (sign === undefined) return value;
  return value & (2 ** sign) ? 0 - (value % 2 ** sign) : value % 2 ** sign;
}

/** Reads and writes the control tables of the servos on one bus. */
export class Registers {
  readonly bus: HalfDuplexBus;
  readonly #codec: Codec;
  readonly #names: Map<number, string>;

  /** `names` gives each id's joint, for errors. */
  constructor(port: Port, codec: Codec, baud: number, names: Map<number, string>) {
    this.bus = new HalfDuplexBus(port, codec, baud);
    this.#codec = codec;
    this.#names = names;
  }

  /** One sync read of the span that holds these registers. Only the servos whose reply was lost are asked again. */
  async read<Name extends string>(
    registers: Record<Name, Register>,
    ids: number[],
    signal?: AbortSignal,
  ): Promise<Row<Name>[]> {
    const entries = Object.entries<Register>(registers);
    const start = Math.min(...entries.map(([, { address }]) => address));
    const size = Math.max(...entries.map(([, register]) => register.address + register.size)) - start;
    const replies = new Map<number, Packet>();
    let missing = ids;
    for (const timeoutMs of READ_TIMEOUTS_MS) {
      if (!missing.length) break;
      const bytes = requests.syncRead(this.#codec, missing, start, size);
      const request = { bytes, ids: missing, address: start, size, timeoutMs };
      for (const [id, reply] of await this.bus.request(request, signal)) replies.set(id, reply);
      // A servo waits for the reply of the one before it, so the first that was silent goes last.
      const silent = missing.filter((id) => !replies.has(id));
      missing = [...silent.slice(1), ...silent.slice(0, 1)];
    }
    if (missing.length) throw this.#noReplyError(ids.filter((id) => !replies.has(id)));
    return ids.map((id) => {
      const { code, data } = replies.get(id) as Packet;
      const values = entries.map(([name, register]) => [name, decodeValue(register, data, register.address - start)]);
      return { id, error: code, ...Object.fromEntries(values) };
    });
  }

  /** Asks once, for a servo that may be absent. Resolves to the data of its reply, if any. */
  async probe(id: number, bytes: Buffer, size: number, extraTimeoutMs = 0): Promise<Buffer | undefined> {
    const timeoutMs = READ_TIMEOUTS_MS[0] + extraTimeoutMs;
    return (await this.bus.request({ bytes, ids: [id], address: 0, size, timeoutMs })).get(id)?.data;
  }

  /** One sync write, which no servo answers. */
  async write(register: Register, values: ByServo, signal?: AbortSignal): Promise<void> {
    if (!values.length) return;
    const rows = values.map(([id, value]): [number, Buffer] => [id, encodeValue(register, value)]);
    await this.bus.send(requests.syncWrite(this.#codec, register.address, rows), signal);
  }

  /** Writes until each servo reads back its value. */
  async set(register: Register, values: ByServo, signal?: AbortSignal, taken?: Taken): Promise<void> {
    await this.#confirm(register, values, (left) => this.write(register, left, signal), signal, taken);
  }

  /** As `set`, for EEPROM. It skips a value that is already stored, and allows time for the write. */
  async store(register: Register, id: number, value: number): Promise<void> {
    const bytes = requests.write(this.#codec, id, register.address, encodeValue(register, value));
    const [{ held }] = await this.read({ held: register }, [id]);
    const request = { bytes, ids: [id], address: register.address, size: 0, timeoutMs: EEPROM_TIMEOUT_MS };
    if (held !== value) await this.#confirm(register, [[id, value]], () => this.bus.request(request));
  }

  /** Changing the offset or mode would make a servo jump if its torque is on. */
  async requireLimp(torque: Register, id: number): Promise<void> {
    const [{ on }] = await this.read({ on: torque }, [id]);
    if (on)
      throw new ArmatureError(
        "wrong_state",
        `The torque of ${this.#label(id)} is on. Support the arm and make it limp before its settings are changed.`,
      );
  }

  async #confirm(
    register: Register,
    values: ByServo,
    write: (values: ByServo) => Promise<unknown>,
    signal?: AbortSignal,
    taken: Taken = (held, value) => held === value,
  ): Promise<void> {
    let left = values;
    for (let tries = 0; left.length && tries < WRITE_TRIES; tries++) {
      await write(left);
      const ids = left.map(([id]) => id);
      const rows = await this.read({ held: register }, ids, signal);
      left = left.filter(([, value], at) => !taken(rows[at].held, value));
    }
    if (!left.length) return;
    const [[id, value]] = left;
    throw new ArmatureError(
      "device_fault",
      `${this.#label(id)} does not take ${value} in its register ${register.address}. Switch the arm's power off and on.`,
      { fault: "refused", joint: this.#names.get(id) },
    );
  }

  #noReplyError(ids: number[]): ArmatureError {
    if (ids.length > 1 && ids.length === this.#names.size) return disconnected("no servo answers");
    return new ArmatureError(
      "device_fault",
      `No reply from ${ids.map((id) => this.#label(id)).join(", ")}. Check the cable that leads to it.`,
      { fault: "silent", joint: this.#names.get(ids[0]), ids },
    );
  }

  #label(id: number): string {
    return this.#names.has(id) ? `${this.#names.get(id)} (servo ${id})` : `servo ${id}`;
  }
}
