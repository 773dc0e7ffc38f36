import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { finished } from "node:stream";
import { monotonic } from "../core/clock.ts";
import { ArmatureError, ERROR_STATUS } from "../core/errors.ts";
import { type Limits, overLimit } from "../core/limits.ts";
import { cancelled } from "../core/link.ts";
import { decodeText, parseJson } from "../core/parse.ts";
import { withBase64 } from "../core/protocol.ts";
import { admit, bearerOf, type Door } from "./admission.ts";
import { asRefusal, dispatch } from "./dispatch.ts";
import { RECEIVED_HEADER } from "./doorman.ts";
import { serveMcp } from "./mcp.ts";
import type { Services } from "./services.ts";

const JSON_RPC_PARSE_ERROR = -32700;
const HEARTBEAT_EVERY_MS = 15_000;

export function requestListener(services: Services, door: Door): RequestListener {
  return (request, response) =>
    route(services, door, request, response).catch((error) => {
      const refusal = asRefusal(error, services.log);
      if (response.headersSent) response.destroy();
      else refuse(response, refusal);
    });
}

async function route(
  services: Services,
  door: Door,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { endpoint } = door;
  const gone = new AbortController();
  response.once("close", () => response.writableFinished || gone.abort());
  const secret = bearerOf(request);
  const askedAt = Math.min(monotonic(), Number(request.headers[RECEIVED_HEADER]) || Infinity);
  const caller = await admit(services, door, request, secret);

  const path = (request.url ?? "").split("?")[0];
  const [, kind, id] = /^\/(client|script)\/([\w-]{1,100})$/.exec(path) ?? [];
  if (id) {
    const holder = services.gate.identified(caller);
    if (kind === "client") return hold(response, () => services.abandon(holder, id));
    const disconnect = services.embodiments.scripts.connect(holder, id);
    return hold(response, () => disconnect(!door.exposed));
  }
  const tool = endpoint === "host" ? /^\/control\/([^/]+)$/.exec(path)?.[1] : undefined;
  if (path !== "/mcp" && !tool) {
    const routes =
      endpoint === "host"
        ? "POST /mcp and POST /control/<tool>"
        : "POST /mcp and the sockets /rt/thread/<id> and /agentchat";
    throw new ArmatureError("not_found", `There is no such route. This endpoint has ${routes}.`);
  }
  if (request.method !== "POST")
    return reply(response, 405, { error: { code: "invalid_argument", message: "Use POST." } }, { allow: "POST" });

  const bytes = await readBody(request, services.limits);
  // Again, since a body can be sent slowly enough to outlast its secret.
  const connection = { endpoint, caller: await admit(services, door, request, secret), signal: gone.signal, askedAt };
  const parse = (blank = ""): unknown => {
    const text = decodeText(bytes, "The request's body");
    return parseJson(text.trim() ? text : blank, "The request's body", services.limits.jsonDepth);
  };
  if (tool) {
    let given: unknown = {};
    try {
      given = parse("{}");
    } catch (error) {
      // A stop stops, whatever its body.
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
  // MCP's own schema would refuse a stop whose arguments are no object.
  if (params?.name === "stop" && Object.getPrototypeOf(params.arguments ?? 0) !== Object.prototype)
    params.arguments = {};
  await serveMcp(services, connection, request, response, body);
}

/** Never finishes the answer, so that the connection ends when its client does, however that happens. */
function hold(response: ServerResponse, onEnd: () => void): void {
  // Keeps a proxy from ending it as idle, and finds a computer that has left the network.
  const heartbeat = setInterval(() => response.write("\n"), HEARTBEAT_EVERY_MS);
  finished(response, () => {
    clearInterval(heartbeat);
    onEnd();
  });
  // nginx would otherwise hold the answer back.
  response.setHeader("x-accel-buffering", "no").write("\n");
}

/** What follows a refusal is read and dropped: a client that is cut off in mid-send never sees the answer. */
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

export function refuse(response: ServerResponse, error: ArmatureError): void {
  const challenge = error.code === "unauthenticated" ? { "www-authenticate": "Bearer" } : undefined;
  reply(response, ERROR_STATUS[error.code], { error: error.toBody() }, challenge);
}

function reply(response: ServerResponse, status: number, body: object, headers?: Record<string, string>): void {
  response.statusCode = status;
  response.setHeaders(new Map(Object.entries({ "content-type": "application/json", ...headers })));
  response.end(JSON.stringify(body));
}
