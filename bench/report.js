/** Something that a benchmark needs is missing. The message says how to get it. */
export class CannotRun extends Error {}

/** A table's cell whose figure is held to a target. */
export function judged(text, met) {
  return { text, met };
}

/** How many times as fast as a peer, held to at least `least`. */
export function speedup(ratio, least) {
  return judged(`${ratio.toFixed(1)}×`, ratio >= least);
}

export function milliseconds(value) {
  return `${value.toFixed(1)} ms`;
}

export function missesIn({ rows }) {
  return rows.flatMap(Object.values).filter((cell) => cell?.met === false).length;
}

/** As Markdown, ready for docs/performance.md. Each row maps column names to text or to `judged` cells. */
export function formatTable({ title, rows }) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const lines = [columns, ...rows.map((row) => columns.map((column) => textOf(row[column])))];
  const widths = columns.map((_, column) => Math.max(...lines.map((cells) => cells[column].length)));
  const [head, ...body] = lines.map((cells) => `| ${cells.map((cell, at) => cell.padEnd(widths[at])).join(" | ")} |`);
  return [title, "", head, `|${widths.map((width) => "-".repeat(width + 2)).join("|")}|`, ...body].join("\n");
}

function textOf(cell = "") {
  return typeof cell === "string" ? cell : `${cell.text} (${cell.met ? "met" : "MISSED"})`;
}
