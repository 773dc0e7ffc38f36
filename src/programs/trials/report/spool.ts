import { closeSync, mkdtempSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Row } from "./csv.ts";

/** Rows on the disk, so that a long run's reports take no more memory than a short one's. */
export class Spool {
  readonly #folder = mkdtempSync(join(tmpdir(), "armature-trials-"));
  readonly #file = openSync(join(this.#folder, "rows"), "w+");
  readonly #sizes: number[] = [];

  add(row: Row): void {
    this.#sizes.push(writeSync(this.#file, JSON.stringify(row)));
  }

  *rows(): Generator<Row> {
    let position = 0;
    for (const size of this.#sizes) {
      const bytes = Buffer.allocUnsafe(size);
      position += readSync(this.#file, bytes, 0, size, position);
      yield JSON.parse(bytes.toString());
    }
  }

  close(): void {
    closeSync(this.#file);
    rmSync(this.#folder, { recursive: true });
  }
}
