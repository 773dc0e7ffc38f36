import type { Journal } from "../../platform/access/journal.ts";
import {
  findPrincipal,
  insertPrincipal,
  listPrincipals,
  newSecrets,
  type Principal,
  principalNamed,
} from "../../platform/access/principals.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { validate } from "../../platform/parse.ts";
import { identifier } from "../../platform/schemas.ts";
import type { Store } from "../../platform/store/store.ts";
import { remotePrincipalName } from "./pairings.ts";

const MAX_REMOTE_PRINCIPALS = 200;

/** The id, on the hub, of the principal that this remote principal represents. */
function boundTo(store: Store, name: string): string | undefined {
  const sql = "SELECT idOnHub FROM guests JOIN principals ON id = principal WHERE name = ?";
  return store.get<{ idOnHub: string }>(sql, name)?.idOnHub;
}

/** The local principal that represents one of a hub's. It starts with no grants, and its secrets are never shown. */
export async function remotePrincipalFor(
  { store, journal }: { store: Store; journal: Journal },
  hub: string,
  agent: string,
  idOnHub: string,
): Promise<Principal> {
  const name = remotePrincipalName(hub, validate(identifier, agent, "The caller's name"));
  const bind = (): void => {
    // A new hub principal with an old name inherits nothing. One that was granted before its first call is not yet
    // bound.
    if ((boundTo(store, name) ?? idOnHub) !== idOnHub) store.run("DELETE FROM principals WHERE name = ?", name);
    const known = findPrincipal(store, name);
    if (
      !known &&
      listPrincipals(store).filter((one) => one.name.endsWith(remotePrincipalName(hub, ""))).length >=
        MAX_REMOTE_PRINCIPALS
    )
      throw new ArmatureError(
        "limit",
        `${MAX_REMOTE_PRINCIPALS} of the hub's principals are known here. Ask this host's owner to remove some.`,
      );
    store.run("REPLACE INTO guests VALUES (?, ?)", (known ?? insertPrincipal(store, name, newSecrets())).id, idOnHub);
  };
  if (boundTo(store, name) !== idOnHub) await journal.recordChange(bind, () => ({ action: "guest add", name }));
  return principalNamed(store, name);
}

/** A stop must not wait for the disk or hit a limit, so an unknown caller gets a temporary principal. */
export function principalForStop(store: Store, hub: string, agent: string, idOnHub: string): Principal {
  const name = remotePrincipalName(hub, agent);
  const known = (boundTo(store, name) ?? idOnHub) === idOnHub ? findPrincipal(store, name) : undefined;
  return known ?? { id: newId("principal"), name };
}
