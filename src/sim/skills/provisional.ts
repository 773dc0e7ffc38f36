import { scale } from "../../robot/geometry/vector.ts";
import type { GripperGeometry } from "../../robot/gripper-geometry.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import type { World } from "../world/world.ts";
import { readyOpening, widthOf } from "./gripper.ts";
export function geometryOf(robot: RobotModel): GripperGeometry {
  const own = (robot as unknown as { gripperGeometry?: GripperGeometry }).gripperGeometry;
  if (own) return own;
  const w = widthOf(robot);
  return {
    stroke: [0, 1].map((s) => ({
      opening: s * readyOpening(robot),
      width: s * w,
      tip: robot.overhang,
      centre: scale(robot.closingAxis, robot.oneSided ? (s * w) / 2 : 0),
    })),
    padWidth: robot.oneSided ? 0.012 : 0.024,
    padLength: robot.oneSided ? 0.01 : 0.044,
    depth: 0.07,
    fingerThickness: 0.01,
    maxForce: 40,
  };
}
export function holdingOf(
  { model }: World,
  _robot: RobotModel,
  object: WorldObject,
): { friction: number; leastForce: number } {
  return { friction: 1, leastForce: (model.body_subtreemass[object.bodies[0]] * 9.81) / 2 };
}
