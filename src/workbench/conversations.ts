import { insertMessage, type MessageRow, messageOfRow } from "../chat/messages.ts";
import type { Store } from "../store/store.ts";

export const PAGE = 50;

export interface Remark {
  id: number;
  from: "owner" | "agent";
  text: string;
  at: string;
}

/** Each principal has one conversation with the owner. Only inside Store.write. */
export function say(store: Store, principal: string, from: Remark["from"], text: string): number {
  const posting = { place: `workbench:${principal}`, sender: from, recipient: null, body: text } as const;
  return insertMessage(store, posting, Date.now()).id;
}

/** The oldest first: the next page after `since`, or with none, the last. */
export function remarks(store: Store, principal: string, since?: number): Remark[] {
  const sql = `SELECT * FROM messages WHERE place = ? AND recipient IS NULL AND id > ?
    ORDER BY id ${since === undefined ? "DESC" : ""} LIMIT ${PAGE}`;
  return store
    .all<MessageRow>(sql, `workbench:${principal}`, since ?? 0)
    .map(messageOfRow<string>)
    .map(({ id, sender, body, at }) => ({
      id,
      from: sender as Remark["from"],
      text: body,
      at: new Date(at).toISOString(),
    }))
    .sort((a, b) => a.id - b.id);
}

export function lastRemark(store: Store, principal: string): { id: number; sender: Remark["from"] } | undefined {
  const sql = "SELECT id, sender FROM messages WHERE place = ? AND recipient IS NULL ORDER BY id DESC LIMIT 1";
  return store.get(sql, `workbench:${principal}`);
}
