import { setTimeout as sleep } from "node:timers/promises";
import sharp from "sharp";
import { monotonicSeconds } from "../../../platform/clock.ts";
import { ArmatureError, messageOf, systemCodeOf } from "../../../platform/errors.ts";
import { encodeFrame, type Frame } from "../frame.ts";
import { isHttpUrl } from "../source.ts";
import type { Captured } from "./capture.ts";
import { captureWithFfmpeg } from "./ffmpeg.ts";
import { captureOverHttp } from "./http.ts";

/** How long a camera may take over its first picture, and a stream over each later one. */
const TIMEOUT_S = { first: 10, later: 3 };

const END_OF_JPEG = Buffer.from([0xff, 0xd9]);
const MAX_TRAILING_BYTES = 64;
/** Now and then a camera sends a frame that is cut short. This many in a row are passed over. */
const MAX_DAMAGED_FRAMES = 3;

function cameraFault(reason: string): ArmatureError {
  return new ArmatureError("device_fault", reason);
}

async function frameOf({ bytes: jpeg, time }: Captured): Promise<Frame> {
  try {
    const { format, space, width, height, exif } = await sharp(jpeg).metadata();
    const isPlain = format === "jpeg" && space === "srgb" && !exif && jpeg.includes(END_OF_JPEG, -MAX_TRAILING_BYTES);
    return isPlain ? { time, width, height, jpeg } : await encodeFrame({ time, jpeg });
  } catch {
    throw cameraFault("what it sent is not a whole picture");
  }
}

/**
 * Reads one camera for any number of callers. A stream is read without pause, so that no old frame waits in a buffer.
 * A snapshot is fetched when one is wanted. After a failure, the next call connects again.
 */
export class CameraReader {
  readonly #source: string;
  #latest?: Captured;
  #connection?: AbortController;
  /** Settles at the next picture, or when the connection ends. */
  #change = Promise.withResolvers<ArmatureError | undefined>();

  constructor(source: string) {
    this.#source = source;
  }

  /** The newest frame, once there is one whose time is later than `after`. */
  async next(after: number, damaged = 0): Promise<Frame> {
    const captured = await this.#capturedAfter(after);
    return frameOf(captured).catch((error) =>
      damaged < MAX_DAMAGED_FRAMES ? this.next(captured.time, damaged + 1) : Promise.reject(error),
    );
  }

  /** A frame that shows the scene as it was after this call began. */
  async fresh(): Promise<Frame> {
    const asked = monotonicSeconds();
    const first = await this.#capturedAfter(asked);
    if (!first.delay) return this.next(asked);
    await sleep(Math.max(0, 1000 * (asked + first.delay - monotonicSeconds())));
    return this.next(monotonicSeconds());
  }

  close(): void {
    this.#connection?.abort();
  }

  async #capturedAfter(after: number): Promise<Captured> {
    while (!this.#latest || this.#latest.time <= after) {
      const { promise } = this.#change;
      if (!this.#connection) void this.#connect();
      const failure = await promise;
      if (failure) throw failure;
    }
    return this.#latest;
  }

  async #connect(): Promise<void> {
    const connection = new AbortController();
    const { signal } = connection;
    this.#connection = connection;
    const allow = (seconds: number): NodeJS.Timeout =>
      setTimeout(() => connection.abort(new Error(`it sent no picture for ${seconds} s`)), 1000 * seconds);
    let timer = allow(TIMEOUT_S.first);
    let failure: ArmatureError | undefined;
    try {
      const capture = isHttpUrl(this.#source) ? captureOverHttp : captureWithFfmpeg;
      for await (this.#latest of capture(this.#source, signal)) {
        clearTimeout(timer);
        timer = allow(TIMEOUT_S.later);
        this.#announce();
      }
    } catch (error) {
      // A system error's message names the address, and its code does not.
      failure = cameraFault(signal.aborted ? messageOf(signal.reason) : (systemCodeOf(error) ?? messageOf(error)));
      this.#latest = undefined;
      connection.abort();
    }
    clearTimeout(timer);
    this.#connection = undefined;
    this.#announce(failure);
  }

  #announce(failure?: ArmatureError): void {
    this.#change.resolve(failure);
    this.#change = Promise.withResolvers();
  }
}
