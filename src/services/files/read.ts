import { isUtf8 } from "node:buffer";
import { constants, type Stats } from "node:fs";
import { open } from "node:fs/promises";
import { ArmatureError, quoted } from "../../platform/errors.ts";
import { type Limits, overLimit } from "../../platform/limits.ts";
import { type ResolvedPath, statsOf } from "../../platform/project/resolve-path.ts";
import { isUnchanged, versionOf } from "./versions.ts";

const NEWLINE = 0x0a;

export type Encoding = "utf8" | "base64";

interface Wanted {
  offset: number;
  length: number;
  whole?: boolean;
  encoding: Encoding;
}

export interface Page {
  path: string;
  content: string;
  version: string;
  bytes: number;
  next?: number;
}

const continuesCharacter = (byte: number): boolean => byte >> 6 === 0b10;

function isText(bytes: Buffer): boolean {
  return !bytes.includes(0) && isUtf8(bytes);
}

export async function readPage(
  { path, absolute, stats }: ResolvedPath & { stats: Stats },
  { offset, length, whole, encoding }: Wanted,
  { fileBytes }: Limits,
): Promise<Page> {
  const { size } = stats;
  if (offset > size)
    throw new ArmatureError("invalid_argument", `${quoted(path)} has only ${size} bytes. Give a smaller offset.`);
  const maxBytes = Math.min(size - offset, whole ? size : length);
  if (maxBytes > fileBytes)
    throw overLimit("fileBytes", fileBytes, `That is ${maxBytes} bytes of ${quoted(path)}`, "Read it in pages");
  // The byte after the page tells whether it ends inside a character.
  const bytes = await bytesAt(absolute, offset, Math.min(size - offset, maxBytes + 1));
  const version = await versionOf(absolute, stats, bytes.length === size ? bytes : undefined);
  if (!isUnchanged(stats, statsOf(absolute)))
    throw new ArmatureError("wrong_state", `${quoted(path)} changed while it was read. Read it again.`);

  const page = bytes.subarray(
    0,
    encoding === "utf8" && bytes.length > maxBytes ? endOfText(bytes, maxBytes) : maxBytes,
  );
  if (encoding === "utf8" && !isText(page))
    throw new ArmatureError(
      "invalid_argument",
      offset && continuesCharacter(page[0])
        ? `The offset ${offset} is inside a character. Use the last page's next, or encoding: "base64".`
        : `${quoted(path)} is not UTF-8 text. Read it with encoding: "base64".`,
    );
  const end = offset + page.length;
  // Unlike a TextDecoder, toString keeps a byte order mark.
  return { path, content: page.toString(encoding), version, bytes: size, next: end < size ? end : undefined };
}

async function bytesAt(absolute: string, offset: number, length: number): Promise<Buffer> {
  const file = await open(absolute, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, offset).finally(() => file.close());
  return buffer.subarray(0, bytesRead);
}

/** After the last whole line, or else the last whole character. */
function endOfText(bytes: Buffer, maxBytes: number): number {
  let end = bytes.lastIndexOf(NEWLINE, maxBytes - 1) + 1 || maxBytes;
  if (bytes[end - 1] !== NEWLINE) while (end > maxBytes - 3 && continuesCharacter(bytes[end])) end--;
  return end;
}
