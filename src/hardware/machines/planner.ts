import { ArmatureError, unknownName } from "../../platform/errors.ts";
import type { Command } from "../../robot/commands.ts";
import { gripOpening, realForceError } from "../../robot/commands.ts";
import {
  armJointsOf,
  gripperOf,
  jointsByName,
  openingAtPosition,
  positionAtOpening,
  type RobotDescription,
} from "../../robot/description.ts";
import type { Envelope } from "../../robot/limits.ts";
import type { Query } from "../../robot/program-calls.ts";
import { programNameOf } from "../../robot/program-calls.ts";
import { SAMPLE_PERIOD_S } from "../../robot/trajectory/segments.ts";
import { Trajectory } from "../../robot/trajectory/trajectory.ts";
import type { Rehearsal, RehearsedSegment } from "../../sim/twin/rehearse.ts";
import type { StateEstimate } from "../../sim/twin/state-estimate.ts";
import { type ArmEnvelope, limitsByName, outOfRange } from "../guard/trajectory-check.ts";

/** Turns a command into segments, without moving anything real. */
export interface Planner {
  /** Whether its plans are checked against a model. */
  readonly rehearses: boolean;
  plan(estimate: StateEstimate, call: Command, envelope: Envelope): Promise<Rehearsal>;
  answer(estimate: StateEstimate, query: Query): Promise<unknown>;
  picture(estimate: StateEstimate): Promise<Uint8Array | undefined>;
}

function needsModel(what: string): ArmatureError {
  return new ArmatureError(
    "invalid_argument",
    `This arm has no model, so it has no ${what}. It takes joint commands only, and they are not rehearsed.`,
  );
}

/** For an arm with no model: straight lines in joint space, which nothing checks for collisions. */
export class JointPlanner implements Planner {
  readonly rehearses = false;
  readonly #description: RobotDescription;

  constructor(description: RobotDescription) {
    this.#description = description;
  }

  async plan({ joints: present = {} }: StateEstimate, command: Command, envelope: Envelope): Promise<Rehearsal> {
    const { name, payload } = command;
    const gripper = gripperOf(this.#description);
    const jaw = gripper && this.#description.joints[gripper.joint].name;
    if (name !== "move_joints" && name !== "grip") throw needsModel(programNameOf(command));
    if (name === "grip" && payload.force !== undefined) throw realForceError();
    const limits = limitsByName(envelope as ArmEnvelope, name === "move_joints" ? payload.speed : undefined);
    const names = armJointsOf(this.#description).map(({ name }) => name);
    let wanted: Record<string, number>;
    if (name === "move_joints") wanted = jointsByName(this.#description, payload.joints);
    else if (gripper && jaw) wanted = { [jaw]: positionAtOpening(gripper, gripOpening(payload)) };
    else throw new ArmatureError("invalid_argument", "This arm has no gripper.");
    for (const [joint, value] of Object.entries(wanted)) {
      const limit = limits.get(joint);
      if (!limit) throw unknownName("joint", joint, limits.keys());
      if (value < limit.lower - 1e-6 || value > limit.upper + 1e-6) throw outOfRange(joint, value, limit);
    }

    const joints = { ...present, ...wanted };
    const segments: RehearsedSegment[] = [];
    let seconds = 0;
    if (names.some((joint) => joint in wanted)) {
      const path = [present, joints].map((values) => Float64Array.from(names, (joint) => values[joint]));
      const trajectory = new Trajectory(
        [path],
        names.flatMap((joint) => limits.get(joint) ?? []),
      );
      const setpoints = trajectory.setpoints(SAMPLE_PERIOD_S);
      const samples = [path[0], ...Array.from(setpoints, ({ position }) => position.slice())];
      segments.push({ segment: { kind: "move", names, samples }, holding: null });
      seconds += samples.length * SAMPLE_PERIOD_S;
    }
    if (!gripper || !jaw || !(jaw in wanted)) return { segments, joints, seconds, result: joints };
    const opening = openingAtPosition(gripper, wanted[jaw]);
    segments.push({ segment: { kind: "grip", opening }, holding: null });
    seconds += Math.abs(wanted[jaw] - present[jaw]) / (limits.get(jaw)?.maxSpeed ?? 1);
    return { segments, joints, seconds, result: name === "grip" ? { gripper: opening, holding: null } : joints };
  }

  async answer({ joints }: StateEstimate, { name }: Query): Promise<unknown> {
    if (name === "robot.joints") return joints;
    throw needsModel(name);
  }

  async picture(): Promise<undefined> {
    return undefined;
  }
}
