import { invalid, quoted } from "../../../platform/errors.ts";

/** `value` is undefined for a bare letter, as in `G28 X Y`. */
export interface Word {
  letter: string;
  value?: number;
}

/** Both firmwares compute in single precision, which holds about seven digits. */
const MAX_NUMBER = 1e7;
const TOKEN = /[ \t]*(?:([A-Za-z])[ \t]*([+-]?(?:\d+\.?\d*|\.\d+))?|\([^)]*\)|(;|$))/y;
/** A tape mark, or a program's number. */
const HEADING = /^[ \t]*(?:%|O\d+)[ \t]*(?=$|[;(])/i;
/** There is no block-delete switch, so a line that starts with / runs, as it does on GRBL. */
const BLOCK_DELETE = /^[ \t]*\//;

/** One line's words, without its comments and its N number. The text of an M117 message is skipped. */
export function parseWords(line: string): Word[] {
  const words: Word[] = [];
  let at = (HEADING.exec(line) ?? BLOCK_DELETE.exec(line))?.[0].length ?? 0;
  for (;;) {
    TOKEN.lastIndex = at;
    const match = TOKEN.exec(line);
    if (!match) throw unreadable(line.slice(at).replace(/^[ \t]+/, ""));
    if (match[3] !== undefined) return words;
    at = TOKEN.lastIndex;
    if (!match[1]) continue;
    const letter = match[1].toUpperCase();
    const value = match[2] === undefined ? undefined : rounded(Number(match[2]));
    if (letter === "N" && value !== undefined && !words.length) continue;
    if (Math.abs(value ?? 0) >= MAX_NUMBER) throw invalid(`The number after ${letter} is too large. Correct it.`);
    words.push({ letter, value });
    if (letter === "M" && value === 117) return words;
  }
}

/** To six places, so that the number that is checked is the one that is sent, and it prints with no exponent. */
export function rounded(value: number, places: number = 6): number {
  return Math.round(value * 10 ** places) / 10 ** places + 0;
}

export function formatWord({ letter, value }: Word): string {
  return `${letter}${value ?? ""}`;
}

function unreadable(rest: string): Error {
  if (rest[0] === "$") return invalid("A $ command is not G-code, and can change the firmware's settings. Remove it.");
  if (rest[0] === "(") return invalid("A comment is not closed. Add the ).");
  if (/^[!?~]/.test(rest)) return invalid(`${rest[0]} is a real-time command. Remove it, or put it in a comment.`);
  if (/^[^ -~]/.test(rest)) {
    const code = rest.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
    return invalid(`The character U+${code} is outside a comment. Remove it, and save the file as ASCII or UTF-8.`);
  }
  // Quote only one character: the file may not be G-code, and an error must not leak its contents.
  return invalid(`${quoted(rest[0])} is out of place. Write each word as a letter and a plain number, such as X-1.5.`);
}
