import type { Duplex } from "node:stream";
import { WebSocket } from "ws";
import { authenticate, type Principal } from "../../../../platform/access/principals.ts";
import { overLimit } from "../../../../platform/limits.ts";
import { READ_CHAT, SEND_CHAT } from "../../permissions.ts";
import { maxFrameBytes } from "../context.ts";
import type { Peer } from "./agent.ts";
import { Connection, type Server } from "./connection.ts";

const ROUTE = "/agentchat";
/** A socket that has not answered one ping by the next is dropped. */
const PING_INTERVAL_MS = 30_000;
/** How far a reader may fall behind: this many maximum-size messages, or this many bytes if that is more. */
const MAX_BACKLOG = { messages: 8, bytes: 2 ** 20 };
const CLOSE = { normal: 1000, refused: 1008 };

interface SocketRequest {
  caller: Principal;
  secret: string | undefined;
  socket: Duplex;
}

/** The WebSocket route /agentchat. */
export class AgentChatSockets {
  readonly usage = `${ROUTE}?token=<key>`;
  readonly path = new RegExp(`^${ROUTE}/?$`);
  readonly maxPayload: number;
  readonly #server: Server;
  /** By principal id. */
  readonly #open = new Map<string, number>();

  constructor(server: Server) {
    this.#server = server;
    this.maxPayload = maxFrameBytes(server.context.limits);
  }

  admit(socketRequest: SocketRequest): Promise<(client: WebSocket) => void> {
    const { gate, limits } = this.#server.context;
    const { caller, socket } = socketRequest;
    const count = (change: number): unknown => this.#open.set(caller.id, (this.#open.get(caller.id) ?? 0) + change);
    return gate.pass({ caller, tool: ROUTE, input: {}, need: READ_CHAT, kind: "read" }, () => {
      const max = limits.agentchatSocketsPerPrincipal;
      if ((this.#open.get(caller.id) ?? 0) >= max)
        throw overLimit("agentchatSocketsPerPrincipal", max, `${caller.name} has ${max} sockets open`, "Close one");
      if (!socket.destroyed) {
        count(+1);
        socket.once("close", () => count(-1));
      }
      return (client) => this.#serve(client, socketRequest);
    });
  }

  #serve(client: WebSocket, { caller, secret = "" }: SocketRequest): void {
    const { store, gate, limits, accessChecks } = this.#server.context;
    const maxBacklogBytes = Math.max(MAX_BACKLOG.bytes, MAX_BACKLOG.messages * limits.chatMessageBytes);
    const close = (code: number): void => {
      client.close(code);
      connection.end();
    };
    const peer: Peer = {
      principal: caller,
      write: (frame) => {
        if (client.readyState !== WebSocket.OPEN) return false;
        if (client.bufferedAmount > maxBacklogBytes) client.terminate();
        else client.send(frame, { binary: false });
        return client.readyState === WebSocket.OPEN;
      },
      // A ping's callback comes once all that was queued before it has been written.
      drained: () => new Promise((resolve) => client.ping(undefined, undefined, () => resolve())),
      pass: (input, act) => gate.pass({ caller, tool: ROUTE, input, need: SEND_CHAT, kind: "change" }, act),
      close: () => close(CLOSE.normal),
    };
    const connection = new Connection(this.#server, peer);
    const end = (cause: unknown): void => {
      connection.refuse(cause);
      close(CLOSE.refused);
    };
    let answered = Promise.resolve();
    client.on("message", (data) => {
      // Pause until the frame is answered, so that a fast sender's backlog stays in its own memory.
      client.pause();
      const own = connection.receive(data.toString()).then(() => {
        if (answered === own) client.resume();
      });
      answered = own;
    });
    // What it sent before it closed is still delivered.
    client.once("close", () => void answered.then(() => connection.end()));
    dropWhenSilent(client);
    try {
      const check = (): ReturnType<typeof gate.check> => gate.check(authenticate(store, "api", secret), READ_CHAT);
      client.once("close", accessChecks.hold({ key: secret, check, end }));
    } catch (cause) {
      end(cause);
    }
  }
}

function dropWhenSilent(client: WebSocket): void {
  let heard = true;
  const timer = setInterval(() => {
    if (!heard) return client.terminate();
    heard = false;
    // While the socket is paused for a long replay, no pong is read. A ping that was written then counts as one.
    client.ping(undefined, undefined, () => {
      heard ||= client.isPaused;
    });
  }, PING_INTERVAL_MS).unref();
  client.on("pong", () => {
    heard = true;
  });
  client.once("close", () => clearInterval(timer));
}
