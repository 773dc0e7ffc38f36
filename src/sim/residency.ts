import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { cancelled } from "../core/link.ts";
import type { Store } from "../store/store.ts";
import { LoadedWorld } from "./loaded-world.ts";
import type { Sources } from "./model/compose.ts";
import { SHARED, type WorkerPool, worldLost } from "./pool.ts";
import type { Snapshot } from "./worker/operations.ts";

/** In milliseconds. */
const SWEEP_EVERY = 1000;
const LONGEST_LAST_SAVE = 5000;
const TRY_MOVE_EVERY = 10;

interface Resident {
  world: Promise<LoadedWorld>;
  /** Set once `world` has resolved. */
  ready?: LoadedWorld;
  calls: number;
  usedAt: number;
  /** Calls wait for these two, since what they did to this copy would be lost. Neither rejects. */
  unloading?: Promise<void>;
  moving?: Promise<unknown>;
}

interface Stored extends Snapshot {
  group: string;
}

/** Keeps each embodiment either loaded in a worker, or, while nobody uses it, saved in the store. */
export class Residency {
  /** Hears of each new copy of an embodiment's world, before any call reaches it. It must not reject. */
  onArrival?: (id: string, world: LoadedWorld) => Promise<void>;
  readonly #residents = new Map<string, Resident>();
  readonly #store: Store;
  readonly #pool: WorkerPool;
  readonly #sources: Sources;
  readonly #log: Logger;
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_EVERY);

  constructor(store: Store, pool: WorkerPool, sources: Sources, log: Logger) {
    this.#store = store;
    this.#pool = pool;
    this.#sources = sources;
    this.#log = log;
  }

  /** `saved` is whether the store holds its snapshot. */
  statusOf(id: string, saved: boolean): "loaded" | "saved" | "lost" {
    const resident = this.#residents.get(id);
    if (resident) return resident.ready?.lost ? "lost" : "loaded";
    return saved ? "saved" : "lost";
  }

  lossOf(id: string): Error {
    return worldLost(this.#residents.get(id)?.ready?.lost ?? "The host that ran this world ended without saving it");
  }

  /** In place of any world that the embodiment has. */
  async put(id: string, world: LoadedWorld): Promise<void> {
    await this.onArrival?.(id, world);
    await this.#holdUp(id);
    this.#install(id, world);
  }

  /** Moves a world out of the shared workers, at a moment when no other call is using it. */
  async seclude(id: string, group: string, signal: AbortSignal): Promise<void> {
    const attempt = async (world: LoadedWorld): Promise<boolean> => {
      if (signal.aborted) throw cancelled();
      if (world.group !== SHARED) return true;
      const resident = this.#residents.get(id);
      if (resident?.ready !== world || resident.calls > 1) return false;
      const move = async (): Promise<void> => {
        const copy = await LoadedWorld.open(this.#pool, group, await world.call("snapshot", {}), this.#sources);
        await this.onArrival?.(id, copy);
        this.#install(id, copy);
      };
      const moved = move();
      resident.moving = moved.catch(() => Object.assign(resident, { moving: undefined }));
      await moved;
      return true;
    };
    while (!(await this.use(id, attempt))) await sleep(TRY_MOVE_EVERY);
  }

  drop(id: string): void {
    // One that failed to load has told its caller.
    this.#residents.get(id)?.world.then(
      (world) => world.close(),
      () => {},
    );
    this.#residents.delete(id);
  }

  async use<Result>(id: string, work: (world: LoadedWorld) => Promise<Result>): Promise<Result> {
    while (this.#holdUp(id)) await this.#holdUp(id);
    const resident = this.#residents.get(id) ?? this.#load(id);
    resident.calls++;
    try {
      return await work(await resident.world);
    } finally {
      resident.calls--;
      resident.usedAt = Date.now();
    }
  }

  /** Saves every world, for the next host. */
  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    const saves = Promise.all([...this.#residents].map(([id, resident]) => this.#unload(id, resident)));
    await Promise.race([saves, new Promise((resolve) => setTimeout(resolve, LONGEST_LAST_SAVE).unref())]);
  }

  #holdUp(id: string): Promise<unknown> | undefined {
    const resident = this.#residents.get(id);
    return resident?.unloading ?? resident?.moving;
  }

  #install(id: string, world: LoadedWorld): void {
    this.drop(id);
    this.#residents.set(id, { world: Promise.resolve(world), ready: world, calls: 0, usedAt: Date.now() });
  }

  #load(id: string): Resident {
    const text = this.#store.get<{ snapshot: string | null }>(
      "SELECT snapshot FROM embodiments WHERE id = ?",
      id,
    )?.snapshot;
    if (!text) throw this.lossOf(id);
    const { group, ...snapshot }: Stored = JSON.parse(text);
    const open = async (): Promise<LoadedWorld> => {
      const world = await LoadedWorld.open(this.#pool, group, snapshot, this.#sources);
      // After a crash, an old snapshot would pass for the world as its user left it.
      await this.#storeSnapshot(id, null).catch((error) => {
        world.close();
        throw error;
      });
      await this.onArrival?.(id, world);
      resident.ready = world;
      return world;
    };
    const resident: Resident = { world: open(), calls: 0, usedAt: Date.now() };
    resident.world.catch(() => this.#residents.get(id) === resident && this.#residents.delete(id));
    this.#residents.set(id, resident);
    return resident;
  }

  #unload(id: string, resident: Resident): Promise<void> {
    const save = async ({ group }: LoadedWorld, snapshot: Snapshot): Promise<void> => {
      await this.#storeSnapshot(id, JSON.stringify({ group, ...snapshot } satisfies Stored));
      this.drop(id);
    };
    const { ready } = resident;
    if (!ready || ready.lost) return Promise.resolve();
    resident.unloading ??= ready
      .call("snapshot", {})
      .then((snapshot) => save(ready, snapshot))
      .catch((error) => {
        this.#log.error(error, `World ${id} could not be saved`);
        Object.assign(resident, { unloading: undefined, usedAt: Date.now() });
      });
    return resident.unloading;
  }

  async #storeSnapshot(id: string, text: string | null): Promise<void> {
    await this.#store.write(() => this.#store.run("UPDATE embodiments SET snapshot = ? WHERE id = ?", text, id));
  }

  #sweep(): void {
    const idleSince = Date.now() - 1000 * this.#sources.limits.idleSeconds;
    for (const [id, resident] of this.#residents) {
      // The owner has removed its principal.
      if (!this.#store.get("SELECT 1 FROM embodiments WHERE id = ?", id)) this.drop(id);
      else if (!resident.calls && resident.usedAt < idleSince) void this.#unload(id, resident);
    }
  }
}
