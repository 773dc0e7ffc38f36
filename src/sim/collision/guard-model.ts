import { PAIR } from "../../robot/collision/collision-model.ts";
import { vec3At } from "../../robot/geometry/vector.ts";
import type { Screw } from "../../robot/kinematics/forward-kinematics.ts";
import type { GuardModel } from "../../robot/streaming/boundary.ts";
import { screwsOf } from "../model/robot-joint.ts";
import type { RobotModel } from "../model/robots.ts";
import { JOINT } from "../model/tree.ts";
import { measureAxes, positionAtControl, type StreamAxis } from "../world/stream-axes.ts";
import type { World } from "../world/world.ts";
import { collisionModelWith } from "./collision-model.ts";

/** What a stream is checked against: the robot, with its jaws, and all that is fixed. Its joints are `axes`. */
export function guardModelOf(world: World, robot: RobotModel, axes: StreamAxis[]): GuardModel {
  const screws = axisScrews(world, robot, axes);
  const moving = { robot, joints: axes, present: measureAxes(world, axes), screwOf: (id: number) => screws.get(id) };
  const model = collisionModelWith(world, moving, [], ({ fixed, body }) => fixed || robot.bodies.has(body));
  const bodyOf: Int32Array = world.model.geom_bodyid;
  // Jaws meet each other by design.
  const groups = new Set(
    model.shapes.filter(({ id, link }) => link && robot.gripperBodies.has(bodyOf[id])).map(({ group }) => group),
  );
  for (const a of groups) for (const b of groups) model.pairs[a * model.groupCount + b] = PAIR.unchecked;
  return { ...model, labels: Object.fromEntries(model.shapes.map(({ id }) => [id, world.compiled.labelOf(id)])) };
}

/** By joint id. The passive joints of a gripper's linkage are taken to move evenly between open and closed. */
function axisScrews(world: World, robot: RobotModel, axes: StreamAxis[]): Map<number, Screw> {
  const { model } = world;
  const posed = world.posed();
  const screws = screwsOf(
    model,
    posed,
    robot,
    axes.map(({ joint }) => ({ id: joint?.id ?? -1 })),
  );
  for (const [index, axis] of axes.entries()) {
    if (!axis.jaw) continue;
    const { from, to, joints, rows } = axis.jaw.travel;
    const stroke = positionAtControl(axis, to) - positionAtControl(axis, from);
    for (const [column, id] of joints.entries())
      screws.getOrInsert(id, {
        anchor: vec3At(posed.xanchor, id),
        axis: vec3At(posed.xaxis, id),
        slides: model.jnt_type[id] === JOINT.slide,
        joint: index,
        ratio: (rows[rows.length - 1][column] - rows[0][column]) / stroke,
      });
  }
  return screws;
}
