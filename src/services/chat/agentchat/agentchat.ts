import { setTimeout as sleep } from "node:timers/promises";
import { monotonic } from "../../../platform/clock.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { AccessChecks } from "./access-checks.ts";
import { Sessions } from "./client/sessions.ts";
import type { Clock, Context } from "./context.ts";
import { SecretFilter } from "./secret-filter.ts";
import { Channels } from "./server/channels.ts";
import { Deals } from "./server/deals.ts";
import { MessageRouter } from "./server/message-router.ts";
import { AgentChatSockets } from "./server/sockets.ts";

const SYSTEM_CLOCK: Clock = {
  now: Date.now,
  monotonic,
  sleep: (milliseconds, signal) => sleep(milliseconds, undefined, { signal }).catch(() => {}),
};

export interface AgentChatOptions {
  config: Context["config"];
  /** The server that the tools use in place of the host's own. */
  externalUrl?: URL;
  /** The trial queue's URL, whose password must stay out of chat. */
  queue?: string;
  clock?: Clock;
}

/** The server, and the client that the tools use. */
export class AgentChat {
  readonly context: Context;
  readonly sockets: AgentChatSockets;
  readonly sessions: Sessions;

  constructor(parts: Pick<Context, "store" | "gate" | "limits" | "log">, options: AgentChatOptions) {
    const { config, externalUrl, queue, clock = SYSTEM_CLOCK } = options;
    const secretFilter = new SecretFilter(parts.store, [externalUrl?.href, queue]);
    const context = { ...parts, config, clock, secretFilter, accessChecks: new AccessChecks(parts.store) };
    const router = new MessageRouter(context);
    const server = { context, router, channels: new Channels(context, router), deals: new Deals(context, router) };
    this.context = context;
    this.sockets = new AgentChatSockets(server);
    this.sessions = new Sessions(server, externalUrl);
  }

  close(): void {
    this.context.accessChecks.close();
    this.sessions.close();
  }
}

export function externalServerAt(address: string | undefined): URL | undefined {
  if (!address) return undefined;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && /^wss?:$/.test(url.protocol) && !url.hash) return url;
  throw new ArmatureError(
    "invalid_argument",
    "AGENTCHAT_URL must be a WebSocket address, such as wss://chat.example.org. Unset it to use the host's own server.",
  );
}
