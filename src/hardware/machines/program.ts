import { monotonic } from "../../platform/clock.ts";
import { ArmatureError, ERROR_STATUS, type ErrorCode } from "../../platform/errors.ts";
import { sha256 } from "../../platform/hash.ts";
import type { Limits } from "../../platform/limits.ts";
import { type Command, isCommand, isMotion } from "../../robot/commands.ts";
import { clamp, type Vec3 } from "../../robot/geometry/vector.ts";
import { checkSpeed } from "../../robot/limits.ts";
import { checkSleep, type ProgramCall, programNameOf, type Query } from "../../robot/program-calls.ts";
import type { Evaluation, ProgramRunner } from "../../robot/program-runner.ts";
import { checkedTargets, type StreamDescription, type StreamRequest } from "../../robot/streaming/messages.ts";
import type { Rehearsal } from "../../sim/twin/rehearse.ts";
import type { StateEstimate } from "../../sim/twin/state-estimate.ts";
import type { Cameras } from "../cameras/cameras.ts";
import type { Order, PreparedProgram, ProgramText, RehearsalReport, Streaming } from "./machine.ts";
import type { Planner } from "./planner.ts";

const TIMESTEP_S = 0.002;
/** In real seconds, so that the call is answered before a client gives up. */
const MAX_REHEARSAL_S = 30;
/** About the longest delay that a timer accepts. */
const MAX_TIMER_S = 2e6;
const MAX_PATH_POINTS = 4000;

export interface ProgramServices {
  limits: Limits;
  sandboxes: ProgramRunner;
  cameras: Cameras;
}

/** What a program needs of an arm, real or simulated. */
export interface ProgramTarget {
  planner: Planner;
  streaming: Streaming;
  estimate: StateEstimate;
  /** Whose share of the sandboxes a simulated arm's program takes. A real arm's never waits for one. */
  principal?: string;
  /** Returns the query to put to the twin. It throws for one that the real run could not answer. */
  forTwin?(query: Query): Query;
  plan(estimate: StateEstimate, call: Command): Promise<Rehearsal>;
  /** Handles the program's calls during the real run. */
  serve(order: Order): Evaluation["serve"];
  /** Called when the real run ends, however it does. */
  finish?(): Promise<void>;
  dispose?(): void;
}

/** How long the call waits, in seconds, or undefined if it is not a wait. */
export function waitOf({ name, payload }: ProgramCall, limits: Limits): number | undefined {
  if (name === "sleep") checkSleep(payload.seconds, limits);
  return name === "sleep" ? payload.seconds : name === "step" ? (payload.n ?? 1) * TIMESTEP_S : undefined;
}

/** Runs the whole program on the twin, for a bounded time. What fails there is refused before anything is sent. */
export async function prepareProgram(
  { limits, sandboxes }: ProgramServices,
  source: ProgramText,
  { signal, grant }: Order,
  target: ProgramTarget,
): Promise<PreparedProgram> {
  if (!("code" in source))
    throw new ArmatureError(
      "invalid_argument",
      "This unit is an arm, and runs a program given as code or path, not G-code.",
    );
  const { code, params } = source;
  const { planner } = target;
  const rehearsal: RehearsalReport & { motions: number } = {
    rehearsed: planner.rehearses,
    duration: 0,
    complete: true,
    motions: 0,
  };
  if (!planner.rehearses)
    rehearsal.note = "This arm has no model, so the program is not rehearsed: only its limits were checked.";
  const path: Vec3[] = [];
  let { estimate } = target;
  const deadline = monotonic() + 1000 * MAX_REHEARSAL_S;

  const serve = async (call: ProgramCall): Promise<unknown> => {
    if (rehearsal.duration >= limits.rehearsalSeconds || monotonic() > deadline) {
      rehearsal.complete = false;
      throw new ArmatureError("limit", "The rehearsal has reached its time limit.", { fatal: true });
    }
    if (call.name === "world.time") return rehearsal.duration;
    if (call.name === "world.seed") return 0;
    if (!isCommand(call)) return planner.answer(estimate, target.forTwin?.(call) ?? call);
    const wait = waitOf(call, limits);
    if (wait !== undefined) {
      rehearsal.duration += wait;
      return undefined;
    }
    if (call.name === "stream") {
      const reached = reachableTargets(await target.streaming.describe(grant.limits, "si"), call.payload);
      const joints = await planner.answer(estimate, { name: "robot.joints", payload: {} });
      estimate = { ...estimate, joints: { ...estimate.joints, ...reached } };
      rehearsal.note ??= "Streamed targets are taken as reached, and are not rehearsed. They are guarded as they come.";
      return { joints };
    }
    const { segments, joints, seconds, clearance, result, path: part = [] } = await target.plan(estimate, call);
    path.push(...part.slice(0, MAX_PATH_POINTS - path.length));
    estimate = { ...estimate, joints, state: segments.at(-1)?.state ?? estimate.state };
    rehearsal.duration += seconds;
    rehearsal.motions += +isMotion(call);
    if (clearance !== undefined) rehearsal.clearance = +Math.min(clearance, rehearsal.clearance ?? Infinity).toFixed(4);
    return result;
  };
  try {
    await sandboxes.run({
      code,
      params,
      principal: target.principal,
      serve,
      signal,
      maxCpuSeconds: limits.programCpuSeconds,
      maxSeconds: 1.4 * MAX_REHEARSAL_S,
    });
  } catch (error) {
    if (rehearsal.complete || signal.aborted) {
      target.dispose?.();
      throw refusalOf(error);
    }
  }
  rehearsal.duration = +rehearsal.duration.toFixed(2);

  const program = sha256(code);
  let startedAt = Infinity;
  return {
    program,
    rehearsal,
    path,
    picture: () => planner.picture(estimate),
    progress: () => Math.max(0, Math.min(0.99, (monotonic() - startedAt) / 1000 / Math.max(0.01, rehearsal.duration))),
    dispose: () => target.dispose?.(),
    run(order) {
      startedAt = monotonic();
      const direct = target.serve(order);
      // A stream makes one record of its own for all of its targets.
      const gated: Evaluation["serve"] = async (call, ended) =>
        isCommand(call) && isMotion(call) && call.name !== "stream"
          ? order.pass(programNameOf(call), { program, ...call.payload }, async () => direct(call, ended))
          : direct(call, ended);
      return sandboxes
        .run({
          code,
          params,
          principal: target.principal,
          serve: gated,
          signal: order.signal,
          maxCpuSeconds: limits.evaluateSeconds,
          maxSeconds: MAX_TIMER_S,
        })
        .finally(target.finish);
    },
  };
}

/** Throws as the stream would. */
function reachableTargets({ joints, maxSpeed }: StreamDescription, request: StreamRequest): Record<string, number> {
  checkSpeed(maxSpeed, request.speed);
  const targets = checkedTargets(joints, request.joints);
  return Object.fromEntries(
    targets.map(([at, value]) => [joints[at].name, clamp(value, joints[at].lower, joints[at].upper)]),
  );
}

/** If the twin refused a motion, the program is refused with the same error code. */
function refusalOf(error: unknown): unknown {
  if (!(error instanceof ArmatureError) || error.details.stop) return error;
  const { cause, ...details } = error.details;
  const code = typeof cause === "string" && cause in ERROR_STATUS ? (cause as ErrorCode) : error.code;
  return new ArmatureError(code, `The program failed in rehearsal, so nothing was sent. ${error.message}`, details);
}
