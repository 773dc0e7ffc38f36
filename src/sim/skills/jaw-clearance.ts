import { maxWidthOf, strokeShareOf } from "../../robot/gripper-geometry.ts";
import { isClearAlong } from "../../robot/trajectory/blending.ts";
import { endOf } from "../../robot/trajectory/path.ts";
import { collisionCheckerOf } from "../collision/collision-model.ts";
import type { RobotModel } from "../model/robots.ts";
import { findContacts } from "../model/tree.ts";
import type { Arm } from "../world/arm.ts";
import type { World } from "../world/world.ts";
import type { Approach } from "./approach.ts";
import { geometryOf, openingOf, withOpening } from "./gripper.ts";

/** Moving jaws are checked with this margin, at openings so close that a finger is always this near to one. */
const MARGIN_M = 0.003;

/** Whether a finger would push something at this opening, where the arm now is. The `ignored` bodies do not count. */
export function jawsWouldPush(world: World, robot: RobotModel, opening: number, ignored: number[] = []): boolean {
  const isOther = (body: number): boolean => !robot.bodies.has(body) && !ignored.includes(body);
  return withOpening(world, robot, opening, () =>
    findContacts(world.model, world.posed(), 0, robot.gripperBodies).some(({ bodies }) => bodies.some(isOther)),
  );
}

/** Whether the jaws may move to `opening`, for which the approach is planned, at any time on the way to its standoff. */
export function jawsMayMoveOnTheWay(world: World, arm: Arm, { toStandoff }: Approach, opening: number): boolean {
  const { robot } = arm;
  const present = openingOf(world, robot) ?? opening;
  const geometry = geometryOf(robot);
  const fingerTravel =
    (Math.abs(opening - present) * maxWidthOf(geometry)) / strokeShareOf(geometry) / (robot.oneSided ? 1 : 2);
  const steps = Math.ceil(fingerTravel / (2 * MARGIN_M));
  for (let step = 0; step <= steps; step++) {
    const isClear = withOpening(world, robot, opening + (step && ((present - opening) * step) / steps), () => {
      const checker = collisionCheckerOf(world, arm);
      const standoff = endOf(toStandoff);
      const space = checker.spaceTo([standoff], MARGIN_M);
      return checker.isClear(standoff) && toStandoff.every((piece) => isClearAlong(space, piece));
    });
    if (!isClear) return false;
  }
  return !jawsWouldPush(world, robot, opening);
}
