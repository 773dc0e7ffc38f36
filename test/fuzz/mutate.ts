// Makes odd inputs out of valid ones. An input is a string with one character for each byte.
import type { Random } from "../../src/robot/random.ts";

export const bytesOf = (sample: string | Uint8Array): string => Buffer.from(sample).toString("latin1");

const NUMBERS = `0 -0 1 -1 2 255 256 4096 65536 2147483648 -2147483649 9007199254740993 0.5 .5 5. +1 007 1,5 0x10 1e3
  0.0000001 0.000004 0.004 1e-9 1e-320 999999 9999999 1e30 1e39 1e308 -1e308 1e999 NaN nan Infinity -inf ${"9".repeat(400)}`.split(
  /\s+/,
);
const NAMES = ["__proto__", "constructor", "prototype", "toString", "length", "world", "", "..", "../..", "/", "$&"];
const MARKS = [
  ...`\0\t\r\n "'\\/<>&;:,.=-+*#%@()[]{}|$!?~\x18\x7f`,
  ...["\r\n", "\ufeff", "\u00a0", "\u2028", "\u202e", "é", "e\u0301", "İ", "ß", "\u212a", "٣", "🦾", "\\ud800", "&#0;"],
].map(bytesOf);
const VALUES = ["null", "true", "[]", "{}", '""', "[[]]", '{"__proto__":{"polluted":1}}', '{"toString":1}'];

const NUMBER = /-?\d+(\.\d+)?/g;
const WORD = /[A-Za-z_][\w-]*/g;
const LINE = /^.*\n/gm;
/** A JSON value with nothing nested in it, or an XML attribute's. */
const VALUE = /(?<=[:=] ?)("[^"]*"|[-\d.]+|\[[^[\]]*\]|\{[^{}]*\})/g;
const MEMBER = /"\w+": ?("[^"]*"|[-\w.]+|\[[^[\]]*\]),| \w+="[^"]*"|<[^<>]*\/>/g;
const TOKEN = /[A-Za-z]+ ?|\d|./gs;

export class Mutator {
  readonly #random: Random;
  readonly #samples: string[];

  constructor(random: Random, samples: string[]) {
    this.#random = random;
    this.#samples = samples;
  }

  /** Most have one change, so that many get past the first check. */
  next(): string {
    let input = this.#pick(this.#samples);
    if (this.#random() < 0.3) {
      const { index, 0: found } = this.#find(input, NUMBER);
      return input.slice(0, index) + this.#pick(NUMBERS) + input.slice(index + found.length);
    }
    do input = this.#change(input);
    while (this.#random() < 0.4);
    return input;
  }

  /** An input of any size, in which one short piece is repeated. */
  stretchable(): (size: number) => string {
    const input = this.#random() < 0.5 ? this.#pick(this.#samples) : this.next();
    const { index: at, 0: token } = this.#find(input, this.#pick([TOKEN, TOKEN, WORD, LINE, MEMBER]));
    const piece =
      this.#pick([token, token + this.#pick(MARKS), input.slice(at, at + 2 + this.#below(8)), this.#pick(MARKS)]) ||
      " ";
    const rest = this.#pick([input.slice(at), `${this.#pick(MARKS)}x${input.slice(at)}`, ""]);
    return (size) => input.slice(0, at) + piece.repeat(size / piece.length) + rest;
  }

  #change(input: string): string {
    const at = this.#below(input.length + 1);
    const put = (text: string, instead = 0): string => input.slice(0, at) + text + input.slice(at + instead);
    const swap = (pattern: RegExp, by: (found: string) => string): string => {
      const { index, 0: found } = this.#find(input, pattern);
      return input.slice(0, index) + by(found) + input.slice(index + found.length);
    };
    const borrowed = (pattern: RegExp): string => this.#find(this.#pick(this.#samples), pattern)[0];
    const depth = this.#pick([2, 70, 450, 5000]);
    return this.#pick([
      () => input.slice(0, at),
      () => put("", 1 + this.#below(8)),
      () => put(String.fromCharCode(this.#below(256)), 1),
      () => put(String.fromCharCode(input.charCodeAt(at) ^ (1 << this.#below(8))), 1),
      () => put(this.#pick(MARKS)),
      () => put(input.slice(at, at + 1 + this.#below(12)).repeat(this.#pick([1, 2, 40]))),
      () => input.slice(0, at) + this.#pick(this.#samples).slice(at),
      () => swap(NUMBER, () => this.#pick(NUMBERS)),
      () => swap(NUMBER, () => borrowed(NUMBER)),
      () => swap(NUMBER, (found) => String(this.#pick([-found, +found + 1, +found / 10, +found * 10, +found + 1e-4]))),
      () => swap(WORD, () => this.#pick([this.#pick(NAMES), borrowed(WORD)])),
      () => input.replaceAll(this.#find(input, WORD)[0] || "\0", this.#pick(NAMES)),
      () => swap(VALUE, () => this.#pick([this.#pick(VALUES), `"${this.#pick(NAMES)}"`, borrowed(VALUE)])),
      () => swap(MEMBER, (found) => this.#pick(["", found + found, found + borrowed(MEMBER)])),
      () => swap(LINE, (found) => this.#pick(["", found + found, found + borrowed(LINE)])),
      () => swap(LINE, (found) => found + borrowed(LINE)),
      () =>
        swap(MEMBER, (found) =>
          found[0] === "<"
            ? "<body>".repeat(depth) + found + "</body>".repeat(depth)
            : `"deep":${"[".repeat(depth)}${"]".repeat(depth)},${found}`,
        ),
    ])();
  }

  #find(input: string, pattern: RegExp): { index: number; 0: string } {
    return this.#pick([...input.matchAll(pattern)]) ?? { index: this.#below(input.length + 1), 0: "" };
  }

  #below(count: number): number {
    return Math.floor(count * this.#random());
  }

  #pick<Item>(items: Item[]): Item {
    return items[this.#below(items.length)];
  }
}
