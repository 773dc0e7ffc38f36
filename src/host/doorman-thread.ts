import { createSocket } from "node:dgram";
import {
  Agent,
  type ClientRequest,
  createServer,
  request as forward,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import { finished } from "node:stream";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { datagram, HEARTBEAT_EVERY, type StopLine, type Word } from "../control/stop-line.ts";
import type { NamedLine } from "../control/wire.ts";
import { hurry } from "../core/child.ts";
import { monotonic } from "../core/clock.ts";
import type { ArmatureError } from "../core/errors.ts";
import { LOOPBACK } from "../core/protocol.ts";
import { type FromDoorman, PULSE_MS, RECEIVED_HEADER, type ToDoorman } from "./doorman.ts";
import { KEEP_ALIVE, listenOn } from "./listen.ts";
import type { Shortcut } from "./stop-shortcut.ts";

/** A stop's body is far shorter. */
const LONGEST_STOP = 4096;
/** In milliseconds. A main thread that is silent for longer can no longer be trusted to end a lease. */
const LONGEST_STALL = 3000;

hurry();

const main = parentPort as MessagePort;
const agent = new Agent({ keepAlive: true, timeout: KEEP_ALIVE / 2 });
const socket = createSocket("udp4")
  .on("error", () => {})
  .bind(0, LOOPBACK);
let lines: NamedLine[] = [];
let pulsedAt = monotonic();
let heart: NodeJS.Timeout | undefined;
/** Loaded before the first real unit is open. */
let shortcut: Shortcut | undefined;
/** By channel: the grants that its unit is armed and moves under. */
const inForce = new Map<string, { holder: string; grants: string[] }>();

function send(line: StopLine, word: Word): void {
  socket.send(datagram(line, word), line.port, LOOPBACK);
}

/** While the main thread is held up, this one watches the grants in its place. */
function beat(): void {
  const stall = monotonic() - pulsedAt;
  for (const line of stall < LONGEST_STALL ? lines : []) {
    const held = stall > 2 * PULSE_MS ? inForce.get(line.channel) : undefined;
    const standing = held && shortcut?.grantsOf(held.holder);
    // With no way to read them, the unit's own watchdog stops it.
    if (held && !standing) continue;
    const ended = held?.grants.find((id) => !standing?.includes(id));
    if (ended) inForce.delete(line.channel);
    send(line, ended ? `lapsed ${ended}` : "beat");
  }
}

/** A short request is read here first, so that a stop is on its way before the main thread wakes. */
function receive(inner: number, request: IncomingMessage, response: ServerResponse): void {
  const receivedAt = monotonic();
  const pass = (): ClientRequest => passOn(inner, request, response, receivedAt);
  if (!lines.length || Number(request.headers["content-length"]) > LONGEST_STOP) return void request.pipe(pass());
  let body = Buffer.alloc(0);
  const keep = (chunk: Buffer): void => {
    body = Buffer.concat([body, chunk]);
    if (body.length <= LONGEST_STOP) return;
    request.off("data", keep).off("end", finish);
    const onward = pass();
    onward.write(body);
    request.pipe(onward);
  };
  const finish = (): void => {
    const stop = shortcut?.stopIn(request, String(body), lines);
    if (stop) for (const line of stop.lines) send(line, `stop ${stop.by}`);
    setImmediate(() => pass().end(body));
  };
  request.on("data", keep).on("end", finish);
}

function passOn(inner: number, request: IncomingMessage, response: ServerResponse, receivedAt: number): ClientRequest {
  // No trailers are passed on, and Node throws if they are announced for a body of known length.
  const { trailer: _trailer, ...given } = request.headers;
  const headers = { ...given, [RECEIVED_HEADER]: String(receivedAt), connection: "keep-alive" };
  const onward = forward(
    { agent, host: LOOPBACK, port: inner, method: request.method, path: request.url, headers, setHost: false },
    (answer) => {
      const { connection: _, "keep-alive": __, ...kept } = answer.headers;
      response.writeHead(answer.statusCode ?? 502, kept);
      // A stream's client must hear at once that it has begun.
      if (!kept["content-length"]) response.flushHeaders();
      answer.on("error", () => response.destroy()).pipe(response);
    },
  );
  onward.on("error", () => response.writableEnded || response.destroy());
  finished(response, () => {
    if (response.writableFinished && onward.writableEnded) return;
    // What follows an early refusal is read and dropped, or its sender would wait for ever.
    request.unpipe(onward).resume();
    // Which tells the main thread that the call is cancelled.
    onward.destroy();
  });
  return onward;
}

main.on("message", async (message: ToDoorman) => {
  pulsedAt = monotonic();
  if (message.type === "grants" && message.grants.length) inForce.set(message.channel, message);
  else if (message.type === "grants") inForce.delete(message.channel);
  if (message.type === "lines") {
    ({ lines } = message);
    clearInterval(heart);
    if (lines.length) heart = setInterval(beat, HEARTBEAT_EVERY);
  }
  if (message.type === "prepare") {
    // Without it, a stop still arrives by the main thread.
    shortcut = await (await import("./stop-shortcut.ts")).openShortcut(workerData.home).catch(() => undefined);
    main.postMessage("prepared");
  }
  if (message.type !== "listen") return;
  const server = createServer((request, response) => receive(message.inner, request, response));
  const answer = await listenOn(server, message.port, LOOPBACK, message.anyPort).then(
    (port): FromDoorman => ({ port }),
    (error: ArmatureError) => ({ error: error.toBody() }),
  );
  main.postMessage(answer);
});
