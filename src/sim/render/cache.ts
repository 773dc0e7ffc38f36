import { heap } from "./heap.ts";
import type { Address } from "./kernel.ts";

/** For all scenes together: the still shadows of a large scene, and about four views at 640×480. */
const CACHE_BYTES = 24 * 2 ** 20;

/** At most half the budget, so that one render's two entries, its shadows and its view, never evict each other. */
export const MAX_ENTRY_BYTES = CACHE_BYTES / 2;

interface Entry {
  owner: object;
  key: string;
  address: Address;
  bytes: number;
}

/** An LRU cache of heap blocks whose contents can be rendered again. */
class Cache {
  #entries: Entry[] = [];

  find(owner: object, key: string): Address | undefined {
    const index = this.#entries.findIndex((entry) => entry.owner === owner && entry.key === key);
    if (index < 0) return undefined;
    const [entry] = this.#entries.splice(index, 1);
    this.#entries.push(entry);
    return entry.address;
  }

  add(owner: object, key: string, bytes: number): Address {
    let total = this.#entries.reduce((sum, entry) => sum + entry.bytes, bytes);
    while (total > CACHE_BYTES && this.#entries.length > 0) {
      const [oldest] = this.#entries.splice(0, 1);
      heap.free(oldest.address);
      total -= oldest.bytes;
    }
    const address = heap.allocate(bytes);
    this.#entries.push({ owner, key, address, bytes });
    return address;
  }

  forget(owner: object): void {
    for (const entry of this.#entries) if (entry.owner === owner) heap.free(entry.address);
    this.#entries = this.#entries.filter((entry) => entry.owner !== owner);
  }
}

export const cache = new Cache();
