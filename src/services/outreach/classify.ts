// Classifies servers' errors and people's replies. It does no I/O.

export const FOOTER = "To get no more mail from this sender, reply with the word unsubscribe.";

/** RFC 3463 and 7505: no such mailbox, no such domain, moved away, and a domain that takes no mail. */
const NO_SUCH_ADDRESS = /(?<![\d.])5\.1\.(1|2|6|10)(?!\.?\d)/;
const NO_SUCH_USER =
  /(user|recipient|mailbox|address|account) (is )?(unknown|not found|does not exist|doesn't exist)|(unknown|no such|invalid) (user|recipient|mailbox)|unroute?able address/i;
/** Servers also report problems with the sender at RCPT, some with the same codes. */
const SENDER_PROBLEM =
  /(?<![\d.])5\.7\.\d|\b(sender|relay(ing)? (\w+ )?(denied|not)|authenticat|policy|spam|block|blacklist)/i;

/** Whether the text of a permanent failure says that the address does not exist. */
export function isUnknownAddress(message: string): boolean {
  const words = message
    .split(/\s+/)
    .filter((word) => !/@|:\/\//.test(word))
    .join(" ");
  return (NO_SUCH_ADDRESS.test(words) || NO_SUCH_USER.test(words)) && !SENDER_PROBLEM.test(words);
}

/** For the fields of a delivery report (RFC 3464). `prose` is its text for people. */
export function isHardBounce(report: string, prose: string, address: string): boolean {
  return report.split(/\r?\n\r?\n/).some((block) => {
    const unfolded = block.replace(/\r?\n[ \t]+/g, " ");
    const field = (name: string): string | undefined => new RegExp(`^${name}:(.*)`, "im").exec(unfolded)?.[1].trim();
    const recipient = field("Final-Recipient")?.replace(/^[^;]*;|[<>\s]/g, "");
    const status = field("Status") ?? "";
    if (recipient?.toLowerCase() !== address || !/^failed/i.test(field("Action") ?? "")) return false;
    const reason = field("Diagnostic-Code") ?? (status.startsWith("5.0.0") ? prose : "");
    return status.startsWith("5") && isUnknownAddress(`${status} ${reason}`);
  });
}

/** Where a signature starts, or a quotation whose lines carry no mark. */
const QUOTE_OR_SIGNATURE = /^(-- $|-{3,20} ?Original Message|_{20}|\*?(From|Von|De|Da|Van) ?:.{0,200}@)/im;
/** It comes first in a reply that is written under its quotation. */
const ATTRIBUTION = /^On .{1,200}?\swrote:\s*/s;
const ASKS_TO_STOP = [
  /(?<!(don't|do not|not to|here to) |(^|[.!?] )to )\b(unsubscribe|opt(ing)?[ -]?(me )?out)\b/,
  /\b(remove (me|us|my (e-?mail|address)) from|take (me|us) off)\b|\bremove me\W{0,3}$/,
  /\b(stop|quit) (e-?mailing|mailing|contacting|messaging|spamming|writing to (me|us)|sending (me|us))\b/,
  /\b(do not|don't|never) (e-?mail|mail|contact|write to) (me|us)( (again|any ?more)|[.!]|$)/,
  // German, French, Spanish, Italian, Portuguese, Dutch, Russian, Japanese and Chinese, in that order.
  /\bkeine (weiteren (e-?)?mails|(e-?)?mails mehr)\b|\b(aus|von) (dem|ihrem|eurem) verteiler\b/,
  /\bdésinscri(re|vez)|\bdésabonne[rz]|\bne (plus me contacter|me contactez plus)\b/,
  /\b(darme|denme|dame|dadme) de baja\b|\bno me (env[ií]en?|escriban?) más/,
  /\bdisiscrivetemi\b|\bnon (scrivetemi|contattatemi) più/,
  /\bdescadastr|\bnão me (envie|mande)m? mais\b/,
  /\bgeen (e-?)?mails? meer\b/,
  /отпишите меня|хочу отписаться/,
  /配信(を)?(停止|解除)/,
  /退订|退訂|取消订阅|取消訂閱/,
];
/** These count only on a line of their own. Within a sentence they may be about something else. */
const ONE_WORD =
  /^(please |bitte |por favor,? )?(stop|remove|stopp|abmelden|abbestellen|austragen|désinscription|désabonnement|baja|cancellami|disiscrivimi|remover|afmelden|uitschrijven|стоп|отписаться)[\s\p{P}\p{S}]*$/iu;

function flattened(text: string): string {
  return text.replace(/\s+/g, " ").trim().toLowerCase().replaceAll("’", "'");
}

/** `sent` are the texts that they may be quoting, footer and all. */
export function asksToStop(text: string, sent: string[]): boolean {
  const lines = text.split(/\r?\n/).filter((line) => !line.trimStart().startsWith(">"));
  const [own] = lines.join("\n").split(QUOTE_OR_SIGNATURE);
  const words = [...sent, FOOTER].reduce((rest, ours) => rest.replaceAll(flattened(ours), " "), flattened(own));
  const [firstLine] = own.trim().replace(ATTRIBUTION, "").split("\n");
  return ONE_WORD.test(firstLine) || ASKS_TO_STOP.some((pattern) => pattern.test(words.trim()));
}

export function withoutRe(subject: string): string {
  return subject.replace(/^((re|aw|sv|fwd?): *)+/i, "");
}
