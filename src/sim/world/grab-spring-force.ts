import { compose } from "../../robot/geometry/pose.ts";
import { IDENTITY } from "../../robot/geometry/rotation.ts";
import { add, capped, cross, scale, subtract, vec3At } from "../../robot/geometry/vector.ts";
import type { Spring } from "../definition.ts";
import type { MjData, MjModel } from "../engine.ts";
import { idOf, poseOfFrame } from "../model/tree.ts";
import { velocityAt, withVelocities } from "./velocity.ts";

/** Sets the spring's force for the next step, and moves its anchor on towards its target. */
export function pullSpring(spring: Spring, model: MjModel, data: MjData, posed: MjData): void {
  const body = idOf(model, "body", spring.body);
  if (body === undefined) return;
  const point = compose(poseOfFrame(posed, { body }), { position: spring.local, quat: IDENTITY }).position;
  const velocity = velocityAt(model, withVelocities(model, data, posed), body, point).linear;
  const advance = capped(subtract(spring.target, spring.anchor), spring.maxSpeed * model.opt.timestep);
  spring.anchor = add(spring.anchor, advance);
  const pull = subtract(scale(subtract(spring.anchor, point), spring.stiffness), scale(velocity, spring.damping));
  const force = capped(pull, spring.maxForce);
  data.xfrc_applied.set([...force, ...cross(subtract(point, vec3At(posed.xipos, body)), force)], 6 * body);
}
