// Protocol 2.0 from the servos' side. It shares no code with the driver, so that they cannot share a mistake.
import type { Firmware } from "../servos/firmware.ts";
import { XServo } from "./servo.ts";

const BAD_INSTRUCTION = 2;

function crc(bytes: Uint8Array): number {
  let remainder = 0;
  for (const byte of bytes)
    for (let bit = 7; bit >= 0; bit--)
      remainder = ((remainder << 1) & 0xffff) ^ (((remainder >> 15) ^ (byte >> bit)) & 1 ? 0x8005 : 0);
  return remainder;
}

function replaced(bytes: Buffer, from: string, to: string): Buffer {
  return Buffer.from(bytes.toString("latin1").replaceAll(from, to), "latin1");
}

function status(servo: XServo, error: number, data: Iterable<number> = []): Buffer {
  const plain = Buffer.from([0x55, error | (servo.alert ? 0x80 : 0), ...data]);
  const body = replaced(plain, "\xff\xff\xfd", "\xff\xff\xfd\xfd");
  const packet = Buffer.from([255, 255, 253, 0, servo.id, 0, 0, ...body, 0, 0]);
  packet.writeUInt16LE(body.length + 2, 5);
  packet.writeUInt16LE(crc(packet.subarray(0, -2)), packet.length - 2);
  return packet;
}

function span(servo: XServo, params: Buffer): Buffer {
  return servo.table.subarray(params.readUInt16LE(0), params.readUInt16LE(0) + params.readUInt16LE(2));
}

function answer(servo: XServo, instruction: number, params: Buffer): Buffer {
  if (instruction === 0x01) return status(servo, 0, servo.identity);
  if (instruction === 0x02 && params.length === 4) return status(servo, 0, span(servo, params));
  if (instruction === 0x03 && params.length > 2)
    return status(servo, servo.write(params.readUInt16LE(0), params.subarray(2)));
  if (instruction !== 0x08) return status(servo, BAD_INSTRUCTION);
  const lastReply = status(servo, 0);
  servo.powerUp();
  return lastReply;
}

export const dynamixelFirmware: Firmware<XServo> = {
  offsetSign: 1,
  ignoresDriveMode: false,
  create: (setup) => new XServo(setup),

  serve(bytes, servos, send) {
    if (bytes.length < 10) return 0;
    const end = 7 + bytes.readUInt16LE(5);
    if (bytes.readUInt32BE(0) !== 0xfffffd00 || end < 10 || end > 512) return 1;
    if (bytes.length < end) return 0;
    if (crc(bytes.subarray(0, end - 2)) !== bytes.readUInt16LE(end - 2)) return 1;
    const [id, instruction] = [bytes[4], bytes[7]];
    const params = replaced(bytes.subarray(8, end - 2), "\xff\xff\xfd\xfd", "\xff\xff\xfd");
    const withId = (wanted: number): XServo | undefined => servos.find((servo) => servo.id === wanted);
    for (const servo of servos) servo.feedWatchdog();
    if (id === 254 && instruction === 0x82 && params.length > 4) {
      for (const servo of [...params.subarray(4)].map(withId)) {
        // Each waits for the reply of the one before it.
        if (!servo) break;
        send(status(servo, 0, span(servo, params)));
      }
    } else if (id === 254 && instruction === 0x83 && params.length > 4) {
      const count = params.readUInt16LE(2);
      for (let at = 4; at + count < params.length; at += count + 1)
        withId(params[at])?.write(params.readUInt16LE(0), params.subarray(at + 1, at + 1 + count));
    } else {
      for (const servo of servos.filter((servo) => id === 254 || servo.id === id)) {
        const reply = answer(servo, instruction, params);
        if (id !== 254 || instruction === 0x01) send(reply);
      }
    }
    return end;
  },
};
