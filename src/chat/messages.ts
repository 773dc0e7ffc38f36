import { type Limits, overLimit } from "../core/limits.ts";
import type { Store } from "../store/store.ts";

/** A room, an AgentChat channel, or a conversation with the owner. The prefix keeps them apart. */
export type Place = `${"room" | "agentchat" | "workbench"}:${string}`;

export interface Posting<Body> {
  place: Place;
  sender: string;
  /** null for everyone in the place. */
  recipient: string | null;
  body: Body;
}

export interface Posted<Body> extends Posting<Body> {
  /** Rises over all places, and is never used again. */
  id: number;
  /** In Unix milliseconds. */
  at: number;
}

export type MessageRow = Omit<Posted<unknown>, "body"> & { body: string };

export function messageOfRow<Body>(row: MessageRow): Posted<Body> {
  return { ...row, body: JSON.parse(row.body) };
}

/** Only inside Store.write. */
export function insertMessage<Body>(store: Store, posting: Posting<Body>, at: number): Posted<Body> {
  const { place, sender, recipient, body } = posting;
  const sql = "INSERT INTO messages (place, sender, recipient, body, at) VALUES (?, ?, ?, ?, ?)";
  store.run(sql, place, sender, recipient, JSON.stringify(body), at);
  const { id } = store.get("SELECT last_insert_rowid() AS id") as { id: number };
  return { ...posting, id, at };
}

export function checkLength(content: string, { chatMessageBytes }: Limits): void {
  const bytes = Buffer.byteLength(content);
  if (bytes > chatMessageBytes)
    throw overLimit("chatMessageBytes", chatMessageBytes, `The message has ${bytes} bytes`, "Send it in parts");
}
