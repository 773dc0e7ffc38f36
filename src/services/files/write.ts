import { access, constants, lstat, mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { writeAtomically } from "../../platform/atomic-write.ts";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { type Limits, overLimit } from "../../platform/limits.ts";
import { Mutex } from "../../platform/mutex.ts";
import type { ResolvedPath } from "../../platform/project/resolve-path.ts";
import type { Encoding } from "./read.ts";
import { isUnchanged, versionOf } from "./versions.ts";

/** Leaves out set-user-id and similar bits, which the system also clears when a file is written. */
const PERMISSION_BITS = 0o777;

export function bytesOf(content: string, encoding: Encoding, { fileBytes }: Limits): Buffer {
  const size = Buffer.byteLength(content, encoding);
  if (size > fileBytes) throw overLimit("fileBytes", fileBytes, `The content has ${size} bytes`, "Split the file");
  const bytes = Buffer.from(content, encoding);
  // Buffer silently skips what it cannot decode.
  if (bytes.toString(encoding) === (encoding === "base64" ? content.replace(/\s+/g, "") : content)) return bytes;
  throw new ArmatureError(
    "invalid_argument",
    encoding === "base64"
      ? "The content is not base64. Give the standard alphabet, with its padding."
      : 'The content holds half of a surrogate pair, which UTF-8 cannot. For bytes, use encoding: "base64".',
  );
}

/** Writes one file at a time, so that of two writers who name the same version, one is refused. */
export class FileWriter {
  readonly #mutex = new Mutex();

  /** `locate` checks the grant. A `version` of null means that there is no file yet. */
  write(
    locate: () => ResolvedPath,
    bytes: Buffer,
    version?: string | null,
  ): Promise<{ path: string; version: string }> {
    return this.#mutex.run(() => replace(locate, bytes, version));
  }
}

async function replace(
  locate: () => ResolvedPath,
  bytes: Buffer,
  version: string | null | undefined,
): Promise<{ path: string; version: string }> {
  const { path, absolute, stats } = locate();
  const refuse = (problem: string): ArmatureError =>
    new ArmatureError("wrong_state", `${quoted(path)} ${problem}. Nothing was written.`);
  const changed = "has changed since that version. Read it again, and make your change to what it now holds";
  if (version === null && stats) throw refuse("already exists. Choose another path, or give its version");
  if (typeof version === "string") {
    if (!stats) throw refuse("does not exist. To make it, give version: null");
    if (version !== (await versionOf(absolute, stats))) throw refuse(changed);
  }
  // A rename would replace even a file that its owner has made read-only.
  if (stats) await access(absolute, constants.W_OK);
  else await mkdir(dirname(absolute), { recursive: true });
  await writeAtomically(absolute, bytes, stats && stats.mode & PERMISSION_BITS, () => {
    // The wait for the disk is long enough for an editor to save, or for the grant to end.
    const now = locate();
    if (now.absolute !== absolute || (version !== undefined && !isUnchanged(stats, now.stats))) throw refuse(changed);
  });
  return { path, version: await versionOf(absolute, await lstat(absolute), bytes) };
}
