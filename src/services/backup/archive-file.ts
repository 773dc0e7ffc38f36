// An archive is gzipped JSON lines. The first says where its part of the journal starts; each other has one key.
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { type ChainPosition, type ChainRow, ChainVerifier, type Gap } from "../../platform/access/hash-chain.ts";
import { messageOf } from "../../platform/errors.ts";

const FORMAT = 1;

export function headerLine({ seq, hash }: ChainPosition): string {
  return `${JSON.stringify({ archive: { format: FORMAT, after: { seq, hash } } })}\n`;
}

/** The record is as `armature journal` prints it. */
export function recordLine({ entry, hash }: ChainRow): string {
  return `{"record":${entry.slice(0, -1)},"hash":"${hash}"}}\n`;
}

export interface ArchiveReading {
  /** The hash of the whole file. */
  sha256: string;
  /** The position just before its first record, and that of its last record. */
  after?: ChainPosition;
  last?: ChainPosition;
  /** Why it cannot be read to its end. */
  unreadable?: string;
  /** What is wrong with its chain. */
  problem?: string;
}

/** Not readline, which also ends a line at U+2028, inside a JSON string. */
async function* linesOf(text: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of text) {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield* lines;
  }
  if (rest) yield rest;
}

export async function readArchive(file: string, gaps: Gap[]): Promise<ArchiveReading> {
  const digest = createHash("sha256");
  for await (const chunk of createReadStream(file)) digest.update(chunk);
  const reading: ArchiveReading = { sha256: digest.digest("hex") };
  let chain: ChainVerifier | undefined;
  const follow = async (text: AsyncIterable<string>): Promise<void> => {
    for await (const line of linesOf(text)) {
      const { archive, record } = JSON.parse(line);
      if (!chain && archive?.format !== FORMAT) throw new Error("it does not start as an archive does");
      reading.after ??= archive.after as ChainPosition;
      chain ??= new ChainVerifier(reading.after, gaps);
      if (!record) continue;
      const { hash, ...entry } = record;
      chain.add({ seq: entry.seq, hash, entry: JSON.stringify(entry) });
    }
  };
  // pipeline passes errors on to whoever reads the last stream.
  const text = pipeline(createReadStream(file), createGunzip(), () => {}).setEncoding("utf8");
  await follow(text).catch((error) => {
    reading.unreadable = messageOf(error);
  });
  return { ...reading, last: chain?.last, problem: chain?.problem };
}
