import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { authenticate, type Principal } from "../../platform/access/principals.ts";
import { overLimit } from "../../platform/limits.ts";
import { READ } from "../../sim/arguments.ts";
import type { Embodiment } from "../../sim/host/embodiments.ts";
import { toCallerError } from "./dispatch.ts";
import type { Services } from "./services.ts";
import type { SocketRequest, SocketRoute } from "./socket-router.ts";

const FRAME_INTERVAL_MS = 100;
const FRAME_SIZE = { width: 640, height: 480 };
/** The published CommandAGI SDKs know a robot's main camera by this name. */
const MAIN_CHANNEL = "cam-head";
/** A client with this much unsent data misses frames until it catches up. */
const MAX_BACKLOG_BYTES = 2 ** 20;
const CLOSE = { normal: 1000, refused: 1008 };

interface Subscription {
  secret: string | undefined;
  caller: Principal;
  threadId: string;
  camera?: string;
}

interface CachedFrame {
  version: string;
  picture: { camera: string; simTime: number; url: string };
}

/** /rt/thread/<id>: pictures of each of a thread's worlds, moving or not. */
export class FrameSockets implements SocketRoute {
  readonly path = /^\/rt\/thread\/([^/]+)$/;
  readonly usage = "/rt/thread/<threadId>?token=<key>";
  readonly maxPayload = 64 * 1024;
  readonly #services: Services;
  readonly #subscriptions = new Set<Subscription>();

  constructor(services: Services) {
    this.#services = services;
  }

  admit({ caller, secret, socket, captures: [threadId], query }: SocketRequest): Promise<(client: WebSocket) => void> {
    const { gate, threads, limits } = this.#services;
    return gate.pass({ caller, tool: "/rt/thread", input: { threadId }, need: READ, kind: "read" }, () => {
      threads.getOpen(caller, threadId);
      const max = limits.socketsPerPrincipal;
      if ([...this.#subscriptions].filter((subscription) => subscription.caller.id === caller.id).length >= max)
        throw overLimit("socketsPerPrincipal", max, `${caller.name} has ${max} sockets open`, "Close one");
      const subscription = { secret, caller, threadId, camera: query.get("camera") ?? undefined };
      if (!socket.destroyed) this.#subscriptions.add(subscription);
      socket.once("close", () => this.#subscriptions.delete(subscription));
      return (client) => void this.#stream(client, subscription);
    });
  }

  async #stream(client: WebSocket, subscription: Subscription): Promise<void> {
    const { store, gate, threads, embodiments, log } = this.#services;
    const { secret, caller, threadId } = subscription;
    const cache = new Map<string, CachedFrame>();
    try {
      while (client.readyState === WebSocket.OPEN) {
        const next = sleep(FRAME_INTERVAL_MS);
        gate.check(authenticate(store, "api", secret), READ);
        if (threads.get(caller, threadId).status === "ended") return client.close(CLOSE.normal);
        const own = (): Embodiment[] =>
          embodiments.list(caller).filter((one) => one.threadId === threadId && one.status !== "lost");
        const isOwn = (id: string): boolean => own().some(({ embodimentId }) => embodimentId === id);
        const shown = own();
        for (const embodiment of client.bufferedAmount < MAX_BACKLOG_BYTES ? shown : []) {
          await this.#sendFrame(client, subscription, embodiment, cache).catch((error) => {
            // A world may close, or be replaced, while its picture is being drawn.
            if (error.code !== "wrong_state" && isOwn(embodiment.embodimentId)) throw error;
          });
        }
        if (cache.size > shown.length) for (const id of cache.keys()) if (!isOwn(id)) cache.delete(id);
        await next;
      }
    } catch (error) {
      if (client.readyState !== WebSocket.OPEN) return;
      client.send(JSON.stringify({ t: "error", error: toCallerError(error, log).toBody() }));
      client.close(CLOSE.refused);
    }
  }

  async #sendFrame(
    client: WebSocket,
    { camera }: Subscription,
    embodiment: Embodiment,
    cache: Map<string, CachedFrame>,
  ): Promise<void> {
    const { embodimentId } = embodiment;
    // Read before drawing, so that a frame stamped after a call never shows the world before that call.
    const at = Date.now();
    const known = cache.get(embodimentId)?.version;
    const { version, observation } = await this.#services.embodiments.use(embodiment, (world) =>
      world.call("frame", { ...FRAME_SIZE, camera, known }),
    );
    if (observation) {
      const url = `data:image/jpeg;base64,${Buffer.from(observation.jpeg).toString("base64")}`;
      cache.set(embodimentId, { version, picture: { camera: observation.camera, simTime: observation.simTime, url } });
    }
    const channelId = camera ? `cam-${camera}` : MAIN_CHANNEL;
    client.send(JSON.stringify({ t: "frame", embodimentId, channelId, at, ...cache.get(embodimentId)?.picture }));
  }
}
