import { randomUUID } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { insertMessage, type MessageRow, messageOfRow, type StoredMessage } from "../../messages.ts";
import type { Context } from "../context.ts";
import { AgentChatError, type Frame } from "../protocol.ts";
import type { Agent } from "./agent.ts";

/** How many messages a newcomer to a channel is shown. */
const RECENT_MESSAGES = 20;
/** How much of a replay is sent before waiting for the reader. */
const REPLAY_BATCH_CHARS = 2 ** 16;

/** Stores each message to a channel or an agent, and then delivers it. All recipients see the same order. */
export class MessageRouter {
  /** By id. */
  readonly online = new Map<string, Agent>();
  readonly #context: Context;
  readonly #members = new Map<string, Set<Agent>>();
  /**
   * The id of the last message delivered. A replay stops here, or it would duplicate one that is about to be delivered.
   */
  #announced: number;

  constructor(context: Context) {
    this.#context = context;
    this.#announced = context.store.get<{ id: number | null }>("SELECT max(id) AS id FROM messages")?.id ?? 0;
  }

  members(channel: string): Set<Agent> {
    return this.#members.getOrInsertComputed(channel, () => new Set());
  }

  /** An agent with a key can receive messages while it is offline. */
  checkReachable(id: string): void {
    if (!this.online.has(id) && !this.#context.store.get("SELECT 1 FROM agentchatAgents WHERE id = ?", id))
      throw new AgentChatError(
        "AGENT_NOT_FOUND",
        `There is no agent ${id}. A channel's list of agents gives their ids.`,
      );
  }

  /** `compose` runs in the transaction that stores its frame. Returns the frame as it went out. */
  publish(from: Agent, compose: () => [to: string, frame: Frame]): Promise<Frame> {
    const { store, clock } = this.#context;
    return store
      .write(() => {
        const [to, frame] = compose();
        const body = { ...frame, msg_id: randomUUID() };
        const posting = { place: `agentchat:${to}`, sender: from.id, recipient: null, body } as const;
        return { to, stored: insertMessage(store, posting, clock.now()) };
      })
      .then(({ to, stored }) => this.#deliver(to, stored));
  }

  /** Sends a frame to connected agents without storing it. Returns how many it reached. */
  announce(agents: Iterable<Agent>, frame: Frame): number {
    this.#context.accessChecks.enforce();
    const bytes = Buffer.from(JSON.stringify({ ts: this.#context.clock.now(), ...frame }));
    return [...agents].filter(({ peer }) => peer.write(bytes)).length;
  }

  /** Sends what `place` holds after `since`, at the reader's pace. */
  async replay(agent: Agent, place: string, since = this.#startOfRecent(place)): Promise<void> {
    const sql =
      "SELECT * FROM messages WHERE place = ? AND recipient IS NULL AND id > ? AND id <= ? ORDER BY id LIMIT 1";
    agent.catchingUp.add(place);
    try {
      for (let after = since, unsent = 0; this.online.get(agent.id) === agent; ) {
        const row = this.#context.store.get<MessageRow>(sql, `agentchat:${place}`, after, this.#announced);
        if (!row || !agent.send({ ...frameOf(messageOfRow(row)), replay: true })) return;
        after = row.id;
        this.#noteDelivered(place, after);
        unsent += row.body.length;
        if (unsent < REPLAY_BATCH_CHARS) continue;
        unsent = 0;
        await Promise.all([agent.peer.drained(), nextTurn()]);
        this.#context.accessChecks.enforce();
      }
    } finally {
      agent.catchingUp.delete(place);
    }
  }

  #deliver(to: string, stored: StoredMessage<Frame>): Frame {
    const frame = frameOf(stored);
    const addressed = to.startsWith("#") ? [...this.members(to)] : [this.online.get(to) ?? []].flat();
    const ready = addressed.filter(({ catchingUp }) => !catchingUp.has(to));
    this.#announced = stored.id;
    if (this.announce(ready, frame)) this.#noteDelivered(to, stored.id);
    return frame;
  }

  #noteDelivered(place: string, id: number): void {
    const { store, log } = this.#context;
    if (!this.online.get(place)?.key) return;
    const sql = "UPDATE agentchatAgents SET delivered = max(delivered, ?) WHERE id = ?";
    store.write(() => store.run(sql, id, place)).catch((error) => log.error(error));
  }

  #startOfRecent(place: string): number {
    const sql = "SELECT id FROM messages WHERE place = ? AND recipient IS NULL ORDER BY id DESC LIMIT 1 OFFSET ?";
    return this.#context.store.get<{ id: number }>(sql, `agentchat:${place}`, RECENT_MESSAGES)?.id ?? 0;
  }
}

function frameOf({ body, at, id }: StoredMessage<Frame>): Frame {
  return { ...body, ts: at, seq: id };
}
