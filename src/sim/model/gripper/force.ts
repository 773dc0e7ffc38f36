import type { JawPose } from "../../../robot/gripper-geometry.ts";
import type { MjModel } from "../../engine.ts";
import type { Jaw } from "./jaws.ts";

/** At each pad, for a model that limits neither its servo's force nor its joints'. */
const ASSUMED_MAX_FORCE_N = 100;

/** The most that a jaw's servo exerts, before gearing. MJCF limits the actuator, its joints, or both. */
export function forceLimitOf(model: MjModel, { actuator }: Jaw): number {
  const onJoints = actuator.drives.map(({ joint, gear }) =>
    model.jnt_actfrclimited[joint] ? model.jnt_actfrcrange[2 * joint + 1] / Math.abs(gear) : Infinity,
  );
  return Math.min(actuator.maxForce, ...onJoints);
}

/** The force at each pad for a unit of a servo's force, by virtual work. The servos of one gripper share the load. */
export function leverageOf(jaws: Jaw[], jaw: Jaw, stroke: JawPose[], opening: number): number {
  const next = stroke.findIndex((pose, at) => at > 0 && pose.opening >= opening);
  const [from, to] = next < 0 ? stroke.slice(-2) : stroke.slice(next - 1);
  const length = Math.abs((jaw.open - jaw.closed) / (jaw.actuator.servo?.scale ?? 1));
  return (jaws.length * length * (to.opening - from.opening)) / (to.width - from.width);
}

/** The most that each pad can press with at every opening, in newtons. */
export function maxForceOf(model: MjModel, jaws: Jaw[], stroke: JawPose[]): number {
  const force = Math.min(
    ...jaws.flatMap((jaw) =>
      stroke.map(({ opening }) => forceLimitOf(model, jaw) * leverageOf(jaws, jaw, stroke, opening)),
    ),
  );
  return Number.isFinite(force) ? force : ASSUMED_MAX_FORCE_N;
}
