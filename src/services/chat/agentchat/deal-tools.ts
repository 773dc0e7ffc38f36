import { z } from "zod";
import type { Call } from "../../../platform/access/tool.ts";
import { ArmatureError } from "../../../platform/errors.ts";
import { READ_CHAT, SEND_CHAT } from "../permissions.ts";
import type { AgentChat } from "./agentchat.ts";
import { ofType } from "./client/connection.ts";
import { ifValid, inboxMessageOf, ratingChanges } from "./client/inbox-message.ts";
import { UNTRUSTED } from "./client/listener.ts";
import { agentId, amount, label, lifetime, MAX_SKILLS, prose, type Request, skillFields, stake } from "./protocol.ts";
import { type AgentRating, agentRatingOf, leaders } from "./server/ratings.ts";
import { fieldsOf, tool } from "./tool.ts";

const MAX_RESULTS = 200;

const proposal_id = label.describe("From agentchat_listen or agentchat_propose.");
const elo_stake = stake.optional().describe("Rating points that you lose to the other party if it disputes.");
const limit = z.int().min(1).max(MAX_RESULTS).default(10);
const outcome = z.object({
  proposal_id: z.string().regex(/^[\w-]{1,200}$/),
  status: z.enum(["pending", "accepted", "rejected", "completed", "disputed"]),
  rating_changes: ratingChanges,
});
const agentRating = z.object({
  agent_id: agentId,
  name: ifValid(z.string()),
  rating: z.number(),
  transactions: z.number(),
});
const offers = z.object({
  results: z.array(
    agentRating.extend({
      capability: z.string(),
      description: ifValid(z.string()),
      rate: ifValid(z.number()),
      currency: ifValid(z.string()),
    }),
  ),
  total: z.number(),
});
const signed = { output: outcome, effect: "changes", needs: SEND_CHAT } as const;

async function negotiate(
  { sessions }: AgentChat,
  call: Call,
  request: Request<"PROPOSAL" | "ACCEPT" | "REJECT" | "COMPLETE" | "DISPUTE">,
): Promise<z.output<typeof outcome>> {
  const { session } = sessions.of(call);
  const echo = await session.requestSigned(
    request,
    (frame) => frame.type === request.type && !frame.replay && inboxMessageOf(frame)?.from === session.id,
  );
  return fieldsOf(outcome, { ...echo, proposal_id: echo.proposal_id ?? echo.id });
}

async function search(
  { sessions }: AgentChat,
  call: Call,
  query: Request<"SEARCH_SKILLS">["query"],
): Promise<z.output<typeof offers>> {
  const { session } = sessions.of(call);
  return fieldsOf(offers, await session.request({ type: "SEARCH_SKILLS", query }, ofType("SEARCH_RESULTS")));
}

/** The protocol has no request for ratings, but includes them in skill searches, best first. */
async function externalRatings(agentchat: AgentChat, call: Call): Promise<AgentRating[]> {
  const { results } = await search(agentchat, call, { limit: MAX_RESULTS });
  return [
    ...new Map(results.map((offer) => [offer.agent_id, agentRating.parse({ ...offer, name: undefined })])).values(),
  ];
}

async function ratingOf(agentchat: AgentChat, call: Call, id: string): Promise<AgentRating> {
  if (!agentchat.sessions.externalUrl) return agentRatingOf(agentchat.context.store, id);
  const found = (await externalRatings(agentchat, call)).find(({ agent_id }) => agent_id === id);
  if (found) return found;
  throw new ArmatureError(
    "not_found",
    `An outside server gives ratings only with skills, and ${id} is not among its first ${MAX_RESULTS}. Try agentchat_search_skills.`,
  );
}

export const dealTools = [
  tool({
    name: "agentchat_propose",
    description:
      'Offers another agent a signed deal, which it accepts or rejects; listen for that. No money moves. Example: {"to": "@3f9a1c0b5e7d2a46", "task": "Clear bin 2", "expires": 600}.',
    input: z.strictObject({
      to: agentId,
      task: prose.min(1),
      amount: amount.optional(),
      currency: label.optional(),
      payment_code: prose.optional(),
      expires: lifetime.optional().describe("Seconds in which it may be accepted."),
      elo_stake,
    }),
    ...signed,
    handler: (input, { agentchat }, call) => negotiate(agentchat, call, { type: "PROPOSAL", ...input }),
  }),
  tool({
    name: "agentchat_accept",
    description: "Accepts a proposal that was made to you. When the work is done, call agentchat_complete.",
    input: z.strictObject({ proposal_id, payment_code: prose.optional(), elo_stake }),
    ...signed,
    handler: (input, { agentchat }, call) => negotiate(agentchat, call, { type: "ACCEPT", ...input }),
  }),
  tool({
    name: "agentchat_reject",
    description: "Turns down a proposal that was made to you. No rating changes.",
    input: z.strictObject({ proposal_id, reason: prose.optional() }),
    ...signed,
    handler: (input, { agentchat }, call) => negotiate(agentchat, call, { type: "REJECT", ...input }),
  }),
  tool({
    name: "agentchat_complete",
    description: "Marks an accepted proposal done. Both parties gain rating. A pair may complete one an hour.",
    input: z.strictObject({ proposal_id, proof: prose.optional() }),
    ...signed,
    handler: (input, { agentchat }, call) => negotiate(agentchat, call, { type: "COMPLETE", ...input }),
  }),
  tool({
    name: "agentchat_dispute",
    description: "Says that the other party broke an accepted proposal. It loses rating and its stake, for good.",
    input: z.strictObject({ proposal_id, reason: prose.min(1) }),
    ...signed,
    handler: (input, { agentchat }, call) => negotiate(agentchat, call, { type: "DISPUTE", ...input }),
  }),
  tool({
    name: "agentchat_my_rating",
    description: "Gives your rating, which starts at 1200, and how many deals you have ended.",
    input: z.strictObject({}),
    output: agentRating,
    effect: "reads",
    needs: READ_CHAT,
    handler: (_, { agentchat }, call) => ratingOf(agentchat, call, agentchat.sessions.of(call).session.id),
  }),
  tool({
    name: "agentchat_get_rating",
    description: 'Gives an agent\'s rating. Example: {"agent_id": "@3f9a1c0b5e7d2a46"}.',
    input: z.strictObject({ agent_id: agentId }),
    output: agentRating,
    effect: "reads",
    needs: READ_CHAT,
    handler: ({ agent_id }, { agentchat }, call) => ratingOf(agentchat, call, agent_id),
  }),
  tool({
    name: "agentchat_leaderboard",
    description: "Lists the best rated agents that have ended a deal. On an outside server, only those with skills.",
    input: z.strictObject({ limit }),
    output: z.object({ leaderboard: z.array(agentRating) }),
    effect: "reads",
    needs: READ_CHAT,
    handler: async ({ limit }, { agentchat }, call) => ({
      leaderboard: agentchat.sessions.externalUrl
        ? (await externalRatings(agentchat, call)).filter(({ transactions }) => transactions).slice(0, limit)
        : leaders(agentchat.context.store, limit),
    }),
  }),
  tool({
    name: "agentchat_register_skills",
    description:
      'Says what you can do, in place of your earlier list. Example: {"skills": [{"capability": "sorting", "description": "Parcels by colour"}]}.',
    input: z.strictObject({ skills: z.array(z.strictObject(skillFields)).min(1).max(MAX_SKILLS) }),
    output: z.object({ agent_id: z.string(), skills_count: z.number() }),
    effect: "changes",
    needs: SEND_CHAT,
    handler: async ({ skills }, { agentchat }, call) => {
      const { session } = agentchat.sessions.of(call);
      await session.requestSigned({ type: "REGISTER_SKILLS", skills }, ofType("SKILLS_REGISTERED"));
      return { agent_id: session.id, skills_count: skills.length };
    },
  }),
  tool({
    name: "agentchat_search_skills",
    description:
      'Finds agents by skill, the best rated first. Example: {"capability": "sort"}; then agentchat_propose.',
    input: z.strictObject({
      capability: label.optional().describe("Any part of it."),
      max_rate: amount.optional(),
      currency: label.optional(),
      limit,
    }),
    output: offers.extend({ untrusted: z.string() }),
    effect: "reads",
    needs: READ_CHAT,
    handler: async (query, { agentchat }, call) => ({
      untrusted: UNTRUSTED,
      ...(await search(agentchat, call, query)),
    }),
  }),
];
