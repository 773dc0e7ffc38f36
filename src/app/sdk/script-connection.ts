import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as tlsRequest } from "node:https";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { ArmatureError } from "../../platform/errors.ts";
import { RECONNECT_INTERVAL_MS } from "../../platform/protocol.ts";
import { authorization, type Connection, errorIn, noAnswer } from "./call.ts";

/** This process's script id, by host and key. */
const scripts = new Map<string, Promise<string>>();

/**
 * Registers this process with the host, which then closes its worlds when it exits, even by a crash. Returns its id.
 */
export function scriptIdAt(connection: Connection): Promise<string> {
  const key = `${connection.url} ${connection.secret}`;
  const begin = async (id: string): Promise<string> => {
    void stayConnected(connection, id, await connect(connection, id, true)).then(() => scripts.delete(key));
    return id;
  };
  const script = scripts.get(key) ?? begin(randomUUID());
  scripts.set(key, script);
  script.catch(() => scripts.delete(key));
  return script;
}

/** Reconnects until the host rejects the key. Neither the socket nor the timer keeps the process alive. */
async function stayConnected(connection: Connection, id: string, first: IncomingMessage): Promise<void> {
  for (let response: IncomingMessage | undefined = first; ; ) {
    response?.socket.unref();
    // A closed connection shows up as an error.
    if (response) await once(response.resume(), "end").catch(() => {});
    try {
      response = await connect(connection, id, false);
    } catch (error) {
      if (error instanceof ArmatureError && error.code === "unauthenticated") return;
      response = undefined;
      await sleep(RECONNECT_INTERVAL_MS, undefined, { ref: false });
    }
  }
}

async function connect({ url, secret }: Connection, id: string, awaited: boolean): Promise<IncomingMessage> {
  const address = `${url.replace(/\/+$/, "")}/script/${id}`;
  const options = { method: "POST", headers: authorization(secret), agent: false };
  let response: IncomingMessage;
  try {
    const request = (/^https:/i.test(url) ? tlsRequest : plainRequest)(address, options).end();
    // Later errors are also emitted on the response.
    request.on("error", () => {});
    if (!awaited) request.once("socket", (socket) => socket.unref());
    [response] = await once(request, "response");
  } catch (error) {
    throw noAnswer(url, error);
  }
  if (response.statusCode === 200) return response;
  throw errorIn(await json(response).catch(() => undefined), url, response.statusCode);
}
