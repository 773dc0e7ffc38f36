import { once } from "node:events";
import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { ArmatureError } from "../../platform/errors.ts";
import { printable } from "../../platform/text.ts";

/** Waits when the reader is slow, so that a long listing is never held in memory. */
export async function print(text: string): Promise<void> {
  if (!process.stdout.write(`${text}\n`)) await once(process.stdout, "drain");
}

export function printJson(value: unknown): Promise<void> {
  return print(printable(JSON.stringify(value, null, process.stdout.isTTY ? 2 : undefined)));
}

/** Prints `value` if the command was given --json, and otherwise `text`. */
export function printResult({ json }: { json?: boolean }, value: unknown, text: string): Promise<void> {
  return json ? printJson(value) : print(text);
}

export function printTable(headings: string[], rows: string[][]): Promise<void> {
  const widths = headings.map((heading, column) =>
    rows.reduce((max, row) => Math.max(max, row[column].length), heading.length),
  );
  const line = (cells: string[]): string =>
    cells
      .map((cell, column) => cell.padEnd(widths[column]))
      .join("  ")
      .trimEnd();
  return print([headings, ...rows].map(line).join("\n"));
}

export function untilExitSignal(): Promise<unknown> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, resolve);
  });
}

/** Prints to standard error, for the person at the terminal. Standard output is kept for the result. */
export function say(text: string): void {
  console.error(printable(text));
}

/** Writes over the terminal's last line. */
export function showProgress(text: string): void {
  process.stderr.write(`\r${text.slice(0, process.stderr.columns - 1)}\x1b[K`);
}

/** One typed line. It throws on Ctrl-C or Ctrl-D, and once `signal` aborts. */
export async function ask(question: string, signal?: AbortSignal): Promise<string> {
  if (!process.stdin.isTTY || !process.stderr.isTTY)
    throw new ArmatureError(
      "forbidden",
      "This command needs the owner to type yes, and there is no terminal. Nothing was changed. Ask the owner to run it.",
    );
  const lines = createInterface({ input: process.stdin, output: process.stderr, signal });
  const answer = await new Promise<string | undefined>((resolve) => {
    lines.once("close", () => resolve(undefined));
    lines.question(printable(question), resolve);
  });
  lines.close();
  signal?.throwIfAborted();
  if (answer === undefined) throw new ArmatureError("forbidden", "Nothing was changed.");
  return answer.trim();
}

/** Reads one line without echoing it. Call after `confirm`, which checks that there is a terminal. */
export async function askSecret(question: string): Promise<string> {
  const output = new Writable({ write: (_text, _encoding, done) => done() });
  const lines = createInterface({ input: process.stdin, output, terminal: true });
  process.stderr.write(question);
  const { value } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  say("");
  if (value === undefined) throw new ArmatureError("forbidden", "Nothing was changed.");
  return value.trim();
}

/** Shows the plan, and throws unless the person types yes or `other`. Returns what they typed. */
export async function confirm(plan: string, other?: string): Promise<string> {
  const answer = (await ask(`${plan}\nType yes to go on: `)).toLowerCase();
  if (answer !== "yes" && answer !== other) throw new ArmatureError("forbidden", "Nothing was changed.");
  return answer;
}
