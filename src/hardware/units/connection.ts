import type { ArmatureError } from "../../platform/errors.ts";
import type { KeyedMutex } from "../../platform/mutex.ts";
import { disconnected } from "../drivers/serial-port.ts";
import type { Order } from "../machines/machine.ts";
import { type ChannelHooks, PortProcess, type StopRouter } from "../port-process/handle.ts";
import type { PortStatus } from "../port-process/session.ts";
import type { Unit } from "./registry.ts";

export interface ConnectionServices {
  home: string;
  stopRouter: StopRouter;
  /** By unit. Lock it to open that unit's port. */
  ports: KeyedMutex;
}

/** A channel's connection to a real unit. It starts the port's process, and starts a new one after a disconnection. */
export class UnitConnection {
  #process?: PortProcess;
  /** Resolves when the previous process has ended. */
  #released: Promise<void> = Promise.resolve();
  #connecting?: Promise<void>;
  #last: PortStatus = { linesDone: 0 };
  #opening = new AbortController();
  readonly #open: (signal: AbortSignal) => Promise<void>;

  constructor(unit: Unit, { home, stopRouter, ports }: ConnectionServices, hooks: ChannelHooks) {
    const onStop: ChannelHooks["onStop"] = (cause) => {
      if (cause.details.fault === "disconnected") void this.#release();
      hooks.onStop(cause);
    };
    this.#open = (signal) =>
      ports.run(unit.name, async () => {
        this.#process ??= await PortProcess.open(unit, home, stopRouter, { ...hooks, onStop }, signal);
      });
  }

  get isConnected(): boolean {
    return this.#process !== undefined;
  }

  /** Resolves once the process of a lost connection has let go of the port. */
  get released(): Promise<void> {
    return this.#released;
  }

  /** At most a tenth of a second old, while it is connected. */
  get status(): PortStatus {
    return this.#process?.status ?? this.#last;
  }

  /** It throws if the unit is disconnected. */
  get rpc(): PortProcess["rpc"] {
    if (!this.#process) throw disconnected("it has not been armed again since the connection was lost");
    return this.#process.rpc;
  }

  connect(): Promise<void> {
    const { signal } = this.#opening;
    this.#connecting = this.#released.then(() => this.#open(signal));
    return this.#connecting;
  }

  /** The handshake with a running machine can take seconds, and a stop must not wait that long for the port. */
  abortOpening(cause: ArmatureError): void {
    this.#opening.abort(cause);
    this.#opening = new AbortController();
  }

  /** Undefined while it is disconnected: an old reading must not pass for a fresh one. */
  async refresh(): Promise<PortStatus | undefined> {
    return this.#process?.refresh().catch(() => undefined);
  }

  async arm({ askedAt }: Order, maxSpeed: number): Promise<void> {
    await this.connect();
    await this.rpc.call("arm", { askedAt, maxSpeed });
  }

  async halt(cause: ArmatureError): Promise<void> {
    await (this.#process?.rpc.call("stop", cause.toBody()) ?? this.#released);
  }

  async close(): Promise<void> {
    // Otherwise a process that is still starting would keep the port. `connect` reports its own failure.
    await this.#connecting?.catch(() => {});
    await this.#release();
  }

  #release(): Promise<void> {
    this.#last = this.status;
    this.#released = this.#process?.close() ?? this.#released;
    this.#process = undefined;
    return this.#released;
  }
}
