import { randomBytes } from "node:crypto";
import { TICKET_TTL_MS } from "../../platform/access/principals.ts";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import type { Store } from "../../platform/store/store.ts";

/** How long a session lasts with no page connected. */
const SESSION_IDLE_TIMEOUT_MS = 12 * 3600_000;

export function notTheOwner(): ArmatureError {
  return new ArmatureError(
    "unauthenticated",
    "The workbench is the owner's. Its link works once, and only briefly: run `armature open` for a new one.",
  );
}

/** Sessions end with the host, since a page may later send its secret to whatever program has taken the port. */
export class Sessions {
  readonly #store: Store;
  /** When each was last used, by its hash. */
  readonly #usedAt = new Map<string, number>();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Accepts a link's ticket or a valid session, and returns the session. */
  async enter(secret = ""): Promise<string> {
    if (this.renew(secret)) return secret;
    const ticket = [sha256(secret), Date.now(), TICKET_TTL_MS];
    // A ticket issued in the future is invalid: the clock was set back, so its age is unknown.
    const where = "FROM workbenchTickets WHERE hash = ? AND expiresAt - ? BETWEEN 1 AND ?";
    // Read before deleting, so that a wrong ticket costs no write.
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

  /** Call when its page closes. The idle time counts from now. */
  leave(session: string): void {
    this.#usedAt.set(sha256(session), monotonic());
  }
}
