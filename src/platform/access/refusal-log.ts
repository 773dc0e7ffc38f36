import type { ArmatureError } from "../errors.ts";
import type { Event } from "./journal.ts";

const FLUSH_INTERVAL_MS = 60_000;

/**
 * Journals the first refusal of each kind at once, and repeats as one count a minute, so refusals cannot fill the disk.
 */
export class RefusalLog {
  readonly #record: (event: Event) => Promise<unknown>;
  readonly #repeats = new Map<string, { event: Event; count: number }>();
  readonly #timer = setInterval(() => void this.#flush(), FLUSH_INTERVAL_MS).unref();

  constructor(record: (event: Event) => Promise<unknown>) {
    this.#record = record;
  }

  /** `tool` is one of a fixed set of names, never the caller's own text. */
  async add(principal: string | null, tool: string | null, { code, message }: ArmatureError): Promise<void> {
    const event: Event = { type: "refused", principal, tool, code };
    const key = JSON.stringify(event);
    const repeat = this.#repeats.get(key);
    if (repeat) repeat.count++;
    else {
      this.#repeats.set(key, { event, count: 0 });
      await this.#record({ ...event, message: message.slice(0, 300), count: 1 });
    }
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#flush();
  }

  async #flush(): Promise<void> {
    const repeats = [...this.#repeats.values()].filter(({ count }) => count > 0);
    this.#repeats.clear();
    for (const { event, count } of repeats) await this.#record({ ...event, count });
  }
}
