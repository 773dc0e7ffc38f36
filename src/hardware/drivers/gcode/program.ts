import { setImmediate } from "node:timers/promises";
import { invalid } from "../../../platform/errors.ts";
import type { GcodeCheck, GcodeSource } from "../driver.ts";
import { readLines } from "./read-lines.ts";
import { atLine } from "./refusals.ts";
import type { Toolpath } from "./toolpath.ts";
import { parseWords, type Word } from "./words.ts";

/** How long to interpret before yielding to the event loop. A stop must not wait behind a long file. */
const MAX_BLOCKING_MS = 0.5;

/** Interprets a program in one firmware's dialect. */
export interface Interpreter<Step> {
  readonly path: Toolpath;
  /** Checks one line's words, updates the state, and returns what the driver must do for them. */
  interpret(words: Word[]): Step | undefined;
  /** Checks the state in which the last line leaves the machine. */
  checkEnd(): void;
}

export async function checkProgram(
  source: GcodeSource,
  interpreter: Interpreter<unknown>,
  signal: AbortSignal,
): Promise<GcodeCheck> {
  return interpreter.path.summary(await followProgram(source, interpreter, signal));
}

/** Interprets each line once `perform` has finished with the one before. Resolves to the number of lines. */
export async function followProgram<Step>(
  source: GcodeSource,
  interpreter: Interpreter<Step>,
  signal: AbortSignal,
  perform?: (step: Step, line: number) => Promise<void>,
): Promise<number> {
  let line = 0;
  let empty = true;
  let yieldedAt = performance.now();
  signal.throwIfAborted();
  for await (const lines of readLines(source)) {
    for (const text of lines) {
      line++;
      const words = onLine(line, () => parseWords(text));
      if (!words.length) continue;
      empty = false;
      const step = onLine(line, () => interpreter.interpret(words));
      if (perform && step !== undefined) await perform(step, line);
    }
    if (performance.now() - yieldedAt > MAX_BLOCKING_MS) {
      await setImmediate();
      yieldedAt = performance.now();
    }
    signal.throwIfAborted();
  }
  if (empty) throw invalid("The G-code holds no command. Check that it was exported whole.");
  interpreter.checkEnd();
  return line;
}

function onLine<Result>(line: number, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw atLine(line, error);
  }
}
