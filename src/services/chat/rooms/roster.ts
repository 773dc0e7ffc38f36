import type { Principal } from "../../../platform/access/principals.ts";
import { ArmatureError, quoted } from "../../../platform/errors.ts";
import { type Limits, overLimit } from "../../../platform/limits.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { RoomLog } from "./log.ts";
import type { Agent } from "./schemas.ts";

const IDLE_TIMEOUT_MS = 5 * 60_000;

export interface RosterEntry {
  name: string;
  /** null once its principal has been removed. */
  principal: string | null;
  /** Direct messages up to this id were an earlier holder's. */
  heldSince: number;
  readThrough: number;
}

/** Who owns each name in a room, and who is present. Call the methods that write only inside Store.write. */
export class Roster {
  readonly #store: Store;
  readonly #log: RoomLog;
  readonly #limits: Limits;
  readonly #now: () => number;

  constructor(store: Store, log: RoomLog, limits: Limits, now: () => number) {
    this.#store = store;
    this.#log = log;
    this.#limits = limits;
    this.#now = now;
  }

  find(room: string, name: string): RosterEntry | undefined {
    return this.#store.get<RosterEntry>("SELECT * FROM roomNames WHERE room = ? AND name = ?", room, name);
  }

  heldBy(principal: Principal, room: string): RosterEntry[] {
    return this.#store.all<RosterEntry>("SELECT * FROM roomNames WHERE principal = ? AND room = ?", principal.id, room);
  }

  present(room: string): Agent[] {
    const sql = "SELECT name, role, lastSeen FROM roomNames WHERE room = ? AND joined AND lastSeen > ? ORDER BY rowid";
    return this.#store
      .all<{ name: string; role: string; lastSeen: number }>(sql, room, this.#now() - IDLE_TIMEOUT_MS)
      .map(({ name, role, lastSeen }) => ({ name, role, last_seen: new Date(lastSeen).toISOString() }));
  }

  /** Marks the name as present, and gives it to the principal if it has no owner. */
  enter(principal: Principal, room: string, name: string, role?: string): RosterEntry {
    const known = this.find(room, name);
    if (!known?.principal) this.#claim(principal, room, name, known ? this.#log.snapshot(room).lastId : 0);
    else if (known.principal !== principal.id) throw notYours(room, name);
    const sql =
      "UPDATE roomNames SET joined = TRUE, lastSeen = ?, role = coalesce(?, role) WHERE room = ? AND name = ?";
    this.#store.run(sql, this.#now(), role ?? null, room, name);
    return this.find(room, name) as RosterEntry;
  }

  touch(principal: Principal, room: string, name: string): void {
    const sql = "UPDATE roomNames SET lastSeen = ? WHERE room = ? AND name = ? AND principal = ?";
    this.#store.run(sql, this.#now(), room, name, principal.id);
  }

  /** The principal keeps the name. Otherwise the next to take it would get messages meant for this one. */
  leave(room: string, name: string): void {
    this.#store.run("UPDATE roomNames SET joined = FALSE WHERE room = ? AND name = ?", room, name);
  }

  markRead(room: string, name: string, through: number): void {
    const sql = "UPDATE roomNames SET readThrough = max(readThrough, ?) WHERE room = ? AND name = ?";
    this.#store.run(sql, through, room, name);
  }

  #claim(principal: Principal, room: string, name: string, heldSince: number): void {
    const max = this.#limits.roomNamesPerPrincipal;
    const held = this.#store.get("SELECT count(*) AS n FROM roomNames WHERE principal = ?", principal.id) as {
      n: number;
    };
    if (held.n >= max)
      throw overLimit(
        "roomNamesPerPrincipal",
        max,
        `${principal.name} holds ${held.n} names in rooms`,
        "Use one of them",
      );
    this.#log.create(room);
    const sql = "INSERT OR REPLACE INTO roomNames (room, name, principal, heldSince) VALUES (?, ?, ?, ?)";
    this.#store.run(sql, room, name, principal.id, heldSince);
  }
}

export function notYours(room: string, name: string): ArmatureError {
  return new ArmatureError(
    "forbidden",
    `The name ${quoted(name)} in ${quoted(room)} belongs to another principal. Join under another name. To send or read as that one, ask the owner for the verb "manage" on chat:*.`,
    { on: "chat:*", verb: "manage" },
  );
}
