import { isUtf8 } from "node:buffer";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { z } from "zod";
import { ArmatureError, listed, messageOf, quoted } from "./errors.ts";
import { overLimit } from "./limits.ts";
import { identifier, OVER_LIMIT } from "./schemas.ts";

const MAX_ISSUES_SHOWN = 5;

const REPLACEMENT = "\uFFFD";

/**
 * Decodes UTF-8, or UTF-16 with a byte order mark, and drops the mark. Invalid bytes become U+FFFD, so use it only
 * where the text itself is not kept.
 */
export function decodeLoosely(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** Throws if `part` of the decoded `bytes` had an invalid character. `where` turns its index into a location. */
export function checkDecoded(bytes: Uint8Array, part: string, where: (index: number) => string): void {
  const index = part.indexOf(REPLACEMENT);
  if (index >= 0 && !isUtf8(bytes))
    throw new ArmatureError(
      "invalid_argument",
      `${where(index)}: this is not UTF-8 text. It may be in Windows-1252 or ISO-8859-1. Save it as UTF-8.`,
    );
}

/** As `decodeLoosely`, but text in any other encoding is an error. `what` names it. */
export function decodeText(bytes: Uint8Array, what: string): string {
  const text = decodeLoosely(bytes);
  checkDecoded(bytes, text, (index) => `${what}, line ${lineAt(text, index)}`);
  return text;
}

function lineAt(text: string, index: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < index; at = text.indexOf("\n", at + 1)) line++;
  return line;
}

/** `what` names the text in errors. */
export function parseJson(text: string, what: string, maxDepth: number): unknown {
  if (nestsDeeperThan(text, maxDepth)) throw overLimit("jsonDepth", maxDepth, `${what} nests too deeply`, "Flatten it");
  const value = parseSyntax(text, what);
  refuseRepeatedKeys(text, what);
  return value;
}

function parseSyntax(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // V8 quotes the text around the error. Remove that, since the caller may not be allowed to read the file.
    const cause = messageOf(error).replace(/, (\.\.\.)?".*is not valid JSON$/s, "");
    throw new ArmatureError(
      "invalid_argument",
      `${what} is not valid JSON (${cause}). JSON is UTF-8 text with no comments, trailing commas or NaN.`,
    );
  }
}

/** The index of the quote that closes the string which opens at `start`, or the text's length if none does. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text[end - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

function nestsDeeperThan(text: string, maxDepth: number): boolean {
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') at = endOfString(text, at);
    else if (character === "]" || character === "}") depth--;
    else if ((character === "[" || character === "{") && ++depth > maxDepth) return true;
  }
  return false;
}

/** JSON.parse silently keeps only the last value of a repeated key. `json` must be valid. */
function refuseRepeatedKeys(json: string, what: string): void {
  const open: Set<string>[] = [];
  for (let at = 0, start = 0, end = 0; at < json.length; at++) {
    const character = json[at];
    if (character === "{") open.push(new Set());
    else if (character === "}") open.pop();
    else if (character === '"') {
      start = at;
      end = endOfString(json, at);
      at = end;
    } else if (character === ":") {
      const written = json.slice(start + 1, end);
      const key: string = written.includes("\\") ? JSON.parse(`"${written}"`) : written;
      const keys = open[open.length - 1];
      if (keys.has(key))
        throw new ArmatureError(
          "invalid_argument",
          `${what}, line ${lineAt(json, start)}: the key ${quoted(key)} comes twice in one object, so its first value would be lost. Merge the two, or remove one.`,
        );
      keys.add(key);
    }
  }
}

/** Checks a value against a schema, or throws an error that says what is wrong with it, and where. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw explain(schema, result.error.issues, what);
}

/**
 * As `validate`, but a number, boolean, array or object may come as a string of its own JSON, as some MCP clients
 * send them. No other conversion is made: "", null and "NaN" never become 0.
 */
export function validateArguments<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  // Each round unwraps one level: an array sent as a string may hold numbers sent as strings.
  for (let round = 0; round < 4; round++) {
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    if (!result.error.issues.filter((issue) => unwrapString(value, issue)).length) break;
  }
  return validate(schema, value, what);
}

function unwrapString(root: unknown, issue: z.core.$ZodIssue): boolean {
  const wrongType = issue.code === "invalid_union" || (issue.code === "invalid_type" && issue.expected !== "string");
  if (!wrongType || issue.path.length === 0) return false;
  type Holder = Record<PropertyKey, unknown>;
  const holder = issue.path.slice(0, -1).reduce((parent, key) => parent[key] as Holder, root as Holder);
  const key = issue.path[issue.path.length - 1];
  const text = holder[key];
  if (typeof text !== "string") return false;
  try {
    holder[key] = parseJson(text, "An argument", 16);
    return true;
  } catch {
    return false;
  }
}

function explain(schema: z.ZodType, issues: z.core.$ZodIssue[], what: string): ArmatureError {
  const isLimit = (issue: z.core.$ZodIssue): boolean => issue.message === OVER_LIMIT;
  const lines = issues.slice(0, MAX_ISSUES_SHOWN).map((issue) => {
    const where = issue.path.length ? `${issue.path.join(".").slice(0, 200)}: ` : "";
    if (issue.code === "too_big" && isLimit(issue)) return `${where}${OVER_LIMIT} of ${issue.maximum}`;
    if (issue.code !== "unrecognized_keys") return where + issue.message.replace(/^Invalid input: /, "");
    const known = issue.path.length === 0 && "shape" in schema ? Object.keys(schema.shape as object) : undefined;
    return `${where}unknown ${listed(issue.keys.map(quoted))}${known ? ` (it takes: ${listed(known)})` : ""}`;
  });
  const more = issues.length > MAX_ISSUES_SHOWN ? `; and ${issues.length - MAX_ISSUES_SHOWN} more` : "";
  return new ArmatureError(
    issues.every(isLimit) ? "limit" : "invalid_argument",
    `${what}: ${lines.join("; ")}${more}.`,
  );
}

/** Validates a name that the owner has chosen. */
export function checkName(name: string): string {
  return validate(identifier, name, `The name ${quoted(name)}`);
}
