import { ArmatureError } from "../../platform/errors.ts";
import { isCommand, isMotion } from "../../robot/commands.ts";
import type { Kinematics } from "../../robot/kinematics/forward-kinematics.ts";
import type { ProgramCall, Query } from "../../robot/program-calls.ts";
import type { Steps } from "../../robot/robot.ts";
import type { GuardModel } from "../../robot/streaming/boundary.ts";
import { streamLimits } from "../../robot/streaming/limits.ts";
import {
  checkedTargets,
  type StreamJoint,
  type StreamReading,
  type StreamRequest,
} from "../../robot/streaming/messages.ts";
import type { Units, VectorLayout } from "../../robot/vector-layout.ts";
import { type ModelReport, reportOf } from "../check/report.ts";
import { guardModelOf } from "../collision/guard-model.ts";
import type { WorldDefinition, WorldState } from "../definition.ts";
import type { WorldSources } from "../model/compose.ts";
import type { CameraView, LocateResult, RobotControls, WorldDescription } from "../results.ts";
import { programSteps } from "../skills/run-command.ts";
import { readStream } from "../skills/stream.ts";
import { kinematicsOf, type Rehearsal, type RehearsalRequest, rehearse } from "../twin/rehearse.ts";
import { applyEstimate, type StateEstimate } from "../twin/state-estimate.ts";
import { type CameraRequest, locate, type ObserveOptions, observe } from "../world/camera.ts";
import { describeControls, describeWorld, launchNotes } from "../world/describe.ts";
import { answerQuery } from "../world/queries.ts";
import { digestOf } from "../world/state.ts";
import { streamAxesOf } from "../world/stream-axes.ts";
import { vectorsOf } from "../world/vector-layout.ts";
import { World } from "../world/world.ts";
import { readWorld } from "../world-files.ts";
import { type Clock, RunningWorld } from "./running-world.ts";
import { PoseHistory, type ViewerScene, viewerSceneOf } from "./viewer-feed.ts";
import { performAction, robotOf, type WorkerAction } from "./world-actions.ts";

/** All that is needed to start a world, or to continue one in another process. */
export interface Snapshot {
  definition: WorldDefinition;
  seed?: number;
  state?: WorldState;
  clock?: Clock;
  launchedFrom?: WorldSources["launchedFrom"];
}

export interface LiveFrame {
  /** Two frames of one world have the same version only if they show the same state. */
  version: string;
  /** Absent if the caller has this version. */
  observation?: CameraView;
}

/** A request about one of this worker's worlds. */
export type WorldRequest<Request = unknown> = Request & { id: string };

interface OpenWorld {
  running: RunningWorld;
  sources: WorldSources;
}

const worlds = new Map<string, OpenWorld>();

export function openWorldOf(id: string): OpenWorld {
  const entry = worlds.get(id);
  if (!entry) throw new ArmatureError("wrong_state", "The world was closed before this call reached it.");
  return entry;
}

function read<Result>(id: string, signal: AbortSignal, reader: (world: World) => Result): Promise<Awaited<Result>> {
  return openWorldOf(id).running.read(reader, signal);
}

/** What a world worker does for the host. `id` names one loaded copy of a world. */
export const operations = {
  open({ id, snapshot, sources }: WorldRequest<{ snapshot: Snapshot; sources: WorldSources }>): {
    about?: string;
    notes?: string[];
  } {
    const { definition, seed, launchedFrom, state } = snapshot;
    const world = new World(definition, seed, { ...sources, launchedFrom }, state);
    worlds.set(id, { running: new RunningWorld(world, snapshot.clock), sources });
    const notes = launchNotes(world);
    return { about: snapshot.definition.description, notes: notes.length ? notes : undefined };
  },

  close({ id }: WorldRequest): void {
    worlds.get(id)?.running.dispose();
    worlds.delete(id);
  },

  /** The present state, without waiting for any running command. */
  snapshot({ id }: WorldRequest): Snapshot {
    const { world, clock } = openWorldOf(id).running;
    const { definition, seed, compiled } = world;
    return { definition, seed, state: world.save(), clock, launchedFrom: compiled.digests };
  },

  save({ id }: WorldRequest, signal: AbortSignal): Promise<WorldDefinition> {
    return read(id, signal, (world) => ({ ...world.definition, state: world.save() }));
  },

  act({ id, action }: WorldRequest<{ action: WorkerAction }>, signal: AbortSignal): Promise<object> {
    const { running, sources } = openWorldOf(id);
    return performAction(running, action, sources, signal);
  },

  program({ id, call }: WorldRequest<{ call: ProgramCall }>, signal: AbortSignal): Promise<unknown> {
    const { running, sources } = openWorldOf(id);
    if (!isCommand(call)) return read(id, signal, (world) => answerQuery(world, call, sources.limits));
    // A generator, so that it reads `running.world` only when the command starts.
    const steps = function* (): Steps<unknown> {
      return yield* programSteps(running.world, call, sources.limits);
    };
    return running.command(steps(), signal, isMotion(call) ? robotOf(running, call.payload as object) : undefined);
  },

  /** Sets a stream's targets in real time, or with none, only reads. `release` makes the robot brake and hold. */
  stream({
    id,
    robotId,
    request,
    release,
  }: WorldRequest<{ robotId: string; request?: StreamRequest; release?: boolean }>): StreamReading & {
    streaming: boolean;
  } {
    const { running } = openWorldOf(id);
    if (request) running.streamLive({ ...request, robotId });
    const { world } = running;
    if (release) world.streams.get(robotId)?.tracker.release();
    return { ...readStream(world, world.robot(robotId)), streaming: world.streams.has(robotId) };
  },

  streamInfo({ id, robotId, units }: WorldRequest<{ robotId: string; units: Units }>): {
    joints: StreamJoint[];
    layout: VectorLayout;
  } {
    const { world } = openWorldOf(id).running;
    const axes = streamAxesOf(world, world.robot(robotId));
    return {
      joints: axes.map((axis) => ({ name: axis.name, ...streamLimits(axis, 1), isJaw: axis.isJaw })),
      layout: vectorsOf(world, units, [world.robot(robotId)]).layout,
    };
  },

  describe(
    { id, embodimentId, frames }: WorldRequest<{ embodimentId: string; frames?: string[] }>,
    signal: AbortSignal,
  ): Promise<WorldDescription> {
    const { running } = openWorldOf(id);
    const clock = (): WorldDescription["clock"] => (running.clock.running ? "running" : "paused");
    return read(id, signal, (world) => ({ clock: clock(), ...describeWorld(world, embodimentId, frames) }));
  },

  controls({ id }: WorldRequest): RobotControls[] {
    return describeControls(openWorldOf(id).running.world);
  },

  async check({ id }: WorldRequest): Promise<{ report: ModelReport; png: Uint8Array }> {
    const { pictureOf } = await import("../check/picture.ts");
    const { world } = openWorldOf(id).running;
    return { report: reportOf(world), png: await pictureOf(world) };
  },

  observe({ id, ...options }: WorldRequest<ObserveOptions>, signal: AbortSignal): Promise<CameraView> {
    return read(id, signal, (world) => observe(world, options, signal));
  },

  async frame({ id, known, ...camera }: WorldRequest<CameraRequest & { known?: string }>): Promise<LiveFrame> {
    const { world } = openWorldOf(id).running;
    const version = `${world.compiled.key} ${digestOf(world.data)}`;
    return { version, observation: version === known ? undefined : await observe(world, camera) };
  },

  locate(
    { id, pixel, ...camera }: WorldRequest<CameraRequest & { pixel: [number, number] }>,
    signal: AbortSignal,
  ): Promise<LocateResult> {
    return read(id, signal, (world) => locate(world, camera, pixel));
  },

  viewerScene({ id }: WorldRequest): Promise<ViewerScene> {
    return viewerSceneOf(openWorldOf(id).running.world);
  },

  /** With an `estimate`, the world is a twin, and is first put in that state. */
  viewerFrames({
    id,
    cursor,
    estimate,
  }: WorldRequest<{ cursor?: number; estimate?: StateEstimate }>): ReturnType<PoseHistory["since"]> & { key: string } {
    const { running } = openWorldOf(id);
    if (estimate) applyEstimate(running.world, estimate);
    running.history ??= new PoseHistory(running.world);
    return { key: running.world.compiled.key, ...running.history.since(cursor) };
  },

  // These five treat the world as a twin. Each first sets the whole state, and uses it before any other call can run.

  rehearse({ id, ...request }: WorldRequest<RehearsalRequest>): Rehearsal {
    const { running, sources } = openWorldOf(id);
    return rehearse(running.world, request, sources.limits);
  },

  queryTwin({ id, estimate, query }: WorldRequest<{ estimate: StateEstimate; query: Query }>): unknown {
    const { running, sources } = openWorldOf(id);
    const { id: robotId } = applyEstimate(running.world, estimate);
    const asked =
      query.name === "robot.joints" || query.name === "robot.tool" ? { ...query, payload: { robotId } } : query;
    return answerQuery(running.world, asked, sources.limits);
  },

  renderTwin({
    id,
    estimate,
    ...options
  }: WorldRequest<ObserveOptions & { estimate: StateEstimate }>): Promise<CameraView> {
    const { world } = openWorldOf(id).running;
    applyEstimate(world, estimate);
    return observe(world, options);
  },

  kinematics({ id, ...estimate }: WorldRequest<StateEstimate>): Kinematics {
    return kinematicsOf(openWorldOf(id).running.world, estimate);
  },

  /** Its joints are those that are named, in that order. */
  guardModel({ id, names, ...estimate }: WorldRequest<StateEstimate & { names: string[] }>): GuardModel {
    const { world } = openWorldOf(id).running;
    const robot = applyEstimate(world, estimate);
    const axes = streamAxesOf(world, robot);
    const indices = checkedTargets(axes, Object.fromEntries(names.map((name) => [name, 0])));
    return guardModelOf(
      world,
      robot,
      indices.map(([index]) => axes[index]),
    );
  },

  /** Leaves the warehouse compiled, and the renderer loaded with its still shadows. */
  async warmUp(sources: WorldSources): Promise<void> {
    const world = new World(readWorld("simulation/warehouse", sources), undefined, sources);
    await observe(world, { width: 640, height: 480 }).finally(() => world.dispose());
  },

  /** The resident size, in bytes. It also serves as the host's ping. */
  memory(): number {
    return process.memoryUsage.rss();
  },
};

export type WorkerOperations = typeof operations;
