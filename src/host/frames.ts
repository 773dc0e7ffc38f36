import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { authenticate, type Principal } from "../access/principals.ts";
import { overLimit } from "../core/limits.ts";
import { READ } from "../sim/arguments.ts";
import type { Embodiment } from "../sim/embodiments.ts";
import { asRefusal } from "./dispatch.ts";
import type { Services } from "./services.ts";
import type { SocketRoute, Visitor } from "./sockets.ts";

/** In milliseconds. */
const FRAME_EVERY = 100;
const PICTURE = { width: 640, height: 480 };
/** The published CommandAGI SDKs know a robot's main camera by this name. */
const MAIN_CHANNEL = "cam-head";
/** A watcher that is this far behind, in bytes, misses frames until it catches up. */
const LONGEST_BACKLOG = 2 ** 20;
const CLOSE = { normal: 1000, refused: 1008 };

interface Watch {
  secret: string | undefined;
  caller: Principal;
  threadId: string;
  camera?: string;
}

interface Still {
  version: string;
  picture: { camera: string; simTime: number; url: string };
}

/** /rt/thread/<id>: pictures of each of a thread's worlds, moving or not. */
export class FrameSockets implements SocketRoute {
  readonly path = /^\/rt\/thread\/([^/]+)$/;
  readonly usage = "/rt/thread/<threadId>?token=<key>";
  readonly maxPayload = 64 * 1024;
  readonly #services: Services;
  readonly #watches = new Set<Watch>();

  constructor(services: Services) {
    this.#services = services;
  }

  admit({ caller, secret, socket, captures: [threadId], query }: Visitor): Promise<(client: WebSocket) => void> {
    const { gate, threads, limits } = this.#services;
    return gate.pass({ caller, tool: "/rt/thread", input: { threadId }, need: READ, kind: "read" }, () => {
      threads.getOpen(caller, threadId);
      const most = limits.socketsPerPrincipal;
      if ([...this.#watches].filter((watch) => watch.caller.id === caller.id).length >= most)
        throw overLimit("socketsPerPrincipal", most, `${caller.name} has ${most} sockets open`, "Close one");
      const watch = { secret, caller, threadId, camera: query.get("camera") ?? undefined };
      if (!socket.destroyed) this.#watches.add(watch);
      socket.once("close", () => this.#watches.delete(watch));
      return (client) => void this.#stream(client, watch);
    });
  }

  async #stream(client: WebSocket, watch: Watch): Promise<void> {
    const { store, gate, threads, embodiments, log } = this.#services;
    const { secret, caller, threadId } = watch;
    const stills = new Map<string, Still>();
    try {
      while (client.readyState === WebSocket.OPEN) {
        const next = sleep(FRAME_EVERY);
        gate.check(authenticate(store, "api", secret), READ);
        if (threads.get(caller, threadId).status === "ended") return client.close(CLOSE.normal);
        const own = (): Embodiment[] =>
          embodiments.list(caller).filter((one) => one.threadId === threadId && one.status !== "lost");
        const isOwn = (id: string): boolean => own().some(({ embodimentId }) => embodimentId === id);
        const shown = own();
        for (const embodiment of client.bufferedAmount < LONGEST_BACKLOG ? shown : []) {
          await this.#sendFrame(client, watch, embodiment, stills).catch((error) => {
            // A world may close, or be replaced, while its picture is on the way.
            if (error.code !== "wrong_state" && isOwn(embodiment.embodimentId)) throw error;
          });
        }
        if (stills.size > shown.length) for (const id of stills.keys()) if (!isOwn(id)) stills.delete(id);
        await next;
      }
    } catch (error) {
      if (client.readyState !== WebSocket.OPEN) return;
      client.send(JSON.stringify({ t: "error", error: asRefusal(error, log).toBody() }));
      client.close(CLOSE.refused);
    }
  }

  async #sendFrame(
    client: WebSocket,
    { camera }: Watch,
    embodiment: Embodiment,
    stills: Map<string, Still>,
  ): Promise<void> {
    const { embodimentId } = embodiment;
    // Taken first, so that a frame dated after a call never shows the world before it.
    const at = Date.now();
    const known = stills.get(embodimentId)?.version;
    const { version, observation } = await this.#services.embodiments.use(embodiment, (world) =>
      world.call("frame", { ...PICTURE, camera, known }),
    );
    if (observation) {
      const url = `data:image/jpeg;base64,${Buffer.from(observation.jpeg).toString("base64")}`;
      stills.set(embodimentId, { version, picture: { camera: observation.camera, simTime: observation.simTime, url } });
    }
    const channelId = camera ? `cam-${camera}` : MAIN_CHANNEL;
    client.send(JSON.stringify({ t: "frame", embodimentId, channelId, at, ...stills.get(embodimentId)?.picture }));
  }
}
