import { messageOf } from "../core/errors.ts";
import type { Limits } from "../core/limits.ts";
import { OnDemand } from "../core/on-demand.ts";
import type { TurnsByKey } from "../core/turns.ts";
import { isArm } from "../robot/profile.ts";
import type { Store } from "../store/store.ts";
import type { HeatCheckOperations } from "./heat-check.ts";
import { holdingArms, isSameDevice, unmarkHolding } from "./holding.ts";
import { findUnit } from "./units.ts";

const LOOK_EVERY_MS = 1000;
/** Failed looks in a row, after which that is reported. */
const MAX_MISSES = 5;

interface Services {
  home: string;
  store: Store;
  limits: Limits;
  /** By unit: whoever opens its port takes a turn. */
  ports: TurnsByKey;
  /** Whether a channel's process has its port, and so watches it. */
  isAttended(unit: string): boolean;
  onFault(unit: string, message: string): void;
}

/** Goes on watching the servos of each arm that was left with its torque on, until it is limp. */
export class HeatWatch {
  readonly #services: Services;
  readonly #timer = setInterval(() => this.#lookAtAll().catch(console.error), LOOK_EVERY_MS);
  /** By unit. */
  readonly #seen = new Map<string, { known: string[]; misses: number }>();
  #checker?: OnDemand<HeatCheckOperations>;

  constructor(services: Services) {
    this.#services = services;
  }

  close(): void {
    clearInterval(this.#timer);
    this.#retire();
  }

  #retire(): void {
    this.#checker?.close();
    this.#checker = undefined;
  }

  async #lookAtAll(): Promise<void> {
    const { home, ports, isAttended } = this.#services;
    const names = holdingArms(home).filter((name) => !isAttended(name));
    for (const name of this.#seen.keys()) if (!names.includes(name) && !ports.isTaken(name)) this.#seen.delete(name);
    if (!names.length && !this.#seen.size) this.#retire();
    await Promise.all(names.map((name) => ports.isTaken(name) || ports.take(name, () => this.#look(name))));
  }

  async #look(name: string): Promise<void> {
    const { home, store, limits, onFault } = this.#services;
    const unit = findUnit(store, name);
    if (!unit || !isArm(unit.profile)) return unmarkHolding(home, name);
    if (!isSameDevice(home, unit)) {
      onFault(name, `${name} was unplugged with its torque on, so its heat is not watched until a channel connects.`);
      return unmarkHolding(home, name);
    }
    const seen = this.#seen.get(name) ?? { known: [], misses: 0 };
    this.#seen.set(name, seen);
    this.#checker ??= new OnDemand({ entry: "control/heat-check.js", lost: "Its check was cut short." }, limits);
    const request = { unit: { ...unit, profile: unit.profile }, known: seen.known };
    try {
      const { holds, known, faults } = await this.#checker.use((link) => link.call("look", request));
      Object.assign(seen, { known, misses: 0 });
      for (const { message } of faults) onFault(name, message);
      if (!holds) unmarkHolding(home, name);
    } catch (error) {
      if (++seen.misses === MAX_MISSES)
        onFault(name, `${name} was left with its torque on, and its heat cannot be read. ${messageOf(error)}`);
    }
  }
}
