import { randomBytes } from "node:crypto";
import type { Principal } from "../../../access/principals.ts";
import type { Call } from "../../../access/tool.ts";
import { ArmatureError, messageOf } from "../../../core/errors.ts";
import { READ_CHAT, SEND_CHAT } from "../../permissions.ts";
import { longestFrame } from "../context.ts";
import type { Server } from "../server/connection.ts";
import { keyOf } from "./identity.ts";
import { Inbox } from "./inbox.ts";
import { Listener } from "./listener.ts";
import { Manners } from "./manners.ts";
import { Session } from "./session.ts";
import { dialOutside, dialOwn, type Receiver, type Transport } from "./transport.ts";

/** In milliseconds. */
const LONGEST_IDLE = 24 * 3_600_000;
const SWEEP_EVERY = 60_000;
/** For each principal. One more ends the one that has been idle longest. */
const MOST_AGENTS = 64;

type Caller = Pick<Call, "caller" | "memory">;

/** An agent of the tools. It outlasts its session, so that connecting again does not start its manners afresh. */
interface Seat {
  principal: string;
  manners: Manners;
  usedAt: number;
  /** The clients that speak as it. */
  windows: Set<string>;
  stay?: { session: Session; listener: Listener };
}

/** Which agent each MCP client is. Several windows may share a credential, and each relay is told apart. */
export class Sessions {
  /** The server as it may be shown and recorded: an outside one's URL can hold a token. */
  readonly address: string;
  readonly outside: URL | undefined;
  readonly #server: Server;
  readonly #seats = new Map<string, Seat>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_EVERY).unref();
  #turn?: Promise<unknown>;

  constructor(server: Server, outside: URL | undefined) {
    this.#server = server;
    this.outside = outside;
    this.address = outside ? outside.origin + outside.pathname : "this host";
  }

  of(caller: Caller): NonNullable<Seat["stay"]> {
    this.#server.context.warrants.enforce();
    const seat = [...this.#seats.values()].find(({ windows }) => windows.has(windowOf(caller)));
    if (!seat?.stay)
      throw new ArmatureError(
        "wrong_state",
        'You are not connected. Call agentchat_connect {"name": "…"}; the name that you had before gets its unread messages.',
      );
    if (seat.stay.session.ended) throw seat.stay.session.ended;
    seat.usedAt = this.#server.context.clock.monotonic();
    return seat.stay;
  }

  async connect(caller: Caller, name: string | undefined): Promise<Session> {
    const { store } = this.#server.context;
    // Those of ephemeral agents that a killed host left behind.
    this.#turn ??= store.write(() => store.run("DELETE FROM agentchatInboxes WHERE NOT lasting"));
    const seated = this.#turn.then(() => this.#seat(caller, name));
    this.#turn = seated.catch(() => {});
    const session = await seated;
    await session.online().catch((error) => {
      if (!session.id) session.end(error);
      throw error;
    });
    return session;
  }

  close(): void {
    clearInterval(this.#sweeper);
    for (const seat of this.#seats.values()) vacate(seat, "The host is shutting down");
  }

  async #seat(caller: Caller, name: string | undefined): Promise<Session> {
    const { clock, config } = this.#server.context;
    const [principal, window] = [caller.caller.id, windowOf(caller)];
    const key = name ? `${principal} ${name}` : window;
    const manners = new Manners(clock, config.sendEverySeconds);
    const seat = this.#seats.get(key) ?? { principal, manners, usedAt: 0, windows: new Set() };
    seat.usedAt = clock.monotonic();
    this.#seats.set(key, seat);
    for (const other of this.#seats.values())
      if ((other !== seat || !name) && other.windows.delete(window) && !other.windows.size)
        vacate(other, "You have connected as another agent");
    if (!seat.stay || seat.stay.session.ended) {
      const session = await this.#open(caller.caller, name, seat.manners);
      seat.stay = { session, listener: new Listener(session, clock) };
    }
    seat.windows.add(window);
    this.#sweep();
    return seat.stay.session;
  }

  async #open(caller: Principal, name: string | undefined, manners: Manners): Promise<Session> {
    const { context } = this.#server;
    const { store, gate, warrants } = context;
    const shown = name ?? `anon_${randomBytes(6).toString("hex")}`;
    const key = name ? await keyOf(store, caller.id, name) : undefined;
    const inbox = await Inbox.open(context, `${caller.id} ${shown} ${this.address}`, caller.id, !!key);
    const dial = (receiver: Receiver): Promise<Transport> => this.#dial(caller, shown, receiver);
    const check = (): ReturnType<typeof gate.check> =>
      (this.outside ? [READ_CHAT, SEND_CHAT] : [READ_CHAT]).flatMap((need) => gate.check(caller, need));
    const end = (): void =>
      session.end(
        new ArmatureError("forbidden", "Your chat grant was withdrawn. With a new one, call agentchat_connect."),
      );
    const release = warrants.hold({ key: caller.id, check, end });
    const session: Session = new Session(context, { name: shown, key, inbox, manners, dial });
    return session.on("change", () => session.ended && release());
  }

  /** Even joining tells an outside server something, so each connection needs `send`, and is recorded before it is made. */
  async #dial(caller: Principal, name: string, receiver: Receiver): Promise<Transport> {
    const { outside, address } = this;
    if (!outside) return dialOwn(this.#server, caller, receiver);
    const { gate, limits } = this.#server.context;
    const input = { server: address, name };
    return gate.pass({ caller, tool: "agentchat_connect", input, need: SEND_CHAT, kind: "change" }, () =>
      dialOutside(outside, longestFrame(limits), receiver).catch((error) => {
        const problem = `The AgentChat server ${address} cannot be reached (${messageOf(error)})`;
        throw new ArmatureError("unreachable", `${problem}. Try again, or ask the owner to check AGENTCHAT_URL.`);
      }),
    );
  }

  #sweep(): void {
    const now = this.#server.context.clock.monotonic();
    const counts = new Map<string, number>();
    for (const [key, seat] of [...this.#seats].sort(([, a], [, b]) => b.usedAt - a.usedAt)) {
      const count = (counts.get(seat.principal) ?? 0) + 1;
      counts.set(seat.principal, count);
      if (count <= MOST_AGENTS && now - seat.usedAt < LONGEST_IDLE) continue;
      vacate(seat, "You were idle too long");
      this.#seats.delete(key);
    }
  }
}

function windowOf({ caller, memory }: Caller): string {
  return `${caller.id}/${memory.client ?? ""}`;
}

function vacate({ stay }: Seat, why: string): void {
  stay?.session.end(new ArmatureError("wrong_state", `${why}, so this connection has ended. See agentchat_connect.`));
}
