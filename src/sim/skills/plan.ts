import { ArmatureError, listed } from "../../platform/errors.ts";
import type { Payload } from "../../robot/commands.ts";
import { rounded } from "../../robot/geometry/rounding.ts";
import type { PlanResult } from "../results.ts";
import type { World } from "../world/world.ts";
import type { Motion } from "./motion.ts";
import { planMoveJoints } from "./move-joints.ts";
import { planIk } from "./move-to.ts";

/** The `plan` command: the motion that `move_joints` or `ik` would make. It changes nothing in the world. */
export function plan(world: World, request: Payload<"plan">): PlanResult {
  const { arm, waypoints, trajectory } = motionFor(world, request);
  return {
    waypoints: waypoints.map((waypoint) =>
      Object.fromEntries(arm.joints.map(({ name }, joint) => [name, rounded(waypoint[joint])])),
    ),
    duration: rounded(trajectory.duration),
  };
}

function motionFor(world: World, { joints, speed, robotId, ...reach }: Payload<"plan">): Motion {
  if (joints) {
    const others = Object.entries(reach).flatMap(([name, value]) => (value === undefined ? [] : name));
    if (!others.length) return planMoveJoints(world, { joints, speed, robotId });
    throw new ArmatureError(
      "invalid_argument",
      `Give plan either joints or a target, not both. With joints, leave out: ${listed(others)}.`,
    );
  }
  if (reach.target) return planIk(world, { ...reach, target: reach.target, speed, robotId });
  throw new ArmatureError("invalid_argument", "Give plan a goal: joints, as for move_joints, or a target, as for ik.");
}
