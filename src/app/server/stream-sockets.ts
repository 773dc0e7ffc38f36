import { WebSocket } from "ws";
import { z } from "zod";
import type { Principal } from "../../platform/access/principals.ts";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { parseJson, validate } from "../../platform/parse.ts";
import { TokenBucket } from "../../platform/token-bucket.ts";
import { COMMANDS } from "../../robot/commands.ts";
import { STREAM_PERIOD_S } from "../../robot/streaming/limits.ts";
import type { StreamReady, StreamRequest } from "../../robot/streaming/messages.ts";
import { type ChannelReader, ChannelSockets } from "./channel-sockets.ts";
import { loosenHeapUntil } from "./heap.ts";
import type { Services } from "./services.ts";
import type { SocketRequest, SocketRoute } from "./socket-router.ts";

/** A client with this much unsent data misses observations until it catches up. */
const MAX_BACKLOG_BYTES = 64 * 1024;
const MAX_TARGETS = { perSecond: 2000, burstSeconds: 5 };
const GRANT_CHECK_INTERVAL_MS = 200;

const targetMessage = COMMANDS.stream.omit({ robotId: true });
const streamQuery = z.strictObject({
  token: z.string().optional(),
  rate: z.coerce
    .number()
    .min(0.1)
    .max(1 / STREAM_PERIOD_S)
    .default(1 / STREAM_PERIOD_S),
});

/** /stream/<channel>: targets in, and observations out. A stop or a refusal closes it. */
export class StreamSockets implements SocketRoute {
  readonly path = /^\/stream\/([^/]+)$/;
  readonly usage = "/stream/<channel>";
  readonly maxPayload = 16 * 1024;
  readonly #services: Services;
  readonly #sockets: ChannelSockets;

  constructor(services: Services) {
    this.#services = services;
    this.#sockets = new ChannelSockets(services, "/stream");
  }

  async admit(request: SocketRequest): Promise<(client: WebSocket) => void> {
    // All of its targets count as asked now, so none that is still on its way can outlive a stop.
    const askedAt = monotonic();
    const { rate } = validate(streamQuery, Object.fromEntries(request.query), "The query");
    return this.#sockets.admit(request, { rate }, async (reader) => {
      const { channel, closed } = reader;
      const { stopSignal } = channel;
      loosenHeapUntil(closed);
      const ready: StreamReady = {
        unit: channel.ownership.unit,
        ...(await channel.streaming.describe(channel.limits, "lerobot")),
        cameras: await this.#services.unitCameras.namesOf(channel),
      };
      return (client) => {
        const fail = (error: unknown): void => this.#sockets.fail(client, error);
        const onStop = (): void => fail(stopSignal.reason);
        client.send(JSON.stringify({ type: "ready", ...ready }));
        if (stopSignal.aborted) return onStop();
        stopSignal.addEventListener("abort", onStop);
        void closed.then(() => stopSignal.removeEventListener("abort", onStop));
        this.#receiveTargets(client, reader, request.caller, askedAt);
        this.#sendObservations(client, reader, rate).catch(fail);
      };
    });
  }

  /** One target is on its way to the unit at a time. Those that come meanwhile are merged, and the newest wins. */
  #receiveTargets(client: WebSocket, { channel, closed }: ChannelReader, caller: Principal, askedAt: number): void {
    const { channels, gate, limits } = this.#services;
    const bucket = new TokenBucket(MAX_TARGETS.perSecond, MAX_TARGETS.burstSeconds);
    let waiting: StreamRequest | undefined;
    let [isSending, hasSent] = [false, false];
    const refuse = (error: unknown): void => {
      this.#sockets.fail(client, error);
      if (error instanceof ArmatureError) void gate.refusals.add(caller.name, "/stream", error);
    };
    const sendWaiting = async (): Promise<void> => {
      isSending = true;
      for (let next = waiting; next && client.readyState === WebSocket.OPEN; next = waiting) {
        waiting = undefined;
        await channel.stream({ askedAt }, next).catch(refuse);
      }
      isSending = false;
    };
    client.on("message", (data: Buffer) => {
      if (client.readyState !== WebSocket.OPEN) return;
      try {
        if (bucket.take(monotonic()))
          throw new ArmatureError("limit", `A stream takes ${MAX_TARGETS.perSecond} targets a second. Send 10 to 100.`);
        const { joints, speed } = validate(
          targetMessage,
          parseJson(String(data), "A target", limits.jsonDepth),
          "A target",
        );
        if (!hasSent) channels.heldBy(caller, channel.id);
        hasSent = true;
        waiting = { joints: { ...waiting?.joints, ...joints }, speed };
        if (!isSending) void sendWaiting();
      } catch (error) {
        refuse(error);
      }
    });
    void closed.then(() => (hasSent ? channel.endStream({ askedAt }) : undefined));
  }

  async #sendObservations(client: WebSocket, { channel, check }: ChannelReader, rate: number): Promise<void> {
    for (let due = 0, checkedAt = monotonic(); client.readyState === WebSocket.OPEN; ) {
      const observation = await channel.streaming.nextObservation();
      if (monotonic() - checkedAt > GRANT_CHECK_INTERVAL_MS) {
        check();
        checkedAt = monotonic();
      }
      if (observation.time < due - STREAM_PERIOD_S || client.bufferedAmount > MAX_BACKLOG_BYTES) continue;
      due = Math.max(due, observation.time - STREAM_PERIOD_S) + (rate * STREAM_PERIOD_S < 1 ? 1 / rate : 0);
      client.send(JSON.stringify({ type: "observation", ...observation }));
    }
  }
}
