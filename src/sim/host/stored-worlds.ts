// The rows of running worlds in the store, for the host and for the owner's commands.
import type { Store } from "../../platform/store/store.ts";
import type { WorldThreads } from "./world-threads.ts";

export interface Embodiment {
  embodimentId: string;
  threadId: string;
  world: string;
  launchedAt: string;
  status: "loaded" | "saved" | "lost";
}

export type StoredWorld = Embodiment & {
  principal: string;
  /** Whether it closes when the script that launched it ends. */
  closesWithScript: boolean;
};

/** Every principal's worlds. One with no snapshot is loaded if a host is running, and lost otherwise. */
export function storedWorlds(store: Store, hostRuns: boolean): StoredWorld[] {
  const sql = `SELECT embodiments.id AS embodimentId, name AS principal, thread AS threadId, world, launchedAt,
      iif(snapshot IS NULL, ?, 'saved') AS status, script
    FROM embodiments JOIN principals ON principals.id = principal LEFT JOIN scriptWorlds ON embodiment = embodiments.id
    ORDER BY embodiments.rowid`;
  return store
    .all<Omit<StoredWorld, "closesWithScript"> & { script: string | null }>(sql, hostRuns ? "loaded" : "lost")
    .map(({ script, ...world }) => ({ ...world, closesWithScript: script !== null }));
}

/** Only inside Store.write. */
export function deleteWorld(
  store: Store,
  threads: WorldThreads,
  { embodimentId, threadId, status }: Pick<Embodiment, "embodimentId" | "threadId" | "status">,
): void {
  if (!store.run("DELETE FROM embodiments WHERE id = ?", embodimentId)) return;
  threads.record(threadId, { type: status === "lost" ? "lost" : "closed", embodimentId });
  if (!store.get("SELECT 1 FROM embodiments WHERE thread = ?", threadId)) threads.emptied(threadId);
}
