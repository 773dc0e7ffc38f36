import { unescape as unescapeUrl } from "node:querystring";
import { WebSocket } from "ws";
import { z } from "zod";
import type { CameraFeed } from "../../hardware/cameras/feed.ts";
import { packFrame } from "../../hardware/cameras/frame.ts";
import { validate } from "../../platform/parse.ts";
import { ChannelSockets } from "./channel-sockets.ts";
import type { Services } from "./services.ts";
import type { SocketRequest, SocketRoute } from "./socket-router.ts";

/** A client with this much unsent data misses frames until it catches up. */
const MAX_BACKLOG_BYTES = 256 * 1024;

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
  readonly #sockets: ChannelSockets;

  constructor(services: Services) {
    this.#services = services;
    this.#sockets = new ChannelSockets(services, "/camera");
  }

  async admit(request: SocketRequest): Promise<(client: WebSocket) => void> {
    const camera = unescapeUrl(request.captures[1]);
    const { token: _, ...options } = validate(feedQuery, Object.fromEntries(request.query), "The query");
    return this.#sockets.admit(request, { camera, ...options }, async ({ channel, check, closed }) => {
      const feed = await this.#services.unitCameras.open(channel, camera, options);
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
      this.#sockets.fail(client, error);
    } finally {
      feed.close();
    }
  }
}
