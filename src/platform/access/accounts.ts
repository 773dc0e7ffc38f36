import { findNamed } from "../errors.ts";
import { newId } from "../ids.ts";
import type { Store } from "../store/store.ts";

/** An account is the target of the grants on `KIND:NAME`. */
export type AccountKind = "outreach" | "market" | "policy";

/** A mail account, market venue or policy server that the owner has set up, without its secrets. `id` changes whenever it does. */
export type Account<Settings = object> = Settings & { id: string; name: string };

const NOUNS = { outreach: "outreach account", market: "market venue", policy: "policy" };

export function accountsOf<Settings = object>(store: Store, kind: AccountKind): Account<Settings>[] {
  return store
    .all<{ record: string }>("SELECT record FROM accounts WHERE kind = ? ORDER BY name", kind)
    .map(({ record }) => JSON.parse(record));
}

export function accountNamed<Settings = object>(store: Store, kind: AccountKind, name: string): Account<Settings> {
  return findNamed(NOUNS[kind], name, accountsOf<Settings>(store, kind));
}

/** Stored apart from the account, so that code which displays an account cannot leak them. */
export function secretsOf(store: Store, { id }: Account): Record<string, string> {
  return JSON.parse(store.get<{ secrets: string }>("SELECT secrets FROM accounts WHERE id = ?", id)?.secrets ?? "{}");
}

/** Redacts text from a server or its client library, either of which may echo the secrets that it was sent. */
export function withoutSecrets(text: string, secrets: string[]): string {
  return secrets
    .filter(Boolean)
    .flatMap((secret) => [
      secret,
      encodeURIComponent(secret),
      Buffer.from(secret).toString("base64"),
      JSON.stringify(secret).slice(1, -1),
    ])
    .sort((one, other) => other.length - one.length)
    .reduce((rest, secret) => rest.replaceAll(secret, "[secret]"), text);
}

/** Only inside Store.write. Deletes existing grants on that name, since they were made for the old account. */
export function saveAccount(
  store: Store,
  kind: AccountKind,
  account: { name: string },
  secrets: Record<string, string>,
): void {
  removeAccount(store, kind, account.name);
  const id = newId("account");
  const row = [id, kind, account.name, JSON.stringify({ ...account, id }), JSON.stringify(secrets)];
  store.run("INSERT INTO accounts VALUES (?, ?, ?, ?, ?)", ...row);
}

/** Only inside Store.write. */
export function removeAccount(store: Store, kind: AccountKind, name: string): void {
  store.run("DELETE FROM accounts WHERE kind = ? AND name = ?", kind, name);
  store.run("DELETE FROM grants WHERE target = ? COLLATE NOCASE", `${kind}:${name}`);
}
