/** One packet with its framing taken off. `code` is a request's instruction, or a reply's error byte. */
export interface Packet {
  id: number;
  code: number;
  data: Buffer;
}

/** What lies at the start of some bytes: a whole frame, the start of one, or neither. */
type Framed = { size: number; packet?: Packet } | "partial" | "junk";

/** Encodes and frames one protocol's packets. It does no I/O. */
export interface Codec {
  /** How many bytes an address or a count takes. */
  wordSize: 1 | 2;
  /** How many bytes a reply has besides its data. */
  replyOverhead: number;
  encode(request: Packet): Buffer;
  /** A valid frame that cannot be a reply has no `packet`. */
  frame(bytes: Buffer): Framed;
}

export const BROADCAST = 0xfe;
const INSTRUCTION = { ping: 0x01, read: 0x02, write: 0x03, syncRead: 0x82, syncWrite: 0x83 };

function request(codec: Codec, id: number, code: number, words: number[], rest: Iterable<number> = []): Buffer {
  const head = words.flatMap((word) => [word & 0xff, word >> 8].slice(0, codec.wordSize));
  return codec.encode({ id, code, data: Buffer.from([...head, ...rest]) });
}

/** Every request that is ever sent. Resets and recalibration are left out on purpose. */
export const requests = {
  ping: (codec: Codec, id: number): Buffer => request(codec, id, INSTRUCTION.ping, []),
  read: (codec: Codec, id: number, address: number, count: number): Buffer =>
    request(codec, id, INSTRUCTION.read, [address, count]),
  write: (codec: Codec, id: number, address: number, data: Uint8Array): Buffer =>
    request(codec, id, INSTRUCTION.write, [address], data),
  syncRead: (codec: Codec, ids: number[], address: number, count: number): Buffer =>
    request(codec, BROADCAST, INSTRUCTION.syncRead, [address, count], ids),
  syncWrite: (codec: Codec, address: number, rows: [id: number, data: Uint8Array][]): Buffer =>
    request(
      codec,
      BROADCAST,
      INSTRUCTION.syncWrite,
      [address, rows[0][1].length],
      rows.flatMap(([id, data]) => [id, ...data]),
    ),
};

/** Finds replies in a byte stream, however it is split. After corruption it resumes at the next valid frame. */
export class ReplyReader {
  readonly #codec: Codec;
  #held: Buffer = Buffer.alloc(0);

  constructor(codec: Codec) {
    this.#codec = codec;
  }

  push(bytes: Buffer): Packet[] {
    const packets: Packet[] = [];
    this.#held = Buffer.concat([this.#held, bytes]);
    while (this.#held.length) {
      const found = this.#codec.frame(this.#held);
      if (found === "partial") break;
      if (found !== "junk" && found.packet) packets.push(found.packet);
      this.#held = this.#held.subarray(found === "junk" ? 1 : found.size);
    }
    return packets;
  }

  /** Drops an unfinished frame, and returns any replies that its corrupt length field had hidden. */
  flush(): Packet[] {
    const packets: Packet[] = [];
    while (this.#held.length) {
      this.#held = this.#held.subarray(1);
      packets.push(...this.push(Buffer.alloc(0)));
    }
    return packets;
  }
}
