import { existsSync, mkdirSync } from "node:fs";
import { rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Principal } from "../platform/access/principals.ts";
import { ArmatureError, messageOf, quoted } from "../platform/errors.ts";
import { newId } from "../platform/ids.ts";
import { type Limits, overLimit } from "../platform/limits.ts";
import type { Store } from "../platform/store/store.ts";
import { DRAFT_SUFFIX, PARTIAL_SUFFIX, type RecordingInfo } from "./format.ts";
import type { RecordingWorkers } from "./workers.ts";

const MIN_ALLOWANCE_BYTES = 2 ** 20;

export const recording = z.object({
  recordingId: z.string(),
  kind: z.enum(["sim", "real"]),
  subject: z.string().describe("The world or the unit."),
  startedAt: z.string(),
  status: z.enum(["recording", "finishing", "done", "failed"]),
  seconds: z.number().optional(),
  bytes: z.number().optional(),
  note: z.string().optional().describe("Why it ended early, or failed."),
  file: z.string().optional().describe("The MCAP file, on the host's computer."),
});

export type Recording = z.infer<typeof recording>;
export type StoredRecording = Recording & { principal: string };

interface Row extends Pick<StoredRecording, "kind" | "subject" | "startedAt" | "status"> {
  id: string;
  name: string;
  seconds: number;
  bytes: number;
  note: string | null;
}

/** The recordings in a home: their rows in the store, their files, and each principal's quota. */
export class RecordingCatalog {
  readonly folder: string;
  readonly #store: Store;

  constructor(store: Store, home: string) {
    this.#store = store;
    this.folder = join(home, "recordings");
  }

  fileOf(id: string): string {
    return join(this.folder, `${id}.mcap`);
  }

  /** The newest first. With no principal, everyone's. */
  list(of?: Principal, maxCount = -1): StoredRecording[] {
    const sql = "SELECT * FROM recordings WHERE ?1 = '' OR principal = ?1 ORDER BY rowid DESC LIMIT ?2";
    return this.#store.all<Row>(sql, of?.id ?? "", maxCount).map((row) => this.#fromRow(row));
  }

  /** Another principal's recording gets the same error as one that does not exist. */
  find(id: string, of?: Principal): StoredRecording {
    const sql = "SELECT * FROM recordings WHERE id = ?1 AND (?2 = '' OR principal = ?2)";
    const row = this.#store.get<Row>(sql, id, of?.id ?? "");
    if (row) return this.#fromRow(row);
    const list = of ? "list_recordings" : "`armature recordings`";
    throw new ArmatureError("not_found", `There is no recording ${quoted(id)}. See ${list}.`);
  }

  /** The file of a finished recording. For any other, it throws. */
  finished(id: string, of?: Principal): string {
    const { file, status, note } = this.find(id, of);
    if (file) return file;
    const wayOut = status === "failed" ? note : "stop_recording ends it, and waits until it is done.";
    throw new ArmatureError("wrong_state", `${id} is ${status === "failed" ? "unreadable" : status}. ${wayOut}`);
  }

  unfinished(): string[] {
    const sql = "SELECT id FROM recordings WHERE status IN ('recording', 'finishing')";
    return this.#store.all<{ id: string }>(sql).map(({ id }) => id);
  }

  /** Until it is finished, a recording counts against the quota at the largest size that it may reach. */
  reserve(caller: Principal, about: RecordingInfo, limits: Limits): Promise<{ id: string; allowance: number }> {
    mkdirSync(this.folder, { recursive: true });
    return this.#store.write(() => {
      const sql = "SELECT count(*) AS count, total(bytes) AS used FROM recordings WHERE principal = ?";
      const [{ count, used }] = this.#store.all<{ count: number; used: number }>(sql, caller.id);
      const { recordingBytes, recordingBytesPerPrincipal: share, recordingsPerPrincipal: maxCount } = limits;
      const wayOut = "Use stop_recording or delete_recording";
      if (count >= maxCount)
        throw overLimit("recordingsPerPrincipal", maxCount, `You have ${count} recordings`, wayOut);
      const allowance = Math.min(recordingBytes, share - used);
      if (allowance < MIN_ALLOWANCE_BYTES)
        throw overLimit("recordingBytesPerPrincipal", share, `Your recordings hold or reserve ${used} bytes`, wayOut);
      const id = newId("rec");
      const row = [id, caller.id, caller.name, about.kind, about.subject, new Date(about.startedAt).toISOString()];
      this.#store.run("INSERT INTO recordings VALUES (?, ?, ?, ?, ?, ?, 'recording', 0, ?, NULL)", ...row, allowance);
      return { id, allowance };
    });
  }

  /** Turns a recording's draft into its file, however the draft ended. `note` says why it ended early. */
  async finish(id: string, workers: RecordingWorkers, note?: string): Promise<void> {
    const store = this.#store;
    const sql = "UPDATE recordings SET status = 'finishing', note = coalesce(?, note) WHERE id = ?";
    await store.write(() => store.run(sql, note ?? null, id));
    const allowance = store.get<Row>("SELECT bytes FROM recordings WHERE id = ?", id)?.bytes ?? 0;
    const [draft, file] = [this.fileOf(id) + DRAFT_SUFFIX, this.fileOf(id)];
    const settle = (status: string, seconds: number, bytes: number, remark: string | null): Promise<number> => {
      const sql = `UPDATE recordings SET status = ?, seconds = ?, bytes = ?, note = nullif(concat_ws(' ', note, ?), '')
        WHERE id = ? AND status = 'finishing'`;
      return store.write(() => store.run(sql, status, seconds, bytes, remark, id));
    };
    try {
      // A backup that was made as the recording ended has the file, and no draft.
      const source = existsSync(draft) || !existsSync(file) ? draft : file;
      const { seconds, bytes, remark } = await workers.call("finish", { draft: source, file, allowance });
      await settle("done", seconds, bytes, remark ?? null);
      await rm(draft, { force: true });
    } catch (error) {
      // The host is shutting down. The next one finishes it.
      if (workers.closed) return;
      // The draft stays, for `armature recordings recover`.
      const { size } = await stat(draft).catch(() => ({ size: 0 }));
      await settle("failed", 0, size, messageOf(error));
    }
  }

  async remove(id: string): Promise<void> {
    await Promise.all(
      ["", DRAFT_SUFFIX, PARTIAL_SUFFIX].map((suffix) => rm(this.fileOf(id) + suffix, { force: true })),
    );
    await this.#store.write(() => this.#store.run("DELETE FROM recordings WHERE id = ?", id));
  }

  #fromRow({ id, name, kind, subject, startedAt, status, seconds, bytes, note }: Row): StoredRecording {
    const whenDone = status === "done" && { seconds, bytes, file: this.fileOf(id) };
    return { recordingId: id, principal: name, kind, subject, startedAt, status, ...whenDone, note: note ?? undefined };
  }
}
