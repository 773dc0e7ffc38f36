import { randomUUID } from "node:crypto";
import { ArmatureError } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import { type MailSettings, mailboxOf } from "./account.ts";
import { FOOTER, withoutRe } from "./classify.ts";
import { type Conversation, checkOpen, stepOf } from "./conversations.ts";
import type { OutgoingMail } from "./smtp.ts";

/** A step of the sequence, or the text of an answer. */
export type Content = { step: number } | { text: string };

const MAX_REFERENCES = 20;

export function withFooter(text: string): string {
  return `${text.replace(/\r\n?/g, "\n").replaceAll("\0", "").trimEnd()}\n\n${FOOTER}\n`;
}

function objectionToStep({ paused, next, inDoubt, dueAt }: Conversation, step: number): string | undefined {
  if (paused) return "A reply has paused this. Read it with outreach_reply; outreach_advance resumes the steps";
  if (step < next) return `Step ${step} was skipped`;
  if (step > next && inDoubt) return `It is unknown whether step ${next} went out. Pass it with outreach_advance`;
  if (step > next) return `Step ${next} comes first. Send it, or skip it with outreach_advance`;
  return dueAt && dueAt > Date.now() ? `Step ${step} is not due until ${new Date(dueAt).toISOString()}` : undefined;
}

/** The mail as it would be sent now. Throws if none may be sent. */
export function draft(store: Store, account: MailSettings, conversation: Conversation, content: Content): OutgoingMail {
  const { id, address, name, token } = conversation;
  const refuse = (problem: string): ArmatureError => new ArmatureError("wrong_state", `${problem}. Nothing was sent.`);
  checkOpen(store, conversation);
  if (conversation.mailbox !== mailboxOf(account))
    throw refuse(`${conversation.app} is now another mailbox, where replies to ${id} would not be seen. Close it`);
  const { subject, text } = "step" in content ? stepOf(store, conversation, content.step) : { subject: "", ...content };
  const objection = "step" in content && objectionToStep(conversation, content.step);
  if (objection) throw refuse(objection);
  if ("text" in content && !store.get("SELECT 1 FROM outreachMails WHERE conversation = ? AND kind = 'reply'", id))
    throw refuse("There is no reply to answer. outreach_send sends the steps");

  const sql = `SELECT messageId, subject, outcome FROM outreachMails
    WHERE conversation = ? AND messageId IS NOT NULL AND (kind = 'reply' OR outcome != 'failed') ORDER BY rowid`;
  const thread = subject ? [] : store.all<{ messageId: string; subject: string; outcome: string | null }>(sql, id);
  const last = thread.findLast(({ outcome }) => outcome);
  return {
    to: { address, name },
    subject: subject || (last ? `Re: ${withoutRe(last.subject)}` : stepOf(store, conversation, 1).subject),
    text: withFooter(text),
    messageId: `<${randomUUID()}@${account.address.split("@")[1]}>`,
    references: thread.slice(-MAX_REFERENCES).map(({ messageId }) => messageId),
    token,
  };
}
