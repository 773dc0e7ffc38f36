import type { Channels } from "../control/channels.ts";
import { ArmMachine } from "../control/machines/arm.ts";
import type { Twin } from "../control/twin.ts";
import { unitNamed } from "../control/units.ts";
import { ArmatureError } from "../core/errors.ts";
import type { Vec3 } from "../robot/geometry/vector.ts";
import type { Embodiments } from "../sim/embodiments.ts";
import type { LoadedWorld } from "../sim/loaded-world.ts";
import type { Sources } from "../sim/model/compose.ts";
import type { StateEstimate } from "../sim/twin/state-estimate.ts";
import type { Look, Moment } from "../sim/worker/spectacle.ts";
import { readWorld } from "../sim/world-files.ts";
import type { Store } from "../store/store.ts";

export interface Watched {
  /** When it changes, so has the Look. */
  key: string;
  moments: Moment[];
  cursor?: number;
  /** Where the tool went in the last rehearsal. */
  path?: Vec3[];
}

interface Services {
  store: Store;
  sources: Sources;
  embodiments: Embodiments;
  channels: Channels;
}

/** Finds the world behind what one page shows, and keeps one loaded for what has none. */
export class Showroom {
  readonly #services: Services;
  #own?: { key: string; world: Promise<LoadedWorld>; close(): void };

  constructor(services: Services) {
    this.#services = services;
  }

  look(subject: string): Promise<Look> {
    return this.#use(subject, (world) => world.call("look", {}));
  }

  async watch(subject: string, cursor: number | undefined): Promise<Watched> {
    const id = subject.slice(subject.indexOf(":") + 1);
    const channel = this.#services.channels.all().find(({ holding }) => holding.unit.split("/")[0] === id);
    const watched = await this.#use(subject, (world, belief) => world.call("watch", { cursor, belief }));
    return { ...watched, path: channel?.path };
  }

  inWorld<Result>(id: string, work: (world: LoadedWorld) => Promise<Result>): Promise<Result> {
    const { embodiments } = this.#services;
    // Using a lost one would close it before its own principal has been told.
    const embodiment = embodiments.all().find(({ embodimentId, status }) => embodimentId === id && status !== "lost");
    if (!embodiment) throw new ArmatureError("not_found", "That world has closed.");
    return embodiments.use(embodiment, work);
  }

  close(): void {
    this.#own?.close();
    this.#own = undefined;
  }

  async #use<Result>(
    subject: string,
    work: (world: LoadedWorld, belief?: StateEstimate) => Promise<Result>,
  ): Promise<Result> {
    const { store, sources, embodiments, channels } = this.#services;
    const [, kind, id = ""] = /^(\w+):(.*)$/s.exec(subject) ?? [];
    if (kind === "world") return this.inWorld(id, work);
    if (kind !== "unit") {
      const open = (): Promise<LoadedWorld> => embodiments.openIn("preview", readWorld(id, sources));
      return work(await this.#keep(subject, open));
    }
    const machine = channels.of(id)?.machine;
    if (machine instanceof ArmMachine && machine.twin) {
      const belief = await machine.belief();
      return work(await machine.twin.loaded(), belief);
    }
    const unit = unitNamed(store, id);
    if (!unit.twin) throw new ArmatureError("not_found", `${id} has no model, and so no twin to draw.`);
    return work(await this.#keep(unit.id, () => (channels.twinOf(unit) as Twin).loaded()), {});
  }

  async #keep(key: string, open: () => Promise<LoadedWorld>): Promise<LoadedWorld> {
    if (this.#own?.key !== key) {
      this.close();
      const world = open();
      const own = { key, world, close: () => void world.then((loaded) => loaded.close(), forget) };
      // One that failed to load has told its caller, and is tried again, since its file may have been mended.
      const forget = (): void => {
        if (this.#own === own) this.#own = undefined;
      };
      world.catch(forget);
      this.#own = own;
    }
    return this.#own.world;
  }
}
