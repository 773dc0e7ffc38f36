import { spawnSync } from "node:child_process";
import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Budget, XacroFault } from "../../../../src/sim/model/xacro/budget.ts";
import { BUILTINS } from "../../../../src/sim/model/xacro/builtins.ts";
import { evaluate } from "../../../../src/sim/model/xacro/evaluate.ts";
import { reprOf } from "../../../../src/sim/model/xacro/values.ts";

const HAS_PYTHON = spawnSync("python3", ["--version"]).status === 0;

function shown(source: string): string {
  const budget = new Budget();
  return reprOf(evaluate(source, BUILTINS, budget), budget);
}

function faultOf(source: string): XacroFault | undefined {
  try {
    shown(source);
  } catch (error) {
    if (error instanceof XacroFault) return error;
    throw new Error(`${source} threw ${error}`);
  }
  return undefined;
}

const filled = (templates: string[], ...parts) =>
  fc
    .tuple(fc.constantFrom(...templates), ...parts)
    .map(([text, ...values]) => text.replace(/#(\d)/g, (_, at) => values[at]));

/** Brackets are left out at random, so that precedence is tested too. */
const { number, text, list } = fc.letrec((tie) => ({
  number: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom("0", "1", "2", "7", "-3", "0.5", "2.", ".25", "1e-5", "2.5", "-1.5", "1e16", "True", "False", "pi"),
    filled(
      ["#0 + #1", "#0 - #1", "#0 * #1", "#0 / #1", "#0 // #1", "#0 % #1", "(#0)", "-#0", "(#0) ** 2", "#0 * 2 ** -1"],
      tie("number"),
      tie("number"),
    ),
    filled(
      ["#0 < #1", "#0 <= #1 != #2", "#0 == #1", "(not #0 and #1)", "#0 or #1", "#0 and #1", "(#0 if #1 else #2)"],
      tie("number"),
      tie("number"),
      tie("number"),
    ),
    filled(
      ["abs(#0)", "int(#0)", "float(#0)", "round(#0)", "round(#0, 1)", "floor(#0)", "min(#0, #1)", "max(#0, #1)"],
      tie("number"),
      tie("number"),
    ),
    filled(["len(#0)", "#0[0]", "#0[-1]", "(#1 in #0)", "(#1 not in #0)", "#0.count(#1)"], tie("list"), tie("number")),
  ),
  list: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom("[]", "[3, 1.5, 2]", "list(range(5))", "list(range(7, 0, -2))"),
    filled(["[#0, #1]", "[x * (#0) for x in [1, 2, 3] if x > (#1)]"], tie("number"), tie("number")),
    filled(
      [
        "(#0 + #1)",
        "(#0 * 2)",
        "#0[1:]",
        "#0[::-1]",
        "#0[-2:9]",
        "#0[3:0:-2]",
        "sorted(#0)",
        "[a - b for a, b in zip(#0, #1)]",
      ],
      tie("list"),
      tie("list"),
    ),
  ),
  text: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom("''", "'left_arm'", '" a b  c "', "'1,2'"),
    filled(["str(#0)", "('%s|%03d' % (#0, 7))", "' '.join(str(x) for x in #1)"], tie("number"), tie("list")),
    filled(
      [
        "(#0 + #1)",
        "#0.upper()",
        "#0.strip()",
        "#0[1:-1]",
        "#0.replace('a', #1)",
        "#0.split()[-1]",
        "#0.split('_', 1)[0]",
        "str(#0 < #1)",
        "str(#0 in #1)",
      ],
      tie("text"),
      tie("text"),
    ),
  ),
}));

describe("a xacro expression", () => {
  it.each([
    ["7 / 2, 7 // 2, -7 // 2, -7 % 3, 2 ** -1, -2 ** 2, 2 ** 3 ** 2", "(3.5, 3, -4, 2, 0.5, -4, 512)"],
    ["4 / 2, 1e-5, 1e16, 5., 10 ** 20", "(2.0, 1e-05, 1e+16, 5.0, 100000000000000000000)"],
    ["not 0 and 0, 1 < 2 < 2, '' or 'b', None is None", "(0, False, 'b', True)"],
    ["round(2.5), round(0.125, 2), round(2.675, 2), int(-1.9), int('12')", "(2, 0.12, 2.67, -1, 12)"],
    ["radians(180) == pi, math.sqrt(9), atan2(0, 1), python.abs(-2)", "(True, 3.0, 0.0, 2)"],
    ["[float(x) for x in '1 2.5'.split()], list(map(lambda x: -x, [1]))", "([1.0, 2.5], [-1])"],
    ["dict(a=1, b=dict(c=2)).b.c, {'k': [5]}['k'][0], dict(a=1).get('z', 3)", "(2, 5, 3)"],
    ["[k + str(v) for k, v in dict(**dict(a=1)).items()], max(*[1, 4])", "(['a1'], 4)"],
    ["set('abca') - set('b'), set([1, 2]) == set([2, 1]), list(set([1]) - set([1]))", "({'a', 'c'}, True, [])"],
    ["'%s_%02d %.2f%%' % ('j', 3, 0.5), isinstance(1, (str, int))", "('j_03 0.50%', True)"],
  ])("%s", (source, expected) => {
    expect(shown(source)).toBe(expected);
  });

  it.skipIf(!HAS_PYTHON)("gives what Python gives, or fails where it does (needs python3)", async () => {
    const sources = await fc.sample(fc.oneof(number, text, list), { seed: 16, numRuns: 4000 });
    const script = `
import sys
from math import floor, pi
for line in sys.stdin:
    try: print(repr(eval(line)))
    except Exception: print("fails")`;
    const answers = spawnSync("python3", ["-c", script], { input: sources.join("\n"), encoding: "utf8" }).stdout.split(
      "\n",
    );
    const differing = sources
      .map((source, at) => ({ source, python: answers[at], ours: faultOf(source) ? "fails" : shown(source) }))
      .filter(({ python, ours }) => python !== ours);
    expect(differing).toEqual([]);
    expect(answers.filter((answer) => answer !== "fails").length).toBeGreaterThan(3000);
  });

  it("gives a value or a fault of its own, whatever its tokens", async () => {
    const tokens =
      "1 -1 2.5 1e308 nan inf 'a' '' None [] [1] () dict() ( ) [ ] , : . * ** % // + < in if else for x lambda = range round int sum zip map min pop split join append get".split(
        " ",
      );
    const soup = fc.array(fc.constantFrom(...tokens), { maxLength: 7 }).map((words) => words.join(" "));
    const value = fc.constantFrom(...tokens.slice(0, 13), "10 ** 300", "'%9f'", "len");
    const names =
      "round int float range sum zip map filter min sorted enumerate divmod dict set log floor abs isinstance 'a'.split 'a'.replace 'a'.strip [1].pop [1].index dict().pop dict().get dict().update".split(
        " ",
      );
    const call = fc
      .tuple(fc.constantFrom(...names), fc.array(value, { maxLength: 3 }))
      .map(([name, args]) => `${name}(${args})`);
    const operation = filled(
      ["#0 ** #1", "#0 * #1", "#0 % #1", "#0 // #1", "(#0)[#1]", "(#0)[::#1]", "#0 < #1"],
      value,
      value,
    );
    const faults = (await fc.sample(fc.oneof(soup, call, operation), { seed: 16, numRuns: 9000 })).map(faultOf);
    expect(faults.filter((fault) => !fault).length).toBeGreaterThan(500);
  });

  it.each([
    "__import__('os')",
    "open('x')",
    "eval('1')",
    "process",
    "constructor",
    "''.constructor",
    "[].__class__",
    "dict().__proto__",
    "len.call",
    "math.toString",
    "(lambda: 1).prototype",
  ])("cannot reach %s", (source) => {
    expect(faultOf(source)?.message).toMatch(/is not defined|has no/);
  });

  it.each([
    "9 ** 9 ** 9",
    "'a' * 10 ** 10",
    "[0] * 10 ** 10",
    "range(10 ** 12)",
    "'%9999999999s' % 1",
    "[0 for a in range(999) for b in range(999) for c in range(999)]",
    "('a' * 100000).replace('a', 'b' * 100000)",
    "str([[['a' * 999] * 999] * 999] * 999)",
    "[[[0] * 999] * 999] * 999 == [[[0] * 999] * 999] * 999",
    "(lambda f: f(f))(lambda f: f(f))",
    "[[a.append(a), str(a)] for a in [[]]]",
    `${"(".repeat(5000)}1${")".repeat(5000)}`,
    `${"-".repeat(5000)}1`,
    "1+".repeat(50_000),
  ])("is refused at a limit: case %#", (source) => {
    expect(faultOf(source)?.code).toBe("limit");
  });
});
