import { EventEmitter, once } from "node:events";
import { json } from "node:stream/consumers";
import { WebSocket } from "ws";
import { ArmatureError } from "../../platform/errors.ts";
import type { StreamObservation, StreamReady } from "../../robot/streaming/messages.ts";
import { authorization, errorIn, noAnswer } from "./call.ts";

/** A connection to /stream/<channel>. It emits `observation` at each tick of the unit's control loop. */
export class Stream extends EventEmitter<{ ready: []; observation: [StreamObservation] }> {
  ready!: StreamReady;
  latest?: StreamObservation;
  readonly #socket: WebSocket;
  readonly #ended = new AbortController();

  /** Use `openStream`. */
  constructor(url: string, credential: string | undefined, channel: string, rate?: number) {
    super();
    const path = `/stream/${encodeURIComponent(channel)}${rate ? `?rate=${rate}` : ""}`;
    const end = (error: unknown): void => this.#ended.abort(error);
    this.#socket = new WebSocket(url.replace(/\/+$/, "") + path, { headers: authorization(credential) })
      .on("message", (data) => {
        const { type, ...message } = JSON.parse(String(data));
        if (type === "error") end(ArmatureError.fromBody(message.error));
        if (type === "ready") this.ready = message;
        if (type === "ready") this.emit("ready");
        if (type === "observation") this.latest = message;
        if (type === "observation") this.emit("observation", message);
      })
      .on("unexpected-response", async (_, response) => {
        end(errorIn(await json(response).catch(() => undefined), url, response.statusCode));
        this.#socket.terminate();
      })
      .on("error", (error) => end(noAnswer(url, error)))
      .on("close", () => end(new ArmatureError("wrong_state", "The stream is closed. The arm holds.")));
  }

  /** Aborts, with an ArmatureError that says why, when the stream ends. */
  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  /** Sets the newest targets. `speed` is a share of top speed. It throws once the stream has ended. */
  send(joints: Record<string, number>, speed?: number): void {
    this.signal.throwIfAborted();
    this.#socket.send(JSON.stringify({ joints, speed }));
  }

  /** The next observation to arrive. */
  async next(): Promise<StreamObservation> {
    const { signal } = this;
    return (await once(this, "observation", { signal }).catch(() => Promise.reject(signal.reason)))[0];
  }

  /** The arm brakes and holds, still armed. */
  close(): void {
    this.#socket.close();
  }
}

/** `url` is the host endpoint's. `rate` is that of the observations, by default 100 a second. */
export async function openStream(
  url: string,
  credential: string | undefined,
  channel: string,
  rate?: number,
): Promise<Stream> {
  const stream = new Stream(url, credential, channel, rate);
  await once(stream, "ready", { signal: stream.signal }).catch(() => Promise.reject(stream.signal.reason));
  return stream;
}
