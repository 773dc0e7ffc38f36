import { quoted } from "../../../platform/errors.ts";
import { type Budget, XacroFault } from "./budget.ts";
import {
  areEqual,
  boundedInt,
  compare,
  floatOf,
  indexOf,
  isNumeric,
  itemsOf,
  joined,
  keyOf,
  MAX_INT_BITS,
  reprOf,
  setOf,
  stringOf,
  textOf,
  tooLarge,
  tupleOf,
  typeName,
  type Value,
  wrongType,
} from "./values.ts";

const MAX_DECIMALS = 100;

export function arithmetic(operator: string, a: Value, b: Value, budget: Budget): Value {
  if (isNumeric(a) && isNumeric(b)) {
    const dividesByZero = operator === "**" ? !Number(a) && Number(b) < 0 : "//%".includes(operator) && Number(b) === 0;
    if (dividesByZero) throw new XacroFault("division by zero");
    const isFloat =
      typeof a === "number" || typeof b === "number" || operator === "/" || (operator === "**" && Number(b) < 0);
    return isFloat ? onFloats(operator, Number(a), Number(b)) : boundedInt(onInts(operator, BigInt(a), BigInt(b)));
  }
  if (operator === "+" && typeof a === "string" && typeof b === "string") return joined([a, b], "", budget);
  if (operator === "-" && typeName(a) === "set" && typeName(b) === "set") {
    const others = new Set(itemsOf(b, budget));
    return setOf(itemsOf(a, budget).filter((item) => !others.has(item)));
  }
  if (operator === "+" && Array.isArray(a) && typeName(a) === typeName(b))
    return like(a, [...itemsOf(a, budget), ...itemsOf(b, budget)]);
  if (operator === "*" && isNumeric(a) !== isNumeric(b))
    return isNumeric(a) ? repeated(b, indexOf(a), budget) : repeated(a, indexOf(b), budget);
  if (operator === "%" && typeof a === "string") return formatted(a, b, budget);
  throw new XacroFault(`${operator} does not take ${typeName(a)} and ${typeName(b)}`);
}

function onInts(operator: string, a: bigint, b: bigint): bigint {
  if (operator === "+") return a + b;
  if (operator === "-") return a - b;
  if (operator === "*") return a * b;
  if (operator === "**") {
    if (a >= -1n && a <= 1n) return b ? a ** (2n - (b % 2n)) : 1n;
    if (Number(b) * Math.log2(Math.abs(Number(a))) > MAX_INT_BITS) throw tooLarge();
    return a ** b;
  }
  const remainder = ((a % b) + b) % b;
  return operator === "%" ? remainder : (a - remainder) / b;
}

function onFloats(operator: string, a: number, b: number): number {
  if (operator === "+") return a + b;
  if (operator === "-") return a - b;
  if (operator === "*") return a * b;
  if (operator === "/") return a / b;
  if (operator === "**") return real(a ** b);
  // The remainder has the divisor's sign.
  const [truncated, zero] = [a % b, b < 0 ? -0 : 0];
  const wraps = truncated !== 0 && truncated < 0 !== b < 0;
  if (operator === "%") return wraps ? truncated + b : truncated || zero;
  return Math.round((a - truncated) / b) - Number(wraps) || 0 * (a / b);
}

export function real(value: number): number {
  if (!Number.isFinite(value)) throw new XacroFault("the result is not a finite, real number");
  return value;
}

/** `items` as a list or a tuple, whichever `model` is. */
function like(model: Value[], items: Value[]): Value[] {
  return Object.isFrozen(model) ? tupleOf(items) : items;
}

function repeated(sequence: Value, times: number, budget: Budget): Value {
  if (typeof sequence !== "string" && !Array.isArray(sequence)) throw wrongType("a list or a str", sequence);
  const count = sequence.length && Math.max(0, times);
  budget.spend(count * sequence.length);
  if (typeof sequence === "string") return sequence.repeat(count);
  return like(
    sequence,
    Array.from({ length: count * sequence.length }, (_, at) => sequence[at % sequence.length]),
  );
}

/** Python's `%`, for s, r, d, i and f. */
function formatted(template: string, given: Value, budget: Budget): string {
  const values = typeName(given) === "tuple" ? itemsOf(given, budget) : [given];
  budget.spend(template.length);
  const text = template.replace(/%(0?)(\d*)(?:\.(\d+))?(.?)/gs, (whole, zero, width, decimals = "6", type) => {
    if (type === "%") return type;
    const value = values.shift();
    if (value === undefined) throw new XacroFault("the format has too few values");
    let field: string;
    if (type === "s" || type === "r") field = (type === "s" ? textOf : reprOf)(value, budget);
    else if (type === "d" || type === "i") field = String(BigInt(Math.trunc(real(floatOf(value)))));
    else if (type === "f" && decimals <= MAX_DECIMALS) field = floatOf(value).toFixed(+decimals);
    else throw new XacroFault(`the format ${quoted(whole)} is not read. Use %s, %r, %d or %f`);
    budget.spendChars(field.length + Number(width));
    const sign = zero && field[0] === "-" ? "-" : "";
    return sign + field.slice(sign.length).padStart(width - sign.length, zero || " ");
  });
  if (values.length) throw new XacroFault("the format has too many values");
  return text;
}

export function holds(operator: string, a: Value, b: Value, budget: Budget): boolean {
  if (operator === "==" || operator === "!=") return areEqual(a, b, budget) === (operator === "==");
  if (operator === "is" || operator === "is not") return (a === b) === (operator === "is");
  if (operator === "in" || operator === "not in") return contains(b, a, budget) === (operator === "in");
  const order = compare(a, b, budget);
  return (order === 0 && operator.endsWith("=")) || (operator[0] === "<" ? order < 0 : order > 0);
}

function contains(whole: Value, part: Value, budget: Budget): boolean {
  if (whole instanceof Map) return whole.has(keyOf(part));
  if (typeof whole !== "string") return itemsOf(whole, budget).some((item) => areEqual(item, part, budget));
  budget.spend(whole.length);
  return whole.includes(stringOf(part));
}

export function itemAt(whole: Value, index: Value, budget: Budget): Value {
  if (!(whole instanceof Map) && !Array.isArray(whole) && typeof whole !== "string")
    throw wrongType("a list, a str or a dict", whole);
  const item = whole instanceof Map ? whole.get(keyOf(index)) : whole.at(indexOf(index));
  if (item === undefined)
    throw new XacroFault(`the ${typeName(whole)} has no item ${reprOf(index, budget).slice(0, 200)}`);
  return item;
}

export function sliceOf(whole: Value, [from, to, by = null]: Value[], budget: Budget): Value {
  if (whole instanceof Map) throw wrongType("a list or a str", whole);
  const items = itemsOf(whole, budget);
  const step = by === null ? 1 : indexOf(by);
  if (!step) throw new XacroFault("a slice's step cannot be zero");
  const [first, last] = step > 0 ? [0, items.length] : [-1, items.length - 1];
  const bound = (given: Value, otherwise: number): number => {
    if (given === null) return otherwise;
    const at = indexOf(given);
    return Math.min(last, Math.max(first, at < 0 ? at + items.length : at));
  };
  const [start, end] = step > 0 ? [bound(from, first), bound(to, last)] : [bound(from, last), bound(to, first)];
  const part: Value[] = [];
  for (let at = start; step > 0 ? at < end : at > end; at += step) part.push(items[at]);
  return Array.isArray(whole) ? like(whole, part) : part.join("");
}
