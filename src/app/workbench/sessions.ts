import { randomBytes } from "node:crypto";
import { sha256 } from "../../platform/access/journal.ts";
import { TICKET_TTL_MS } from "../../platform/access/principals.ts";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";

/** In milliseconds: how long a session lasts with no page connected. */
const SESSION_IDLE_TIMEOUT_MS = 12 * 3600_000;

export function notTheOwner(): ArmatureError {
  return new ArmatureError(
    "unauthenticated",
    "The workbench is the owner's. Its link works once, and only briefly: run `armature open` for a new one.",
  );
}

/** They end with the host: a page may later offer its secret to whatever program has the port. */
export class Sessions {
  readonly #store: Store;
  /** When each was last used, by its hash. */
  readonly #usedAt = new Map<string, number>();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Takes a link's ticket, or a session that is still good. */
  async enter(secret = ""): Promise<string> {
    if (this.renew(secret)) return secret;
    const ticket = [sha256(secret), Date.now(), TICKET_TTL_MS];
    // One that seems to come from the future is void: the clock was set back, and its age is not known.
    const where = "FROM workbenchTickets WHERE hash = ? AND expiresAt - ? BETWEEN 1 AND ?";
    // Looked for first, so that a wrong one costs no write.
    const spent =
      this.#store.get(`SELECT 1 ${where}`, ...ticket) &&
      (await this.#store.write(() => this.#store.run(`DELETE ${where}`, ...ticket)));
    if (!spent) throw notTheOwner();
    const session = randomBytes(32).toString("hex");
    this.#usedAt.set(sha256(session), monotonic());
    return session;
  }

  renew(session = ""): boolean {
    const hash = sha256(session);
    const isGood = monotonic() - (this.#usedAt.get(hash) ?? -Infinity) < SESSION_IDLE_TIMEOUT_MS;
    if (isGood) this.#usedAt.set(hash, monotonic());
    return isGood;
  }

  /** Its page has closed. The absence counts from now, however long it was connected. */
  leave(session: string): void {
    this.#usedAt.set(sha256(session), monotonic());
  }
}
