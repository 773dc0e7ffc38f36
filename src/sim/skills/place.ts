import { ArmatureError } from "../../platform/errors.ts";
import type { Payload } from "../../robot/commands.ts";
import { toLocal } from "../../robot/geometry/pose.ts";
import { distance, type Vec3 } from "../../robot/geometry/vector.ts";
import type { Steps } from "../../robot/robot.ts";
import type { WorldObject } from "../model/objects.ts";
import type { RobotModel } from "../model/robots.ts";
import { poseOfFrame } from "../model/tree.ts";
import type { HandlingResult } from "../results.ts";
import { Arm } from "../world/arm.ts";
import { heldObjects } from "../world/held-objects.ts";
import { solidOf } from "../world/solids.ts";
import type { World } from "../world/world.ts";
import { goIn, goTowards } from "./approach.ts";
import { requireGripper } from "./gripper.ts";
import { handlingResultOf, holds, motionFailed, reportingOn, touchesGripper, waitForRest } from "./outcome.ts";
import { checkPlaced } from "./place-check.ts";
import { type PlacePlan, planPlace } from "./plan-place.ts";
import { letGo, retreat } from "./release.ts";
import { isRehearsal, planAtRest } from "./servo-control.ts";

/** If the object slips further than this in the gripper, replan: it would be pressed into its support. */
const MAX_SLIP_M = 0.002;

/** The `place` command: sets the held object down, releases it, backs away, and checks that it stays there. */
export function* place(world: World, request: Payload<"place">): Steps<HandlingResult> {
  const robot = requireGripper(world.robot(request.robotId));
  const [object] = heldObjects(world, world.posed(), robot);
  if (!object) throw new ArmatureError("wrong_state", `${robot.id} holds nothing. Use pick first.`);
  const plan = (): PlacePlan => planPlace(world, new Arm(world, robot, robot.tool, request.speed), object, request);
  yield* reportingOn(world, object, setDown(world, robot, object, plan));
  return handlingResultOf(world, object);
}

function* setDown(world: World, robot: RobotModel, object: WorldObject, plan: () => PlacePlan): Steps<void> {
  const inHand = (): Vec3 => toLocal(poseOfFrame(world.posed(), robot.tool), solidOf(world.posed(), object).position);
  const checkHeld = (): void => {
    if (!holds(world, robot, object)) throw motionFailed(`${object.id} was dropped on the way.`);
  };

  let { arm, approach, destination } = yield* planAtRest(world, plan);
  const planned = inHand();
  const hasSlipped = (): boolean => distance(inHand(), planned) > MAX_SLIP_M;
  const isHeld = (): boolean => holds(world, robot, object);
  let isDown = yield* goTowards(world, arm, approach, () => !hasSlipped() && isHeld());
  if (!isDown && hasSlipped()) {
    checkHeld();
    ({ arm, approach, destination } = yield* planAtRest(world, plan));
    isDown = yield* goTowards(world, arm, approach, isHeld);
  }
  if (!isDown) {
    checkHeld();
    yield* goIn(world, arm, approach);
  }
  // Meeting its support can knock a load loose between the jaws. Where it ends up then decides.
  if (!touchesGripper(world, robot, object)) checkHeld();
  const opening = yield* letGo(world, robot, object);
  yield* retreat(world, arm, object, opening, approach);
  let rests = yield* waitForRest(world, object);
  // On a heap, it may have toppled against a finger since the way out was chosen.
  if (touchesGripper(world, robot, object) && !isRehearsal(world)) {
    yield* retreat(world, arm, object, opening);
    rests = yield* waitForRest(world, object);
  }
  checkPlaced(world, robot, object, destination, rests);
}
