import { z } from "zod";
import { ArmatureError } from "../../platform/errors.ts";
import { type Limits, overLimit } from "../../platform/limits.ts";
import { parseJson, validate } from "../../platform/parse.ts";

/** Added to each log line's size, so that empty lines count against the limit too. */
const LINE_BYTES = 32;
export const MAX_METRICS = 64;

const metric = z.object({
  name: z.string().min(1).max(100),
  value: z.union([z.number(), z.boolean()], "give a finite number or a boolean"),
});

/** Collects a program's logs, metrics and result, and holds them to the limits. */
export class ProgramOutput {
  readonly logs: string[] = [];
  readonly metrics = new Map<string, number>();
  readonly #limits: Limits;
  #logBytes = 0;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  log(line: string): void {
    const maxBytes = this.#limits.programOutputBytes;
    this.#logBytes += LINE_BYTES + Buffer.byteLength(line);
    if (this.#logBytes > maxBytes)
      throw overLimit("programOutputBytes", maxBytes, "The program logged too many bytes", "Log less");
    this.logs.push(line);
  }

  addMetric(payload: unknown): void {
    const { name, value } = validate(metric, payload, "metric");
    if (this.metrics.size === MAX_METRICS && !this.metrics.has(name))
      throw new ArmatureError("limit", `A program may have ${MAX_METRICS} metrics. Use fewer names.`);
    this.metrics.set(name, Number(value));
  }

  resultOf(json: string): unknown {
    if (Buffer.byteLength(json) > this.#limits.programOutputBytes) throw this.tooLarge();
    return parseJson(json, "The program's result", this.#limits.jsonDepth);
  }

  tooLarge(): ArmatureError {
    return overLimit(
      "programOutputBytes",
      this.#limits.programOutputBytes,
      "The program's result has too many bytes",
      "Return a summary",
    );
  }
}
