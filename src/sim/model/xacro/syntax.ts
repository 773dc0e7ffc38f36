// Parses a Python expression, by precedence climbing.

import { quoted } from "../../../platform/errors.ts";
import { type Budget, XacroFault } from "./budget.ts";
import { numberIn, type Scalar } from "./values.ts";

export type Expression =
  | { kind: "constant"; value: Scalar }
  | { kind: "name"; name: string }
  | { kind: "list" | "tuple"; items: Expression[] }
  | { kind: "dict"; entries: [Expression, Expression][] }
  | { kind: "unary"; operator: string; operand: Expression }
  | { kind: "binary"; operator: string; left: Expression; right: Expression }
  | { kind: "comparison"; operators: string[]; operands: Expression[] }
  | { kind: "conditional"; test: Expression; ifTrue: Expression; ifFalse: Expression }
  | { kind: "attribute"; of: Expression; name: string }
  | { kind: "index"; of: Expression; index: Expression }
  | { kind: "slice"; of: Expression; bounds: (Expression | undefined)[] }
  | { kind: "call"; callee: Expression; args: Argument[] }
  | { kind: "lambda"; params: string[]; body: Expression }
  | { kind: "comprehension"; item: Expression; loops: Loop[] };

export interface Argument {
  /** A keyword, or `*` or `**` to spread the value. */
  name?: string;
  value: Expression;
}

export interface Loop {
  names: string[];
  over: Expression;
  tests: Expression[];
}

const TOKEN =
  /\s*((?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|[\p{L}_][\p{L}\d_]*|'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"|\*\*|\/\/|[<>=!]=|\S)/guy;
const KEYWORDS = new Set(["and", "or", "not", "in", "is", "if", "else", "for", "lambda"]);
const CONSTANTS = new Map<string, Scalar>([
  ["True", true],
  ["False", false],
  ["None", null],
]);
const LEVEL = { or: 1, and: 2, not: 3, comparison: 4, sum: 5, product: 6, sign: 7, power: 8 };
const INFIX = new Map<string, number>([
  ["or", LEVEL.or],
  ["and", LEVEL.and],
  ...["<", ">", "<=", ">=", "==", "!=", "in", "is", "not"].map((word) => [word, LEVEL.comparison] as const),
  ...["+", "-"].map((sign) => [sign, LEVEL.sum] as const),
  ...["*", "/", "//", "%"].map((sign) => [sign, LEVEL.product] as const),
  ["**", LEVEL.power],
]);
const MAX_EXPRESSION_CHARS = 20_000;

export function parseExpression(source: string, budget: Budget): Expression {
  if (source.length > MAX_EXPRESSION_CHARS)
    throw new XacroFault(`an expression has more than ${MAX_EXPRESSION_CHARS} characters`, "limit");
  const tokens = Array.from(source.trim().matchAll(TOKEN), (match) => match[1]);
  budget.spend(tokens.length);
  return new Parser(tokens, budget).sequence("");
}

export function isName(word: string): boolean {
  return /^[\p{L}_][\p{L}\d_]*$/u.test(word) && !KEYWORDS.has(word) && !CONSTANTS.has(word);
}

class Parser {
  readonly #tokens: string[];
  readonly #budget: Budget;
  #at = 0;

  constructor(tokens: string[], budget: Budget) {
    this.#tokens = tokens;
    this.#budget = budget;
  }

  /** One expression, or a tuple of several, up to `end`. */
  sequence(end: string): Expression {
    if (end === ")" && this.#take(end)) return { kind: "tuple", items: [] };
    const first = this.#element();
    if (this.#take(",")) return { kind: "tuple", items: [first, ...this.#list(end, () => this.#expression())] };
    this.#expect(end);
    return first;
  }

  /** The empty string is the end. */
  #peek(ahead = 0): string {
    return this.#tokens[this.#at + ahead] ?? "";
  }

  #take(token: string): boolean {
    if (this.#peek() !== token) return false;
    this.#at++;
    return true;
  }

  #expect(token: string): void {
    if (!this.#take(token)) throw this.#unexpected();
  }

  #unexpected(): XacroFault {
    return new XacroFault(this.#peek() ? `${quoted(this.#peek())} is out of place` : "the expression ends too soon");
  }

  #name(): string {
    if (!isName(this.#peek())) throw this.#unexpected();
    return this.#tokens[this.#at++];
  }

  #list<Item>(end: string, item: () => Item): Item[] {
    const items: Item[] = [];
    while (!this.#take(end)) {
      items.push(item());
      if (this.#peek() !== end) this.#expect(",");
    }
    return items;
  }

  #expression(): Expression {
    return this.#budget.nested((): Expression => {
      if (this.#take("lambda"))
        return { kind: "lambda", params: this.#list(":", () => this.#name()), body: this.#expression() };
      const ifTrue = this.#operation(LEVEL.or);
      if (!this.#take("if")) return ifTrue;
      const test = this.#operation(LEVEL.or);
      this.#expect("else");
      return { kind: "conditional", test, ifTrue, ifFalse: this.#expression() };
    });
  }

  /** An expression that a `for` may follow. */
  #element(item = this.#expression()): Expression {
    const loops: Loop[] = [];
    while (this.#take("for")) {
      const inBrackets = this.#take("(");
      const names = this.#list(inBrackets ? ")" : "in", () => this.#name());
      if (inBrackets) this.#expect("in");
      const loop: Loop = { names, over: this.#operation(LEVEL.or), tests: [] };
      while (this.#take("if")) loop.tests.push(this.#operation(LEVEL.or));
      loops.push(loop);
    }
    return loops.length ? { kind: "comprehension", item, loops } : item;
  }

  #operation(least: number): Expression {
    return this.#budget.nested(() => {
      let left = this.#operand(least);
      for (let level = this.#level(); level >= least; level = this.#level()) {
        if (level === LEVEL.comparison) left = this.#comparison(left);
        else {
          const operator = this.#tokens[this.#at++];
          const right = this.#operation(level === LEVEL.power ? LEVEL.sign : level + 1);
          left = { kind: "binary", operator, left, right };
        }
      }
      return left;
    });
  }

  #level(): number {
    return INFIX.get(this.#peek()) ?? 0;
  }

  #comparison(first: Expression): Expression {
    const [operators, operands]: [string[], Expression[]] = [[], [first]];
    while (this.#level() === LEVEL.comparison) {
      const word = this.#tokens[this.#at++];
      if (word === "not") this.#expect("in");
      operators.push(word === "not" ? "not in" : word === "is" && this.#take("not") ? "is not" : word);
      operands.push(this.#operation(LEVEL.sum));
    }
    return { kind: "comparison", operators, operands };
  }

  #operand(least: number): Expression {
    const operator = this.#peek();
    if (least <= LEVEL.not && this.#take("not"))
      return { kind: "unary", operator, operand: this.#operation(LEVEL.not) };
    if (this.#take("-") || this.#take("+")) return { kind: "unary", operator, operand: this.#operation(LEVEL.sign) };
    for (let of = this.#atom(); ; ) {
      if (this.#take(".")) of = { kind: "attribute", of, name: this.#name() };
      else if (this.#take("(")) of = { kind: "call", callee: of, args: this.#list(")", () => this.#argument()) };
      else if (this.#take("[")) of = this.#subscript(of);
      else return of;
    }
  }

  #argument(): Argument {
    const name = this.#peek();
    if (this.#take("*") || this.#take("**")) return { name, value: this.#expression() };
    if (this.#peek(1) !== "=") return { value: this.#element() };
    this.#name();
    this.#expect("=");
    return { name, value: this.#expression() };
  }

  #subscript(of: Expression): Expression {
    const bounds: (Expression | undefined)[] = [];
    do bounds.push([":", "]"].includes(this.#peek()) ? undefined : this.#expression());
    while (bounds.length < 3 && this.#take(":"));
    const [index] = bounds;
    if (bounds.length === 1 && !index) throw this.#unexpected();
    this.#expect("]");
    return index && bounds.length === 1 ? { kind: "index", of, index } : { kind: "slice", of, bounds };
  }

  #atom(): Expression {
    if (this.#take("(")) return this.sequence(")");
    if (this.#take("[")) return this.#listDisplay();
    if (this.#take("{")) return { kind: "dict", entries: this.#list("}", () => this.#entry()) };
    const token = this.#peek();
    if (/^['"]./s.test(token)) return { kind: "constant", value: this.#strings() };
    const value = /^[\d.]/.test(token) ? numberIn(token) : CONSTANTS.get(token);
    if (value === undefined) return { kind: "name", name: this.#name() };
    this.#at++;
    return { kind: "constant", value };
  }

  #listDisplay(): Expression {
    if (this.#take("]")) return { kind: "list", items: [] };
    const first = this.#expression();
    const whole = this.#element(first);
    if (whole === first && this.#take(","))
      return { kind: "list", items: [first, ...this.#list("]", () => this.#expression())] };
    this.#expect("]");
    return whole === first ? { kind: "list", items: [first] } : whole;
  }

  #entry(): [Expression, Expression] {
    const key = this.#expression();
    this.#expect(":");
    return [key, this.#expression()];
  }

  /** Strings side by side are one. */
  #strings(): string {
    const escapes: Record<string, string> = { "\\n": "\n", "\\t": "\t" };
    let text = "";
    while (/^['"]./s.test(this.#peek()))
      text += this.#tokens[this.#at++].slice(1, -1).replace(/\\[nt\\'"]/g, (pair) => escapes[pair] ?? pair[1]);
    return text;
  }
}
