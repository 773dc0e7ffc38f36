import type { ProgramCall } from "./program-calls.ts";

export interface Evaluation {
  /**
   * The id of the principal whose share of the sandboxes it takes. A real unit's program has none, and never waits: a
   * unit runs one at a time.
   */
  principal?: string;
  code: string;
  params: object;
  maxCpuSeconds: number;
  /** By the wall clock, from when a sandbox is ready. */
  maxSeconds: number;
  /** Its reason, if that is an ArmatureError, is what the run fails with. */
  signal: AbortSignal;
  /** `signal` aborts when the run ends, however it does. */
  serve(call: ProgramCall, signal: AbortSignal): unknown;
}

export interface EvaluationResult {
  value: unknown;
  logs: string[];
  metrics?: Record<string, number>;
}

/** Runs a program in isolation, and hands each of its calls to `serve`. */
export interface ProgramRunner {
  run(evaluation: Evaluation): Promise<EvaluationResult>;
}
