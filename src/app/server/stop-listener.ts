import type { IncomingMessage } from "node:http";
import type { ChannelStopAddress } from "../../hardware/port-process/handle.ts";
import { GrantWatcher } from "../../platform/access/grant-watcher.ts";
import { grantsInForce } from "../../platform/access/grants.ts";
import { authenticate } from "../../platform/access/principals.ts";
import { Home } from "../../platform/store/home.ts";
import { Store } from "../../platform/store/store.ts";
import { bearerOf, checkOrigin } from "./authentication.ts";

/** Lets the front server recognise stops and read grants without the main thread. */
export interface StopListener {
  /**
   * If the request is certainly a valid stop: the real units that it stops, and who asked. The main thread still
   * handles the request too.
   */
  stopIn(
    request: IncomingMessage,
    body: string,
    addresses: ChannelStopAddress[],
  ): { addresses: ChannelStopAddress[]; by: string } | undefined;
  /** The ids of a principal's grants in force, or undefined if the store cannot be read. */
  grantsOf(principalId: string): string[] | undefined;
}

function stopArguments(
  { url, method }: IncomingMessage,
  body: string,
): { channel?: unknown; unit?: unknown } | undefined {
  if (method !== "POST") return undefined;
  if (url === "/control/stop") return JSON.parse(body || "{}");
  if (url !== "/mcp" || !body.includes('"stop"')) return undefined;
  const { method: asked, params } = JSON.parse(body);
  return asked === "tools/call" && params.name === "stop" ? (params.arguments ?? {}) : undefined;
}

export async function openStopListener(home: string): Promise<StopListener> {
  const store = await Store.open(new Home(home));
  const watcher = new GrantWatcher(store);
  // Prepare the SQL statement now, so that the first stop does not wait for that.
  watcher.snapshot().grantsOf("");
  const stopIn: StopListener["stopIn"] = (request, body, addresses) => {
    try {
      const stop = stopArguments(request, body);
      if (!stop) return undefined;
      checkOrigin({ endpoint: "host", exposed: false }, request);
      const caller = authenticate(store, "host", bearerOf(request));
      const by = caller.name;
      if (stop.channel !== undefined || stop.unit !== undefined)
        return {
          by,
          addresses: addresses.filter(({ channel, unit }) => channel === stop.channel || unit === stop.unit),
        };
      const granted = new Set(grantsInForce(store, caller.id).map(({ on }) => on));
      return { by, addresses: addresses.filter(({ unit }) => granted.has(`unit:${unit}`)) };
    } catch {
      // Leave it to the main thread.
      return undefined;
    }
  };
  const grantsOf: StopListener["grantsOf"] = (principalId) => {
    try {
      return watcher
        .snapshot()
        .grantsOf(principalId)
        .map(({ id }) => id);
    } catch {
      return undefined;
    }
  };
  return { stopIn, grantsOf };
}
