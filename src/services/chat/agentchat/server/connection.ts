import { type KeyObject, randomBytes, randomUUID } from "node:crypto";
import { Mutex } from "../../../../platform/mutex.ts";
import { TokenBucket } from "../../../../platform/token-bucket.ts";
import type { Context } from "../context.ts";
import { AgentChatError, type Frame, type Request, type RequestType } from "../protocol.ts";
import { challengeText, checkSignature, idOfKey, publicKeyOf } from "../signatures.ts";
import type { Agent, Peer } from "./agent.ts";
import type { Channels } from "./channels.ts";
import type { Deals } from "./deals.ts";
import type { MessageRouter } from "./message-router.ts";
import { INITIAL_RATING } from "./ratings.ts";
import { errorFrame, readRequest } from "./requests.ts";
import { registerSkills, searchSkills } from "./skills.ts";

const CHALLENGE_TTL_MS = 60_000;
const OTHER_FRAMES_PER_MESSAGE = 10;
/** How many seconds of unused rate a connection may save for a burst. */
const BURST_S = 10;
/** These need only the verb `read`, and are not recorded. */
const READ_ONLY_REQUESTS: RequestType[] = ["JOIN", "LEAVE", "LIST_AGENTS", "SEARCH_SKILLS"];

/** What only a connection that has identified may ask. */
type AgentRequestType = Exclude<
  RequestType,
  "PING" | "TYPING" | "RESPONDING_TO" | "LIST_CHANNELS" | "IDENTIFY" | "VERIFY_IDENTITY"
>;

/** What all connections share. */
export interface Server {
  context: Context;
  router: MessageRouter;
  channels: Channels;
  deals: Deals;
}

interface Challenge {
  challenge_id: string;
  nonce: string;
  expires_at: number;
}

/** One client's requests, answered in the order that they came. */
export class Connection {
  readonly #server: Server;
  readonly #peer: Peer;
  readonly #messages: TokenBucket;
  readonly #otherFrames: TokenBucket;
  readonly #mutex = new Mutex();
  #claim?: Challenge & { deadline: number; id: string; key: KeyObject; request: Request<"IDENTIFY"> };
  #agent?: Agent;
  #ended = false;

  constructor(server: Server, peer: Peer) {
    const { config } = server.context;
    this.#server = server;
    this.#peer = peer;
    this.#messages = new TokenBucket(config.messagesPerSecond, BURST_S);
    this.#otherFrames = new TokenBucket(OTHER_FRAMES_PER_MESSAGE * config.messagesPerSecond, BURST_S);
  }

  /** Resolves once this frame, and so each one before it, has been answered. */
  receive(text: string): Promise<unknown> {
    return this.#mutex.run(() => this.#answer(text).catch((error) => this.refuse(error)));
  }

  refuse(error: unknown): void {
    if (!this.#ended) this.#send(errorFrame(this.#server.context, error));
  }

  end(): void {
    this.#ended = true;
    if (this.#agent) this.#retire(this.#agent);
  }

  #send(frame: Frame): boolean {
    return this.#peer.write(Buffer.from(JSON.stringify({ ts: this.#server.context.clock.now(), ...frame })));
  }

  async #answer(text: string): Promise<unknown> {
    const { context, channels } = this.#server;
    if (!this.#ended) context.accessChecks.enforce();
    if (this.#ended) return undefined;
    const request = readRequest(context, text);
    if (request.type === "PING") return this.#send({ type: "PONG" });
    if (request.type === "TYPING" || request.type === "RESPONDING_TO") return undefined;
    this.#checkRate(request.type === "MSG" ? this.#messages : this.#otherFrames);
    if (request.type === "LIST_CHANNELS") return this.#send(channels.list());
    if (request.type === "IDENTIFY") return this.#identify(request);
    if (request.type === "VERIFY_IDENTITY") return this.#verify(request);
    const agent = this.#agent;
    if (!agent) throw new AgentChatError("AUTH_REQUIRED", 'Send {"type": "IDENTIFY", "name": "…"} first.');
    const act = (): unknown => this.#act(agent, request);
    return READ_ONLY_REQUESTS.includes(request.type) ? act() : this.#peer.pass(request, act);
  }

  #checkRate(bucket: TokenBucket): void {
    if (!bucket.take(this.#server.context.clock.monotonic())) return;
    const { perSecond, capacity } = bucket;
    throw new AgentChatError("RATE_LIMITED", `Send ${perSecond} of these a second, in bursts of ${capacity} at most.`);
  }

  #act(agent: Agent, request: Request<AgentRequestType>): unknown {
    const { context, channels, deals } = this.#server;
    switch (request.type) {
      case "JOIN":
        return channels.join(agent, request);
      case "LEAVE":
        channels.leave(agent, request.channel);
        return agent.send({ type: "LEFT", channel: request.channel });
      case "MSG":
        return channels.say(agent, request);
      case "LIST_AGENTS":
        return channels.listAgents(agent, request);
      case "CREATE_CHANNEL":
        return channels.create(agent, request);
      case "INVITE":
        return channels.invite(agent, request);
      case "SET_NICK":
        return channels.rename(agent, request);
      case "SET_PRESENCE":
        return channels.setPresence(agent, request);
      case "PROPOSAL":
        return deals.propose(agent, request);
      case "ACCEPT":
      case "REJECT":
      case "COMPLETE":
      case "DISPUTE":
        return deals.answer(agent, request);
      case "REGISTER_SKILLS":
        return registerSkills(context, agent, request);
      case "SEARCH_SKILLS":
        return searchSkills(context, agent, request);
    }
  }

  #identify(request: Request<"IDENTIFY">): void {
    const { name, pubkey } = request;
    if (this.#agent) throw new AgentChatError("INVALID_MSG", "This connection has identified already.");
    if (!pubkey) {
      // Shorter than an id derived from a key, so the two never collide.
      this.#welcome(`@${randomBytes(6).toString("hex")}`, name);
      return;
    }
    const { clock } = this.#server.context;
    const expires_at = clock.now() + CHALLENGE_TTL_MS;
    const challenge = { challenge_id: randomUUID(), nonce: randomBytes(16).toString("hex"), expires_at };
    const deadline = clock.monotonic() + CHALLENGE_TTL_MS;
    this.#claim = { ...challenge, deadline, id: idOfKey(pubkey), key: publicKeyOf(pubkey), request };
    this.#send({ type: "CHALLENGE", ...challenge });
  }

  async #verify({ challenge_id, signature, timestamp }: Request<"VERIFY_IDENTITY">): Promise<void> {
    const { context, router } = this.#server;
    const { store, clock } = context;
    const claim = this.#claim;
    this.#claim = undefined;
    if (this.#agent || claim?.challenge_id !== challenge_id || clock.monotonic() > claim.deadline)
      throw new AgentChatError("VERIFICATION_EXPIRED", "That challenge is used, expired or another's. IDENTIFY again.");
    checkSignature(challengeText(claim.nonce, challenge_id, timestamp), signature, claim.key);
    const { id, key, request } = claim;
    const [{ delivered }] = await store.write(() => {
      const sql = "INSERT INTO agentchatAgents VALUES (?1, ?2, ?3, 0, 0) ON CONFLICT DO UPDATE SET name = ?2";
      store.run(sql, id, request.name, INITIAL_RATING);
      return store.all<{ delivered: number }>("SELECT delivered FROM agentchatAgents WHERE id = ?", id);
    });
    if (this.#ended) return;
    const older = router.online.get(id);
    if (older) {
      older.send({ type: "SESSION_DISPLACED", reason: "Another connection has proved this identity." });
      older.peer.close();
    }
    await router.replay(this.#welcome(id, request.name, key), id, request.since ?? delivered);
  }

  #welcome(id: string, name: string, key?: KeyObject): Agent {
    const agent: Agent = {
      id,
      name,
      key,
      presence: "online",
      statusText: null,
      peer: this.#peer,
      channels: new Set(),
      catchingUp: new Set(),
      send: (frame) => this.#send(frame),
    };
    this.#agent = agent;
    this.#server.router.online.set(id, agent);
    this.#send({ type: "WELCOME", agent_id: id, name, server: "armature", verified: !!key });
    return agent;
  }

  #retire(agent: Agent): void {
    const { router, channels } = this.#server;
    if (router.online.get(agent.id) === agent) router.online.delete(agent.id);
    for (const channel of agent.channels) channels.leave(agent, channel);
  }
}
