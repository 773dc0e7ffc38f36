// FF FF id length code data checksum. Source: Feetech's serial bus protocol manual.
import { BROADCAST, type Codec } from "../servos/codec.ts";

function checksum(bytes: Iterable<number>): number {
  let sum = 0;
  for (const byte of bytes) sum += byte;
  return ~sum & 0xff;
}

export const feetechCodec: Codec = {
  wordSize: 1,
  replyOverhead: 6,

  encode({ id, code, data }) {
    const body = [id, data.length + 2, code, ...data];
    return Buffer.from([0xff, 0xff, ...body, checksum(body)]);
  },

  frame(bytes) {
    if (bytes[0] !== 0xff || (bytes.length > 1 && bytes[1] !== 0xff)) return "junk";
    if (bytes.length < 4) return "partial";
    const [, , id, length, code] = bytes;
    if (id === 0xff || length < 2) return "junk";
    const size = 4 + length;
    if (bytes.length < size) return "partial";
    if (bytes[size - 1] !== checksum(bytes.subarray(2, size - 1))) return "junk";
    return id === BROADCAST ? { size } : { size, packet: { id, code, data: bytes.subarray(5, size - 1) } };
  },
};
