// The orders that have outlived the grants under which they were placed.
import { type Grant, grantsInForce } from "../../platform/access/grants.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Trader } from "./orders.ts";
import { allVenues } from "./venues.ts";

export interface UngrantedOrder {
  /** A removed principal's name is its id. */
  trader: Trader;
  orderId: string;
}

/**
 * Those that may still be open, oldest first. Orders on a removed venue are left out, since they cannot be cancelled.
 */
export function ungrantedOrders(
  store: Store,
  grantsOf = (principalId: string): Grant[] => grantsInForce(store, principalId),
): UngrantedOrder[] {
  const sql = `SELECT marketOrders.id AS orderId, account, principal AS id, coalesce(name, principal) AS name,
      (SELECT json_group_array(grantId) FROM orderGrants WHERE orderGrants.orderId = marketOrders.id) AS placedUnder
    FROM marketOrders INDEXED BY marketOrdersPending LEFT JOIN principals ON principals.id = principal
    WHERE status IN ('open', 'unknown') ORDER BY marketOrders.rowid`;
  const pending = store.all<Record<"orderId" | "account" | "id" | "name" | "placedUnder", string>>(sql);
  if (!pending.length) return [];
  const venues = allVenues(store);
  const inForce = new Set(
    [...new Set(pending.map(({ id }) => id))]
      .flatMap((id) => grantsOf(id))
      .flatMap(({ id, verbs }) => (verbs.includes("order") ? id : [])),
  );
  return pending.flatMap(({ orderId, account, id, name, placedUnder }) => {
    const venue = venues.find((one) => one.id === account);
    const granted = JSON.parse(placedUnder).some((grantId: string) => inForce.has(grantId));
    return venue && !granted ? { trader: { caller: { id, name }, venue }, orderId } : [];
  });
}
