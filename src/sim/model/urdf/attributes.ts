import { quoted } from "../../../platform/errors.ts";
import type { Pose } from "../../../robot/geometry/pose.ts";
import { fromAxisAngle, multiply } from "../../../robot/geometry/rotation.ts";
import { childNamed, faultAt, type XmlNode } from "../xml.ts";

const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

export function requiredText(node: XmlNode, attribute: string): string {
  const value = node.attributes[attribute];
  if (!value) throw faultAt(node, `<${node.tag}> needs ${attribute}="…".`);
  return value;
}

export function requiredNumbers(node: XmlNode, attribute: string, count: number): number[] {
  const text = requiredText(node, attribute);
  // A comma between two digits may be a decimal one, unless nothing else parts the numbers.
  const separator = count > 1 && !/\s/.test(text.trim()) ? "," : /,?\s+/;
  const words = text
    .trim()
    .split(separator)
    .map((word) => word.replace(/(?<=\d)[.f]$/, ""));
  if (words.length === count && words.every((word) => DECIMAL.test(word) && Number.isFinite(+word)))
    return words.map(Number);
  const wayOut = /\$[{(]/.test(text)
    ? "Define the xacro property or argument that it uses."
    : "Use a point for decimals, and spaces between numbers.";
  throw faultAt(node, `${attribute}=${quoted(text)} should be ${count} number${count > 1 ? "s" : ""}. ${wayOut}`);
}

/** As many numbers as `fallback` has. */
export function numbersOf<T extends number[]>(node: XmlNode | undefined, attribute: string, fallback: [...T]): T {
  return (node?.attributes[attribute]?.trim() ? requiredNumbers(node, attribute, fallback.length) : fallback) as T;
}

/** A node's <origin>. Roll, pitch and yaw turn about the parent's X, Y and Z, in that order. */
export function originOf(node: XmlNode): Pose {
  const origin = childNamed(node, "origin");
  const [roll, pitch, yaw] = numbersOf(origin, "rpy", [0, 0, 0]);
  const quat = multiply(
    fromAxisAngle([0, 0, 1], yaw),
    multiply(fromAxisAngle([0, 1, 0], pitch), fromAxisAngle([1, 0, 0], roll)),
  );
  return { position: numbersOf(origin, "xyz", [0, 0, 0]), quat };
}
