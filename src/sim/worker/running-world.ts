import { ArmatureError, messageOf } from "../../platform/errors.ts";
import { cancelled } from "../../platform/rpc.ts";
import type { Payload } from "../../robot/commands.ts";
import type { Steps } from "../../robot/robot.ts";
import type { WorldState } from "../definition.ts";
import type { RobotModel } from "../model/robots.ts";
import { stream } from "../skills/stream.ts";
import { haltSpring } from "../world/grab-actions.ts";
import { holdStill } from "../world/joints.ts";
import type { UnstableError, World, WorldStream } from "../world/world.ts";
import type { PoseHistory } from "./viewer-feed.ts";

/** How long one world steps at a time. Other worlds and stops are served between slices. */
const SLICE_MS = 8;
/** A clock that falls further behind than this drops the rest, and does not race to catch up. */
const MAX_LAG_MS = 100;
const CHECKPOINT_INTERVAL_MS = 500;

export interface Clock {
  running: boolean;
  /** Simulated seconds per real second. */
  speed: number;
}

interface Job {
  steps: Steps<unknown>;
  /** A job that only reads is not ended by a stop. */
  reads: boolean;
  /** The robot that it moves, if only one. */
  robot?: string;
  started: boolean;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Runs a world against the wall clock, and its commands one after another. */
export class RunningWorld {
  world: World;
  /** Started when a viewer first asks for it. */
  history?: PoseHistory;
  #clock: Clock;
  #jobs: Job[] = [];
  /** The state that the world returns to if the physics becomes unstable. */
  #checkpoint?: { state: WorldState; at: number };
  /** Instability that arose between commands. The next call reports it. */
  #pendingFault?: UnstableError;
  /** Simulated seconds that a running clock is ahead of the physics, as of `#lagMeasuredAt`. */
  #lagSeconds = 0;
  #lagMeasuredAt = performance.now();
  #cancelTick?: () => void;
  /** The streams that a client feeds in real time. */
  #liveStreams = new Set<WorldStream>();

  constructor(world: World, clock: Clock = { running: false, speed: 1 }) {
    this.world = world;
    this.#clock = clock;
    this.#schedule();
  }

  get clock(): Clock {
    return this.#clock;
  }

  get #ticking(): boolean {
    return (this.#clock.running || this.#hasLiveStream) && this.#speed > 0;
  }

  get #hasLiveStream(): boolean {
    return this.#liveStreams.size > 0 && this.world.streams.values().some((stream) => this.#liveStreams.has(stream));
  }

  get #speed(): number {
    return this.#hasLiveStream ? 1 : this.#clock.speed;
  }

  /** As the `stream` command, but it is not queued, and the clock runs in real time for as long as the stream lasts. */
  streamLive(payload: Payload<"stream">): void {
    this.#throwPendingFault();
    const { id } = this.world.robot(payload.robotId);
    if (this.#jobs.some((job) => !job.reads && job.robot === id))
      throw new ArmatureError("wrong_state", "The robot is carrying out another command. Wait for it, or call stop.");
    const [wasTicking, known] = [this.#ticking, this.world.streams.get(id)];
    stream(this.world, payload);
    if (!known) this.world.observer?.command("stream", payload);
    this.#liveStreams = new Set(
      [...this.world.streams].flatMap(([robot, one]) => (robot === id || this.#liveStreams.has(one) ? one : [])),
    );
    if (!wasTicking) this.setClock({});
  }

  setClock(change: Partial<Clock>): void {
    this.#clock = { ...this.#clock, ...change };
    this.#lagSeconds = 0;
    this.#lagMeasuredAt = performance.now();
    this.#schedule();
  }

  /** For a command that has rebuilt the world. */
  replace(world: World): void {
    this.world.observer?.follow(world);
    this.world.dispose();
    this.world = world;
    this.history = undefined;
    this.#checkpoint = undefined;
  }

  command<Result>(steps: Steps<Result>, signal: AbortSignal, robot?: string): Promise<Result> {
    return this.#enqueue(steps, signal, { reads: false, robot });
  }

  /**
   * While the clock is paused, a read waits for the commands before it, so that its answer does not depend on timing.
   */
  async read<Result>(reader: (world: World) => Result, signal: AbortSignal): Promise<Awaited<Result>> {
    this.#throwPendingFault();
    if (this.#ticking || !this.#jobs.length) return await reader(this.world);
    const steps = atOnce(() => reader(this.world));
    return await this.#enqueue(steps, signal, { reads: true });
  }

  /**
   * Ends each running or waiting command that could move this robot, and holds it. With no robot given, stops them all.
   */
  stop(robot?: RobotModel): void {
    const error = new ArmatureError("wrong_state", "A stop ended this command. The arm holds where it was stopped.");
    const moves = (job: Job): boolean => !job.reads && (!robot || (job.robot ?? robot.id) === robot.id);
    for (const job of this.#jobs.filter(moves)) this.#abort(job, error);
    this.#hold(robot?.id);
    haltSpring(this.world, robot?.bodies);
  }

  dispose(): void {
    const error = new ArmatureError("wrong_state", "The world was closed or replaced before this call was done.");
    for (const { reject } of this.#jobs.splice(0)) reject(error);
    this.#cancelTick?.();
    this.world.dispose();
  }

  #throwPendingFault(): void {
    const fault = this.#pendingFault;
    this.#pendingFault = undefined;
    if (fault) throw fault;
  }

  async #enqueue<Result>(
    steps: Steps<Result>,
    signal: AbortSignal,
    kind: Pick<Job, "reads" | "robot">,
  ): Promise<Result> {
    this.#throwPendingFault();
    return new Promise((resolve, reject) => {
      const job = { ...kind, steps, started: false, resolve, reject };
      signal.addEventListener("abort", () => this.#abort(job, cancelled()));
      this.#jobs.push(job);
      this.#schedule();
    });
  }

  #abort(job: Job, error: ArmatureError): void {
    if (!this.#jobs.includes(job)) return;
    this.#jobs = this.#jobs.filter((other) => other !== job);
    if (job.started) this.#hold(job.robot);
    job.reject(error);
  }

  #hold(robotId: string | undefined): void {
    const { model, data, compiled, streams } = this.world;
    for (const robot of compiled.robots.filter(({ id }) => (robotId ?? id) === id)) {
      streams.delete(robot.id);
      holdStill(model, data, robot);
    }
  }

  #schedule(): void {
    this.#cancelTick?.();
    if (!this.#jobs.length && !this.#ticking) return;
    if (this.#ticking && this.#lagSeconds < this.world.timestep && this.#jobs[0]?.started !== false) {
      const timer = setTimeout(() => this.#tick(), SLICE_MS);
      this.#cancelTick = () => clearTimeout(timer);
    } else {
      const immediate = setImmediate(() => this.#tick());
      this.#cancelTick = () => clearImmediate(immediate);
    }
  }

  #tick(): void {
    const now = performance.now();
    const speed = this.#speed;
    const maxLagSeconds = (speed * MAX_LAG_MS) / 1000 + this.world.timestep;
    this.#lagSeconds = Math.min(maxLagSeconds, this.#lagSeconds + (speed * (now - this.#lagMeasuredAt)) / 1000);
    this.#lagMeasuredAt = now;
    const job: Job | undefined = this.#jobs[0];
    const wantsCheckpoint = job
      ? !job.started && !job.reads
      : now - (this.#checkpoint?.at ?? -Infinity) > CHECKPOINT_INTERVAL_MS;
    if (wantsCheckpoint) this.#checkpoint = { state: this.world.save(), at: now };

    let settle: (() => void) | undefined;
    try {
      const end = this.#advance(job, now + SLICE_MS);
      if (end) settle = () => job?.resolve(end.value);
    } catch (error) {
      if (!job || error instanceof WebAssembly.RuntimeError) throw error;
      if (!job.reads) this.world.observer?.failed(messageOf(error));
      settle = () => job.reject(error);
    }
    const fault = this.world.instability();
    if (fault) {
      this.world.observer?.failed(fault.message);
      this.world.reset(this.#checkpoint?.state);
      this.#clock = { ...this.#clock, running: false };
      if (job) settle = () => job.reject(fault);
      else this.#pendingFault = fault;
    }
    if (job && settle) {
      this.#jobs.shift();
      this.#checkpoint = undefined;
      settle();
    }
    this.#schedule();
  }

  /** Steps until the job ends, the slice is over, or a running clock is caught up with. */
  #advance(job: Job | undefined, deadline: number): { value: unknown } | undefined {
    const paced = this.#ticking;
    for (let step = 1; job || paced; step++) {
      if (paced && this.#lagSeconds < this.world.timestep && job?.started !== false) return undefined;
      if (job) {
        job.started = true;
        const next = job.steps.next();
        if (next.done) return next;
      }
      this.world.step();
      this.history?.step();
      if (paced) this.#lagSeconds -= this.world.timestep;
      if (step % 4 === 0 && performance.now() > deadline) return undefined;
    }
    return undefined;
  }
}

// biome-ignore lint/correctness/useYield: a job that takes no simulated time
function* atOnce<Result>(work: () => Result): Steps<Result> {
  return work();
}
