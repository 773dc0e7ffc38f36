// The functions and constants that xacro gives to expressions.

import { quoted } from "../../../platform/errors.ts";
import { type Budget, XacroFault } from "./budget.ts";
import { dictFrom } from "./methods.ts";
import { arithmetic, real } from "./operators.ts";
import {
  type Callable,
  compare,
  floatOf,
  indexOf,
  isTruthy,
  itemsOf,
  type Namespace,
  namespaceOf,
  numberIn,
  reprOf,
  setOf,
  textOf,
  tupleOf,
  typeName,
  type Value,
  wrongType,
} from "./values.ts";

const AS_IN_JAVASCRIPT = [
  "sin",
  "cos",
  "tan",
  "asin",
  "acos",
  "atan",
  "atan2",
  "sinh",
  "cosh",
  "tanh",
  "asinh",
  "acosh",
  "atanh",
  "sqrt",
  "exp",
  "log2",
  "log10",
  "pow",
  "hypot",
] as const;
const MAX_DIGITS = 99;

function onFloats(work: (...numbers: number[]) => number): Callable {
  return (args) => real(work(...args.map(floatOf)));
}

function toInt(rounding: (value: number) => number): Callable {
  return ([value]) => (typeof value === "bigint" ? value : BigInt(rounding(real(floatOf(value)))));
}

const MATH: Record<string, Value> = {
  ...Object.fromEntries(AS_IN_JAVASCRIPT.map((name) => [name, onFloats(Math[name])])),
  pi: Math.PI,
  tau: 2 * Math.PI,
  e: Math.E,
  inf: Infinity,
  nan: NaN,
  radians: onFloats((degrees) => degrees * (Math.PI / 180)),
  degrees: onFloats((radians) => radians * (180 / Math.PI)),
  fabs: onFloats(Math.abs),
  fmod: onFloats((a, b) => a % b),
  copysign: onFloats((size, sign) => (sign < 0 || Object.is(sign, -0) ? -1 : 1) * Math.abs(size)),
  log: onFloats((value, base = Math.E) => Math.log(value) / Math.log(base)),
  floor: toInt(Math.floor),
  ceil: toInt(Math.ceil),
  trunc: toInt(Math.trunc),
  isnan: ([value]) => Number.isNaN(floatOf(value)),
  isinf: ([value]) => Math.abs(floatOf(value)) === Infinity,
};

const PYTHON: Record<string, Callable> = {
  bool: ([value = false]) => isTruthy(value),
  int: ([value = 0n], ...rest) =>
    toInt(Math.trunc)([typeof value === "string" ? parsed(value, "int") : value], ...rest),
  float: ([value = 0]) => floatOf(typeof value === "string" ? parsed(value, "float") : value),
  str: ([value = ""], budget) => textOf(value, budget),
  repr: ([value = null], budget) => reprOf(value, budget),
  list: ([items = []], budget) => itemsOf(items, budget),
  tuple: ([items = []], budget) => tupleOf(itemsOf(items, budget)),
  set: ([items = []], budget) => setOf(itemsOf(items, budget)),
  dict: dictFrom,
  len: ([items], budget) => BigInt(itemsOf(items, budget).length),
  abs: ([value], budget) => arithmetic("*", value, floatOf(value) < 0 || Object.is(value, -0) ? -1n : 1n, budget),
  round: ([value, digits = null]) => rounded(value, digits),
  divmod: ([a, b], budget) => tupleOf(["//", "%"].map((operator) => arithmetic(operator, a, b, budget))),
  min: extreme(1),
  max: extreme(-1),
  sum: ([items, start = 0n], budget) => itemsOf(items, budget).reduce((a, b) => arithmetic("+", a, b, budget), start),
  any: ([items], budget) => itemsOf(items, budget).some(isTruthy),
  all: ([items], budget) => itemsOf(items, budget).every(isTruthy),
  sorted: ([items], budget, keywords) =>
    sorted(items, isTruthy(keywords.get("reverse") ?? false) ? -1 : 1, budget, keywords),
  reversed: ([items], budget) => itemsOf(items, budget).reverse(),
  enumerate: ([items, start = 0n], budget) =>
    itemsOf(items, budget).map((item, at) => tupleOf([BigInt(at + indexOf(start)), item])),
  zip: zipped,
  map: ([work, ...lists], budget) => zipped(lists, budget).map((args) => call(work, args, budget)),
  filter: ([test, items], budget) =>
    itemsOf(items, budget).filter((item) => isTruthy(test === null ? item : call(test, [item], budget))),
  range,
  type: ([value]) => PYTHON[typeName(value)] ?? null,
  isinstance: ([value, types]) => (Array.isArray(types) ? types : [types]).includes(PYTHON[typeName(value)]),
};

export const BUILTINS: Namespace = namespaceOf({
  ...PYTHON,
  ...MATH,
  python: namespaceOf(PYTHON),
  math: namespaceOf(MATH),
});

export function call(callee: Value, args: Value[], budget: Budget, keywords = new Map<string, Value>()): Value {
  if (typeof callee !== "function") throw wrongType("a function", callee);
  for (const value of args) if (typeof value === "string") budget.spendChars(value.length);
  return budget.nested(() => callee(args, budget, keywords));
}

function parsed(text: string, type: "int" | "float"): Value {
  const value = numberIn(text);
  if (value === undefined || (type === "int" && typeof value !== "bigint"))
    throw new XacroFault(`${quoted(text)} is not a valid ${type}`);
  return value;
}

/** A tie goes to the even neighbour. */
function rounded(value: Value, digits: Value): Value {
  const [number, places] = [real(floatOf(value)), digits === null ? 0 : indexOf(digits)];
  if (Math.abs(places) > MAX_DIGITS) throw new XacroFault(`round takes at most ${MAX_DIGITS} digits`);
  if (typeof value === "bigint" && places >= 0) return value;
  const scale = 10 ** Math.abs(places);
  const isTie = Math.abs(places < 0 ? (2 * number) / scale : number * 2 ** (places + 1)) % 2 === 1;
  let result: number;
  if (places < 0) result = (isTie ? 2 * Math.round(number / scale / 2) : Math.round(number / scale)) * scale;
  else result = isTie ? (2 * Math.round((number * scale) / 2)) / scale : Number(number.toFixed(places));
  return digits === null || typeof value !== "number" ? BigInt(real(result)) : result;
}

function sorted(items: Value, direction: number, budget: Budget, keywords: Map<string, Value>): Value[] {
  const key = keywords.get("key");
  return itemsOf(items, budget)
    .map((item) => ({ item, rank: key ? call(key, [item], budget) : item }))
    .sort((a, b) => direction * compare(a.rank, b.rank, budget))
    .map(({ item }) => item);
}

function extreme(direction: number): Callable {
  return (args, budget, keywords) => {
    const [first = keywords.get("default")] = sorted(args.length === 1 ? args[0] : args, direction, budget, keywords);
    if (first === undefined) throw new XacroFault("min and max need at least one value");
    return first;
  };
}

function zipped(sequences: Value[], budget: Budget): Value[][] {
  const lists = sequences.map((one) => itemsOf(one, budget));
  const length = lists.length && Math.min(...lists.map((list) => list.length));
  return Array.from({ length }, (_, at) => tupleOf(lists.map((list) => list[at])));
}

function range(args: Value[], budget: Budget): Value {
  const [start, end, step = 1] = (args.length > 1 ? args : [0n, args[0]]).map((bound) => real(indexOf(bound)));
  if (!step) throw new XacroFault("a range's step cannot be zero");
  const length = Math.max(0, Math.ceil((end - start) / step));
  budget.spend(length);
  return Array.from({ length }, (_, at) => BigInt(start + at * step));
}
