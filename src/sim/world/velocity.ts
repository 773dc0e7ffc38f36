import { quatAt, rotate } from "../../robot/geometry/rotation.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { add, cross, length, ORIGIN, subtract, vec3At } from "../../robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import type { WorldObject } from "../model/objects.ts";

/** In m/s and rad/s. */
const AT_REST = { speed: 0.002, spin: 0.05 };

/** How a point of a body moves, in the world's frame. */
export interface Velocity {
  linear: Vec3;
  angular: Vec3;
}

const STILL: Velocity = { linear: ORIGIN, angular: ORIGIN };

/** Gives `posed`, which has the kinematics of `data`, its bodies' velocities too. */
export function withVelocities(model: MjModel, data: MjData, posed: MjData): MjData {
  posed.qvel.set(data.qvel);
  mujoco.mj_comPos(model, posed);
  mujoco.mj_comVel(model, posed);
  return posed;
}

/** `moving` is from `withVelocities`. */
export function velocityAt(model: MjModel, moving: MjData, body: number, point: Vec3): Velocity {
  // cvel is the angular velocity and then the linear one, about the centre of mass of the body's tree.
  const lever = subtract(point, vec3At(moving.subtree_com, model.body_rootid[body]));
  const angular = vec3At(moving.cvel, 2 * body);
  return { linear: add(vec3At(moving.cvel, 2 * body + 1), cross(angular, lever)), angular };
}

/** How a thing that rests on a shape is carried along: by its body, and by its `surfacevel`, as on a conveyor. */
export function surfaceVelocityAt(model: MjModel, moving: MjData, geom: number, point: Vec3): Velocity {
  const ofBody = velocityAt(model, moving, model.geom_bodyid[geom], point);
  const [sliding, turning] = [0, 1].map((part) =>
    rotate(quatAt(moving.geom_xquat, geom), vec3At(model.geom_surfacevel, 2 * geom + part)),
  );
  const lever = subtract(point, vec3At(moving.geom_xpos, geom));
  return { linear: add(ofBody.linear, add(sliding, cross(turning, lever))), angular: add(ofBody.angular, turning) };
}

export function isSlow({ linear, angular }: Velocity, against = STILL): boolean {
  return (
    length(subtract(linear, against.linear)) < AT_REST.speed &&
    length(subtract(angular, against.angular)) < AT_REST.spin
  );
}

/** Whether every part of an object is at rest: in the world, or on the shape `support`. */
export function isAtRest(model: MjModel, moving: MjData, { bodies }: WorldObject, support?: number): boolean {
  return bodies.every((body) => {
    const point = vec3At(moving.xipos, body);
    const carried = support === undefined ? STILL : surfaceVelocityAt(model, moving, support, point);
    return isSlow(velocityAt(model, moving, body, point), carried);
  });
}
