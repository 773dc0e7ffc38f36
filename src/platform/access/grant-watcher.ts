import { MAX_TIMER_MS, monotonic } from "../clock.ts";
import type { Store } from "../store/store.ts";
import { deadlineOf, type Grant, grantsInForce } from "./grants.ts";

/**
 * The first number changes at each commit by another connection, such as the command line's. The second counts our own.
 */
const STORE_VERSION = "SELECT data_version || ' ' || total_changes() AS version FROM pragma_data_version";

/** The store as it is now. Use it within one turn of the event loop, and do not change what it returns. */
export interface GrantSnapshot {
  /** A principal's grants in force. */
  grantsOf(principalId: string): Grant[];
  /** For anything else that depends only on the store and the grants. `read` runs once for each key. */
  cached<Value>(key: string, read: () => Value): Value;
}

/**
 * For work that must end when its grant does. However much is watched, a check costs one small query, and grants are
 * read again only after a commit or an expiry.
 */
export class GrantWatcher {
  readonly #store: Store;
  readonly #listeners = new Set<() => void>();
  #current?: { version: string | undefined; snapshot: GrantSnapshot };
  /** When the first grant in the snapshot expires. Either clock may get there first, as after a suspend. */
  #expiry = { monotonic: Infinity, wall: Infinity };
  #expiryTimer?: NodeJS.Timeout;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Calls `listener` at this interval, and also when a grant that has been read expires. Returns what ends that. */
  watch(intervalMs: number, listener: () => void): () => void {
    const timer = setInterval(listener, intervalMs).unref();
    this.#listeners.add(listener);
    return () => {
      clearInterval(timer);
      this.#listeners.delete(listener);
    };
  }

  /** The same object for as long as nothing can have changed. It throws if the store cannot be read. */
  snapshot(): GrantSnapshot {
    const version = this.#store.get<{ version: string }>(STORE_VERSION)?.version;
    if (this.#current && this.#current.version === version && this.#msToExpiry() > 0) return this.#current.snapshot;
    clearTimeout(this.#expiryTimer);
    this.#expiry = { monotonic: Infinity, wall: Infinity };
    const values = new Map<string, unknown>();
    const cached = <Value>(key: string, read: () => Value): Value => values.getOrInsertComputed(key, read) as Value;
    const grantsOf = (principalId: string): Grant[] => cached(`grants ${principalId}`, () => this.#read(principalId));
    this.#current = { version, snapshot: { grantsOf, cached } };
    return this.#current.snapshot;
  }

  #read(principalId: string): Grant[] {
    const grants = grantsInForce(this.#store, principalId);
    for (const grant of grants) {
      if (grant.expiresAt === null) continue;
      this.#expiry.monotonic = Math.min(this.#expiry.monotonic, deadlineOf(grant));
      this.#expiry.wall = Math.min(this.#expiry.wall, Date.parse(grant.expiresAt));
    }
    clearTimeout(this.#expiryTimer);
    // A timer can fire up to a millisecond early.
    const delayMs = Math.max(0, Math.ceil(this.#msToExpiry())) + 1;
    if (delayMs <= MAX_TIMER_MS) this.#expiryTimer = setTimeout(() => this.#notify(), delayMs).unref();
    return grants;
  }

  #msToExpiry(): number {
    return Math.min(this.#expiry.monotonic - monotonic(), this.#expiry.wall - Date.now());
  }

  #notify(): void {
    for (const listener of this.#listeners) listener();
  }
}
