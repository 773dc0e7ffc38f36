import { type EventEmitter, once } from "node:events";
import { writeSync } from "node:fs";
import { connect } from "node:net";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { ArmatureError, messageOf } from "../../platform/errors.ts";

const WRITE_TIMEOUT_MS = 500;
const CONNECT_TIMEOUT_MS = 5000;
/** A heat check locks an arm's port for a moment. */
const LOCK_WAIT_MS = 400;
const LOCK_RETRY_MS = 40;
const LOCKED = /lock|busy/i;

/** A byte stream to a device: a serial port or a TCP socket. */
export interface Port {
  /** Writes go out in order. It rejects with a `disconnected` error if the bytes are not taken in time. */
  write(bytes: Uint8Array): Promise<void>;
  /** Replaces the listener. */
  onData(listener: (bytes: Buffer) => void): void;
  /**
   * Aborts, with a `disconnected` error, when the port is gone or closed. A pulled cable may give no sign but silence.
   */
  readonly lost: AbortSignal;
  close(): Promise<void>;
}

/** The fault for a device that can no longer be reached. */
export function disconnected(cause: string): ArmatureError {
  return new ArmatureError("device_fault", `The unit is disconnected: ${cause}. Check its cable and power.`, {
    fault: "disconnected",
  });
}

/** `address` is a serial device's path, or tcp://host:port. Nobody else can open a serial port meanwhile. */
export async function openPort(address: string, baudRate: number, lockWaitMs = LOCK_WAIT_MS): Promise<Port> {
  try {
    return await (address.startsWith("tcp://")
      ? openSocket(new URL(address))
      : openSerial(address, baudRate, lockWaitMs));
  } catch (error) {
    const cause = messageOf(error).replace(/^Error:? /, "");
    const advice = /permission|access/i.test(cause)
      ? "Add your user to the group that owns it, usually dialout, and log in again"
      : LOCKED.test(cause)
        ? "Close the other program that has it open"
        : "Check its cable and power";
    throw new ArmatureError(
      "device_fault",
      `${address} cannot be opened (${cause}). ${advice}. \`armature doctor\` says more.`,
      { fault: "disconnected" },
    );
  }
}

async function openSerial(path: string, baudRate: number, lockWaitMs: number): Promise<Port> {
  const { SerialPort } = await import("serialport");
  // Without hupcl, closing leaves DTR up, so that the next opening does not reset a board that is still at work.
  const serial = new SerialPort({ path, baudRate, hupcl: false, autoOpen: false });
  for (const deadline = performance.now() + lockWaitMs; ; await sleep(LOCK_RETRY_MS)) {
    const failure = await new Promise<Error | null>((resolve) => serial.open(resolve));
    if (!failure) break;
    if (performance.now() > deadline || !LOCKED.test(failure.message)) throw failure;
  }
  const port = portOver(serial, () => new Promise((resolve) => serial.close(() => resolve())));
  deliverPromptly(serial.port as { poller?: EventEmitter }, port.lost);
  if (process.platform === "win32") return port;
  // The library writes through a thread pool, where a stop could be queued on a busy computer.
  const write: Port["write"] = async (bytes) => {
    const { fd } = serial.port as { fd: number | null };
    const taken = fd === null || serial.writableLength || port.lost.aborted ? 0 : writeAtOnce(fd, bytes);
    if (taken < bytes.length) await port.write(bytes.subarray(taken));
  };
  return { ...port, write };
}

/**
 * serialport 13 settles its promises outside Node's callback scope. Since Node 26.4, they then wait for some other
 * callback, so a reply would be seen only after its timeout. This supplies that callback. Windows has no poller.
 */
function deliverPromptly({ poller }: { poller?: EventEmitter }, lost: AbortSignal): void {
  if (poller) {
    for (const event of ["readable", "writable", "disconnect"]) poller.on(event, () => setImmediate(() => {}));
    return;
  }
  const timer = setInterval(() => {}, 1).unref();
  lost.addEventListener("abort", () => clearInterval(timer));
}

/** A non-blocking write. The caller passes any remainder to the library, which waits for room and reports errors. */
function writeAtOnce(fd: number, bytes: Uint8Array): number {
  try {
    return writeSync(fd, bytes);
  } catch {
    return 0;
  }
}

async function openSocket({ hostname, port }: URL): Promise<Port> {
  const socket = connect({ host: hostname.replace(/^\[|\]$/g, ""), port: Number(port), noDelay: true });
  await once(socket, "connect", { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) }).catch((error) => {
    socket.destroy();
    throw error;
  });
  return portOver(socket, async () => void socket.destroySoon());
}

function portOver(stream: Duplex, close: () => Promise<void>): Port {
  const loss = new AbortController();
  let listener = (_: Buffer): void => {};
  stream.on("data", (bytes) => listener(bytes));
  stream.on("error", (error) => loss.abort(disconnected(error.message)));
  stream.on("close", () => loss.abort(disconnected("its port has closed")));
  return {
    lost: loss.signal,
    onData(next) {
      listener = next;
    },
    write: (bytes) =>
      new Promise((resolve, reject) => {
        if (loss.signal.aborted) return reject(loss.signal.reason);
        const fail = (cause: string): void => {
          loss.abort(disconnected(cause));
          reject(loss.signal.reason);
        };
        const timer = setTimeout(() => fail("a write timed out"), WRITE_TIMEOUT_MS);
        stream.write(bytes, (error) => {
          clearTimeout(timer);
          if (error) fail(error.message);
          else resolve();
        });
      }),
    async close() {
      loss.abort(disconnected("its port was closed"));
      await close();
    },
  };
}
