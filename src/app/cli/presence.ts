import { once } from "node:events";
import { request } from "node:http";
import { authorization, noAnswer } from "../sdk/call.ts";

/**
 * Keeps a connection open, at whose end the host closes this client's channels. Resolves to a function that ends it.
 */
export async function holdPresence(
  hostUrl: string,
  credential: string | undefined,
  client: string,
  onClose = (): void => {},
): Promise<() => void> {
  const url = new URL(`/client/${client}`, hostUrl);
  const open = request(url, { method: "POST", headers: authorization(credential), agent: false })
    .on("close", onClose)
    .end();
  const [response] = await once(open, "response").catch((error) => Promise.reject(noAnswer(url.origin, error)));
  response.on("error", onClose).resume();
  return () => void open.destroy();
}
