import type { IncomingMessage } from "node:http";
import { grantsInForce } from "../access/grants.ts";
import { authenticate } from "../access/principals.ts";
import type { NamedLine } from "../control/wire.ts";
import { Home } from "../store/home.ts";
import { Store } from "../store/store.ts";
import { bearerOf, checkSource } from "./admission.ts";

/** What the doorman can find out without the main thread. */
export interface Shortcut {
  /** The real units that a request surely stops, and in whose name. The main thread still gets it, and does the rest. */
  stopIn(request: IncomingMessage, body: string, lines: NamedLine[]): { lines: NamedLine[]; by: string } | undefined;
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

export async function openShortcut(home: string): Promise<Shortcut> {
  const store = await Store.open(new Home(home));
  // The first use of each statement prepares it, which a stop should not wait for.
  grantsInForce(store, "");
  const stopIn: Shortcut["stopIn"] = (request, body, lines) => {
    try {
      const stop = stopArguments(request, body);
      if (!stop) return undefined;
      checkSource({ endpoint: "host", exposed: false }, request);
      const caller = authenticate(store, "host", bearerOf(request));
      const by = caller.name;
      if (stop.channel !== undefined || stop.unit !== undefined)
        return { by, lines: lines.filter(({ channel, unit }) => channel === stop.channel || unit === stop.unit) };
      const granted = new Set(grantsInForce(store, caller.id).map(({ on }) => on));
      return { by, lines: lines.filter(({ unit }) => granted.has(`unit:${unit}`)) };
    } catch {
      // The main thread will refuse it, or make sense of it.
      return undefined;
    }
  };
  const grantsOf: Shortcut["grantsOf"] = (principalId) => {
    try {
      return grantsInForce(store, principalId).map(({ id }) => id);
    } catch {
      return undefined;
    }
  };
  return { stopIn, grantsOf };
}
