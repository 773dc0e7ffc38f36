// The workbench's HTTP server. Its secret is sent in a header, never a cookie: a browser would send a cookie to every
// other port on this computer, and on behalf of any page.
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { type WebSocket, WebSocketServer } from "ws";
import { ArmatureError } from "../../platform/errors.ts";
import { installedPath } from "../../platform/install.ts";
import type { Home } from "../../platform/store/home.ts";
import { notTheOwner, Sessions } from "../workbench/sessions.ts";
import { bearerOf, isLoopback } from "./authentication.ts";
import { toCallerError } from "./dispatch.ts";
import { sendError } from "./http.ts";
import type { Services } from "./services.ts";

const TYPES: Record<string, string> = {
  html: "text/html",
  js: "text/javascript",
  css: "text/css",
  svg: "image/svg+xml",
};

function headersFor(host = ""): Map<string, string> {
  // The editor injects its own styles.
  const policy = `default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; connect-src 'self' ws://${host}; frame-ancestors 'none'; base-uri 'none'; form-action 'none'`;
  return new Map([
    ["content-security-policy", policy],
    ["cross-origin-opener-policy", "same-origin"],
    ["cross-origin-resource-policy", "same-origin"],
    ["x-content-type-options", "nosniff"],
    ["referrer-policy", "no-referrer"],
    ["cache-control", "no-store"],
  ]);
}

function checkOwnPage({ headers: { host = "", origin } }: IncomingMessage): void {
  if (!isLoopback(host) || (origin !== undefined && origin !== `http://${host}`))
    throw new ArmatureError("forbidden", "Only the workbench's own page may call here. Run `armature open`.");
}

export function workbenchServer(services: Services, home: Home): { server: Server; close(): Promise<void> } {
  const sessions = new Sessions(services.store);
  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: services.limits.requestBytes,
    handleProtocols: () => "armature",
  });
  const connections = new Set<Promise<void>>();
  const recordRefusal = async (error: unknown): Promise<ArmatureError> => {
    const refusal = toCallerError(error, services.log);
    await services.gate.refusals.add(null, "workbench", refusal);
    return refusal;
  };

  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    checkOwnPage(request);
    response.setHeaders(headersFor(request.headers.host));
    if (request.method === "POST" && request.url === "/session") {
      const session = await sessions.enter(bearerOf(request));
      return void response.setHeader("content-type", "application/json").end(JSON.stringify({ session }));
    }
    // The page's files hold no private data. The HTML is sent as the body of the 401, and its script then
    // authenticates.
    const [, name, type] = /^\/([\w-]+\.(js|css|svg))$/.exec(request.url ?? "") ?? [];
    if (request.method !== "GET" || bearerOf(request) !== undefined || !(name || request.url === "/"))
      throw notTheOwner();
    const bytes = await readFile(installedPath(`dist/page/${name ?? "index.html"}`)).catch(() =>
      Promise.reject(notTheOwner()),
    );
    response.writeHead(name ? 200 : 401, { "content-type": `${TYPES[type ?? "html"]}; charset=utf-8` }).end(bytes);
  };

  const servePage = async (socket: WebSocket, session: string): Promise<void> => {
    const { servePageConnection: serveVisit } = await import("../workbench/page-connection.ts");
    await serveVisit(socket, home, { ...services, toCallerError: (error) => toCallerError(error, services.log) });
    sessions.leave(session);
  };

  const upgrade = (request: IncomingMessage, socket: Duplex, head: Buffer): void => {
    socket.on("error", () => socket.destroy());
    try {
      checkOwnPage(request);
      const session = request.headers["sec-websocket-protocol"]?.split(/, */)[1] ?? "";
      if (!sessions.renew(session)) throw notTheOwner();
      sockets.handleUpgrade(request, socket, head, (client) => {
        // Paused until servePageConnection is listening.
        client.on("error", () => client.terminate()).pause();
        const serving = servePage(client, session).catch((error) => {
          services.log.error(error);
          client.terminate();
        });
        connections.add(serving);
        void serving.finally(() => connections.delete(serving));
      });
    } catch (error) {
      void recordRefusal(error).then(() =>
        socket.end("HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n", () => socket.destroy()),
      );
    }
  };

  const server = createServer((request, response) =>
    answer(request, response).catch(async (error) => sendError(response, await recordRefusal(error))),
  );
  return {
    server: server.on("upgrade", upgrade),
    async close() {
      for (const client of sockets.clients) client.terminate();
      await Promise.all(connections);
    },
  };
}
