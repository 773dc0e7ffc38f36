import { type Limits, overLimit } from "../../platform/limits.ts";
import type { Store } from "../../platform/store/store.ts";

/** A room, an AgentChat channel, or a conversation with the owner. The prefix keeps them apart. */
export type Place = `${"room" | "agentchat" | "workbench"}:${string}`;

export interface NewMessage<Body> {
  place: Place;
  sender: string;
  /** null for everyone in the place. */
  recipient: string | null;
  body: Body;
}

export interface StoredMessage<Body> extends NewMessage<Body> {
  /** Increases across all places, and is never reused. */
  id: number;
  /** In Unix milliseconds. */
  at: number;
}

export type MessageRow = Omit<StoredMessage<unknown>, "body"> & { body: string };

export function messageOfRow<Body>(row: MessageRow): StoredMessage<Body> {
  return { ...row, body: JSON.parse(row.body) };
}

/** Only inside Store.write. */
export function insertMessage<Body>(store: Store, message: NewMessage<Body>, at: number): StoredMessage<Body> {
  const { place, sender, recipient, body } = message;
  const sql = "INSERT INTO messages (place, sender, recipient, body, at) VALUES (?, ?, ?, ?, ?)";
  store.run(sql, place, sender, recipient, JSON.stringify(body), at);
  const { id } = store.get("SELECT last_insert_rowid() AS id") as { id: number };
  return { ...message, id, at };
}

export function checkLength(content: string, { chatMessageBytes }: Limits): void {
  const bytes = Buffer.byteLength(content);
  if (bytes > chatMessageBytes)
    throw overLimit("chatMessageBytes", chatMessageBytes, `The message has ${bytes} bytes`, "Send it in parts");
}
