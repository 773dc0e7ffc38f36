import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Saves a JPEG, and returns its path. */
export type SavePicture = (name: string, jpeg: Uint8Array) => string;

/** Pictures for the owner to open, in a private folder that lasts as long as `work`. */
export async function withPictures<Result>(work: (save: SavePicture) => Promise<Result>): Promise<Result> {
  const folder = mkdtempSync(join(tmpdir(), "armature-pictures-"));
  try {
    return await work((name, jpeg) => {
      const path = join(folder, `${name}.jpg`);
      writeFileSync(path, jpeg);
      return path;
    });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
