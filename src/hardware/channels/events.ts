import { EventEmitter, once } from "node:events";

const MAX_KEPT_EVENTS = 1000;
const FIRST_READ_EVENTS = 20;

export interface ChannelEvent {
  cursor: number;
  at: string;
  type: string;
  [detail: string]: unknown;
}

/** A channel's recent events. */
export class ChannelEvents {
  cursor = 0;
  readonly #kept: ChannelEvent[] = [];
  readonly #changes = new EventEmitter().setMaxListeners(0);

  add(type: string, details: object = {}): void {
    if (this.#kept.push({ cursor: ++this.cursor, at: new Date().toISOString(), type, ...details }) > MAX_KEPT_EVENTS)
      this.#kept.shift();
    this.#changes.emit("change");
  }

  since(cursor = this.cursor - FIRST_READ_EVENTS): ChannelEvent[] {
    return this.#kept.filter((event) => event.cursor > cursor);
  }

  /** Resolves when `enough` returns true, which is tried at each event, or when the time is up or `signal` aborts. */
  async wait(enough: () => boolean, seconds: number, signal: AbortSignal): Promise<void> {
    const over = new AbortController();
    const end = (): void => over.abort();
    const timer = setTimeout(end, 1000 * seconds);
    signal.addEventListener("abort", end);
    while (seconds > 0 && !enough() && !over.signal.aborted)
      await once(this.#changes, "change", { signal: over.signal }).catch(end);
    clearTimeout(timer);
    signal.removeEventListener("abort", end);
  }
}
