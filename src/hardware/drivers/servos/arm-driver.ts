import { ArmatureError } from "../../../platform/errors.ts";
import type { Range } from "../../../platform/schemas.ts";
import { gripperTorqueShare } from "../../../robot/gripper-torque.ts";
import type { ArmProfile } from "../../../robot/profile.ts";
import type { ArmDriver, ArmReading, Calibration, ServoFault } from "../driver.ts";
import type { Port } from "../serial-port.ts";
import type { ServoBus, ServoProtocol, ServoState } from "./bus.ts";
import { MISMATCH_ADVICE, ServoJoint } from "./joint.ts";
import type { ByServo } from "./registers.ts";

/**
 * The servos' own caps are a fallback. They are set above the requested speed, so that a lagging servo can catch up.
 */
const SPEED_HEADROOM = 1.25;
/** A servo brakes for each goal as if it were the last, and so trails a stream of them by speed² / 2 acceleration. */
const ACCELERATION_HEADROOM = 8;
/** A goal that is further than this from its joint means that the servo is straining, and not just holding. */
const MAX_HOLD_ERROR_RAD = 0.15;
/** Quick reads leave out torque and watchdog, so a full read is made at least this often. */
const FULL_READ_INTERVAL_MS = 50;

class ServoArm implements ArmDriver {
  readonly ranges: Range[];
  readonly steps: number[];
  readonly #bus: ServoBus;
  readonly #profile: ArmProfile;
  readonly #joints: ServoJoint[];
  readonly #ids: number[];
  /** Momentary faults. The next reading reports each of them once. */
  #events: ServoFault[] = [];
  #checkedAt = Number.NEGATIVE_INFINITY;
  /** How many calls are switching torque now, and how many have begun. A reading that overlaps one ignores torque. */
  #switches = { underWay: 0, begun: 0 };

  constructor(bus: ServoBus, profile: ArmProfile, joints: ServoJoint[]) {
    this.#bus = bus;
    this.#profile = profile;
    this.#joints = joints;
    this.#ids = joints.map(({ id }) => id);
    this.ranges = joints.map(({ scale }) => scale.range);
    this.steps = joints.map(({ scale }) => Math.abs(scale.slope));
  }

  get goals(): (number | undefined)[] {
    return this.#joints.map(({ goal }) => goal);
  }

  async read(): Promise<ArmReading> {
    const states = await this.#sample(performance.now() - this.#checkedAt < FULL_READ_INTERVAL_MS);
    return {
      positions: Float64Array.from(this.#joints, ({ scale, ticks }) => scale.toRadians(ticks)),
      loads: states.map(({ load }, at) => load * Math.sign(this.#joints[at].scale.slope)),
      temperatures: states.map(({ celsius }) => celsius),
      faults: [...this.#conditions(states), ...this.#events.splice(0)],
    };
  }

  async enable(maxSpeeds: number[], signal: AbortSignal): Promise<void> {
    const bus = this.#bus;
    const settings = await bus.settings(this.#ids, signal);
    const mismatches = this.#joints.map((joint, at) => joint.mismatch(settings[at]));
    this.#refuse("calibration", mismatches, MISMATCH_ADVICE);
    await this.#clearWatchdogs(await this.#requireReady(signal), signal);

    const caps = this.#joints.map(({ id, name }, at) => ({
      id,
      speed: (SPEED_HEADROOM * maxSpeeds[at]) / this.steps[at],
      acceleration: (ACCELERATION_HEADROOM * this.#profile.joints[name].maxAcceleration) / this.steps[at],
    }));
    await bus.capMotion(caps, signal);
    const sharesOf = (gripper: boolean): ByServo =>
      this.#joints.filter(({ isGripper }) => isGripper === gripper).map((joint) => [joint.id, this.#maxTorque(joint)]);
    await bus.capTorque(sharesOf(true), signal);

    // Read again: a limp joint may have been moved meanwhile.
    await this.#requireReady(signal);
    await this.#switching(async () => {
      const loose = this.#joints.filter(
        ({ goal, isGripper, scale, ticks }) =>
          goal === undefined || (!isGripper && Math.abs(goal - scale.toRadians(ticks)) > MAX_HOLD_ERROR_RAD),
      );
      const holds = loose.map((joint) => ({ joint, ...joint.here() }));
      await bus.setGoals(
        holds.map(({ joint, ticks }) => [joint.id, ticks]),
        signal,
      );
      // Raised only after the new goals, so that a joint that was straining under a lowered cap does not lunge.
      await bus.capTorque(sharesOf(false), signal);
      await bus.setTorque(this.#ids, true, signal);
      for (const { joint, radians } of holds) joint.goal = radians;
      await bus.setWatchdog?.(this.#ids, true, signal);
      for (const joint of this.#joints) joint.enabled = true;
    });
    this.#events = [];
  }

  async write(goals: (number | undefined)[]): Promise<void> {
    const ticks = this.#joints.flatMap((joint, at): ByServo => {
      const goal = goals[at];
      return goal === undefined ? [] : [[joint.id, joint.goalTicks(goal)]];
    });
    for (const [at, joint] of this.#joints.entries()) joint.goal = goals[at] ?? joint.goal;
    await this.#bus.sendGoals(ticks);
  }

  async limitTorque(joint: number, share: number): Promise<void> {
    // If the last process died, it left the watchdogs on, and they have tripped since.
    if (this.#bus.setWatchdog && !this.#joints.some(({ enabled }) => enabled))
      await this.#clearWatchdogs(await this.#sample(false));
    await this.#bus.capTorque([[this.#ids[joint], Math.min(share, this.#maxTorque(this.#joints[joint]))]]);
  }

  relax(joints: number[]): Promise<void> {
    for (const at of joints) this.#joints[at].relax();
    const ids = joints.map((at) => this.#ids[at]);
    return this.#switching(() => this.#bus.setTorque(ids, false));
  }

  async leave(): Promise<void> {
    const watched = this.#joints.filter(({ enabled }) => enabled).map(({ id }) => id);
    await this.#bus.setWatchdog?.(watched, false);
  }

  /** As a share of full. */
  #maxTorque({ isGripper }: ServoJoint): number {
    return isGripper ? gripperTorqueShare(this.#profile) : 1;
  }

  async #sample(quick: boolean, signal?: AbortSignal): Promise<ServoState[]> {
    const { underWay, begun } = this.#switches;
    const states = await this.#bus.states(this.#ids, { quick, signal });
    // An alarm or a jump may mean a shutdown or a restart, which only the torque registers can show.
    if (!states[0].drive && states.some((state, at) => state.alarms.length || this.#joints[at].jumped(state)))
      return this.#sample(false, signal);
    const settled = !underWay && begun === this.#switches.begun;
    if (settled && states[0].drive) this.#checkedAt = performance.now();
    const holds: ByServo = [];
    for (const [at, joint] of this.#joints.entries()) {
      const events = joint.track(settled ? states[at] : { ...states[at], drive: undefined });
      this.#events.push(...events);
      if (joint.goal === undefined || !events.some(({ kind }) => kind === "seam")) continue;
      // Its goal is now a whole turn away, and the servo has started towards it.
      holds.push(joint.stay());
    }
    await this.#bus.sendGoals(holds);
    return states;
  }

  #conditions(states: ServoState[]): ServoFault[] {
    return this.#joints.flatMap((joint, at) => joint.conditions(states[at]));
  }

  /**
   * A servo whose watchdog has tripped refuses caps and goals. The manual does not say whether clearing the watchdog
   * drops the interrupted goal, so a hold is sent right after the clearing, before either is read back. A gripper keeps
   * its goal, and so its load.
   */
  async #clearWatchdogs(states: ServoState[], signal?: AbortSignal): Promise<void> {
    const holds = this.#joints
      .filter(({ goal, isGripper }, at) => states[at].drive?.watchdogTripped && goal !== undefined && !isGripper)
      .map((joint) => joint.stay());
    await Promise.all([this.#bus.setWatchdog?.(this.#ids, false, signal), this.#bus.setGoals(holds, signal)]);
  }

  async #requireReady(signal: AbortSignal): Promise<ServoState[]> {
    const states = await this.#sample(false, signal);
    const faults = this.#conditions(states);
    if (faults.length) {
      const [{ kind, joint }] = faults;
      throw new ArmatureError("device_fault", faults.map(({ message }) => message).join(" "), { fault: kind, joint });
    }
    this.#refuse(
      "range",
      this.#joints.map((joint) => joint.excursion()),
    );
    return states;
  }

  /** `problems` has an entry for each joint. */
  #refuse(fault: string, problems: (string | undefined)[], advice?: string): void {
    const first = problems.findIndex(Boolean);
    if (first < 0) return;
    const message = [...problems, advice].filter(Boolean).join(" ");
    throw new ArmatureError("device_fault", message, { fault, joint: this.#joints[first].name });
  }

  async #switching(work: () => Promise<void>): Promise<void> {
    this.#switches.underWay++;
    this.#switches.begun++;
    try {
      await work();
    } finally {
      this.#switches.underWay--;
      this.#checkedAt = Number.NEGATIVE_INFINITY;
    }
  }
}

/** It only reads. */
export async function connectArm(
  servos: ServoProtocol,
  port: Port,
  { profile, calibration = {} }: { profile: ArmProfile; calibration?: Calibration },
): Promise<ArmDriver> {
  const names = new Map(Object.keys(profile.joints).map((name) => [calibration[name].id, name]));
  const bus = servos.open(port, profile.baud ?? servos.baud, names);
  const settings = await bus.settings([...names.keys()]);
  const joints = [...names.values()].map(
    (name, at) => new ServoJoint(servos, profile, calibration, name, settings[at]),
  );
  const arm = new ServoArm(bus, profile, joints);
  await arm.read();
  return arm;
}
