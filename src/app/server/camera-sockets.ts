import { unescape as unescapeUrl } from "node:querystring";
import { WebSocket } from "ws";
import { z } from "zod";
import type { CameraFeed } from "../../hardware/cameras/feed.ts";
import { packFrame } from "../../hardware/cameras/frame.ts";
import type { Permission } from "../../platform/access/grants.ts";
import { authenticate } from "../../platform/access/principals.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { overLimit } from "../../platform/limits.ts";
import { validate } from "../../platform/parse.ts";
import { toCallerError } from "./dispatch.ts";
import type { Services } from "./services.ts";
import type { SocketRequest, SocketRoute } from "./socket-router.ts";

/** A client with this much unsent data misses frames until it catches up. */
const MAX_BACKLOG_BYTES = 256 * 1024;
const CLOSE_REFUSED = 1008;

const side = z.coerce.number().int().min(16);
const feedQuery = z.strictObject({
  token: z.string().optional(),
  width: side.default(640),
  height: side.default(480),
  fps: z.coerce.number().min(0.1).max(120).default(30),
});

/** /camera/<channel>/<name>: one camera's frames, for as long as the channel is open. */
export class CameraSockets implements SocketRoute {
  readonly path = /^\/camera\/([^/]+)\/(.+)$/;
  readonly usage = "/camera/<channel>/<camera>";
  readonly maxPayload = 1024;
  readonly #services: Services;
  /** The id of each open socket's principal. */
  readonly #readers = new Map<object, string>();

  constructor(services: Services) {
    this.#services = services;
  }

  async admit({ caller, secret, socket, captures, query }: SocketRequest): Promise<(client: WebSocket) => void> {
    const { store, gate, channels, unitCameras, limits } = this.#services;
    if (!caller) authenticate(store, "host", secret);
    const [channel, camera] = [channels.find(caller, captures[0]), unescapeUrl(captures[1])];
    const { token: _, ...options } = validate(feedQuery, Object.fromEntries(query), "The query");
    const need = { on: channel.ownership.target, verb: "read" } as Permission;
    const check = (): void => {
      gate.check(authenticate(store, "host", secret), need);
      if (channel.state === "closed") throw new ArmatureError("wrong_state", "The channel is closed. Open another.");
    };
    const input = { channel: channel.id, camera, ...options };
    return gate.pass({ caller, tool: "/camera", input, need, kind: "read" }, async () => {
      check();
      const max = limits.socketsPerPrincipal;
      if ([...this.#readers.values()].filter((id) => id === caller.id).length >= max)
        throw overLimit("socketsPerPrincipal", max, `${caller.name} has ${max} camera sockets open`, "Close one");
      const { promise: closed, resolve: onClose } = Promise.withResolvers<unknown>();
      if (socket.destroyed) onClose(undefined);
      this.#readers.set(socket.once("close", onClose), caller.id);
      void closed.then(() => this.#readers.delete(socket));
      const feed = await unitCameras.open(channel, camera, options);
      void closed.then(() => feed.close());
      return (client) => void this.#send(client, feed, check);
    });
  }

  async #send(client: WebSocket, feed: CameraFeed, check: () => void): Promise<void> {
    try {
      while (client.readyState === WebSocket.OPEN) {
        const frame = await feed.next();
        check();
        if (client.bufferedAmount < MAX_BACKLOG_BYTES) client.send(packFrame(frame));
      }
    } catch (error) {
      if (client.readyState !== WebSocket.OPEN) return;
      client.send(JSON.stringify({ type: "error", error: toCallerError(error, this.#services.log).toBody() }));
      client.close(CLOSE_REFUSED);
    } finally {
      feed.close();
    }
  }
}
