import { type Budget, XacroFault } from "./budget.ts";
import { call } from "./builtins.ts";
import { attributeOf } from "./methods.ts";
import { arithmetic, holds, itemAt, sliceOf } from "./operators.ts";
import { type Argument, type Expression, type Loop, parseExpression } from "./syntax.ts";
import {
  isNumeric,
  isTruthy,
  itemsOf,
  keyOf,
  type Namespace,
  stringOf,
  tupleOf,
  type Value,
  wrongType,
} from "./values.ts";

const MAX_ARGUMENTS = 1000;

/** Interprets a Python expression. It can reach `names`, and nothing else. */
export function evaluate(source: string, names: Namespace, budget: Budget): Value {
  return interpret(parseExpression(source, budget), names, budget);
}

function resultOf(node: Expression, names: Namespace, budget: Budget): Value {
  const of = (part: Expression): Value => interpret(part, names, budget);
  switch (node.kind) {
    case "constant":
      return node.value;
    case "name": {
      const value = names.lookUp(node.name);
      if (value === undefined) throw new XacroFault(`${node.name} is not defined`);
      return value;
    }
    case "list":
      return node.items.map(of);
    case "tuple":
      return tupleOf(node.items.map(of));
    case "dict":
      return new Map(node.entries.map(([key, value]) => [keyOf(of(key)), of(value)]));
    case "unary": {
      const operand = of(node.operand);
      if (node.operator === "not") return !isTruthy(operand);
      if (!isNumeric(operand)) throw wrongType("a number", operand);
      return arithmetic("*", operand, node.operator === "-" ? -1n : 1n, budget);
    }
    case "binary": {
      const left = of(node.left);
      if (node.operator !== "and" && node.operator !== "or")
        return arithmetic(node.operator, left, of(node.right), budget);
      return isTruthy(left) === (node.operator === "or") ? left : of(node.right);
    }
    case "comparison": {
      const values = [of(node.operands[0])];
      return node.operators.every((operator, at) => {
        values.push(of(node.operands[at + 1]));
        return holds(operator, values[at], values[at + 1], budget);
      });
    }
    case "conditional":
      return of(isTruthy(of(node.test)) ? node.ifTrue : node.ifFalse);
    case "attribute":
      return attributeOf(of(node.of), node.name);
    case "index":
      return itemAt(of(node.of), of(node.index), budget);
    case "slice":
      return sliceOf(
        of(node.of),
        node.bounds.map((bound) => (bound ? of(bound) : null)),
        budget,
      );
    case "call":
      return called(of(node.callee), node.args, names, budget);
    case "lambda":
      return (args) => interpret(node.body, bind(node.params, args, names), budget);
    case "comprehension":
      return collect(node.item, node.loops, names, budget, []);
  }
}

function interpret(node: Expression, names: Namespace, budget: Budget): Value {
  return budget.nested(() => resultOf(node, names, budget));
}

function called(callee: Value, written: Argument[], names: Namespace, budget: Budget): Value {
  const [args, keywords]: [Value[], Map<string, Value>] = [[], new Map()];
  for (const { name, value: expression } of written) {
    const value = interpret(expression, names, budget);
    if (name === undefined) args.push(value);
    else if (name === "*") for (const item of itemsOf(value, budget)) args.push(item);
    else if (name !== "**") keywords.set(name, value);
    else for (const key of itemsOf(value, budget)) keywords.set(stringOf(key), itemAt(value, key, budget));
  }
  if (args.length > MAX_ARGUMENTS) throw new XacroFault(`a call has more than ${MAX_ARGUMENTS} arguments`, "limit");
  return call(callee, args, budget, keywords);
}

function bind(params: string[], values: Value[], outer: Namespace): Namespace {
  if (params.length !== values.length)
    throw new XacroFault(`expected ${params.length} values, and got ${values.length}`);
  const bound = new Map(params.map((name, at) => [name, values[at]]));
  return { lookUp: (name) => (bound.has(name) ? bound.get(name) : outer.lookUp(name)) };
}

function collect(item: Expression, [loop, ...inner]: Loop[], names: Namespace, budget: Budget, into: Value[]): Value[] {
  for (const value of itemsOf(interpret(loop.over, names, budget), budget)) {
    const scope = bind(loop.names, loop.names.length > 1 ? itemsOf(value, budget) : [value], names);
    if (!loop.tests.every((test) => isTruthy(interpret(test, scope, budget)))) continue;
    if (inner.length) budget.nested(() => collect(item, inner, scope, budget, into));
    else into.push(interpret(item, scope, budget));
  }
  return into;
}
