// The link between a hub, which agents call, and a host that has dialled out to it.
import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { z } from "zod";
import { ArmatureError, ERROR_STATUS, type ErrorCode } from "../core/errors.ts";
import { Link, type Operations } from "../core/link.ts";
import { mapPictures } from "../core/protocol.ts";

/** In milliseconds. */
const BEAT_EVERY = 100;
const LONGEST_SILENCE = { atWork: 700, idle: 10_000 };

export const JOIN_PATH = "/hosts/join";
export const LINK_PATH = "/hosts/link";

/** `agent` is the name of the hub's principal, and `client` that of its relay or thread. */
export const sender = z.object({ agent: z.string().max(100), client: z.string().max(100).optional() });
export const farCall = sender.extend({
  agentId: z.string().max(100),
  tool: z.string(),
  input: z.looseObject({}),
  pictureBytes: z.number().optional(),
});
/** Each picture is the path of its field, and its base64. */
export const farResult = z.object({ fields: z.looseObject({}), pictures: z.array(z.tuple([z.string(), z.string()])) });

export function asFarResult(result: object): z.infer<typeof farResult> {
  const pictures: [string, string][] = [];
  return { fields: { ...mapPictures(result, (base64, path) => void pictures.push([path, base64])) }, pictures };
}

export type FarOperations = {
  call(request: z.infer<typeof farCall>, signal: AbortSignal): Promise<z.infer<typeof farResult>>;
  /** Ends what that client has set going, or with none, all of that agent's. */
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
  /** Under the socket. Any byte on it is a sign of life, even in the middle of a long frame. */
  stream: Duplex;
  local: Local;
  /** Whether something may be moving that only the other end could stop. */
  isAtWork(): boolean;
  onBug(error: unknown): void;
}

/** A pulled cable closes nothing, so each end gives the link up when it hears no more of the other. */
export function openTunnel<Remote extends Operations>({
  socket,
  stream,
  local,
  isAtWork,
  onBug,
}: TunnelEnd<Operations>): Link<Remote> {
  const receive = (listener: (message: never) => void) => (bytes: Buffer) => {
    try {
      listener(message.parse(JSON.parse(String(bytes))) as never);
    } catch {
      socket.terminate();
    }
  };
  const link = new Link<Remote>(
    { send: (sent) => socket.send(JSON.stringify(sent)), on: (_, listener) => socket.on("message", receive(listener)) },
    local,
    onBug,
  );
  let heardAt = performance.now();
  const silence = (): number => performance.now() - heardAt;
  const judge = (): void => void (silence() > LONGEST_SILENCE[isAtWork() ? "atWork" : "idle"] && socket.terminate());
  stream.prependListener("data", () => {
    heardAt = performance.now();
  });
  const heart = setInterval(() => {
    socket.ping();
    // After this process was itself held up, what is waiting is read before it judges.
    setImmediate(judge);
  }, BEAT_EVERY);
  socket.once("close", () => {
    clearInterval(heart);
    link.break(
      new ArmatureError(
        "wrong_state",
        "The link to that host broke, so it is not known whether this call was carried out. It was not sent again, and what it moved stops. Look before you repeat it.",
        { outcome: "unknown" },
      ),
    );
  });
  return link;
}
