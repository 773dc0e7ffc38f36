import { DOMParser, type Element } from "@xmldom/xmldom";
import { ArmatureError, quoted } from "../../platform/errors.ts";

export interface XmlNode {
  tag: string;
  attributes: Record<string, string>;
  children: XmlNode[];
  /** Where its author wrote it, for errors. */
  origin?: string;
}

type AttributeValue = string | number | boolean | readonly number[] | undefined;

/** The tag of a text in a URDF that has a xacro expression. Its `value` is the text. No other text is kept. */
export const EXPRESSION_TEXT = "#text";

/** MuJoCo's own parser stops at 500. */
const MAX_DEPTH = 400;
/** Past about 220 bodies, or 150 frames, MuJoCo overflows its stack and corrupts its memory. */
export const MAX_NESTED_BODIES = 200;
const BODIES_PER_TAG = new Map([
  ["body", 1],
  ["frame", 1.5],
  ["replicate", 1.5],
]);
const NEEDS_ESCAPE = /[&<>"\r\n]/g;

export function element(tag: string, values: Record<string, AttributeValue> = {}, children: XmlNode[] = []): XmlNode {
  const attributes: XmlNode["attributes"] = {};
  for (const name in values) {
    const value = values[name];
    if (value !== undefined) attributes[name] = Array.isArray(value) ? value.join(" ") : String(value);
  }
  return { tag, attributes, children };
}

export function childrenNamed(node: XmlNode | undefined, tag: string): XmlNode[] {
  return node?.children.filter((child) => child.tag === tag) ?? [];
}

export function childNamed(node: XmlNode | undefined, tag: string): XmlNode | undefined {
  return node?.children.find((child) => child.tag === tag);
}

export function* descendants(node: XmlNode): Generator<XmlNode> {
  const pending = node.children.toReversed();
  for (let next = pending.pop(); next; next = pending.pop()) {
    yield next;
    for (let index = next.children.length - 1; index >= 0; index--) pending.push(next.children[index]);
  }
}

export function faultAt(node: XmlNode, problem: string): ArmatureError {
  return new ArmatureError("invalid_argument", `${node.origin}: ${problem}`);
}

export function tooDeep(name: string, limit = MAX_DEPTH): ArmatureError {
  return new ArmatureError("limit", `${name} nests more than ${limit} deep, which MuJoCo cannot load. Flatten it.`);
}

/** `roots` are the root elements that make it a model; with none, any does. Errors never quote from a file that is not a model. */
export function parseXml(text: string, name: string, roots: string[]): XmlNode {
  if (roots.length && !new RegExp(`<(${roots.join("|")})[\\s/>]`).test(text)) {
    const expected = roots.map((root) => `<${root}>`).join(" or ");
    throw new ArmatureError(
      "invalid_argument",
      `${name} is not a model: it is not UTF-8 XML with a ${expected} element.`,
    );
  }
  let fault: string | undefined;
  const parser = new DOMParser({
    // Robot files often use prefixes without declaring them.
    xmlns: Object.fromEntries(Array.from(text.matchAll(/[<\s]([A-Za-z_][\w.-]*):/g), ([, prefix]) => [prefix, prefix])),
    onError: (level, message, context) => {
      if (level !== "warning") fault ??= `line ${context?.locator?.lineNumber ?? 1}: ${quoted(message)}`;
    },
  });
  let root: Element | null = null;
  try {
    root = parser.parseFromString(withoutComments(text).replace(/\0\s*$/, ""), "text/xml").documentElement;
  } catch {
    // onError has the cause.
  }
  if (fault || !root) throw new ArmatureError("invalid_argument", `${name} is not well-formed XML, at ${fault}.`);
  if (roots.length && !roots.includes(root.tagName))
    throw new ArmatureError("invalid_argument", `${name} is not a model: its root is not one of ${roots.join(", ")}.`);
  return toNode(root, name, 0, root.tagName !== "mujoco" && root.tagName !== "mujocoinclude");
}

/**
 * MuJoCo and ROS accept `--` in a comment, and anything before the declaration, and many models rely on that. CDATA is
 * removed too: no text is read, and `<!--` inside it does not start a comment.
 */
export function withoutComments(text: string): string {
  return text.replace(/<!--[\s\S]*?(-->|$)|<\?xml[\s\S]*?(\?>|$)|<!\[CDATA\[[\s\S]*?(\]\]>|$)/g, (comment) =>
    comment.replace(/[^\n]+/g, ""),
  );
}

function toNode(source: Element, name: string, depth: number, keepsExpressions: boolean): XmlNode {
  if (depth > MAX_DEPTH) throw tooDeep(name);
  const children: XmlNode[] = [];
  for (let child = source.firstChild; child; child = child.nextSibling) {
    if (child.nodeType === child.ELEMENT_NODE)
      children.push(toNode(child as Element, name, depth + 1, keepsExpressions));
    else if (keepsExpressions && child.nodeValue?.includes("${")) {
      const blankLines = child.nodeValue.slice(0, child.nodeValue.indexOf("${")).split("\n").length - 1;
      const origin = `${name}, line ${(child.lineNumber ?? 1) + blankLines}`;
      children.push({ ...element(EXPRESSION_TEXT, { value: child.nodeValue }), origin });
    }
  }
  const attributes = Object.fromEntries([...source.attributes].map((attribute) => [attribute.name, attribute.value]));
  return { tag: source.tagName, attributes, children, origin: `${name}, line ${source.lineNumber}` };
}

/** One tag per line. `origins` gets the origin of each line, so that MuJoCo's line numbers can be traced back. */
export function writeXml(root: XmlNode, origins: (string | undefined)[] = []): string {
  const lines: string[] = [];
  const write = (node: XmlNode, inherited: string | undefined, depth: number, above: number): void => {
    const origin = node.origin ?? inherited;
    if (depth > MAX_DEPTH) throw tooDeep(origin ?? "The model");
    const bodies = above + (BODIES_PER_TAG.get(node.tag) ?? 0);
    if (bodies > MAX_NESTED_BODIES) throw tooDeep(origin ?? "The model", MAX_NESTED_BODIES);
    let line = `<${node.tag}`;
    for (const name in node.attributes) line += ` ${name}="${escapeText(node.attributes[name])}"`;
    lines.push(line + (node.children.length ? ">" : "/>"));
    origins.push(origin);
    if (!node.children.length) return;
    for (const child of node.children) write(child, origin, depth + 1, bodies);
    lines.push(`</${node.tag}>`);
    origins.push(origin);
  };
  write(root, undefined, 0, 0);
  return lines.join("\n");
}

function escapeText(text: string): string {
  // Most values have nothing to escape, and a search is cheaper than a replacement.
  if (text.search(NEEDS_ESCAPE) < 0) return text;
  return text.replace(NEEDS_ESCAPE, (character) => `&#${character.charCodeAt(0)};`);
}
