import { randomBytes } from "node:crypto";
import { accountNamed } from "../../platform/access/accounts.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import { newId } from "../../platform/ids.ts";
import type { Limits } from "../../platform/limits.ts";
import type { Store } from "../../platform/store/store.ts";
import { type MailSettings, mailboxOf } from "./account.ts";
import { oneLine, personOf } from "./addresses.ts";
import { type Contact, checkNotSuppressed, checkQuota, suppress, suppressionOf } from "./contacts.ts";
import type { Mail, RESULTS, Step, Summary } from "./schemas.ts";

const HOUR_MS = 3_600_000;
const MAILS_SHOWN = 50;

export interface Conversation {
  id: string;
  app: string;
  mailbox: string;
  address: string;
  name: string;
  /** It names the conversation in an unsubscribe mail, whoever sends that. */
  token: string;
  stepsSha256: string;
  steps: number;
  /** From 1. Past `steps` when none is left. */
  next: number;
  paused: number;
  result: string | null;
  note: string | null;
  /** Null when no step is left. */
  dueAt: number | null;
  /** Whether the next step may have gone out. */
  inDoubt: number;
}

const SELECT = `SELECT c.*,
    (SELECT delay FROM outreachSteps WHERE conversation = c.id AND step = c.next) + COALESCE(
      (SELECT MAX(at) FROM outreachMails WHERE conversation = c.id AND outcome != 'failed'), startedAt) AS dueAt,
    EXISTS (SELECT 1 FROM outreachMails WHERE conversation = c.id AND step = c.next AND outcome = 'unknown') AS inDoubt
  FROM outreachConversations c WHERE principal = ?`;

export function conversationOf(store: Store, caller: Principal, id: string): Conversation {
  const conversation = store.get<Conversation>(`${SELECT} AND id = ?`, caller.id, id);
  if (conversation) return conversation;
  throw new ArmatureError("not_found", `You have no conversation ${quoted(id)}. outreach_status lists yours.`);
}

export function conversationsOn(store: Store, caller: Principal, app: string): Conversation[] {
  return store.all<Conversation>(`${SELECT} AND app = ? ORDER BY c.rowid`, caller.id, app);
}

/** Sent mails whose replies come to an account. Also matches by sender, since one server may have several names. */
const WRITTEN_FROM = `FROM outreachConversations c JOIN outreachMails ON conversation = c.id
  WHERE outcome != 'failed' AND (mailbox = ? OR sender = ?)`;

/** No mail that came to the account before this can be a reply. Undefined if it has written to nobody. */
export function firstWrittenAt(store: Store, account: MailSettings): number | undefined {
  const sql = `SELECT MIN(startedAt) AS at ${WRITTEN_FROM}`;
  return store.get<{ at: number | null }>(sql, mailboxOf(account), account.address)?.at ?? undefined;
}

/** The conversations, of any principal, in which the account had written to the person by the time `by`. */
export function writtenTo(
  store: Store,
  account: MailSettings,
  person: string,
  by = Number.MAX_SAFE_INTEGER,
): Pick<Conversation, "id" | "address">[] {
  const sql = `SELECT DISTINCT c.id, address ${WRITTEN_FROM} AND person = ? AND at <= ?`;
  return store.all(sql, mailboxOf(account), account.address, person, by);
}

function stateOf(store: Store, { address, result, paused, next, steps, inDoubt }: Conversation): Summary["state"] {
  const open = paused ? "paused" : next > steps ? "finished" : inDoubt ? "unknown" : "active";
  return suppressionOf(store, address) ?? (result ? "closed" : open);
}

export function summaryOf(store: Store, conversation: Conversation): Summary {
  const { id, app, address, steps, next, result, note } = conversation;
  const state = stateOf(store, conversation);
  const nextStep = next <= steps && ["active", "unknown", "paused"].includes(state) ? next : null;
  const dueAt = state === "active" ? new Date(conversation.dueAt ?? 0).toISOString() : null;
  return { conversationId: id, app, address, state, steps, nextStep, dueAt, result, note };
}

/** The latest, oldest first. */
export function mailsOf(store: Store, id: string): Mail[] {
  const sql = `SELECT kind, step, at, sender, subject, text, outcome, problem
    FROM outreachMails WHERE conversation = ? ORDER BY rowid DESC LIMIT ${MAILS_SHOWN}`;
  return store
    .all<Omit<Mail, "at"> & { at: number }>(sql, id)
    .map((mail) => ({ ...mail, at: new Date(mail.at).toISOString() }))
    .reverse();
}

export function stepOf(store: Store, { id, steps }: Conversation, step: number): { subject: string; text: string } {
  const sql = "SELECT subject, text FROM outreachSteps WHERE conversation = ? AND step = ?";
  const found = store.get<{ subject: string; text: string }>(sql, id, step);
  if (found) return found;
  throw new ArmatureError("not_found", `${id} has no step ${step}. Its steps are 1 to ${steps}.`);
}

export function checkOpen(store: Store, { id, address, result }: Conversation): void {
  checkNotSuppressed(store, address);
  if (result) throw new ArmatureError("wrong_state", `${id} is closed, as ${result}. outreach_start begins a new one.`);
}

/** Only inside Store.write. A repeated call returns the existing conversation, so that no sequence runs twice. */
export function start(
  { store, limits }: { store: Store; limits: Limits },
  caller: Principal,
  app: string,
  { address, name }: Contact,
  steps: Step[],
): string {
  checkNotSuppressed(store, address);
  const [person, stepsSha256] = [personOf(address), sha256(JSON.stringify(steps))];
  const open = store.get<Conversation>(
    `${SELECT} AND app = ? AND person = ? AND result IS NULL`,
    caller.id,
    app,
    person,
  );
  if (open?.stepsSha256 === stepsSha256 && open.address === address) return open.id;
  if (open)
    throw new ArmatureError("wrong_state", `${open.address} is in ${open.id}. Close that with outreach_outcome first.`);
  checkQuota(store, limits, caller, "Conversations");
  const [id, token] = [newId("conversation"), randomBytes(12).toString("hex")];
  const mailbox = mailboxOf(accountNamed<MailSettings>(store, "outreach", app));
  const row = [id, caller.id, app, mailbox, address, person, name, token, stepsSha256, steps.length, Date.now()];
  store.run("INSERT INTO outreachConversations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1, 0, NULL, NULL)", ...row);
  for (const [index, { subject = "", text, delayHours = 0 }] of steps.entries()) {
    const delay = Math.round(delayHours * HOUR_MS);
    store.run("INSERT INTO outreachSteps VALUES (?, ?, ?, ?, ?)", id, index + 1, oneLine(subject), text, delay);
  }
  return id;
}

/** Only inside Store.write. */
export function passStep(store: Store, id: string, step: number): void {
  store.run("UPDATE outreachConversations SET next = MAX(next, ?) WHERE id = ?", step + 1, id);
}

/** Only inside Store.write. */
export function advance(store: Store, conversation: Conversation, skip: number | undefined): void {
  const { id, next, inDoubt } = conversation;
  checkOpen(store, conversation);
  if (skip === undefined) {
    store.run("UPDATE outreachConversations SET paused = 0, next = ? WHERE id = ?", next + inDoubt, id);
    return;
  }
  stepOf(store, conversation, skip);
  if (skip > next) throw new ArmatureError("wrong_state", `Step ${next} comes first. Send it or skip it.`);
  passStep(store, id, skip);
}

/** Only inside Store.write. */
export function close(
  store: Store,
  { id, address }: Conversation,
  result: (typeof RESULTS)[number],
  note?: string,
): void {
  if (result === "optedOut") suppress(store, address, result);
  store.run("UPDATE outreachConversations SET result = ?, note = ? WHERE id = ?", result, note ?? null, id);
}
