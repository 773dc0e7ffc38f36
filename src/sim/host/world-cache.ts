import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { monotonic } from "../../platform/clock.ts";
import { cancelled } from "../../platform/rpc.ts";
import type { Store } from "../../platform/store/store.ts";
import type { WorldSources } from "../model/compose.ts";
import type { Snapshot } from "../worker/operations.ts";
import { LoadedWorld } from "./loaded-world.ts";
import { SHARED_GROUP, type WorkerPool, worldLost } from "./worker-pool.ts";

const SWEEP_INTERVAL_MS = 1000;
const SHUTDOWN_SAVE_TIMEOUT_MS = 5000;
const MOVE_RETRY_MS = 10;

interface CachedWorld {
  world: Promise<LoadedWorld>;
  /** Set once `world` has resolved. */
  ready?: LoadedWorld;
  calls: number;
  usedAt: number;
  /** Calls wait for `unloading` and `moving`, since changes to this copy would be lost. Neither rejects. */
  unloading?: Promise<void>;
  moving?: Promise<unknown>;
}

interface StoredSnapshot extends Snapshot {
  group: string;
}

async function serializeWorld(world: LoadedWorld): Promise<string> {
  return JSON.stringify({ group: world.group, ...(await world.call("snapshot", {})) } satisfies StoredSnapshot);
}

/** Keeps each embodiment either loaded in a worker, or, while nobody uses it, saved in the store. */
export class WorldCache {
  /** Called for each newly loaded copy of a world, before any call reaches it. It must not reject. */
  onLoad?: (id: string, world: LoadedWorld) => Promise<void>;
  /** Called for each loaded world that the owner has closed, or whose principal the owner has removed. */
  onRemoval?: (id: string) => void;
  readonly #worlds = new Map<string, CachedWorld>();
  readonly #checkpointing = new Set<string>();
  readonly #store: Store;
  readonly #pool: WorkerPool;
  readonly #sources: WorldSources;
  readonly #log: Logger;
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_INTERVAL_MS);

  constructor(store: Store, pool: WorkerPool, sources: WorldSources, log: Logger) {
    this.#store = store;
    this.#pool = pool;
    this.#sources = sources;
    this.#log = log;
  }

  /** `saved` is whether the store holds its snapshot. */
  statusOf(id: string, saved: boolean): "loaded" | "saved" | "lost" {
    const cached = this.#worlds.get(id);
    if (cached) return cached.ready?.lost ? "lost" : "loaded";
    return saved ? "saved" : "lost";
  }

  lossOf(id: string): Error {
    return worldLost(this.#worlds.get(id)?.ready?.lost ?? "The host that ran this world ended without saving it");
  }

  /** Sets the embodiment's world, and closes any that it had. */
  async put(id: string, world: LoadedWorld): Promise<void> {
    await this.onLoad?.(id, world);
    await this.#pendingTransfer(id);
    this.#install(id, world);
  }

  /** Moves a world out of the shared workers, at a moment when no other call is using it. */
  async moveToGroup(id: string, group: string, signal: AbortSignal): Promise<void> {
    const attempt = async (world: LoadedWorld): Promise<boolean> => {
      if (signal.aborted) throw cancelled();
      if (world.group !== SHARED_GROUP) return true;
      const cached = this.#worlds.get(id);
      if (cached?.ready !== world || cached.calls > 1) return false;
      const move = async (): Promise<void> => {
        const copy = await LoadedWorld.open(this.#pool, group, await world.call("snapshot", {}), this.#sourcesOf(id));
        await this.onLoad?.(id, copy);
        this.#install(id, copy);
      };
      const moved = move();
      cached.moving = moved.catch(() => Object.assign(cached, { moving: undefined }));
      await moved;
      return true;
    };
    while (!(await this.use(id, attempt))) await sleep(MOVE_RETRY_MS);
  }

  drop(id: string): void {
    // If it failed to load, the call that loaded it has the error.
    this.#worlds.get(id)?.world.then(
      (world) => world.close(),
      () => {},
    );
    this.#worlds.delete(id);
  }

  async use<Result>(id: string, work: (world: LoadedWorld) => Promise<Result>): Promise<Result> {
    while (this.#pendingTransfer(id)) await this.#pendingTransfer(id);
    const cached = this.#worlds.get(id) ?? this.#load(id);
    cached.calls++;
    try {
      return await work(await cached.world);
    } finally {
      cached.calls--;
      cached.usedAt = monotonic();
    }
  }

  /** Saves every world, for the next host. */
  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    const saves = Promise.all([...this.#worlds].map(([id, cached]) => this.#unload(id, cached)));
    await Promise.race([saves, new Promise((resolve) => setTimeout(resolve, SHUTDOWN_SAVE_TIMEOUT_MS).unref())]);
  }

  #sourcesOf(id: string): WorldSources {
    const row = this.#store.get<{ principal: string }>("SELECT principal FROM embodiments WHERE id = ?", id);
    return { ...this.#sources, principal: row?.principal };
  }

  #pendingTransfer(id: string): Promise<unknown> | undefined {
    const cached = this.#worlds.get(id);
    return cached?.unloading ?? cached?.moving;
  }

  #install(id: string, world: LoadedWorld): void {
    this.drop(id);
    this.#worlds.set(id, { world: Promise.resolve(world), ready: world, calls: 0, usedAt: monotonic() });
  }

  #load(id: string): CachedWorld {
    const text = this.#store.get<{ snapshot: string | null }>(
      "SELECT snapshot FROM embodiments WHERE id = ?",
      id,
    )?.snapshot;
    if (!text) throw this.lossOf(id);
    const { group, ...snapshot }: StoredSnapshot = JSON.parse(text);
    const open = async (): Promise<LoadedWorld> => {
      const world = await LoadedWorld.open(this.#pool, group, snapshot, this.#sourcesOf(id));
      // Clear the snapshot. After a crash, a stale one would be mistaken for the world's latest state.
      await this.#storeSnapshot(id, null).catch((error) => {
        world.close();
        throw error;
      });
      await this.onLoad?.(id, world);
      cached.ready = world;
      return world;
    };
    const cached: CachedWorld = { world: open(), calls: 0, usedAt: monotonic() };
    cached.world.catch(() => this.#worlds.get(id) === cached && this.#worlds.delete(id));
    this.#worlds.set(id, cached);
    return cached;
  }

  #unload(id: string, cached: CachedWorld): Promise<void> {
    const save = async (text: string): Promise<void> => {
      await this.#storeSnapshot(id, text);
      this.drop(id);
    };
    const { ready } = cached;
    if (!ready || ready.lost) return Promise.resolve();
    cached.unloading ??= serializeWorld(ready)
      .then(save)
      .catch((error) => {
        this.#log.error(error, `World ${id} could not be saved`);
        Object.assign(cached, { unloading: undefined, usedAt: monotonic() });
      });
    return cached.unloading;
  }

  async #storeSnapshot(id: string, text: string | null): Promise<void> {
    await this.#store.write(() => this.#store.run("UPDATE embodiments SET snapshot = ? WHERE id = ?", text, id));
  }

  #sweep(): void {
    const idleSince = monotonic() - 1000 * this.#sources.limits.idleSeconds;
    for (const [id, cached] of this.#worlds) {
      if (!this.#store.get("SELECT 1 FROM embodiments WHERE id = ?", id)) {
        this.onRemoval?.(id);
        this.drop(id);
      } else if (!cached.calls && cached.usedAt < idleSince) void this.#unload(id, cached);
    }
    const wanted = this.#store.all<{ id: string }>(
      "SELECT embodiment AS id FROM worldCheckpoints WHERE snapshot IS NULL",
    );
    for (const { id } of wanted) if (!this.#checkpointing.has(id)) void this.#checkpoint(id);
  }

  /**
   * Saves a world's present state for a backup. If it is not loaded, or cannot be saved, the request's row is deleted.
   */
  async #checkpoint(id: string): Promise<void> {
    const store = this.#store;
    this.#checkpointing.add(id);
    const world = await this.#worlds.get(id)?.world.catch(() => undefined);
    const text = world && (await serializeWorld(world).catch(() => undefined));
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
