import { createSocket } from "node:dgram";
import {
  Agent,
  type ClientRequest,
  createServer,
  request as forward,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import { connect } from "node:net";
import { type Duplex, finished, pipeline } from "node:stream";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import type { ChannelStopAddress } from "../../hardware/port-process/handle.ts";
import {
  datagram,
  HEARTBEAT_INTERVAL_MS,
  type StopAddress,
  type StopMessage,
} from "../../hardware/stop/stop-socket.ts";
import { raisePriority } from "../../platform/child-process.ts";
import { monotonic } from "../../platform/clock.ts";
import type { ArmatureError } from "../../platform/errors.ts";
import { LOOPBACK } from "../../platform/protocol.ts";
import { type FromFrontServer, PULSE_INTERVAL_MS, RECEIVED_HEADER, type ToFrontServer } from "./front-server.ts";
import { KEEP_ALIVE_MS, listenOn, ONLY_WEBSOCKET_UPGRADES } from "./listen.ts";
import type { StopListener } from "./stop-listener.ts";

/** Larger requests are not checked for being a stop, whose body is far smaller. */
const MAX_STOP_BODY_BYTES = 4096;
/** A main thread that stalls for longer cannot be trusted to end a lease, so the heartbeats stop. */
const MAX_MAIN_STALL_MS = 3000;

raisePriority();

const main = parentPort as MessagePort;
const agent = new Agent({ keepAlive: true, timeout: KEEP_ALIVE_MS / 2 });
const socket = createSocket("udp4")
  .on("error", () => {})
  .bind(0, LOOPBACK);
let addresses: ChannelStopAddress[] = [];
let mainSeenAt = monotonic();
let heartbeatTimer: NodeJS.Timeout | undefined;
/** Loaded before the first real unit is open. */
let stopListener: StopListener | undefined;
/** By channel: the grants that its unit is armed and moves under. */
const activeGrants = new Map<string, { holder: string; grants: string[] }>();

function send(address: StopAddress, message: StopMessage): void {
  socket.send(datagram(address, message), address.port, LOOPBACK);
}

/** While the main thread is stalled, this thread also watches the grants. */
function sendHeartbeats(): void {
  const stall = monotonic() - mainSeenAt;
  for (const address of stall < MAX_MAIN_STALL_MS ? addresses : []) {
    const held = stall > 2 * PULSE_INTERVAL_MS ? activeGrants.get(address.channel) : undefined;
    const current = held && stopListener?.grantsOf(held.holder);
    // If the grants cannot be read, send no heartbeat, so that the unit's guard stops it.
    if (held && !current) continue;
    const ended = held?.grants.find((id) => !current?.includes(id));
    if (ended) activeGrants.delete(address.channel);
    send(address, ended ? `lapsed ${ended}` : "beat");
  }
}

/** Reads a small request here first, so that a stop is already on its way when the main thread gets it. */
function receive(innerPort: number, request: IncomingMessage, response: ServerResponse): void {
  const receivedAt = monotonic();
  const pass = (): ClientRequest => proxy(innerPort, request, response, receivedAt);
  if (!addresses.length || Number(request.headers["content-length"]) > MAX_STOP_BODY_BYTES)
    return void request.pipe(pass());
  let body = Buffer.alloc(0);
  const keep = (chunk: Buffer): void => {
    body = Buffer.concat([body, chunk]);
    if (body.length <= MAX_STOP_BODY_BYTES) return;
    request.off("data", keep).off("end", finish);
    const proxied = pass();
    proxied.write(body);
    request.pipe(proxied);
  };
  const finish = (): void => {
    const stop = stopListener?.stopIn(request, String(body), addresses);
    if (stop) for (const address of stop.addresses) send(address, `stop ${stop.by}`);
    setImmediate(() => pass().end(body));
  };
  request.on("data", keep).on("end", finish);
}

function proxy(
  innerPort: number,
  request: IncomingMessage,
  response: ServerResponse,
  receivedAt: number,
): ClientRequest {
  // No trailers are passed on, and Node throws if they are announced for a body of known length.
  const { trailer: _trailer, ...given } = request.headers;
  const headers = { ...given, [RECEIVED_HEADER]: String(receivedAt), connection: "keep-alive" };
  const proxied = forward(
    { agent, host: LOOPBACK, port: innerPort, method: request.method, path: request.url, headers, setHost: false },
    (answer) => {
      const { connection: _, "keep-alive": __, ...kept } = answer.headers;
      response.writeHead(answer.statusCode ?? 502, kept);
      // A streaming client needs the headers at once.
      if (!kept["content-length"]) response.flushHeaders();
      answer.on("error", () => response.destroy()).pipe(response);
    },
  );
  proxied.on("error", () => response.writableEnded || response.destroy());
  finished(response, () => {
    if (response.writableFinished && proxied.writableEnded) return;
    // Read and drop the rest of a refused request, or its sender would wait for ever.
    request.unpipe(proxied).resume();
    // This tells the main thread that the call is cancelled.
    proxied.destroy();
  });
  return proxied;
}

/** Passes a WebSocket's request on, and from then on its bytes. */
function tunnel(innerPort: number, { method, url, rawHeaders }: IncomingMessage, client: Duplex, head: Buffer): void {
  const inner = connect({ host: LOOPBACK, port: innerPort, noDelay: true });
  const headers = rawHeaders.map((text, at) => text + (at % 2 ? "\r\n" : ": ")).join("");
  inner.write(`${method} ${url} HTTP/1.1\r\n${headers}\r\n`, "latin1");
  inner.write(head);
  // Either end's failure closes both, which is all that the other needs to know.
  pipeline(client, inner, () => {});
  pipeline(inner, client, () => {});
}

main.on("message", async (message: ToFrontServer) => {
  mainSeenAt = monotonic();
  if (message.type === "grants" && message.grants.length) activeGrants.set(message.channel, message);
  else if (message.type === "grants") activeGrants.delete(message.channel);
  if (message.type === "addresses") {
    ({ addresses } = message);
    clearInterval(heartbeatTimer);
    if (addresses.length) heartbeatTimer = setInterval(sendHeartbeats, HEARTBEAT_INTERVAL_MS);
  }
  if (message.type === "prepare") {
    // If it cannot be opened, stops still arrive through the main thread.
    stopListener = await (await import("./stop-listener.ts")).openStopListener(workerData.home).catch(() => undefined);
    main.postMessage("prepared");
  }
  if (message.type !== "listen") return;
  const server = createServer(ONLY_WEBSOCKET_UPGRADES, (request, response) =>
    receive(message.inner, request, response),
  );
  server.on("upgrade", (request, client, head) => tunnel(message.inner, request, client, head));
  const answer = await listenOn(server, message.port, LOOPBACK, message.anyPort).then(
    (port): FromFrontServer => ({ port }),
    (error: ArmatureError) => ({ error: error.toBody() }),
  );
  main.postMessage(answer);
});
