import { randomBytes } from "node:crypto";
import type { Principal } from "../../../../platform/access/principals.ts";
import type { Call } from "../../../../platform/access/tool.ts";
import { ArmatureError, messageOf } from "../../../../platform/errors.ts";
import { Mutex } from "../../../../platform/mutex.ts";
import { READ_CHAT, SEND_CHAT } from "../../permissions.ts";
import { maxFrameBytes } from "../context.ts";
import type { Server } from "../server/connection.ts";
import { keyOf } from "./identity.ts";
import { Inbox } from "./inbox.ts";
import { Listener } from "./listener.ts";
import { Pacing } from "./pacing.ts";
import { Session } from "./session.ts";
import { connectExternal, connectInProcess, type Receiver, type Transport } from "./transport.ts";

const IDLE_TIMEOUT_MS = 24 * 3_600_000;
const SWEEP_INTERVAL_MS = 60_000;
/** For each principal. Exceeding it ends the session that has been idle longest. */
const MAX_AGENTS = 64;

type Caller = Pick<Call, "caller" | "memory">;

/** One agent that the tools act as. It outlives its session, so that reconnecting does not reset its pacing. */
interface AgentSlot {
  principal: string;
  pacing: Pacing;
  usedAt: number;
  /** The MCP clients that act as this agent. */
  clients: Set<string>;
  active?: { session: Session; listener: Listener };
}

/** Maps each MCP client to its agent. Relays that share a credential are told apart. */
export class Sessions {
  /** The server's address, safe to show and journal: an external server's URL may hold a token. */
  readonly address: string;
  readonly externalUrl: URL | undefined;
  readonly #server: Server;
  readonly #slots = new Map<string, AgentSlot>();
  readonly #sweepTimer = setInterval(() => this.#sweep(), SWEEP_INTERVAL_MS).unref();
  readonly #mutex = new Mutex();
  #hasCleanedUp = false;

  constructor(server: Server, externalUrl: URL | undefined) {
    this.#server = server;
    this.externalUrl = externalUrl;
    this.address = externalUrl ? externalUrl.origin + externalUrl.pathname : "this host";
  }

  of(caller: Caller): NonNullable<AgentSlot["active"]> {
    this.#server.context.accessChecks.enforce();
    const slot = [...this.#slots.values()].find(({ clients }) => clients.has(clientKeyOf(caller)));
    if (!slot?.active)
      throw new ArmatureError(
        "wrong_state",
        'You are not connected. Call agentchat_connect {"name": "…"}; the name that you had before gets its unread messages.',
      );
    if (slot.active.session.ended) throw slot.active.session.ended;
    slot.usedAt = this.#server.context.clock.monotonic();
    return slot.active;
  }

  async connect(caller: Caller, name: string | undefined): Promise<Session> {
    const session = await this.#mutex.run(async () => {
      await this.#cleanUpOnce();
      return this.#assignSlot(caller, name);
    });
    await session.online().catch((error) => {
      if (!session.id) session.end(error);
      throw error;
    });
    return session;
  }

  close(): void {
    clearInterval(this.#sweepTimer);
    for (const slot of this.#slots.values()) endSession(slot, "The host is shutting down");
  }

  /** Deletes the inboxes of ephemeral agents that a killed host left behind. */
  async #cleanUpOnce(): Promise<void> {
    if (this.#hasCleanedUp) return;
    this.#hasCleanedUp = true;
    const { store } = this.#server.context;
    await store.write(() => store.run("DELETE FROM agentchatInboxes WHERE NOT lasting"));
  }

  async #assignSlot(caller: Caller, name: string | undefined): Promise<Session> {
    const { clock, config } = this.#server.context;
    const [principal, client] = [caller.caller.id, clientKeyOf(caller)];
    const key = name ? `${principal} ${name}` : client;
    const pacing = new Pacing(clock, config.sendEverySeconds);
    const slot = this.#slots.get(key) ?? { principal, pacing, usedAt: 0, clients: new Set() };
    slot.usedAt = clock.monotonic();
    this.#slots.set(key, slot);
    for (const other of this.#slots.values())
      if ((other !== slot || !name) && other.clients.delete(client) && !other.clients.size)
        endSession(other, "You have connected as another agent");
    if (!slot.active || slot.active.session.ended) {
      const session = await this.#open(caller.caller, name, slot.pacing);
      slot.active = { session, listener: new Listener(session, clock) };
    }
    slot.clients.add(client);
    this.#sweep();
    return slot.active.session;
  }

  async #open(caller: Principal, name: string | undefined, pacing: Pacing): Promise<Session> {
    const { context } = this.#server;
    const { store, gate, accessChecks } = context;
    const shown = name ?? `anon_${randomBytes(6).toString("hex")}`;
    const key = name ? await keyOf(store, caller.id, name) : undefined;
    const inbox = await Inbox.open(context, `${caller.id} ${shown} ${this.address}`, caller.id, !!key);
    const openTransport = (receiver: Receiver): Promise<Transport> => this.#openTransport(caller, shown, receiver);
    const check = (): ReturnType<typeof gate.check> =>
      (this.externalUrl ? [READ_CHAT, SEND_CHAT] : [READ_CHAT]).flatMap((need) => gate.check(caller, need));
    const end = (): void =>
      session.end(
        new ArmatureError("forbidden", "Your chat grant was withdrawn. With a new one, call agentchat_connect."),
      );
    const release = accessChecks.hold({ key: caller.id, check, end });
    const session: Session = new Session(context, { name: shown, key, inbox, pacing, openTransport });
    return session.on("change", () => session.ended && release());
  }

  /** Even joining reveals something to an external server, so each connection needs `send`, and is journalled first. */
  async #openTransport(caller: Principal, name: string, receiver: Receiver): Promise<Transport> {
    const { externalUrl, address } = this;
    if (!externalUrl) return connectInProcess(this.#server, caller, receiver);
    const { gate, limits } = this.#server.context;
    const input = { server: address, name };
    return gate.pass({ caller, tool: "agentchat_connect", input, need: SEND_CHAT, kind: "change" }, () =>
      connectExternal(externalUrl, maxFrameBytes(limits), receiver).catch((error) => {
        const problem = `The AgentChat server ${address} cannot be reached (${messageOf(error)})`;
        throw new ArmatureError("unreachable", `${problem}. Try again, or ask the owner to check AGENTCHAT_URL.`);
      }),
    );
  }

  #sweep(): void {
    const now = this.#server.context.clock.monotonic();
    const counts = new Map<string, number>();
    for (const [key, slot] of [...this.#slots].sort(([, a], [, b]) => b.usedAt - a.usedAt)) {
      const count = (counts.get(slot.principal) ?? 0) + 1;
      counts.set(slot.principal, count);
      if (count <= MAX_AGENTS && now - slot.usedAt < IDLE_TIMEOUT_MS) continue;
      endSession(slot, "You were idle too long");
      this.#slots.delete(key);
    }
  }
}

function clientKeyOf({ caller, memory }: Caller): string {
  return `${caller.id}/${memory.client ?? ""}`;
}

function endSession({ active: stay }: AgentSlot, why: string): void {
  stay?.session.end(new ArmatureError("wrong_state", `${why}, so this connection has ended. See agentchat_connect.`));
}
