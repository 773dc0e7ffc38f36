import { setTimeout as sleep } from "node:timers/promises";
import { Turns } from "../../core/turns.ts";
import type { Port } from "../port.ts";
import { type Codec, type Packet, ReplyReader } from "./codec.ts";

const BITS_A_BYTE = 10;
/** In milliseconds: how long after its deadline a reply may still come. */
const LATEST_REPLY = 150;

/** A request that wants one reply from each id, in this order. */
export interface Question {
  bytes: Buffer;
  ids: number[];
  /** The first register that it is about. */
  address: number;
  /** Of each reply's data, in bytes. */
  size: number;
  /** In milliseconds, beyond the time that the bytes take on the wire. */
  patience: number;
}

interface Order {
  bytes: Buffer;
  signal?: AbortSignal;
  settle(written: Promise<void>): void;
}

/** Takes turns on a half-duplex line: one question at a time, and orders that want no reply ahead of them. */
export class Exchanges {
  /** In milliseconds: how long a servo waits before it replies. */
  replyDelay = 0;
  readonly #port: Port;
  readonly #codec: Codec;
  readonly #byteTime: number;
  readonly #reader: ReplyReader;
  readonly #orders: Order[] = [];
  readonly #turns = new Turns();
  #hear?: (packet: Packet) => void;
  /** Until when replies may be on the wire, where an order would collide with them. */
  #busyUntil = 0;
  #orderTimer?: NodeJS.Timeout;
  /** By the size of their replies: questions that timed out, and may yet be answered. */
  readonly #overdue = new Map<number, { address: number; until: number }>();

  constructor(port: Port, codec: Codec, baud: number) {
    this.#port = port;
    this.#codec = codec;
    this.#byteTime = (1000 * BITS_A_BYTE) / baud;
    this.#reader = new ReplyReader(codec);
    port.onData((bytes) => {
      for (const packet of this.#reader.push(bytes)) this.#hear?.(packet);
    });
  }

  /** It waits only for replies that could be on the wire now, never for overdue ones. */
  tell(bytes: Buffer, signal?: AbortSignal): Promise<void> {
    return new Promise((settle) => {
      this.#orders.push({ bytes, signal, settle });
      const wait = this.#busyUntil - performance.now();
      if (wait <= 0) this.#sendOrders();
      else this.#orderTimer ??= setTimeout(() => this.#sendOrders(), Math.ceil(wait));
    });
  }

  /** The replies that came in time, by id. */
  ask(question: Question, signal?: AbortSignal): Promise<Map<number, Packet>> {
    return this.#turns.take(async () => {
      await this.#outwaitLookalikes(question);
      signal?.throwIfAborted();
      return this.#exchange(question);
    });
  }

  #sendOrders(): void {
    clearTimeout(this.#orderTimer);
    this.#orderTimer = undefined;
    for (const { bytes, signal, settle } of this.#orders.splice(0))
      settle(signal?.aborted ? Promise.reject(signal.reason) : this.#port.write(bytes));
  }

  /** A reply does not say which registers it holds, so a late one must not meet another question. */
  async #outwaitLookalikes({ address, size }: Question): Promise<void> {
    const overdue = this.#overdue.get(size);
    if (overdue && overdue.address !== address && overdue.until > performance.now())
      await sleep(Math.max(0, overdue.until - performance.now()));
  }

  #exchange({ bytes, ids, address, size, patience }: Question): Promise<Map<number, Packet>> {
    const { lost } = this.#port;
    lost.throwIfAborted();
    this.#reader.flush();
    const replyTime = (size + this.#codec.replyOverhead) * this.#byteTime + this.replyDelay;
    const wireTime = bytes.length * this.#byteTime + ids.length * replyTime;
    this.#busyUntil = performance.now() + wireTime;
    return new Promise((resolve, reject) => {
      const replies = new Map<number, Packet>();
      const end = (): void => {
        clearTimeout(timer);
        lost.removeEventListener("abort", end);
        this.#hear = undefined;
        this.#busyUntil = 0;
        this.#sendOrders();
        if (lost.aborted) reject(lost.reason);
        else resolve(replies);
      };
      const hear = (packet: Packet): void => {
        if (!ids.includes(packet.id) || packet.data.length !== size) return;
        // Some adapters echo, and a Feetech request has the shape of a reply.
        if (ids.length === 1 && this.#codec.encode(packet).equals(bytes)) return;
        replies.set(packet.id, packet);
        // The last servo's reply ends it, unless that may be a late answer to an earlier question.
        const mayBeLate = (this.#overdue.get(size)?.until ?? 0) > performance.now();
        if (replies.size === ids.length || (packet.id === ids.at(-1) && !mayBeLate)) end();
      };
      const timer = setTimeout(() => {
        this.#overdue.set(size, { address, until: performance.now() + LATEST_REPLY });
        for (const packet of this.#reader.flush()) this.#hear?.(packet);
        if (this.#hear) end();
      }, wireTime + patience);
      this.#hear = hear;
      lost.addEventListener("abort", end);
      // A write that fails aborts `lost`.
      this.#port.write(bytes).catch(() => {});
    });
  }
}
