import { TOOLS } from "../dist/app/server/tools.js";
import { briefJsonSchema } from "../dist/platform/schemas.js";
import { ACTIONS } from "../dist/sim/actions.js";

function typeOf({ type, enum: choices, items, minItems, maxItems }) {
  if (choices) return choices.map((choice) => `\`${choice}\``).join(", ");
  if (type !== "array") return type ?? "any";
  return `${typeOf(items)}[${minItems === maxItems ? (minItems ?? "") : ""}]`;
}

function fieldsOf(schema) {
  const { properties = {}, required = [] } = briefJsonSchema(schema);
  return Object.entries(properties).map(([name, field]) => ({
    name,
    shown: `\`${name}${required.includes(name) ? "" : "?"}\``,
    ...field,
  }));
}

const namesOf = (schema) =>
  fieldsOf(schema)
    .map(({ shown }) => shown)
    .join(", ");
const row = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
const table = (headings, rows) => [row(headings), `|${"---|".repeat(headings.length)}`, ...rows.map(row)].join("\n");

function sectionOf({ name, description, endpoints, needs, input, output }) {
  const need = { nothing: "nothing", identity: "any valid secret" }[needs] ?? `\`${needs.verb}\` on \`${needs.on}\``;
  const where = endpoints.length > 1 ? "both endpoints" : `the ${endpoints[0] === "api" ? "API" : "host"} endpoint`;
  const noteOf = (field) =>
    [field.description, "default" in field && `Default ${JSON.stringify(field.default)}.`].filter(Boolean).join(" ");
  const rows = fieldsOf(input).map((field) => [field.shown, typeOf(field), noteOf(field)]);
  const returns = output && namesOf(output) ? ` Returns ${namesOf(output)}.` : "";
  const parts = [`### ${name}`, description, `On ${where}. Needs ${need}.${returns}`];
  return [...parts, ...(rows.length ? [table(["Argument", "Type", ""], rows)] : [])].join("\n\n");
}

export function toolReference() {
  const groups = [...new Set(TOOLS.map(({ group }) => group))].flatMap((name) => [
    `## Group \`${name}\``,
    ...TOOLS.filter(({ group }) => group === name).map(sectionOf),
  ]);
  const actions = Object.entries(ACTIONS).map(([name, { label, payload }]) => [`\`${name}\``, namesOf(payload), label]);
  const head = "# Tools\n\n`npm run generate` writes this page from the tool list. `?` marks what is optional.";
  return `${[head, ...groups, "## The actions of `act`", table(["Action", "Payload", "Does"], actions)].join("\n\n")}\n`;
}
