import type { Context } from "../context.ts";
import { fingerprintOf, type InboxMessage } from "./inbox-message.ts";

/** Stands in for a channel's name, for direct messages. */
export const DIRECT = "@";
/** The most that one listen returns. It always returns at least one message. */
const PAGE_LIMITS = { messages: 50, bytes: 200_000 };

interface Row {
  id: number;
  bytes: number;
  unread: number;
}

/** The messages that one agent has received from one server. They stay on disk until a listen has returned them. */
export class Inbox {
  readonly #context: Context;
  readonly #id: string;

  static async open(context: Context, id: string, principal: string, lasting: boolean): Promise<Inbox> {
    const { store } = context;
    const sql = "INSERT OR IGNORE INTO agentchatInboxes VALUES (?, ?, ?, 0, 0)";
    await store.write(() => store.run(sql, id, principal, lasting ? 1 : 0));
    return new Inbox(context, id);
  }

  private constructor(context: Context, id: string) {
    this.#context = context;
    this.#id = id;
  }

  /** The channels that it follows, each with the `seq` of its last message, or 0. */
  cursors(): Map<string, number> {
    const sql = "SELECT place, seq FROM agentchatCursors WHERE inbox = ?";
    const rows = this.#context.store.all<{ place: string; seq: number }>(sql, this.#id);
    return new Map(rows.map(({ place, seq }) => [place, seq]));
  }

  follow(place: string): Promise<unknown> {
    return this.#change("INSERT OR IGNORE INTO agentchatCursors VALUES (?, ?, 0)", place);
  }

  unfollow(place: string): Promise<unknown> {
    return this.#change("DELETE FROM agentchatCursors WHERE inbox = ? AND place = ?", place);
  }

  /** Stores a message, unless it is a duplicate. */
  add(place: string, message: InboxMessage, unread: boolean, seq: number | undefined): Promise<void> {
    const { store } = this.#context;
    const body = JSON.stringify(message);
    const bytes = Buffer.byteLength(body);
    return store.write(() => {
      if (seq) store.run("INSERT OR REPLACE INTO agentchatCursors VALUES (?, ?, ?)", this.#id, place, seq);
      const row = [this.#id, place, fingerprintOf(message), unread ? 1 : 0, bytes, body];
      if (store.run("INSERT OR IGNORE INTO agentchatLetters VALUES (NULL, ?, ?, ?, ?, ?, ?)", ...row))
        this.#evictToFit(bytes);
    });
  }

  hasUnread(places: string[]): boolean {
    return this.#select(places, 1, "ASC", 1).length > 0;
  }

  /** Returns the oldest unread messages, and marks them read. With an aborted signal it takes none. */
  take(places: string[], signal: AbortSignal): Promise<{ messages: InboxMessage[]; more: boolean; dropped: number }> {
    const { store } = this.#context;
    return store.write(() => {
      signal.throwIfAborted();
      const rows = withinPage(this.#select(places, 1, "ASC", PAGE_LIMITS.messages));
      for (const { id } of rows) store.run("UPDATE agentchatLetters SET unread = 0 WHERE id = ?", id);
      const { dropped } = this.#totals();
      if (dropped) store.run("UPDATE agentchatInboxes SET dropped = 0 WHERE id = ?", this.#id);
      return { messages: this.#messagesOf(rows), more: this.hasUnread(places), dropped };
    });
  }

  /** The newest messages, read or not, oldest first. */
  tail(places: string[], count: number): InboxMessage[] {
    const rows = [0, 1].flatMap((unread) => this.#select(places, unread, "DESC", count)).sort((a, b) => b.id - a.id);
    return this.#messagesOf(withinPage(rows.slice(0, count)).reverse());
  }

  discard(): Promise<unknown> {
    return this.#change("DELETE FROM agentchatInboxes WHERE id = ?");
  }

  /** One query for each channel, so that each is an index scan however many messages the others hold. */
  #select(places: string[], unread: number, order: "ASC" | "DESC", limit: number): Row[] {
    const sql = `SELECT id, bytes, unread FROM agentchatLetters WHERE inbox = ? AND unread = ? AND place = ?
      ORDER BY id ${order} LIMIT ?`;
    const rows = places.flatMap((place) => this.#context.store.all<Row>(sql, this.#id, unread, place, limit));
    return rows.sort((a, b) => (order === "ASC" ? a.id - b.id : b.id - a.id)).slice(0, limit);
  }

  #messagesOf(rows: Row[]): InboxMessage[] {
    const sql = "SELECT body FROM agentchatLetters WHERE id = ?";
    return rows
      .flatMap(({ id }) => this.#context.store.all<{ body: string }>(sql, id))
      .map(({ body }) => JSON.parse(body));
  }

  #totals(): { bytes: number; dropped: number } {
    const sql = "SELECT bytes, dropped FROM agentchatInboxes WHERE id = ?";
    return this.#context.store.get(sql, this.#id) ?? { bytes: 0, dropped: 0 };
  }

  /** Bounds the inbox, so that no server can fill the disk that the journal needs. Read messages are evicted first. */
  #evictToFit(added: number): void {
    const { store, limits } = this.#context;
    const oldest = "SELECT id, bytes, unread FROM agentchatLetters WHERE inbox = ? ORDER BY unread, id LIMIT 1";
    let { bytes, dropped } = this.#totals();
    for (bytes += added; bytes > limits.agentchatInboxBytes; ) {
      const [row] = store.all<Row>(oldest, this.#id);
      store.run("DELETE FROM agentchatLetters WHERE id = ?", row.id);
      bytes -= row.bytes;
      dropped += row.unread;
    }
    store.run("UPDATE agentchatInboxes SET bytes = ?, dropped = ? WHERE id = ?", bytes, dropped, this.#id);
  }

  #change(sql: string, ...parameters: string[]): Promise<unknown> {
    const { store } = this.#context;
    return store.write(() => store.run(sql, this.#id, ...parameters));
  }
}

function withinPage(rows: Row[]): Row[] {
  let total = 0;
  return rows.filter(({ bytes }, index) => {
    total += bytes;
    return index === 0 || total <= PAGE_LIMITS.bytes;
  });
}
