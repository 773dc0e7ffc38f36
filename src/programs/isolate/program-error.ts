import { z } from "zod";
import type { ArmatureError } from "../../platform/errors.ts";
import { errorAt, type Program, type SourcePosition } from "./transpile.ts";

export const thrownValue = z.object({
  name: z.string(),
  message: z.string(),
  stack: z.string().default(""),
  code: z.string().optional(),
});

const HINTS: [RegExp, string][] = [
  [/^set(Timeout|Interval|Immediate) is not defined/, "Use await sleep(seconds)."],
  [
    /^(fetch|require|process|Buffer|WebSocket|XMLHttpRequest|WebAssembly) is not defined|^Not supported$/,
    "A program has no network, files or imports. Pass data in params.",
  ],
  [/^Maximum call stack/, "A function calls itself without end."],
];

/** The error for what a program threw, with its line and column in the user's source. */
export function programErrorOf(
  program: Program,
  { name, message, stack, code }: z.infer<typeof thrownValue>,
): ArmatureError {
  const frame = new RegExp(`^ +at .*?\\b${program.name}:(\\d+):(\\d+)\\)?$`, "m").exec(stack);
  const place: SourcePosition | undefined = frame
    ? program.sourceOf({ line: +frame[1], column: +frame[2] })
    : undefined;
  const hint = HINTS.find(([pattern]) => pattern.test(message))?.[1];
  return errorAt(program.name, place, `${code ?? name}: ${message.slice(0, 2000)}${hint ? `. ${hint}` : ""}`, {
    cause: code,
  });
}
