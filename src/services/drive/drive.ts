import { z } from "zod";
import type { Principal } from "../../platform/access/principals.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { type Limits, overLimit } from "../../platform/limits.ts";
import type { Store } from "../../platform/store/store.ts";

/** The least that a file counts against the quota, so that the quota also bounds the number of files. */
const MIN_COST_BYTES = 4096;

/** A path in canonical form. The empty path is the root. */
export const drivePath = z
  .string()
  .max(1024)
  .transform((path) =>
    path
      .normalize()
      .split(/[/\\]/)
      .filter((part) => part && part !== ".")
      .join("/"),
  )
  .refine((path) => !/(^|\/)\.\.(\/|$)|\p{Cc}/u.test(path), "use no .. and no control characters");

export interface DriveFile {
  path: string;
  size: number;
  modifiedAt: string;
}

/** Bounds that hold just the paths under a folder. "0" comes after "/". */
export function rangeUnder(folder: string): [after: string, before: string] {
  return folder ? [`${folder}/`, `${folder}0`] : ["", "\u{10ffff}"];
}

/** Each principal's private files. Contents never change in place, so a site can share them. */
export class Drive {
  readonly #store: Store;
  readonly #limits: Limits;

  constructor(store: Store, limits: Limits) {
    this.#store = store;
    this.#limits = limits;
  }

  usage({ id }: Principal): { usedBytes: number; quotaBytes: number } {
    const used = this.#store.get<{ bytes: number }>("SELECT bytes FROM driveUsage WHERE principal = ?", id);
    return { usedBytes: used?.bytes ?? 0, quotaBytes: this.#limits.driveBytes };
  }

  list({ id }: Principal, folder: string, after: string, limit: number): DriveFile[] {
    const sql = `SELECT path, size, modifiedAt FROM driveFiles JOIN contents ON contents.id = content
      WHERE driveFiles.principal = ? AND path > max(?, ?) AND path < ? ORDER BY path LIMIT ?`;
    return this.#store.all(sql, id, after, ...rangeUnder(folder), limit);
  }

  read({ id }: Principal, path: string): Buffer {
    const content = this.#contentOf(id, path);
    if (content === undefined) throw missing(path);
    return bytesOf(this.#store, content);
  }

  write(caller: Principal, path: string, bytes: Buffer): Promise<void> {
    const store = this.#store;
    const { id } = caller;
    return store.write(() => {
      const parts = path.split("/");
      const parent = parts
        .map((_, count) => parts.slice(0, count).join("/"))
        .find((above) => this.#contentOf(id, above));
      if (!path || parent || this.list(caller, path, "", 1).length)
        throw new ArmatureError(
          "invalid_argument",
          `${parent ? `${quoted(parent)} is a file` : `${quoted(path)} is a folder`}. Choose another path.`,
        );
      store.run("DELETE FROM driveFiles WHERE principal = ? AND path = ?", id, path);
      const cost = Math.max(MIN_COST_BYTES, bytes.length);
      const { usedBytes, quotaBytes } = this.usage(caller);
      if (usedBytes + cost > quotaBytes)
        throw overLimit(
          "driveBytes",
          quotaBytes,
          `Your drive and sites would hold ${usedBytes + cost} bytes`,
          "Delete something",
        );
      store.run("INSERT INTO contents VALUES (NULL, ?, ?, ?, ?)", id, bytes.length, cost, bytes);
      store.run("INSERT INTO driveFiles VALUES (?, ?, last_insert_rowid(), ?)", id, path, new Date().toISOString());
    });
  }

  delete({ id }: Principal, path: string): Promise<void> {
    return this.#store.write(() => {
      if (!this.#store.run("DELETE FROM driveFiles WHERE principal = ? AND path = ?", id, path)) throw missing(path);
    });
  }

  #contentOf(principal: string, path: string): number | undefined {
    const sql = "SELECT content FROM driveFiles WHERE principal = ? AND path = ?";
    return this.#store.get<{ content: number }>(sql, principal, path)?.content;
  }
}

export function bytesOf(store: Store, content: number): Buffer {
  const [{ bytes }] = store.all<{ bytes: Uint8Array }>("SELECT bytes FROM contents WHERE id = ?", content);
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function missing(path: string): ArmatureError {
  return new ArmatureError("not_found", `Your drive has no file ${quoted(path)}. See list_drive.`);
}
