import { type ParsedMail, simpleParser } from "mailparser";
import { sha256 } from "../../platform/hash.ts";
import type { Store } from "../../platform/store/store.ts";
import { type Login, withoutPassword } from "./account.ts";
import { normalised, oneLine, personOf } from "./addresses.ts";
import { asksToStop, isHardBounce, withoutRe } from "./classify.ts";
import { suppress } from "./contacts.ts";
import { writtenTo } from "./conversations.ts";
import { MAX_TEXT_CHARS, type Mail } from "./schemas.ts";

/** All that `mayConcernUs` reads. */
export const HEADERS = ["from", "subject", "in-reply-to", "references", "content-type"];
/** Past this many mails, a conversation keeps no more text. */
const MAX_TEXTS_KEPT = 200;
const MAX_HEADER_BYTES = 65_536;
/** How far the server's clock may be behind. */
const CLOCK_SKEW_MS = 300_000;
const AUTOMATIC_SUBJECT = /^(auto(matic|matische)?[ -]?(reply|response|antwort)?:|out of (the )?office\b)/i;

/** A conversation that a mail belongs to. */
interface Match {
  id: string;
  address: string;
  /**
   * How it matched: the unsubscribe token, a reply to one of our mails, someone else later in the thread, or only the
   * sender.
   */
  by: "token" | "answer" | "thread" | "sender";
}

function headerOf({ headerLines }: ParsedMail, name: string): string | undefined {
  const line = headerLines.find(({ key }) => key === name)?.line;
  return line === undefined ? undefined : oneLine(line.slice(line.indexOf(":") + 1));
}

function senderOf(mail: ParsedMail): string | undefined {
  return normalised(mail.from?.value[0]?.address ?? "");
}

function isReport(mail: ParsedMail): boolean {
  const isDaemon = /^mailer-daemon\b/i.test(mail.from?.value[0]?.address || mail.from?.value[0]?.name || "");
  return isDaemon || /^multipart\/report/i.test(headerOf(mail, "content-type") ?? "");
}

function idsIn(text = ""): string[] {
  return text.match(/<[^<>\s]{1,250}>/g) ?? [];
}

function threadOf(store: Store, messageIds: string[]): Omit<Match, "by"> | undefined {
  const sql = `SELECT c.id, address FROM outreachMails JOIN outreachConversations c ON c.id = conversation
    WHERE outcome IS NOT NULL AND messageId IN (SELECT value FROM json_each(?))`;
  return store.get(sql, JSON.stringify(messageIds));
}

function matchesOf(store: Store, login: Login, mail: ParsedMail, arrivedAt: number): Match[] {
  const token = /\b[\da-f]{24}\b/.exec(mail.subject?.toLowerCase() ?? "")?.[0] ?? "";
  const named = store.get<Match>("SELECT id, address FROM outreachConversations WHERE token = ?", token);
  if (named) return [{ ...named, by: "token" }];
  const sender = senderOf(mail);
  const person = sender ? personOf(sender) : "";
  const answered = threadOf(store, idsIn(headerOf(mail, "in-reply-to")));
  const thread = answered ?? threadOf(store, idsIn(headerOf(mail, "references")));
  const isContact = thread && personOf(thread.address) === person;
  if (sender === login.address && !isContact) return [];
  const others = writtenTo(store, login, person, arrivedAt + CLOCK_SKEW_MS)
    .filter(({ id }) => id !== thread?.id)
    .map((one): Match => ({ ...one, by: "sender" }));
  return thread ? [{ ...thread, by: answered || isContact ? "answer" : "thread" }, ...others] : others;
}

/** Decides from the headers alone, so that the rest of the owner's mail is never fetched. */
export async function mayConcernUs(store: Store, login: Login, headers: Buffer): Promise<boolean> {
  const mail = await parse(headers);
  return isReport(mail) || matchesOf(store, login, mail, Date.now()).length > 0;
}

/** A mail that cannot be parsed still counts, by its headers, and does not block all that came after. */
async function parse(source: Buffer): Promise<ParsedMail> {
  const options = { keepDeliveryStatus: true, ignoreEmbedded: true, skipTextToHtml: true, skipImageLinks: true };
  const head = (): string => source.toString("utf8", 0, MAX_HEADER_BYTES).split(/\r?\n\r?\n/)[0];
  const mail = await simpleParser(source, options).catch(() => simpleParser(head(), options));
  if (mail.text?.trim() || !mail.html) return mail;
  // mailparser makes text of HTML that is the whole mail, but not of HTML that is one of its parts.
  const { text } = await simpleParser(`Content-Type: text/html; charset=utf-8\r\n\r\n${mail.html}`, options);
  return { ...mail, text };
}

/** RFC 3834, and what responders and lists use in its place. */
function isAutomatic(mail: ParsedMail): boolean {
  return (
    !/^no\b/i.test(headerOf(mail, "auto-submitted") ?? "no") ||
    /^(auto_reply|bulk|junk)/i.test(headerOf(mail, "precedence") ?? "") ||
    ["x-autoreply", "x-autorespond"].some((name) => headerOf(mail, name) !== undefined) ||
    AUTOMATIC_SUBJECT.test(mail.subject ?? "")
  );
}

function kindOf(store: Store, mail: ParsedMail, { id, address, by }: Match): Mail["kind"] {
  if (isReport(mail)) {
    const report = mail.attachments.find(({ contentType }) => /^message\/(global-)?delivery-status/.test(contentType));
    const prose = (mail.text ?? "").slice(0, MAX_TEXT_CHARS);
    return isHardBounce(report?.content.toString() ?? "", prose, address) ? "bounce" : "automatic";
  }
  // Some clients mark the mail that their unsubscribe button sends as automatic.
  if (by === "token" || (by !== "thread" && /^unsubscribe$/i.test(mail.subject?.trim() ?? ""))) return "optOut";
  if (isAutomatic(mail)) return "automatic";
  if (by === "thread") return "reply";
  const sql = "SELECT subject, text FROM outreachMails WHERE conversation = ? AND outcome IS NOT NULL";
  const sent = store.all<{ subject: string; text: string }>(sql, id);
  const subject = withoutRe(oneLine(mail.subject ?? ""));
  const ownSubject = sent.reduce((rest, ours) => rest.replace(withoutRe(ours.subject), ""), subject);
  const texts = sent.map(({ text }) => text);
  return asksToStop(ownSubject, []) || asksToStop(mail.text ?? "", texts) ? "optOut" : "reply";
}

/** Stores a mail and applies its effects. Reading the same mail again changes nothing. */
export async function recordMail(store: Store, login: Login, source: Buffer, arrivedAt: number): Promise<void> {
  const mail = await parse(source);
  const raw = source.toString("latin1");
  // A report returns the headers of the mail that it is about.
  const returned = idsIn(raw.match(/^Message-ID:\s{0,20}<[^<>\s]{1,250}>/gim)?.join(""));
  const about = threadOf(store, isReport(mail) ? returned : idsIn(mail.messageId));
  // A copy of a mail that we sent.
  if (about && !isReport(mail)) return;
  const matches: Match[] = isReport(mail)
    ? about
      ? [{ ...about, by: "answer" }]
      : []
    : matchesOf(store, login, mail, arrivedAt);
  const [sender = null, fingerprint] = [senderOf(mail), sha256(raw)];
  const classified = matches.map((match) => ({ ...match, kind: kindOf(store, mail, match) }));
  await store.write(() => {
    for (const { id, address, by, kind } of classified) {
      const isShown = by === "answer" || by === "token";
      if (kind === "automatic" && !isShown) continue;
      const isFull = store.get(
        "SELECT 1 FROM outreachMails WHERE conversation = ? LIMIT 1 OFFSET ?",
        id,
        MAX_TEXTS_KEPT,
      );
      const kept = (text = "", maxChars = MAX_TEXT_CHARS): string | null =>
        isShown && !isFull ? withoutPassword(text, login).slice(0, maxChars) : null;
      const messageId = (by === "answer" && /^<[!-;=?-~]{1,250}>$/.exec(mail.messageId ?? "")?.[0]) || null;
      const from = by === "thread" ? null : sender;
      const row = [
        `${id} ${fingerprint}`,
        id,
        kind,
        Date.now(),
        messageId,
        from,
        kept(mail.subject, 200),
        kept(mail.text),
      ];
      if (!store.run("INSERT OR IGNORE INTO outreachMails VALUES (?, ?, ?, NULL, ?, ?, ?, ?, ?, NULL, NULL)", ...row))
        continue;
      if (kind === "reply") store.run("UPDATE outreachConversations SET paused = 1 WHERE id = ?", id);
      if (kind === "bounce") suppress(store, address, "bounced");
      if (kind === "optOut") for (const one of [address, sender ?? address]) suppress(store, one, "optedOut");
    }
  });
}
