// FF FF FD 00 id length(2) instruction data crc(2). Source: the ROBOTIS e-Manual, Protocol 2.0.
import type { Codec } from "../servos/codec.ts";

const HEADER = [0xff, 0xff, 0xfd, 0x00];
const STATUS = 0x55;
/** No reply comes near this size, so a greater length means corruption. */
const MAX_PACKET_BYTES = 1024;

const CRC_TABLE = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8;
  for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x8005 : crc << 1;
  return crc;
});

function crcOf(bytes: Iterable<number>): number {
  let crc = 0;
  for (const byte of bytes) crc = ((crc << 8) & 0xffff) ^ CRC_TABLE[(crc >> 8) ^ byte];
  return crc;
}

function endsHeader(bytes: ArrayLike<number>, at: number): boolean {
  return bytes[at] === 0xfd && bytes[at - 1] === 0xff && bytes[at - 2] === 0xff;
}

export const dynamixelCodec: Codec = {
  wordSize: 2,
  replyOverhead: 11,

  encode({ id, code, data }) {
    const stuffed = [code, ...data].flatMap((byte, at, all) => (endsHeader(all, at) ? [byte, 0xfd] : [byte]));
    const length = stuffed.length + 2;
    const body = [...HEADER, id, length & 0xff, length >> 8, ...stuffed];
    const crc = crcOf(body);
    return Buffer.from([...body, crc & 0xff, crc >> 8]);
  },

  frame(bytes) {
    if (HEADER.some((byte, at) => at < bytes.length && bytes[at] !== byte)) return "junk";
    if (bytes.length < 7) return "partial";
    const length = bytes.readUInt16LE(5);
    if (length < 3 || length > MAX_PACKET_BYTES) return "junk";
    const size = 7 + length;
    if (bytes.length < size) return "partial";
    if (bytes.readUInt16LE(size - 2) !== crcOf(bytes.subarray(0, size - 2))) return "junk";
    const body = Buffer.from(bytes.subarray(7, size - 2).filter((_, at, all) => !endsHeader(all, at - 1)));
    if (body[0] !== STATUS || body.length < 2) return { size };
    return { size, packet: { id: bytes[4], code: body[1], data: body.subarray(2) } };
  },
};
