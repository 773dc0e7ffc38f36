import { quoted } from "../../../platform/errors.ts";
import { XacroFault } from "./budget.ts";

export interface Parameter {
  /** With its `*` or `**`, if it is a block. */
  name: string;
  /** `^`: it takes the caller's property of the same name. */
  inherits: boolean;
  otherwise?: string;
}

const PARAMETER = /([^\s:=]+)(?:\s*:?=\s*(\^\|?)?((?:\$\{[^}]*\}|\$\([^)]*\)|'[^']*'|"[^"]*"|[^\s'"])*))?\s*/gy;
const MAX_CHARS = 10_000;

/** Reads a macro's `params`, such as `name size:=0.1 prefix:=^|'' *origin`. */
export function parametersIn(written: string): Parameter[] {
  const text = written.trim();
  if (text.length > MAX_CHARS) throw new XacroFault(`params has more than ${MAX_CHARS} characters`, "limit");
  const matches = [...text.matchAll(PARAMETER)];
  const read = matches.reduce((sum, [whole]) => sum + whole.length, 0);
  if (read < text.length) throw new XacroFault(`params cannot be read from ${quoted(text.slice(read))}`);
  return matches.map(([, name, caret, otherwise]) => ({
    name,
    inherits: Boolean(caret),
    otherwise: otherwise || undefined,
  }));
}
