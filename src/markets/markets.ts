import type { Gate } from "../access/gate.ts";
import type { Limits } from "../core/limits.ts";
import type { Store } from "../store/store.ts";
import type { Desk } from "./desk.ts";

/** Loads the desk when it is first used. */
export class Markets {
  readonly #open: () => Promise<Desk>;
  #desk?: Promise<Desk>;

  constructor(store: Store, gate: Gate, limits: Limits) {
    this.#open = async () => new (await import("./desk.ts")).Desk(store, gate, limits);
  }

  desk(): Promise<Desk> {
    this.#desk ??= this.#open();
    return this.#desk;
  }

  async close(): Promise<void> {
    await (await this.#desk)?.close();
  }
}
