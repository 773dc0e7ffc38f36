import type { Store } from "../store/store.ts";
import type { Journal } from "./journal.ts";

/** Voids the credential and the grants of the owner's session with this id, or of all of them. */
export async function endOwnerSessions(store: Store, journal: Journal, id?: string): Promise<void> {
  const sql = "SELECT id, grants FROM ownerSessions WHERE id = coalesce(?, id)";
  for (const session of store.all<{ id: string; grants: string }>(sql, id ?? null)) {
    const end = (): void => {
      store.run("DELETE FROM grants WHERE id IN (SELECT value FROM json_each(?))", session.grants);
      store.run("DELETE FROM ownerSessions WHERE id = ?", session.id);
    };
    await journal.recordChange(end, () => ({ action: "session end", session: session.id }));
  }
}
