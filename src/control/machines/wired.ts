import type { ArmatureError } from "../../core/errors.ts";
import type { TurnsByKey } from "../../core/turns.ts";
import { disconnected } from "../../drivers/port.ts";
import type { Order } from "../machine.ts";
import type { Status } from "../process/main.ts";
import type { Unit } from "../units.ts";
import { type Owning, type Switchboard, Wire } from "../wire.ts";

export interface WireServices {
  home: string;
  switchboard: Switchboard;
  /** By unit: whoever opens its port takes a turn. */
  ports: TurnsByKey;
}

/** What all real machines share: a process that holds the port, and that is started anew after the unit was lost. */
export class Wired {
  #wire?: Wire;
  /** The last wire's end. */
  #gone: Promise<void> = Promise.resolve();
  #connecting?: Promise<void>;
  #last: Status = { linesDone: 0 };
  #opening = new AbortController();
  readonly #open: (signal: AbortSignal) => Promise<void>;

  constructor(unit: Unit, { home, switchboard, ports }: WireServices, owning: Owning) {
    const onStop: Owning["onStop"] = (cause) => {
      if (cause.details.fault === "disconnected") void this.#letGo();
      owning.onStop(cause);
    };
    this.#open = (signal) =>
      ports.take(unit.name, async () => {
        this.#wire ??= await Wire.open(unit, home, switchboard, { ...owning, onStop }, signal);
      });
  }

  get isConnected(): boolean {
    return this.#wire !== undefined;
  }

  /** Resolves once the process of a lost connection has let go of the port. */
  get released(): Promise<void> {
    return this.#gone;
  }

  /** At most a tenth of a second old, while it is connected. */
  get status(): Status {
    return this.#wire?.status ?? this.#last;
  }

  /** It throws if the unit is disconnected. */
  get link(): Wire["link"] {
    if (!this.#wire) throw disconnected("it has not been armed since it was lost");
    return this.#wire.link;
  }

  connect(): Promise<void> {
    const { signal } = this.#opening;
    this.#connecting = this.#gone.then(() => this.#open(signal));
    return this.#connecting;
  }

  /** A machine that is at work can take seconds to greet, and a stop must not wait behind that for the port. */
  abortOpening(cause: ArmatureError): void {
    this.#opening.abort(cause);
    this.#opening = new AbortController();
  }

  /** Undefined while it is disconnected: an old reading must not pass for a fresh one. */
  async refresh(): Promise<Status | undefined> {
    return this.#wire?.refresh().catch(() => undefined);
  }

  async arm({ askedAt }: Order, maxSpeed: number): Promise<void> {
    await this.connect();
    await this.link.call("arm", { askedAt, maxSpeed });
  }

  async halt(cause: ArmatureError): Promise<void> {
    await (this.#wire?.link.call("stop", cause.toBody()) ?? this.#gone);
  }

  async close(): Promise<void> {
    // A process that is still starting would otherwise keep the port. If it fails, whoever connects is told.
    await this.#connecting?.catch(() => {});
    await this.#letGo();
  }

  #letGo(): Promise<void> {
    this.#last = this.status;
    this.#gone = this.#wire?.close() ?? this.#gone;
    this.#wire = undefined;
    return this.#gone;
  }
}
