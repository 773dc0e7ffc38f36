import { setTimeout as sleep } from "node:timers/promises";
import { Mutex } from "../../../platform/mutex.ts";
import type { Port } from "../serial-port.ts";
import { type Codec, type Packet, ReplyReader } from "./codec.ts";

const BITS_PER_BYTE = 10;
/** How long after its deadline a reply may still come. */
const LATE_REPLY_WINDOW_MS = 150;

/** A request that wants one reply from each id, in this order. */
export interface BusRequest {
  bytes: Buffer;
  ids: number[];
  /** The first register that it is about. */
  address: number;
  /** Of each reply's data, in bytes. */
  size: number;
  /** In milliseconds, beyond the time that the bytes take on the wire. */
  timeoutMs: number;
}

interface PendingWrite {
  bytes: Buffer;
  signal?: AbortSignal;
  settle(written: Promise<void>): void;
}

/** Shares a half-duplex bus: one request at a time, and writes that need no reply go ahead of queued requests. */
export class HalfDuplexBus {
  /** In milliseconds: how long a servo waits before it replies. */
  replyDelay = 0;
  readonly #port: Port;
  readonly #codec: Codec;
  readonly #byteTime: number;
  readonly #reader: ReplyReader;
  readonly #writes: PendingWrite[] = [];
  readonly #mutex = new Mutex();
  #onPacket?: (packet: Packet) => void;
  /** Until then, replies may be on the bus, and a write would collide with them. */
  #busyUntil = 0;
  #writeTimer?: NodeJS.Timeout;
  /** Requests that timed out and may still be answered, by the size of their replies. */
  readonly #overdue = new Map<number, { address: number; until: number }>();

  constructor(port: Port, codec: Codec, baud: number) {
    this.#port = port;
    this.#codec = codec;
    this.#byteTime = (1000 * BITS_PER_BYTE) / baud;
    this.#reader = new ReplyReader(codec);
    port.onData((bytes) => {
      for (const packet of this.#reader.push(bytes)) this.#onPacket?.(packet);
    });
  }

  /** Sends a packet that gets no reply. It waits only for replies that are due now, never for overdue ones. */
  send(bytes: Buffer, signal?: AbortSignal): Promise<void> {
    return new Promise((settle) => {
      this.#writes.push({ bytes, signal, settle });
      const wait = this.#busyUntil - performance.now();
      if (wait <= 0) this.#flushWrites();
      else this.#writeTimer ??= setTimeout(() => this.#flushWrites(), Math.ceil(wait));
    });
  }

  /** The replies that came in time, by id. */
  request(request: BusRequest, signal?: AbortSignal): Promise<Map<number, Packet>> {
    return this.#mutex.run(async () => {
      await this.#waitOutLateReplies(request);
      signal?.throwIfAborted();
      return this.#exchange(request);
    });
  }

  #flushWrites(): void {
    clearTimeout(this.#writeTimer);
    this.#writeTimer = undefined;
    for (const { bytes, signal, settle } of this.#writes.splice(0))
      settle(signal?.aborted ? Promise.reject(signal.reason) : this.#port.write(bytes));
  }

  /**
   * A reply does not say which registers it holds, so a late one must not be taken for the answer to another request.
   */
  async #waitOutLateReplies({ address, size }: BusRequest): Promise<void> {
    const overdue = this.#overdue.get(size);
    if (overdue && overdue.address !== address && overdue.until > performance.now())
      await sleep(Math.max(0, overdue.until - performance.now()));
  }

  #exchange({ bytes, ids, address, size, timeoutMs }: BusRequest): Promise<Map<number, Packet>> {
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
        this.#onPacket = undefined;
        this.#busyUntil = 0;
        this.#flushWrites();
        if (lost.aborted) reject(lost.reason);
        else resolve(replies);
      };
      const onPacket = (packet: Packet): void => {
        if (!ids.includes(packet.id) || packet.data.length !== size) return;
        // Some adapters echo, and a Feetech request has the shape of a reply.
        if (ids.length === 1 && this.#codec.encode(packet).equals(bytes)) return;
        replies.set(packet.id, packet);
        // The last servo's reply ends the exchange, unless it may be a late answer to an earlier request.
        const mayBeLate = (this.#overdue.get(size)?.until ?? 0) > performance.now();
        if (replies.size === ids.length || (packet.id === ids.at(-1) && !mayBeLate)) end();
      };
      const timer = setTimeout(() => {
        this.#overdue.set(size, { address, until: performance.now() + LATE_REPLY_WINDOW_MS });
        for (const packet of this.#reader.flush()) this.#onPacket?.(packet);
        if (this.#onPacket) end();
      }, wireTime + timeoutMs);
      this.#onPacket = onPacket;
      lost.addEventListener("abort", end);
      // A write that fails aborts `lost`.
      this.#port.write(bytes).catch(() => {});
    });
  }
}
