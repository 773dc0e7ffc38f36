import { describe, expect, test } from "vitest";
import { dynamixelCodec } from "../../../src/hardware/drivers/dynamixel/codec.ts";
import { feetechCodec } from "../../../src/hardware/drivers/feetech/codec.ts";
import { ReplyReader } from "../../../src/hardware/drivers/servos/codec.ts";
import { seededRandom } from "../../../src/robot/random.ts";

describe.each([
  ["Feetech", feetechCodec, (id, code, data) => ({ id, code, data })],
  ["Dynamixel", dynamixelCodec, (id, code, data) => ({ id, code: 0x55, data: Buffer.from([code, ...data]) })],
])("the %s codec", (_, codec, asSent) => {
  const random = seededRandom(7);
  const below = (count) => Math.floor(count * random());
  // Rich in the bytes that headers are made of.
  const byte = () => [0xff, 0xff, 0xfd, 0x00, below(256)][below(5)];
  const replies = () =>
    [1, 2, 3, 4, 5, 6].map((id) => ({
      id,
      code: below(64),
      data: Buffer.from(Array.from({ length: below(20) }, byte)),
    }));
  const framesOf = (packets) => packets.map(({ id, code, data }) => codec.encode(asSent(id, code, data)));

  function readInPieces(bytes) {
    const reader = new ReplyReader(codec);
    const found = [];
    for (let at = 0, size = 0; at < bytes.length; at += size) {
      size = 1 + below(12);
      found.push(...reader.push(bytes.subarray(at, at + size)));
    }
    return [...found, ...reader.flush()];
  }

  test("takes replies however they are split", () => {
    for (let round = 0; round < 300; round++) {
      const packets = replies();
      expect(readInPieces(Buffer.concat(framesOf(packets)))).toEqual(packets);
    }
  });

  test("drops a damaged reply, and keeps those around it", () => {
    let misread = 0;
    for (let round = 0; round < 1000; round++) {
      const packets = replies();
      const frames = framesOf(packets);
      const victim = below(6);
      const at = below(frames[victim].length);
      if (round % 2) frames[victim][at] ^= 1 << below(8);
      else frames[victim] = frames[victim].subarray(0, at);
      const found = readInPieces(Buffer.concat(frames));
      if (JSON.stringify(found) !== JSON.stringify(packets.toSpliced(victim, 1))) misread++;
    }
    // Feetech's checksum has 8 bits, and a cut reply may be made whole by the header that follows it.
    expect(misread).toBeLessThan(codec === feetechCodec ? 20 : 3);
  });
});
