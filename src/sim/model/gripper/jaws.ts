import { positionAtOpening } from "../../../robot/description.ts";
import { type MjData, type MjModel, mujoco } from "../../engine.ts";
import type { Actuator } from "../actuators.ts";
import { poseTravel, type Travel } from "./mechanism.ts";

/** One of a gripper's servos, with its controls for open and closed. */
export interface Jaw {
  actuator: Actuator;
  open: number;
  closed: number;
  travel: Travel;
}

/** Puts all of a gripper's joints, the passive ones too, where the given controls would take them. */
export function poseJaws(
  model: MjModel,
  data: MjData,
  { jaws }: { jaws: Jaw[] },
  controlOf: (jaw: Jaw) => number,
): void {
  for (const jaw of jaws) poseTravel(model, data.qpos, jaw.travel, controlOf(jaw));
}

/** Gives the scratch data the kinematics of the model's zero pose, with the jaws at an opening. */
export function showJaws(model: MjModel, scratch: MjData, jaws: Jaw[], opening: number): void {
  scratch.qpos.set(model.qpos0);
  poseJaws(model, scratch, { jaws }, (jaw) => positionAtOpening(jaw, opening));
  mujoco.mj_kinematics(model, scratch);
}

export function reversed(jaw: Jaw): Jaw {
  return { ...jaw, open: jaw.closed, closed: jaw.open };
}

/** How much a jaw's control changes for a radian or metre of its first joint. The others are taken to move alike. */
export function controlPerTravel({ actuator: { servo, drives } }: Jaw): number {
  return Math.abs(servo?.scale ?? 1) * drives.reduce((sum, { gear }) => sum + Math.abs(gear), 0);
}
