import { setMaxListeners } from "node:events";
import { ArmatureError, type ErrorBody, toArmatureError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { ENGINE } from "../../platform/install.ts";
import { overLimit } from "../../platform/limits.ts";
import type { DraftState } from "../../recording/format.ts";
import type { Envelope } from "../../robot/limits.ts";
import type { WorldSources } from "../../sim/model/compose.ts";
import { readWorld } from "../../sim/world-files.ts";
import type { TrialsArguments } from "./arguments.ts";
import type { Executor, LocalWorkers, PackedExperiment } from "./local-workers.ts";
import type { Experiment, TrialResult } from "./runner.ts";
import { Schedule, type Trial } from "./schedule.ts";
import { Tally, type Totals } from "./tally.ts";

/** How far the other trials may get ahead of the slowest. Their results are buffered until it finishes. */
const MAX_LEAD_TRIALS = 1000;

export interface TrialsSummary extends Totals {
  id: string;
  status: "running" | "done" | "cancelled" | "failed";
  world: string;
  trials: number;
  /** A hash of every trial's final state, once all are done. It repeats under the same `engine`. */
  digest?: string;
  engine: string;
  /** By the wall clock. */
  seconds: number;
  /** `logs` and `value` are present when `only` was given. */
  logs?: string[];
  value?: unknown;
  /** Why the status is `failed`. */
  error?: ErrorBody;
  note?: string;
}

export interface TrialsPlan {
  input: TrialsArguments;
  code: string;
  sources: WorldSources;
  envelope?: Envelope;
  /** For all of its trials together. */
  maxCpuSeconds?: number;
  /** Where to record the trial. It needs `only`, and a worker on this machine. */
  record?: DraftState;
  /** Called in place of each trial, to record it and use the recording. Other trials go on meanwhile. */
  recordEach?(run: (record: DraftState) => Promise<TrialResult>): Promise<TrialResult>;
  /** Called for each trial, in order. */
  onTrial?(trial: Trial, result: TrialResult): void;
}

/** One call of sim_trials. */
export class TrialsRun {
  readonly id = newId("trials");
  readonly #plan: TrialsPlan;
  readonly #schedule: Schedule;
  readonly #experiment: Experiment;
  readonly #tally: Tally;
  readonly #ending = new AbortController();
  readonly #began = performance.now();
  #outcome: Pick<TrialsSummary, "status" | "error" | "logs" | "value"> & { seconds?: number } = { status: "running" };

  constructor(plan: TrialsPlan) {
    const { input, code, sources, envelope } = plan;
    const { success, params, maxSimSeconds } = input;
    const { trialSimSeconds } = sources.limits;
    if (maxSimSeconds > trialSimSeconds)
      throw overLimit("trialSimSeconds", trialSimSeconds, `maxSimSeconds is ${maxSimSeconds}`, "Ask for less");
    this.#plan = plan;
    this.#schedule = new Schedule(input, sources.limits);
    this.#tally = new Tally(this.#schedule);
    const definition = readWorld(input.world, sources);
    // As in launch, a saved state overrides the world's own randomisation.
    const randomize = input.randomize ?? (definition.state ? undefined : definition.randomize);
    this.#experiment = { definition, sources, code, success, randomize, params, maxSimSeconds, envelope };
    setMaxListeners(0, this.#ending.signal);
  }

  get running(): boolean {
    return this.#outcome.status === "running";
  }

  get progress(): { completed: number; trials: number } {
    return { completed: this.#tally.completed, trials: this.#schedule.count };
  }

  /** Never rejects: how it ended is in the summary. */
  async execute(local: LocalWorkers, executor: Executor = local): Promise<void> {
    const { signal } = this.#ending;
    let packed: PackedExperiment | undefined;
    try {
      if (executor === local) local.warm(this.#schedule.count);
      const bytes = await local.pack(this.id, this.#experiment, signal);
      packed = { id: this.id, principal: this.#plan.sources.principal, bytes: () => bytes };
      await this.#runAll(packed, executor);
      for (const cause of this.#tally.causes.values())
        cause.jpeg = cause.positions && (await local.picture(packed, cause.positions, signal));
      this.#end("done");
    } catch (error) {
      this.fail(toArmatureError(error));
    }
    if (packed) await executor.forget?.(packed);
  }

  cancel(): void {
    this.#end("cancelled");
  }

  fail(error: ArmatureError): void {
    this.#end("failed", error.toBody());
  }

  summary(): TrialsSummary {
    const { status, seconds = this.#seconds(), ...rest } = this.#outcome;
    const { id } = this;
    const digest = status === "done" ? this.#tally.digest() : undefined;
    return {
      id,
      status,
      world: this.#plan.input.world,
      trials: this.#schedule.count,
      ...this.#tally.totals(),
      digest,
      engine: ENGINE,
      seconds,
      ...rest,
    };
  }

  #seconds(): number {
    return Math.round(performance.now() - this.#began) / 1000;
  }

  #end(status: TrialsSummary["status"], error?: ErrorBody): void {
    if (!this.running) return;
    this.#outcome = { ...this.#outcome, status, error, seconds: this.#seconds() };
    this.#ending.abort();
  }

  #runAll(packed: PackedExperiment, executor: Executor): Promise<void> {
    const [schedule, tally] = [this.#schedule, this.#tally];
    const { signal } = this.#ending;
    const verbose = this.#plan.input.only !== undefined;
    const early = new Map<number, TrialResult>();
    let [asked, unanswered] = [0, 0];
    return new Promise((resolve, reject) => {
      const advance = (): void => {
        for (let result = early.get(tally.completed); result && !signal.aborted; result = early.get(tally.completed)) {
          early.delete(tally.completed);
          this.#count(schedule.at(tally.completed), result);
        }
        if (signal.aborted || tally.completed === schedule.count) resolve();
        const last = Math.min(schedule.count, tally.completed + MAX_LEAD_TRIALS);
        for (; asked < last && unanswered < executor.concurrency && !signal.aborted; asked++) {
          const position = asked;
          const { seed, swept } = schedule.at(position);
          unanswered++;
          const run = (record = this.#plan.record): Promise<TrialResult> =>
            executor.run(packed, { seed, swept, verbose, record }, signal);
          (this.#plan.recordEach?.(run) ?? run())
            .then((result) => {
              unanswered--;
              early.set(position, result);
              advance();
            })
            .catch(reject);
        }
      };
      advance();
    });
  }

  #count(trial: Trial, result: TrialResult): void {
    const { maxCpuSeconds = Infinity, onTrial } = this.#plan;
    this.#tally.add(trial, result);
    if (result.logs) Object.assign(this.#outcome, { logs: result.logs, value: result.value });
    onTrial?.(trial, result);
    if (this.#tally.cpuSeconds > maxCpuSeconds && this.#tally.completed < this.#schedule.count)
      this.fail(
        new ArmatureError(
          "limit",
          `The trials used up the ${maxCpuSeconds} s of CPU that your grant allows a call. Run fewer, or ask the owner.`,
          { limit: "maxCpuSeconds" },
        ),
      );
  }
}
