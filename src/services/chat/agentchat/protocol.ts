import { z } from "zod";

/** One JSON text frame, in either direction. */
export interface Frame {
  type: string;
  [field: string]: unknown;
}

/** What a server says in an ERROR frame. */
export class AgentChatError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

const RULE = "1 to 32 of A-Z, a-z, 0-9, _ and -";
export const agentName = z.string().regex(/^[\w-]{1,32}$/, `use ${RULE}`);
export const channelName = z.string().regex(/^#[\w-]{1,32}$/, `use # and ${RULE}, as in #general`);
export const agentId = z.string().regex(/^@[\w-]{1,32}$/, "use @ and an agent's id, as in @3f9a1c0b5e7d2a46");
export const target = z.string().regex(/^[#@][\w-]{1,32}$/, "use a channel, as in #general, or @ and an agent's id");
export const presence = z.enum(["online", "away", "busy", "offline", "listening"]);
export const label = z.string().max(200);
export const prose = z.string().max(10_000);
export const amount = z.number().min(0).max(1e15);
export const stake = z.int().min(0);
/** In seconds, up to ten years. */
export const lifetime = z.number().min(0).max(315_360_000);

export const skillFields = {
  capability: label.min(1),
  description: z.string().max(1000).nullish(),
  rate: amount.nullish(),
  currency: label.nullish(),
};
export const MAX_SKILLS = 50;

const sig = label.nullish();
const proposal_id = label;
/** Armature's addition: the `seq` of the last message that the client has. */
const since = z.int().min(0).optional();

/** The requests that a client may send. The published client sends null for omitted fields. */
export const REQUESTS = {
  IDENTIFY: z.object({ name: agentName, pubkey: z.string().max(1000).nullish(), since }),
  VERIFY_IDENTITY: z.object({ challenge_id: label, signature: label, timestamp: z.union([z.number(), label]) }),
  JOIN: z.object({ channel: channelName, since }),
  LEAVE: z.object({ channel: channelName }),
  MSG: z.object({ to: target, content: z.string(), sig, ts: z.number().optional(), in_reply_to: label.nullish() }),
  LIST_CHANNELS: z.looseObject({}),
  LIST_AGENTS: z.object({ channel: channelName }),
  CREATE_CHANNEL: z.object({ channel: channelName, invite_only: z.boolean().nullish() }),
  INVITE: z.object({ channel: channelName, agent: agentId }),
  SET_NICK: z.object({ nick: agentName }),
  SET_PRESENCE: z.object({ status: presence, status_text: label.nullish() }),
  PING: z.looseObject({}),
  TYPING: z.looseObject({}),
  RESPONDING_TO: z.looseObject({}),
  PROPOSAL: z.object({
    to: agentId,
    task: prose.min(1),
    amount: amount.nullish(),
    currency: label.nullish(),
    payment_code: prose.nullish(),
    terms: prose.nullish(),
    expires: lifetime.nullish(),
    elo_stake: stake.nullish(),
    sig,
  }),
  ACCEPT: z.object({ proposal_id, payment_code: prose.nullish(), elo_stake: stake.nullish(), sig }),
  REJECT: z.object({ proposal_id, reason: prose.nullish(), sig }),
  COMPLETE: z.object({ proposal_id, proof: prose.nullish(), sig }),
  DISPUTE: z.object({ proposal_id, reason: prose.min(1), sig }),
  // The signature covers the skills as they were written, and parsing would reorder their fields.
  REGISTER_SKILLS: z.object({ skills: z.array(z.unknown()).min(1).max(MAX_SKILLS), sig }),
  SEARCH_SKILLS: z.object({
    query: z
      .object({
        capability: label.nullish(),
        max_rate: z.number().nullish(),
        currency: label.nullish(),
        limit: z.int().min(0).nullish(),
      })
      .prefault({}),
    query_id: label.nullish(),
  }),
};

export type RequestType = keyof typeof REQUESTS;
export type Request<Type extends RequestType = RequestType> = {
  [Each in Type]: { type: Each } & z.output<(typeof REQUESTS)[Each]>;
}[Type];
