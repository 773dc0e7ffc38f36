// The Python SDK's typed methods, from the one tool list.
import { z } from "zod";
import { TOOLS } from "../dist/app/server/tools.js";
import { ACTIONS } from "../dist/sim/actions.js";

const SCALARS = { string: "str", number: "float", integer: "int", boolean: "bool", null: "None" };
const KEYWORDS = new Set([
  "from",
  "in",
  "is",
  "as",
  "with",
  "for",
  "if",
  "class",
  "global",
  "lambda",
  "pass",
  "return",
  "self",
]);
/** Actions whose result is that of the tool of the same name. */
const LIKE_TOOLS = { ik: "Ik", move_line: "Ik", pick: "Pick", place: "Place", describe: "DescribeWorld" };

const titled = (name) => name.replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase());
const schemaOf = (schema, io) => z.toJSONSchema(schema, { io, unrepresentable: "any" });
const choicesOf = (schema) =>
  schema.anyOf ??
  schema.oneOf ??
  (Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : undefined);
const isNullable = (schema) => !!choicesOf(schema)?.some(({ type }) => type === "null");

function snakeCase(name) {
  const plain = name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return KEYWORDS.has(plain) ? `${plain}_` : plain;
}

/** With `classes`, it is a result's type, and its objects become TypedDicts that are added there. */
function typeOf(schema, name, classes) {
  const choices = choicesOf(schema);
  if (choices) return [...new Set(choices.map((choice, at) => typeOf(choice, name + (at || ""), classes)))].join(" | ");
  if (schema.enum?.every((value) => typeof value === "string"))
    return `Literal[${schema.enum.map((value) => JSON.stringify(value)).join(", ")}]`;
  if (schema.type === "array")
    return `${classes ? "list" : "Sequence"}[${typeOf(schema.items || schema.prefixItems?.[0] || {}, name, classes)}]`;
  if (schema.type !== "object") return SCALARS[schema.type] ?? "Any";
  if (!classes || !schema.properties || schema.additionalProperties) {
    const values =
      !schema.properties && schema.additionalProperties?.type
        ? typeOf(schema.additionalProperties, name, classes)
        : "Any";
    return `${classes ? "dict" : "Mapping"}[str, ${values}]`;
  }
  const fields = Object.entries(schema.properties).map(([key, field]) => {
    const type = typeOf(field, name + titled(key), classes);
    return `    "${key}": ${JSON.stringify(schema.required?.includes(key) ? type : `NotRequired[${type}]`)},\n`;
  });
  classes.push(`${name} = TypedDict("${name}", {\n${fields.join("")}})\n`);
  return name;
}

function method(name, description, input, result) {
  const { properties = {}, required = [] } = schemaOf(input, "input");
  const entries = Object.entries(properties);
  const parameters = entries.map(([key, schema]) => {
    const byDefault = required.includes(key) ? "" : isNullable(schema) ? " = OMIT" : " | None = None";
    return `        ${snakeCase(key)}: ${typeOf(schema)}${byDefault},\n`;
  });
  const nullable = entries.flatMap(([key, schema]) => (isNullable(schema) ? `"${key}",` : []));
  const given = entries.map(([key]) => `"${key}": ${snakeCase(key)}`).join(", ");
  return `    def ${name}(\n        self,\n${parameters.length ? "        *,\n" : ""}${parameters.join("")}    ) -> ${result}:
        ${JSON.stringify(description)}
        return cast("${result}", self._call("${name}", {${given}}${nullable.length ? `, (${nullable.join(" ")})` : ""}))\n`;
}

export function pythonTools() {
  const classes = [];
  const methodsOn = (endpoints) =>
    TOOLS.filter((tool) => tool.endpoints.toSorted().join() === endpoints).map(
      ({ name, description, input, output }) => {
        const prefix = TOOLS.filter((tool) => tool.name === name).length > 1 ? titled(endpoints) : "";
        return method(
          name,
          description,
          input,
          output ? typeOf(schemaOf(output, "output"), prefix + titled(name), classes) : "dict[str, Any]",
        );
      },
    );
  const actions = Object.entries(ACTIONS).map(([name, { label, payload }]) =>
    method(name, label, payload, LIKE_TOOLS[name] ?? "dict[str, Any]"),
  );
  const callers = [
    ["SharedTools(Caller)", methodsOn("api,host")],
    ["ApiTools(SharedTools)", methodsOn("api")],
    ["HostTools(SharedTools)", methodsOn("host")],
    ["Sim(Caller)", actions],
  ].map(([head, methods]) => `class ${head}:\n${methods.join("\n")}`);
  const onApi = new Set(TOOLS.flatMap(({ name, endpoints }) => (endpoints.includes("api") ? name : [])));
  const hostOnly = TOOLS.flatMap(({ name }) => (onApi.has(name) ? [] : `    "${name}",\n`));
  return `# Made by \`npm run generate\` from the host's tool list. Do not edit it.
from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast

from .caller import OMIT, Caller

if TYPE_CHECKING:
    from typing_extensions import NotRequired

HOST_ONLY = {\n${hostOnly.join("")}}

${classes.join("\n")}

${callers.join("\n\n")}`;
}
