// The tunnel between a hub, which agents call, and a paired host that has connected out to it.
import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { z } from "zod";
import { ArmatureError, ERROR_STATUS, type ErrorCode } from "../../platform/errors.ts";
import { mapPictures } from "../../platform/protocol.ts";
import { type Operations, RpcPeer } from "../../platform/rpc.ts";

const PING_INTERVAL_MS = 100;
const SILENCE_TIMEOUT_MS = { busy: 700, idle: 10_000 };

export const JOIN_PATH = "/hosts/join";
export const TUNNEL_PATH = "/hosts/link";

/** `agent` is the name of the hub's principal, and `client` that of its relay or thread. */
export const sender = z.object({ agent: z.string().max(100), client: z.string().max(100).optional() });
export const remoteCall = sender.extend({
  agentId: z.string().max(100),
  tool: z.string(),
  input: z.looseObject({}),
  pictureBytes: z.number().optional(),
});
/** Each picture is the path of its field, and its base64. */
export const remoteResult = z.object({
  fields: z.looseObject({}),
  pictures: z.array(z.tuple([z.string(), z.string()])),
});

export function toRemoteResult(result: object): z.infer<typeof remoteResult> {
  const pictures: [string, string][] = [];
  return { fields: { ...mapPictures(result, (base64, path) => void pictures.push([path, base64])) }, pictures };
}

export type RemoteOperations = {
  call(request: z.infer<typeof remoteCall>, signal: AbortSignal): Promise<z.infer<typeof remoteResult>>;
  /** Stops and closes what that client started, or with no client, what any of the agent's clients started. */
  abandon(request: z.infer<typeof sender>): void;
};

const id = z.number();
const code = z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]);
const message = z.discriminatedUnion("type", [
  z.object({ type: z.literal("call"), id, operation: z.enum(["call", "abandon"]), request: z.unknown() }),
  z.object({ type: z.literal("cancel"), id }),
  z.object({ type: z.literal("result"), id, result: z.unknown().optional() }),
  z.object({ type: z.literal("error"), id, error: z.looseObject({ code, message: z.string() }) }),
]);

export interface TunnelEnd<Local extends Operations> {
  socket: WebSocket;
  /**
   * The socket's underlying stream. Any byte on it shows that the peer is alive, even in the middle of a long frame.
   */
  stream: Duplex;
  local: Local;
  /** Whether something may be moving that only the other end could stop. */
  isBusy(): boolean;
  onBug(error: unknown): void;
}

/** A pulled cable closes no socket, so each end pings, and closes the tunnel when the other goes silent. */
export function openTunnel<Remote extends Operations>({
  socket,
  stream,
  local,
  isBusy,
  onBug,
}: TunnelEnd<Operations>): RpcPeer<Remote> {
  const receive = (listener: (message: never) => void) => (bytes: Buffer) => {
    try {
      listener(message.parse(JSON.parse(String(bytes))) as never);
    } catch {
      socket.terminate();
    }
  };
  const rpc = new RpcPeer<Remote>(
    { send: (sent) => socket.send(JSON.stringify(sent)), on: (_, listener) => socket.on("message", receive(listener)) },
    local,
    onBug,
  );
  let lastDataAt = performance.now();
  const silence = (): number => performance.now() - lastDataAt;
  const checkSilence = (): void =>
    void (silence() > SILENCE_TIMEOUT_MS[isBusy() ? "busy" : "idle"] && socket.terminate());
  stream.prependListener("data", () => {
    lastDataAt = performance.now();
  });
  const pingTimer = setInterval(() => {
    socket.ping();
    // If this process was blocked, read the pending input before checking for silence.
    setImmediate(checkSilence);
  }, PING_INTERVAL_MS);
  socket.once("close", () => {
    clearInterval(pingTimer);
    rpc.disconnect(
      new ArmatureError(
        "wrong_state",
        "The connection to that host broke, so it is not known whether this call was carried out. It was not sent again, and anything that it was moving stops. Check before you repeat it.",
        { outcome: "unknown" },
      ),
    );
  });
  return rpc;
}
