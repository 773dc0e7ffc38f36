import { SourceMap, type SourceMapPayload } from "node:module";
import { parse } from "acorn";
import { transform } from "sucrase";
import { ArmatureError, messageOf } from "../../platform/errors.ts";

const RETURN = "return ";

/** Both count from 1. */
export interface SourcePosition {
  line: number;
  column: number;
}

export interface Program {
  /** What errors and stack traces call it. */
  name: string;
  /** The body of an async function. */
  body: string;
  /** Maps a position in `body` back to the user's source. */
  sourceOf(place: SourcePosition): SourcePosition;
}

export function errorAt(
  name: string,
  place: SourcePosition | undefined,
  problem: string,
  details: object = {},
): ArmatureError {
  const where = place ? ` (${name}, line ${place.line}, column ${place.column})` : "";
  return new ArmatureError("program_error", `${problem}${where}`, { ...place, ...details });
}

/** Strips the types, and returns the value of the last expression. Line numbers do not change. */
export function transpile(given: string, name: string): Program {
  const source = given
    .replace(/^\uFEFF/, "")
    .replace(/\r\n?/g, "\n")
    .replace(/^#!/, "//");
  let sourceOf = (place: SourcePosition): SourcePosition => place;
  try {
    const { code, sourceMap } = transform(source, {
      transforms: ["typescript"],
      disableESTransforms: true,
      keepUnusedImports: true,
      filePath: name,
      sourceMapOptions: { compiledFilename: name },
    });
    sourceOf = ({ line, column }) => {
      const entry = new SourceMap(sourceMap as SourceMapPayload).findEntry(line - 1, column - 1);
      return "originalLine" in entry
        ? { line: entry.originalLine + 1, column: entry.originalColumn + 1 }
        : { line, column };
    };
    const { body } = parse(code, {
      ecmaVersion: "latest",
      locations: true,
      allowReturnOutsideFunction: true,
      allowAwaitOutsideFunction: true,
    });
    const last = body.findLast(({ type }) => type !== "EmptyStatement");
    if (last?.type !== "ExpressionStatement" || !last.loc) return { name, body: code, sourceOf };
    const { start } = last.loc;
    return {
      name,
      body: code.slice(0, last.start) + RETURN + code.slice(last.start),
      sourceOf: ({ line, column }) =>
        sourceOf({
          line,
          column: line === start.line && column > start.column + RETURN.length ? column - RETURN.length : column,
        }),
    };
  } catch (error) {
    const { loc, raisedAt } = error as { loc?: SourcePosition; raisedAt?: number };
    if (!loc || /stack space/.test(messageOf(error)))
      throw new ArmatureError("limit", `The ${name} nests too deeply to be read. Flatten it.`);
    const problem = messageOf(error)
      .replace(/^Error transforming .*?: | \(\d+:\d+\)$/g, "")
      .replace(
        /^'import' and 'export' .*/,
        "A program has no import or export. All that it can use is global: robot, world, params, THREE",
      );
    // Acorn, which sets raisedAt, counts columns from 0.
    throw errorAt(
      name,
      raisedAt === undefined
        ? { line: loc.line, column: loc.column }
        : sourceOf({ line: loc.line, column: loc.column + 1 }),
      `SyntaxError: ${problem}`,
    );
  }
}
