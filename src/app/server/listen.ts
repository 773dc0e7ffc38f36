import { once } from "node:events";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { ArmatureError, messageOf, systemCodeOf } from "../../platform/errors.ts";

/** Longer than clients keep an idle connection, so that the host never closes one just as a request arrives. */
export const KEEP_ALIVE_MS = 120_000;

/** The pipelined responses that are queued on each connection. */
const pipelined = new WeakMap<Socket, Set<ServerResponse>>();

/** Server options. Java's HTTP client and `curl --http2` offer h2c on ordinary calls, which must be answered as plain HTTP. */
export const ONLY_WEBSOCKET_UPGRADES = {
  shouldUpgradeCallback: ({ headers }: IncomingMessage): boolean => /websocket/i.test(headers.upgrade ?? ""),
};

export function listenOn(server: Server, port: number, address: string, anyPort = false): Promise<number> {
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  server.on("request", closeWithConnection);
  return bind(server, port, address, anyPort);
}

/** Node tells only the current response that its client has gone. Without this, queued calls would keep running. */
function closeWithConnection({ socket }: IncomingMessage, response: ServerResponse): void {
  if (response.socket || response.writableFinished) return;
  const waiting = pipelined.get(socket) ?? new Set();
  if (!pipelined.has(socket))
    socket.once("close", () => {
      for (const one of waiting) one.destroy().emit("close");
    });
  pipelined.set(socket, waiting.add(response));
  response.once("socket", () => waiting.delete(response));
}

async function bind(server: Server, port: number, address: string, anyPort: boolean): Promise<number> {
  try {
    await once(server.listen(port, address), "listening");
    return (server.address() as AddressInfo).port;
  } catch (error) {
    const taken = systemCodeOf(error) === "EADDRINUSE";
    if (taken && anyPort) return bind(server, 0, address, false);
    const problem = taken
      ? `Port ${port} is in use`
      : `The host cannot listen on ${address}:${port} (${messageOf(error)})`;
    throw new ArmatureError("wrong_state", `${problem}. Choose others with --port N, or free ones with --port 0.`);
  }
}
