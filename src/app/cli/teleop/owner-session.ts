import type { Terms } from "../../../platform/access/grants.ts";
import type { Owner } from "../../../platform/access/owner.ts";
import { endOwnerSessions } from "../../../platform/access/owner-sessions.ts";
import { Home } from "../../../platform/store/home.ts";
import { type Connection, callTool } from "../../sdk/call.ts";
import { scriptIdAt } from "../../sdk/script-connection.ts";
import { ensureHost } from "../autostart.ts";
import type { CommonOptions } from "../options.ts";
import { asOwner } from "../owner.ts";
import { holdPresence } from "../presence.ts";

export interface OwnerSession {
  /** The host endpoint's. */
  url: string;
  credential: string;
  call<Result = object>(tool: string, input: object, signal?: AbortSignal): Promise<Result>;
}

/**
 * Lets `work` call the host as the owner, and starts a host if none runs. However this process ends, the host then
 * closes the session's channels and worlds, and ends its grants.
 */
export async function withOwnerSession<Result>(
  options: CommonOptions,
  { command, expiresAt, terms }: { command: string; expiresAt: string; terms(owner: Owner): Terms[] },
  work: (session: OwnerSession) => Promise<Result>,
): Promise<Result> {
  const { hostUrl: url } = await ensureHost(new Home(options.home));
  const { id, credential } = await asOwner(options, (owner) =>
    owner.beginSession(command, expiresAt, () => terms(owner)),
  );
  let leave: (() => void) | undefined;
  try {
    const connection: Connection = { url, secret: credential, client: id };
    leave = await holdPresence(url, credential, id);
    connection.script = await scriptIdAt(connection);
    const call: OwnerSession["call"] = (tool, input, signal) => callTool(connection, tool, input, signal) as never;
    return await work({ url, credential, call });
  } finally {
    // Here too, since the host may be dead.
    await asOwner(options, ({ store, journal }) => endOwnerSessions(store, journal, id)).finally(leave);
  }
}
