import { ArmatureError } from "../../platform/errors.ts";
import type { Payload } from "../../robot/commands.ts";
import { compose, toLocal } from "../../robot/geometry/pose.ts";
import { inverse, multiply } from "../../robot/geometry/rotation.ts";
import { inFrameOf } from "../../robot/grasping/fitting.ts";
import { jawsAtWidth } from "../../robot/gripper-geometry.ts";
import type { Joints } from "../../robot/joint-space.ts";
import { endOf } from "../../robot/trajectory/path.ts";
import { collisionCheckerOf } from "../collision/collision-model.ts";
import type { WorldObject } from "../model/objects.ts";
import { poseOfFrame } from "../model/tree.ts";
import { Arm } from "../world/arm.ts";
import { poseJoints } from "../world/joints.ts";
import { solidOf } from "../world/solids.ts";
import type { World } from "../world/world.ts";
import { clearWayOut } from "./approach.ts";
import { findGrasp, type GraspApproach, type GraspWishes } from "./find-grasp.ts";
import { geometryOf, withOpening, withPositions } from "./gripper.ts";
import { planPlace } from "./plan-place.ts";

/** From straight down. A gripper that comes more from the side can set its load down under a lower ceiling. */
const LEAST_TILTS_RAD = [0.7, 1.1, 1.5];

type Destination = Payload<"place">["at"];

/** The best grasp from which the object can also be placed at `to`. If there is none, it throws the first reason. */
export function findGraspForPlace(
  world: World,
  arm: Arm,
  object: WorldObject,
  wishes: GraspWishes,
  to: Destination,
): GraspApproach {
  const usual = findGrasp(world, arm, object, wishes);
  const unlikeUsual = {
    avoided: [...wishes.avoided, inFrameOf(solidOf(world.posed(), object), usual.graspPose.grasp)],
  };
  const others = [unlikeUsual, ...(wishes.along ? [] : LEAST_TILTS_RAD.map((leastTilt) => ({ leastTilt })))];
  const refusals: ArmatureError[] = [];
  for (const other of [undefined, ...others]) {
    try {
      const approach = other ? findGrasp(world, arm, object, { ...wishes, ...other }) : usual;
      checkPlace(world, arm, object, approach, to);
      return approach;
    } catch (error) {
      if (!(error instanceof ArmatureError) || !["unreachable", "would_collide"].includes(error.code)) throw error;
      refusals.push(error);
    }
  }
  throw refusals[0];
}

/** Plans the `place` as if the object had been grasped and lifted. The world is left as it was. */
function checkPlace(world: World, arm: Arm, object: WorldObject, approach: GraspApproach, at: Destination): void {
  const { robot, chain } = arm;
  const { model, data } = world;
  const atGrasp = approach.out[0][0];
  const [tool, body] = [chain.poseAt(atGrasp), poseOfFrame(world.posed(), { body: object.bodies[0] })];
  const inTool = { position: toLocal(tool, body.position), quat: multiply(inverse(tool.quat), body.quat) };
  const carryingAt = <Answer>(joints: Joints, ask: (loaded: Arm) => Answer): Answer => {
    const pose = (): void => {
      const { position, quat } = compose(chain.poseAt(joints), inTool);
      const moved = arm.joints.map((joint, index) => [joint, joints[index]] as const);
      poseJoints(model, data, robot, moved);
      data.qpos.set([...position, ...quat], object.qpos);
    };
    return withPositions(world, pose, () => ask(new Arm(world, robot, robot.tool, undefined, object)));
  };
  withOpening(world, robot, jawsAtWidth(geometryOf(robot), approach.graspPose.grasp.width).opening, () => {
    const lift = carryingAt(atGrasp, (loaded) => clearWayOut(collisionCheckerOf(world, loaded), approach.out));
    carryingAt(lift.length ? endOf(lift) : atGrasp, (loaded) => planPlace(world, loaded, object, { at }));
  });
}
