import type { ErrorCode } from "../../../platform/errors.ts";

/** The largest public robots that were tried take under 200,000 steps. */
const MAX_STEPS = 2_000_000;
const MAX_DEPTH = 600;
const CHARS_PER_STEP = 16;

/** A problem that has no place yet. The element that was being expanded gives it a file and a line. */
export class XacroFault extends Error {
  readonly code: ErrorCode;
  /** The innermost expression that it arose in. */
  expression?: string;

  constructor(message: string, code: ErrorCode = "invalid_argument") {
    super(message);
    this.code = code;
  }
}

/** Bounds the time, memory and stack of one expansion. It counts, so a file gets the same answer on any machine. */
export class Budget {
  #steps = 0;
  #depth = 0;

  /** Call it before the work is done, or the memory is taken. */
  spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps > MAX_STEPS)
      throw new XacroFault(
        `the file takes more than ${MAX_STEPS} steps to expand. Look for a macro, a text or a list that multiplies`,
        "limit",
      );
  }

  spendChars(count: number): void {
    this.spend(Math.ceil(count / CHARS_PER_STEP));
  }

  nested<Result>(work: () => Result): Result {
    this.spend(1);
    if (this.#depth >= MAX_DEPTH)
      throw new XacroFault(
        `this nests more than ${MAX_DEPTH} deep. Look for a macro or a file that uses itself without end`,
        "limit",
      );
    this.#depth++;
    try {
      return work();
    } finally {
      this.#depth--;
    }
  }
}
