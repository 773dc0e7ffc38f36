// Python's values. An int is a bigint and a float is a number, since they print differently. A tuple or a set
// is a frozen array.

import { type Budget, XacroFault } from "./budget.ts";

export type Scalar = null | boolean | bigint | number | string;
export type Dict = Map<Scalar, Value>;
export type Callable = (args: Value[], budget: Budget, keywords: Map<string, Value>) => Value;
export type Value = Scalar | Value[] | Dict | Callable | Namespace;

/** What an expression can see, and what a dot reaches in a module. */
export interface Namespace {
  lookUp(name: string): Value | undefined;
}

/** As many as a float's range has. */
export const MAX_INT_BITS = 1024;
const MAX_INT = 1n << BigInt(MAX_INT_BITS);
const FLOAT = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const sets = new WeakSet<Value[]>();

export function namespaceOf(members: Record<string, Value>, outer?: Namespace): Namespace {
  return { lookUp: (name) => (Object.hasOwn(members, name) ? members[name] : outer?.lookUp(name)) };
}

export function tupleOf(items: Value[]): Value[] {
  return Object.freeze(items) as Value[];
}

export function setOf(items: Value[]): Value[] {
  const set = tupleOf([...new Set(items.map(keyOf))]);
  sets.add(set);
  return set;
}

export function typeName(value: Value | undefined): string {
  if (value === null || value === undefined) return "NoneType";
  if (Array.isArray(value)) return sets.has(value) ? "set" : Object.isFrozen(value) ? "tuple" : "list";
  if (value instanceof Map) return "dict";
  const names: Record<string, string> = { boolean: "bool", bigint: "int", number: "float", string: "str" };
  return names[typeof value] ?? (typeof value === "function" ? "function" : "namespace");
}

export function wrongType(wanted: string, value: Value | undefined): XacroFault {
  return new XacroFault(`expected ${wanted}, and got ${typeName(value)}`);
}

export function tooLarge(): XacroFault {
  return new XacroFault(`a number has more than ${MAX_INT_BITS} bits`, "limit");
}

export function boundedInt(value: bigint): bigint {
  if (value > MAX_INT || value < -MAX_INT) throw tooLarge();
  return value;
}

export function isNumeric(value: Value | undefined): value is boolean | bigint | number {
  return typeof value === "number" || typeof value === "bigint" || typeof value === "boolean";
}

export function floatOf(value: Value | undefined): number {
  if (!isNumeric(value)) throw wrongType("a number", value);
  return Number(value);
}

export function indexOf(value: Value | undefined): number {
  if (typeof value !== "bigint" && typeof value !== "boolean") throw wrongType("an int", value);
  return Number(value);
}

export function stringOf(value: Value | undefined): string {
  if (typeof value !== "string") throw wrongType("a str", value);
  return value;
}

export function keyOf(value: Value): Scalar {
  if (typeof value === "function" || (typeof value === "object" && value !== null)) throw wrongType("a key", value);
  return typeof value === "number" && Number.isInteger(value) ? BigInt(value) : value;
}

/** The number that a text spells, if it spells one. */
export function numberIn(text: string): bigint | number | undefined {
  const word = text.trim();
  if (word.length > MAX_INT_BITS / 4) return undefined;
  if (/^[+-]?\d+$/.test(word)) return BigInt(word);
  if (/^[+-]?inf(inity)?$/i.test(word)) return word[0] === "-" ? -Infinity : Infinity;
  return FLOAT.test(word) ? Number(word) : undefined;
}

export function isTruthy(value: Value): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return value instanceof Map ? value.size > 0 : Boolean(value) || Number.isNaN(value);
}

/** A copy of what a `for` goes through. */
export function itemsOf(value: Value | undefined, budget: Budget): Value[] {
  if (typeof value !== "string" && !Array.isArray(value) && !(value instanceof Map))
    throw wrongType("a list, a str or a dict", value);
  budget.spend(value instanceof Map ? value.size : value.length);
  return value instanceof Map ? [...value.keys()] : [...value];
}

export function areEqual(a: Value, b: Value | undefined, budget: Budget): boolean {
  budget.spendChars(typeof a === "string" ? a.length + 1 : 1);
  if (isNumeric(a) && isNumeric(b)) return a <= b && a >= b;
  if (Array.isArray(a) && Array.isArray(b) && sets.has(a) && sets.has(b))
    return a.length === b.length && setOf([...itemsOf(a, budget), ...b]).length === a.length;
  if (Array.isArray(a) && Array.isArray(b) && typeName(a) === typeName(b))
    return a.length === b.length && budget.nested(() => a.every((item, at) => areEqual(item, b[at], budget)));
  if (a instanceof Map && b instanceof Map)
    return (
      a.size === b.size &&
      budget.nested(() =>
        itemsOf(a, budget).every((key) => areEqual(a.get(key as Scalar) as Value, b.get(key as Scalar), budget)),
      )
    );
  return a === b;
}

/** Negative, zero or positive, or NaN if either is. */
export function compare(a: Value, b: Value, budget: Budget): number {
  if (Array.isArray(a) && Array.isArray(b) && !sets.has(a) && !sets.has(b)) {
    const at = a.findIndex((item, index) => index < b.length && !areEqual(item, b[index], budget));
    return at < 0 ? a.length - b.length : budget.nested(() => compare(a[at], b[at], budget));
  }
  if (!(isNumeric(a) && isNumeric(b)) && !(typeof a === "string" && typeof b === "string"))
    throw new XacroFault(`${typeName(a)} and ${typeName(b)} cannot be ordered`);
  if (areEqual(a, b, budget)) return 0;
  return a < b ? -1 : a > b ? 1 : NaN;
}

export function joined(parts: string[], separator: string, budget: Budget): string {
  budget.spendChars(parts.reduce((sum, part) => sum + part.length + separator.length, 0));
  return parts.join(separator);
}

/** Python's `str`. */
export function textOf(value: Value, budget: Budget): string {
  return typeof value === "string" ? value : reprOf(value, budget);
}

export function reprOf(value: Value, budget: Budget): string {
  const inner = (item: Value): string => budget.nested(() => reprOf(item, budget));
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number") return floatText(value);
  if (typeof value === "string") return value.includes("'") ? `"${value}"` : `'${value}'`;
  if (value instanceof Map) {
    const entries = Array.from(value, ([key, item]) => `${inner(key)}: ${inner(item)}`);
    return `{${joined(entries, ", ", budget)}}`;
  }
  if (!Array.isArray(value)) return `<${typeName(value)}>`;
  const items = joined(value.map(inner), ", ", budget);
  if (sets.has(value)) return items ? `{${items}}` : "set()";
  return Object.isFrozen(value) ? `(${items}${value.length === 1 ? "," : ""})` : `[${items}]`;
}

function floatText(value: number): string {
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "inf").toLowerCase();
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  if (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e16) return value.toExponential().replace(/([+-])(\d)$/, "$10$2");
  return Number.isInteger(value) ? `${value}.0` : String(value);
}
