import type { Permission } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import type { LocateResult } from "../../sim/results.ts";
import type { StateEstimate } from "../../sim/twin/state-estimate.ts";
import type { CameraRequest, ObserveOptions } from "../../sim/world/camera.ts";
import type { Channels } from "../channels/channels.ts";
import type { Twin } from "../twin/twin.ts";
import { unitNamed } from "../units/registry.ts";
import { locateOnTable, observeUnit } from "./observe.ts";

/** `observe` and `locate` for a real unit: through its camera, or its twin's. */
export class UnitCameras {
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
    return this.#withTwin(name, async (twin, estimate) => {
      const note = estimate.joints ? undefined : "No channel is connected, so the arm is drawn at home.";
      return { note, ...(await twin.observe(estimate, { ...options, camera: undefined })), camera: "twin" };
    });
  }

  async locate(
    name: string,
    request: CameraRequest & { pixel: [number, number]; above?: number },
  ): Promise<LocateResult> {
    const { camera, width, height, pixel } = request;
    if (camera !== "twin") return locateOnTable(unitNamed(this.#store, name), request);
    return this.#withTwin(name, (twin, estimate) => twin.locate(estimate, { width, height }, pixel));
  }

  async #withTwin<Result>(
    name: string,
    look: (twin: Twin, estimate: StateEstimate) => Promise<Result>,
  ): Promise<Result> {
    const machine = this.#channels.of(name)?.machine;
    if (machine?.twin && machine.estimate) return look(machine.twin, await machine.estimate());
    const twin = this.#channels.twinOf(unitNamed(this.#store, name));
    if (!twin) throw new ArmatureError("not_found", `${name} has no model, and so no twin.`);
    return look(twin, { state: twin.stateOfObjects }).finally(() => twin.close());
  }
}
