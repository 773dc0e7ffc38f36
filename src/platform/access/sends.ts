import type { Decimal } from "decimal.js";
import { ArmatureError, quoted } from "../errors.ts";
import { sha256 } from "../hash.ts";
import { newId } from "../ids.ts";
import type { Store } from "../store/store.ts";
import type { Gate } from "./gate.ts";
import type { Grant, Permission } from "./grants.ts";
import type { Principal } from "./principals.ts";
import { SendTotals } from "./send-totals.ts";

/** `failed` means that it certainly did not go out. */
export type Outcome = "unknown" | "sent" | "failed";

/** A mail or an order, which cannot be taken back. */
export interface SendIntent {
  caller: Principal;
  need: Permission;
  requestId?: string;
  /** What a repeat of the requestId must match. */
  asked: object;
  /** How much of the daily limit it uses, as a decimal. `unit` is "messages" or a currency. */
  amount: string;
  unit: string;
  /** Why these grants do not allow it, ignoring the daily limit. */
  objection(grants: Grant[]): ArmatureError | undefined;
  dailyLimit(grants: Grant[]): number | undefined;
}

/**
 * Records mails and orders before they are sent. Each is on disk as `unknown` before a byte leaves, and is never
 * resent, so a crash or a time-out can lose one but never duplicate it.
 */
export class Sends {
  readonly #store: Store;
  readonly #gate: Gate;
  readonly #totals: SendTotals;

  constructor(store: Store, gate: Gate) {
    this.#store = store;
    this.#gate = gate;
    this.#totals = new SendTotals(store);
  }

  /** The id of the send that this request already made, if any. */
  earlier({
    caller,
    need,
    requestId,
    asked,
  }: Pick<SendIntent, "caller" | "need" | "requestId" | "asked">): string | undefined {
    if (requestId === undefined) return undefined;
    const sql = "SELECT id, fingerprint FROM sends WHERE principal = ? AND target = ? AND requestId = ?";
    const row = this.#store.get<{ id: string; fingerprint: string }>(sql, caller.id, need.on, requestId);
    if (row && row.fingerprint !== sha256(JSON.stringify(asked)))
      throw new ArmatureError(
        "invalid_argument",
        `The requestId ${quoted(requestId)} was used for something else. Nothing was sent. Give a new one.`,
      );
    return row?.id;
  }

  /** Returns the caller's grants if they allow the send now, and throws if not. It uses none of the daily limit. */
  check(intent: SendIntent): Grant[] {
    const grants = this.#gate.check(intent.caller, intent.need);
    const objection = this.#objection(intent, grants);
    if (objection) throw objection;
    return grants;
  }

  /**
   * Checks the grants and counts the amount against the daily limit, in one transaction with `alongside`, which may
   * throw to refuse. The caller may send only if `fresh` is true.
   */
  claim(intent: SendIntent, alongside: (id: string, grants: Grant[]) => void): Promise<{ id: string; fresh: boolean }> {
    const { caller, need, requestId = null, asked, amount, unit } = intent;
    return this.#store.write(() => {
      const earlier = this.earlier(intent);
      if (earlier) return { id: earlier, fresh: false };
      const grants = this.check(intent);
      const [id, at] = [newId("send"), Date.now()];
      const row = [id, caller.id, need.on, requestId, sha256(JSON.stringify(asked)), amount, unit, at];
      this.#store.run("INSERT INTO sends VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'unknown')", ...row);
      this.#totals.add([caller.id, need.on, unit], at, amount);
      alongside(id, grants);
      return { id, fresh: true };
    });
  }

  /** Records what became of a send, in one transaction with `alongside`. One that failed no longer counts. */
  async settle(id: string, outcome: Outcome, alongside?: () => void): Promise<void> {
    const send = await this.#store.write(() => {
      this.#store.run("UPDATE sends SET outcome = ? WHERE id = ?", outcome, id);
      if (outcome === "failed") this.#uncount(id);
      alongside?.();
      const sql = `SELECT name AS principal, target AS "on", amount, unit
        FROM sends LEFT JOIN principals ON principals.id = principal WHERE sends.id = ?`;
      return this.#store.get<{ principal: string | null }>(sql, id);
    });
    this.#gate.note({ type: "send", principal: null, ...send, send: id, outcome });
  }

  /** Counts across all of the principal's grants on the target, so that a second grant does not double the limit. */
  usedToday(caller: Principal, target: string, unit: string): Decimal {
    return this.#totals.lastDay([caller.id, target, unit]);
  }

  #uncount(id: string): void {
    const sql = "SELECT principal, target, unit, at FROM sends WHERE id = ?";
    const send = this.#store.get<{ principal: string; target: string; unit: string; at: number }>(sql, id);
    if (send) this.#totals.recount([send.principal, send.target, send.unit], send.at);
  }

  #objection(intent: SendIntent, grants: Grant[]): ArmatureError | undefined {
    const { caller, need, amount, unit } = intent;
    const [objection, limit] = [intent.objection(grants), intent.dailyLimit(grants)];
    if (objection || limit === undefined) return objection;
    const used = this.usedToday(caller, need.on, unit);
    if (used.plus(amount).lte(limit)) return undefined;
    const problem = `The grant on ${need.on} allows ${limit} ${unit} in 24 hours; ${used.toFixed()} are used, and this takes ${amount}`;
    return new ArmatureError("limit", `${problem}. Nothing was sent. Wait, or ask the owner for more.`);
  }
}
