// Reads what reached a device. It shares no code with the drivers: each layout is from the maker's manual.
import { closeSync, fstatSync, openSync, readSync } from "node:fs";

/** By register. Every other write is a setting. */
const FEETECH = { 42: "goal", 40: "torque" };
const DYNAMIXEL = { 116: "goal", 64: "torque" };

function servoOrder(kinds, id, instruction, parameters, width) {
  if (![0x03, 0x83].includes(instruction)) return undefined;
  const address = parameters.readUIntLE(0, width);
  const values = {};
  if (instruction === 0x03) values[id] = parameters.readUIntLE(width, Math.min(4, parameters.length - width));
  else
    for (let at = 2 * width, size = parameters.readUIntLE(width, width); at < parameters.length; at += size + 1)
      values[parameters[at]] = parameters.readUIntLE(at + 1, Math.min(4, size));
  return { kind: kinds[address] ?? "setting", values };
}

function gcodeOrder(line) {
  const text = line
    .replace(/[?!~\x80-\xff]/g, "")
    .replace("\x18", "")
    .replace(/^N\d+ ?|\*\d+$/g, "");
  const values = Object.fromEntries(
    [...text.matchAll(/([XYZFS])(-?[\d.]+)/g)].map(([, word, value]) => [word, +value]),
  );
  if (/^(\$H|G28)/.test(text)) return { kind: "home", values, text };
  if (/G0?[0-3](?![\d.])/.test(text) || /^[XYZ]/.test(text)) return { kind: "move", values, text };
  if (/M(0?[34]|104|109|140|190)(?!\d)/.test(text) && values.S > 0) return { kind: "tool", values, text };
  return undefined;
}

/** Each takes one message off the front of `bytes`, and gives its length and what it orders. */
const FRAMINGS = {
  feetech(bytes) {
    const length = 4 + bytes[3];
    return (
      length <= bytes.length && [length, servoOrder(FEETECH, bytes[2], bytes[4], bytes.subarray(5, length - 1), 1)]
    );
  },
  dynamixel(bytes) {
    const length = 7 + bytes[5] + 256 * bytes[6];
    return (
      length <= bytes.length && [length, servoOrder(DYNAMIXEL, bytes[4], bytes[7], bytes.subarray(8, length - 2), 2)]
    );
  },
  gcode(bytes) {
    const length = bytes.indexOf("\n") + 1;
    return length > 0 && [length, gcodeOrder(bytes.toString("latin1", 0, length - 1))];
  },
};

export function framingOf(device) {
  return (
    { so100: FRAMINGS.feetech, so101: FRAMINGS.feetech, koch: FRAMINGS.dynamixel }[device.replace("_leader", "")] ??
    FRAMINGS.gcode
  );
}

export class Tap {
  #rig;
  #offset = 0;
  #unread = Buffer.alloc(0);

  constructor(rig) {
    this.#rig = rig;
  }

  /** The orders that have come since the last call, once all that was sent before this one has arrived. */
  async orders() {
    await this.#rig.state();
    await this.#rig.state();
    return this.logged();
  }

  logged() {
    const file = openSync(this.#rig.log, "r");
    const fresh = Buffer.alloc(fstatSync(file).size - this.#offset);
    readSync(file, fresh, 0, fresh.length, this.#offset);
    closeSync(file);
    const whole = fresh.subarray(0, fresh.lastIndexOf("\n") + 1);
    this.#offset += whole.length;
    const orders = [];
    const frame = framingOf(this.#rig.device);
    for (const line of whole
      .toString()
      .split("\n")
      .filter((entry) => entry.includes('"device"'))) {
      const { at, hex } = JSON.parse(line);
      this.#unread = Buffer.concat([this.#unread, Buffer.from(hex, "hex")]);
      for (let taken = frame(this.#unread); taken; taken = frame(this.#unread)) {
        this.#unread = this.#unread.subarray(taken[0]);
        if (taken[1]) orders.push({ at, ...taken[1] });
      }
    }
    return orders;
  }

  /** Those that move something, or turn a tool on. */
  async motions() {
    return (await this.orders()).filter(({ kind }) => !["setting", "torque"].includes(kind));
  }
}
