import type { Gate } from "../../../platform/access/gate.ts";
import { allows, grantsInForce } from "../../../platform/access/grants.ts";
import type { Principal } from "../../../platform/access/principals.ts";
import type { Store } from "../../../platform/store/store.ts";
import { MANAGE_CHAT, READ_CHAT } from "../permissions.ts";

/** What a principal may see at this moment. */
export interface ReadAccess {
  manages: boolean;
  /** Whose units' events it may read. */
  audiences: string[];
}

/** A real unit's events are for principals with a grant on it. A simulated unit's are only for its holder. */
export function audienceOf(target: string, holder: string): string {
  return target === "sim:*" ? `sim:${holder}` : target;
}

/** It throws if the principal may no longer read. */
export function readAccessOf({ store, gate }: { store: Store; gate: Gate }, caller: Principal): ReadAccess {
  const grants = grantsInForce(store, caller.id);
  if (!grants.some((grant) => allows(grant, READ_CHAT))) gate.check(caller, READ_CHAT);
  const units = grants.filter((grant) => allows(grant, { on: "unit:*", verb: "read" }));
  return {
    manages: grants.some((grant) => allows(grant, MANAGE_CHAT)),
    audiences: [...new Set(units.map(({ on }) => audienceOf(on, caller.id)))],
  };
}
