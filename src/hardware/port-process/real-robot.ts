import { monotonic } from "../../platform/clock.ts";
import type { Action } from "../../robot/action.ts";
import type { RobotDescription } from "../../robot/description.ts";
import type { Observation } from "../../robot/observation.ts";
import type { Robot, Steps } from "../../robot/robot.ts";
import { SAMPLE_PERIOD_S } from "../../robot/trajectory/segments.ts";
import type { ArmDriver, ArmReading } from "../drivers/driver.ts";
import { type DrivenJoints, limitAction } from "../guard/action-limits.ts";

const NO_JOINTS: DrivenJoints = new Map();

/** An arm behind a driver. It takes actions only from the motion that its loop is advancing, and limits each one. */
export class RealRobot implements Robot {
  readonly description: RobotDescription;
  readonly #driver: ArmDriver;
  #periodS = SAMPLE_PERIOD_S;
  #reading: ArmReading;
  #observation: Observation;
  #driven = NO_JOINTS;
  /** The goals that this period's actions have changed, by joint. */
  readonly #unwritten = new Map<number, number>();

  constructor(driver: ArmDriver, description: RobotDescription, first: ArmReading) {
    this.description = description;
    this.#driver = driver;
    this.#reading = first;
    this.#observation = observationOf(first);
  }

  get periodS(): number {
    return this.#periodS;
  }

  /** The latest, as the driver gave it. */
  get reading(): ArmReading {
    return this.#reading;
  }

  /** The last goal of each joint. Undefined for a limp one. */
  get goals(): readonly (number | undefined)[] {
    return this.#driver.goals;
  }

  /** The angle of one encoder step, for each joint. */
  get encoderSteps(): readonly number[] {
    return this.#driver.steps;
  }

  getObservation(): Observation {
    return this.#observation;
  }

  sendAction(action: Action): Action {
    const { goals } = this;
    const sent = limitAction(action, this.#driven, goals, this.#periodS);
    if (sent.joints.some((joint, at) => sent.positions[at] !== (this.#unwritten.get(joint) ?? goals[joint])))
      for (const [at, joint] of sent.joints.entries()) this.#unwritten.set(joint, sent.positions[at]);
    return sent;
  }

  /** Runs a motion for one period. If it throws, none of that period's actions is written. */
  advance<Result>(motion: Steps<Result>, driven: DrivenJoints, periodS: number): IteratorResult<void, Result> {
    [this.#driven, this.#periodS] = [driven, periodS];
    try {
      return motion.next();
    } catch (error) {
      this.#unwritten.clear();
      throw error;
    } finally {
      this.#driven = NO_JOINTS;
    }
  }

  /** Writes the period's goals, and then reads the arm. Call it in the same turn as `advance`, so that no stop comes between. */
  async exchange(): Promise<void> {
    if (this.#unwritten.size) {
      const goals = this.description.joints.map((_, joint) => this.#unwritten.get(joint));
      this.#unwritten.clear();
      await this.#driver.write(goals);
    }
    this.#reading = await this.#driver.read();
    this.#observation = observationOf(this.#reading, this.#observation);
  }
}

/** Velocities are from two readings, so they are as coarse as one encoder step in a period. */
function observationOf({ positions, loads, temperatures }: ArmReading, last?: Observation): Observation {
  const time = monotonic() / 1000;
  const velocities = positions.map((position, joint) =>
    last ? (position - last.positions[joint]) / (time - last.time) : 0,
  );
  return { time, positions, velocities, loads: Float64Array.from(loads), sensors: { temperatures } };
}
