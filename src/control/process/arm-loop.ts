import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ArmatureError, listed } from "../../core/errors.ts";
import type { ArmDriver, ArmReading, ServoFault } from "../../drivers/contracts.ts";
import type { ArmProfile } from "../../drivers/profile.ts";
import { clamp } from "../../robot/geometry/pose.ts";
import type { Kinematics } from "../../sim/twin/rehearse.ts";
import { SAMPLE_PERIOD_S, type Segment } from "../../robot/trajectory/segments.ts";
import { type ArmEnvelope, checkMove, limitsByName, outOfRange } from "../path-check.ts";
import { type Axis, follow, grip, type Motion, SQUEEZE, stalled } from "./motions.ts";
import { asError, capHotServo, faultKey, holdJoints, limpJoints, relieve } from "./servo-faults.ts";
import { Stillness } from "./stillness.ts";

/** In milliseconds. */
const PERIOD = 1000 * SAMPLE_PERIOD_S;
/** After a late tick, a move goes on by no more than this. */
const LONGEST_STRIDE = 3 * PERIOD;
/** A hold is never written from an older reading: the last goals are then the better guess. */
const FRESH = 60;
/** The most that a goal may lead its joint: what a load may cost, in radians, and then this many seconds' travel. */
const LEAD = { load: 0.09, seconds: 0.15 };
const LONGEST_BRAKING_MS = 2000;
/** How long an arm is still before it counts as at rest. It takes longer to see a creep towards another program's goal. */
const STILL_MS = { own: 80, foreign: 500 };
/** In radians: a goal so near its joint that no creep matters, and one so far that it is no mere sag. */
const GOAL_GAP = { near: 0.02, far: 0.15 };
/** The least load, as a share of full torque, that counts as a squeeze. */
const LEAST_GRIP_LOAD = 0.03;

export interface ArmStatus {
  joints: Record<string, number>;
  /** Whether any joint's torque is on. */
  torque: boolean;
  /** The joints whose torque is off, while that of others is on. */
  limp?: string[];
  gripper?: { opening: number; holding: boolean };
  temperatures: Record<string, number>;
  faults: string[];
}

interface Running {
  steps: Motion<unknown>;
  /** The joints that a stop must hold. A jaw is never among them: it keeps its goal, and so its load. */
  axes: Axis[];
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** Reads the arm a hundred times a second, plays motions to it, and watches for faults. */
export class ArmLoop {
  readonly #driver: ArmDriver;
  readonly #profile: ArmProfile;
  readonly #names: string[];
  readonly #jaw: number;
  readonly #onFault: (fault: ArmatureError) => void;
  #reading: ArmReading;
  #readAt = performance.now();
  readonly #stillness: Stillness;
  /** It emits `read` after each reading. */
  readonly #ticks = new EventEmitter().setMaxListeners(0);
  /** Aborts, with the cause, when there will be no more readings. */
  readonly #failure = new AbortController();
  #running?: Running;
  #watching = false;
  /** Whether its goals are this loop's own, and not as another program left them. */
  #wasArmed = false;
  #ended = false;

  /** `onFault` must call `hold`. */
  constructor(driver: ArmDriver, profile: ArmProfile, first: ArmReading, onFault: (fault: ArmatureError) => void) {
    this.#driver = driver;
    this.#profile = profile;
    this.#names = Object.keys(profile.joints);
    this.#jaw = this.#names.indexOf(profile.gripper?.joint ?? "");
    this.#reading = first;
    this.#stillness = new Stillness(first.positions, driver.steps);
    this.#onFault = onFault;
    this.#loop().catch((error) => {
      this.#failure.abort(error);
      if (!this.#ended)
        onFault(
          error instanceof ArmatureError
            ? Object.assign(error, { details: { ...error.details, fault: "disconnected" } })
            : error,
        );
    });
  }

  status(): ArmStatus {
    const { positions, temperatures, loads, faults } = this.#reading;
    const byName = (values: ArrayLike<number>): Record<string, number> =>
      Object.fromEntries(this.#names.map((name, index) => [name, +values[index].toFixed(6)]));
    const { goals } = this.#driver;
    const limp = limpJoints(this.#driver, this.#names);
    const torque = limp.length < goals.length;
    const status = {
      joints: byName(positions),
      torque,
      limp: torque && limp.length ? limp : undefined,
      temperatures: byName(temperatures),
      faults: faults.map(({ message }) => message),
    };
    if (!this.#profile.gripper) return status;
    const { open, closed } = this.#profile.gripper;
    const position = positions[this.#jaw];
    const pressing = (position - (goals[this.#jaw] ?? position)) * Math.sign(open - closed);
    const holding = pressing > SQUEEZE / 2 && Math.abs(loads[this.#jaw]) > LEAST_GRIP_LOAD;
    return { ...status, gripper: { opening: +clamp((position - closed) / (open - closed), 0, 1).toFixed(3), holding } };
  }

  async arm(maxSpeed: number, signal: AbortSignal): Promise<void> {
    await this.#driver.enable(
      Object.values(this.#profile.joints).map((joint) => maxSpeed * joint.maxSpeed),
      signal,
    );
    this.#watching = !signal.aborted;
    this.#wasArmed = true;
  }

  play(segment: Segment, envelope: ArmEnvelope, kinematics: Kinematics | undefined): Promise<unknown> {
    if (this.#running) throw new ArmatureError("wrong_state", "The arm is already moving.");
    const limits = limitsByName(envelope);
    const axisOf = (name: string): Axis => {
      const index = this.#names.indexOf(name);
      const [limit, goal] = [limits.get(name), this.#driver.goals[index]];
      if (!limit || goal === undefined) throw new ArmatureError("wrong_state", `${name} is limp. Arm the unit again.`);
      return { ...limit, index, goal, step: this.#driver.steps[index] };
    };
    if (segment.kind === "grip") {
      const { joint = "", open = 0, closed = 0 } = this.#profile.gripper ?? {};
      const jaw = axisOf(joint);
      const target = closed + segment.opening * (open - closed);
      if (!(target > jaw.lower - 2 * jaw.step && target < jaw.upper + 2 * jaw.step))
        throw outOfRange(joint, target, jaw);
      return this.#start(grip(jaw, clamp(target, jaw.lower, jaw.upper)), []);
    }
    checkMove(segment, envelope, kinematics);
    const axes = segment.names.map(axisOf);
    const strayed = axes.find(
      ({ index }, at) => Math.abs(this.#reading.positions[index] - segment.samples[0][at]) > LEAD.load / 2,
    );
    if (strayed)
      throw new ArmatureError(
        "wrong_state",
        `${strayed.name} has moved since this motion was rehearsed. Nothing was sent. Try again.`,
      );
    return this.#start(follow(axes, segment.samples), axes);
  }

  /** Only joints that were moving get a goal: each new one lets a loaded joint sink a little. */
  hold(cause: Error, joints: number[] = []): Promise<void> {
    const moving = this.#running?.axes.map(({ index }) => index) ?? [];
    this.#running?.reject(cause);
    this.#running = undefined;
    this.#watching = false;
    if (performance.now() - this.#readAt > FRESH) return Promise.resolve();
    return holdJoints(this.#driver, this.#reading, [...moving, ...joints]);
  }

  /**
   * After a stop: resolves once readings show each joint that has torque at rest, or once the arm is given a new motion.
   * A joint on its way to a far goal, as another program may have left it, is held first.
   */
  async confirmRest(): Promise<void> {
    const { signal } = this.#failure;
    const held = new Set<number>();
    for (const deadline = performance.now() + LONGEST_BRAKING_MS; ; ) {
      await once(this.#ticks, "read", { signal }).catch(() => signal.throwIfAborted());
      if (this.#running) return;
      const gaps = this.#driver.goals.map((goal, index) =>
        Math.abs((goal ?? Number.NaN) - this.#reading.positions[index]),
      );
      const stillMs = !this.#wasArmed && gaps.some((gap) => gap > GOAL_GAP.near) ? STILL_MS.foreign : STILL_MS.own;
      const moving = this.#stillness.movedWithin(stillMs).filter((index) => !Number.isNaN(gaps[index]));
      // A jaw that is still keeps its goal, and so its load.
      const allowedGap = (index: number): number => {
        if (!moving.includes(index)) return index === this.#jaw ? Infinity : GOAL_GAP.far;
        return index === this.#jaw ? 2 * SQUEEZE : this.#wasArmed ? LEAD.load : GOAL_GAP.near;
      };
      const far = [...gaps.keys()].filter((index) => !held.has(index) && gaps[index] > allowedGap(index));
      if (this.#stillness.hasWatchedFor(stillMs) && !moving.length && !far.length) return;
      if (performance.now() > deadline)
        throw new ArmatureError("device_fault", `It still moves, at ${listed(moving.map((at) => this.#names[at]))}.`);
      for (const index of far) held.add(index);
      await holdJoints(this.#driver, this.#reading, far);
    }
  }

  relax(): Promise<void> {
    this.#watching = false;
    return this.#driver.relax(this.#names.map((_, index) => index));
  }

  leave(): Promise<void> {
    this.#ended = true;
    this.#failure.abort(new ArmatureError("wrong_state", "Its port was closed before it was seen to rest."));
    // An arm that is out of reach holds all the same.
    return this.#driver.leave().catch(() => {});
  }

  #start(steps: Motion<unknown>, axes: Axis[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#running = { steps, axes, resolve, reject };
    });
  }

  #write(goals: Map<number, number>): Promise<void> {
    return this.#driver.write(this.#names.map((_, index) => goals.get(index)));
  }

  async #loop(): Promise<void> {
    let known = this.#reading.faults.map(faultKey);
    // A servo that is hot from the start is capped. It gets no new goal, which would let it sink at each connection.
    for (const { joint, kind } of this.#reading.faults)
      if (kind === "heat") await capHotServo(this.#driver, this.#names.indexOf(joint));
    for (let due = performance.now(), last = due; !this.#ended; ) {
      // Ticks come sooner until a short delay is made up. Those of a longer one are dropped.
      due = Math.max(due + PERIOD, performance.now() - LONGEST_STRIDE);
      await sleep(Math.max(due - performance.now(), PERIOD / 4));
      if (this.#ended) return;
      const now = performance.now();
      const goals = this.#advance(Math.min(LONGEST_STRIDE, now - last) / 1000);
      last = now;
      if (goals?.size) await this.#write(goals);
      this.#reading = await this.#driver.read();
      this.#readAt = performance.now();
      this.#stillness.add(this.#reading.positions);
      for (const fault of this.#reading.faults) if (!known.includes(faultKey(fault))) await this.#answer(fault);
      known = this.#reading.faults.map(faultKey);
      await this.#checkFollowing();
      this.#ticks.emit("read");
    }
  }

  #advance(elapsed: number): Map<number, number> | undefined {
    const running = this.#running;
    try {
      const next = running?.steps.next({ reading: this.#reading, elapsed });
      if (!next?.done) return next?.value;
      this.#running = undefined;
      running?.resolve(next.value);
    } catch (error) {
      if (!(error instanceof ArmatureError)) throw error;
      this.#onFault(error);
    }
    return undefined;
  }

  async #answer(fault: ServoFault): Promise<void> {
    const { joint, kind } = fault;
    const index = this.#names.indexOf(joint);
    // Across the encoder's seam the measured position is a turn away, and must not become a goal.
    if (kind === "seam" || kind === "sensor")
      this.#running &&= { ...this.#running, axes: this.#running.axes.filter((axis) => axis.index !== index) };
    this.#onFault(asError(this.#driver, this.#names, fault));
    await relieve(this.#driver, this.#reading, index, kind);
  }

  async #checkFollowing(): Promise<void> {
    if (!this.#watching) return;
    const { positions } = this.#reading;
    const behind = this.#driver.goals.map((goal, index) =>
      goal === undefined || index === this.#jaw ? 0 : goal - positions[index],
    );
    const speedOf = (index: number): number => this.#running?.axes.find((axis) => axis.index === index)?.maxSpeed ?? 0;
    const index = behind.findIndex((lag, joint) => Math.abs(lag) > LEAD.load + LEAD.seconds * speedOf(joint));
    if (index < 0) return;
    const fault = stalled(this.#names[index], behind[index]);
    const held = this.hold(fault, [index]);
    this.#onFault(fault);
    await held;
  }
}
