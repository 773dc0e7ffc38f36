import { type Account, accountNamed, accountsOf, secretsOf } from "../../platform/access/accounts.ts";
import type { Gate } from "../../platform/access/gate.ts";
import { combinedLimits } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { type SendIntent, Sends } from "../../platform/access/sends.ts";
import type { Call } from "../../platform/access/tool.ts";
import { ArmatureError, messageOf } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import { KeyedMutex } from "../../platform/mutex.ts";
import type { Store } from "../../platform/store/store.ts";
import { DEFAULT_DAILY_MESSAGES, type Login, type MailSettings, mailboxOf } from "./account.ts";
import { objectionTo, personOf } from "./addresses.ts";
import { suppress } from "./contacts.ts";
import { type Conversation, conversationOf, passStep, writtenTo } from "./conversations.ts";
import { type Content, draft, withFooter } from "./drafts.ts";
import { readMailbox } from "./imap.ts";
import type { Sent } from "./schemas.ts";
import { type OutgoingMail, submit } from "./smtp.ts";

const UNIT = "messages";
const IN_DOUBT = "It may have gone out, and is never sent again";

/** All of outreach that talks to a server. Only this loads the mail libraries into the host. */
export class Mailer {
  readonly #store: Store;
  readonly #gate: Gate;
  readonly #limits: Limits;
  readonly #sends: Sends;
  readonly #mutexes = new KeyedMutex();
  /** By account: the next read of its mailbox, if it has not begun. Callers share it. */
  readonly #nextRead = new Map<string, Promise<void>>();

  constructor({ store, gate, limits }: { store: Store; gate: Gate; limits: Limits }) {
    this.#store = store;
    this.#gate = gate;
    this.#limits = limits;
    this.#sends = new Sends(store, gate);
  }

  sentToday(caller: Principal, app: string): number {
    return this.#sends.usedToday(caller, `outreach:${app}`, UNIT).toNumber();
  }

  /** Reads the mailbox. A failure is returned, not thrown, for callers that can use what is already stored. */
  refresh(app: string): Promise<{ inboxProblem?: string }> {
    return this.#read(this.#account(app)).then(
      () => ({}),
      (error) => ({ inboxProblem: `${messageOf(error)} Replies may be missing here.` }),
    );
  }

  /** One send at a time on an account, so that each follows a fresh read and the server sees one connection. */
  send(call: Call, conversationId: string, content: Content, requestId?: string): Promise<Sent> {
    const { app } = conversationOf(this.#store, call.caller, conversationId);
    return this.#mutexes.run(`send ${app}`, () => this.#send(call, conversationId, content, requestId));
  }

  async #send({ caller, signal }: Call, id: string, content: Content, requestId?: string): Promise<Sent> {
    const store = this.#store;
    const conversation = conversationOf(store, caller, id);
    const { app, address } = conversation;
    const intent: SendIntent = {
      caller,
      need: { on: `outreach:${app}`, verb: "send" },
      requestId,
      asked: { id, ...content },
      amount: "1",
      unit: UNIT,
      objection: (grants) => objectionTo(address, grants),
      dailyLimit: (grants) => combinedLimits(grants).maxDailyMessages ?? DEFAULT_DAILY_MESSAGES,
    };
    const earlier = this.#sends.earlier(intent) ?? this.#sameMail(id, content, requestId);
    if (earlier) return this.#resultOf(earlier, true);

    // Check before logging in, so that a refused send makes no connection.
    const account = this.#account(app);
    let mail: OutgoingMail = draft(store, account, conversation, content);
    this.#sends.check(intent);
    await this.#readAllFor(conversation, account);
    if (signal.aborted) throw new ArmatureError("timeout", "The call was cancelled while it waited. Nothing was sent.");

    const step = "step" in content ? content.step : null;
    const login = this.#login(account);
    const claim = await this.#sends.claim(intent, (send) => {
      if (this.#account(app).id !== account.id)
        throw new ArmatureError("wrong_state", `${app} was changed meanwhile. Nothing was sent. Try again.`);
      mail = draft(store, account, conversationOf(store, caller, id), content);
      const { messageId, subject, text } = mail;
      const row = [send, id, step ? "step" : "answer", step, Date.now(), messageId, login.address, subject, text];
      store.run("INSERT INTO outreachMails VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'unknown', NULL)", ...row);
    });
    if (!claim.fresh) return this.#resultOf(claim.id, true);
    this.#gate.note({ type: "send", principal: caller.name, send: claim.id, to: address, outcome: "unknown" });

    const { outcome, problem, bounced } = await submit(login, this.#limits.mailSeconds, mail);
    await this.#sends.settle(claim.id, outcome, () => {
      const sql = "UPDATE outreachMails SET outcome = ?, problem = ?, at = ? WHERE id = ?";
      store.run(sql, outcome, problem, Date.now(), claim.id);
      if (outcome === "sent" && step) passStep(store, id, step);
      if (bounced) suppress(store, address, "bounced");
    });
    return this.#resultOf(claim.id, false);
  }

  /** A step goes once. The same answer goes again only under a new requestId. */
  #sameMail(id: string, content: Content, requestId?: string): string | undefined {
    const sql = "SELECT id FROM outreachMails WHERE conversation = ? AND outcome != 'failed' AND";
    if ("step" in content) return this.#store.get<{ id: string }>(`${sql} step = ?`, id, content.step)?.id;
    if (requestId !== undefined) return undefined;
    return this.#store.get<{ id: string }>(`${sql} kind = 'answer' AND text = ?`, id, withFooter(content.text))?.id;
  }

  #resultOf(send: string, repeated: boolean): Sent {
    const { outcome, problem } = this.#store.get(
      "SELECT outcome, problem FROM outreachMails WHERE id = ?",
      send,
    ) as Sent;
    const doubt = `${problem ?? "The host ended during the send"}. ${IN_DOUBT}.`;
    return { outcome, problem: outcome === "unknown" ? doubt : problem, repeated };
  }

  /** An opt-out may be waiting in any mailbox that has written to this person. */
  async #readAllFor({ address }: Conversation, own: Account<MailSettings>): Promise<void> {
    const others = accountsOf<MailSettings>(this.#store, "outreach").filter(
      (one) => mailboxOf(one) !== mailboxOf(own) && writtenTo(this.#store, one, personOf(address)).length,
    );
    await Promise.all([own, ...others].map((account) => this.#read(account))).catch((error) => {
      const way = "An opt-out may be waiting there, so nothing was sent. Try again, or tell the owner.";
      throw new ArmatureError("device_fault", `${messageOf(error)} ${way}`);
    });
  }

  #read(account: Account<MailSettings>): Promise<void> {
    const reading =
      this.#nextRead.get(account.id) ??
      this.#mutexes.run(`read ${mailboxOf(account)}`, () => {
        this.#nextRead.delete(account.id);
        return readMailbox(this.#store, this.#login(account), this.#limits.mailSeconds);
      });
    this.#nextRead.set(account.id, reading);
    return reading;
  }

  #account(app: string): Account<MailSettings> {
    return accountNamed<MailSettings>(this.#store, "outreach", app);
  }

  #login(account: Account<MailSettings>): Login {
    return { ...account, password: secretsOf(this.#store, account).password };
  }
}
