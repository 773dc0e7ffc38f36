import { setMaxListeners } from "node:events";
import { ArmatureError, type ErrorBody, invalid, toArmatureError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { ENGINE } from "../../platform/install.ts";
import { overLimit } from "../../platform/limits.ts";
import { KeyedMutex } from "../../platform/mutex.ts";
import type { DraftState } from "../../recording/format.ts";
import type { TrialRecording } from "../../recording/recordings.ts";
import type { Envelope } from "../../robot/limits.ts";
import type { WorldSources } from "../../sim/model/compose.ts";
import { readWorld } from "../../sim/world-files.ts";
import type { Controller, TrialsArguments } from "./arguments.ts";
import type { Executor, LocalWorkers, PackedExperiment } from "./local-workers.ts";
import type { Experiment, TrialResult } from "./runner.ts";
import { Schedule, type Trial } from "./schedule.ts";
import { Tally, type Totals } from "./tally.ts";

/** How far the other trials may get ahead of the slowest. Their results are buffered until it finishes. */
const MAX_LEAD_TRIALS = 1000;
/** By address: the turns of the trials of a policy that takes one at a time. */
const policyTurns = new KeyedMutex();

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
  /** Present when `record` was given. */
  recordingId?: string;
  /** Why the status is `failed`. */
  error?: ErrorBody;
  note?: string;
}

export interface TrialsPlan {
  input: TrialsArguments;
  controller: Controller;
  sources: WorldSources;
  envelope?: Envelope;
  /** For all of its trials together. */
  maxCpuSeconds?: number;
  /** Where to record the trial. The plan must have only one. */
  record?: DraftState;
  /** In place of `record`: makes a recording in the home, which the run then finishes. */
  startRecording?(): Promise<TrialRecording>;
  /** Called in place of each trial, to record it and use the recording. Other trials go on meanwhile. */
  recordEach?(run: (record: DraftState) => Promise<TrialResult>): Promise<TrialResult>;
  /** Called for each trial, in order. */
  onTrial?(trial: Trial, result: TrialResult): void;
}

function inTurn(local: LocalWorkers, url: string): Executor {
  return { concurrency: 1, run: (...trial) => policyTurns.run(url, () => local.run(...trial)) };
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
  #outcome: Pick<TrialsSummary, "status" | "error" | "logs" | "value" | "recordingId"> & { seconds?: number } = {
    status: "running",
  };

  constructor(plan: TrialsPlan) {
    const { input, controller, sources, envelope } = plan;
    const { success, params, maxSimSeconds } = input;
    const { trialSimSeconds } = sources.limits;
    if (maxSimSeconds > trialSimSeconds)
      throw overLimit("trialSimSeconds", trialSimSeconds, `maxSimSeconds is ${maxSimSeconds}`, "Ask for less");
    this.#plan = plan;
    this.#schedule = new Schedule(input, sources.limits);
    if ((plan.record || plan.startRecording) && this.#schedule.count > 1)
      throw invalid("A recording is of one trial. Choose it with only, as in only: 0 or --only 0.");
    this.#tally = new Tally(this.#schedule, input.rows);
    const definition = readWorld(input.world, sources);
    // As in launch, a saved state overrides the world's own randomisation.
    const randomize = input.randomize ?? (definition.state ? undefined : definition.randomize);
    this.#experiment = { definition, sources, controller, success, randomize, params, maxSimSeconds, envelope };
    setMaxListeners(0, this.#ending.signal);
  }

  get running(): boolean {
    return this.#outcome.status === "running";
  }

  get progress(): { completed: number; trials: number } {
    return { completed: this.#tally.completed, trials: this.#schedule.count };
  }

  /** A recording is written to this machine's disk. A policy's address and key never leave it. */
  get staysLocal(): boolean {
    return !!(this.#plan.record || this.#plan.recordEach || this.#plan.startRecording || this.#plan.controller.policy);
  }

  /** Never rejects: how it ended is in the summary. */
  async execute(local: LocalWorkers, shared: Executor = local): Promise<void> {
    const { signal } = this.#ending;
    const server = this.#plan.controller.policy?.server;
    const executor: Executor = server?.oneAtATime ? inTurn(local, server.url) : this.staysLocal ? local : shared;
    let packed: PackedExperiment | undefined;
    try {
      if (executor === local) local.warm(this.#schedule.count);
      const bytes = await local.pack(this.id, this.#experiment, signal);
      packed = { id: this.id, principal: this.#plan.sources.principal, bytes: () => bytes };
      await this.#runRecording(packed, executor);
      for (const cause of this.#tally.causes.values())
        cause.jpeg = cause.positions && (await local.picture(packed, cause.seed, cause.positions, signal));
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

  async #runRecording(packed: PackedExperiment, executor: Executor): Promise<void> {
    const recording = await this.#plan.startRecording?.();
    try {
      await this.#runAll(packed, executor, recording?.draft ?? this.#plan.record);
    } finally {
      if (this.#tally.completed) this.#outcome.recordingId = recording?.id;
      await recording?.end(this.#tally.completed > 0);
    }
  }

  #runAll(packed: PackedExperiment, executor: Executor, draft: DraftState | undefined): Promise<void> {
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
          const run = (record = draft): Promise<TrialResult> =>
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
