import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import type { Store } from "../../platform/store/store.ts";
import { dollars } from "./budgets.ts";
import { Transcript } from "./transcript.ts";

export const THREADS = { on: "account:self", verb: "threads" } as const;

/** A thread with no agent is `open` until it has `ended`. */
export const STATUSES = ["open", "waiting", "working", "idle", "stopped", "failed", "interrupted", "ended"] as const;

type Status = (typeof STATUSES)[number];

const SELECT = "SELECT * FROM threads LEFT JOIN threadAgents ON thread = id";

export interface ThreadDetails {
  title?: string;
  intent?: string;
  agentless: boolean;
  model?: string;
  maxSteps?: number;
  maxUsd?: number;
  /** It was made only to own a world, and ends when that closes. */
  implicit?: boolean;
}

export interface Thread extends Omit<ThreadDetails, "implicit"> {
  threadId: string;
  status: Status;
  /** Why its agent is not working, and what to do about it. */
  note?: string;
  steps?: number;
  usd?: number;
  createdAt: string;
}

export interface ThreadEvent {
  type: string;
  [detail: string]: unknown;
}

interface Row {
  id: string;
  details: string;
  createdAt: string;
  endedAt: string | null;
  status: Status | null;
  note: string | null;
  steps: number;
  usd: number;
}

function fromRow({ id, details, createdAt, endedAt, status, note, steps, usd }: Row): Thread {
  const { implicit: _, ...shown }: ThreadDetails = JSON.parse(details);
  const agent = status && { note: note ?? undefined, steps, usd: dollars(usd) };
  return { threadId: id, ...shown, status: endedAt ? "ended" : (status ?? "open"), ...agent, createdAt };
}

/**
 * A thread is one piece of work: it owns worlds, and keeps its events. Call the methods that write only inside
 * Store.write.
 */
export class Threads {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  create({ id: principal }: Principal, details: ThreadDetails): string {
    const id = newId("thread");
    const row = [id, principal, JSON.stringify(details), new Date().toISOString()];
    this.#store.run("INSERT INTO threads VALUES (?, ?, ?, ?, NULL)", ...row);
    this.record(id, { type: "created" });
    if (details.agentless) return id;
    this.#store.run("INSERT INTO threadAgents (thread, status) VALUES (?, 'idle')", id);
    if (details.intent) new Transcript(this.#store, id).add({ text: details.intent });
    return id;
  }

  /** Adds a message from the thread's creator. */
  addUserMessage({ threadId, agentless }: Thread, text: string): void {
    this.record(threadId, { type: "message", role: "user", text });
    if (!agentless) new Transcript(this.#store, threadId).add({ text });
  }

  /** Sets its agent's status, unless the thread has ended. `why` is for an agent that could not finish. */
  mark(id: string, status: Status, why?: string): void {
    const note = why && `${why.replace(/\.$/, "")}\nThe thread is kept. It goes on only when send_message asks it to.`;
    const sql = "UPDATE threadAgents SET status = ?, note = ? WHERE thread = ? AND status != 'ended'";
    if (this.#store.run(sql, status, note ?? null, id)) this.record(id, { type: "status", status, note });
  }

  record(id: string, event: ThreadEvent): void {
    const text = JSON.stringify({ at: new Date().toISOString(), ...event });
    // Its principal may have been removed meanwhile, and the thread with it.
    this.#store.run("INSERT INTO threadEvents (thread, event) SELECT id, ? FROM threads WHERE id = ?", text, id);
  }

  end(id: string): void {
    this.#store.run("UPDATE threadAgents SET status = 'ended', note = NULL WHERE thread = ?", id);
    if (
      this.#store.run("UPDATE threads SET endedAt = ? WHERE id = ? AND endedAt IS NULL", new Date().toISOString(), id)
    )
      this.record(id, { type: "ended" });
  }

  /** Call when its last world has closed. */
  emptied(id: string): void {
    if (this.#store.get("SELECT 1 FROM threads WHERE id = ? AND details ->> 'implicit'", id)) this.end(id);
  }

  /** Another principal's thread gets the same answer as one that does not exist. */
  get(caller: Principal, id: string): Thread {
    const row = this.#store.get<Row>(`${SELECT} WHERE id = ? AND principal = ?`, id, caller.id);
    if (!row) throw new ArmatureError("not_found", `You have no thread ${quoted(id)}. See list_threads.`);
    return fromRow(row);
  }

  getOpen(caller: Principal, id: string): Thread {
    const thread = this.get(caller, id);
    if (thread.status === "ended") throw new ArmatureError("wrong_state", `Thread ${id} has ended. Start another.`);
    return thread;
  }

  /** The newest first. */
  list(caller: Principal, limit: number, offset: number): Thread[] {
    const sql = `${SELECT} WHERE principal = ? ORDER BY threads.rowid DESC LIMIT ? OFFSET ?`;
    return this.#store.all<Row>(sql, caller.id, limit, offset).map(fromRow);
  }

  /** Its agent's last message. */
  report(id: string): string | undefined {
    const sql = `SELECT event ->> 'text' AS text FROM threadEvents WHERE thread = ? AND event ->> 'role' = 'assistant'
      ORDER BY id DESC LIMIT 1`;
    return this.#store.get<{ text: string }>(sql, id)?.text;
  }

  /** The oldest first. Each has its number in the thread, from 1. */
  events(id: string, since: number, limit: number): (ThreadEvent & { seq: number; at: string })[] {
    const sql = "SELECT event FROM threadEvents WHERE thread = ? ORDER BY id LIMIT ? OFFSET ?";
    const rows = this.#store.all<{ event: string }>(sql, id, limit, since);
    return rows.map(({ event }, index) => ({ seq: since + index + 1, ...JSON.parse(event) }));
  }
}
