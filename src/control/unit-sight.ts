import type { Permission } from "../access/grants.ts";
import type { Principal } from "../access/principals.ts";
import { ArmatureError } from "../core/errors.ts";
import type { LocateResult } from "../sim/results.ts";
import type { StateEstimate } from "../sim/twin/state-estimate.ts";
import type { ObserveOptions, Shot } from "../sim/world/sight.ts";
import type { Store } from "../store/store.ts";
import type { Channels } from "./channels.ts";
import { ArmMachine } from "./machines/arm.ts";
import { locateOnTable, observeUnit } from "./sight.ts";
import type { Twin } from "./twin.ts";
import { unitNamed } from "./units.ts";

/** `observe` and `locate` for a real unit: through its camera, or its twin's. */
export class UnitSight {
  readonly #store: Store;
  readonly #channels: Channels;

  constructor(store: Store, channels: Channels) {
    this.#store = store;
    this.#channels = channels;
  }

  permission(caller: Principal, unit: string): Permission {
    return this.#channels.permission(caller, unit, "read");
  }

  observe(name: string, options: ObserveOptions): Promise<object> {
    if (options.camera !== "twin") return observeUnit(unitNamed(this.#store, name), options);
    return this.#withTwin(name, async (twin, belief) => {
      const note = belief.joints ? undefined : "No channel is connected, so the arm is drawn at home.";
      return { note, ...(await twin.observe(belief, { ...options, camera: undefined })), camera: "twin" };
    });
  }

  async locate(name: string, request: Shot & { pixel: [number, number]; above?: number }): Promise<LocateResult> {
    const { camera, width, height, pixel } = request;
    if (camera !== "twin") return locateOnTable(unitNamed(this.#store, name), request);
    return this.#withTwin(name, (twin, belief) => twin.locate(belief, { width, height }, pixel));
  }

  async #withTwin<Result>(name: string, look: (twin: Twin, belief: StateEstimate) => Promise<Result>): Promise<Result> {
    const machine = this.#channels.of(name)?.machine;
    if (machine instanceof ArmMachine && machine.twin) return look(machine.twin, await machine.belief());
    const twin = this.#channels.twinOf(unitNamed(this.#store, name));
    if (!twin) throw new ArmatureError("not_found", `${name} has no model, and so no twin.`);
    return look(twin, { state: twin.stateOfObjects }).finally(() => twin.close());
  }
}
