import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Principal } from "../../platform/access/principals.ts";
import { monotonic } from "../../platform/clock.ts";
import type { Limits } from "../../platform/limits.ts";
import { RECONNECT_INTERVAL_MS } from "../../platform/protocol.ts";
import type { Store } from "../../platform/store/store.ts";

const SWEEP_INTERVAL_MS = 1000;
/** How long a live script gets to reconnect when its principal is at its limit of worlds. */
const MIN_RECONNECT_MS = 3 * RECONNECT_INTERVAL_MS;

interface Row {
  embodimentId: string;
  threadId: string;
  principal: string;
  script: string;
}

const keyOf = (principal: string, script: string): string => `${principal}/${script}`;

/**
 * Closes the worlds of a script that has ended. An SDK keeps a connection open for as long as its process lives, and
 * opens it again after a restart of the host.
 */
export class ScriptWorlds {
  readonly #store: Store;
  readonly #limits: Limits;
  readonly #log: Logger;
  readonly #closeWorld: (world: Row) => Promise<void>;
  readonly #connections = new Set<{ key: string }>();
  /** On the monotonic clock, for each script that has worlds and no connection. */
  #absentSince = new Map<string, number>();
  #sweeper?: NodeJS.Timeout = setInterval(() => this.#sweepQuietly(), SWEEP_INTERVAL_MS);

  constructor(store: Store, limits: Limits, log: Logger, closeWorld: (world: Row) => Promise<void>) {
    this.#store = store;
    this.#limits = limits;
    this.#log = log;
    this.#closeWorld = closeWorld;
    this.#absent();
  }

  /** Only inside Store.write. A world in a thread that has an agent is that agent's to use, and stays. */
  add(embodimentId: string, threadId: string, script: string): void {
    const sql = "INSERT INTO scriptWorlds SELECT ?, ? WHERE NOT EXISTS (SELECT 1 FROM threadAgents WHERE thread = ?)";
    this.#store.run(sql, embodimentId, script, threadId);
  }

  /** Returns what to call when the connection ends. `ended` is false if the network may be to blame. */
  connect(caller: Principal, script: string): (ended: boolean) => void {
    const connection = { key: keyOf(caller.id, script) };
    this.#connections.add(connection);
    this.#absentSince.delete(connection.key);
    return (ended) => {
      this.#connections.delete(connection);
      if (!this.#sweeper) return;
      this.#absentSince.set(connection.key, ended ? -Infinity : monotonic());
      this.#sweepQuietly();
    };
  }

  /** For a principal at its limit of worlds: closes those of its longest-absent script, after only a short wait. */
  async makeRoom(caller: Principal): Promise<void> {
    const own = (): (Row & { since: number })[] => this.#absent().filter(({ principal }) => principal === caller.id);
    const earliest = Math.min(...own().map(({ since }) => since));
    if (earliest === Infinity) return;
    await sleep(Math.max(0, earliest + MIN_RECONNECT_MS - monotonic()));
    await Promise.all(own().map((world) => world.since <= earliest && this.#closeWorld(world)));
  }

  /** Call before a shutdown, which ends connections whose scripts are still alive. */
  stop(): void {
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }

  /** The worlds of scripts that have no connection. */
  #absent(): (Row & { since: number })[] {
    const sql = `SELECT id AS embodimentId, thread AS threadId, principal, script
      FROM scriptWorlds JOIN embodiments ON id = embodiment`;
    const [connected, now] = [new Set([...this.#connections].map(({ key }) => key)), monotonic()];
    const worlds = this.#store.all<Row>(sql).flatMap((row) => {
      const key = keyOf(row.principal, row.script);
      return connected.has(key) ? [] : { ...row, key, since: this.#absentSince.get(key) ?? now };
    });
    this.#absentSince = new Map(worlds.map(({ key, since }) => [key, since]));
    return worlds;
  }

  #sweepQuietly(): void {
    this.#sweep().catch((error) => this.#log.error(error));
  }

  async #sweep(): Promise<void> {
    const deadline = monotonic() - 1000 * this.#limits.reconnectSeconds;
    for (const world of this.#absent().filter(({ since }) => since <= deadline))
      await this.#closeWorld(world).catch((error) => {
        this.#log.error(error, `World ${world.embodimentId} could not be closed`);
        this.#absentSince.delete(keyOf(world.principal, world.script));
      });
  }
}
