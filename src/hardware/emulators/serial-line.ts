import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, rmSync, symlinkSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ReadStream } from "node:tty";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError, systemCodeOf } from "../../platform/errors.ts";
import { seededRandom } from "../../robot/random.ts";
import type { Emulator } from "./emulator.ts";

/** A start bit, eight of data and a stop bit. */
const BITS_PER_BYTE = 10;
/** Timers are no finer than this, so a shorter transmission time is carried over to the next bytes. */
const MIN_WAIT_MS = 1;

/** node-pty leaves `open` out of its typings. */
interface NodePty {
  open(options: { encoding: null }): { master: ReadStream; slave: ReadStream; fd: number; ptsName: string };
}

export interface Traffic {
  /** In milliseconds, on the system's monotonic clock. */
  at: number;
  to: "device" | "host";
  bytes: Buffer;
}

/** Delivers bytes in order, when a wire at this baud rate would have. */
function pacedDelivery(baud: number, deliver: (bytes: Buffer) => void): (bytes: Buffer, pause?: number) => void {
  const queue: { due: number; bytes: Buffer }[] = [];
  let freeAt = 0;
  const drain = (): void => {
    while (queue.length && queue[0].due - performance.now() < MIN_WAIT_MS) {
      deliver(queue[0].bytes);
      queue.shift();
    }
    if (queue.length) setTimeout(drain, Math.max(0, queue[0].due - performance.now()));
  };
  return (bytes, pause = 0) => {
    freeAt = Math.max(freeAt, performance.now()) + pause + (1000 * BITS_PER_BYTE * bytes.length) / baud;
    if (queue.push({ due: freeAt, bytes }) === 1) drain();
  };
}

/** A real pty with an emulated device on its far end, and the faults of a cable between them. */
export class EmulatedSerialLine {
  /** A symlink to the pty, which keeps its name when the cable is pulled and put back. */
  readonly path: string;
  readonly device: Emulator;
  /** Called for all bytes. Those for the device are reported as they arrive, before any noise is added. */
  onTraffic?: (traffic: Traffic) => void;
  readonly #folder = mkdtempSync(join(tmpdir(), "armature-port-"));
  readonly #random = seededRandom(1);
  readonly #toDevice: ReturnType<typeof pacedDelivery>;
  readonly #toHost: ReturnType<typeof pacedDelivery>;
  #ends?: { master: number; slave: number; reader: ReadStream };
  #faults = { noiseIn: 0, noiseOut: 0, split: false, lose: 0, mute: false, baud: 0 };

  constructor(baud: number, create: (send: (bytes: Uint8Array) => void) => Emulator) {
    this.path = join(this.#folder, "tty");
    this.#toDevice = pacedDelivery(baud, (bytes) => this.device.receive(bytes));
    this.#toHost = pacedDelivery(baud, (bytes) => this.#write(bytes));
    this.#plug();
    this.device = create((bytes) => this.#reply(Buffer.from(bytes)));
  }

  /** Injects a cable fault, or passes the words on to the device. */
  fault(words: string[]): void {
    const [name, value = "1"] = words;
    const number = (): number => {
      if (Number(value) >= 0) return Number(value);
      throw new ArmatureError("invalid_argument", `${name} takes a number that is not negative.`);
    };
    if (name === "noise") this.#faults.noiseIn = this.#faults.noiseOut = number();
    else if (name === "noise-in") this.#faults.noiseIn = number();
    else if (name === "noise-out") this.#faults.noiseOut = number();
    else if (name === "lose") this.#faults.lose = number();
    else if (name === "baud") this.#faults.baud = number();
    else if (name === "split" || name === "mute") this.#faults[name] = number() > 0;
    else if (name === "unplug") this.#unplug();
    else if (name === "plug") this.#plug();
    else this.device.fault(words);
  }

  close(): void {
    this.device.close();
    this.#unplug();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  #plug(): void {
    if (this.#ends) return;
    const { master: reader, slave: stream, fd: master, ptsName } = nodePty().open({ encoding: null });
    // Held open, or the master would fail each time that a host closes it. node-pty's own stream would eat the replies.
    const slave = openSync(ptsName, constants.O_RDWR | constants.O_NOCTTY);
    stream.destroy();
    // A new pty echoes and edits lines, which would feed the device its own output until a host opens it.
    execFileSync("stty", ["raw", "-echo"], { stdio: [slave, "ignore", "inherit"] });
    reader.on("data", (bytes: Buffer) => this.#receive(bytes));
    this.#ends = { master, slave, reader };
    symlinkSync(ptsName, this.path);
  }

  #unplug(): void {
    if (!this.#ends) return;
    this.#ends.reader.destroy();
    closeSync(this.#ends.slave);
    this.#ends = undefined;
    rmSync(this.path);
  }

  #receive(bytes: Buffer): void {
    if (this.#faults.mute || this.#atWrongRate()) return;
    this.#reportTraffic("device", bytes);
    this.#toDevice(this.#withNoise(bytes, this.#faults.noiseIn));
  }

  /** A pty carries bytes at any rate, and only remembers the one that its user asked for. */
  #atWrongRate(): boolean {
    if (!this.#faults.baud || !this.#ends) return false;
    const asked = execFileSync("stty", ["speed"], { stdio: [this.#ends.slave, "pipe", "inherit"] });
    return Number(asked) !== this.#faults.baud;
  }

  #reply(clean: Buffer): void {
    if (this.#faults.mute || this.#faults.lose-- > 0) return;
    const bytes = this.#withNoise(clean, this.#faults.noiseOut);
    const cut = this.#faults.split ? Math.floor(this.#random() * bytes.length) : 0;
    if (cut) this.#toHost(bytes.subarray(0, cut));
    this.#toHost(bytes.subarray(cut), cut ? 1.5 * MIN_WAIT_MS : 0);
  }

  #write(bytes: Buffer): void {
    try {
      if (this.#ends) writeSync(this.#ends.master, bytes);
      this.#reportTraffic("host", bytes);
    } catch (error) {
      // With nobody reading, a real device's output is lost too.
      if (systemCodeOf(error) !== "EAGAIN") throw error;
    }
  }

  /** Flips a bit in this share of the bytes. */
  #withNoise(bytes: Buffer, share: number): Buffer {
    return share
      ? Buffer.from(bytes.map((byte) => (this.#random() < share ? byte ^ (1 << Math.floor(8 * this.#random())) : byte)))
      : bytes;
  }

  #reportTraffic(to: Traffic["to"], bytes: Buffer): void {
    this.onTraffic?.({ at: monotonic(), to, bytes });
  }
}

function nodePty(): NodePty {
  try {
    return createRequire(import.meta.url)("@lydell/node-pty");
  } catch {
    throw new ArmatureError(
      "wrong_state",
      "Emulators need a pty, from the package @lydell/node-pty, on Linux or macOS. Install Armature with its optional dependencies.",
    );
  }
}
