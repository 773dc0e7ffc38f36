import { type IncomingMessage, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError, ERROR_STATUS } from "../../platform/errors.ts";
import { authenticateRequest, bearerOf, checkOrigin, type EndpointBinding } from "./authentication.ts";
import { toCallerError } from "./dispatch.ts";
import type { Services } from "./services.ts";

/** A principal's request to open a WebSocket. */
export interface SocketRequest {
  caller: Principal;
  secret: string | undefined;
  socket: Duplex;
  /** What the route's path captured. */
  captures: string[];
  query: URLSearchParams;
}

export interface SocketRoute {
  path: RegExp;
  /** The path as an error shows it. */
  usage: string;
  /** The longest frame that a client may send, in bytes. */
  maxPayload: number;
  /** Passes the request through the gate. Returns the handler for the open socket, or throws to refuse it. */
  admit(socketRequest: SocketRequest): Promise<(client: WebSocket) => void>;
}

/** A route for paired hosts. Their secrets belong to no principal, so the route checks them itself. */
export interface HostRoute extends Pick<SocketRoute, "path" | "maxPayload"> {
  admitHost(socketRequest: Omit<SocketRequest, "caller">): Promise<(client: WebSocket) => void>;
}

/** Checks the key of each request for a WebSocket, and hands it to its route. */
export class SocketRouter {
  readonly #services: Services;
  readonly #binding: EndpointBinding;
  readonly #routes: { route: SocketRoute | HostRoute; server: WebSocketServer }[];

  constructor(services: Services, binding: EndpointBinding, routes: (SocketRoute | HostRoute)[]) {
    this.#services = services;
    this.#binding = binding;
    this.#routes = routes.map((route) => ({
      route,
      server: new WebSocketServer({ noServer: true, maxPayload: route.maxPayload }),
    }));
  }

  async upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    socket.on("error", () => socket.destroy());
    try {
      const [path, search] = (request.url ?? "").split("?");
      const query = new URLSearchParams(search);
      const secret = query.get("token") ?? bearerOf(request);
      const found = this.#routes.find(({ route }) => route.path.test(path));
      const socketRequest = { secret, socket, query, captures: found?.route.path.exec(path)?.slice(1) ?? [] };
      const serve = await this.#admit(request, found?.route, socketRequest);
      found?.server.handleUpgrade(request, socket, head, (client) =>
        serve(client.on("error", () => client.terminate())),
      );
    } catch (error) {
      const refusal = toCallerError(error, this.#services.log);
      const [status, body] = [ERROR_STATUS[refusal.code], JSON.stringify({ error: refusal.toBody() })];
      const headers = `Connection: close\r\nContent-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}`;
      socket.end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`, () => socket.destroy());
    }
  }

  close(): void {
    for (const { server } of this.#routes) for (const client of server.clients) client.terminate();
  }

  async #admit(
    request: IncomingMessage,
    route: SocketRoute | HostRoute | undefined,
    socketRequest: Omit<SocketRequest, "caller">,
  ): Promise<(client: WebSocket) => void> {
    if (route && "admitHost" in route) {
      checkOrigin(this.#binding, request);
      return route.admitHost(socketRequest).catch(async (error) => {
        if (error instanceof ArmatureError) await this.#services.gate.refusals.add(null, "pairing", error);
        throw error;
      });
    }
    const caller = (await authenticateRequest(
      this.#services,
      this.#binding,
      request,
      socketRequest.secret,
    )) as Principal;
    if (route) return route.admit({ ...socketRequest, caller });
    const usages = this.#routes.flatMap(({ route }) => ("usage" in route ? route.usage : [])).join(" or ");
    throw new ArmatureError("not_found", `There is no such socket. Use ${usages}.`);
  }
}
