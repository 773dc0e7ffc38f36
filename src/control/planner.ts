import { ArmatureError, unknownName } from "../core/errors.ts";
import type { ArmProfile } from "../drivers/profile.ts";
import { timePath } from "../robot/trajectory/timing.ts";
import type { Envelope } from "../robot/limits.ts";
import type { Command, Query } from "../robot/program-calls.ts";
import type { StateEstimate } from "../sim/twin/state-estimate.ts";
import type { RehearsedSegment, Rehearsal } from "../sim/twin/rehearse.ts";
import { SAMPLE_PERIOD_S } from "../robot/trajectory/segments.ts";
import { type ArmEnvelope, limitsByName, outOfRange } from "./path-check.ts";

/** Turns a command into segments, without moving anything real. */
export interface Planner {
  /** Whether its plans are checked against a model. */
  readonly rehearses: boolean;
  plan(belief: StateEstimate, call: Command, envelope: Envelope): Promise<Rehearsal>;
  answer(belief: StateEstimate, query: Query): Promise<unknown>;
  picture(belief: StateEstimate): Promise<Uint8Array | undefined>;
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
  readonly #profile: ArmProfile;

  constructor(profile: ArmProfile) {
    this.#profile = profile;
  }

  async plan(
    { joints: present = {} }: StateEstimate,
    { name, payload }: Command,
    envelope: Envelope,
  ): Promise<Rehearsal> {
    const { gripper } = this.#profile;
    if (name !== "robot.moveJoints" && name !== "robot.grip") throw needsModel(name);
    if (name === "robot.grip" && !gripper) throw new ArmatureError("invalid_argument", "This arm has no gripper.");
    const limits = limitsByName(envelope as ArmEnvelope, name === "robot.moveJoints" ? payload.speed : undefined);
    const names = [...limits.keys()].filter((joint) => joint !== gripper?.joint);
    const { joint: jaw = "", open = 1, closed = 0 } = gripper ?? {};
    const wanted =
      name === "robot.grip"
        ? { [jaw]: closed + (payload.close ? 0 : (payload.opening ?? 1)) * (open - closed) }
        : byName(payload.joints, [names, [...limits.keys()]]);
    for (const [joint, value] of Object.entries(wanted)) {
      const limit = limits.get(joint);
      if (!limit) throw unknownName("joint", joint, limits.keys());
      if (value < limit.lower - 1e-6 || value > limit.upper + 1e-6) throw outOfRange(joint, value, limit);
    }

    const joints = { ...present, ...wanted };
    const played: RehearsedSegment[] = [];
    let seconds = 0;
    if (names.some((joint) => joint in wanted)) {
      const path = [present, joints].map((values) => Float64Array.from(names, (joint) => values[joint]));
      const setpoints = timePath(
        path,
        names.flatMap((joint) => limits.get(joint) ?? []),
        SAMPLE_PERIOD_S,
      );
      const samples = [path[0], ...Array.from(setpoints, ({ position }) => position.slice())];
      played.push({ segment: { kind: "move", names, samples }, holding: null });
      seconds += samples.length * SAMPLE_PERIOD_S;
    }
    if (jaw in wanted) {
      played.push({ segment: { kind: "grip", opening: (wanted[jaw] - closed) / (open - closed) }, holding: null });
      seconds += Math.abs(wanted[jaw] - present[jaw]) / (limits.get(jaw)?.maxSpeed ?? 1);
    }
    const result =
      name === "robot.grip" ? { gripper: (wanted[jaw] - closed) / (open - closed), holding: null } : joints;
    return { segments: played, joints, seconds, result };
  }

  async answer({ joints }: StateEstimate, { name }: Query): Promise<unknown> {
    if (name === "robot.joints") return joints;
    throw needsModel(name);
  }

  async picture(): Promise<undefined> {
    return undefined;
  }
}

function byName(joints: Record<string, number> | number[], lists: string[][]): Record<string, number> {
  if (!Array.isArray(joints)) return joints;
  const names = lists.find(({ length }) => length === joints.length);
  if (names) return Object.fromEntries(names.map((name, index) => [name, joints[index]]));
  throw new ArmatureError(
    "invalid_argument",
    `robot.moveJoints got ${joints.length} values. Give one for each of ${lists[0].join(", ")}, or name them.`,
  );
}
