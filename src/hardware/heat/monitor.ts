import { messageOf } from "../../platform/errors.ts";
import { LazyWorker } from "../../platform/lazy-worker.ts";
import type { Limits } from "../../platform/limits.ts";
import type { KeyedMutex } from "../../platform/mutex.ts";
import type { Store } from "../../platform/store/store.ts";
import { isArm } from "../../robot/profile.ts";
import { armsWithTorqueOn, clearTorqueMark, isSameDevice } from "../units/arms-with-torque.ts";
import { findUnit } from "../units/registry.ts";
import type { HeatCheckOperations } from "./check-process.ts";

const CHECK_INTERVAL_MS = 1000;
/** This many failed checks in a row are reported as a fault. */
const MAX_FAILED_CHECKS = 5;

interface Services {
  home: string;
  store: Store;
  limits: Limits;
  /** By unit. Lock it to open that unit's port. */
  ports: KeyedMutex;
  /** Whether a channel's process has the port, and so already watches the servos. */
  isAttended(unit: string): boolean;
  onFault(unit: string, message: string): void;
}

/** Goes on watching the servos of each arm that was left with its torque on, until it is limp. */
export class HeatMonitor {
  readonly #services: Services;
  readonly #timer = setInterval(() => this.#checkAll().catch(console.error), CHECK_INTERVAL_MS);
  /** By unit. */
  readonly #seen = new Map<string, { known: string[]; misses: number }>();
  #checker?: LazyWorker<HeatCheckOperations>;

  constructor(services: Services) {
    this.#services = services;
  }

  close(): void {
    clearInterval(this.#timer);
    this.#closeChecker();
  }

  #closeChecker(): void {
    this.#checker?.close();
    this.#checker = undefined;
  }

  async #checkAll(): Promise<void> {
    const { home, ports, isAttended } = this.#services;
    const names = armsWithTorqueOn(home).filter((name) => !isAttended(name));
    for (const name of this.#seen.keys()) if (!names.includes(name) && !ports.isLocked(name)) this.#seen.delete(name);
    if (!names.length && !this.#seen.size) this.#closeChecker();
    await Promise.all(names.map((name) => ports.isLocked(name) || ports.run(name, () => this.#check(name))));
  }

  async #check(name: string): Promise<void> {
    const { home, store, limits, onFault } = this.#services;
    const unit = findUnit(store, name);
    if (!unit || !isArm(unit.profile)) return clearTorqueMark(home, name);
    if (!isSameDevice(home, unit)) {
      onFault(name, `${name} was unplugged with its torque on, so its heat is not watched until a channel connects.`);
      return clearTorqueMark(home, name);
    }
    const seen = this.#seen.get(name) ?? { known: [], misses: 0 };
    this.#seen.set(name, seen);
    this.#checker ??= new LazyWorker(
      { entry: "hardware/heat/check-process.js", exitMessage: "Its check was cut short." },
      limits,
    );
    const request = { unit: { ...unit, profile: unit.profile }, known: seen.known };
    try {
      const { holds, known, faults } = await this.#checker.use((rpc) => rpc.call("check", request));
      Object.assign(seen, { known, misses: 0 });
      for (const { message } of faults) onFault(name, message);
      if (!holds) clearTorqueMark(home, name);
    } catch (error) {
      if (++seen.misses === MAX_FAILED_CHECKS)
        onFault(name, `${name} was left with its torque on, and its heat cannot be read. ${messageOf(error)}`);
    }
  }
}
