import type { z } from "zod";
import type { ACTIONS } from "../actions/index.ts";
import type { View } from "../pages.ts";

type Actions = typeof ACTIONS;
export type ActionName = keyof Actions;
export type Input<Name extends ActionName> = z.input<Actions[Name]["input"]>;
export type Result<Name extends ActionName> = Awaited<ReturnType<Actions[Name]["run"]>>;
export type Overview = Result<"overview">;
export interface Suggestion {
  view: View;
  by: string;
}

const RECONNECT_DELAY_MS = 1000;
const SESSION = "armature-session";

class HostError extends Error {
  readonly code: string;

  constructor({ code, message }: { code: string; message: string }) {
    super(message);
    this.code = code;
  }
}

const lost = (): HostError => new HostError({ code: "unreachable", message: "There is no connection to the host." });
const waiting = new Map<number, { resolve(result: never): void; reject(error: Error): void }>();
let socket: WebSocket | undefined;
let count = 0;

/** Requests are not queued while disconnected: a click must never take effect long after it was made. */
export function ask<Name extends ActionName>(name: Name, input: Input<Name>): Promise<Result<Name>> {
  return new Promise((resolve, reject) => {
    if (socket?.readyState !== WebSocket.OPEN) return reject(lost());
    waiting.set(++count, { resolve, reject });
    socket.send(JSON.stringify({ id: count, name, input }));
  });
}

export function callTool<Answer>(tool: string, input: Record<string, unknown> = {}): Promise<Answer> {
  return ask("call", { tool, input }) as Promise<Answer>;
}

async function enter(secret: string | null): Promise<string | undefined> {
  if (!secret) return undefined;
  const response = await fetch("/session", { method: "POST", headers: { authorization: `Bearer ${secret}` } });
  return response.ok ? (await response.json()).session : undefined;
}

/** Reconnects for as long as the host accepts the session. */
export async function connect(onSuggestion: (suggestion: Suggestion) => void, onRefused: () => void): Promise<void> {
  const again = (): void => void setTimeout(connect, RECONNECT_DELAY_MS, onSuggestion, onRefused);
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  let session: string | undefined;
  try {
    session = (await enter(ticket)) ?? (await enter(sessionStorage.getItem(SESSION)));
  } catch {
    return again();
  }
  if (ticket) history.replaceState(null, "", "/");
  if (!session) return onRefused();
  sessionStorage.setItem(SESSION, session);
  socket = new WebSocket(`ws://${location.host}/`, ["armature", session]);
  socket.onmessage = ({ data }) => {
    const { id, result, error, suggestion } = JSON.parse(data);
    if (suggestion) onSuggestion(suggestion);
    else if (error) waiting.get(id)?.reject(new HostError(error));
    else waiting.get(id)?.resolve(result as never);
    waiting.delete(id);
  };
  socket.onclose = () => {
    for (const { reject } of waiting.values()) reject(lost());
    waiting.clear();
    again();
  };
}
