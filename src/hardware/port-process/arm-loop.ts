import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { monotonic } from "../../platform/clock.ts";
import { ArmatureError, listed } from "../../platform/errors.ts";
import {
  type Gripper,
  gripperOf,
  openingAtPosition,
  positionAtOpening,
  type RobotDescription,
} from "../../robot/description.ts";
import { clamp } from "../../robot/geometry/vector.ts";
import type { JointLimits } from "../../robot/joint-space.ts";
import type { Kinematics } from "../../robot/kinematics/forward-kinematics.ts";
import type { Steps } from "../../robot/robot.ts";
import type { GuardModel } from "../../robot/streaming/boundary.ts";
import { SQUEEZE_RAD, streamLimits } from "../../robot/streaming/limits.ts";
import type { StreamObservation, StreamRequest } from "../../robot/streaming/messages.ts";
import { RestDetector } from "../../robot/trajectory/rest-detector.ts";
import { SAMPLE_PERIOD_S, type Segment } from "../../robot/trajectory/segments.ts";
import type { ArmDriver, ArmReading, ServoFault } from "../drivers/driver.ts";
import type { DrivenJoints } from "../guard/action-limits.ts";
import { type ArmEnvelope, checkMove, limitsByName, outOfRange } from "../guard/trajectory-check.ts";
import { ArmStream } from "./arm-stream.ts";
import { follow, grip, stalled } from "./motions.ts";
import { RealRobot } from "./real-robot.ts";
import { capHotServo, faultKey, holdJoints, limpJoints, relieveServo, servoFaultError } from "./servo-faults.ts";

const PERIOD_MS = 1000 * SAMPLE_PERIOD_S;
/** After a late tick, a move goes on by no more than this. */
const MAX_STEP_MS = 3 * PERIOD_MS;
/** A stop holds joints at their measured positions only if the reading is this fresh. Otherwise they keep their goals. */
const MAX_READING_AGE_MS = 60;
/** How far a joint may lag its goal before that is a fault: this much for its load, plus this much time at its speed. */
const MAX_LAG = { loadRad: 0.09, travelS: 0.15 };
const MAX_BRAKING_MS = 2000;
/** How long an arm must be still to count as at rest. A slow creep towards another program's goal takes longer to see. */
const STILL_S = { own: 0.08, foreign: 0.5 };
/** A servo that holds may hunt by a step or two. */
const HUNTING_ENCODER_STEPS = 2.5;
/** A goal that is `near` its joint cannot move it enough to matter. One that is `far` is more than sag explains. */
const GOAL_GAP_RAD = { near: 0.02, far: 0.15 };
/** The least load, as a share of full torque, that counts as a squeeze. */
const MIN_GRIP_LOAD_SHARE = 0.03;

export interface ArmStatus {
  joints: Record<string, number>;
  /** As they were last sent. A limp joint has none. */
  goals: Record<string, number>;
  /** Whether any joint's torque is on. */
  torque: boolean;
  /** The joints whose torque is off, while that of others is on. */
  limp?: string[];
  gripper?: { opening: number; holding: boolean };
  temperatures: Record<string, number>;
  faults: string[];
}

interface Running {
  steps: Steps<unknown>;
  driven: DrivenJoints;
  /** The joints that a stop must hold. A jaw is never among them: it keeps its goal, and so its load. */
  toHold: number[];
  resolve(result: unknown): void;
  reject(error: Error): void;
}

/** Reads the arm a hundred times a second, plays motions to it, and watches for faults. */
export class ArmLoop {
  readonly #driver: ArmDriver;
  readonly #robot: RealRobot;
  readonly #names: string[];
  readonly #gripper?: Gripper;
  readonly #onFault: (fault: ArmatureError) => void;
  readonly #rest: RestDetector;
  /** It emits `read` after each reading, with the time at which it was requested. */
  readonly #ticks = new EventEmitter().setMaxListeners(0);
  /** Aborts, with the cause, when there will be no more readings. */
  readonly #failure = new AbortController();
  #running?: Running;
  /** Present only while it is what is running. */
  #stream?: { source: ArmStream; ended: Promise<void> };
  #watching = false;
  /** Whether its goals are this loop's own, and not as another program left them. */
  #wasArmed = false;
  #ended = false;

  /** `onFault` must call `hold`. */
  constructor(
    driver: ArmDriver,
    description: RobotDescription,
    first: ArmReading,
    onFault: (fault: ArmatureError) => void,
  ) {
    this.#driver = driver;
    this.#robot = new RealRobot(driver, description, first);
    this.#names = description.joints.map(({ name }) => name);
    this.#gripper = gripperOf(description);
    this.#rest = new RestDetector(driver.steps.map((step) => HUNTING_ENCODER_STEPS * step));
    this.#rest.add(first.positions, 0);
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
    const { positions, temperatures, loads, faults } = this.#robot.reading;
    const { goals } = this.#driver;
    const limp = limpJoints(this.#driver, this.#names);
    const torque = limp.length < goals.length;
    const status = {
      joints: this.#byName(positions),
      goals: this.#byName(goals),
      torque,
      limp: torque && limp.length ? limp : undefined,
      temperatures: this.#byName(temperatures),
      faults: faults.map(({ message }) => message),
    };
    if (!this.#gripper) return status;
    const { joint: jaw, open, closed } = this.#gripper;
    const position = positions[jaw];
    const pressing = (position - (goals[jaw] ?? position)) * Math.sign(open - closed);
    const holding = pressing > SQUEEZE_RAD / 2 && Math.abs(loads[jaw]) > MIN_GRIP_LOAD_SHARE;
    const opening = +clamp(openingAtPosition(this.#gripper, position), 0, 1).toFixed(3);
    return { ...status, gripper: { opening, holding } };
  }

  async arm(maxSpeed: number, signal: AbortSignal): Promise<void> {
    await this.#driver.enable(
      this.#robot.description.joints.map((joint) => streamLimits(joint, maxSpeed).maxSpeed),
      signal,
    );
    this.#watching = !signal.aborted;
    this.#wasArmed = true;
  }

  /** Checks a segment of a rehearsed command against the limits again, and plays it. */
  play(segment: Segment, envelope: ArmEnvelope, kinematics: Kinematics | undefined): Promise<unknown> {
    if (segment.kind === "grip") return this.#grip(segment.opening, envelope);
    const { names, samples } = segment;
    checkMove(segment, envelope, kinematics);
    const driven = this.#claim(names, envelope);
    const joints = [...driven.keys()];
    const { positions } = this.#robot.getObservation();
    const strayed = names.find((_, at) => Math.abs(positions[joints[at]] - samples[0][at]) > MAX_LAG.loadRad / 2);
    if (strayed)
      throw new ArmatureError(
        "wrong_state",
        `${strayed} has moved since this motion was rehearsed. Nothing was sent. Try again.`,
      );
    return this.run(driven, (robot) => follow(robot, joints, samples));
  }

  /** From now on the arm follows `streamTargets`, until `endStream` or a stop. */
  openStream(envelope: ArmEnvelope, model: GuardModel | undefined): void {
    const joints = [...this.#claim(this.#names, envelope).keys()];
    const goals = Float64Array.from(this.#driver.goals as number[]);
    const source = new ArmStream(this.#robot.description, goals, envelope, model);
    const driven = new Map(joints.map((joint) => [joint, source.tracker.limits[joint]]));
    const ended = this.run(driven, (robot) => source.steps(robot));
    this.#stream = { source, ended };
    // The guard reports a stop, whether or not anyone waits for this.
    ended.catch(() => {});
  }

  streamTargets(request: StreamRequest): StreamObservation {
    if (!this.#stream) throw new ArmatureError("wrong_state", "The stream has ended.");
    this.#stream.source.setTargets(request);
    return this.#observation();
  }

  async endStream(): Promise<void> {
    this.#stream?.source.close();
    await this.#stream?.ended;
  }

  async nextObservation(): Promise<StreamObservation> {
    await this.#nextReading();
    return this.#observation();
  }

  /** Runs any source of actions, one step a tick, until it ends or the arm is stopped. */
  run<Result>(driven: DrivenJoints, source: (robot: RealRobot) => Steps<Result>): Promise<Result> {
    if (this.#running) throw new ArmatureError("wrong_state", "The arm is already moving.");
    const toHold = [...driven.keys()].filter((joint) => joint !== this.#gripper?.joint);
    return new Promise((resolve, reject) => {
      this.#running = { steps: source(this.#robot), driven, toHold, resolve, reject };
    });
  }

  /** Only joints that were moving get a goal: each new one lets a loaded joint sink a little. */
  hold(cause: Error, joints: number[] = []): Promise<void> {
    const moving = this.#running?.toHold ?? [];
    this.#running?.reject(cause);
    this.#running = this.#stream = undefined;
    this.#watching = false;
    if (monotonic() - 1000 * this.#robot.getObservation().time > MAX_READING_AGE_MS) return Promise.resolve();
    return holdJoints(this.#driver, this.#robot.reading, [...moving, ...joints]);
  }

  /**
   * After a stop: resolves once readings show each joint that has torque at rest, or once the arm is given a new motion.
   * A joint on its way to a far goal, as another program may have left it, is held first.
   */
  async confirmRest(): Promise<void> {
    const held = new Set<number>();
    for (const stoppedAt = performance.now(); ; ) {
      const requestedAt = await this.#nextReading();
      if (this.#running) return;
      // A reading that was already under way does not show that the servos heard the stop.
      if (requestedAt < stoppedAt) continue;
      const gaps = this.#driver.goals.map((goal, index) =>
        Math.abs((goal ?? Number.NaN) - this.#robot.reading.positions[index]),
      );
      const stillS = !this.#wasArmed && gaps.some((gap) => gap > GOAL_GAP_RAD.near) ? STILL_S.foreign : STILL_S.own;
      const moving = this.#rest.movedWithin(stillS).filter((index) => !Number.isNaN(gaps[index]));
      // A jaw that is still keeps its goal, and so its load.
      const allowedGap = (index: number): number => {
        if (!moving.includes(index)) return index === this.#gripper?.joint ? Infinity : GOAL_GAP_RAD.far;
        return index === this.#gripper?.joint ? 2 * SQUEEZE_RAD : this.#wasArmed ? MAX_LAG.loadRad : GOAL_GAP_RAD.near;
      };
      const far = [...gaps.keys()].filter((index) => !held.has(index) && gaps[index] > allowedGap(index));
      if (this.#rest.hasWatchedFor(stillS) && !moving.length && !far.length) return;
      if (performance.now() > stoppedAt + MAX_BRAKING_MS)
        throw new ArmatureError("device_fault", `It still moves, at ${listed(moving.map((at) => this.#names[at]))}.`);
      for (const index of far) held.add(index);
      await holdJoints(this.#driver, this.#robot.reading, far);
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

  /** Resolves to the time at which it was requested. */
  async #nextReading(): Promise<number> {
    const { signal } = this.#failure;
    return (await once(this.#ticks, "read", { signal }).catch(() => Promise.reject(signal.reason)))[0];
  }

  #observation(): StreamObservation {
    const { time, positions } = this.#robot.getObservation();
    const { limited } = this.#stream?.source.tracker ?? {};
    return { time, joints: this.#byName(positions), goals: this.#byName(this.#driver.goals), limited };
  }

  #byName(values: ArrayLike<number | undefined>): Record<string, number> {
    const entries = this.#names.map((name, index) => [name, values[index]] as const);
    return Object.fromEntries(
      entries.flatMap(([name, value]) => (value === undefined ? [] : [[name, +value.toFixed(6)]])),
    );
  }

  #grip(opening: number, envelope: ArmEnvelope): Promise<unknown> {
    const gripper = this.#gripper;
    if (!gripper) throw new ArmatureError("invalid_argument", "This arm has no gripper.");
    const { joint } = gripper;
    const driven = this.#claim([this.#names[joint]], envelope);
    const [limits] = driven.values();
    const [target, slack] = [positionAtOpening(gripper, opening), 2 * this.#driver.steps[joint]];
    if (!(target > limits.lower - slack && target < limits.upper + slack))
      throw outOfRange(this.#names[joint], target, limits);
    return this.run(driven, (robot) => grip(robot, joint, clamp(target, limits.lower, limits.upper)));
  }

  /** The named joints, in that order, with their limits. It throws for a limp one. */
  #claim(names: string[], envelope: ArmEnvelope): DrivenJoints {
    const limitsOf = limitsByName(envelope);
    const entries = names.map((name): [number, JointLimits] => {
      const [joint, limits] = [this.#names.indexOf(name), limitsOf.get(name)];
      if (limits && this.#driver.goals[joint] !== undefined) return [joint, limits];
      throw new ArmatureError("wrong_state", `${name} is limp. Arm the unit again.`);
    });
    return new Map(entries);
  }

  async #loop(): Promise<void> {
    let known = this.#robot.reading.faults.map(faultKey);
    // A servo that is hot from the start is capped. It gets no new goal, which would let it sink at each connection.
    for (const { joint, kind } of this.#robot.reading.faults)
      if (kind === "heat") await capHotServo(this.#driver, this.#names.indexOf(joint));
    for (let due = performance.now(), last = due; !this.#ended; ) {
      // Ticks come sooner until a short delay is made up. Those of a longer one are dropped.
      due = Math.max(due + PERIOD_MS, performance.now() - MAX_STEP_MS);
      await sleep(Math.max(due - performance.now(), PERIOD_MS / 4));
      if (this.#ended) return;
      const now = performance.now();
      const readAtS = this.#robot.getObservation().time;
      this.#advance(Math.min(MAX_STEP_MS, now - last) / 1000);
      last = now;
      await this.#robot.exchange();
      const { positions, time } = this.#robot.getObservation();
      this.#rest.add(positions, time - readAtS);
      for (const fault of this.#robot.reading.faults)
        if (!known.includes(faultKey(fault))) await this.#handleFault(fault);
      known = this.#robot.reading.faults.map(faultKey);
      await this.#checkFollowing();
      this.#ticks.emit("read", now);
    }
  }

  #advance(periodS: number): void {
    const running = this.#running;
    if (!running) return;
    try {
      const next = this.#robot.advance(running.steps, running.driven, periodS);
      if (!next.done) return;
      this.#running = this.#stream = undefined;
      running.resolve(next.value);
    } catch (error) {
      if (!(error instanceof ArmatureError)) throw error;
      this.#onFault(error);
    }
  }

  async #handleFault(fault: ServoFault): Promise<void> {
    const { joint, kind } = fault;
    const index = this.#names.indexOf(joint);
    // Across the encoder's seam the measured position is a turn away, and must not become a goal.
    if (kind === "seam" || kind === "sensor")
      this.#running &&= { ...this.#running, toHold: this.#running.toHold.filter((joint) => joint !== index) };
    this.#onFault(servoFaultError(this.#driver, this.#names, fault));
    await relieveServo(this.#driver, this.#robot.reading, index, kind);
  }

  async #checkFollowing(): Promise<void> {
    if (!this.#watching) return;
    const { positions } = this.#robot.reading;
    const behind = this.#driver.goals.map((goal, index) =>
      goal === undefined || index === this.#gripper?.joint ? 0 : goal - positions[index],
    );
    const speedOf = (index: number): number =>
      this.#stream?.source.recentSpeeds[index] ?? this.#running?.driven.get(index)?.maxSpeed ?? 0;
    const index = behind.findIndex((lag, joint) => Math.abs(lag) > MAX_LAG.loadRad + MAX_LAG.travelS * speedOf(joint));
    if (index < 0) return;
    const fault = stalled(this.#names[index], behind[index]);
    const held = this.hold(fault, [index]);
    this.#onFault(fault);
    await held;
  }
}
