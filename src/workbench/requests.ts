import { z } from "zod";
import { grantLimits } from "../access/grants.ts";
import type { Principal } from "../access/principals.ts";
import { ArmatureError } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import { OVER_LIMIT } from "../core/shapes.ts";
import { settledTerms } from "../granting/terms.ts";
import type { Store } from "../store/store.ts";

const MOST_PENDING = 10;

/** A grant's terms, before it has a time of its own. */
export const proposal = z.strictObject({
  on: z.string().max(300, OVER_LIMIT).describe("A target, such as unit:left_arm or file:notes/**."),
  verbs: z.array(z.string().max(30)).max(20),
  limits: grantLimits.default({}),
  seconds: z.number().positive().max(1e9).nullable().default(3600).describe("How long it lasts. null is for good."),
});

export type Proposal = z.infer<typeof proposal>;

export interface GrantRequest extends Proposal {
  id: string;
  principal: string;
  reason: string;
  status: "pending" | "granted" | "denied";
  askedAt: string;
}

/** It throws for terms that could not be granted. */
export function termsOf(store: Store, { on, verbs, limits, seconds }: Proposal): ReturnType<typeof settledTerms> {
  const expiresAt = seconds === null ? null : new Date(Date.now() + 1000 * seconds).toISOString();
  return settledTerms(store, { on, verbs, limits, expiresAt });
}

function requestsWhere(store: Store, condition: string, ...values: string[]): GrantRequest[] {
  const sql = `SELECT grantRequests.id, name AS principal, asked, status, askedAt
    FROM grantRequests JOIN principals ON principals.id = principal WHERE ${condition} ORDER BY grantRequests.rowid`;
  return store
    .all<GrantRequest & { asked: string }>(sql, ...values)
    .map(({ asked, ...row }) => ({ ...JSON.parse(asked), ...row }));
}

/** The oldest first, so that a new one never takes the place of the one under the owner's pointer. */
export function pendingRequests(store: Store): GrantRequest[] {
  return requestsWhere(store, "status = 'pending'");
}

export function findRequest(store: Store, id: string): GrantRequest | undefined {
  return requestsWhere(store, "grantRequests.id = ?", id)[0];
}

/** Asking again for what is still pending gives that request. */
export function fileRequest(store: Store, caller: Principal, asked: Proposal & { reason: string }): Promise<string> {
  termsOf(store, asked);
  const sameTerms = ({ on, verbs, limits, seconds }: Proposal): string => JSON.stringify([on, verbs, limits, seconds]);
  return store.write(() => {
    const own = pendingRequests(store).filter(({ principal }) => principal === caller.name);
    const same = own.find((request) => sameTerms(request) === sameTerms(asked));
    if (same) return same.id;
    if (own.length >= MOST_PENDING)
      throw new ArmatureError("limit", `You have ${MOST_PENDING} requests pending. Wait for the owner to answer them.`);
    const id = newId("request");
    const row = [id, caller.id, JSON.stringify(asked), new Date().toISOString()];
    store.run("INSERT INTO grantRequests VALUES (?, ?, ?, 'pending', ?)", ...row);
    return id;
  });
}

/** Only inside Store.write. */
export function settleRequest(store: Store, id: string, status: "granted" | "denied"): void {
  if (!store.run("UPDATE grantRequests SET status = ? WHERE id = ? AND status = 'pending'", status, id))
    throw new ArmatureError("wrong_state", "That request has been answered already, or its principal is gone.");
}
