import { compose } from "../../robot/geometry/pose.ts";
import { quatAt } from "../../robot/geometry/rotation.ts";
import { vec3At } from "../../robot/geometry/vector.ts";
import type { DevicePlacement } from "../definition.ts";
import type { MjData, MjModel } from "../engine.ts";
import { startKeyframeOf } from "./keyframes.ts";
import { poseOf } from "./layout.ts";
import type { RobotModel } from "./robots.ts";
import { JOINT, nameOf, range } from "./tree.ts";

/** The part of the state that a world starts with, where that is not MuJoCo's default. */
export type InitialState = Pick<MjData, "qpos" | "ctrl" | "act">;

/** Each model's starting keyframe places all that it holds: objects, a floating base, and actuators' own states. */
export function initialStateOf(model: MjModel, robots: RobotModel[], devices: DevicePlacement[]): InitialState {
  const own = startKeyframeOf(model, devices);
  const row = (table: Float64Array, width: number, key: number): Float64Array =>
    table.slice(key * width, (key + 1) * width);
  const qpos: Float64Array = own === undefined ? model.qpos0.slice() : row(model.key_qpos, model.nq, own);
  const act = own === undefined ? new Float64Array(model.na) : row(model.key_act, model.na, own);
  const ctrl = new Float64Array(model.nu);

  for (const { id, at, yaw } of devices) {
    const key = robots.find((robot) => robot.id === id)?.keyframe;
    if (key === undefined) continue;
    const keyed = row(model.key_qpos, model.nq, key);
    for (const [index, value] of row(model.key_act, model.na, key).entries()) act[index] ||= value;
    for (const joint of range(model.njnt).filter((joint) => nameOf(model, "joint", joint).startsWith(`${id}/`))) {
      const first = model.jnt_qposadr[joint];
      const values = keyed.subarray(first, model.jnt_qposadr[joint + 1] ?? model.nq);
      if (values.every((value, index) => value === model.qpos0[first + index])) continue;
      qpos.set(values, first);
      if (model.jnt_type[joint] !== JOINT.free) continue;
      // MuJoCo leaves a keyframe's poses in the attached model's own frame.
      const local = { position: vec3At(values, 0), quat: quatAt(values.subarray(3), 0) };
      const { position, quat } = compose(poseOf({ position: at, yaw }), local);
      qpos.set([...position, ...quat], first);
    }
  }
  for (const { home, homeControls, actuators } of robots) {
    for (const [joint, position] of home) qpos[model.jnt_qposadr[joint]] = position;
    for (const [control, value] of homeControls) ctrl[control] = value;
    for (const { filter, control } of actuators) if (filter !== undefined) act[filter] = ctrl[control];
  }
  return { qpos, ctrl, act };
}

/** No command moves a mocap body, so the keyframe's pose becomes the model's own. */
export function placeMocapBodies(model: MjModel, devices: DevicePlacement[]): void {
  const key = startKeyframeOf(model, devices);
  for (const body of key === undefined ? [] : range(model.nbody)) {
    if (model.body_mocapid[body] < 0) continue;
    const index = (key as number) * model.nmocap + model.body_mocapid[body];
    model.body_pos.set(vec3At(model.key_mpos, index), 3 * body);
    model.body_quat.set(quatAt(model.key_mquat, index), 4 * body);
  }
}
