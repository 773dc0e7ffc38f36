import { z } from "zod";
import { sha256 } from "../../../../platform/hash.ts";
import type { Frame } from "../protocol.ts";

/** Drops a field that another server omits or fills with an unexpected value. */
export function ifValid<Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<Schema>> {
  return schema.optional().catch(undefined);
}

const text = ifValid(z.string());
const number = ifValid(z.number());

export const ratingChanges = ifValid(
  z.record(z.string(), z.object({ oldRating: z.number(), newRating: z.number(), change: z.number() })),
);

/** A message, or a step of a proposal, as a listen gives it. */
export const inboxMessage = z.object({
  type: z.enum(["MSG", "PROPOSAL", "ACCEPT", "REJECT", "COMPLETE", "DISPUTE"]),
  from: z.string(),
  from_name: text,
  verified: ifValid(z.boolean()),
  to: z.string(),
  content: text,
  msg_id: text,
  in_reply_to: text,
  ts: number,
  replay: ifValid(z.boolean()),
  proposal_id: text,
  task: text,
  amount: number,
  currency: text,
  payment_code: text,
  terms: text,
  expires: number,
  elo_stake: number,
  reason: text,
  proof: text,
  rating_changes: ratingChanges,
});

export type InboxMessage = z.output<typeof inboxMessage>;

/** The protocol reports each step of a proposal as from its proposer. Here `from` is whoever took the step. */
export function inboxMessageOf(frame: Frame): InboxMessage | undefined {
  const { type, from, to } = frame;
  const actor = type === "ACCEPT" || type === "REJECT" ? to : (frame.completed_by ?? frame.disputed_by ?? from);
  const parties = { from: actor, to: actor === from ? to : from };
  return inboxMessage.safeParse({ ...frame, ...parties, proposal_id: frame.proposal_id ?? frame.id }).data;
}

/** Equal for a message and its replay. Older servers send no msg_id. */
export function fingerprintOf(one: InboxMessage): string {
  return sha256(one.msg_id ?? JSON.stringify({ ...one, replay: undefined }));
}
