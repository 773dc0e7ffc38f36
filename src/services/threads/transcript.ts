import type { AssistantModelMessage, ModelMessage, ToolCallPart } from "ai";
import type { Store } from "../../platform/store/store.ts";

/** About 50,000 tokens, which leaves room for the tools in a context of 128,000. */
const CONTEXT_CHARS = 200_000;
const PAGE_ROWS = 20;
const NO_RESULT =
  "The thread was stopped before this call had a result. It may or may not have happened: check before you repeat it.";

export type ReplyParts = Exclude<AssistantModelMessage["content"], string>;

export interface Outcome {
  text: string;
  failed: boolean;
}

/** The user's `text`, or a step: the model's `reply`, with the `outcomes` of its calls so far. */
interface Turn {
  text?: string;
  reply?: ReplyParts;
  outcomes?: Outcome[];
}

export interface Picture {
  turn: number;
  label: string;
  mediaType: string;
  base64: string;
}

export function callsIn(reply: ReplyParts): ToolCallPart[] {
  return reply.filter((part) => part.type === "tool-call");
}

function messagesOf({ text, reply, outcomes = [] }: Turn, pictures: Picture[]): ModelMessage[] {
  if (text) return [{ role: "user", content: text }];
  if (!reply?.length) return [];
  const results = callsIn(reply).map(({ toolCallId, toolName }, index) => {
    const { text: value, failed } = outcomes[index] ?? { text: NO_RESULT, failed: true };
    return {
      type: "tool-result",
      toolCallId,
      toolName,
      output: { type: failed ? "error-text" : "text", value },
    } as const;
  });
  // OpenAI-compatible servers take no image in a tool's result, so pictures follow as the user's.
  const shown = pictures.flatMap(({ label, mediaType, base64 }) => [
    { type: "text", text: label } as const,
    { type: "file", mediaType, data: base64 } as const,
  ]);
  const messages: ModelMessage[] = [
    { role: "assistant", content: reply },
    { role: "tool", content: results },
    { role: "user", content: shown },
  ];
  return messages.filter(({ content }) => content.length);
}

/**
 * What a thread's model is shown. All but the pictures is on disk. Call the methods that write only inside Store.write.
 */
export class Transcript {
  readonly #store: Store;
  readonly #thread: string;

  constructor(store: Store, thread: string) {
    this.#store = store;
    this.#thread = thread;
  }

  /** A step's turn is added before the model is asked, so that a message sent meanwhile comes after the reply. */
  add(turn: Turn): number {
    this.#store.run("INSERT INTO threadTurns (thread, turn) VALUES (?, ?)", this.#thread, JSON.stringify(turn));
    return this.last;
  }

  fill(id: number, turn: Turn): void {
    this.#store.run("UPDATE threadTurns SET turn = ? WHERE id = ?", JSON.stringify(turn), id);
  }

  get last(): number {
    const sql = "SELECT max(id) AS id FROM threadTurns WHERE thread = ?";
    return this.#store.get<{ id: number | null }>(sql, this.#thread)?.id ?? 0;
  }

  /** Whether the last turn is a reply from the model. */
  get answered(): boolean {
    return !!this.#store.get(`SELECT 1 FROM threadTurns WHERE id = ? AND turn LIKE '{"reply":%'`, this.last);
  }

  /** The intent, and as many of the latest turns as fit. The user's messages are kept longer than the model's steps. */
  messages(pictures: Picture[]): ModelMessage[] {
    const first = this.#store.get<{ id: number; turn: string }>(
      "SELECT id, turn FROM threadTurns WHERE thread = ? ORDER BY id LIMIT 1",
      this.#thread,
    );
    if (!first) return [];
    const latest = this.#newest(first.id, this.last + 1, CONTEXT_CHARS, "TRUE");
    const userMessages = this.#newest(first.id, latest[0]?.id ?? 0, CONTEXT_CHARS / 4, `turn LIKE '{"text":%'`);
    return [first, ...userMessages, ...latest].flatMap(({ id, turn }) =>
      messagesOf(
        JSON.parse(turn),
        pictures.filter((picture) => picture.turn === id),
      ),
    );
  }

  /** The newest turns between two ids, until `room` characters are filled, oldest first. */
  #newest(after: number, before: number, room: number, condition: string): { id: number; turn: string }[] {
    const sql = `SELECT id, turn FROM threadTurns WHERE thread = ? AND id > ? AND id < ? AND ${condition}
      ORDER BY id DESC LIMIT ${PAGE_ROWS}`;
    const rows: { id: number; turn: string }[] = [];
    for (let size = 0; ; ) {
      const page = this.#store.all<(typeof rows)[0]>(sql, this.#thread, after, rows.at(-1)?.id ?? before);
      for (const row of page) {
        rows.push(row);
        size += row.turn.length;
        if (size >= room) return rows.reverse();
      }
      if (page.length < PAGE_ROWS) return rows.reverse();
    }
  }
}
