// What the sockets that watch a channel have in common.
import type { Duplex } from "node:stream";
import { WebSocket } from "ws";
import type { Channel } from "../../hardware/channels/channel.ts";
import type { Permission } from "../../platform/access/grants.ts";
import { authenticate } from "../../platform/access/principals.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { overLimit } from "../../platform/limits.ts";
import { toCallerError } from "./dispatch.ts";
import type { Services } from "./services.ts";
import type { SocketRequest } from "./socket-router.ts";

const CLOSE_REFUSED = 1008;

export interface ChannelReader {
  channel: Channel;
  /** Throws once the reader's secret or grant has ended, or the channel has closed. */
  check(): void;
  /** Resolves when the socket closes, even if that is before it is served. */
  closed: Promise<unknown>;
}

/** Admits one route's sockets, which need the verb `read`, and counts them. */
export class ChannelSockets {
  readonly #services: Services;
  readonly #route: string;
  /** The id of each open socket's principal. */
  readonly #readers = new Map<Duplex, string>();

  constructor(services: Services, route: string) {
    this.#services = services;
    this.#route = route;
  }

  /** The channel's id is what the path captured first. `input` is for the journal. */
  admit<Result>(
    { caller, secret, socket, captures }: SocketRequest,
    input: object,
    open: (reader: ChannelReader) => Promise<Result>,
  ): Promise<Result> {
    const { store, gate, channels, limits } = this.#services;
    const channel = channels.find(gate.identified(caller), captures[0]);
    const need = { on: channel.ownership.target, verb: "read" } as Permission;
    const check = (): void => {
      gate.check(authenticate(store, "host", secret), need);
      if (channel.state === "closed") throw new ArmatureError("wrong_state", "The channel is closed. Open another.");
    };
    return gate.pass(
      { caller, tool: this.#route, input: { channel: channel.id, ...input }, need, kind: "read" },
      () => {
        check();
        const max = limits.socketsPerPrincipal;
        if ([...this.#readers.values()].filter((id) => id === caller.id).length >= max)
          throw overLimit(
            "socketsPerPrincipal",
            max,
            `${caller.name} has ${max} sockets open at ${this.#route}`,
            "Close one",
          );
        const { promise: closed, resolve: onClose } = Promise.withResolvers<unknown>();
        if (socket.destroyed) onClose(undefined);
        this.#readers.set(socket.once("close", onClose), caller.id);
        void closed.then(() => this.#readers.delete(socket));
        return open({ channel, check, closed });
      },
    );
  }

  /** Tells the client why, and closes its socket. */
  fail(client: WebSocket, error: unknown): void {
    if (client.readyState !== WebSocket.OPEN) return;
    client.send(JSON.stringify({ type: "error", error: toCallerError(error, this.#services.log).toBody() }));
    client.close(CLOSE_REFUSED);
  }
}
