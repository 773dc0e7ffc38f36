import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { ArmatureError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import { overLimit } from "../../platform/limits.ts";
import { cancelled } from "../../platform/rpc.ts";
import type { DraftState } from "../../recording/format.ts";
import { type Command, isCommand } from "../../robot/commands.ts";
import type { Envelope } from "../../robot/limits.ts";
import { programCall, programNameOf } from "../../robot/program-calls.ts";
import { checkPictureSize } from "../../sim/arguments.ts";
import type { Randomization, WorldDefinition } from "../../sim/definition.ts";
import type { WorldSources } from "../../sim/model/compose.ts";
import { programSteps } from "../../sim/skills/run-command.ts";
import { observe } from "../../sim/world/camera.ts";
import { answerQuery } from "../../sim/world/queries.ts";
import { checkRandomization } from "../../sim/world/randomize.ts";
import { solidOf } from "../../sim/world/solids.ts";
import { digestOf } from "../../sim/world/state.ts";
import { World } from "../../sim/world/world.ts";
import { cpuSeconds, type IsolateResult, runIsolated } from "../isolate/isolate.ts";
import { type Program, transpile } from "../isolate/transpile.ts";
import { ProgramCpu } from "./cpu-budget.ts";

/** Physics steps between checks for instability. The event loop also gets a turn then. */
const STEPS_PER_SLICE = 1024;
const MAX_REASON_CHARS = 300;
const PICTURE = { width: 640, height: 480, labels: true };

/** All that the trials of one call have in common. With `sources.composed` it needs no file, and runs anywhere. */
export interface Experiment {
  definition: WorldDefinition;
  sources: WorldSources;
  code: string;
  success?: string;
  randomize?: Randomization;
  params: object;
  maxSimSeconds: number;
  envelope?: Envelope;
}

export interface TrialRequest {
  seed: number;
  swept: object;
  /** Also return its logs and value. */
  verbose?: boolean;
  /** Where to write its draft. For this machine's workers only. */
  record?: DraftState;
}

/** Plain JSON, so that it can cross the queue. */
export interface TrialResult {
  /** Why it failed. Absent for a success. */
  reason?: string;
  /** Digests of its first and last states. */
  start?: string;
  digest: string;
  simSeconds: number;
  cpuSeconds: number;
  metrics: [name: string, value: number][];
  /** Where each randomised object started, as [x, y]. */
  layout?: Record<string, number[]>;
  /** A failed trial's last stable `qpos`, for its picture. */
  positions?: number[];
  logs?: string[];
  value?: unknown;
  /** Its process must not be used again. */
  mustRestart?: boolean;
}

/** Runs the trials of one experiment, one at a time, reusing one world. */
export class TrialRunner {
  readonly world: World;
  readonly #experiment: Experiment;
  readonly #program: Program;
  readonly #success?: Program;
  readonly #cpu = new ProgramCpu();
  /** What this trial has rendered so far, counted in pictures of 640×480. */
  #pictures = 0;
  #lastStableQpos: Float64Array = new Float64Array();

  constructor(experiment: Experiment) {
    const { definition, sources, code, success, randomize, envelope } = experiment;
    this.#experiment = experiment;
    this.#program = transpile(code, "program");
    this.#success = success === undefined ? undefined : transpile(success, "success");
    this.world = new World(definition, undefined, sources);
    if (envelope) this.world.envelope = envelope;
    try {
      const lacking = Object.keys(envelope?.joints ?? {}).filter(
        (name) => !this.world.robot(undefined).joints.some((joint) => joint.name === name),
      );
      if (lacking.length)
        throw new ArmatureError(
          "invalid_argument",
          `limitsOf names another kind of arm: this world's has no ${lacking.join(", ")}.`,
        );
      if (randomize) checkRandomization(this.world.compiled, randomize);
    } catch (error) {
      this.world.dispose();
      throw error;
    }
  }

  async run(request: TrialRequest, signal: AbortSignal): Promise<TrialResult> {
    const { world } = this;
    const { randomize, sources } = this.#experiment;
    const began = cpuSeconds();
    world.rerandomize(request.seed, randomize);
    if (!request.record) return this.#attempt(request, began, signal);
    const { WorldRecorder } = await import("../../recording/world-recorder.ts");
    const recorder = await WorldRecorder.start(world, sources, request.record);
    const result = await this.#attempt(request, began, signal).catch((error) => {
      recorder.end();
      throw error;
    });
    if (result.reason) recorder.failed(result.reason);
    recorder.end();
    const { problem } = await recorder.ended;
    if (problem) throw new ArmatureError("wrong_state", `The trial's recording failed. ${problem}`);
    return result;
  }

  async #attempt({ swept, verbose }: TrialRequest, began: number, signal: AbortSignal): Promise<TrialResult> {
    const { world } = this;
    const { randomize, maxSimSeconds } = this.#experiment;
    const params = { ...this.#experiment.params, ...swept };
    const start = sha256(JSON.stringify([digestOf(world.data), world.materials]));
    const drawn = world.compiled.objects.filter(({ id }) => randomize?.objects[id]?.position);
    const posed = world.posed();
    const layout = Object.fromEntries(drawn.map((object) => [object.id, solidOf(posed, object).position.slice(0, 2)]));
    this.#lastStableQpos = world.data.qpos.slice();

    this.#pictures = 0;
    const budget = { steps: Math.round(maxSimSeconds / world.timestep), used: 0 };
    const ran = await this.#isolated(this.#program, params, signal, (command) =>
      this.#perform(command, budget, signal),
    );
    // In an isolate of its own, so that the program cannot have changed what it sees.
    const judged =
      ran.error || !this.#success ? ran : await this.#isolated(this.#success, params, signal, refuseCommand);
    if (signal.aborted) throw cancelled();
    if (judged.error?.code === "internal") throw ArmatureError.fromBody(judged.error);
    const reason = reasonOf(judged, judged === ran ? "The program returned" : "The success test gave");
    return {
      reason,
      start,
      digest: digestOf(world.data),
      simSeconds: budget.used * world.timestep,
      cpuSeconds: cpuSeconds() - began,
      metrics: [...ran.metrics],
      layout,
      positions: reason ? [...this.#lastStableQpos] : undefined,
      ...(verbose && { logs: judged === ran ? ran.logs : [...ran.logs, ...judged.logs], value: ran.value }),
      mustRestart: ran.mustRestart || judged.mustRestart,
    };
  }

  async picture(positions: number[]): Promise<Uint8Array> {
    this.world.data.qpos.set(positions);
    return (await observe(this.world, PICTURE)).jpeg;
  }

  #isolated(
    program: Program,
    params: object,
    signal: AbortSignal,
    perform: (command: Command) => unknown,
  ): Promise<IsolateResult> {
    const { limits } = this.#experiment.sources;
    const deadline = this.#cpu.seconds + limits.programCpuSeconds;
    return runIsolated({
      program,
      params,
      limits,
      signal,
      serve: (name, payload) => {
        const call = programCall(name, payload);
        if (isCommand(call)) return perform(call);
        if (call.name !== "world.observe") return answerQuery(this.world, call, limits);
        this.#countPicture(call.payload);
        return this.#cpu.excluding(() => answerQuery(this.world, call, limits));
      },
      // By CPU time and not by the clock, so that a busy machine cannot fail a trial.
      overBudget: () =>
        this.#cpu.seconds < deadline
          ? undefined
          : new ArmatureError(
              "timeout",
              `The ${program.name} used up its ${limits.programCpuSeconds} s of CPU. Look for a loop that never ends.`,
            ),
    });
  }

  #countPicture(size: { width: number; height: number }): void {
    const { limits } = this.#experiment.sources;
    checkPictureSize(size, limits);
    this.#pictures += Math.ceil((size.width * size.height) / (PICTURE.width * PICTURE.height));
    if (this.#pictures > limits.trialPictures)
      throw overLimit(
        "trialPictures",
        limits.trialPictures,
        "The trial took too many pictures",
        "Take fewer or smaller ones",
      );
  }

  async #perform(command: Command, budget: { steps: number; used: number }, signal: AbortSignal): Promise<unknown> {
    const { world } = this;
    const steps = programSteps(world, command, this.#experiment.sources.limits);
    // Planning that leads to a motion is bounded by simulated time. A plan that is refused, or that moves nothing, is
    // not, so it counts as the program's CPU time.
    const planning = cpuSeconds();
    let next = steps.next();
    if (!next.done) this.#cpu.excludeSince(planning);
    for (; ; await yieldToEventLoop()) {
      const began = cpuSeconds();
      try {
        for (let step = 0; step < STEPS_PER_SLICE && !next.done; step++) {
          if (budget.used === budget.steps)
            throw new ArmatureError(
              "timeout",
              `The trial was not done after maxSimSeconds, ${this.#experiment.maxSimSeconds} s.`,
              { fatal: true },
            );
          world.step();
          budget.used++;
          next = steps.next();
        }
      } finally {
        this.#cpu.excludeSince(began);
        this.#checkStable();
      }
      if (next.done) return next.value;
      if (signal.aborted) throw cancelled();
    }
  }

  #checkStable(): void {
    const fault = this.world.instability();
    if (fault) throw new ArmatureError(fault.code, fault.message.split(". ")[0], fault.details);
    this.#lastStableQpos.set(this.world.data.qpos);
  }
}

function refuseCommand(command: Command): never {
  throw new ArmatureError("forbidden", `The success test only reads. It cannot call ${programNameOf(command)}.`, {
    fatal: true,
  });
}

function reasonOf({ error, value }: IsolateResult, gave: string): string | undefined {
  if (!error && value === true) return undefined;
  const reason = error?.message ?? `${gave} ${JSON.stringify(value)}${value === false ? "" : ", and not true"}.`;
  // Cut from the middle: the end has the line and column.
  return reason.length > MAX_REASON_CHARS ? `${reason.slice(0, MAX_REASON_CHARS - 50)}…${reason.slice(-49)}` : reason;
}
