import { ArmatureError, quoted } from "../../../platform/errors.ts";
import type { Store } from "../../../platform/store/store.ts";
import { insertMessage, type MessageRow, messageOfRow, type Place, type StoredMessage } from "../messages.ts";
import { EVENTS_ROOM, EVERYONE, type Message } from "./schemas.ts";

/** Counts stored text. Some clients drop a result over 1 MB, and a result holds its JSON twice. */
const MAX_PAGE_BYTES = 400_000;
/** How many cleared messages one write removes. */
const SWEEP_BATCH_ROWS = 100;

export type Body = Pick<Message, "content" | "priority" | "expects_reply" | "event">;

/** A subset of a room's messages that one index yields in order, so that a read costs only what it returns. */
export interface MessageFilter {
  where: string;
  values: string[];
  after: number;
}

export const filters = {
  all: (): MessageFilter => ({ where: "TRUE", values: [], after: 0 }),
  broadcast: (notFrom = ""): MessageFilter => ({
    where: "recipient IS NULL AND sender != ?",
    values: [notFrom],
    after: 0,
  }),
  to: (name: string, after = 0): MessageFilter => ({ where: "recipient = ?", values: [name], after }),
  directFrom: (name: string, after: number): MessageFilter => ({
    where: "recipient IS NOT NULL AND sender = ?",
    values: [name],
    after,
  }),
};

export interface Page {
  messages: Message[];
  /** Later messages remain. */
  more: boolean;
  /** Only on a page of the newest messages: older ones were left out. */
  earlier?: boolean;
}

/** The message counts of one source in a room: a principal, or an audience of unit events. */
export interface SourceCount {
  source: string;
  sent: number;
  /** Of those sent, how many have not been cleared. */
  kept: number;
  lastId: number;
}

/** A room at one moment, so that clearing it takes no message that came later. */
export interface RoomSnapshot {
  lastId: number;
  tallies: SourceCount[];
}

/** The rooms' messages. Call the methods that write only inside Store.write. */
export class RoomLog {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  names(): string[] {
    return this.#store.all<{ name: string }>("SELECT name FROM rooms ORDER BY name").map(({ name }) => name);
  }

  /**
   * Refuses names that differ only in case: they would share a folder on many disks, and split agents who meant to
   * meet.
   */
  create(room: string): void {
    const folded = room.toLowerCase().normalize();
    const like = this.#store.get<{ name: string }>("SELECT name FROM rooms WHERE folded = ?", folded)?.name;
    const taken = folded === EVENTS_ROOM ? EVENTS_ROOM : like;
    if (taken !== undefined && taken !== room)
      throw new ArmatureError(
        "invalid_argument",
        `The room ${quoted(taken)} differs from ${quoted(room)} only in how it is typed. Use that one, or another name.`,
      );
    if (!like) this.#store.run("INSERT INTO rooms (name, folded) VALUES (?, ?)", room, folded);
  }

  append(room: string, source: string, message: Omit<StoredMessage<Body>, "id" | "place">): Message {
    const stored = insertMessage(this.#store, { ...message, place: placeOf(room) }, message.at);
    const sql = `INSERT INTO roomTallies VALUES (?, ?, 1, 0, ?)
      ON CONFLICT DO UPDATE SET sent = sent + 1, lastId = excluded.lastId`;
    this.#store.run(sql, room, source, stored.id);
    return shown(stored);
  }

  snapshot(room: string, counts = (_source: string): boolean => true): RoomSnapshot {
    const sql = "SELECT source, sent, sent - cleared AS kept, lastId FROM roomTallies WHERE room = ?";
    const tallies = this.#store.all<SourceCount>(sql, room).filter(({ source }) => counts(source));
    return { tallies, lastId: tallies.reduce((last, { lastId }) => Math.max(last, lastId), 0) };
  }

  clearedThrough(room: string): number {
    return this.#store.get<{ id: number }>("SELECT clearedThrough AS id FROM rooms WHERE name = ?", room)?.id ?? 0;
  }

  /** The oldest messages after `since`, or without it, the newest. Either way they are sorted by id. */
  page(room: string, from: MessageFilter[], since: number | undefined, limit: number): Page {
    const ids = this.ids(room, from, since, limit + 1);
    const messages: Message[] = [];
    let bytes = 0;
    for (const id of ids.slice(0, limit)) {
      const row = this.#store.get("SELECT * FROM messages WHERE id = ?", id) as MessageRow;
      bytes += Buffer.byteLength(row.body);
      if (messages.length && bytes > MAX_PAGE_BYTES) break;
      messages.push(shown(messageOfRow(row)));
    }
    const cut = ids.length > messages.length;
    return since === undefined ? { messages: messages.reverse(), more: false, earlier: cut } : { messages, more: cut };
  }

  /** Ascending from `since`, or descending from the newest. */
  ids(room: string, from: MessageFilter[], since: number | undefined, count: number): number[] {
    const rising = since !== undefined;
    const range = { above: Math.max(since ?? 0, this.clearedThrough(room)), below: Number.MAX_SAFE_INTEGER };
    let found: number[] = [];
    for (const { where, values, after } of from) {
      const sql = `SELECT id FROM messages WHERE place = ? AND ${where} AND id > ? AND id < ?
        ORDER BY id ${rising ? "ASC" : "DESC"} LIMIT ?`;
      const bounds = [Math.max(range.above, after), range.below, count];
      const ids = this.#store.all<{ id: number }>(sql, placeOf(room), ...values, ...bounds).map(({ id }) => id);
      if (!ids.length) continue;
      found = [...new Set([...found, ...ids])].sort((a, b) => (rising ? a - b : b - a)).slice(0, count);
      if (found.length === count) range[rising ? "below" : "above"] = found[count - 1];
    }
    return found;
  }

  /** Hides the messages from reads at once, and leaves their rows to `sweep`. Returns how many there were. */
  clear(room: string, { lastId, tallies }: RoomSnapshot): number {
    const before = countOf(this.snapshot(room));
    this.#store.run("UPDATE rooms SET clearedThrough = max(clearedThrough, ?) WHERE name = ?", lastId, room);
    for (const { source, sent } of tallies)
      this.#store.run(
        "UPDATE roomTallies SET cleared = max(cleared, ?) WHERE room = ? AND source = ?",
        sent,
        room,
        source,
      );
    return before - countOf(this.snapshot(room));
  }

  /**
   * Deletes a batch of cleared rows, since a million at once would block the host for seconds. True if more may remain.
   */
  sweep(room: string): boolean {
    const sql = "DELETE FROM messages WHERE id IN (SELECT id FROM messages WHERE place = ? AND id <= ? LIMIT ?)";
    return this.#store.run(sql, placeOf(room), this.clearedThrough(room), SWEEP_BATCH_ROWS) === SWEEP_BATCH_ROWS;
  }

  /** The rooms whose sweep the last host did not finish. */
  unswept(): string[] {
    const sql = `SELECT name FROM rooms
      WHERE EXISTS (SELECT 1 FROM messages WHERE place = 'room:' || name AND id <= clearedThrough)`;
    return this.#store.all<{ name: string }>(sql).map(({ name }) => name);
  }
}

export function countOf({ tallies }: RoomSnapshot): number {
  return tallies.reduce((sum, { kept }) => sum + kept, 0);
}

function placeOf(room: string): Place {
  return `room:${room}`;
}

function shown({ id, sender, recipient, body, at }: StoredMessage<Body>): Message {
  // An event's recipient is whoever may read its unit.
  const to_agent = recipient === null || body.event ? EVERYONE : recipient;
  return { id, from_agent: sender, to_agent, ...body, timestamp: new Date(at).toISOString() };
}
