import type { Permission } from "../../platform/access/grants.ts";
import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError, unknownName } from "../../platform/errors.ts";
import type { Limits } from "../../platform/limits.ts";
import { isLargePicture } from "../../platform/picture-memory.ts";
import type { Store } from "../../platform/store/store.ts";
import { checkPictureSize } from "../../sim/arguments.ts";
import type { Embodiments } from "../../sim/host/embodiments.ts";
import type { LoadedWorld } from "../../sim/host/loaded-world.ts";
import type { LocateResult } from "../../sim/results.ts";
import type { StateEstimate } from "../../sim/twin/state-estimate.ts";
import type { CameraRequest, ObserveOptions } from "../../sim/world/camera.ts";
import type { Channel } from "../channels/channel.ts";
import { type Channels, simulatedParts } from "../channels/channels.ts";
import type { Twin } from "../twin/twin.ts";
import { unitNamed } from "../units/registry.ts";
import type { Cameras } from "./cameras.ts";
import { type CameraFeed, type FeedOptions, realFeed, simulatedFeed } from "./feed.ts";
import { cameraOf, locateOnTable, observeUnit } from "./observe.ts";

interface UnitCameraServices {
  store: Store;
  limits: Limits;
  channels: Channels;
  cameras: Cameras;
  embodiments: Embodiments;
}

/** What a unit's cameras show: single pictures for `observe` and `locate`, and feeds. */
export class UnitCameras {
  readonly #services: UnitCameraServices;
  readonly #store: Store;
  readonly #channels: Channels;

  constructor(services: UnitCameraServices) {
    this.#services = services;
    this.#store = services.store;
    this.#channels = services.channels;
  }

  /** The cameras of a channel's real unit, or of its robot's world. */
  async namesOf(channel: Channel): Promise<string[]> {
    const { unit } = channel.ownership;
    const embodimentId = simulatedParts(unit)?.embodimentId;
    if (!embodimentId) return unitNamed(this.#store, unit).cameras?.map(({ name }) => name) ?? [];
    return (await this.#inWorld(channel, (world) => world.call("describe", { embodimentId }))).cameras;
  }

  /** The caller closes the feed. */
  async open(channel: Channel, name: string, options: FeedOptions): Promise<CameraFeed> {
    const { cameras, limits } = this.#services;
    const { unit } = channel.ownership;
    checkPictureSize(options, limits);
    if (isLargePicture(options))
      throw new ArmatureError("limit", "A feed's frames may have as many pixels as 1920×1080. Ask for smaller ones.");
    if (!simulatedParts(unit)) return realFeed(cameras, cameraOf(unitNamed(this.#store, unit), name), options);
    const names = await this.namesOf(channel);
    if (!names.includes(name)) throw unknownName("camera", name, names);
    return simulatedFeed((work) => this.#inWorld(channel, work), name, options);
  }

  permission(caller: Principal, unit: string): Permission {
    return this.#channels.permission(caller, unit, "read");
  }

  observe(name: string, options: ObserveOptions): Promise<object> {
    if (options.camera !== "twin") return observeUnit(this.#services.cameras, unitNamed(this.#store, name), options);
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

  async #inWorld<Result>({ ownership }: Channel, work: (world: LoadedWorld) => Promise<Result>): Promise<Result> {
    const { embodiments } = this.#services;
    const { embodimentId } = simulatedParts(ownership.unit) ?? {};
    return embodiments.use(
      embodiments.find({ caller: ownership.holder, memory: { worlds: [] } }, { embodimentId }),
      work,
    );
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
