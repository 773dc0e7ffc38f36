import { ArmatureError, quoted } from "../../platform/errors.ts";
import { parseJson } from "../../platform/parse.ts";

export interface Signature {
  name: string;
  description?: string;
  inputSchema: { properties?: Record<string, object>; required?: string[] };
}

const MAX_JSON_DEPTH = 64;
const CLOSERS: Record<string, string> = { "[": "]", "{": "}", '"': '"', "'": "'" };

/** Splits at spaces, except inside brackets or quotes. */
function wordsOf(line: string): string[] {
  const words = [""];
  const open: string[] = [];
  let escaped = false;
  for (const character of line.trimStart()) {
    const inQuotes = /["']/.test(open.at(-1) ?? "");
    if (/\s/.test(character) && !open.length) {
      if (words.at(-1)) words.push("");
      continue;
    }
    // An apostrophe in the middle of a word does not start a quotation.
    const opens = !inQuotes && character in CLOSERS && (open.length > 0 || /(^|=)$/.test(words[words.length - 1]));
    if (!escaped && character === open.at(-1)) open.pop();
    else if (opens) open.push(CLOSERS[character]);
    escaped = !escaped && character === "\\" && open.at(-1) === '"';
    words[words.length - 1] += character;
  }
  return words;
}

function fieldOf(tool: Signature | undefined, key: string): { type?: string; enum?: unknown[] } {
  return tool?.inputSchema.properties?.[key] ?? {};
}

/** `tool name=value …`, or `tool {…}`. A value is JSON if it can be, unless the argument is text. */
export function parseLine(line: string, tools: Signature[]): { name: string; input: object } {
  const [name, ...words] = wordsOf(line).filter(Boolean);
  if (words.length === 1 && words[0].startsWith("{"))
    return { name, input: parseJson(words[0], "The arguments", MAX_JSON_DEPTH) as object };
  const tool = tools.find((one) => one.name === name);
  const entries = words.map((word) => {
    const [, key, text] = /^(\w+)=(.*)$/s.exec(word) ?? [];
    if (!key)
      throw new ArmatureError(
        "invalid_argument",
        `Write ${quoted(word)} as name=value, with quotes around spaces. See: help ${name}`,
      );
    const isJson =
      text.startsWith('"') || (fieldOf(tool, key).type !== "string" && /^([[{]|-?\d|(true|false|null)$)/.test(text));
    return [key, isJson ? parseJson(text, key, MAX_JSON_DEPTH) : text.replace(/^'(.*)'$/s, "$1")];
  });
  return { name, input: Object.fromEntries(entries) };
}

/** As readline wants it: the choices, and the word that they replace. `seen` has earlier values by argument. */
export function complete(line: string, tools: Signature[], seen: Map<string, Set<string>>): [string[], string] {
  const [name, ...words] = wordsOf(line);
  const word = words.at(-1) ?? name;
  const tool = tools.find((one) => one.name === name);
  const [, key] = /^(\w+)=/.exec(word) ?? [];
  const choices = (): string[] => {
    if (!words.length || name === "help")
      return [...new Set(["help", "exit", ...tools.map((one) => one.name)])].map((one) => `${one} `);
    if (!key)
      return Object.keys(tool?.inputSchema.properties ?? {})
        .map((one) => `${one}=`)
        .filter((one) => !words.slice(0, -1).some((given) => given.startsWith(one)));
    const field = fieldOf(tool, key);
    return (field.enum ?? (field.type === "boolean" ? [true, false] : [...(seen.get(key) ?? [])])).map(
      (value) => `${key}=${value} `,
    );
  };
  return [choices().filter((choice) => choice.startsWith(word)), word];
}
