import { once } from "node:events";
import { WebSocket } from "ws";
import type { Principal } from "../../../../platform/access/principals.ts";
import { Connection, type Server } from "../server/connection.ts";

const HANDSHAKE_TIMEOUT_MS = 10_000;

export interface Transport {
  send(text: string): void;
  close(): void;
}

export interface Receiver {
  onText(text: string): void;
  onClose(): void;
}

/** Connects to the host's own server without a socket. Each tool call has already passed the gate. */
export function connectInProcess(server: Server, principal: Principal, { onText, onClose }: Receiver): Transport {
  const close = (): void => {
    connection.end();
    queueMicrotask(onClose);
  };
  const connection = new Connection(server, {
    principal,
    write: (frame) => {
      queueMicrotask(() => onText(frame.toString()));
      return true;
    },
    drained: () => server.context.store.drain(),
    pass: async (_, act) => act(),
    close,
  });
  return { send: (text) => void connection.receive(text), close };
}

/** It sends the URL as the owner wrote it, adds no header, and follows no redirect. */
export async function connectExternal(url: URL, maxPayload: number, { onText, onClose }: Receiver): Promise<Transport> {
  const socket = new WebSocket(url, { maxPayload, handshakeTimeout: HANDSHAKE_TIMEOUT_MS, perMessageDeflate: false });
  socket.on("error", () => socket.terminate());
  socket.on("message", (data) => onText(data.toString()));
  socket.once("close", onClose);
  await once(socket, "open");
  return { send: (text) => socket.send(text), close: () => socket.terminate() };
}
