import { setTimeout as sleep } from "node:timers/promises";
import { monotonic } from "../../core/clock.ts";
import { ArmatureError } from "../../core/errors.ts";
import { Sessions } from "./client/sessions.ts";
import type { Clock, Context } from "./context.ts";
import { SecretGuard } from "./secrets.ts";
import { Channels } from "./server/channels.ts";
import { Deals } from "./server/deals.ts";
import { Post } from "./server/post.ts";
import { AgentChatSockets } from "./server/sockets.ts";
import { Warrants } from "./warrants.ts";

const SYSTEM_CLOCK: Clock = {
  now: Date.now,
  monotonic,
  sleep: (milliseconds, signal) => sleep(milliseconds, undefined, { signal }).catch(() => {}),
};

export interface AgentChatSetting {
  config: Context["config"];
  /** The server that the tools use in place of the host's own. */
  outside?: URL;
  /** The trial queue's URL, whose password must stay out of chat. */
  queue?: string;
  clock?: Clock;
}

/** The server, and the client that the tools use. */
export class AgentChat {
  readonly context: Context;
  readonly sockets: AgentChatSockets;
  readonly sessions: Sessions;

  constructor(parts: Pick<Context, "store" | "gate" | "limits" | "log">, setting: AgentChatSetting) {
    const { config, outside, queue, clock = SYSTEM_CLOCK } = setting;
    const secrets = new SecretGuard(parts.store, [outside?.href, queue]);
    const context = { ...parts, config, clock, secrets, warrants: new Warrants(parts.store) };
    const post = new Post(context);
    const server = { context, post, channels: new Channels(context, post), deals: new Deals(context, post) };
    this.context = context;
    this.sockets = new AgentChatSockets(server);
    this.sessions = new Sessions(server, outside);
  }

  close(): void {
    this.context.warrants.close();
    this.sessions.close();
  }
}

export function outsideServerAt(address: string | undefined): URL | undefined {
  if (!address) return undefined;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && /^wss?:$/.test(url.protocol) && !url.hash) return url;
  throw new ArmatureError(
    "invalid_argument",
    "AGENTCHAT_URL must be a WebSocket address, such as wss://chat.example.org. Unset it to use the host's own server.",
  );
}
