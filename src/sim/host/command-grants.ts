import type { Logger } from "pino";
import type { Gate } from "../../platform/access/gate.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { COMMAND } from "../arguments.ts";
import type { Embodiment, Embodiments } from "./embodiments.ts";

const SUPERVISE_INTERVAL_MS = 50;

interface Watch {
  caller: Principal;
  calls: number;
  lapsed: boolean;
}

function grantEnded(): ArmatureError {
  return new ArmatureError(
    "forbidden",
    "The grant to command simulated worlds was revoked or has expired, so the world was stopped. Ask the owner.",
  );
}

/**
 * Stops a principal's worlds when it loses the verb `command` on sim:*. A world is watched after its last call too,
 * since with its clock running, a robot goes on towards its targets.
 */
export class CommandGrants {
  readonly #gate: Gate;
  readonly #embodiments: Embodiments;
  readonly #log: Logger;
  /** By principal id. */
  readonly #watches = new Map<string, Watch>();
  readonly #timer = setInterval(
    () => this.#supervise().catch((error) => this.#log.error(error)),
    SUPERVISE_INTERVAL_MS,
  );

  constructor(gate: Gate, embodiments: Embodiments, log: Logger) {
    this.#gate = gate;
    this.#embodiments = embodiments;
    this.#log = log;
  }

  /** For work that the gate has just allowed under that verb. */
  async watch<Result>(caller: Principal, work: () => Result | Promise<Result>): Promise<Result> {
    const watch = this.#watches.get(caller.id) ?? { caller, calls: 0, lapsed: false };
    this.#watches.set(caller.id, watch);
    watch.calls++;
    try {
      return await work();
    } catch (error) {
      throw watch.lapsed ? grantEnded() : error;
    } finally {
      watch.calls--;
    }
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #supervise(): Promise<void> {
    for (const [id, watch] of this.#watches) {
      const loaded = this.#embodiments.list(watch.caller).filter(({ status }) => status === "loaded");
      const lapsed = !this.#gate.meets(watch.caller)(COMMAND);
      if (lapsed || (!loaded.length && !watch.calls)) this.#watches.delete(id);
      if (!lapsed) continue;
      watch.lapsed = true;
      for (const embodiment of loaded) this.#stop(embodiment).catch((error) => this.#log.error(error));
    }
  }

  async #stop(embodiment: Embodiment): Promise<void> {
    const embodiments = this.#embodiments;
    embodiments.endPrograms(embodiment.embodimentId, "the end of a grant", grantEnded());
    await embodiments.stop(embodiment);
    await embodiments.use(embodiment, (world) => world.call("act", { action: { name: "pause", payload: {} } }));
  }
}
