import { randomBytes } from "node:crypto";
import { ArmatureError, quoted } from "../errors.ts";
import { sha256 } from "../hash.ts";
import { newId } from "../ids.ts";
import { checkName } from "../parse.ts";
import type { Home } from "../store/home.ts";
import { Store } from "../store/store.ts";
import { allGrants, checkTerms, DEFAULT_TERMS, type Grant, insertGrant, type Terms } from "./grants.ts";
import { Journal } from "./journal.ts";
import {
  findPrincipal,
  insertPrincipal,
  newSecrets,
  OWNER_PRINCIPAL,
  type Principal,
  principalNamed,
  type Secrets,
  TICKET_TTL_MS,
} from "./principals.ts";

const OWNER_TERMS: Terms[] = [
  { on: "chat:*", verbs: ["manage"], limits: {}, expiresAt: null },
  { on: "file:**", verbs: ["read", "write"], limits: {}, expiresAt: null },
];

export type NamedSecrets = { name: string } & Secrets;

/** Operations that only a person may perform. The import rules keep this file out of all code that agents can call. */
export class Owner {
  readonly store: Store;
  readonly journal: Journal;

  static async open(home: Home): Promise<Owner> {
    return new Owner(await Store.open(home), home);
  }

  private constructor(store: Store, home: Home) {
    this.store = store;
    this.journal = new Journal(store, home);
  }

  async addPrincipal(name: string): Promise<NamedSecrets> {
    checkName(name);
    return this.#addPrincipal(name, DEFAULT_TERMS);
  }

  /** Adds a hub's principal before its first call, so that it can be given grants. */
  async addRemotePrincipal(name: string): Promise<void> {
    await this.#addPrincipal(name, []);
  }

  /** The owner's own principal. It is created on first use, and its secrets are never shown. */
  async self(): Promise<Principal> {
    if (!findPrincipal(this.store, OWNER_PRINCIPAL))
      await this.#addPrincipal(OWNER_PRINCIPAL, [...DEFAULT_TERMS, ...OWNER_TERMS]).catch((error) => {
        // Two calls may have raced to make it.
        if (!findPrincipal(this.store, OWNER_PRINCIPAL)) throw error;
      });
    return principalNamed(this.store, OWNER_PRINCIPAL);
  }

  /** Returns the secret of a single-use link to the workbench. */
  async issueTicket(): Promise<string> {
    const ticket = randomBytes(32).toString("hex");
    const issue = (): void => {
      this.store.run("DELETE FROM workbenchTickets WHERE expiresAt < ?", Date.now());
      this.store.run("INSERT INTO workbenchTickets VALUES (?, ?)", sha256(ticket), Date.now() + TICKET_TTL_MS);
    };
    await this.journal.recordChange(issue, () => ({ action: "open" }));
    return ticket;
  }

  /**
   * Lets a command call the host as the owner. Its credential and grants end when the client with its id disconnects.
   * `termsNow` runs in the same transaction.
   */
  async beginSession(
    command: string,
    expiresAt: string,
    termsNow: () => Terms[],
  ): Promise<{ id: string; credential: string }> {
    const [self, id, { credential }] = [await this.self(), newId("session"), newSecrets()];
    const begin = (): Grant[] => {
      const grants = termsNow().map((terms) => insertGrant(this.store, self, { ...terms, expiresAt }));
      const row = [id, sha256(credential), JSON.stringify(grants.map((grant) => grant.id)), expiresAt];
      this.store.run("INSERT INTO ownerSessions VALUES (?, ?, ?, ?)", ...row);
      return grants;
    };
    await this.journal.recordChange(begin, (grants) => ({ action: command, session: id, grants }));
    return { id, credential };
  }

  async #addPrincipal(name: string, initialTerms: Terms[]): Promise<NamedSecrets> {
    const secrets = newSecrets();
    const add = (): Grant[] => {
      if (findPrincipal(this.store, name))
        throw new ArmatureError(
          "wrong_state",
          `There is already a principal ${name}. Choose another name, or get new secrets with \`armature principal rotate ${name}\`.`,
        );
      const principal = insertPrincipal(this.store, name, secrets);
      return initialTerms.map((terms) => insertGrant(this.store, principal, terms));
    };
    await this.journal.recordChange(add, (grants) => ({ action: "principal add", name, grants }));
    return { name, ...secrets };
  }

  async removePrincipal(name: string): Promise<void> {
    const remove = (): number =>
      this.store.run("DELETE FROM principals WHERE id = ?", principalNamed(this.store, name).id);
    await this.journal.recordChange(remove, () => ({ action: "principal remove", name }));
  }

  rotateSecrets(name: string): Promise<NamedSecrets> {
    const rotate = (): NamedSecrets => {
      const principal = principalNamed(this.store, name);
      const secrets = newSecrets();
      const hashes = [sha256(secrets.credential), sha256(secrets.apiKey)];
      this.store.run("UPDATE principals SET credentialHash = ?, apiKeyHash = ? WHERE id = ?", ...hashes, principal.id);
      return { name: principal.name, ...secrets };
    };
    return this.journal.recordChange(rotate, () => ({ action: "principal rotate", name }));
  }

  /** `alongside` runs first, in the same transaction. */
  addGrant(name: string, terms: Terms, alongside?: () => void): Promise<Grant> {
    checkTerms(terms);
    const add = (): Grant => {
      alongside?.();
      return insertGrant(this.store, principalNamed(this.store, name), terms);
    };
    return this.journal.recordChange(add, (grant) => ({ action: "grant add", grant }));
  }

  revokeGrant(id: string): Promise<Grant> {
    const revoke = (): Grant => {
      const grant = allGrants(this.store).find((one) => one.id === id);
      if (!grant) throw new ArmatureError("not_found", `There is no grant ${quoted(id)}. See \`armature grant list\`.`);
      this.store.run("DELETE FROM grants WHERE id = ?", id);
      return grant;
    };
    return this.journal.recordChange(revoke, (grant) => ({ action: "grant revoke", grant }));
  }

  close(): void {
    this.journal.close();
    this.store.close();
  }
}
