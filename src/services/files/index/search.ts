import { ArmatureError } from "../../../platform/errors.ts";
import type { Graph } from "./graph.ts";
import { FIELDS, type GraphNode, KINDS, type Kind, valuesOf } from "./nodes.ts";
import { brief } from "./query.ts";
import { contentOf, type TextCache } from "./text-cache.ts";
import type { FoundFile } from "./walk.ts";
import { fold, termsOf } from "./words.ts";

const MAX_TERMS = 16;
const EXCERPT_CHARS = { before: 60, length: 200 };
const LINE_END = /\r\n?|\n/g;
const UNSEARCHED_LISTED = 5;
/** A shorter run of hex digits is more likely a word or a number than the start of a hash. */
const HASH = /^[0-9a-f]{8,64}$/;

export interface Search {
  query: string;
  kind?: Kind;
  limit: number;
}

type Hit = () => GraphNode;

export function search(graph: Graph, texts: TextCache, { query, kind, limit }: Search) {
  const terms = termsOf(query);
  if (!terms.length || terms.length > MAX_TERMS)
    throw new ArmatureError("invalid_argument", `Give from 1 to ${MAX_TERMS} words, as in "parcel red".`);
  /** By how many of the terms are not in its name. */
  const hits: Hit[][] = Array.from({ length: terms.length + 1 }, () => []);
  let total = 0;
  const consider = (name: string, text: string, hit: Hit): void => {
    const rest = terms.filter((term) => !name.includes(term));
    if (!rest.every((term) => text.includes(term))) return;
    total++;
    if (hits[rest.length].length < limit) hits[rest.length].push(hit);
  };

  const hashes = terms.filter((term) => HASH.test(term));
  for (const one of kind ? [kind] : KINDS) {
    if (one === "file" || (one === "program" && !hashes.length)) continue;
    for (const node of graph.each(one))
      if (one !== "program" || hashes.some((hash) => node.id.startsWith(hash)))
        consider(fold(node.id), wordsOf(node, hashes.length > 0), () => brief(node));
  }

  const unsearched: string[] = [];
  for (const file of !kind || kind === "file" || kind === "program" ? graph.files : []) {
    if (kind === "program" && !graph.programOf(file)) continue;
    const text = texts.folded(file);
    if (text === undefined) unsearched.push(file.path);
    consider(fold(file.path), text ?? "", () => ({
      kind: "file",
      id: file.path,
      bytes: file.stats.size,
      program: graph.programOf(file),
      ...(text && excerptOf(file, text, terms)),
    }));
  }

  const results = hits.flat().slice(0, limit);
  return {
    results: results.map((show) => show()),
    total,
    more: total > limit,
    note: unsearched.length
      ? `Files too long or unreadable were searched by path alone, ${unsearched.length} in all: ${unsearched.slice(0, UNSEARCHED_LISTED).join(", ")}.`
      : undefined,
  };
}

function wordsOf(node: GraphNode, withHash: boolean): string {
  const fields = FIELDS[node.kind].filter((field) => withHash || field !== "program");
  return fold(fields.flatMap((field) => valuesOf(node, field).filter((value) => typeof value === "string")).join("\n"));
}

/** The line where the longest term first is. `offset` is that line's, for read_file. */
function excerptOf(
  file: FoundFile,
  folded: string,
  terms: string[],
): { line: number; offset: number; text: string } | undefined {
  const term = terms.toSorted((one, other) => other.length - one.length).find((one) => folded.includes(one));
  const content = term && contentOf(file);
  if (!content) return undefined;
  const before = folded.slice(0, folded.indexOf(term)).split(LINE_END);
  const line = before.length;
  // Folding keeps the lines, but not their lengths. In Latin-1, an index counts bytes.
  let [offset, end, count] = [0, content.length, 0];
  for (const { index, 0: ending } of content.toString("latin1").matchAll(LINE_END)) {
    if (++count === line) {
      end = index;
      break;
    }
    offset = index + ending.length;
  }
  const from = Math.max(0, before[line - 1].length - EXCERPT_CHARS.before);
  const text = content.toString("utf8", offset, end).slice(from, from + EXCERPT_CHARS.length);
  return { line, offset, text: text.trim() };
}
