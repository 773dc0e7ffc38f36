import { once } from "node:events";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { ArmatureError, messageOf, systemCodeOf } from "../../platform/errors.ts";

/** In milliseconds. Longer than clients keep an idle connection, so that none is closed under a new request. */
export const KEEP_ALIVE_MS = 120_000;

/** The responses that wait for their turn on each connection. */
const pipelined = new WeakMap<Socket, Set<ServerResponse>>();

export function listenOn(server: Server, port: number, address: string, anyPort = false): Promise<number> {
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  server.on("request", closeWithConnection);
  return bind(server, port, address, anyPort);
}

/** Node tells only the response whose turn it is that its client has gone. The others' calls would run on. */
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
