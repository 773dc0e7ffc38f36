import type { Grant } from "../../access/grants.ts";
import { monotonic } from "../../core/clock.ts";
import type { Store } from "../../store/store.ts";

/** In milliseconds. */
const CHECK_EVERY = 200;

/** What lets a lasting connection stay open. */
interface Warrant {
  /** Warrants with the same key stand or fall together. */
  key: string;
  /** Throws if it no longer holds. */
  check(): Grant[];
  end(cause: unknown): void;
}

/** Ends the connections whose secret or grant is gone. */
export class Warrants {
  readonly #store: Store;
  readonly #held = new Set<Warrant>();
  readonly #timer = setInterval(() => this.enforce(), CHECK_EVERY).unref();
  #version?: number;
  /** On the monotonic clock: when to check again though nothing has changed. */
  #nextCheck = Infinity;

  constructor(store: Store) {
    this.#store = store;
  }

  /** Returns what lets go of it. */
  hold(warrant: Warrant): () => void {
    this.#noteExpiry(warrant.check());
    this.#held.add(warrant);
    return () => this.#held.delete(warrant);
  }

  /** Cheap enough for every delivery: only the owner's process changes grants, and SQLite counts others' commits. */
  enforce(): void {
    if (!this.#held.size) return;
    const version = this.#store.get<{ data_version: number }>("SELECT * FROM pragma_data_version")?.data_version;
    if (version === this.#version && monotonic() < this.#nextCheck) return;
    this.#version = version;
    this.#nextCheck = Infinity;
    const standing = new Set<string>();
    for (const warrant of this.#held) {
      try {
        if (!standing.has(warrant.key)) this.#noteExpiry(warrant.check());
        standing.add(warrant.key);
      } catch (cause) {
        this.#held.delete(warrant);
        warrant.end(cause);
      }
    }
  }

  close(): void {
    clearInterval(this.#timer);
    this.#held.clear();
  }

  #noteExpiry(grants: Grant[]): void {
    // The grants themselves decide when they have expired, whatever is done to the date meanwhile.
    if (grants.some(({ expiresAt }) => expiresAt)) this.#nextCheck = monotonic() + CHECK_EVERY / 2;
  }
}
