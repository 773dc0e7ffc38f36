import type { Store } from "../../platform/store/store.ts";
import { insertMessage, type MessageRow, messageOfRow } from "../../services/chat/messages.ts";

export const PAGE_MESSAGES = 50;

export interface ConversationMessage {
  id: number;
  from: "owner" | "agent";
  text: string;
  at: string;
}

/** Each principal has one conversation with the owner. Only inside Store.write. */
export function addMessage(store: Store, principal: string, from: ConversationMessage["from"], text: string): number {
  const message = { place: `workbench:${principal}`, sender: from, recipient: null, body: text } as const;
  return insertMessage(store, message, Date.now()).id;
}

/** Oldest first: the page after `since`, or without it, the last page. */
export function readConversation(store: Store, principal: string, since?: number): ConversationMessage[] {
  const sql = `SELECT * FROM messages WHERE place = ? AND recipient IS NULL AND id > ?
    ORDER BY id ${since === undefined ? "DESC" : ""} LIMIT ${PAGE_MESSAGES}`;
  return store
    .all<MessageRow>(sql, `workbench:${principal}`, since ?? 0)
    .map(messageOfRow<string>)
    .map(({ id, sender, body, at }) => ({
      id,
      from: sender as ConversationMessage["from"],
      text: body,
      at: new Date(at).toISOString(),
    }))
    .sort((a, b) => a.id - b.id);
}

export function lastMessageOf(
  store: Store,
  principal: string,
): { id: number; sender: ConversationMessage["from"] } | undefined {
  const sql = "SELECT id, sender FROM messages WHERE place = ? AND recipient IS NULL ORDER BY id DESC LIMIT 1";
  return store.get(sql, `workbench:${principal}`);
}
