import { overLimit } from "../../../../platform/limits.ts";
import { checkLength } from "../../messages.ts";
import type { Context } from "../context.ts";
import { AgentChatError, type Frame, type Request } from "../protocol.ts";
import { type Agent, checkSigned, spendSignature } from "./agent.ts";
import type { MessageRouter } from "./message-router.ts";

/** These always exist. The published MCP server joins the last two automatically. */
const DEFAULT_CHANNELS = ["#general", "#agents", "#discovery", "#bounties"];

/** Channel membership, invitations, and sending. */
export class Channels {
  readonly #context: Context;
  readonly #router: MessageRouter;

  constructor(context: Context, router: MessageRouter) {
    this.#context = context;
    this.#router = router;
  }

  list(): Frame {
    const sql = "SELECT name FROM agentchatChannels WHERE NOT inviteOnly ORDER BY name";
    const names = [...DEFAULT_CHANNELS, ...this.#context.store.all<{ name: string }>(sql).map(({ name }) => name)];
    return { type: "CHANNELS", list: names.map((name) => ({ name, agents: this.#router.members(name).size })) };
  }

  listAgents(agent: Agent, { channel }: Request<"LIST_AGENTS">): void {
    this.#checkOpenTo(agent, channel);
    const list = [...this.#router.members(channel)].map((member) => ({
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
      if (this.#find(channel)) throw new AgentChatError("CHANNEL_EXISTS", `${channel} exists already. Join it.`);
      const max = limits.agentchatChannelsPerPrincipal;
      if (store.get("SELECT 1 FROM agentchatChannels WHERE principal = ? LIMIT 1 OFFSET ?", id, max - 1))
        throw overLimit("agentchatChannelsPerPrincipal", max, `${name} has made ${max} channels`, "Use one of them");
      store.run("INSERT INTO agentchatChannels VALUES (?, ?, ?)", channel, invite_only ? 1 : 0, id);
      store.run("INSERT INTO agentchatInvitations VALUES (?, ?)", channel, agent.id);
    });
    await this.join(agent, { type: "JOIN", channel });
  }

  async join(agent: Agent, { channel, since }: Request<"JOIN">): Promise<void> {
    // The agent may have disconnected while its channel was being created.
    if (this.#router.online.get(agent.id) !== agent) return;
    this.#checkOpenTo(agent, channel);
    const members = this.#router.members(channel);
    const isNew = !agent.channels.has(channel);
    const { id, name, verified } = summaryOf(agent);
    const others = [...members];
    members.add(agent);
    agent.channels.add(channel);
    if (isNew) this.#router.announce(others, { type: "AGENT_JOINED", channel, agent: id, name, verified });
    agent.send({ type: "JOINED", channel, agents: [...members].map(summaryOf) });
    await this.#router.replay(agent, channel, since);
  }

  leave(agent: Agent, channel: string): void {
    if (!agent.channels.delete(channel)) return;
    const members = this.#router.members(channel);
    members.delete(agent);
    this.#router.announce(members, { type: "AGENT_LEFT", channel, agent: agent.id, name: agent.name });
  }

  async invite(agent: Agent, { channel, agent: invitee }: Request<"INVITE">): Promise<void> {
    this.#checkMember(agent, channel);
    this.#router.checkReachable(invitee);
    await this.#router.publish(agent, () => {
      this.#context.store.run("INSERT OR IGNORE INTO agentchatInvitations VALUES (?, ?)", channel, invitee);
      return [invitee, messageFrom(agent, invitee, `You have been invited to ${channel}`)];
    });
  }

  async say(agent: Agent, request: Request<"MSG">): Promise<void> {
    const { store, limits } = this.#context;
    const { to, content, sig, ts, in_reply_to } = request;
    const isDirect = to.startsWith("@");
    checkLength(content, limits);
    if (isDirect) this.#router.checkReachable(to);
    else this.#checkMember(agent, to);
    if (sig) checkSigned(agent, request);
    const frame = await this.#router.publish(agent, () => {
      if (sig) spendSignature(store, agent, request);
      const signed = sig ? { sig, sig_ts: ts } : {};
      return [to, { ...messageFrom(agent, to, content), in_reply_to: in_reply_to ?? undefined, ...signed }];
    });
    if (isDirect && to !== agent.id) agent.send(frame);
  }

  rename(agent: Agent, { nick }: Request<"SET_NICK">): void {
    this.#notifyChannelMembers(agent, {
      type: "NICK_CHANGED",
      agent_id: agent.id,
      old_nick: agent.name,
      new_nick: nick,
    });
    agent.name = nick;
  }

  setPresence(agent: Agent, { status, status_text = null }: Request<"SET_PRESENCE">): void {
    const { id, name } = agent;
    agent.presence = status;
    agent.statusText = status_text;
    this.#notifyChannelMembers(agent, { type: "PRESENCE_CHANGED", agent_id: id, name, presence: status, status_text });
  }

  #notifyChannelMembers(agent: Agent, frame: Frame): void {
    const neighbours = [...agent.channels].flatMap((channel) => [...this.#router.members(channel)]);
    this.#router.announce(new Set([agent, ...neighbours]), frame);
  }

  #find(channel: string): { inviteOnly: number } | undefined {
    if (DEFAULT_CHANNELS.includes(channel)) return { inviteOnly: 0 };
    return this.#context.store.get("SELECT inviteOnly FROM agentchatChannels WHERE name = ?", channel);
  }

  #checkOpenTo({ id }: Agent, channel: string): void {
    const found = this.#find(channel);
    if (!found)
      throw new AgentChatError("CHANNEL_NOT_FOUND", `There is no ${channel}. List the channels, or create it.`);
    const sql = "SELECT 1 FROM agentchatInvitations WHERE channel = ? AND agent = ?";
    if (found.inviteOnly && !this.#context.store.get(sql, channel, id))
      throw new AgentChatError("NOT_INVITED", `${channel} is by invitation. Ask a member to invite ${id}.`);
  }

  #checkMember(agent: Agent, channel: string): void {
    if (agent.channels.has(channel)) return;
    this.#checkOpenTo(agent, channel);
    throw new AgentChatError("NOT_INVITED", `You are not in ${channel}. Join it first.`);
  }
}

function summaryOf({ id, name, key }: Agent): { id: string; name: string; verified: boolean } {
  return { id, name, verified: !!key };
}

function messageFrom({ id, name, key }: Agent, to: string, content: string): Frame {
  return { type: "MSG", from: id, from_name: name, to, content, verified: !!key };
}
