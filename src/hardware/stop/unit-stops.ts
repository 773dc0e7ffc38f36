import { type ArmatureError, messageOf } from "../../platform/errors.ts";
import type { KeyedMutex } from "../../platform/mutex.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Channel } from "../channels/channel.ts";
import type { UnitConnection } from "../units/connection.ts";
import { findUnit, isAlive, type Unit } from "../units/registry.ts";
import { stopAbandoned, stopDirectly } from "./direct-stop.ts";
import { unconfirmed } from "./not-stopped-warning.ts";
import { readStopAddresses, removeStopAddress } from "./stop-socket.ts";

interface Services {
  home: string;
  store: Store;
  /** By unit. Lock it to open that unit's port. */
  ports: KeyedMutex;
  connectionOf(unit: string): UnitConnection | undefined;
  /** Resolves once no channel of the unit is closing. */
  closed(unit: string): Promise<void>;
  onFault(unit: string, message: string): void;
}

/** Stops real units, through their channels or else over their ports, and finds out whether they have stopped. */
export class UnitStops {
  readonly #services: Services;
  /** By unit. A second stop joins the first. */
  readonly #direct = new Map<string, Promise<string | undefined>>();

  constructor(services: Services) {
    this.#services = services;
    // A machine whose process died with the last host may still be at work.
    for (const { unit, pid } of readStopAddresses(services.home))
      if (!isAlive(pid)) void services.ports.run(unit, () => this.#overPort(unit, stopAbandoned));
  }

  /** Sends the stop at once. Resolves to undefined if the machine is known to be at rest, or else to a warning. */
  stop(name: string, channel: Channel | undefined, cause: ArmatureError): Promise<string | undefined> {
    return this.#confirm(name, channel, cause).catch((error) => unconfirmed(name, messageOf(error)));
  }

  async #confirm(name: string, channel: Channel | undefined, cause: ArmatureError): Promise<string | undefined> {
    const { connectionOf, closed, ports } = this.#services;
    const connection = connectionOf(name);
    const wasConnected = connection?.isConnected;
    connection?.abortOpening(cause);
    const failure = await channel?.stop(cause);
    if (channel && wasConnected && (connection.isConnected || !failure)) return failure && unconfirmed(name, failure);
    await connection?.released;
    await closed(name);
    const stopWithPortLocked = async (): Promise<string | undefined> => {
      // A channel may have connected while this waited.
      const current = connectionOf(name);
      return current?.isConnected ? current.halt(cause).then(() => undefined) : this.#overPort(name, stopDirectly);
    };
    const direct =
      this.#direct.get(name) ?? ports.run(name, stopWithPortLocked).finally(() => this.#direct.delete(name));
    this.#direct.set(name, direct);
    return direct;
  }

  async #overPort(name: string, stop: (unit: Unit) => Promise<void>): Promise<string | undefined> {
    const { store, home, onFault } = this.#services;
    try {
      const unit = findUnit(store, name);
      if (unit) await stop(unit);
      removeStopAddress(home, name);
      return undefined;
    } catch (error) {
      const problem = unconfirmed(name, messageOf(error));
      onFault(name, problem);
      return problem;
    }
  }
}
