import type { Grant } from "../../../platform/access/grants.ts";
import { monotonic } from "../../../platform/clock.ts";
import type { Store } from "../../../platform/store/store.ts";

const CHECK_INTERVAL_MS = 200;

/** The access that a long-lived connection needs to stay open. */
interface AccessCheck {
  /** Checks with the same key have the same result, so only one of them is run. */
  key: string;
  /** Throws if access has ended. */
  check(): Grant[];
  end(cause: unknown): void;
}

/** Ends the connections whose secret or grant is gone. */
export class AccessChecks {
  readonly #store: Store;
  readonly #held = new Set<AccessCheck>();
  readonly #timer = setInterval(() => this.enforce(), CHECK_INTERVAL_MS).unref();
  #version?: number;
  /** On the monotonic clock: when to check again though nothing has changed. */
  #nextCheck = Infinity;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Returns a function that removes the check. */
  hold(access: AccessCheck): () => void {
    this.#noteExpiry(access.check());
    this.#held.add(access);
    return () => this.#held.delete(access);
  }

  /** Cheap enough for every delivery: only the owner's process changes grants, and SQLite counts others' commits. */
  enforce(): void {
    if (!this.#held.size) return;
    const version = this.#store.get<{ data_version: number }>("SELECT * FROM pragma_data_version")?.data_version;
    if (version === this.#version && monotonic() < this.#nextCheck) return;
    this.#version = version;
    this.#nextCheck = Infinity;
    const valid = new Set<string>();
    for (const access of this.#held) {
      try {
        if (!valid.has(access.key)) this.#noteExpiry(access.check());
        valid.add(access.key);
      } catch (cause) {
        this.#held.delete(access);
        access.end(cause);
      }
    }
  }

  close(): void {
    clearInterval(this.#timer);
    this.#held.clear();
  }

  #noteExpiry(grants: Grant[]): void {
    // The grants themselves decide when they have expired, whatever is done to the date meanwhile.
    if (grants.some(({ expiresAt }) => expiresAt)) this.#nextCheck = monotonic() + CHECK_INTERVAL_MS / 2;
  }
}
