import type { Store } from "../../platform/store/store.ts";
import type { StartedRun } from "./channel.ts";
import { simulatedParts } from "./channels.ts";

/** Saves the run in the `runs` table. Unlike the journal's record, no motion waits for this write. */
export async function logRun(store: Store, { id, channel, program, source, ended }: StartedRun): Promise<void> {
  const { holder, unit } = channel.ownership;
  const simulated = simulatedParts(unit);
  const world = simulated
    ? (store.get<{ world: string }>("SELECT world FROM embodiments WHERE id = ?", simulated.embodimentId)?.world ?? "")
    : null;
  const row = [id, holder.id, unit, world, program, source.path ?? null, new Date().toISOString()];
  const write = (sql: string, ...values: (string | null)[]): Promise<number> =>
    store.write(() => store.run(sql, ...values));
  await Promise.all([
    write("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, 'running', ?, NULL)", ...row),
    ended.then(({ status }) =>
      write("UPDATE runs SET status = ?, endedAt = ? WHERE id = ?", status, new Date().toISOString(), id),
    ),
  ]);
}
