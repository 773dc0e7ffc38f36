import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { type Limits, overLimit } from "../../platform/limits.ts";
import type { Store } from "../../platform/store/store.ts";
import { oneLine, parseAddress, personOf } from "./addresses.ts";

export interface Contact {
  contactId: string;
  address: string;
  name: string;
}

export type Suppression = "optedOut" | "bounced";

const SELECT = "SELECT id AS contactId, address, name FROM outreachContacts WHERE principal = ?";

/** Only inside Store.write. */
export function checkQuota(store: Store, limits: Limits, caller: Principal, what: "Contacts" | "Conversations"): void {
  const max = limits.contactsPerPrincipal;
  if (store.get(`SELECT 1 FROM outreach${what} WHERE principal = ? LIMIT 1 OFFSET ?`, caller.id, max - 1))
    throw overLimit("contactsPerPrincipal", max, `You have ${max} ${what.toLowerCase()}`, "Use those");
}

export function identify(store: Store, limits: Limits, caller: Principal, text: string, given = ""): Promise<Contact> {
  const { address, name: label } = parseAddress(text);
  return store.write(() => {
    const known = store.get<Contact>(`${SELECT} AND address = ?`, caller.id, address);
    if (!known) checkQuota(store, limits, caller, "Contacts");
    const [contactId, name] = [known?.contactId ?? newId("contact"), oneLine(given) || label || known?.name || ""];
    store.run("INSERT OR REPLACE INTO outreachContacts VALUES (?, ?, ?, ?)", contactId, caller.id, address, name);
    return { contactId, address, name };
  });
}

export function contactOf(store: Store, caller: Principal, id: string): Contact {
  const contact = store.get<Contact>(`${SELECT} AND id = ?`, caller.id, id);
  if (contact) return contact;
  throw new ArmatureError("not_found", `You have no contact ${quoted(id)}. Get its contactId from outreach_identify.`);
}

/**
 * Only inside Store.write. It cannot be undone. An opt-out covers all of the person's addresses. A bounce covers only
 * that address, since a server without plus-tags refuses ann+x@ and still accepts ann@.
 */
export function suppress(store: Store, address: string, ending: Suppression): void {
  const key = ending === "optedOut" ? personOf(address) : address;
  store.run("INSERT OR IGNORE INTO outreachEndings VALUES (?, ?, ?)", key, ending, Date.now());
}

export function suppressionOf(store: Store, address: string): Suppression | undefined {
  const sql = `SELECT ending FROM outreachEndings
    WHERE (address = ? AND ending = 'optedOut') OR (address = ? AND ending = 'bounced') ORDER BY ending DESC`;
  return store.get<{ ending: Suppression }>(sql, personOf(address), address)?.ending;
}

export function checkNotSuppressed(store: Store, address: string): void {
  const ending = suppressionOf(store, address);
  if (!ending) return;
  const cause = ending === "optedOut" ? "has opted out" : "does not exist, according to its server";
  throw new ArmatureError("forbidden", `${address} ${cause}, so no mail goes there again. Nothing was sent.`);
}
