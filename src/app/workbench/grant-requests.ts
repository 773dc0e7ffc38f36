import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { grantLimits, grantsOn, type Terms } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { OVER_LIMIT } from "../../platform/schemas.ts";
import type { Store } from "../../platform/store/store.ts";
import { resolveTerms } from "../../services/grant-terms.ts";

const MAX_PENDING = 10;

/** A grant's terms, with a duration in place of an expiry time. */
export const proposal = z.strictObject({
  on: z.string().max(300, OVER_LIMIT).describe("A target, such as unit:left_arm or file:notes/**."),
  verbs: z.array(z.string().max(30)).max(20),
  limits: grantLimits.default({}),
  seconds: z
    .number()
    .positive()
    .max(1e9)
    .nullable()
    .default(3600)
    .describe("How long it lasts. null means that it never expires."),
});

export type Proposal = z.infer<typeof proposal>;

export interface GrantRequest extends Proposal {
  id: string;
  principal: string;
  reason: string;
  status: "pending" | "granted" | "denied";
  askedAt: string;
  /** What the owner gave, which may differ from what was asked. */
  granted?: Terms | null;
  /** It has been answered, but its principal has not yet been told. */
  unheard?: boolean;
}

/** Throws for terms that could not be granted. */
export function termsOf(store: Store, { on, verbs, limits, seconds }: Proposal): ReturnType<typeof resolveTerms> {
  const expiresAt = seconds === null ? null : new Date(Date.now() + 1000 * seconds).toISOString();
  return resolveTerms(store, { on, verbs, limits, expiresAt });
}

function requestsWhere(store: Store, condition: string, ...values: string[]): GrantRequest[] {
  const sql = `SELECT grantRequests.id, name AS principal, asked, status, askedAt
    FROM grantRequests JOIN principals ON principals.id = principal WHERE ${condition} ORDER BY grantRequests.rowid`;
  return store
    .all<GrantRequest & { asked: string }>(sql, ...values)
    .map(({ asked, ...row }) => ({ ...JSON.parse(asked), ...row }));
}

/** Oldest first, so that a new request never moves under the owner's pointer. */
export function pendingRequests(store: Store): GrantRequest[] {
  return requestsWhere(store, "status = 'pending'");
}

export function findRequest(store: Store, id: string): GrantRequest | undefined {
  return requestsWhere(store, "grantRequests.id = ?", id)[0];
}

function sameTerms(one: Proposal, other: Proposal): boolean {
  const comparable = ({ on, verbs, limits, seconds }: Proposal): unknown => [on, new Set(verbs), limits, seconds];
  return isDeepStrictEqual(comparable(one), comparable(other));
}

/** Whether the grant that answered a request has neither been revoked nor expired. */
export function isInForce(store: Store, caller: Principal, granted: Terms): boolean {
  return grantsOn(store, caller.id, granted.on).some(({ on, verbs, limits, expiresAt }) =>
    isDeepStrictEqual({ on, verbs, limits, expiresAt }, granted),
  );
}

/**
 * Repeating a request returns the earlier one while it is pending or its answer is undelivered. After that, it does so
 * while the grant lasts, unless there is a new reason.
 */
export function submitRequest(store: Store, caller: Principal, asked: Proposal & { reason: string }): Promise<string> {
  termsOf(store, asked);
  const isCurrent = ({ status, unheard, granted, reason }: GrantRequest): boolean =>
    status === "pending" ||
    !!unheard ||
    (!!granted && ["", reason].includes(asked.reason) && isInForce(store, caller, granted));
  return store.write(() => {
    const own = requestsWhere(store, "principals.id = ?", caller.id);
    const same = own.findLast((request) => sameTerms(request, asked));
    if (same && isCurrent(same)) return same.id;
    if (own.filter(({ status }) => status === "pending").length >= MAX_PENDING)
      throw new ArmatureError("limit", `You have ${MAX_PENDING} requests pending. Wait for the owner to answer them.`);
    const id = newId("request");
    const row = [id, caller.id, JSON.stringify(asked), new Date().toISOString()];
    store.run("INSERT INTO grantRequests VALUES (?, ?, ?, 'pending', ?)", ...row);
    return id;
  });
}

export function markNotified(store: Store, id: string): Promise<unknown> {
  return store.write(() =>
    store.run("UPDATE grantRequests SET asked = json_remove(asked, '$.unheard') WHERE id = ?", id),
  );
}

/** Only inside Store.write. With no terms, it is denied. */
export function answerRequest(store: Store, id: string, granted?: Terms): void {
  const sql = `UPDATE grantRequests SET status = ?, asked = json_set(asked, '$.granted', json(?), '$.unheard', json('true'))
    WHERE id = ? AND status = 'pending'`;
  if (!store.run(sql, granted ? "granted" : "denied", JSON.stringify(granted ?? null), id))
    throw new ArmatureError("wrong_state", "That request has been answered already, or its principal is gone.");
}
