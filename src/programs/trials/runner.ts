import { isDeepStrictEqual } from "node:util";
import { ArmatureError } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import { cancelled } from "../../platform/rpc.ts";
import type { DraftState } from "../../recording/format.ts";
import { type Command, isCommand } from "../../robot/commands.ts";
import type { Envelope } from "../../robot/limits.ts";
import { programCall, programNameOf } from "../../robot/program-calls.ts";
import type { Randomization, WorldDefinition } from "../../sim/definition.ts";
import type { WorldSources } from "../../sim/model/compose.ts";
import { checkCamerasToVary, drawVariation } from "../../sim/model/variation.ts";
import { programSteps } from "../../sim/skills/run-command.ts";
import { observe } from "../../sim/world/camera.ts";
import type { Drawn } from "../../sim/world/drawn.ts";
import { answerQuery } from "../../sim/world/queries.ts";
import { checkRandomization } from "../../sim/world/randomize.ts";
import { solidOf } from "../../sim/world/solids.ts";
import { digestOf } from "../../sim/world/state.ts";
import { World } from "../../sim/world/world.ts";
import { cpuSeconds, type IsolateResult, runIsolated } from "../isolate/isolate.ts";
import { type Program, transpile } from "../isolate/transpile.ts";
import type { Controller } from "./arguments.ts";
import { TrialPhysics } from "./physics.ts";
import { PolicyPlayer } from "./policy-player.ts";

const MAX_REASON_CHARS = 300;
const PICTURE = { width: 640, height: 480, labels: true };
const SUCCESS_GAVE = "The success test gave";
const UNJUDGED = "The policy ran to the end, but nothing says what counts as success. Give `success`.";

/** All that the trials of one call have in common. With `sources.composed` it needs no file, and runs anywhere. */
export interface Experiment {
  definition: WorldDefinition;
  sources: WorldSources;
  controller: Controller;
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
  drawn?: Drawn;
  /** Where each randomised object started, as [x, y]. */
  layout?: Record<string, number[]>;
  /** A failed trial's last stable `qpos`, for its picture. */
  positions?: number[];
  logs?: string[];
  value?: unknown;
  /** Its process must not be used again. */
  mustRestart?: boolean;
}

type Outcome = Omit<TrialResult, "cpuSeconds">;
type Verdict = Pick<TrialResult, "reason" | "metrics" | "logs" | "value" | "mustRestart">;

/** A trial that is under way. */
interface Attempt {
  physics: TrialPhysics;
  params: object;
  signal: AbortSignal;
}

/** Runs the trials of one experiment, one at a time, reusing one world unless its model is randomised too. */
export class TrialRunner {
  world: World;
  readonly #experiment: Experiment;
  readonly #controller: Program | PolicyPlayer;
  readonly #success?: Program;

  constructor(experiment: Experiment) {
    const { definition, sources, controller, success, randomize, envelope } = experiment;
    this.#experiment = experiment;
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
      checkCamerasToVary(this.world.compiled, randomize);
      this.#controller = controller.policy
        ? new PolicyPlayer(this.world, controller.policy, sources.limits)
        : transpile(controller.code, "program");
    } catch (error) {
      this.world.dispose();
      throw error;
    }
  }

  async run(request: TrialRequest, signal: AbortSignal): Promise<TrialResult> {
    const began = cpuSeconds();
    const drawn = this.#worldFor(request.seed).rerandomize(request.seed, this.#experiment.randomize);
    const result = await (request.record
      ? this.#recorded(request, request.record, signal)
      : this.#attempt(request, signal));
    return { ...result, drawn, cpuSeconds: cpuSeconds() - began };
  }

  /** `positions` are those of the trial with this seed. */
  async picture(seed: number, positions: number[]): Promise<Uint8Array> {
    const world = this.#worldFor(seed);
    world.data.qpos.set(positions);
    return (await observe(world, PICTURE)).jpeg;
  }

  #worldFor(seed: number): World {
    const { definition, sources, randomize } = this.#experiment;
    const variation = drawVariation(randomize, seed, definition.state?.variation);
    const last = this.world;
    if (isDeepStrictEqual(variation, last.compiled.variation)) return last;
    this.world = new World(definition, undefined, sources, undefined, variation);
    this.world.envelope = last.envelope;
    last.dispose();
    return this.world;
  }

  async #recorded(request: TrialRequest, draft: DraftState, signal: AbortSignal): Promise<Outcome> {
    const { WorldRecorder } = await import("../../recording/world-recorder.ts");
    const recorder = await WorldRecorder.start(this.world, this.#experiment.sources, draft);
    const result = await this.#attempt(request, signal).catch((error) => {
      recorder.end();
      throw error;
    });
    if (result.reason) recorder.failed(result.reason);
    recorder.end();
    const { problem } = await recorder.ended;
    if (problem) throw new ArmatureError("wrong_state", `The trial's recording failed. ${problem}`);
    return result;
  }

  async #attempt({ swept, verbose }: TrialRequest, signal: AbortSignal): Promise<Outcome> {
    const { world } = this;
    const { randomize, maxSimSeconds, sources } = this.#experiment;
    const params = { ...this.#experiment.params, ...swept };
    const start = sha256(JSON.stringify([digestOf(world.data), world.materials, world.compiled.variation]));
    const placed = world.compiled.objects.filter(({ id }) => randomize?.objects?.[id]?.position);
    const posed = world.posed();
    const layout = Object.fromEntries(placed.map((object) => [object.id, solidOf(posed, object).position.slice(0, 2)]));

    const physics = new TrialPhysics(world, maxSimSeconds, sources.limits, signal);
    const trial = { physics, params, signal };
    const controller = this.#controller;
    const { logs, value, ...verdict } = await (controller instanceof PolicyPlayer
      ? this.#runPolicy(controller, trial)
      : this.#runProgram(controller, trial));
    if (signal.aborted) throw cancelled();
    return {
      ...verdict,
      start,
      digest: digestOf(world.data),
      simSeconds: physics.steps * world.timestep,
      layout,
      positions: verdict.reason ? [...physics.lastStableQpos] : undefined,
      ...(verbose && { logs, value }),
    };
  }

  async #runProgram(program: Program, trial: Attempt): Promise<Verdict> {
    const { limits } = this.#experiment.sources;
    const ran = await this.#isolated(program, trial, (command) =>
      trial.physics.perform(programSteps(this.world, command, limits)),
    );
    // In an isolate of its own, so that the program cannot have changed what it sees.
    const judged = ran.error || !this.#success ? ran : await this.#isolated(this.#success, trial, refuseCommand);
    return {
      reason: reasonOf(judged, judged === ran ? "The program returned" : SUCCESS_GAVE),
      metrics: [...ran.metrics],
      logs: judged === ran ? ran.logs : [...ran.logs, ...judged.logs],
      value: ran.value,
      mustRestart: ran.mustRestart || judged.mustRestart,
    };
  }

  async #runPolicy(player: PolicyPlayer, trial: Attempt): Promise<Verdict> {
    const success = this.#success;
    let judged: IsolateResult | undefined;
    const judge = async (): Promise<boolean> => {
      // A test that used up its time or memory would do so again, and stands as the verdict.
      const isSpent = judged?.mustRestart || judged?.error?.code === "timeout";
      if (success && !isSpent) judged = await this.#isolated(success, trial, refuseCommand);
      return judged?.value === true;
    };
    const { reason, metrics } = await player.play(trial.physics, judge, trial.signal);
    if (!reason) await judge();
    return {
      reason: reason ?? (judged ? reasonOf(judged, SUCCESS_GAVE) : UNJUDGED),
      metrics: [...new Map([...metrics, ...(judged?.metrics ?? [])])],
      logs: judged?.logs ?? [],
      mustRestart: judged?.mustRestart,
    };
  }

  async #isolated(
    program: Program,
    { physics, params, signal }: Attempt,
    perform: (command: Command) => unknown,
  ): Promise<IsolateResult> {
    const { limits } = this.#experiment.sources;
    const deadline = physics.cpu.seconds + limits.programCpuSeconds;
    const result = await runIsolated({
      program,
      params,
      limits,
      signal,
      serve: (name, payload) => {
        const call = programCall(name, payload);
        if (isCommand(call)) return perform(call);
        if (call.name !== "world.observe") return answerQuery(this.world, call, limits);
        physics.countPicture(call.payload);
        return physics.cpu.excluding(() => answerQuery(this.world, call, limits));
      },
      // By CPU time and not by the clock, so that a busy machine cannot fail a trial.
      overBudget: () =>
        physics.cpu.seconds < deadline
          ? undefined
          : new ArmatureError(
              "timeout",
              `The ${program.name} used up its ${limits.programCpuSeconds} s of CPU. Look for a loop that never ends.`,
            ),
    });
    if (result.error?.code === "internal" && !signal.aborted) throw ArmatureError.fromBody(result.error);
    return result;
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
