import type { Logger } from "pino";
import type { Gate } from "../../platform/access/gate.ts";
import type { GrantSnapshot } from "../../platform/access/grant-watcher.ts";
import { allows } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError } from "../../platform/errors.ts";
import { COMMAND } from "../arguments.ts";
import type { Embodiment, Embodiments } from "./embodiments.ts";

const SUPERVISE_INTERVAL_MS = 50;

interface Watch {
  caller: Principal;
  calls: number;
  grantEnded: boolean;
  /** The store as it was when the caller was last seen to have a loaded world. */
  seenIn?: GrantSnapshot;
}

function grantEndedError(): ArmatureError {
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
  readonly #stopWatching: () => void;

  constructor(gate: Gate, embodiments: Embodiments, log: Logger) {
    this.#gate = gate;
    this.#embodiments = embodiments;
    this.#log = log;
    this.#stopWatching = gate.grantWatcher.watch(SUPERVISE_INTERVAL_MS, () => {
      this.#supervise().catch((error) => log.error(error));
    });
  }

  /** For work that the gate has just allowed under that verb. */
  async watch<Result>(caller: Principal, work: () => Result | Promise<Result>): Promise<Result> {
    const watch = this.#watches.get(caller.id) ?? { caller, calls: 0, grantEnded: false };
    this.#watches.set(caller.id, watch);
    watch.calls++;
    try {
      return await work();
    } catch (error) {
      throw watch.grantEnded ? grantEndedError() : error;
    } finally {
      watch.calls--;
    }
  }

  close(): void {
    this.#stopWatching();
  }

  async #supervise(): Promise<void> {
    if (!this.#watches.size) return;
    const snapshot = this.#gate.grantWatcher.snapshot();
    for (const [id, watch] of this.#watches) {
      if (!snapshot.grantsOf(id).some((grant) => allows(grant, COMMAND))) {
        const loaded = this.#loadedWorlds(watch.caller);
        this.#watches.delete(id);
        watch.grantEnded = true;
        for (const embodiment of loaded) this.#stop(embodiment).catch((error) => this.#log.error(error));
      } else if (!watch.calls && watch.seenIn !== snapshot) {
        if (this.#loadedWorlds(watch.caller).length) watch.seenIn = snapshot;
        else this.#watches.delete(id);
      }
    }
  }

  #loadedWorlds(caller: Principal): Embodiment[] {
    return this.#embodiments.list(caller).filter(({ status }) => status === "loaded");
  }

  async #stop(embodiment: Embodiment): Promise<void> {
    const embodiments = this.#embodiments;
    embodiments.endPrograms(embodiment.embodimentId, "the end of a grant", grantEndedError());
    await embodiments.stop(embodiment);
    await embodiments.use(embodiment, (world) => world.call("act", { action: { name: "pause", payload: {} } }));
  }
}
