import type { Channels } from "../../hardware/channels/channels.ts";
import type { Twin } from "../../hardware/twin/twin.ts";
import { unitNamed } from "../../hardware/units/registry.ts";
import { ArmatureError } from "../../platform/errors.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import type { Embodiments } from "../../sim/host/embodiments.ts";
import type { LoadedWorld } from "../../sim/host/loaded-world.ts";
import type { WorldSources } from "../../sim/model/compose.ts";
import type { StateEstimate } from "../../sim/twin/state-estimate.ts";
import type { ViewerFrame, ViewerScene } from "../../sim/worker/viewer-feed.ts";
import { readWorld } from "../../sim/world-files.ts";

export interface Watched {
  /** Changes whenever the world's appearance does. */
  key: string;
  viewerFrames: ViewerFrame[];
  cursor?: number;
  /** Where the tool went in the last rehearsal. */
  path?: Vec3[];
}

interface Services {
  store: Store;
  sources: WorldSources;
  embodiments: Embodiments;
  channels: Channels;
}

/**
 * Finds the world that one page shows. For a preview, or a unit with no open channel, it keeps a world of its own
 * loaded.
 */
export class WorldViews {
  readonly #services: Services;
  #preview?: { key: string; world: Promise<LoadedWorld>; close(): void };

  constructor(services: Services) {
    this.#services = services;
  }

  viewerScene(subject: string): Promise<ViewerScene> {
    return this.#use(subject, (world) => world.call("viewerScene", {}));
  }

  async watch(subject: string, cursor: number | undefined): Promise<Watched> {
    const id = subject.slice(subject.indexOf(":") + 1);
    const channel = this.#services.channels.all().find(({ ownership }) => ownership.unit.split("/")[0] === id);
    const watched = await this.#use(subject, (world, estimate) => world.call("viewerFrames", { cursor, estimate }));
    return { ...watched, path: channel?.path };
  }

  inWorld<Result>(id: string, work: (world: LoadedWorld) => Promise<Result>): Promise<Result> {
    const { embodiments } = this.#services;
    // Using a lost world would close it before its principal has been told.
    const embodiment = embodiments.all().find(({ embodimentId, status }) => embodimentId === id && status !== "lost");
    if (!embodiment) throw new ArmatureError("not_found", "That world has closed.");
    return embodiments.use(embodiment, work);
  }

  close(): void {
    this.#preview?.close();
    this.#preview = undefined;
  }

  async #use<Result>(
    subject: string,
    work: (world: LoadedWorld, estimate?: StateEstimate) => Promise<Result>,
  ): Promise<Result> {
    const { store, sources, embodiments, channels } = this.#services;
    const [, kind, id = ""] = /^(\w+):(.*)$/s.exec(subject) ?? [];
    if (kind === "world") return this.inWorld(id, work);
    if (kind !== "unit") {
      const open = (): Promise<LoadedWorld> => embodiments.openIn("preview", readWorld(id, sources));
      return work(await this.#loadPreview(subject, open));
    }
    const machine = channels.of(id)?.machine;
    if (machine?.twin && machine.estimate) {
      const estimate = await machine.estimate();
      return work(await machine.twin.loaded(), estimate);
    }
    const unit = unitNamed(store, id);
    if (!unit.twin) throw new ArmatureError("not_found", `${id} has no model, and so no twin to draw.`);
    return work(await this.#loadPreview(unit.id, () => (channels.twinOf(unit) as Twin).loaded()), {});
  }

  async #loadPreview(key: string, open: () => Promise<LoadedWorld>): Promise<LoadedWorld> {
    if (this.#preview?.key !== key) {
      this.close();
      const world = open();
      const own = { key, world, close: () => void world.then((loaded) => loaded.close(), forget) };
      // After a failed load, try again next time, since the file may have been fixed.
      const forget = (): void => {
        if (this.#preview === own) this.#preview = undefined;
      };
      world.catch(forget);
      this.#preview = own;
    }
    return this.#preview.world;
  }
}
