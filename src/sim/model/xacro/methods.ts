// What a dot can reach. Only these tables are searched, never a JavaScript object's own members.

import { type Budget, XacroFault } from "./budget.ts";
import { itemAt } from "./operators.ts";
import {
  areEqual,
  type Callable,
  type Dict,
  indexOf,
  itemsOf,
  joined,
  keyOf,
  stringOf,
  tupleOf,
  typeName,
  type Value,
  wrongType,
} from "./values.ts";

type Methods<Self> = Record<string, (self: Self, ...call: Parameters<Callable>) => Value>;

const STRING_METHODS: Methods<string> = {
  lower: (self) => self.toLowerCase(),
  upper: (self) => self.toUpperCase(),
  capitalize: (self) => self.slice(0, 1).toUpperCase() + self.slice(1).toLowerCase(),
  strip: (self, [characters]) => stripped(self, characters, true, true),
  lstrip: (self, [characters]) => stripped(self, characters, true, false),
  rstrip: (self, [characters]) => stripped(self, characters, false, true),
  startswith: (self, [start], budget) => alternatives(start, budget).some((one) => self.startsWith(one)),
  endswith: (self, [end], budget) => alternatives(end, budget).some((one) => self.endsWith(one)),
  find: (self, [part]) => BigInt(self.indexOf(stringOf(part))),
  rfind: (self, [part]) => BigInt(self.lastIndexOf(stringOf(part))),
  count: (self, [part]) => BigInt(split(self, stringOf(part)).length - 1),
  isdigit: (self) => /^\d+$/.test(self),
  split: (self, [separator = null, most]) => split(self, separator === null ? undefined : stringOf(separator), most),
  replace: (self, [old, next, most], budget) => joined(split(self, stringOf(old), most), stringOf(next), budget),
  join: (self, [items], budget) => joined(itemsOf(items, budget).map(stringOf), self, budget),
};

const TUPLE_METHODS: Methods<Value[]> = {
  count: (self, [item], budget) => BigInt(self.filter((one) => areEqual(one, item, budget)).length),
  index(self, [item], budget) {
    const at = self.findIndex((one) => areEqual(one, item, budget));
    if (at < 0) throw new XacroFault("the item is not in the list");
    return BigInt(at);
  },
};

const LIST_METHODS: Methods<Value[]> = {
  ...TUPLE_METHODS,
  copy: (self) => [...self],
  append(self, [item = null]) {
    self.push(item);
    return null;
  },
  extend(self, [items], budget) {
    for (const item of itemsOf(items, budget)) self.push(item);
    return null;
  },
  pop(self, [at = -1n], budget) {
    const item = itemAt(self, at, budget);
    self.splice(indexOf(at), 1);
    return item;
  },
};

const DICT_METHODS: Methods<Dict> = {
  keys: (self) => [...self.keys()],
  values: (self) => [...self.values()],
  items: (self) => [...self].map(tupleOf),
  copy: (self) => new Map(self),
  get: (self, [key, otherwise = null], budget) => (self.has(keyOf(key)) ? itemAt(self, key, budget) : otherwise),
  pop(self, [key, otherwise], budget) {
    const item = otherwise === undefined || self.has(keyOf(key)) ? itemAt(self, key, budget) : otherwise;
    self.delete(keyOf(key));
    return item;
  },
  update(self, ...call) {
    for (const [key, item] of dictFrom(...call)) self.set(key, item);
    return null;
  },
};

/** Python's `dict`. */
export function dictFrom([source = []]: Value[], budget: Budget, keywords: Map<string, Value>): Dict {
  const dict: Dict = new Map();
  for (const item of itemsOf(source, budget)) {
    const pair = source instanceof Map ? [item, itemAt(source, item, budget)] : itemsOf(item, budget);
    if (pair.length !== 2) throw wrongType("a key and a value", item);
    dict.set(keyOf(pair[0]), pair[1]);
  }
  for (const [key, item] of keywords) dict.set(key, item);
  return dict;
}

/** A method, a namespace's member, or a dict's item. */
export function attributeOf(value: Value, name: string): Value {
  let found: Value | undefined;
  if (typeof value === "string") found = bound(STRING_METHODS, value, name, value.length);
  else if (Array.isArray(value))
    found = bound(Object.isFrozen(value) ? TUPLE_METHODS : LIST_METHODS, value, name, value.length);
  else if (value instanceof Map) found = bound(DICT_METHODS, value, name, value.size) ?? value.get(name);
  else if (typeof value === "object") found = value?.lookUp(name);
  if (found === undefined) throw new XacroFault(`the ${typeName(value)} has no ${name}`);
  return found;
}

function bound<Self>(methods: Methods<Self>, self: Self, name: string, size: number): Callable | undefined {
  if (!Object.hasOwn(methods, name)) return undefined;
  return (args, budget, keywords) => {
    budget.spend(size);
    return methods[name](self, args, budget, keywords);
  };
}

function alternatives(value: Value, budget: Budget): string[] {
  const texts = (Array.isArray(value) ? itemsOf(value, budget) : [value]).map(stringOf);
  for (const text of texts) budget.spendChars(text.length);
  return texts;
}

function stripped(text: string, characters: Value | undefined, left: boolean, right: boolean): string {
  const unwanted = new Set(stringOf(characters ?? " \t\r\n"));
  let [start, end] = [0, text.length];
  while (left && start < end && unwanted.has(text[start])) start++;
  while (right && start < end && unwanted.has(text[end - 1])) end--;
  return text.slice(start, end);
}

function split(text: string, separator: string | undefined, most: Value = -1n): string[] {
  if (separator === "") throw new XacroFault("the text to look for is empty");
  const parts = separator === undefined ? text.split(/\s+/).filter(Boolean) : text.split(separator);
  const cuts = indexOf(most);
  if (cuts < 0 || parts.length <= cuts) return parts;
  return [...parts.slice(0, cuts), parts.slice(cuts).join(separator ?? " ")];
}
