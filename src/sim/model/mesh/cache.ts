import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { cachePath } from "../../../platform/cache-path.ts";
import { ENGINE } from "../../../platform/install.ts";
import { MIB } from "../../../platform/limits.ts";

/** Raise it with any change to what a reader or the converter gives. */
const FORMAT = 2;
const MAX_MEMORY_BYTES = 64 * MIB;
const MAX_DISK_BYTES = 512 * MIB;
const DIGEST_BYTES = 32;

/** In the order of last use. */
const memory = new Map<string, Buffer>();

const digestOf = (bytes: Uint8Array): Buffer => createHash("sha256").update(bytes).digest();

/** What `make` gives, which must be plain data and depend on `inputs` alone. It is kept in memory and on disk. */
export function cached<Value>(inputs: (string | ArrayBufferView)[], make: () => Value): Value {
  const hash = createHash("sha256").update(`${ENGINE} ${FORMAT}`);
  for (const input of inputs) {
    const bytes =
      typeof input === "string" ? Buffer.from(input) : Buffer.from(input.buffer, input.byteOffset, input.byteLength);
    hash.update(` ${bytes.length} `).update(bytes);
  }
  const key = hash.digest("hex");
  const entry = memory.get(key) ?? readEntry(key) ?? writeEntry(key, serialize(make()));
  remember(key, entry);
  // Arrays are deserialised as views, so a copy keeps callers from changing the entry.
  return deserialize(Buffer.from(entry));
}

function remember(key: string, entry: Buffer): void {
  memory.delete(key);
  memory.set(key, entry);
  let total = [...memory.values()].reduce((sum, { length }) => sum + length, 0);
  for (const [oldest, { length }] of memory) {
    if (total <= MAX_MEMORY_BYTES) break;
    memory.delete(oldest);
    total -= length;
  }
}

const folder = (): string => join(cachePath(), "meshes");

function readEntry(key: string): Buffer | undefined {
  try {
    const path = join(folder(), key);
    const file = readFileSync(path);
    const entry = file.subarray(DIGEST_BYTES);
    if (!digestOf(entry).equals(file.subarray(0, DIGEST_BYTES))) return undefined;
    utimesSync(path, new Date(), new Date());
    return entry;
  } catch {
    return undefined;
  }
}

function writeEntry(key: string, entry: Buffer): Buffer {
  try {
    mkdirSync(folder(), { recursive: true, mode: 0o700 });
    const temp = join(folder(), `${randomUUID()}.tmp`);
    writeFileSync(temp, Buffer.concat([digestOf(entry), entry]));
    renameSync(temp, join(folder(), key));
    dropOldEntries();
  } catch {
    // A full or read-only disk only makes the next launch slower.
  }
  return entry;
}

function dropOldEntries(): void {
  const files = readdirSync(folder()).map((name) => ({ name, stats: statSync(join(folder(), name)) }));
  let total = 0;
  for (const { name, stats } of files.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)) {
    total += stats.size;
    if (total > MAX_DISK_BYTES) rmSync(join(folder(), name), { force: true });
  }
}
