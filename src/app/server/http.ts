import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { finished } from "node:stream";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError, ERROR_STATUS } from "../../platform/errors.ts";
import { type Limits, overLimit } from "../../platform/limits.ts";
import { decodeText, parseJson } from "../../platform/parse.ts";
import { withBase64 } from "../../platform/protocol.ts";
import { cancelled } from "../../platform/rpc.ts";
import { authenticateRequest, bearerOf, type EndpointBinding } from "./authentication.ts";
import { dispatch, toCallerError } from "./dispatch.ts";
import { RECEIVED_HEADER } from "./front-server.ts";
import { serveMcp } from "./mcp.ts";
import type { Services } from "./services.ts";

const JSON_RPC_PARSE_ERROR = -32700;
const HEARTBEAT_INTERVAL_MS = 15_000;

export function requestListener(services: Services, binding: EndpointBinding): RequestListener {
  return (request, response) =>
    route(services, binding, request, response).catch((error) => {
      const refusal = toCallerError(error, services.log);
      if (response.headersSent) response.destroy();
      else sendError(response, refusal);
    });
}

async function route(
  services: Services,
  binding: EndpointBinding,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { endpoint } = binding;
  const gone = new AbortController();
  response.once("close", () => response.writableFinished || gone.abort());
  const secret = bearerOf(request);
  const askedAt = Math.min(monotonic(), Number(request.headers[RECEIVED_HEADER]) || Infinity);
  const caller = await authenticateRequest(services, binding, request, secret);

  const path = (request.url ?? "").split("?")[0];
  const [, kind, id] = /^\/(client|script)\/([\w-]{1,100})$/.exec(path) ?? [];
  if (id) {
    const holder = services.gate.identified(caller);
    if (kind === "client") return holdOpen(response, () => services.abandon(holder, id));
    const disconnect = services.embodiments.scripts.connect(holder, id);
    return holdOpen(response, () => disconnect(!binding.exposed));
  }
  const tool = endpoint === "host" ? /^\/control\/([^/]+)$/.exec(path)?.[1] : undefined;
  if (path !== "/mcp" && !tool) {
    const routes =
      endpoint === "host"
        ? "POST /mcp, POST /control/<tool> and the sockets /stream/<channel> and /camera/<channel>/<camera>"
        : "POST /mcp and the sockets /rt/thread/<id> and /agentchat";
    throw new ArmatureError("not_found", `There is no such route. This endpoint has ${routes}.`);
  }
  if (request.method !== "POST")
    return reply(response, 405, { error: { code: "invalid_argument", message: "Use POST." } }, { allow: "POST" });

  const bytes = await readBody(request, services.limits);
  // Authenticate again, since the secret may have been revoked while a slow body arrived.
  const connection = {
    endpoint,
    caller: await authenticateRequest(services, binding, request, secret),
    signal: gone.signal,
    askedAt,
  };
  const parse = (blank = ""): unknown => {
    const text = decodeText(bytes, "The request's body");
    return parseJson(text.trim() ? text : blank, "The request's body", services.limits.jsonDepth);
  };
  if (tool) {
    let given: unknown = {};
    try {
      given = parse("{}");
    } catch (error) {
      // A stop is carried out even if its body is invalid.
      if (tool !== "stop") throw error;
    }
    const result = await dispatch(services, { ...connection, memory: { worlds: [] } }, tool, given);
    return reply(response, 200, withBase64(result));
  }
  let body: unknown;
  try {
    body = parse();
  } catch (error) {
    if (!(error instanceof ArmatureError) || error.code === "limit") throw error;
    return reply(response, 400, {
      jsonrpc: "2.0",
      id: null,
      error: { code: JSON_RPC_PARSE_ERROR, message: error.message },
    });
  }
  const { params } = (body ?? {}) as { params?: { name?: unknown; arguments?: unknown } };
  // MCP's own schema would reject a stop whose arguments are not an object.
  if (params?.name === "stop" && Object.getPrototypeOf(params.arguments ?? 0) !== Object.prototype)
    params.arguments = {};
  await serveMcp(services, connection, request, response, body);
}

/** Never finishes the response, so that the connection closes exactly when the client exits, even by a crash. */
function holdOpen(response: ServerResponse, onEnd: () => void): void {
  // Stops a proxy from closing it as idle, and detects a client that has left the network.
  const heartbeat = setInterval(() => response.write("\n"), HEARTBEAT_INTERVAL_MS);
  finished(response, () => {
    clearInterval(heartbeat);
    onEnd();
  });
  // nginx would otherwise buffer the response.
  response.setHeader("x-accel-buffering", "no").write("\n");
}

/** The rest of an oversized body is read and dropped: a client that is cut off while sending never sees the error. */
function readBody(request: IncomingMessage, { requestBytes }: Limits): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const tooLarge = (): void =>
      reject(overLimit("requestBytes", requestBytes, "The request's body has too many bytes", "Send less"));
    if (Number(request.headers["content-length"]) > requestBytes) return tooLarge();
    const keep = (chunk: Buffer): void => {
      bytes += chunk.length;
      chunks.push(chunk);
      if (bytes <= requestBytes) return;
      request.off("data", keep);
      chunks.length = 0;
      tooLarge();
    };
    request.on("data", keep);
    request.on("end", () => resolve(Buffer.concat(chunks.splice(0))));
    request.on("error", () => reject(cancelled()));
  });
}

export function sendError(response: ServerResponse, error: ArmatureError): void {
  const challenge = error.code === "unauthenticated" ? { "www-authenticate": "Bearer" } : undefined;
  reply(response, ERROR_STATUS[error.code], { error: error.toBody() }, challenge);
}

function reply(response: ServerResponse, status: number, body: object, headers?: Record<string, string>): void {
  response.statusCode = status;
  response.setHeaders(new Map(Object.entries({ "content-type": "application/json", ...headers })));
  response.end(JSON.stringify(body));
}
