import { createHash } from "node:crypto";
import { closeSync, constants, openSync, readFileSync, readSync } from "node:fs";
import { sha256 } from "../../../platform/hash.ts";
import type { Limits } from "../../../platform/limits.ts";
import { decodeLoosely } from "../../../platform/parse.ts";
import { isUnchanged, type Stamp } from "../versions.ts";
import type { FoundFile } from "./walk.ts";
import { fold } from "./words.ts";

/** A file system's timestamps may be this coarse, and two edits within one tick get the same times. */
const MAX_MTIME_RESOLUTION_MS = 2000;
const CHUNK_BYTES = 2 ** 20;

/** What has been computed from one version of a file. */
interface CacheEntry {
  stats: Stamp;
  /** The file is old enough that any later edit will change its times. */
  settled: boolean;
  facts: Record<string, unknown>;
  /** Whether it was used since the last sweep. */
  asked: boolean;
  /** The size of the cached text. */
  bytes: number;
}

/** Undefined if it has just gone, or the host's account may not read it. */
function withFile<Result>({ absolute }: FoundFile, use: (descriptor: number) => Result): Result | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(absolute, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    return use(descriptor);
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

export function contentOf(file: FoundFile): Buffer | undefined {
  return withFile(file, (descriptor) => readFileSync(descriptor));
}

function hashOfBytes(descriptor: number): string {
  const hash = createHash("sha256");
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  for (let count = readSync(descriptor, chunk); count; count = readSync(descriptor, chunk))
    hash.update(chunk.subarray(0, count));
  return hash.digest("hex");
}

/** Reads a file when it is first asked about, and again only once it has changed. */
export class TextCache {
  readonly #entries = new Map<string, CacheEntry>();
  readonly #limits: Limits;
  #bytes = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
    setInterval(() => this.#sweep(), 1000 * limits.idleSeconds).unref();
  }

  /** Folded for searching, and empty for a binary file. Undefined if it is too long, or cannot be read. */
  folded(file: FoundFile): string | undefined {
    if (file.stats.size > this.#limits.fileBytes) return undefined;
    const known = this.#entryFor(file);
    if (known.facts.folded !== undefined) return known.facts.folded as string;
    const content = contentOf(file);
    const folded = content && (content.includes(0) ? "" : fold(content.toString()));
    // V8 takes two bytes for each character, unless all are Latin-1.
    const bytes = (folded?.length ?? 0) * (/[\u0100-\uffff]/.test(folded ?? "") ? 2 : 1);
    if (this.#bytes + bytes <= this.#limits.searchCacheBytes) {
      known.facts.folded = folded;
      known.bytes = bytes;
      this.#bytes += bytes;
    }
    return folded;
  }

  /**
   * The SHA-256 under which trials and runs record it: of G-code's bytes, or of code's text without a byte order mark.
   */
  program(file: FoundFile, isGcode: boolean): string | undefined {
    if (file.stats.size > (isGcode ? this.#limits.gcodeBytes : this.#limits.programBytes)) return undefined;
    return this.fact(file, "program", () =>
      withFile(file, isGcode ? hashOfBytes : (descriptor) => sha256(decodeLoosely(readFileSync(descriptor)))),
    );
  }

  fact<Fact>(file: FoundFile, name: string, compute: () => Fact): Fact {
    const { facts } = this.#entryFor(file);
    facts[name] ??= compute();
    return facts[name] as Fact;
  }

  #entryFor({ path, stats }: FoundFile): CacheEntry {
    const known = this.#entries.get(path);
    if (known && (known.stats === stats || (known.settled && isUnchanged(known.stats, stats)))) {
      known.asked = true;
      return known;
    }
    this.#bytes -= known?.bytes ?? 0;
    const fresh = {
      stats,
      settled: Date.now() - stats.ctimeMs > MAX_MTIME_RESOLUTION_MS,
      facts: {},
      asked: true,
      bytes: 0,
    };
    this.#entries.set(path, fresh);
    return fresh;
  }

  /**
   * Drops entries that were not used since the last sweep. That is the only way in which deleted files leave the cache.
   */
  #sweep(): void {
    for (const [path, known] of this.#entries) {
      if (!known.asked) {
        this.#entries.delete(path);
        this.#bytes -= known.bytes;
      }
      known.asked = false;
    }
  }
}
