import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { monotonic } from "../core/clock.ts";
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

async function storedForm(world: LoadedWorld): Promise<string> {
  return JSON.stringify({ group: world.group, ...(await world.call("snapshot", {})) } satisfies Stored);
}

/** Keeps each embodiment either loaded in a worker, or, while nobody uses it, saved in the store. */
export class Residency {
  /** Hears of each new copy of an embodiment's world, before any call reaches it. It must not reject. */
  onArrival?: (id: string, world: LoadedWorld) => Promise<void>;
  /** Hears of each loaded world that the owner has closed, or whose principal the owner has removed. */
  onRemoval?: (id: string) => void;
  readonly #residents = new Map<string, Resident>();
  readonly #checkpointing = new Set<string>();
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
        const copy = await LoadedWorld.open(this.#pool, group, await world.call("snapshot", {}), this.#sourcesOf(id));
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
      resident.usedAt = monotonic();
    }
  }

  /** Saves every world, for the next host. */
  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    const saves = Promise.all([...this.#residents].map(([id, resident]) => this.#unload(id, resident)));
    await Promise.race([saves, new Promise((resolve) => setTimeout(resolve, LONGEST_LAST_SAVE).unref())]);
  }

  #sourcesOf(id: string): Sources {
    const row = this.#store.get<{ principal: string }>("SELECT principal FROM embodiments WHERE id = ?", id);
    return { ...this.#sources, principal: row?.principal };
  }

  #holdUp(id: string): Promise<unknown> | undefined {
    const resident = this.#residents.get(id);
    return resident?.unloading ?? resident?.moving;
  }

  #install(id: string, world: LoadedWorld): void {
    this.drop(id);
    this.#residents.set(id, { world: Promise.resolve(world), ready: world, calls: 0, usedAt: monotonic() });
  }

  #load(id: string): Resident {
    const text = this.#store.get<{ snapshot: string | null }>(
      "SELECT snapshot FROM embodiments WHERE id = ?",
      id,
    )?.snapshot;
    if (!text) throw this.lossOf(id);
    const { group, ...snapshot }: Stored = JSON.parse(text);
    const open = async (): Promise<LoadedWorld> => {
      const world = await LoadedWorld.open(this.#pool, group, snapshot, this.#sourcesOf(id));
      // After a crash, an old snapshot would pass for the world as its user left it.
      await this.#storeSnapshot(id, null).catch((error) => {
        world.close();
        throw error;
      });
      await this.onArrival?.(id, world);
      resident.ready = world;
      return world;
    };
    const resident: Resident = { world: open(), calls: 0, usedAt: monotonic() };
    resident.world.catch(() => this.#residents.get(id) === resident && this.#residents.delete(id));
    this.#residents.set(id, resident);
    return resident;
  }

  #unload(id: string, resident: Resident): Promise<void> {
    const save = async (text: string): Promise<void> => {
      await this.#storeSnapshot(id, text);
      this.drop(id);
    };
    const { ready } = resident;
    if (!ready || ready.lost) return Promise.resolve();
    resident.unloading ??= storedForm(ready)
      .then(save)
      .catch((error) => {
        this.#log.error(error, `World ${id} could not be saved`);
        Object.assign(resident, { unloading: undefined, usedAt: monotonic() });
      });
    return resident.unloading;
  }

  async #storeSnapshot(id: string, text: string | null): Promise<void> {
    await this.#store.write(() => this.#store.run("UPDATE embodiments SET snapshot = ? WHERE id = ?", text, id));
  }

  #sweep(): void {
    const idleSince = monotonic() - 1000 * this.#sources.limits.idleSeconds;
    for (const [id, resident] of this.#residents) {
      if (!this.#store.get("SELECT 1 FROM embodiments WHERE id = ?", id)) {
        this.onRemoval?.(id);
        this.drop(id);
      } else if (!resident.calls && resident.usedAt < idleSince) void this.#unload(id, resident);
    }
    const wanted = this.#store.all<{ id: string }>(
      "SELECT embodiment AS id FROM worldCheckpoints WHERE snapshot IS NULL",
    );
    for (const { id } of wanted) if (!this.#checkpointing.has(id)) void this.#checkpoint(id);
  }

  /** Gives a backup a world as it is now. For one that is not loaded, or cannot be saved, the row goes. */
  async #checkpoint(id: string): Promise<void> {
    const store = this.#store;
    this.#checkpointing.add(id);
    const world = await this.#residents.get(id)?.world.catch(() => undefined);
    const text = world && (await storedForm(world).catch(() => undefined));
    await store
      .write(() =>
        text
          ? store.run("UPDATE worldCheckpoints SET snapshot = ? WHERE embodiment = ?", text, id)
          : store.run("DELETE FROM worldCheckpoints WHERE embodiment = ?", id),
      )
      .catch((error) => this.#log.error(error, `World ${id} could not be saved for a backup`));
    this.#checkpointing.delete(id);
  }
}
