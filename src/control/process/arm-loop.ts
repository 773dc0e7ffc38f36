import { setTimeout as sleep } from "node:timers/promises";
import { ArmatureError } from "../../core/errors.ts";
import type { ArmDriver, ArmReading, ServoFault } from "../../drivers/contracts.ts";
import type { ArmProfile } from "../../drivers/profile.ts";
import { clamp } from "../../motion/pose.ts";
import type { Kinematics } from "../../sim/twin/rehearse.ts";
import { SAMPLE_PERIOD, type Segment } from "../../sim/twin/segments.ts";
import { type ArmEnvelope, checkMove, limitsByName, outOfRange } from "../path-check.ts";
import { type Axis, follow, grip, type Motion, SQUEEZE, stalled } from "./motions.ts";

/** In milliseconds. */
const PERIOD = 1000 * SAMPLE_PERIOD;
/** After a late tick, a move goes on by no more than this. */
const LONGEST_STRIDE = 3 * PERIOD;
/** A hold is never written from an older reading: the last goals are then the better guess. */
const FRESH = 60;
/** The most that a goal may lead its joint: what a load may cost, in radians, and then this many seconds' travel. */
const LEAD = { load: 0.09, seconds: 0.15 };
/** The share of its torque that a hot servo is left with. */
const HOT_TORQUE = 0.4;
/** The least load, as a share of full torque, that counts as a squeeze. */
const LEAST_GRIP_LOAD = 0.03;

export interface ArmStatus {
  joints: Record<string, number>;
  /** Whether any joint's torque is on. */
  torque: boolean;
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
  #running?: Running;
  #watching = false;
  #ended = false;

  /** `onFault` must call `hold`. */
  constructor(driver: ArmDriver, profile: ArmProfile, first: ArmReading, onFault: (fault: ArmatureError) => void) {
    this.#driver = driver;
    this.#profile = profile;
    this.#names = Object.keys(profile.joints);
    this.#jaw = this.#names.indexOf(profile.gripper?.joint ?? "");
    this.#reading = first;
    this.#onFault = onFault;
    this.#loop().catch((error) => {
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
    const status = {
      joints: byName(positions),
      torque: goals.some((goal) => goal !== undefined),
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
    const { goals, ranges } = this.#driver;
    const held = [...moving, ...joints].filter((index) => goals[index] !== undefined);
    if (!held.length || performance.now() - this.#readAt > FRESH) return Promise.resolve();
    return this.#write(new Map(held.map((index) => [index, clamp(this.#reading.positions[index], ...ranges[index])])));
  }

  relax(): Promise<void> {
    this.#watching = false;
    return this.#driver.relax(this.#names.map((_, index) => index));
  }

  leave(): Promise<void> {
    this.#ended = true;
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
    for (let due = performance.now(), last = due; !this.#ended; ) {
      // Ticks come sooner until a short delay is made up. Those of a longer one are dropped.
      due = Math.max(due + PERIOD, performance.now() - LONGEST_STRIDE);
      await sleep(Math.max(due - performance.now(), PERIOD / 4));
      if (this.#ended) return;
      const now = performance.now();
      const goals = this.#advance(Math.min(LONGEST_STRIDE, now - last) / 1000);
      last = now;
      if (goals?.size) await this.#write(goals);
      const known = new Set(this.#reading.faults.map(({ joint, kind }) => `${joint} ${kind}`));
      this.#reading = await this.#driver.read();
      this.#readAt = performance.now();
      for (const fault of this.#reading.faults)
        if (!known.has(`${fault.joint} ${fault.kind}`)) await this.#answer(fault);
      await this.#checkFollowing();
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

  async #answer({ joint, kind, message }: ServoFault): Promise<void> {
    const index = this.#names.indexOf(joint);
    const fault = new ArmatureError("device_fault", `${message} The arm holds. Arm it again once that has passed.`, {
      fault: kind,
      joint,
    });
    // Across the encoder's seam the measured position is a turn away, and must not become a goal.
    if (kind === "seam" || kind === "sensor")
      this.#running &&= { ...this.#running, axes: this.#running.axes.filter((axis) => axis.index !== index) };
    this.#onFault(fault);
    if ((kind !== "heat" && kind !== "overload") || this.#driver.goals[index] === undefined) return;
    await this.hold(fault, [index]);
    if (kind === "heat") await this.#driver.limitTorque(index, HOT_TORQUE);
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
