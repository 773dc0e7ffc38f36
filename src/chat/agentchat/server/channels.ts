import { overLimit } from "../../../core/limits.ts";
import { checkLength } from "../../messages.ts";
import type { Context } from "../context.ts";
import { type Frame, type Request, WireError } from "../protocol.ts";
import { type Agent, checkSigned, spendSignature } from "./agent.ts";
import type { Post } from "./post.ts";

/** The published MCP server joins the last two unasked. */
const STANDING = ["#general", "#agents", "#discovery", "#bounties"];

/** Who is where, and what they say. */
export class Channels {
  readonly #context: Context;
  readonly #post: Post;

  constructor(context: Context, post: Post) {
    this.#context = context;
    this.#post = post;
  }

  list(): Frame {
    const sql = "SELECT name FROM agentchatChannels WHERE NOT inviteOnly ORDER BY name";
    const names = [...STANDING, ...this.#context.store.all<{ name: string }>(sql).map(({ name }) => name)];
    return { type: "CHANNELS", list: names.map((name) => ({ name, agents: this.#post.members(name).size })) };
  }

  listAgents(agent: Agent, { channel }: Request<"LIST_AGENTS">): void {
    this.#checkOpenTo(agent, channel);
    const list = [...this.#post.members(channel)].map((member) => ({
      ...summaryOf(member),
      presence: member.presence,
      status_text: member.statusText,
    }));
    agent.send({ type: "AGENTS", channel, list });
  }

  async create(agent: Agent, { channel, invite_only }: Request<"CREATE_CHANNEL">): Promise<void> {
    const { store, limits } = this.#context;
    const { id, name } = agent.peer.principal;
    await store.write(() => {
      if (this.#find(channel)) throw new WireError("CHANNEL_EXISTS", `${channel} exists already. Join it.`);
      const most = limits.agentchatChannelsPerPrincipal;
      if (store.get("SELECT 1 FROM agentchatChannels WHERE principal = ? LIMIT 1 OFFSET ?", id, most - 1))
        throw overLimit("agentchatChannelsPerPrincipal", most, `${name} has made ${most} channels`, "Use one of them");
      store.run("INSERT INTO agentchatChannels VALUES (?, ?, ?)", channel, invite_only ? 1 : 0, id);
      store.run("INSERT INTO agentchatInvitations VALUES (?, ?)", channel, agent.id);
    });
    await this.join(agent, { type: "JOIN", channel });
  }

  async join(agent: Agent, { channel, since }: Request<"JOIN">): Promise<void> {
    // It may have gone while its channel was being made.
    if (this.#post.online.get(agent.id) !== agent) return;
    this.#checkOpenTo(agent, channel);
    const members = this.#post.members(channel);
    const isNew = !agent.channels.has(channel);
    const { id, name, verified } = summaryOf(agent);
    const others = [...members];
    members.add(agent);
    agent.channels.add(channel);
    if (isNew) this.#post.announce(others, { type: "AGENT_JOINED", channel, agent: id, name, verified });
    agent.send({ type: "JOINED", channel, agents: [...members].map(summaryOf) });
    await this.#post.replay(agent, channel, since);
  }

  leave(agent: Agent, channel: string): void {
    if (!agent.channels.delete(channel)) return;
    const members = this.#post.members(channel);
    members.delete(agent);
    this.#post.announce(members, { type: "AGENT_LEFT", channel, agent: agent.id, name: agent.name });
  }

  async invite(agent: Agent, { channel, agent: guest }: Request<"INVITE">): Promise<void> {
    this.#checkMember(agent, channel);
    this.#post.checkReachable(guest);
    await this.#post.publish(agent, () => {
      this.#context.store.run("INSERT OR IGNORE INTO agentchatInvitations VALUES (?, ?)", channel, guest);
      return [guest, messageFrom(agent, guest, `You have been invited to ${channel}`)];
    });
  }

  async say(agent: Agent, request: Request<"MSG">): Promise<void> {
    const { store, limits } = this.#context;
    const { to, content, sig, ts, in_reply_to } = request;
    const isDirect = to.startsWith("@");
    checkLength(content, limits);
    if (isDirect) this.#post.checkReachable(to);
    else this.#checkMember(agent, to);
    if (sig) checkSigned(agent, request);
    const frame = await this.#post.publish(agent, () => {
      if (sig) spendSignature(store, agent, request);
      const signed = sig ? { sig, sig_ts: ts } : {};
      return [to, { ...messageFrom(agent, to, content), in_reply_to: in_reply_to ?? undefined, ...signed }];
    });
    if (isDirect && to !== agent.id) agent.send(frame);
  }

  rename(agent: Agent, { nick }: Request<"SET_NICK">): void {
    this.#tellNeighbours(agent, { type: "NICK_CHANGED", agent_id: agent.id, old_nick: agent.name, new_nick: nick });
    agent.name = nick;
  }

  setPresence(agent: Agent, { status, status_text = null }: Request<"SET_PRESENCE">): void {
    const { id, name } = agent;
    agent.presence = status;
    agent.statusText = status_text;
    this.#tellNeighbours(agent, { type: "PRESENCE_CHANGED", agent_id: id, name, presence: status, status_text });
  }

  #tellNeighbours(agent: Agent, frame: Frame): void {
    const neighbours = [...agent.channels].flatMap((channel) => [...this.#post.members(channel)]);
    this.#post.announce(new Set([agent, ...neighbours]), frame);
  }

  #find(channel: string): { inviteOnly: number } | undefined {
    if (STANDING.includes(channel)) return { inviteOnly: 0 };
    return this.#context.store.get("SELECT inviteOnly FROM agentchatChannels WHERE name = ?", channel);
  }

  #checkOpenTo({ id }: Agent, channel: string): void {
    const found = this.#find(channel);
    if (!found) throw new WireError("CHANNEL_NOT_FOUND", `There is no ${channel}. List the channels, or create it.`);
    const sql = "SELECT 1 FROM agentchatInvitations WHERE channel = ? AND agent = ?";
    if (found.inviteOnly && !this.#context.store.get(sql, channel, id))
      throw new WireError("NOT_INVITED", `${channel} is by invitation. Ask a member to invite ${id}.`);
  }

  #checkMember(agent: Agent, channel: string): void {
    if (agent.channels.has(channel)) return;
    this.#checkOpenTo(agent, channel);
    throw new WireError("NOT_INVITED", `You are not in ${channel}. Join it first.`);
  }
}

function summaryOf({ id, name, key }: Agent): { id: string; name: string; verified: boolean } {
  return { id, name, verified: !!key };
}

function messageFrom({ id, name, key }: Agent, to: string, content: string): Frame {
  return { type: "MSG", from: id, from_name: name, to, content, verified: !!key };
}
