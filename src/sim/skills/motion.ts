import type { Joints } from "../../robot/joint-space.ts";
import { blendedPath } from "../../robot/trajectory/blending.ts";
import { Trajectory } from "../../robot/trajectory/trajectory.ts";
import type { Arm } from "../world/arm.ts";
import type { Route } from "./plan-path.ts";

/** A planned move of an arm. The trajectory passes near the waypoints, and ends on the last. */
export interface Motion {
  arm: Arm;
  waypoints: Joints[];
  trajectory: Trajectory;
}

export function motionAlong(arm: Arm, { waypoints, space }: Route): Motion {
  return { arm, waypoints, trajectory: new Trajectory(blendedPath(space, waypoints), arm.joints) };
}
