import type { z } from "zod";
import { ArmatureError, listed, messageOf, quoted } from "./errors.ts";
import { overLimit } from "./limits.ts";
import { identifier, OVER_LIMIT } from "./shapes.ts";

const ISSUES_SHOWN = 5;

/** UTF-8 text, without the byte order mark that some editors put first. */
export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

/** `what` names the text in errors. */
export function parseJson(text: string, what: string, maxDepth: number): unknown {
  if (nestsDeeperThan(text, maxDepth)) throw overLimit("jsonDepth", maxDepth, `${what} nests too deeply`, "Flatten it");
  try {
    return JSON.parse(text);
  } catch (error) {
    // V8 quotes the text around the fault, and the text may be a file that the caller may not read.
    const cause = messageOf(error).replace(/, (\.\.\.)?".*is not valid JSON$/s, "");
    const position = /position (\d+)/.exec(cause);
    const line = position && !cause.includes("line") ? `, line ${text.slice(0, +position[1]).split("\n").length}` : "";
    throw new ArmatureError(
      "invalid_argument",
      `${what} is not valid JSON (${cause}${line}). JSON is UTF-8 text with no comments, trailing commas or NaN.`,
    );
  }
}

function nestsDeeperThan(text: string, maxDepth: number): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === "\\" ? 1 : 0;
    else if (character === "]" || character === "}") depth--;
    else if ((character === "[" || character === "{") && ++depth > maxDepth) return true;
  }
  return false;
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
  const lines = issues.slice(0, ISSUES_SHOWN).map((issue) => {
    const where = issue.path.length ? `${issue.path.join(".").slice(0, 200)}: ` : "";
    if (issue.code === "too_big" && isLimit(issue)) return `${where}${OVER_LIMIT} of ${issue.maximum}`;
    if (issue.code !== "unrecognized_keys") return where + issue.message.replace(/^Invalid input: /, "");
    const known = issue.path.length === 0 && "shape" in schema ? Object.keys(schema.shape as object) : undefined;
    return `${where}unknown ${listed(issue.keys.map(quoted))}${known ? ` (it takes: ${listed(known)})` : ""}`;
  });
  const more = issues.length > ISSUES_SHOWN ? `; and ${issues.length - ISSUES_SHOWN} more` : "";
  return new ArmatureError(
    issues.every(isLimit) ? "limit" : "invalid_argument",
    `${what}: ${lines.join("; ")}${more}.`,
  );
}

/** A name that the owner gives to something. */
export function checkName(name: string): string {
  return validate(identifier, name, `The name ${quoted(name)}`);
}
