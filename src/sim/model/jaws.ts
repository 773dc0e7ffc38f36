import { positionAtOpening } from "../../robot/description.ts";
import { toLocal } from "../../robot/geometry/pose.ts";
import type { Vec3 } from "../../robot/geometry/vector.ts";
import { AXES, add, dot, ORIGIN, scale, subtract, vec3At } from "../../robot/geometry/vector.ts";
import { type MjData, type MjModel, mujoco } from "../engine.ts";
import { intervalAlong } from "./bounds.ts";
import type { EndEffector, Linkage } from "./end-effector.ts";
import { collides, geomsOf, poseOfFrame } from "./tree.ts";

/** How a gripper closes. */
export interface JawGeometry {
  /** In the tool's frame: the way that a jaw moves as it opens. */
  closingAxis: Vec3;
  /** Whether only one jaw moves. */
  oneSided: boolean;
  /** How far the fingertips reach beyond the tool, in metres. */
  overhang: number;
}

/** Puts the gripper's joints, and those that follow them, where the given controls would take them. */
export function poseJaws(
  model: MjModel,
  data: MjData,
  { jaws, couplings }: Pick<EndEffector, "jaws"> & Pick<Linkage, "couplings">,
  controlOf: (jaw: EndEffector["jaws"][number]) => number,
): void {
  const [addresses, positions]: [Int32Array, Float64Array] = [model.jnt_qposadr, data.qpos];
  for (const jaw of jaws) {
    const { servo: { offset = 0, scale = 1 } = {}, drives } = jaw.actuator;
    const each = (controlOf(jaw) - offset) / scale / drives.reduce((sum, { gear }) => sum + gear, 0);
    for (const { joint } of drives) positions[addresses[joint]] = each;
    for (const [follower, { leader, offset, ratio }] of couplings)
      if (drives.some(({ joint }) => joint === leader)) positions[addresses[follower]] = offset + ratio * each;
  }
}

/** Found by opening the gripper a little in the scratch data, and seeing which way its fingers go. */
export function jawGeometryOf(model: MjModel, scratch: MjData, gripper: EndEffector & Linkage): JawGeometry {
  const fingersAt = (opening: number): Vec3[] => {
    scratch.qpos.set(model.qpos0);
    poseJaws(model, scratch, gripper, (jaw) => positionAtOpening(jaw, opening));
    mujoco.mj_kinematics(model, scratch);
    const tool = poseOfFrame(scratch, gripper.tool);
    return [...gripper.fingers].map((body) => toLocal(tool, vec3At(scratch.xipos, body)));
  };
  const closed = fingersAt(0);
  const tool = poseOfFrame(scratch, gripper.tool);
  const solids = [...gripper.fingers].flatMap((body) => geomsOf(model, body)).filter((geom) => collides(model, geom));
  const overhang = Math.max(0, intervalAlong(model, scratch, solids, tool, gripper.approachAxis)[1]);
  const moves = fingersAt(0.2).map((centre, finger) => subtract(centre, closed[finger]));
  const travelAlong = (axis: Vec3): number => moves.reduce((sum, move) => sum + Math.abs(dot(move, axis)), 0);
  const [axis] = AXES.filter((one) => Math.abs(dot(one, gripper.approachAxis)) < 0.6).sort(
    (a, b) => travelAlong(b) - travelAlong(a),
  );
  const net = dot(moves.reduce(add, ORIGIN), axis);
  return { overhang, closingAxis: scale(axis, net < 0 ? -1 : 1), oneSided: Math.abs(net) > travelAlong(axis) / 2 };
}
