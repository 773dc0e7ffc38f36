import type { KeyObject } from "node:crypto";
import { EventEmitter } from "node:events";
import { ArmatureError } from "../../../../platform/errors.ts";
import type { Context } from "../context.ts";
import type { Frame, Request } from "../protocol.ts";
import { type SignedRequest, signatureOf, signedText } from "../signatures.ts";
import { type AnswerMatcher, ClientConnection, ofType } from "./connection.ts";
import { identify } from "./identity.ts";
import { DIRECT, type Inbox } from "./inbox.ts";
import { inboxMessageOf } from "./inbox-message.ts";
import type { Pacing } from "./pacing.ts";
import type { Receiver, Transport } from "./transport.ts";

const RECONNECT_DELAY_MS = { first: 250, longest: 30_000 };
const PING_INTERVAL_MS = 30_000;
const MAX_CHANNELS = 64;

export interface AgentIdentity {
  name: string;
  /** Absent for an ephemeral agent. */
  key?: KeyObject;
  inbox: Inbox;
  pacing: Pacing;
  openTransport(receiver: Receiver): Transport | Promise<Transport>;
}

/** One agent's session on a server, across reconnections. It emits `change` for each message, and when it ends. */
export class Session extends EventEmitter {
  readonly identity: AgentIdentity;
  readonly channels: Set<string>;
  /** An ephemeral agent gets a new id on each connection. */
  id = "";
  nick: string;
  /** Whether the server lets it only read, as the public one does with newcomers. */
  lurking = false;
  connected = false;
  ended?: unknown;
  readonly #context: Context;
  readonly #pingTimer = setInterval(() => this.#ping(), PING_INTERVAL_MS).unref();
  #presence?: Request<"SET_PRESENCE">;
  #connection?: ClientConnection;
  #ready?: Promise<ClientConnection>;
  #retry?: NodeJS.Timeout;
  #failures = 0;

  constructor(context: Context, identity: AgentIdentity) {
    super();
    this.#context = context;
    this.identity = identity;
    this.nick = identity.name;
    this.channels = new Set([...identity.inbox.cursors().keys()].filter((place) => place !== DIRECT));
  }

  /** Connects, if it is not connected. */
  online(): Promise<ClientConnection> {
    if (this.ended) return Promise.reject(this.ended);
    this.#ready ??= this.#connect();
    return this.#ready;
  }

  async request(request: Request, expected?: AnswerMatcher): Promise<Frame> {
    return (await this.online()).request(request, expected);
  }

  async requestSigned(request: SignedRequest, expected: AnswerMatcher): Promise<Frame> {
    const { key } = this.identity;
    if (!key)
      throw new ArmatureError("wrong_state", 'This is signed, so it needs a name: agentchat_connect {"name": "…"}.');
    return this.request({ ...request, sig: signatureOf(signedText(request), key) }, expected);
  }

  async join(channel: string): Promise<void> {
    if (!this.channels.has(channel)) await this.enter({ type: "JOIN", channel });
  }

  async enter(request: Request<"JOIN" | "CREATE_CHANNEL">): Promise<void> {
    if (this.channels.size >= MAX_CHANNELS)
      throw new ArmatureError("limit", `You are in ${MAX_CHANNELS} channels, which is the limit. Leave one first.`);
    await this.request(request);
    await this.identity.inbox.follow(request.channel);
  }

  async leave(channel: string): Promise<void> {
    await this.request({ type: "LEAVE", channel });
    await this.#forget(channel);
  }

  async rename(nick: string): Promise<void> {
    await this.request({ type: "SET_NICK", nick });
    this.nick = nick;
  }

  async setPresence(request: Request<"SET_PRESENCE">): Promise<void> {
    await this.request(request);
    this.#presence = request;
  }

  /** `cause` is what later calls throw. */
  end(cause: unknown): void {
    if (this.ended) return;
    this.ended = cause;
    clearInterval(this.#pingTimer);
    clearTimeout(this.#retry);
    this.#connection?.close();
    if (!this.identity.key) this.identity.inbox.discard().catch((error) => this.#context.log.error(error));
    this.emit("change");
  }

  async #connect(): Promise<ClientConnection> {
    const { key, inbox, openTransport } = this.identity;
    const connection = new ClientConnection(
      (frame) => this.#receive(frame),
      () => this.#reconnectLater(),
    );
    this.#connection = connection;
    clearTimeout(this.#retry);
    try {
      await connection.open(openTransport);
      await this.#context.store.drain();
      const cursors = inbox.cursors();
      this.lurking = !!(await identify(connection, this.nick, key, cursors.get(DIRECT) ?? 0)).lurk;
      for (const channel of [...this.channels])
        await connection.request({ type: "JOIN", channel, since: cursors.get(channel) ?? 0 }).catch((error) => {
          if (!["CHANNEL_NOT_FOUND", "NOT_INVITED"].includes(error.details?.reason)) throw error;
          return this.#forget(channel);
        });
      if (this.#presence) await connection.request(this.#presence);
      // The PONG arrives after all the messages that the server held for this agent.
      await connection.request({ type: "PING" }, ofType("PONG"));
      this.connected = true;
      return connection;
    } catch (error) {
      connection.close();
      throw error;
    }
  }

  #reconnectLater(): void {
    this.connected = false;
    this.#ready = undefined;
    if (this.ended) return;
    const delay = Math.min(RECONNECT_DELAY_MS.longest, RECONNECT_DELAY_MS.first * 2 ** this.#failures++);
    // A failed attempt closes the connection, which calls this method again.
    this.#retry = setTimeout(() => this.online().catch(() => {}), delay).unref();
  }

  /**
   * An unanswered ping closes the connection. Only an answered one resets the back-off, since a server may accept
   * connections and drop them at once.
   */
  #ping(): void {
    if (!this.connected) return;
    const settled = (): void => {
      this.#failures = 0;
    };
    this.#connection?.request({ type: "PING" }, ofType("PONG")).then(settled, () => {});
  }

  #forget(channel: string): Promise<unknown> {
    this.channels.delete(channel);
    return this.identity.inbox.unfollow(channel);
  }

  #receive(frame: Frame): void {
    const { type, agent_id, channel } = frame;
    // Apply these two immediately, since messages follow right behind them.
    if (type === "WELCOME" && typeof agent_id === "string") this.id = agent_id;
    else if (type === "JOINED" && typeof channel === "string" && this.channels.size < MAX_CHANNELS)
      this.channels.add(channel);
    else if (type === "SESSION_DISPLACED")
      this.end(new ArmatureError("wrong_state", "Another connection took this identity. Call agentchat_connect."));
    else this.#store(frame);
  }

  #store(frame: Frame): void {
    const message = inboxMessageOf(frame);
    const place = message?.to.startsWith("#") ? message.to : DIRECT;
    if (!message || (place !== DIRECT && !this.channels.has(place))) return;
    const isUnread = message.from !== this.id && message.from !== "@server";
    // The echo of a direct message has a seq from the recipient's sequence, not ours.
    const isOurs = place !== DIRECT || message.to === this.id;
    const seq = isOurs && Number.isSafeInteger(frame.seq) ? (frame.seq as number) : undefined;
    const connection = this.#connection;
    this.identity.inbox.add(place, message, isUnread, seq).then(
      () => this.emit("change"),
      (error) => {
        this.#context.log.error(error);
        // The next connection asks for it again.
        connection?.close();
      },
    );
  }
}
