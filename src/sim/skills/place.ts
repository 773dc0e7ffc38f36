import { ArmatureError } from "../../platform/errors.ts";
import type { Payload } from "../../robot/commands.ts";
import { toLocal } from "../../robot/geometry/pose.ts";
import { rotate } from "../../robot/geometry/rotation.ts";
import { add, cross, distance, length, subtract, type Vec3, vec3At } from "../../robot/geometry/vector.ts";
import { jawsAtWidth } from "../../robot/gripper-geometry.ts";
import type { Steps } from "../../robot/robot.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { HandlingResult } from "../results.ts";
import { Arm } from "../world/arm.ts";
import { holdingOf } from "../world/grip-force.ts";
import { heldObjects } from "../world/held-objects.ts";
import { solidOf } from "../world/solids.ts";
import type { World } from "../world/world.ts";
import { GENTLE_SPEED_SHARE, goIn, goInUntil, goTowards } from "./approach.ts";
import { geometryOf, requireGripper } from "./gripper.ts";
import {
  handlingResultOf,
  hangsFrom,
  holds,
  motionFailed,
  reportingOn,
  touchesGripper,
  waitForRest,
} from "./outcome.ts";
import { checkPlaced, isNearlyDown } from "./place-check.ts";
import { type PlacePlan, planPlace } from "./plan-place.ts";
import { letGo, retreat } from "./release.ts";
import { isRehearsal, planAtRest } from "./servo-control.ts";

/** If the object slips further than this in the gripper, replan: it would be pressed into its support. */
const MAX_SLIP_M = 0.002;
const NEAR_LIMIT_SHARE = 0.4;

/** The `place` command: sets the held object down, releases it, backs away, and checks that it stays there. */
export function* place(world: World, request: Payload<"place">): Steps<HandlingResult> {
  const robot = requireGripper(world.robot(request.robotId));
  const [object] = heldObjects(world, world.posed(), robot);
  if (!object) throw new ArmatureError("wrong_state", `${robot.id} holds nothing. Use pick first.`);
  const speed = request.speed ?? (isNearLimit(world, robot, object) ? GENTLE_SPEED_SHARE : 1) * world.envelope.maxSpeed;
  const plan = (): PlacePlan => planPlace(world, new Arm(world, robot, robot.tool, speed), object, request);
  yield* reportingOn(world, object, setDown(world, robot, object, plan));
  return handlingResultOf(world, object);
}

/** Whether a load's weight, and its torque about the pads, take so much of the grip that a brisk move could lose it. */
function isNearLimit(world: World, robot: RobotModel, object: WorldObject): boolean {
  const geometry = geometryOf(robot);
  const posed = world.posed();
  const tool = poseOfFrame(posed, robot.tool);
  const pads = add(tool.position, rotate(tool.quat, jawsAtWidth(geometry, 0).centre));
  const lever = subtract(vec3At(posed.xipos, object.bodies[0]), pads);
  const twist = length(cross(lever, rotate(tool.quat, robot.closingAxis))) / (geometry.padWidth / 2);
  return holdingOf(world, robot, object).leastForce * Math.hypot(1, twist) > NEAR_LIMIT_SHARE * geometry.maxForce;
}

function* setDown(world: World, robot: RobotModel, object: WorldObject, plan: () => PlacePlan): Steps<void> {
  const { arm, approach, destination, isAtGraspPose } = yield* carry(world, robot, object, plan);
  // Meeting its support can knock a load loose between the jaws. Where it ends up then decides.
  if (!touchesGripper(world, robot, object)) checkHeld(world, robot, object);
  const opening = yield* letGo(world, robot, object);
  yield* retreat(world, arm, object, opening, isAtGraspPose ? approach : undefined);
  let rests = yield* waitForRest(world, object);
  // On a heap, it may have toppled against a finger since the way out was chosen.
  if (touchesGripper(world, robot, object) && !isRehearsal(world)) {
    yield* retreat(world, arm, object, opening);
    rests = yield* waitForRest(world, object);
  }
  checkPlaced(world, robot, object, destination, rests);
}

/** Brings the load down to its destination. If it has slipped in the gripper, it may land before the arm is there. */
function* carry(
  world: World,
  robot: RobotModel,
  object: WorldObject,
  plan: () => PlacePlan,
): Steps<PlacePlan & { isAtGraspPose: boolean }> {
  let current = yield* planAtRest(world, plan);
  const inHand = (): Vec3 => toLocal(poseOfFrame(world.posed(), robot.tool), solidOf(world.posed(), object).position);
  const planned = inHand();
  const hasSlipped = (): boolean => distance(inHand(), planned) > MAX_SLIP_M;
  const hasLanded = (): boolean =>
    !isRehearsal(world) && isNearlyDown(world, object, current.destination) && !hangsFrom(world, robot, object);

  let isDescending = false;
  const mayGoIn = (): boolean => {
    isDescending = !hasSlipped() && holds(world, robot, object);
    return isDescending;
  };
  try {
    if (yield* goTowards(world, current.arm, current.approach, mayGoIn)) return { ...current, isAtGraspPose: true };
  } catch (error) {
    if (!(error instanceof ArmatureError) || !isDescending || !hasLanded()) throw error;
    return { ...current, isAtGraspPose: false };
  }
  checkHeld(world, robot, object);
  if (hasSlipped()) {
    current = yield* planAtRest(world, plan);
    yield* goTowards(world, current.arm, current.approach, () => false);
    checkHeld(world, robot, object);
  }
  const { arm, approach } = current;
  yield* isRehearsal(world) ? goIn(world, arm, approach) : goInUntil(world, arm, approach, hasLanded);
  return { ...current, isAtGraspPose: isRehearsal(world) };
}

function checkHeld(world: World, robot: RobotModel, object: WorldObject): void {
  if (!holds(world, robot, object)) throw motionFailed(`${object.id} was dropped on the way.`);
}
