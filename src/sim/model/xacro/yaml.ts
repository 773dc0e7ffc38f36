import { createRequire } from "node:module";
import type * as Yaml from "yaml";
import { type Budget, XacroFault } from "./budget.ts";
import { BUILTINS } from "./builtins.ts";
import { evaluate } from "./evaluate.ts";
import { boundedInt, type Dict, floatOf, keyOf, type Scalar, type Value } from "./values.ts";

/** In radians and metres. */
const UNITS = new Map([
  ["!radians", 1],
  ["!degrees", Math.PI / 180],
  ["!meters", 1],
  ["!millimeters", 0.001],
  ["!foot", 0.3048],
  ["!inches", 0.0254],
]);
/** Xacro reads YAML 1.1, except that `y` and `n` are words. */
const BOOLEAN = /^(?:(yes|Yes|YES|on|On|ON)|no|No|NO|off|Off|OFF)$/;
const STEPS_PER_CHAR = 4;

/** `name` is for errors, which never quote the file. */
export function readYaml(text: string, name: string, budget: Budget): Value {
  budget.spend(STEPS_PER_CHAR * text.length);
  // Loaded on first use: few models need it.
  const yaml: typeof Yaml = createRequire(import.meta.url)("yaml");
  const lineCounter = new yaml.LineCounter();
  const fault = (offset: number, problem: string): XacroFault =>
    new XacroFault(`${name}, line ${lineCounter.linePos(offset).line}: ${problem}`);
  const document = yaml.parseDocument(text.replace(/\r\n?/g, "\n"), {
    intAsBigInt: true,
    uniqueKeys: false,
    prettyErrors: false,
    lineCounter,
  });
  const [error] = document.errors;
  if (error?.code === "RESOURCE_EXHAUSTION") throw new XacroFault(`${name} nests too deeply`, "limit");
  if (error) throw fault(error.pos[0], `this is not valid YAML (${error.code.toLowerCase().replaceAll("_", " ")})`);

  // An alias shares its anchor's value, so it costs nothing until something goes through it.
  const anchors = new Map<string, Value>();
  const convert = (node: Yaml.ParsedNode | null): Value => {
    if (!node) return null;
    if (yaml.isAlias(node)) {
      if (!anchors.has(node.source)) throw fault(node.range[0], "this alias has no finished anchor before it");
      return anchors.get(node.source) as Value;
    }
    if (node.tag && !UNITS.has(node.tag) && !/^tag:yaml.org,2002:(str|int|float|bool|null|map|seq)$/.test(node.tag))
      throw fault(node.range[0], `this tag is not read. Use one of ${[...UNITS.keys()].join(", ")}`);
    const value = budget.nested(() => {
      if (yaml.isScalar(node)) return scalarOf(node, budget);
      if (yaml.isSeq(node)) return node.items.map((item) => convert(item as Yaml.ParsedNode));
      return merged(
        node.items.map(({ key, value }) => [keyOf(convert(key)), convert(value)]),
        budget,
      );
    });
    if (node.anchor) anchors.set(node.anchor, value);
    return value;
  };
  return convert(document.contents);
}

function scalarOf({ tag, type, source, value }: Yaml.Scalar.Parsed, budget: Budget): Value {
  const unit = UNITS.get(tag ?? "");
  if (unit) return floatOf(evaluate(source, BUILTINS, budget)) * unit;
  if (tag?.endsWith(":float")) return Number(value);
  const word = type === "PLAIN" && !tag && BOOLEAN.exec(source);
  if (word) return word[1] !== undefined;
  if (typeof value === "bigint") return boundedInt(value);
  return typeof value === "object" && value !== null ? source : (value as Scalar);
}

/** The key `<<` brings in other mappings, whose keys give way to the mapping's own. */
function merged(entries: [Scalar, Value][], budget: Budget): Dict {
  const dict: Dict = new Map();
  for (const [key, value] of entries) {
    if (key !== "<<") dict.set(key, value);
    else
      for (const other of Array.isArray(value) ? value : [value]) {
        if (!(other instanceof Map)) throw new XacroFault("<< takes a mapping, or a list of them");
        budget.spend(other.size + 1);
        for (const [name, item] of other) if (!dict.has(name)) dict.set(name, item);
      }
  }
  return dict;
}
