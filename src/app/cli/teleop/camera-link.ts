import { json } from "node:stream/consumers";
import { WebSocket } from "ws";
import { MAX_FRAME_AGE_S } from "../../../hardware/cameras/feed.ts";
import { type Size, unpackFrame } from "../../../hardware/cameras/frame.ts";
import { monotonicSeconds } from "../../../platform/clock.ts";
import type { Picture } from "../../../recording/teleop/live-episode.ts";
import { authorization, errorIn } from "../../sdk/call.ts";

const RECONNECT_INTERVAL_MS = 1000;

interface Source extends Size {
  url: string;
  credential: string;
  channel: string;
  camera: string;
  fps: number;
}

/** Takes one camera's frames from the host, and connects again after a failure. It lasts as long as its process. */
export class CameraLink {
  /** Resolves at the first frame or the first failure. */
  readonly started: Promise<void>;
  latest?: Picture;
  #failure?: string;
  readonly #source: Source;
  readonly #onChange: () => void;

  /** `onChange` is called at each frame and each failure. */
  constructor(source: Source, onChange: (link: CameraLink) => void) {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.started = promise;
    this.#source = source;
    this.#onChange = () => resolve(onChange(this));
    this.#connect();
  }

  /** Why it gives no frames, if it has failed. */
  get failure(): string | undefined {
    return this.#failure;
  }

  /** As `failure`, but also for a camera that has only just frozen. */
  get problem(): string | undefined {
    const isFresh = this.latest && monotonicSeconds() - this.latest.time < 2 * MAX_FRAME_AGE_S;
    return this.#failure ?? (isFresh ? undefined : `The camera ${this.#source.camera} has no recent picture.`);
  }

  #connect(): void {
    const { url, credential, channel, camera, width, height, fps } = this.#source;
    const path = `/camera/${channel}/${encodeURIComponent(camera)}?width=${width}&height=${height}&fps=${fps}`;
    let failure = `The connection to the camera ${camera} was lost.`;
    const socket = new WebSocket(url + path, { headers: authorization(credential) })
      .on("message", (data: Buffer, isBinary) => {
        if (!isBinary) {
          const { message, reason } = JSON.parse(String(data)).error;
          failure = reason ? `The camera ${camera} gave no picture (${reason}).` : message;
          return;
        }
        [this.latest, this.#failure] = [unpackFrame(data), undefined];
        this.#onChange();
      })
      .on("unexpected-response", async (_, response) => {
        failure = errorIn(await json(response).catch(() => undefined), url, response.statusCode).message;
        socket.terminate();
      })
      // A close follows.
      .on("error", () => {})
      .on("close", () => {
        [this.latest, this.#failure] = [undefined, failure];
        this.#onChange();
        setTimeout(() => this.#connect(), RECONNECT_INTERVAL_MS);
      });
  }
}
